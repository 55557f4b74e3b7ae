"""start, pause, resume, approve and abort."""

import secrets
from datetime import datetime

from ..canary import changes, incidents, rehearsal
from ..canary.changes import Change
from ..canary.waiting import waiting_for
from ..core.errors import Refused
from ..core.model.policy import Policy
from ..core.model.state import Rollout, ServiceState
from ..core.model.status import Outcome
from ..core.protocols.apis import speaks_llm
from ..core.store import fitness, frozen
from ..gate.setup import Subject
from ..judge import standing
from . import credentials, gate, judging, preflight
from .context import Context


async def start(
    context: Context, service: str, release: str, *, retry: bool = False, report: str | None = None
) -> Outcome:
    """With `report`, it begins on that gate run or not at all, whatever the policy requires."""
    context.require("operate")
    catalog = context.store.catalog
    await fitness.check(context.store.redis)

    async def decide(state: ServiceState, now: datetime) -> Change:
        candidate = await catalog.release(service, release)
        is_retry, state = release in state.kills, _open_to(state, release, retry=retry)
        assert state.stable
        policy = await catalog.document(Policy, state.policy)
        judging.check_is_no_judge(policy, release)
        baseline = await catalog.release(service, state.stable)
        judges = await judging.judges_of(context.store, policy)
        subject = Subject(policy=policy, baseline=baseline, candidate=candidate, judges=judges)
        passed = await gate.authority(context, subject, now, named=report)
        untrusted = standing.untrusted(judges, now)
        await preflight.check(policy, baseline, candidate, judges, untrusted)
        in_force = state.policy
        if untrusted:
            in_force = await frozen.keep(context.store.redis, judging.observing(policy, untrusted))
        first = policy.stages[0]
        rollout = Rollout(
            id=secrets.token_hex(8),
            candidate=release,
            baseline=state.stable,
            policy=in_force,
            salt=secrets.token_hex(16),
            started=now,
            step_started=now,
            report=passed and passed.id,
            mix=passed.mix if passed else {},
            canary=first.canary or 0,
        )
        verb = "retried" if is_retry else "started"
        message = f"{release} {verb} against {state.stable}, at {first}"
        message += f", on gate run {passed.id}" if passed else ", ungated"
        for name, why in untrusted.items():
            message += f"; the judge {name} is diagnostic only: {why}"
        for lack in credentials.unset((baseline, candidate)):
            message += f"; on the console, {lack} wherever the gateway and shadow run"
        unpriced = " and ".join(it.name for it in (baseline, candidate) if not it.manifest.prices)
        if unpriced and speaks_llm(policy):
            message += f"; spend on {unpriced} is NOT capped, nor cost compared, without `prices`"
        return Change(state.but(rollout=rollout, hold=None), "start", message)

    return await context.change(service, decide)


async def pause(
    context: Context, service: str, reason: str | None = None, *, seen: str | None = None
) -> Outcome:
    context.require("operate")

    async def decide(state: ServiceState, now: datetime) -> Change:
        rollout = _running(state, seen)
        if state.hold and not state.hold.awaits_approval:
            raise Refused(f"{rollout.candidate} is already held: {state.hold.why}")
        return changes.hold(state, "paused", _signed("paused", context, reason), now)

    return await context.change(service, decide)


async def resume(
    context: Context, service: str, reason: str | None = None, *, seen: str | None = None
) -> Outcome:
    context.require("operate")

    async def decide(state: ServiceState, now: datetime) -> Change:
        rollout = _running(state, seen)
        if not state.hold:
            raise Refused(f"{rollout.candidate} is not held")
        if state.hold.awaits_approval:
            raise Refused(f"{state.hold.why}; run `lastgood rollout approve {service}`")
        if state.hold.kind == "review":
            raise Refused(f"{state.hold.why}; only a review ends that, or an abort")
        if state.hold.kind == "model_changed" and rollout.reviewed:
            raise Refused("its flips were reviewed on another model; abort it, and start again")
        message = f"{rollout.candidate} {_signed('resumed', context, reason)}"
        if state.hold.kind == "paused":
            return Change(state.but(hold=None), "resume", message)
        # Time at 0% proves nothing, and neither does evidence about another model.
        if incidents.model_change(
            (await context.assessor.assess(state)).evidence, rollout.models_since
        ):
            state = state.but(rollout=rollout.model_copy(update={"models_since": rollout.step + 1}))
        policy = await context.store.catalog.document(Policy, rollout.policy)
        again = changes.enter(state, policy, rollout.stage, now)
        return Change(again, "resume", f"{message}; {policy.stages[rollout.stage]} starts again")

    return await context.change(service, decide)


