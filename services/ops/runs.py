"""Gate runs as the console shows them: those in its data folder, and reports filed from others."""

import asyncio
import io
from collections.abc import Iterable, Iterator, Mapping
from datetime import datetime
from functools import lru_cache, partial
from pathlib import Path
from typing import NamedTuple

import msgspec
from msgspec import Struct

from ..core import signing
from ..core.errors import NotFound, Refused
from ..core.model.access import RIGHTS, Role
from ..core.model.manifest import Release
from ..core.model.policy import Policy
from ..core.model.report import Report, RowResult
from ..core.model.status import Outcome
from ..core.store.chronicle import Chronicles, Grades
from ..core.whereabouts import datasets_path, runs_path
from ..datasets.library import Entry, Library
from ..gate import admission
from ..gate.derive import derive
from ..gate.formats import FORMATS, privacy
from ..gate.runs import Run, Runs
from . import gate, releases, rollout
from .context import Context
from .datasets import check_listed
from .effort import ROW, aside


class Found(NamedTuple):
    id: str
    release: str
    dataset: str
    began: datetime
    report: Report | None
    run: Run | None = None
    """None for a report that was made elsewhere, where its rows are."""
    can_resume: bool = False


class Choices(NamedTuple):
    """What a new run can be made of."""

    releases: list[str]
    """Newest first, and the stable one last."""
    stable: str | None
    datasets: list[Entry]
    policy: Policy
    thresholds: list[str]
    """The verdicts that the newest releases or the stable one read from a score."""


class _Named(Struct):
    service: str
    release: str


class _Candidate(Struct):
    manifest: _Named


class _Cover(Struct):
    """The part of a run's setup that a listing needs."""

    candidate: _Candidate
    dataset: str
    answered_at: datetime


async def listed(context: Context, service: str, start: int, limit: int) -> tuple[list[Found], int]:
    """A page of them, newest first, and how many there are."""
    context.require("read")
    here, filed = await asyncio.to_thread(_runs_of, service), await _filed(context, service)
    times = {id: grades.graded_at for id, (_, grades) in filed.items()}
    times |= {id: _cover(run.folder).answered_at for id, run in here.items()}
    found = [
        await asyncio.to_thread(_local, here[id])
        if id in here
        else await _remote(context, service, filed[id][0])
        for id in sorted(times, key=times.__getitem__, reverse=True)[start : start + limit]
    ]
    return found, len(times)


async def find(context: Context, service: str, id: str) -> Found:
    context.require("read")
    if run := (await asyncio.to_thread(_runs_of, service)).get(id):
        return await asyncio.to_thread(_local, run)
    if filed := (await _filed(context, service)).get(id):
        return await _remote(context, service, filed[0])
    raise NotFound(
        f"{service} has no gate run '{id}' here. Of runs that were made elsewhere, the console "
        "keeps the latest report on each release; the audit trail says what earlier ones found."
    )


async def rows(context: Context, found: Found, start: int, limit: int) -> list[RowResult]:
    """Worst first."""
    context.require("read")
    if not (found.run and found.report):
        return []
    shown = _for_reader(context.role, found.report, found.run.results(start, limit))
    return await asyncio.to_thread(lambda: list(shown))


async def as_csv(context: Context, found: Found) -> bytes:
    context.require("read")
    if not (found.run and (report := found.report)):
        raise NotFound(f"the console has no results for the rows of run {found.id}")
    return await aside(report.rows * ROW, partial(_csv, context.role, report, found.run))


async def choices(context: Context, service: str) -> Choices:
    versions = (await releases.versions(context, service)).versions
    state = await context.store.services.read(service)
    datasets = await asyncio.to_thread(Library(datasets_path()).latest)
    catalog, digests = context.store.catalog, {it.release: it.digest for it in versions[::-1]}
    names = sorted(digests, key=lambda name: name == state.stable)
    likely = [await catalog.document(Release, digests[name]) for name in names[:5] + names[-1:]]
    readers = [it.manifest.verdict for it in likely if it.manifest.verdict]
    return Choices(
        names,
        state.stable,
        sorted(datasets.values(), key=lambda entry: entry.at, reverse=True),
        await catalog.document(Policy, state.policy),
        [*dict.fromkeys(label for reader in readers for label in reader.thresholds)],
    )


