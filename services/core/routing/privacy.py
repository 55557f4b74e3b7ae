"""Strips a request of everything that could prove who sent it, before it is mirrored."""

from collections.abc import Mapping
from urllib.parse import unquote_plus

from ..model.events import Request
from ..model.policy import Policy
from ..model.sources import is_credential

_ALWAYS = (
    "content-type", "accept", "accept-language", "anthropic-version", "anthropic-beta",
    "openai-beta",
)  # fmt: skip


class Anonymiser:
    """Headers are kept by a list and not dropped by one, since a credential can have any name."""

    def __init__(self, policy: Policy) -> None:
        sources = [policy.unit or "", *(slicing.source or "" for slicing in policy.slices.values())]
        read = [
            source.removeprefix("header:") for source in sources if source.startswith("header:")
        ]
        names = (*_ALWAYS, *read, *policy.mirror_headers)
        self._vouched_for = policy.mirror_query
        self._kept = {name.lower() for name in names if not is_credential(name)}

    def request(self, method: str, target: str, headers: Mapping[str, str], body: bytes) -> Request:
        if "?" in target:
            path, _, query = target.partition("?")
            kept = [part for part in query.split("&") if self._is_harmless(part)]
            target = f"{path}?{'&'.join(kept)}" if kept else path
        copied = {name: _text(headers[name]) for name in self._kept if name in headers}
        return Request(method, _text(target), copied, body)

    def _is_harmless(self, parameter: str) -> bool:
        name = unquote_plus(parameter.partition("=")[0])
        return name in self._vouched_for or not is_credential(name)


def _text(wire: str) -> str:
    """Bytes that are not UTF-8 arrive as lone surrogates, which no encoder takes."""
    return wire if wire.isascii() else wire.encode(errors="replace").decode()
