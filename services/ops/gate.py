"""What a gate run needs from the server, and what a rollout needs from a gate run."""

from datetime import datetime

from ..core import signing
from ..core.errors import Refused
from ..core.model.audit import Decision
from ..core.model.manifest import digest
from ..core.model.policy import Policy
from ..core.model.report import Report
from ..core.model.status import Outcome
from ..core.words import count
from ..gate import admission
from ..gate.setup import Subject
from . import judging
from .context import Context


async def subject(
    context: Context, service: str, release: str, baseline: str | None = None
) -> Subject:
    """The baseline is the stable release, unless another is named."""
    context.require("read")
    catalog, state = context.store.catalog, await context.store.services.read(service)
    baseline = baseline or state.stable
    policy = await catalog.document(Policy, state.policy)
    return Subject(
        policy=policy,
        judges=await judging.judges_of(context.store, policy),
        baseline=await catalog.release(service, baseline) if baseline else None,
        candidate=await catalog.release(service, release),
    )


async def file(context: Context, service: str, report: Report) -> Outcome:
    """A report that says to hold is filed too, and outdates any that passed."""
    context.require("operate")
    name = report.candidate.release
    if not signing.is_genuine(report, signing.server_keys()):
        raise Refused(f"the report {signing.NOT_GENUINE}")
    if report.service != service or report.candidate.digest != digest(
        await context.store.catalog.release(service, name)
    ):
        raise Refused(f"the report is about another manifest than {name} of {service}")
    if report.profile != "full":
        raise Refused("a smoke run cannot authorise a rollout; run the gate without --smoke")
    data = f"{report.dataset} ({report.pins.dataset[:12]})"
    data += f", with {count(report.holdout, 'holdout row')}" if report.holdout else ""
    decision = Decision(
        service=service,
        action="gate",
        actor=context.actor,
        release=name,
        confirmed=report.recommendation == "promote",
        message=f"gate run {report.id} on {data} says to {report.recommendation}: {report.why}",
    )
    if not await context.store.reports.file(report, decision):
        raise Refused(f"a later report on {name} has been filed, and it stands")
    return Outcome(message=f"filed report {report.id} on {name}")


async def authority(
    context: Context, asked: Subject, now: datetime, named: str | None
) -> Report | None:
    """The report that lets a rollout begin. None if none is named, required or says to hold."""
    service, name = asked.policy.service, asked.candidate.name
    report = await context.store.reports.on(service, name)
    if not report:
        fault = f"gate run {named} is not about it" if named else "it has no gate report"
    elif named and named != report.id:
        fault = f"the gate run that stands on it is {report.id}, not {named}"
    elif why := admission.why_not(report, asked, signing.server_keys(), now):
        fault = f"its gate report, {report.id}, {why}"
    else:
        return report
    is_held = report and report.recommendation != "promote"
    if not (named or is_held or (asked.policy.gate and asked.policy.gate.required)):
        return None
    raise Refused(
        f"{name} was not started: {fault}.\n"
        f"Run `lastgood gate run {service} {name} --dataset FILE`, or pass --report FILE."
    )
