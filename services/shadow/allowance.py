"""Keeps mirrored calls from using up the quota and the money that production needs."""

import time
from functools import partial

from ..core.model.manifest import Release
from ..core.model.policy import Policy
from ..core.outage import Outage
from ..core.protocols.apis import call_cap
from ..core.store import Store
from ..core.store.budgets import Grant

_FIRST_PAUSE, _LONGEST_PAUSE = 1.0, 60.0


class Allowance:
    def __init__(self, store: Store, policy: Policy, *releases: Release) -> None:
        self._caps = call_cap(policy, *releases), policy.budget.spend_per_day
        self._store, self._service = store, policy.service
        self._calls, self._spend = 0, 0.0
        self._pause, self._paused_until = 0.0, 0.0
        self._outage = Outage("draw on the budget")

    async def draw(self, urgent: int, others: int) -> Grant:
        """One call for each exchange. What more they turn out to take is paid with the next."""
        owed = self._calls, self._spend
        self._calls, self._spend = 0, 0.0  # Now, or another draw under way would pay them too.
        draw = partial(self._store.budgets.draw, self._service, self._caps, (urgent, others), owed)
        return await self._outage.outlast(draw)

    def owe_call(self) -> None:
        self._calls += 1

    def owe_spend(self, cost: float) -> None:
        self._spend += cost

    @property
    def is_backing_off(self) -> bool:
        return time.monotonic() < self._paused_until

    def back_off(self, retry_after: float) -> None:
        """Pause for as long as asked, and twice as long each time that the last was too short."""
        now = time.monotonic()
        if now >= self._paused_until:
            again = now < self._paused_until + self._pause
            self._pause = min(2 * self._pause, _LONGEST_PAUSE) if again else _FIRST_PAUSE
            self._paused_until = now + self._pause
        self._paused_until = max(self._paused_until, now + min(retry_after, 3_600))
