"""The model that writes cases and prompts, with the budget for the whole job."""

from collections.abc import Mapping

import uvloop

from ..core.errors import Unavailable
from ..core.model.manifest import Release, digest
from ..core.model.policy import Policy
from ..core.upstream.client import Session
from ..judge.model import Model, Shape


class Writer:
    """It blocks, as a gate run does: call it from a thread that has no event loop."""

    def __init__(self, release: Release, policy: Policy | None, max_spend: float) -> None:
        """`policy` says where its credential may go. None is for a file that the user named."""
        self._release, self._policy, self._max_spend = release, policy, max_spend
        self.name, self.digest = release.name, digest(release)
        self.calls, self.spent = 0, 0.0
        uvloop.run(self._check())

    def ask(self, instructions: str, data: Mapping[str, str], shape: type[Shape]) -> Shape:
        async def asked() -> Shape:
            async with Session() as session:
                model = self._model(session)
                try:
                    return await model.ask(instructions, data, shape)
                finally:
                    self.charge(model.spent)

        self.left()
        self.calls += 1
        return uvloop.run(asked())

    def charge(self, cost: float) -> None:
        self.spent += cost

    def left(self) -> float:
        """Raises Unavailable once nothing is."""
        if self.spent >= self._max_spend:
            raise Unavailable(f"it spent {self.spent:.3g}, and --max-spend is {self._max_spend:g}")
        return self._max_spend - self.spent

    async def _check(self) -> None:
        """So that a missing credential shows before anything is spent."""
        async with Session() as session:
            self._model(session)

    def _model(self, session: Session) -> Model:
        if self._policy:
            return Model(session, self._release, self._policy.model_credentials, timeout=300)
        return Model.named_by_user(session, self._release)
