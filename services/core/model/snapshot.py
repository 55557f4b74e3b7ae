"""A service's state together with every document that it refers to."""

from .base import Frozen
from .manifest import Release
from .policy import Policy
from .state import ServiceState


class Snapshot(Frozen):
    """Enough to route by with no Redis, and to refill one that lost its data."""

    state: ServiceState
    digests: dict[str, str]
    """Of the releases, by name."""
    releases: dict[str, Release]
    policies: dict[str, Policy]
    """Both by digest."""

    def release(self, name: str) -> Release:
        return self.releases[self.digests[name]]

    @property
    def policy(self) -> Policy:
        """The running rollout's frozen policy, or else the current one."""
        rollout = self.state.running
        return self.policies[rollout.policy if rollout else self.state.policy]