async def approve(
    context: Context,
    service: str,
    reason: str | None = None,
    *,
    early: bool = False,
    seen: str | None = None,
) -> Outcome:
    """End the stage on a person's word. `early` does so before the rollout has asked."""
    context.require("operate")
    meant = _running(await context.store.services.read(service))

    async def decide(state: ServiceState, now: datetime) -> Change:
        rollout = _running(state, seen)
        if (rollout.id, rollout.step) != (meant.id, meant.step):
            raise Refused(f"{service} has just moved to another stage; look again before approving")
        at = await context.assessor.assess(state)
        if bar := at.bar_to_approval:
            raise Refused(f"{bar}; no approval passes that")
        if state.hold and not state.hold.awaits_approval and state.hold.kind != "review":
            raise Refused(f"{rollout.candidate} is held ({state.hold.why}); resume it first")
        # A hold for review may come at any time, so it does not say that the stage is done.
        is_due = state.hold and (state.hold.awaits_approval or at.seconds_left <= 0)
        if not is_due and not early:
            raise Refused(
                f"{rollout.candidate} is not waiting for approval ({waiting_for(at)}); "
                "pass --early to end the stage without its evidence"
            )
        waived = state.hold and state.hold.kind == "drill_failed"
        if rehearsal.is_due(at.policy, rollout) and not waived:
            # The drill moves the state on, so this decision is dropped and made again.
            proof = await rehearsal.rehearse(context.store, service, rollout, context.actor)
            if not proof.confirmed:
                raise Refused(f"{proof.message}; mend that, or approve again to go on regardless")
        because = _signed("approved" if is_due else "approved early", context, reason)
        change = changes.step(state, at.policy, now, because)
        return change._replace(action="approve") if change.action == "step" else change

    return await context.change(service, decide)


async def abort(
    context: Context, service: str, reason: str | None = None, *, seen: str | None = None
) -> Outcome:
    context.require("operate")

    async def decide(state: ServiceState, _: datetime) -> Change:
        _running(state, seen)
        return changes.abort(state, _signed("aborted", context, reason))

    return await context.change(service, decide)


def position(state: ServiceState) -> str:
    """Given back as `seen`, it keeps an operation from a stage or hold that nobody looked at."""
    stage = f"{state.running.id}/{state.running.step}" if state.running else ""
    return f"{stage}/{state.hold.kind}/{state.hold.since.timestamp()}" if state.hold else stage


def _running(state: ServiceState, seen: str | None = None) -> Rollout:
    if seen not in (None, position(state)):
        raise Refused("the rollout had moved on from what you were shown, so nothing was done")
    if not state.running:
        raise Refused(f"{state.service} has no rollout under way; it is {state.phase}")
    return state.running


def _open_to(state: ServiceState, release: str, *, retry: bool) -> ServiceState:
    """The state from which the release's rollout can begin."""
    if not state.stable:
        adopt = f"lastgood adopt {state.service} RELEASE"
        raise Refused(f"{state.service} has no stable release; run `{adopt}`")
    if state.running:
        raise Refused(f"{state.running.candidate} is still rolling out; abort it, or wait")
    if release == state.stable:
        raise Refused(f"{release} is already the stable release")
    if (kill := state.kills.get(release)) and not retry:
        raise Refused(f"{release} was killed ({kill.reason}); pass --retry to try it again")
    return _pardoned(state, release) if kill else state


def _pardoned(state: ServiceState, release: str) -> ServiceState:
    """It leaves the lineage too, or a release that was once stable would be so again at once."""
    return state.but(
        kills={name: kill for name, kill in state.kills.items() if name != release},
        pardons=(*state.pardons, state.kills[release].id),
        lineage=tuple(name for name in state.lineage if name != release),
    )


def _signed(verb: str, context: Context, reason: str | None) -> str:
    return f"{verb} by {context.actor}" + (f": {reason}" if reason else "")
