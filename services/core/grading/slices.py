"""Assigns a request to its slices."""

from collections.abc import Callable, Mapping
from typing import Any

from ..model.events import Request
from ..model.policy import Policy
from ..model.slicing import OTHER, Slicing
from ..protocols import json_body, sources

_Assign = Callable[[Request, Any], str]


class Slicer:
    def __init__(self, policy: Policy) -> None:
        simple = {name: slicing for name, slicing in policy.slices.items() if slicing.source}
        self._reads_body = any(":$" in (slicing.source or "") for slicing in simple.values())
        self._simple = {
            name: (_by_length if s.buckets else _by_value)(name, s) for name, s in simple.items()
        }
        self._combined = {
            name: {
                f"{name}={value}": [
                    {f"{other}={v}" for v in allowed} for other, allowed in conditions.items()
                ]
                for value, conditions in slicing.where.items()
            }
            for name, slicing in policy.slices.items()
            if slicing.where
        }

    def slices(self, request: Request, given: Mapping[str, str] = {}) -> tuple[str, ...]:
        """Only what the policy lists ever becomes a label. `given` has those already known."""
        document = json_body.parse(request.body) if self._reads_body else None
        found = [
            given.get(name) or assign(request, document) for name, assign in self._simple.items()
        ]
        for name, options in self._combined.items():
            met = [s for s, needs in options.items() if not any(n.isdisjoint(found) for n in needs)]
            found += met or [f"{name}={OTHER}"]
        return tuple(found)


def _by_value(name: str, slicing: Slicing) -> _Assign:
    read, other = sources.reader(slicing.source or ""), f"{name}={OTHER}"
    listed = {value.casefold(): f"{name}={value}" for value in slicing.values}
    return lambda request, body: listed.get(
        (read(request.headers, body) or "").strip().casefold(), other
    )


def _by_length(name: str, slicing: Slicing) -> _Assign:
    """In characters at a path, or else in bytes of the whole body."""
    path = (slicing.source or "").partition(":")[2]
    find = json_body.finder(path) if path else None
    longest_first = sorted(((at, f"{name}={v}") for v, at in slicing.buckets.items()), reverse=True)

    def assign(request: Request, body: Any) -> str:
        length = len(json_body.all_text(find(body)) if find else request.body)
        return next((found for at, found in longest_first if length >= at), f"{name}={OTHER}")

    return assign
