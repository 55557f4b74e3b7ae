"""A report's signature: HMAC-SHA-256 under LASTGOOD_GATE_KEY, over its fields as written."""

import hmac
from collections.abc import Sequence

from ..core.errors import BadInput
from ..core.model.manifest import digest
from ..core.model.report import Report

_SHORTEST = 32


def keys_in(setting: str) -> list[str]:
    """The first signs and any verifies, which is how a key is rotated."""
    keys = [key.strip() for key in setting.split(",")]
    if min(map(len, keys)) < _SHORTEST:
        raise BadInput(f"LASTGOOD_GATE_KEY needs {_SHORTEST} characters: `openssl rand -hex 32`")
    return keys


def signed(report: Report, keys: Sequence[str]) -> Report:
    return report.model_copy(update={"signature": _signature(report, keys[0])})


def is_genuine(report: Report, keys: Sequence[str]) -> bool:
    offered = report.signature.encode(errors="replace")
    return any(hmac.compare_digest(offered, _signature(report, key).encode()) for key in keys)


def _signature(report: Report, key: str) -> str:
    return hmac.digest(key.encode(), digest(report, exclude={"signature"}).encode(), "sha256").hex()
