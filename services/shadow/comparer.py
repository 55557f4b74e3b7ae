"""Completes an exchange into a pair, by asking the release that did not answer it."""

import asyncio
import time
from collections.abc import Awaitable, Callable
from functools import lru_cache
from typing import NamedTuple

from prometheus_client import Histogram

from ..core.errors import Unavailable
from ..core.grading.examiner import Examiner, Reading
from ..core.grading.pairs import PairGrader, Trial
from ..core.model.events import ABANDONED, LEFT, OVERSIZE, Answer, Exchange
from ..core.model.manifest import Release
from ..core.model.policy import Policy
from ..core.protocols.apis import api_for
from ..core.protocols.assembly import ActsAtProvider
from ..core.protocols.base import Api
from ..core.routing.table import decoded_path
from ..core.telemetry import tracing
from ..core.upstream.client import Session
from ..core.upstream.shadow_call import ShadowCall
from . import metrics
from .allowance import Allowance

Screen = Callable[[Reading], Awaitable[None]]

_SMALL_ANSWER = 64 << 10


class Skip(Exception):
    """The exchange makes no pair. The argument is the reason that it is counted under."""


class SideEffect(Exception):
    """A mirrored call had one, by the release's own word. The argument is the release's side."""


class _Side(NamedTuple):
    name: str
    examiner: Examiner
    seconds: Histogram

    @classmethod
    def of(cls, name: str, policy: Policy, release: Release) -> "_Side":
        seconds = metrics.CALL_SECONDS.labels(policy.service, release.name)
        return cls(name, Examiner(policy, release), seconds)


class Comparer:
    def __init__(
        self,
        session: Session,
        policy: Policy,
        baseline: Release,
        candidate: Release,
        allowance: Allowance,
    ) -> None:
        self._session, self._policy, self._allowance = session, policy, allowance
        self._baseline = _Side.of("baseline", policy, baseline)
        self._candidate = _Side.of("candidate", policy, candidate)
        self._api_at = lru_cache(256)(lambda path: api_for(policy, decoded_path(path)))
        self._releases = baseline, candidate
        self.grader = PairGrader(policy, self._baseline.examiner, self._candidate.examiner)

    def read_live(self, exchange: Exchange) -> Reading | None:
        side = self._candidate if exchange.by_candidate else self._baseline
        return side.examiner.read(self._api(exchange), exchange.answer) if exchange.answer else None

    async def complete(
        self,
        exchange: Exchange,
        slices: tuple[str, ...],
        live: Reading | None,
        screen: Screen | None,
        is_timed: bool,
    ) -> Trial:
        """`screen` sees the candidate's mirrored answer at once, whatever becomes of the pair."""
        request, again = exchange.request, None
        if live and live.answer.status == LEFT:
            raise Skip("client_left")
        theirs, ours = self._prepare(exchange, live)
        # The batch is all parsed before any is sent, since each system call cools the CPU's caches.
        await asyncio.sleep(0)
        if live is None:
            baseline, candidate = await self._ask_both(theirs, ours, screen)
        elif exchange.by_candidate:
            baseline, candidate = await self._ask(self._baseline, theirs), live
        else:
            baseline, candidate = live, None
        weight = self.grader.weigh(exchange.unit, baseline, time.monotonic())
        shows_delay = is_timed and not exchange.by_candidate
        repeat = self.grader.needs_again(baseline, weight, shows_delay, exchange.ended)
        if candidate is None and repeat:
            again, candidate = await self._ask_both(theirs, ours, screen)
        elif candidate is None:
            candidate = await self._ask(self._candidate, ours, screen)
        elif repeat:
            self._allowance.owe_call()
            again = await self._ask(self._baseline, theirs)
        _excuse(baseline.answer, candidate.answer)
        _excuse(candidate.answer, baseline.answer)
        return Trial(
            request.body, exchange.by_candidate, slices, baseline, candidate, again, weight
        )

    def _api(self, exchange: Exchange) -> Api:
        return self._api_at(exchange.request.target.partition("?")[0])

    def _prepare(self, exchange: Exchange, live: Reading | None) -> tuple[ShadowCall, ShadowCall]:
        """Both calls, whichever is needed, so that a skip does not depend on who served."""
        api, policy, request = self._api(exchange), self._policy, exchange.request
        try:
            theirs, ours = ShadowCall.to_each(api, policy, self._releases, request)
        except ActsAtProvider:
            raise Skip("acts_at_provider") from None
        except Unavailable:
            raise Skip("no_credential") from None
        if theirs.body is None and live and live.rank >= 0:
            raise Skip("unreadable_request")
        return theirs, ours

    async def _ask_both(
        self, theirs: ShadowCall, ours: ShadowCall, screen: Screen | None
    ) -> list[Reading]:
        """At the same moment, so that an outage which they share strikes both."""
        self._allowance.owe_call()
        results = await asyncio.gather(
            self._ask(self._baseline, theirs),
            self._ask(self._candidate, ours, screen),
            return_exceptions=True,
        )
        errors = [result for result in results if isinstance(result, BaseException)]
        if errors:
            raise min(errors, key=lambda error: not isinstance(error, SideEffect))
        return [result for result in results if isinstance(result, Reading)]

    async def _ask(self, side: _Side, call: ShadowCall, screen: Screen | None = None) -> Reading:
        if (tracer := tracing.tracer) and (parent := tracing.current.get()):
            names = {"side": side.name, "release": side.examiner.release.name}
            with tracer.span("mirror", "CLIENT", parent.traceparent, **names) as span:
                call.headers[tracing.HEADER] = span.traceparent
                answer = await call.send(self._session)
                span.answered(answer.status)
        else:
            answer = await call.send(self._session)
        side.seconds.observe(answer.seconds)
        if answer.acted:
            raise SideEffect(side.name)
        if answer.status == 429:  # Our own calls may be the cause, so it is nobody's failure.
            self._allowance.back_off(answer.retry_after)
            raise Skip("throttled")
        reading = side.examiner.read(call.api, answer)
        if side.examiner.release.manifest.prices:
            self._allowance.owe_spend(side.examiner.cost_of_call(call.body or b"", reading))
        if screen:
            await screen(reading)
        return reading


def _excuse(answer: Answer, other: Answer) -> None:
    """An answer that was not seen whole is a failure only if the other release did far better."""
    if answer.status == ABANDONED and other.seconds > answer.seconds / 2:
        raise Skip("client_left")
    if answer.status == OVERSIZE and (other.status == OVERSIZE or len(other.body) > _SMALL_ANSWER):
        raise Skip("too_large")
