"""Keeps users' text unreadable on the bus, and their ids unreadable in the store."""

import base64
import hashlib
import os
from collections.abc import Sequence

from cryptography.exceptions import InvalidTag
from cryptography.hazmat.primitives.ciphers.aead import AESGCM

from ..errors import BadInput

_FORMAT = b"\x01"
_HEADER, _NONCE = 9, 12


def new_key() -> str:
    return base64.b64encode(os.urandom(32)).decode()


class Seal:
    """AES-256-GCM. A sealed record is a format byte, a key id, a nonce, then the ciphertext."""

    def __init__(self, keys: Sequence[str]) -> None:
        """The first key seals and any of them opens, which is how a key is rotated."""
        secrets = [_decode(key) for key in keys]
        self._ciphers = {_FORMAT + _derive(key, b"id")[:8]: AESGCM(key) for key in secrets}
        self._header = next(iter(self._ciphers))
        self._unit_keys = [_derive(key, b"units") for key in secrets]

    def seal(self, plain: bytes) -> bytes:
        nonce = os.urandom(_NONCE)
        return (
            self._header + nonce + self._ciphers[self._header].encrypt(nonce, plain, self._header)
        )

    def open(self, record: bytes) -> bytes:
        header, rest = record[:_HEADER], memoryview(record)[_HEADER:]
        if header not in self._ciphers:
            raise BadInput("not sealed with any key in LASTGOOD_SEAL_KEY")
        try:
            return self._ciphers[header].decrypt(rest[:_NONCE], rest[_NONCE:], header)
        except (InvalidTag, ValueError):
            raise BadInput("damaged after it was sealed") from None

    def pseudonym(self, unit: str) -> str:
        return _keyed_hash(self._unit_keys[0], unit)

    def pseudonyms(self, unit: str) -> list[str]:
        """Under each key, for finding what was stored before a rotation."""
        return [_keyed_hash(key, unit) for key in self._unit_keys]


def _keyed_hash(key: bytes, unit: str) -> str:
    return hashlib.blake2b(
        unit.encode(errors="surrogateescape"), key=key, digest_size=8
    ).hexdigest()


def _derive(key: bytes, purpose: bytes) -> bytes:
    return hashlib.blake2b(purpose, key=key, digest_size=32).digest()


def _decode(key: str) -> bytes:
    try:
        raw = base64.b64decode(key.strip(), validate=True)
    except ValueError:
        raw = b""
    if len(raw) != 32:
        raise BadInput("LASTGOOD_SEAL_KEY must be 32 bytes in base64: `openssl rand -base64 32`")
    return raw
