"""What every operation needs: the store, and who is asking."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from datetime import datetime

from ..canary.assessor import Assessor
from ..canary.changes import Change
from ..core.bus.seal import Seal
from ..core.model.access import Right, Role, require
from ..core.model.state import ServiceState
from ..core.model.status import Outcome
from ..core.store import Store
from ..core.store.services import Amendment


@dataclass(frozen=True)
class Context:
    store: Store
    seal: Seal
    assessor: Assessor
    actor: str
    role: Role

    def require(self, right: Right) -> None:
        """Every operation begins with this."""
        require(self.role, right)

    async def change(
        self, service: str, decide: Callable[[ServiceState, datetime], Awaitable[Change]]
    ) -> Outcome:
        """Store what `decide` makes of the state."""

        async def amend(state: ServiceState, now: datetime) -> Amendment:
            change = await decide(state, now)
            return change.state, change.by(self.actor)

        decision = await self.store.services.amend(service, amend)
        assert decision
        return Outcome(message=decision.message)
