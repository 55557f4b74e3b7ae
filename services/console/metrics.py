"""Every service's status, as Prometheus metrics."""

import asyncio
import heapq
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import get_args

from prometheus_client import generate_latest
from prometheus_client.core import GaugeMetricFamily

from ..core.model.audit import Finding, Result
from ..core.model.slicing import OVERALL
from ..core.model.state import Phase
from ..core.model.status import Status
from ..core.outage import Outage
from ..core.telemetry import metrics
from ..ops import report
from ..ops.context import Context

SLICE_ROWS = 20
"""For each service. A policy's 1,000 slices would otherwise make some 50,000 series."""

_CHECK = ("service", "check", "percentile", "slice")
_GAUGES = {
    "redis_up": ("1 if the console could read Redis for this page.", ()),
    "records_set_aside": ("Records that no processor could read.", ("topic",)),
    "rollout_state": ("1 for the state of the latest rollout.", ("service", "state")),
    "rollout_held": ("1 while the rollout waits for a person.", ("service",)),
    "rollout_ungated": ("1 if it began without a gate report.", ("service",)),
    "candidate_ratio": ("Share of live users on the candidate.", ("service",)),
    "exposed_users": ("Users whom the latest candidate has served.", ("service",)),
    "rollout_requests": ("The latest rollout's coverage.", ("service", "outcome")),
    "rollout_skipped_requests": ("Its skipped requests.", ("service", "reason")),
    "gateways": ("Gateways that are current, behind or silent.", ("service", "state")),
    "check_slices": ("How many slices have each result.", (*_CHECK[:3], "result")),
    "check_result": ("1 for the check's result.", (*_CHECK, "result")),
    "check_samples": ("How many samples the check has.", _CHECK),
    "check_estimate": ("The check's estimate.", _CHECK),
    "check_lower": ("Its lower bound.", _CHECK),
    "check_upper": ("Its upper bound.", _CHECK),
    "check_limit": ("Its limit.", _CHECK),
}
_Sample = tuple[str, tuple[str, ...], float | None]


class Scraper:
    """Keeps the slow parts off the loop that serves a kill, and answers without Redis too."""

    def __init__(self, context: Context) -> None:
        self._context = context
        self._outage = Outage("read the status for metrics")

    async def page(self) -> bytes:
        statuses, rejects = [], None
        with self._outage:
            statuses = await report.statuses(self._context)
            rejects = await self._context.store.rejects.counts()
        return await asyncio.to_thread(render, statuses, rejects)


def render(statuses: list[Status], rejects: dict[str, int] | None) -> bytes:
    """`rejects` is None if Redis could not be read."""
    samples: list[_Sample] = [("redis_up", (), int(rejects is not None))]
    samples += [("records_set_aside", (topic,), n) for topic, n in (rejects or {}).items()]
    for status in statuses:
        for name, labels, value in (*_rollout(status), *_checks(status.checks)):
            samples.append((name, (status.service, *labels), value))
    return generate_latest(_Snapshot(samples)) + metrics.page()


@dataclass(frozen=True)
class _Snapshot:
    """Not made of Gauges, which would stay in the files that the processes of `up` share."""

    samples: list[_Sample]

    def collect(self) -> Iterable[GaugeMetricFamily]:
        families = {
            name: GaugeMetricFamily(f"lastgood_{name}", meaning, labels=labels)
            for name, (meaning, labels) in _GAUGES.items()
        }
        for name, labels, value in self.samples:
            if value is not None:
                families[name].add_metric(labels, value)
        return families.values()


def _rollout(status: Status) -> Iterator[_Sample]:
    for phase in get_args(Phase):
        yield "rollout_state", (phase,), int(status.state == phase)
    yield "rollout_held", (), int(status.hold is not None)
    yield "rollout_ungated", (), int(status.ungated)
    yield "candidate_ratio", (), status.percent / 100
    yield "exposed_users", (), status.exposed.users
    skipped = status.coverage.skipped
    for outcome, n in (dict(status.coverage) | {"skipped": sum(skipped.values())}).items():
        yield "rollout_requests", (outcome,), n
    for reason, n in skipped.items():
        yield "rollout_skipped_requests", (reason,), n
    states = [
        "silent" if g.silent else "current" if g.current else "behind" for g in status.gateways
    ]
    for state in ("current", "behind", "silent"):
        yield "gateways", (state,), states.count(state)


def _checks(findings: tuple[Finding, ...]) -> Iterator[_Sample]:
    overall = [row for row in findings if row.slice == OVERALL]
    sliced = [row for row in findings if row.slice != OVERALL]
    results = Counter((row.check, row.quantile or "", row.result) for row in sliced)
    for labels, n in results.items():
        yield "check_slices", labels, n
    for row in overall + heapq.nlargest(SLICE_ROWS, sliced, key=Finding.concern):
        check = row.check, row.quantile or "", row.slice
        for result in get_args(Result):
            yield "check_result", (*check, result), int(row.result == result)
        yield "check_samples", check, row.n
        for figure in ("estimate", "lower", "upper", "limit"):
            yield f"check_{figure}", check, getattr(row, figure)
