"""Every service's status, as Prometheus metrics."""

from prometheus_client import CollectorRegistry, Gauge, generate_latest

from ..core.model.status import Status


def render(statuses: list[Status], rejects: dict[str, int]) -> bytes:
    registry = CollectorRegistry()

    def gauge(name: str, meaning: str, *labels: str) -> Gauge:
        return Gauge(f"lastgood_{name}", meaning, labels, registry=registry)

    state = gauge("rollout_state", "1 for the state of the latest rollout.", "service", "state")
    share = gauge("candidate_ratio", "Share of live users on the candidate.", "service")
    held = gauge("rollout_held", "1 while the rollout waits for a person.", "service")
    requests = gauge("rollout_requests", "The latest rollout's coverage.", "service", "outcome")
    set_aside = gauge("records_set_aside", "Records that no processor could read.", "topic")
    for status in statuses:
        state.labels(status.service, status.state).set(1)
        share.labels(status.service).set(status.percent / 100)
        held.labels(status.service).set(status.hold is not None)
        coverage = dict(status.coverage) | {"skipped": sum(status.coverage.skipped.values())}
        for outcome, n in coverage.items():
            requests.labels(status.service, outcome).set(n)
    for topic, n in rejects.items():
        set_aside.labels(topic).set(n)
    return generate_latest(registry)
