"""apply and adopt: what a service needs before its first rollout."""

from datetime import datetime

from ..canary.changes import Change
from ..core.errors import BadInput, Refused
from ..core.model.audit import Decision
from ..core.model.bundle import Bundle
from ..core.model.diff import diff
from ..core.model.manifest import Release, digest
from ..core.model.policy import Policy
from ..core.model.state import ServiceState
from ..core.model.status import Outcome
from ..core.upstream.readiness import unbound
from .context import Context
from .judging import check_is_no_judge


async def apply(context: Context, bundle: Bundle) -> Outcome:
    context.require("operate")
    documents: dict[str, Policy | Release] = {}
    given: list[Policy | Release] = [*bundle.policies, *bundle.releases]
    for document in given:
        title = _title(document)
        if digest(documents.setdefault(title, document)) != digest(document):
            raise BadInput(f"{title} is given twice, with different content; nothing was applied")
    entries: dict[str, tuple[Policy | Release, Decision]] = {}
    for title, document in documents.items():
        change = await _change(context, document) if isinstance(document, Policy) else None
        if change is not None or isinstance(document, Release):
            entries[title] = (
                document,
                Decision(
                    service=_service(document),
                    action="apply",
                    actor=context.actor,
                    release=document.name if isinstance(document, Release) else None,
                    message=f"registered {title} ({digest(document)[:12]})",
                    diff=change,
                ),
            )
    new = await context.store.catalog.register(list(entries.values()))
    said = {title: entry[1].message for n, (title, entry) in enumerate(entries.items()) if n in new}
    return Outcome(message="\n".join(said.get(t, f"{t} is unchanged") for t in documents))


async def _change(context: Context, policy: Policy) -> str | None:
    """How the policy differs from its service's, if it does and may replace it."""
    store = context.store
    if policy.service not in await store.services.names():
        context.require("administer")
        return diff(None, policy)
    state = await store.services.read(policy.service)
    if state.policy == digest(policy):
        return None
    context.require("administer")
    # The stable release must keep working, and so must the one that a kill would restore.
    for release in filter(None, (state.stable, state.previous)):
        await _check_credential(context, policy, release)
    return diff(await store.catalog.document(Policy, state.policy), policy)


async def adopt(context: Context, service: str, release: str) -> Outcome:
    context.require("operate")

    async def decide(state: ServiceState, _: datetime) -> Change:
        if state.stable:
            raise Refused(
                f"{service} already has a stable release, {state.stable}; "
                f"replace it with `lastgood rollout start {service} RELEASE`"
            )
        policy = await context.store.catalog.document(Policy, state.policy)
        check_is_no_judge(policy, release)
        await _check_credential(context, policy, release)
        return Change(state.but(lineage=(release,)), "adopt", f"{release} is now stable")

    return await context.change(service, decide)


async def _check_credential(context: Context, policy: Policy, name: str) -> None:
    release = await context.store.catalog.release(policy.service, name)
    if why := unbound(policy, release.manifest):
        raise Refused(why)


def _service(document: Policy | Release) -> str:
    return document.service if isinstance(document, Policy) else document.manifest.service


def _title(document: Policy | Release) -> str:
    what = "the policy" if isinstance(document, Policy) else f"release {document.name}"
    return f"{what} of {_service(document)}"
