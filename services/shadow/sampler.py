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
from ..core.model.evidence import FAILED, REJECTED, Pair, Weight
from ..core.model.flips import is_flip
from ..core.model.policy import CONVERSATION, Policy
from ..core.model.review import REVIEWED_CHECKS, subject
from ..core.model.slicing import OVERALL
from ..core.outage import Outage
from ..core.protocols import json_body
from ..core.redact import Redactor
from ..core.store import Store
from ..core.store.samples import of_flips, of_slice
from .unnamer import Unnamer

_KEPT, _READ = 4_000, 32_000
"""Characters. Far more is redacted than kept, so that a cut cannot expose half of a secret."""


class Sampler:
    def __init__(self, store: Store, seal: Seal, policy: Policy, rollout: str) -> None:
        self._store, self._seal, self._policy, self._rollout = store, seal, policy, rollout
        self._redactor = Redactor(policy.redact)
        self._critical = {
            name
            for name, spec in policy.graders.items()
            if spec.is_critical and not policy.only_observes(name, OVERALL)
        }
        self._lots: defaultdict[str, list[float]] = defaultdict(list)
        self._outage = Outage("keep a disagreement")
        labels = policy.verdicts.labels if policy.verdicts else ()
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
        lot = random.random() - any(name in self._critical for name in why)
        sizes = self._samples(slices, baseline, candidate, weight)
        if not (wanted := {name: n for name, n in sizes.items() if self._could_keep(name, n, lot)}):
            return
        body = exchange.request.body
        document = json_body.parse(body)
        # A conversation goes by its first message, which is no name and is what people must read.
        without = Unnamer(self._seal, "" if self._policy.unit == CONVERSATION else exchange.unit)
        document = without(document)
        fits = isinstance(document, dict) and len(body) <= _READ
        record = Disagreement(
            at=datetime.fromtimestamp(exchange.tick * TICK, UTC),
            slices=slices,
            why=tuple(why),
            request=self._clean(
                without(body.decode(errors="replace")) if document is None else document
            ),
            body=self._redactor.redact_json(document) if fits else None,
            baseline=baseline and self._shown(baseline, without),
            candidate=self._shown(candidate, without),
        )
        sealed = self._seal.seal(record.model_dump_json().encode())
        with self._outage:
            await self._store.samples.offer(
                self._policy, self._rollout, wanted, lot, exchange.unit, sealed
            )

    def _samples(
        self, slices: tuple[str, ...], baseline: Reading | None, candidate: Reading, weight: int
    ) -> dict[str, int]:
        """Those that it belongs to, each with its size."""
        policy = self._policy
        sizes = dict.fromkeys(map(of_slice, slices or (OVERALL,)), policy.disagreements.per_slice)
        if policy.review and baseline:
            pair = Pair(baseline.rank, candidate.rank, weight=weight)
            for check in REVIEWED_CHECKS:
                if is_flip(check, pair, policy.mildest_enforcing):
                    names = (of_flips(subject(check, name)) for name in (OVERALL, *slices))
                    sizes |= dict.fromkeys(names, policy.review.per_slice)
        return sizes

    def _could_keep(self, sample: str, size: int, lot: float) -> bool:
        """False once this worker alone has offered enough lower lots, which soon is the rule."""
        lowest = self._lots[sample]
        if len(lowest) < size:
            heapq.heappush(lowest, -lot)
            return True
        return heapq.heappushpop(lowest, -lot) != -lot

    def _shown(self, reading: Reading, without: Unnamer) -> Shown:
        reply = reading.reply or reading.fragment
        return Shown(
            verdict=self._verdicts.get(reading.rank),
            status=max(reading.answer.status, 0),
            text=self._clean(without(_parsed(reply.text))) if reply else "",
            tool_calls=tuple(
                self._clean(f"{call.name}\n{json_body.outline(without(_parsed(call.arguments)))}")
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
