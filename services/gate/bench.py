"""Carries runs out in a data folder: begins or resumes one, asks, grades, signs and stores."""

import asyncio
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from typing import NamedTuple

from msgspec.structs import replace

from ..core import signing
from ..core.errors import BadInput, Refused, Unavailable
from ..core.model.dataset import Dataset
from ..core.model.report import Profile, Report
from ..core.upstream.credentials import authorization
from ..core.upstream.reach import why_unreachable
from ..core.upstream.readiness import gaps
from ..datasets.library import Library
from ..judge import standing
from . import hearing, opinions, reporting
from .cases import Case, cases_of, route_of, smoke_sample
from .jury import FIXTURES
from .marking import mark_all
from .replay import Limits, Progress, Replay
from .runs import Run, Runs
from .setup import Setup, Subject

_RESUMABLE_FOR = timedelta(days=1)


class Begun(NamedTuple):
    run: Run
    cases: list[Case]
    is_resumed: bool
    purged: int = 0


@dataclass(frozen=True)
class Bench:
    runs: Runs
    library: Library
    keys: Sequence[str]
    actor: str

    def begin(
        self,
        subject: Subject,
        dataset: Dataset,
        profile: Profile = "full",
        trials: int | None = None,
    ) -> Begun:
        """A new run, or else a recent one of the same things that was cut short."""
        setup = _setup(subject, dataset, profile, trials or subject.rules.trials, datetime.now(UTC))
        if profile == "full" and setup.trials < subject.rules.trials:
            raise BadInput(f"the policy asks for {subject.rules.trials} trials; give no fewer")
        cases = _cases(setup, dataset)
        _check(setup)
        purged = len(dataset.purged)
        for run in self.runs:
            if run.has_all_answers:
                continue
            if setup.answered_at - run.setup.answered_at > _RESUMABLE_FOR:
                break
            with suppress(Refused), run.claimed():
                if run.setup.key == setup.key:
                    return Begun(run, cases, is_resumed=True, purged=purged)
        run = self._create(setup, dataset, cases, "gate run")
        return Begun(run, cases, is_resumed=False, purged=purged)

    def reopen(self, run: Run) -> Begun:
        if run.has_all_answers:
            raise Refused(f"run {run.id} is finished; `lastgood gate show {run.id}` shows it")
        _check(run.setup)
        dataset = self.dataset_of(run)
        return Begun(run, _cases(run.setup, dataset), is_resumed=True, purged=len(dataset.purged))

    def dataset_of(self, run: Run) -> Dataset:
        return replace(self.library.version(run.setup.dataset_digest), name=run.setup.dataset)

    async def finish(self, begun: Begun, limits: Limits, progress: Progress) -> Report:
        run, cases = begun.run, begun.cases
        with run.claimed():
            with run.answers() as answers:
                replay = Replay(run.setup, cases, answers, limits)
                await replay.run(progress)
                judges = hearing.Hearing(run.setup, cases, answers, limits)
                if run.setup.judges and not replay.stopped:
                    await judges.run(replay.spent, progress)
            report = self._conclude(
                run,
                cases,
                begun.purged,
                replay.stopped or "some would run a tool at the provider",
                judges.stopped,
            )
            if not (replay.is_over_budget or judges.is_over_budget):
                run.mark_answered()
            return report

    def regrade(self, earlier: Run, subject: Subject, dataset: Dataset) -> Run:
        """A new run on the old answers. A row whose request or release has changed has none."""
        old = earlier.setup
        setup = _setup(subject, dataset, old.profile, old.trials, old.answered_at)
        _check_releases(setup)
        _check_same_terms(old, setup)
        run = self._create(setup, dataset, cases := _cases(setup, dataset), "gate regrade")
        run.mark_answered()  # It must never ask: new answers would pass for as old as the rest.
        wanted = {case.row.id for case in cases}
        with earlier.answers() as theirs, run.answers() as ours:
            ours.add((row, attempt) for row, attempt in theirs if row in wanted)
            ours.add_grades(it for it in theirs.grades() if it[0] in wanted or it[0] == FIXTURES)
        self._conclude(
            run,
            cases,
            len(dataset.purged),
            f"{earlier.id} did not send the same requests to the same releases",
            f"{earlier.id} did not put the same questions to the same judges",
        )
        return run

    def _create(self, setup: Setup, dataset: Dataset, cases: list[Case], purpose: str) -> Run:
        run = self.runs.create(setup)
        if holdout := sum(case.row.partition == "holdout" for case in cases):
            purpose = f"{purpose} {run.id} of {setup.candidate.name}"
            self.library.record_use(dataset, purpose, self.actor, holdout)
        return run

    def _conclude(
        self, run: Run, cases: list[Case], purged: int, if_unasked: str, if_ungraded: str
    ) -> Report:
        with run.answers() as answers:
            rows = list(mark_all(run.setup, cases, answers))
            judges = list(opinions.results(run.setup, rows, answers))
        unasked = any(
            not row.candidate or (run.setup.baseline and not row.baseline) for row in rows
        )
        ungraded = any(judge.unasked for judge in judges if not judge.diagnostic)
        why = if_unasked if unasked else if_ungraded if ungraded else ""
        report = signing.signed(
            reporting.report_on(run.id, run.setup, rows, why, datetime.now(UTC), purged, judges),
            self.keys,
        )
        run.conclude(report, reporting.shown(rows))
        return report


def _setup(
    subject: Subject, dataset: Dataset, profile: Profile, trials: int, at: datetime
) -> Setup:
    return Setup(
        version=1,
        policy=subject.policy,
        baseline=subject.baseline,
        candidate=subject.candidate,
        judges=subject.judges,
        diagnostic=standing.untrusted(subject.judges, datetime.now(UTC)),
        dataset=dataset.name,
        dataset_digest=dataset.digest,
        profile=profile,
        trials=trials,
        answered_at=at,
    )


def _cases(setup: Setup, dataset: Dataset) -> list[Case]:
    cases = cases_of(setup, dataset.rows)
    if setup.profile == "smoke":
        cases = smoke_sample(setup, cases)
    if not cases:
        raise BadInput(f"{dataset.name} has no active row for a {setup.profile} run")
    return cases


def _check_releases(setup: Setup) -> None:
    problems = [gap for release in setup.releases.values() for gap in gaps(setup.policy, release)]
    if problems := problems + standing.missing_models(setup.judges):
        raise BadInput("\n- ".join(["the gate cannot run:", *problems]))


def _check_same_terms(old: Setup, new: Setup) -> None:
    """Answers that had longer, or more tries, would hide the errors that the policy counts."""
    if new.policy.timeout < old.policy.timeout or new.rules.retries < old.rules.retries:
        raise Refused(
            "the answers were given a longer `timeout` or more `gate.retries` than this policy "
            "allows, so they cannot be graded under it; use `lastgood gate run`"
        )


def _check(setup: Setup) -> None:
    """Before any call, so that a release that is down is not reported as one that is wrong."""
    _check_releases(setup)
    for release in setup.releases.values():
        url = release.manifest.shadow_upstream or ""
        authorization(route_of(setup)[2], setup.policy, release, url)
        if why := asyncio.run(why_unreachable(url)):
            raise Unavailable(f"{release.name}'s shadow_upstream, {url}, cannot be reached: {why}")
    if setup.judges:
        asyncio.run(hearing.check(setup))
