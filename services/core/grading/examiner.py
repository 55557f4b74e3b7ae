"""Everything that one release's answer says: its reply, its verdict, and what it cost."""

from msgspec import Struct

from ..model.events import BROKEN, Answer
from ..model.evidence import FAILED, REJECTED
from ..model.manifest import Release
from ..model.policy import Policy
from ..protocols import apis
from ..protocols.base import Api, Reply
from .graders import Grader
from .verdicts import VerdictReader

_OUR_FAULT = frozenset({401, 403, 404, 405, 408, 429})
"""The 4xx that speak of the release or its quota, where the rest speak of the request."""
_BYTES_PER_TOKEN = 4
LONG_ANSWER = 4_096
"""Tokens."""


class Reading(Struct, frozen=True, gc=False):
    answer: Answer
    reply: Reply | None
    rank: int
    """Of its verdict, or else FAILED or REJECTED. Nothing unreadable passes as a verdict."""
    fragment: Reply | None = None
    """What there is of an answer that was cut off."""

    @property
    def tools(self) -> frozenset[str]:
        return frozenset(call.name for call in self.reply.tool_calls) if self.reply else frozenset()


class Examiner:
    def __init__(self, policy: Policy, release: Release) -> None:
        self.release = release
        self.graders = [Grader(name, spec, release) for name, spec in policy.graders.items()]
        ranks = policy.verdicts.ranks if policy.verdicts else {}
        self.verdicts = VerdictReader(ranks, release.manifest.verdict)
        self._timeout = policy.timeout

    def read(self, api: Api, answer: Answer) -> Reading:
        if 400 <= answer.status < 500 and answer.status not in _OUR_FAULT:
            return Reading(answer, None, REJECTED)
        if answer.status <= BROKEN:
            return Reading(
                answer, None, FAILED, apis.read_fragment(api, answer) if answer.body else None
            )
        reply = apis.read(api, answer)
        if reply is None or answer.seconds > self._timeout:
            return Reading(answer, reply, FAILED)
        return Reading(answer, reply, self.verdicts.rank(reply))

    def cost_of_call(self, request_body: bytes, reading: Reading) -> float:
        """A call that we cut off is billed too, for an unknown length; we assume a long one."""
        prices, answer = self.release.manifest.prices, reading.answer
        if reading.reply:
            return self.cost(request_body, reading.reply)
        if (
            prices
            and answer.status <= BROKEN
            and (answer.body or answer.seconds >= self._timeout * 0.99)
        ):
            return prices.of(len(request_body) / _BYTES_PER_TOKEN, LONG_ANSWER)
        return 0

    def cost(self, request_body: bytes, reply: Reply, *, estimate: bool = False) -> float:
        """From the usage that the answer reports; where it reports none, from its size."""
        if not (prices := self.release.manifest.prices):
            return 0
        if reply.tokens and not estimate:
            return prices.of(*reply.tokens)
        read = len(request_body) + len(self.release.system_prompt or "")
        written = len((reply.text + reply.reasoning).encode()) + sum(
            len(call.arguments) for call in reply.tool_calls
        )
        return prices.of(read / _BYTES_PER_TOKEN, written / _BYTES_PER_TOKEN)
