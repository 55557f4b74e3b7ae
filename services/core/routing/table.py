"""A service's state, compiled into what the gateway needs for each request."""

import random
import re
from collections.abc import Mapping
from urllib.parse import unquote

from ..errors import BadInput
from ..grading.slices import Slicer
from ..model.manifest import Release
from ..model.policy import CONVERSATION, Policy
from ..model.snapshot import Snapshot
from ..protocols import json_body, sources
from ..protocols.assembly import conversation
from ..protocols.base import Api
from .privacy import Anonymiser
from .split import BUCKETS, bucket, buckets_in

_DOT_SEGMENT = re.compile(r"[/\\]\.\.?([/\\;]|$)")


class Table:
    """Immutable. A request reads one table once, so it never mixes two releases."""

    def __init__(self, snapshot: Snapshot) -> None:
        state = snapshot.state
        assert state.stable, "a service without a stable release has no routing"
        self.snapshot = snapshot
        self.service = state.service
        self.rollout = state.running
        self.policy = snapshot.policy
        self.stable = snapshot.release(state.stable)
        self.candidate = snapshot.release(self.rollout.candidate) if self.rollout else None
        self.slicer = Slicer(self.policy)
        self.anonymiser = Anonymiser(self.policy)
        self._routes = _routes_pattern(self.policy)
        unit = self.policy.unit or ""
        self._unit = sources.reader(unit) if ":" in unit else None
        self._unit_in_body = unit.startswith("body:")
        self._live_buckets = buckets_in(state.percent) if self.rollout else 0
        shadow = self.policy.stages[self.rollout.stage].shadow if self.rollout else None
        self._mirrored_share = (shadow or 100) / 100

    def judges(self, method: str, path: str) -> bool:
        """Whether the request is on one of the policy's routes."""
        return self._routes.fullmatch(f"{method} {path}") is not None

    def unit(self, api: Api, headers: Mapping[str, str], body: bytes) -> str | None:
        if self.policy.unit == CONVERSATION:
            return conversation(api, body)
        if self._unit is None:
            return None
        return self._unit(headers, json_body.parse(body) if self._unit_in_body else None)

    def choose(self, unit: str | None) -> Release:
        """The release for a request on the policy's routes."""
        if not (self._live_buckets and self.rollout and self.candidate):
            return self.stable
        if self.policy.unit and not unit:
            return self.stable
        drawn = bucket(self.rollout.salt, unit) if unit else random.randrange(BUCKETS)
        return self.candidate if drawn < self._live_buckets else self.stable

    def samples(self, event_id: str | None = None) -> bool:
        """Whether to mirror a request. An event that is sent again gets no second draw."""
        drawn = bucket("sample", event_id) / BUCKETS if event_id else random.random()
        return drawn < self._mirrored_share


def decoded_path(target: str) -> str:
    """Refuses one that could climb out of an upstream's base path."""
    path = unquote(target.partition("?")[0])
    if not path.startswith("/") or "#" in target or _DOT_SEGMENT.search(path):
        raise BadInput("the path must start with '/', and hold no '#', and no '.' or '..' segment")
    return path


def _routes_pattern(policy: Policy) -> re.Pattern[str]:
    routes = (re.escape(route.rstrip("/")).replace(r"\*", "[^/]+") for route in policy.routes)
    return re.compile(f"(?:{'|'.join(routes)})/?")
