"""Keeps a few of the pairs that disagree, redacted and sealed, for people to look at."""

import heapq
import random
from collections import defaultdict
from datetime import UTC, datetime
from typing import Any

from ..core.bus.seal import Seal
from ..core.grading.examiner import Reading
from ..core.model.disagreement import Disagreement, Shown
from ..core.model.events import TICK, Exchange
from ..core.model.evidence import FAILED, REJECTED, Weight
from ..core.model.policy import Policy
from ..core.model.slicing import OVERALL
from ..core.outage import Outage
from ..core.protocols import json_body
from ..core.redact import Redactor
from ..core.store import Store

_KEPT, _READ = 4_000, 32_000
"""Characters. Far more is redacted than kept, so that a cut cannot expose half of a secret."""


class Sampler:
    def __init__(self, store: Store, seal: Seal, policy: Policy, rollout: str) -> None:
        self._store, self._seal, self._policy, self._rollout = store, seal, policy, rollout
        self._redactor = Redactor(policy.redact)
        self._lots: defaultdict[str, list[float]] = defaultdict(list)
        self._outage = Outage("keep a disagreement")
        labels = (*policy.verdicts.allowing, *policy.verdicts.enforcing) if policy.verdicts else ()
        self._verdicts = dict(enumerate(labels)) | {FAILED: "failed", REJECTED: "rejected"}

    async def offer(
        self,
        exchange: Exchange,
        slices: tuple[str, ...],
        why: list[str],
        baseline: Reading | None,
        candidate: Reading,
        weight: int = Weight.FULL,
    ) -> None:
        # A critical failure ends the rollout, so it must be there to see.
        critical = any(s.is_critical for name, s in self._policy.graders.items() if name in why)
        lot = random.random() - critical
        wanted = [name for name in slices or (OVERALL,) if self._could_keep(name, lot)]
        if not wanted:
            return
        body = exchange.request.body
        document = json_body.parse(body)
        record = Disagreement(
            at=datetime.fromtimestamp(exchange.tick * TICK, UTC),
            slices=slices,
            why=tuple(why),
            request=self._clean(body.decode(errors="replace") if document is None else document),
            baseline=baseline and self._shown(baseline),
            candidate=self._shown(candidate),
        )
        sealed = self._seal.seal(record.model_dump_json().encode())
        with self._outage:
            await self._store.samples.offer(
                self._policy, self._rollout, wanted, lot, exchange.unit, sealed
            )

    def _could_keep(self, slice_name: str, lot: float) -> bool:
        """False once this worker alone has offered enough lower lots, which soon is the rule."""
        lowest = self._lots[slice_name]
        if len(lowest) < self._policy.disagreements.per_slice:
            heapq.heappush(lowest, -lot)
            return True
        return heapq.heappushpop(lowest, -lot) != -lot

    def _shown(self, reading: Reading) -> Shown:
        reply = reading.reply or reading.fragment
        return Shown(
            verdict=self._verdicts.get(reading.rank),
            status=max(reading.answer.status, 0),
            text=self._clean(_parsed(reply.text)) if reply else "",
            tool_calls=tuple(
                self._clean(f"{call.name}\n{json_body.outline(_parsed(call.arguments))}")
                for call in (reply.tool_calls[:10] if reply else ())
            ),
        )

    def _clean(self, document: Any) -> str:
        """Its start and its end: in a conversation, those are the instructions and the question."""
        text = json_body.outline(document)
        if len(text) > 2 * _READ:
            text = f"{text[:_READ].rpartition(' ')[0]}\n{text[-_READ:].partition(' ')[2]}"
        text = self._redactor.redact(text)
        return (
            text if len(text) <= _KEPT else f"{text[: _KEPT // 4]} [...] {text[-_KEPT * 3 // 4 :]}"
        )


def _parsed(text: str) -> Any:
    """JSON is decoded first, since an escape would hide an address from the redactor."""
    document = json_body.parse(text.encode())
    return text if document is None else document
