"""The stored form of a version: a header, then each row's canonical JSON on a line.

The digest is a SHA-256 over the sorted SHA-256s of those lines. A purged row leaves its hash in
the header, so the digest can still be checked without it.
"""

import hashlib
from collections.abc import Collection, Iterable
from dataclasses import dataclass
from typing import Self

import msgspec
from msgspec import Struct

from ..core.model.dataset import Dataset, Row
from .rows import canonical

FORMAT = 1

_decode_row = msgspec.json.Decoder(Row).decode


class Tombstone(Struct, frozen=True):
    id: str
    hash: str


class _Header(Struct, frozen=True):
    version: int
    name: str
    tombstones: tuple[Tombstone, ...]


@dataclass(frozen=True)
class Stored:
    name: str
    lines: list[bytes]
    tombstones: tuple[Tombstone, ...] = ()

    @classmethod
    def of(cls, name: str, rows: Iterable[Row]) -> Self:
        return cls(name, [canonical(row) for row in rows])

    @classmethod
    def decode(cls, data: bytes) -> Self:
        """Raises ValueError."""
        first, *lines = data.rstrip(b"\n").split(b"\n")
        check_format(first)
        header = msgspec.json.decode(first, type=_Header)
        return cls(header.name, lines, header.tombstones)

    def encode(self) -> bytes:
        header = msgspec.json.encode(_Header(FORMAT, self.name, self.tombstones))
        return b"\n".join((header, *self.lines, b""))

    def digest(self) -> str:
        hashes = [hashlib.sha256(line).digest() for line in self.lines]
        hashes += [bytes.fromhex(tombstone.hash) for tombstone in self.tombstones]
        return hashlib.sha256(b"".join(sorted(hashes))).hexdigest()

    def dataset(self, name: str, digest: str) -> Dataset:
        purged = tuple(tombstone.id for tombstone in self.tombstones)
        return Dataset(name, digest, list(map(_decode_row, self.lines)), purged)

    def without(self, units: Collection[str]) -> "Stored":
        lines, tombstones = [], list(self.tombstones)
        for line in self.lines:
            if (row := _decode_row(line)).provenance.unit in units:
                tombstones.append(Tombstone(row.id, hashlib.sha256(line).hexdigest()))
            else:
                lines.append(line)
        return Stored(self.name, lines, tuple(tombstones))


class _Versioned(Struct):
    version: int = 1


def check_format(document: bytes) -> None:
    if (version := msgspec.json.decode(document, type=_Versioned).version) != FORMAT:
        raise ValueError(f"it has format {version}, and this lastgood reads {FORMAT}; upgrade it")
