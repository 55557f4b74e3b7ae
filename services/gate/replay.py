"""Asks both releases every row, on the same terms and at the same moment."""

import asyncio
import hashlib
import time
from collections.abc import Callable, Iterator
from typing import NamedTuple

import msgspec

from ..core.background import background
from ..core.grading.examiner import Examiner
from ..core.model.manifest import Release, digest
from ..core.protocols.apis import call_cap
from ..core.protocols.assembly import ActsAtProvider
from ..core.upstream.client import Session
from ..core.upstream.retries import is_worth_retrying, pause_after
from ..core.upstream.shadow_call import ShadowCall
from .cases import Case, route_of
from .runs import Answers, Attempt
from .setup import Setup

Progress = Callable[[int, int], None]
"""Takes the answers so far, and the answers in all."""

_SAVE_EVERY = 0.2
_ONLY_READ = {"manifest": {"release", "verdict", "risk", "prices", "origin"}}
"""The fields that say how to read an answer, and have no part in making it."""


class Limits(NamedTuple):
    concurrency: int
    max_spend: float


def over_budget(spent: float) -> str:
    return f"it stopped at {spent:.2f} spent; a higher --max-spend goes on"


def call_ids(release: Release) -> Callable[[Case], bytes]:
    key = bytes.fromhex(digest(release, exclude=_ONLY_READ))
    encode = msgspec.msgpack.encode
    return lambda case: hashlib.blake2b(encode(case.request), key=key, digest_size=12).digest()


class Replay:
    def __init__(self, setup: Setup, cases: list[Case], answers: Answers, limits: Limits) -> None:
        self._setup, self._cases, self._answers, self._limits = setup, cases, answers, limits
        self._api = route_of(setup)[2]
        releases = setup.releases
        self._examiners = {side: Examiner(setup.policy, it) for side, it in releases.items()}
        self._call_ids = {side: call_ids(release) for side, release in releases.items()}
        self._interval, self._next_call = 60 / call_cap(setup.policy, *releases.values()), 0.0
        self._unsaved: list[tuple[str, Attempt]] = []
        self._answered: set[tuple[str, int, int]] = set()
        self.spent, self._count, self.stopped = 0.0, 0, ""
        self.is_over_budget = False
        for row, attempt in answers:
            self._answered.add((row, attempt.side, attempt.trial))
            self._note(attempt)

    async def run(self, progress: Progress) -> None:
        """Afterwards `stopped` says why, if rows were left unasked."""
        jobs = ((case, trial) for trial in range(self._setup.trials) for case in self._cases)
        total = len(self._cases) * self._setup.trials * len(self._examiners)

        async def keep_saving() -> None:
            while True:
                self._save()
                progress(self._count, total)
                await asyncio.sleep(_SAVE_EVERY)

        try:
            async with Session() as self._session, background(keep_saving()) as tasks:
                workers = range(self._limits.concurrency)
                await asyncio.wait([tasks.create_task(self._work(jobs)) for _ in workers])
        finally:
            self._save()
        progress(self._count, total)

    async def _work(self, jobs: Iterator[tuple[Case, int]]) -> None:
        policy, releases = self._setup.policy, self._setup.releases
        for case, trial in jobs:
            if not (due := [s for s in releases if (case.row.id, s, trial) not in self._answered]):
                continue
            if self.spent >= self._limits.max_spend:
                self.is_over_budget = True
                self.stopped = over_budget(self.spent)
            if self.stopped:
                return
            try:
                calls = ShadowCall.to_each(self._api, policy, [*releases.values()], case.request)
            except ActsAtProvider:
                continue
            by_side = dict(zip(releases, calls, strict=True))
            await asyncio.gather(*(self._ask(case, trial, side, by_side[side]) for side in due))

    async def _ask(self, case: Case, trial: int, side: int, call: ShadowCall) -> None:
        examiner, cost, retries = self._examiners[side], 0.0, 0
        while True:
            await self._take_turn()
            answer = await call.send(self._session)
            if examiner.release.manifest.prices:
                cost += examiner.cost_of_call(call.body or b"", examiner.read(call.api, answer))
            if retries == self._setup.rules.retries or not is_worth_retrying(answer):
                break
            await asyncio.sleep(pause_after(answer, retries))
            retries += 1
        attempt = Attempt(side, trial, self._call_ids[side](case), answer, retries, cost)
        self._unsaved.append((case.row.id, attempt))
        self._note(attempt)

    def _note(self, attempt: Attempt) -> None:
        self._count += 1
        self.spent += attempt.cost
        if attempt.answer.acted:
            name = self._setup.releases[attempt.side].name
            self.stopped = f"the shadow_upstream of {name} declared a side effect"

    async def _take_turn(self) -> None:
        """Keeps to the policy's calls a minute, since production may share the quota."""
        now = time.monotonic()
        self._next_call = max(self._next_call, now - 1) + self._interval
        if self._next_call > now:
            await asyncio.sleep(self._next_call - now)

    def _save(self) -> None:
        self._answers.add(self._unsaved)
        self._unsaved.clear()
