"""Assigns a request to its slices."""

from ..model.events import Request
from ..model.policy import OTHER, Policy
from ..protocols import json_body, sources


class Slicer:
    def __init__(self, policy: Policy) -> None:
        self._reads_body = any(s.source.startswith("body:") for s in policy.slices.values())
        self._slicings = [
            (
                sources.reader(slicing.source),
                {value.casefold(): f"{name}={value}" for value in slicing.values},
                f"{name}={OTHER}",
            )
            for name, slicing in policy.slices.items()
        ]

    def slices(self, request: Request) -> tuple[str, ...]:
        """One slice for each of the policy's slicings; only listed values ever become labels."""
        document = json_body.parse(request.body) if self._reads_body else None
        return tuple(
            [
                listed.get((read(request.headers, document) or "").strip().casefold(), other)
                for read, listed, other in self._slicings
            ]
        )
