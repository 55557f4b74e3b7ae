"""Plays the clients and both releases, and so knows what every request should be counted as."""

import asyncio
import itertools
import math
import time
from collections import Counter, deque
from contextlib import AsyncExitStack
from dataclasses import dataclass
from functools import partial

import aiohttp
from lastgood.core.background import background
from lastgood.core.model.evidence import Pair
from lastgood.core.model.policy import OVERALL

from ..support.upstream import Upstream

LANGUAGES = ("en", "de", "ja")
_VERDICTS = ("allow", "warn", "block")
_CLIENTS = 16


def _rank(release, n):
    """The candidate is the stricter on one request in 35, so a pair's sides cannot be swapped."""
    return 2 if release == "v2" and n % 35 == 0 else (1, 2, 0, 0, 0)[n % 5]


@dataclass(slots=True)
class Sent:
    n: int
    lot: str
    """A slice for the requests of one moment of the test, which places any loss in time."""
    gateway: str
    at: float
    reached: float = math.inf
    """When its live call came, by the wall clock, which is Redis's too."""
    served_by: str | None = None
    """None until its client has the right answer."""
    failure: str | None = None
    eligible: bool = True
    live: str | None = None
    calls: int = 0
    """To the release that did not serve it."""

    @property
    def mirrored(self):
        """How many times. A baseline that enforces is asked twice, to measure its noise."""
        return math.ceil(self.calls / (2 if self.live == "v2" and _rank("v1", self.n) else 1))

    @property
    def slices(self):
        return OVERALL, f"lot={self.lot}", f"language={LANGUAGES[self.n % 3]}"

    @property
    def cell(self):
        return self.live == "v2", _rank("v1", self.n), _rank("v2", self.n)


class Witness:
    def __init__(self, urls, rate):
        self.sent = []
        self.lots = {}
        """The gateways in use, each with the lot that its requests now go into."""
        self.gate, self.held = asyncio.Event(), []
        """Mirrored calls wait while the gate is closed; `held` has both ports of each."""
        self.gate.set()
        self._urls, self._pause = urls, _CLIENTS / rate

    async def __aenter__(self):
        self._cleanup = AsyncExitStack()
        self.releases = {}
        for name in ("v1", "v2"):
            server = Upstream(partial(self._answer, name))
            server.calls = deque(maxlen=0)
            self.releases[name] = await self._cleanup.enter_async_context(server)
        self._http = await self._cleanup.enter_async_context(aiohttp.ClientSession())
        await self._cleanup.enter_async_context(background(*map(self._client, range(_CLIENTS))))
        return self

    async def __aexit__(self, *error):
        return await self._cleanup.__aexit__(*error)

    def begin(self, lot):
        self.lots = dict.fromkeys(self.lots, lot)

    def of(self, *lots):
        return [request for request in self.sent if request.lot in lots]

    async def _answer(self, release, call):
        request = self.sent[call.json["n"]]
        if call.live:
            request.live, request.reached = release, time.time()
            # A gateway rewrites this header on just the requests that it means to mirror.
            request.eligible = call.headers["Accept-Encoding"] == "identity"
        else:
            request.calls += release != request.live
            if not self.gate.is_set():
                ends = map(call.request.transport.get_extra_info, ("peername", "sockname"))
                self.held.append(tuple(port for _, port in ends))
                await self.gate.wait()
        return _VERDICTS[_rank(release, request.n)]

    async def _client(self, first):
        await asyncio.sleep(self._pause * first / _CLIENTS)
        for turn in itertools.count(first):
            began = time.monotonic()
            if self.lots:
                gateway = list(self.lots)[turn % len(self.lots)]
                self.sent.append(Sent(len(self.sent), self.lots[gateway], gateway, began))
                await self._ask(self.sent[-1])
            await asyncio.sleep(began + self._pause - time.monotonic())

    async def _ask(self, request):
        n = request.n
        try:
            async with self._http.post(
                f"{self._urls[request.gateway]}/guard/v1/check",
                json={"n": n, "lot": request.lot, "lang": LANGUAGES[n % 3]},
                headers={"X-User-Id": f"user-{n}", "Accept-Encoding": "br"},
            ) as response:
                answer = response.status, await response.json()
        except aiohttp.ClientError as error:
            request.failure = repr(error)
            return
        release = response.headers.get("X-Lastgood-Release")
        if answer == (200, {"verdict": _VERDICTS[_rank(release, n)]}) and release == request.live:
            request.served_by = release
        else:
            request.failure = f"{release} answered {answer}"


class Books:
    """The product's counts beside the test's tally."""

    def __init__(self, sent, evidence):
        self.eligible, self.mirrored = Counter(), Counter()
        for request in sent:
            for name in request.slices:
                self.eligible[name] += request.eligible
                self.mirrored[name, request.cell] += bool(request.mirrored)
        self.pairs, self.skipped = Counter(), Counter()
        for key, n in evidence.counts.items():
            if pair := Pair.of(key.cell):
                self.pairs[key.slice, (key.by_candidate, pair.baseline, pair.candidate)] += n
            elif key.cell.startswith("skipped:"):
                self.skipped[key.slice] += n

    def missing(self, name):
        """Requests of a slice that are neither in a pair nor skipped."""
        paired = sum(n for (at, _), n in self.pairs.items() if at == name)
        return self.eligible[name] - paired - self.skipped[name]

    def unpaired(self, name):
        """By cell, the requests of a slice that both releases saw, less the pairs counted."""
        cells = {cell for at, cell in (*self.mirrored, *self.pairs) if at == name}
        gaps = {cell: self.mirrored[name, cell] - self.pairs[name, cell] for cell in cells}
        return {cell: gap for cell, gap in gaps.items() if gap}
