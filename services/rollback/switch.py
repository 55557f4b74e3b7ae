"""The one way back, used alike by a breach, the CLI and the API."""

import json
import uuid
from datetime import UTC, datetime
from typing import NamedTuple

from ..core.errors import Refused
from ..core.model.audit import Decision
from ..core.model.state import Kill
from ..core.store import Store
from ..core.store.connection import script
from ..core.store.services import encode_decision


class Thrown(NamedTuple):
    changed: bool
    stable: str
    revision: int
    at: datetime


class KillSwitch:
    def __init__(self, store: Store) -> None:
        self._kill = script(store.redis, __file__, "kill")

    async def throw(
        self,
        decision: Decision,
        *,
        only_in_rollout: bool = False,
        kill_id: str | None = None,
        rehearsed_for: float | None = None,
    ) -> Thrown:
        """Kill the decision's release. Repeating it changes nothing.

        A rehearsal only takes the users off a candidate, for at most that many seconds.
        """
        kill = {
            "id": kill_id or uuid.uuid4().hex,
            "actor": decision.actor,
            "reason": decision.message,
            **({"rehearsed_for": rehearsed_for} if rehearsed_for else {}),
        }
        outcome, stable, revision, at = await self._kill(
            args=[
                decision.service,
                decision.release,
                json.dumps(kill),
                encode_decision(decision),
                decision.rollout if only_in_rollout else "",
            ]
        )
        if outcome == b"last":
            raise Refused(
                f"{decision.release} was not killed: {decision.service} has no other good "
                "release to fall back on. Roll out a new one instead."
            )
        moment = datetime.fromtimestamp(float(at), UTC)
        return Thrown(outcome == b"killed", stable.decode(), revision, moment)

    async def remind(self, service: str, kills: dict[str, Kill]) -> None:
        """Repeat kills that Redis has lost. One that an operator has since lifted stays lifted."""
        for release, kill in kills.items():
            decision = Decision(
                service=service,
                action="kill",
                actor=kill.actor,
                release=release,
                message=kill.reason,
            )
            await self.throw(decision, kill_id=kill.id)
