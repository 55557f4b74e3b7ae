"""Everything that one release's answer says: its reply, its verdict, and what it cost."""

from msgspec import Struct

from ..model.events import BROKEN, Answer
from ..model.evidence import FAILED, REJECTED
from ..model.manifest import Release
from ..model.policy import Policy
from ..protocols import apis
from ..protocols.base import Api, Reply
from . import billing
from .graders import Grader
from .verdicts import VerdictReader

_OUR_FAULT = frozenset({401, 403, 404, 405, 408, 429})
"""The 4xx that speak of the release or its quota, where the rest speak of the request."""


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
        return billing.of_call(
            self.release, request_body, reading.answer, reading.reply, self._timeout
        )

    def cost(self, request_body: bytes, reply: Reply, *, estimate: bool = False) -> float:
        return billing.of_reply(self.release, request_body, reply, estimate=estimate)
