"""What every operation needs: the store, and who is asking."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from datetime import datetime

from ..canary.assessor import Assessor
from ..canary.changes import Change
from ..core.bus.seal import Seal
from ..core.errors import Unavailable
from ..core.model.access import Right, Role, require
from ..core.model.state import ServiceState
from ..core.model.status import Outcome
from ..core.store import Store

_TRIES = 5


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
        """Store what `decide` makes of the state. If the state moves meanwhile, decide again."""
        services = self.store.services
        for _ in range(_TRIES):
            change = await decide(await services.read(service), await services.now())
            if await services.write(change.state, change.by(self.actor)):
                return Outcome(message=change.message)
        raise Unavailable(f"{service} kept changing, so nothing was done; try again")
