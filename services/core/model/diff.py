"""What differs between two policies or manifests, field by field and file by file."""

import difflib
import io
import json
from collections.abc import Iterator
from typing import Any

from .base import Frozen
from .manifest import Release, as_written

_MOST_LINES = 10_000
"""Comparing takes time that grows with the square of this."""


class FileDiff(Frozen):
    field: str
    """Files are paired by the field that names them, so a renamed prompt is still compared."""
    before: str | None
    after: str | None
    diff: str
    """A unified diff, or a sentence on why there is none."""


class ReleaseDiff(Frozen):
    before: str
    after: str
    fields: str
    """The fields that changed, each on a line that starts with - or +."""
    files: tuple[FileDiff, ...]


def diff(before: Frozen | None, after: Frozen) -> str:
    old, new = (dict(_fields(json.loads(as_written(d)))) if d else {} for d in (before, after))
    return "\n".join(
        f"{sign} {name}: {side[name]}"
        for name in old | new
        if old.get(name) != new.get(name)
        for sign, side in (("-", old), ("+", new))
        if name in side
    )


def release_diff(before: Release, after: Release) -> ReleaseDiff:
    old, new, files = before.manifest.named_files, after.manifest.named_files, []
    for field in old | new:
        was, now = old.get(field), new.get(field)
        texts = before.files.get(was or "", b""), after.files.get(now or "", b"")
        if texts[0] != texts[1]:
            names = (
                f"{release.name}/{path}" if path else "/dev/null"
                for release, path in ((before, was), (after, now))
            )
            lines = _unified(*texts, *names)
            files.append(FileDiff(field=".".join(field), before=was, after=now, diff=lines))
    fields = diff(before.manifest, after.manifest)
    return ReleaseDiff(before=before.name, after=after.name, fields=fields, files=tuple(files))


def _unified(before: bytes, after: bytes, was: str, now: str) -> str:
    differ = f"{was} ({len(before):,} bytes) and {now} ({len(after):,} bytes) differ"
    try:
        old, new = (io.StringIO(data.decode()).readlines() for data in (before, after))
    except UnicodeDecodeError:
        return f"{differ}, and are not both UTF-8 text\n"
    if max(len(old), len(new)) > _MOST_LINES:
        return f"{differ}; files of over {_MOST_LINES:,} lines are not compared\n"
    return "".join(
        line if line.endswith("\n") else f"{line}\n\\ No newline at end of file\n"
        for line in difflib.unified_diff(old, new, was, now)
    )


def _fields(value: Any, name: str = "") -> Iterator[tuple[str, str]]:
    if value and isinstance(value, dict):
        for key, item in value.items():
            yield from _fields(item, f"{name}.{key}" if name else key)
    elif isinstance(value, list) and any(isinstance(item, dict) for item in value):
        for index, item in enumerate(value):
            yield from _fields(item, f"{name}[{index}]")
    else:
        yield name, json.dumps(value, ensure_ascii=False)