async def check(
    context: Context, service: str, release: str, dataset: str, thresholds: Mapping[str, str]
) -> None:
    """Refuses what the command would, while whoever typed it can still mend it."""
    context.require("operate")
    derive(await context.store.catalog.release(service, release), thresholds=thresholds)
    await check_listed(context, dataset)


async def obstacle(context: Context, report: Report) -> str | None:
    """Why no rollout can begin on this report, whether or not the policy requires one."""
    service, release = report.service, report.candidate.release
    if report.recommendation != "promote":
        return "this run says to hold"
    if report.profile != "full":
        return "a smoke run cannot authorise a rollout; run the whole dataset"
    try:
        subject = await gate.subject(context, service, release)
    except NotFound as error:
        return str(error)
    if not subject.baseline:
        return f"{service} has no stable release; run `lastgood adopt {service} RELEASE`"
    if subject.baseline.name == release:
        return f"{release} is the stable release"
    now = await context.store.services.now()
    if why := admission.why_not(report, subject, signing.server_keys(), now):
        return f"this run's report {why}"
    later = await context.store.reports.on(service, release)
    if later and (later.answered_at, later.graded_at) > (report.answered_at, report.graded_at):
        return f"a later run of {release}, {later.id}, stands in its place"
    return None


async def start_rollout(context: Context, service: str, id: str, *, retry: bool) -> Outcome:
    context.require("operate")
    if not (report := (await find(context, service, id)).report):
        raise Refused(f"no rollout was started: run {id} is unfinished")
    if why := await obstacle(context, report):
        raise Refused(f"no rollout was started: {why}")
    release = report.candidate.release
    if await context.store.reports.on(service, release) != report:
        await gate.file(context, service, report)
    return await rollout.start(context, service, release, retry=retry, report=report.id)


def _csv(role: Role, report: Report, run: Run) -> bytes:
    text = io.StringIO(newline="")
    FORMATS["csv"](report, _for_reader(role, report, run.results()), text)
    return text.getvalue().encode()


def _for_reader(role: Role, report: Report, all: Iterable[RowResult]) -> Iterator[RowResult]:
    if "operate" in RIGHTS[role]:
        return privacy.without_restricted_text(report, all)
    return privacy.without_text(report, all)


def _runs_of(service: str) -> dict[str, Run]:
    runs = Runs(runs_path())
    return {run.id: run for run in runs if _cover(run.folder).candidate.manifest.service == service}


@lru_cache(10_000)
def _cover(folder: Path) -> _Cover:
    """A setup never changes."""
    return msgspec.json.decode((folder / "setup.json").read_bytes(), type=_Cover)


def _local(run: Run) -> Found:
    cover = _cover(run.folder)
    release, can_resume = cover.candidate.manifest.release, not run.has_all_answers
    # A run from files may call any address, so it is for its own maker to go on with.
    can_resume &= run.is_for_server
    return Found(run.id, release, cover.dataset, cover.answered_at, run.report, run, can_resume)


async def _filed(context: Context, service: str) -> dict[str, tuple[str, Grades]]:
    """The release that each report is on, by the report's id."""
    digests = await context.store.catalog.digests(service)
    facts = (await Chronicles(context.store.redis).read(service, digests)).facts
    return {it.grades.id: (release, it.grades) for release, it in facts.items() if it.grades}


async def _remote(context: Context, service: str, release: str) -> Found:
    if not (report := await context.store.reports.on(service, release)):
        raise NotFound(f"Redis no longer holds the report on {release}; run the gate again")
    return Found(report.id, release, report.dataset, report.answered_at, report)
