"""Reads and judges a rollout's evidence, for the controller and for status alike."""

from ..core.model.policy import Policy
from ..core.model.state import ServiceState
from ..core.stats.judge import Judge
from ..core.store import Store
from .situation import Situation


class Assessor:
    def __init__(self, store: Store) -> None:
        self._store = store
        self._judges: dict[str, tuple[str, Judge]] = {}

    async def assess(self, state: ServiceState) -> Situation:
        rollout = state.rollout
        assert rollout
        digest, judge = self._judges.get(state.service, (None, None))
        if judge is None or digest != rollout.policy:
            judge = Judge(await self._store.catalog.document(Policy, rollout.policy))
            self._judges[state.service] = rollout.policy, judge
        evidence = await self._store.ledger.evidence(rollout.id, judge.policy)
        findings = judge.weigh(evidence, rollout.step)
        now = await self._store.services.now()
        return Situation(
            judge.policy, rollout, state.hold, evidence, findings, now, not state.running
        )
