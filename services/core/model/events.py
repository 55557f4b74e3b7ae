"""What crosses the bus. These are built for every request, so they are msgspec structs."""

from msgspec import Struct

TICK = 0.2
"""Seconds. Evidence is filed under the tick in which its request began, on Redis's clock."""


def tick_of(timestamp: float) -> int:
    return int(timestamp / TICK)


class Request(Struct, frozen=True, array_like=True, gc=False):
    """A request as the client sent it, less everything that could be a credential."""

    method: str
    target: str
    headers: dict[str, str]
    body: bytes


BROKEN = 0
"""In place of a status: no complete answer came."""
ABANDONED = -1
"""The client gave up before the first byte."""
LEFT = -3
"""The client hung up in mid-answer."""
OVERSIZE = -2
"""The answer was served, and is too large to grade."""


class Answer(Struct, frozen=True, array_like=True, gc=False):
    status: int
    seconds: float
    body: bytes = b""
    content_type: str = ""
    encoding: str = ""
    first_token: float = 0
    """Seconds, for an LLM's stream."""
    acted: bool = False
    """The release declared a side effect."""
    retry_after: float = 0


class Exchange(Struct, frozen=True, array_like=True, gc=False):
    """One live request and the answer that its client got."""

    tick: int
    step: int
    by_candidate: bool
    request: Request
    answer: Answer | None
    """None for a proxy's copy of a request, which comes without one."""
    unit: str = ""
    """A keyed hash."""
    ended: float = 0
    """When its answer did, by Redis's clock or else by that of the app that posted it."""
    slices: tuple[str, ...] | None = None
    """Given in place of a request's body that is too large to send. Its answer is still graded."""
    trace: str = ""
    """The traceparent of the span that saw it, if that trace is kept."""

    @property
    def size(self) -> int:
        return len(self.request.body) + (len(self.answer.body) if self.answer else 0)


class Exchanges(Struct, frozen=True):
    """A gateway's batch. It is only ever sent sealed."""

    producer: str
    sequence: int
    service: str
    rollout: str
    exchanges: list[Exchange]
    version: int = 1


class Observation(Struct, frozen=True, array_like=True, gc=False):
    """What became of one exchange: labels only, no text."""

    source: str
    """The producer of the exchange."""
    tick: int
    step: int
    by_candidate: bool
    slices: tuple[str, ...]
    cells: tuple[str, ...]
    """The counters that it adds one to, in each of its slices."""
    sums: tuple[tuple[str, int], ...] = ()
    """The counters that it adds more to."""
    is_final: bool = True
    """False for an early warning or a judge's grade, which come beside the exchange's own."""


class Observations(Struct, frozen=True):
    producer: str
    sequence: int
    rollout: str
    observations: list[Observation]
    version: int = 1
