"""apply and adopt: what a service needs before its first rollout."""

from datetime import datetime

from ..canary.changes import Change
from ..core.errors import BadInput, Refused
from ..core.model.audit import Decision
from ..core.model.bundle import Bundle
from ..core.model.manifest import Release, digest
from ..core.model.policy import Policy
from ..core.model.state import ServiceState
from ..core.model.status import Outcome
from .context import Context
from .preflight import unbound


async def apply(context: Context, bundle: Bundle) -> Outcome:
    context.require("operate")
    documents: dict[str, Policy | Release] = {}
    given: list[Policy | Release] = [*bundle.policies, *bundle.releases]
    for document in given:
        title = _title(document)
        if digest(documents.setdefault(title, document)) != digest(document):
            raise BadInput(f"{title} is given twice, with different content; nothing was applied")
    for policy in bundle.policies:
        if policy.service not in await context.store.services.names():
            context.require("administer")
        else:
            # The stable release must keep working, and so must the one that a kill would restore.
            state = await context.store.services.read(policy.service)
            if state.policy != digest(policy):
                context.require("administer")
            for release in [name for name in state.lineage if name not in state.kills][-2:]:
                await _check_credential(context, policy, release)
    entries = [
        (
            document,
            Decision(
                service=_service(document),
                action="apply",
                actor=context.actor,
                release=document.name if isinstance(document, Release) else None,
                message=f"registered {title} ({digest(document)[:12]})",
            ),
        )
        for title, document in documents.items()
    ]
    new = await context.store.catalog.register(entries)
    lines = [
        entries[n][1].message if n in new else f"{title} is unchanged"
        for n, title in enumerate(documents)
    ]
    return Outcome(message="\n".join(lines))


async def adopt(context: Context, service: str, release: str) -> Outcome:
    context.require("operate")

    async def decide(state: ServiceState, _: datetime) -> Change:
        if state.stable:
            raise Refused(
                f"{service} already has a stable release, {state.stable}; "
                f"replace it with `lastgood rollout start {service} RELEASE`"
            )
        await _check_credential(
            context, await context.store.catalog.document(Policy, state.policy), release
        )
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
