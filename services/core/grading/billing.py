"""What a call to a release cost, at its manifest's prices."""

from ..model.events import BROKEN, Answer
from ..model.manifest import Release
from ..protocols.base import Reply

LONG_ANSWER = 4_096
"""Tokens."""
_BYTES_PER_TOKEN = 4


def of_call(
    release: Release, body: bytes, answer: Answer, reply: Reply | None, timeout: float
) -> float:
    """A call that we cut off is billed too, for an unknown length; we assume a long one."""
    if reply:
        return of_reply(release, body, reply)
    prices = release.manifest.prices
    if prices and answer.status <= BROKEN and (answer.body or answer.seconds >= timeout * 0.99):
        return prices.of(len(body) / _BYTES_PER_TOKEN, LONG_ANSWER)
    return 0


def of_reply(release: Release, body: bytes, reply: Reply, *, estimate: bool = False) -> float:
    """From the usage that the answer reports; where it reports none, from its size."""
    if not (prices := release.manifest.prices):
        return 0
    if reply.tokens and not estimate:
        return prices.of(*reply.tokens)
    read = len(body) + len(release.system_prompt or "")
    written = len((reply.text + reply.reasoning).encode())
    written += sum(len(call.arguments) for call in reply.tool_calls)
    return prices.of(read / _BYTES_PER_TOKEN, written / _BYTES_PER_TOKEN)
