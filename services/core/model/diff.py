"""What differs between two policies or manifests, field by field."""

import json
from collections.abc import Iterator
from typing import Any

from .base import Frozen
from .manifest import as_written


def diff(before: Frozen | None, after: Frozen) -> str:
    old, new = (dict(_fields(json.loads(as_written(d)))) if d else {} for d in (before, after))
    return "\n".join(
        f"{sign} {name}: {side[name]}"
        for name in old | new
        if old.get(name) != new.get(name)
        for sign, side in (("-", old), ("+", new))
        if name in side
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
