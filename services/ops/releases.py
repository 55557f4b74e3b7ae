"""releases, rollouts and diff."""

import asyncio
from collections.abc import Iterator
from datetime import UTC, datetime

from msgspec.structs import replace

from ..core.errors import BadInput, NotFound
from ..core.model.diff import ReleaseDiff, release_diff
from ..core.model.manifest import Release
from ..core.model.policy import Policy
from ..core.model.releases import Accuracy, Ending, Fate, PastRollout, Rollouts, Version, Versions
from ..core.model.state import ServiceState
from ..core.store.chronicle import Chronicle, Chronicles, Episode, Facts, Grades
from .context import Context


async def versions(context: Context, service: str) -> Versions:
    context.require("read")
    store = context.store
    digests = await store.catalog.digests(service)
    chronicle = await Chronicles(store.redis).read(service, digests)
    state = await store.services.read(service)
    policy = await store.catalog.document(Policy, state.policy)
    served = {*state.lineage, *(one.candidate for one in chronicle.rollouts.values())}
    models = sorted({judge.model for judge in policy.judges.values()} & digests.keys() - served)
    own = {name: digest for name, digest in digests.items() if name not in models}
    return Versions(
        service=service,
        # In a thread, since this loop also serves kills.
        versions=await asyncio.to_thread(lambda: tuple(_versions(state, chronicle, own))),
        models=tuple(models),
        needs_gate=bool(policy.gate and policy.gate.required),
    )


async def rollouts(
    context: Context, service: str, limit: int = 50, before: str | None = None
) -> Rollouts:
    """Newest first. Paging by id keeps its place when another rollout begins."""
    context.require("read")
    chronicle = await Chronicles(context.store.redis).read(service)
    episodes = _episodes(await context.store.services.read(service), chronicle)
    ids = [episode.id for episode in episodes]
    if before and before not in ids:
        raise NotFound(f"{service} has had no rollout '{before}'")
    end = ids.index(before) if before else len(ids)
    start = max(end - limit, 0)
    page = tuple(map(_past, reversed(episodes[start:end])))
    return Rollouts(rollouts=page, total=len(ids), next=ids[start] if start else None)


async def release(context: Context, service: str, name: str) -> Release:
    context.require("read")
    return await context.store.catalog.release(service, name)


async def diff(
    context: Context, service: str, release: str, against: str | None = None
) -> ReleaseDiff:
    """By default against the release that it was derived from, or else the one it would replace."""
    context.require("read")
    catalog, state = context.store.catalog, await context.store.services.read(service)
    after = await catalog.release(service, release)
    if not against and (origin := after.manifest.origin):
        against = origin.release if origin.release in await catalog.digests(service) else None
    if not (against := against or state.stable_without(release)):
        raise BadInput(f"{service} has no other stable release to compare {release} with; name one")
    return await asyncio.to_thread(release_diff, await catalog.release(service, against), after)


def _versions(
    state: ServiceState, chronicle: Chronicle, digests: dict[str, str]
) -> Iterator[Version]:
    # Those whose record Redis lost are older than any that has one.
    names = sorted(digests.keys() - chronicle.registered.keys())
    names += [name for name in chronicle.registered if name in digests]
    initial = chronicle.adopted or next(iter((*state.lineage, *names)), None)
    latest = {episode.candidate: episode for episode in _episodes(state, chronicle)}
    reports = [facts.grades for facts in chronicle.facts.values() if facts.grades]
    reports.sort(key=lambda grades: grades.graded_at)
    as_baseline = {grades.baseline.digest: grades for grades in reports if grades.baseline}
    for name in names:
        at, actor = chronicle.registered.get(name, (None, None))
        facts = chronicle.facts.get(name) or Facts(None, None)
        origin, grades = facts.origin, facts.grades or as_baseline.get(digests[name])
        fate, why = _fate(state, name, latest.get(name))
        command = f"lastgood rollout start {state.service} {name}"
        command += " --retry" * (name in state.kills)
        yield Version(
            release=name,
            digest=digests[name],
            registered=_time(at) if at else None,
            registered_by=actor,
            origin=origin.how if origin else "initial" if name == initial else "edited",
            derived_from=origin.release if origin else None,
            accuracy=_accuracy(grades, as_baseline=not facts.grades) if grades else None,
            fate=fate,
            why=why,
            bring_back=command if state.stable and fate not in ("stable", "rolling_out") else None,
        )


def _fate(state: ServiceState, name: str, latest: Episode | None) -> tuple[Fate, str | None]:
    if kill := state.kills.get(name):
        return "rolled_back", kill.reason
    if name == state.stable:
        return "stable", None
    if latest and latest.outcome == "running":
        return "rolling_out", None
    aborted = latest.reason if latest and latest.outcome == "aborted" else None
    if name in state.lineage:
        return "previous" if name == state.previous else "superseded", aborted
    return ("aborted", aborted) if latest else ("never_rolled_out", None)


def _accuracy(grades: Grades, *, as_baseline: bool) -> Accuracy | None:
    figure = grades.scores.get("accuracy") or grades.scores["score"]
    if (value := figure.baseline if as_baseline else figure.candidate) is None:
        return None
    return Accuracy(
        figure="accuracy" if "accuracy" in grades.scores else "score",
        value=value,
        rows=figure.n,
        dataset=grades.dataset,
        dataset_digest=grades.pins.dataset,
        run=grades.id,
        as_baseline=as_baseline,
    )


def _episodes(state: ServiceState, chronicle: Chronicle) -> list[Episode]:
    """Oldest first. Where Redis has lost a part of the trail, the state has the last word."""
    episodes = {
        key: replace(one, outcome="unknown") if one.outcome == "running" else one
        for key, one in chronicle.rollouts.items()
    }
    if now := state.rollout:
        told = episodes.get(now.id) or Episode(
            now.id, now.candidate, now.baseline, now.started.timestamp(), now.report
        )
        match state.phase:
            case "promoted" | "rolled_back" | "aborted" as ended:
                outcome: Ending = ended
            case _:
                outcome = "running"
        if told.outcome != outcome:
            told = replace(told, outcome=outcome, ended=None, reason=state.reason)
        episodes[now.id] = told
    return list(episodes.values())


def _past(episode: Episode) -> PastRollout:
    return PastRollout(
        id=episode.id,
        candidate=episode.candidate,
        baseline=episode.baseline,
        began=_time(episode.began),
        ended=_time(episode.ended) if episode.ended else None,
        outcome=episode.outcome,
        reason=episode.reason,
        gated=bool(episode.report),
        report=episode.report,
    )


def _time(seconds: float) -> datetime:
    return datetime.fromtimestamp(seconds, UTC)
