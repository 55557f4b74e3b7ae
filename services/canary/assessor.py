"""Reads and judges a rollout's evidence, for the controller and for status alike."""

from dataclasses import replace

from ..core.model.policy import Policy
from ..core.model.state import ServiceState
from ..core.stats.judge import Judge
from ..core.store import Store
from ..core.store.reviews import Reviews
from .situation import Situation


class Assessor:
    def __init__(self, store: Store) -> None:
        self._store, self._reviews = store, Reviews(store.redis)
        self._judges: dict[str, tuple[object, Judge]] = {}

    async def assess(self, state: ServiceState) -> Situation:
        rollout = state.rollout
        assert rollout
        terms = rollout.policy, rollout.reviewed
        known, judge = self._judges.get(state.service, (None, None))
        if judge is None or known != terms:
            policy = await self._store.catalog.document(Policy, rollout.policy)
            judge = Judge(policy, rollout.reviewed)
            self._judges[state.service] = terms, judge
        evidence = await self._store.ledger.evidence(rollout.id, judge.policy)
        if judge.policy.review and not rollout.canary:
            evidence = replace(evidence, reviews=await self._reviews.counts(rollout.id))
        findings = judge.weigh(evidence, rollout.step)
        now = await self._store.services.now()
        return Situation(
            judge.policy, rollout, state.hold, evidence, findings, now, not state.running
        )
