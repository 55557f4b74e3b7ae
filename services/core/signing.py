"""A report's or calibration's signature: HMAC-SHA-256 under LASTGOOD_GATE_KEY, over its fields."""

import hmac
import os
from collections.abc import Sequence
from typing import TypeVar

from .errors import BadInput
from .model.judges import Calibration
from .model.manifest import digest
from .model.report import Report

Signed = TypeVar("Signed", Report, Calibration)

NOT_GENUINE = "has been edited, or was not signed with this LASTGOOD_GATE_KEY"
_SHORTEST = 32


def keys_in(setting: str) -> list[str]:
    """The first signs and any verifies, which is how a key is rotated."""
    keys = [key.strip() for key in setting.split(",")]
    if min(map(len, keys)) < _SHORTEST:
        raise BadInput(f"LASTGOOD_GATE_KEY needs {_SHORTEST} characters: `openssl rand -hex 32`")
    return keys


def server_keys() -> list[str]:
    """With none set, nothing is genuine."""
    setting = os.environ.get("LASTGOOD_GATE_KEY")
    return keys_in(setting) if setting else []


def signed(document: Signed, keys: Sequence[str]) -> Signed:
    return document.model_copy(update={"signature": _signature(document, keys[0])})


def is_genuine(document: Signed, keys: Sequence[str]) -> bool:
    offered = document.signature.encode(errors="replace")
    return any(hmac.compare_digest(offered, _signature(document, key).encode()) for key in keys)


def _signature(document: Signed, key: str) -> str:
    fields = digest(document, exclude={"signature"})
    return hmac.digest(key.encode(), fields.encode(), "sha256").hex()
