import asyncio
import subprocess
import sys
from contextlib import asynccontextmanager
from datetime import UTC, datetime

import pytest
from lastgood.core.telemetry import otlp, tracing
from lastgood.shadow import lane

from ..support.collector import Collector
from ..support.console import post
from ..support.documents import HOUR
from ..support.upstream import lax
from ..support.waiting import until

SHADOW = [{"shadow": 100, "for": HOUR}]
TRACE, CALLER = "ab" * 16, "cd" * 8
KEPT = {"traceparent": f"00-{TRACE}-{CALLER}-01"}


@asynccontextmanager
async def exporting_to(collector, monkeypatch):
    for name, value in collector.env.items():
        monkeypatch.setenv(name, value)
    monkeypatch.setattr(otlp, "_FLUSH_SECONDS", 60)  # Or its thread could outlive the collector.
    monkeypatch.setattr(lane, "MAX_LAG", 600)  # A request that is shed has no spans to follow.
    exporting = tracing.exporting("test")
    exporting.__enter__()
    try:
        yield
    finally:  # The last export needs this loop, on which the collector runs.
        await asyncio.to_thread(exporting.__exit__, None, None, None)


@pytest.fixture
async def collector(monkeypatch):
    async with Collector() as collector, exporting_to(collector, monkeypatch):
        yield collector


async def lineage(collector):
    """The candidate's mirrored call, then each of its ancestors."""

    def whole():
        spans = {span.id: span for span in collector.spans if span.trace == TRACE}
        line = [s for s in spans.values() if s.attributes.get("lastgood.side") == "candidate"]
        while line and line[-1].parent in spans:
            line.append(spans[line[-1].parent])
        return line and line[-1].parent == CALLER and line

    return await until(whole)


@pytest.mark.parametrize("transport", ["streams", "kafka"])
async def test_a_callers_trace_runs_through_the_gateway_and_the_bus_to_the_mirrored_call(
    collector, system
):
    stable = await system.service(stages=SHADOW)
    candidate = await system.roll_out("v2", lax)

    await system.ask(body={"hostile": True}, headers=KEPT)

    mirror, compare, serve = await lineage(collector)
    assert (mirror.name, compare.name, serve.name) == ("mirror", "compare", "serve")
    assert serve.attributes == {
        "lastgood.service": "guard",
        "lastgood.release": "v1",
        "http.response.status_code": 200,
    }
    assert compare.attributes["lastgood.differs"] == "verdict"
    assert stable.live_calls[0].headers["traceparent"] == f"00-{TRACE}-{serve.id}-01"
    assert candidate.calls[0].headers["traceparent"] == f"00-{TRACE}-{mirror.id}-01"


async def test_a_posted_event_continues_the_trace_of_its_request(collector, system):
    await system.start("console")
    await system.service(stages=SHADOW)
    await system.roll_out("v2")
    request = {"path": "/v1/check", "headers": {"TraceParent": KEPT["traceparent"]}, "body": {}}
    event = {"id": "1", "service": "guard", "time": datetime.now(UTC).isoformat()}

    _, receipt = await post(system, "events", event | {"request": request})

    assert receipt["accepted"] == 1
    assert [span.name for span in await lineage(collector)] == ["mirror", "compare", "ingest"]


async def test_a_trace_that_the_caller_dropped_stays_dropped_and_a_garbled_one_starts_anew(
    collector, system
):
    await system.service(stages=SHADOW)
    await system.roll_out("v2")

    await system.ask(body={}, headers={"traceparent": f"00-{TRACE}-{CALLER}-00"})
    await system.counted(1)
    await system.ask(body={}, headers={"traceparent": "nonsense"})

    await until(lambda: "compare" in [span.name for span in collector.spans])
    assert sorted(span.name for span in collector.spans) == ["compare", "mirror", "serve"]
    assert TRACE not in {span.trace for span in collector.spans}


async def test_a_hung_collector_holds_up_no_request_and_no_evidence(collector, system):
    answer, revived = collector.behaviour, asyncio.Event()

    async def hang(call):
        await revived.wait()
        return answer(call)

    collector.behaviour = hang
    await system.service(stages=SHADOW)
    await system.roll_out("v2")
    await system.ask()
    await until(lambda: collector.calls)

    assert await system.who_serves(50) == {"v1": 50}
    assert (await system.counted(51)).coverage.compared == 51
    revived.set()


def test_a_protocol_that_we_lack_costs_the_traces_and_not_the_service(monkeypatch, caplog):
    monkeypatch.setenv("OTEL_EXPORTER_OTLP_ENDPOINT", "http://127.0.0.1:1")
    monkeypatch.setenv("OTEL_EXPORTER_OTLP_PROTOCOL", "grpc")

    with tracing.exporting("test"):
        assert tracing.tracer is None
    assert "use http/protobuf" in caplog.text


def test_without_an_endpoint_the_tracing_sdk_is_not_imported():
    program = """
import sys, lastgood.runtime.serve, lastgood.gateway.service, lastgood.shadow.service
with lastgood.core.telemetry.tracing.exporting("gateway"):
    print([name for name in sys.modules if name.endswith(("sdk.trace", "otlp"))])
"""
    assert subprocess.check_output([sys.executable, "-c", program], env={}, text=True) == "[]\n"
