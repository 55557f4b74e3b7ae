"""Spans on the OpenTelemetry SDK, which reads the OTEL_* variables and exports from a thread."""

import logging
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Literal

from opentelemetry import trace
from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter
from opentelemetry.sdk.resources import SERVICE_NAME, OTELResourceDetector, Resource
from opentelemetry.sdk.trace import ReadableSpan, TracerProvider
from opentelemetry.sdk.trace.export import BatchSpanProcessor, SpanExportResult
from opentelemetry.trace.propagation.tracecontext import TraceContextTextMapPropagator

from ..errors import Unavailable
from ..outage import Outage

Kind = Literal["SERVER", "CLIENT", "PRODUCER", "CONSUMER"]

_W3C = TraceContextTextMapPropagator()
_FLUSH_SECONDS = 2


class Span:
    def __init__(self, span: trace.Span) -> None:
        self._span = span
        ids = span.get_span_context()
        self.traceparent = f"00-{ids.trace_id:032x}-{ids.span_id:016x}-{ids.trace_flags:02x}"
        self.link = self.traceparent if ids.trace_flags.sampled else ""
        """What crosses the bus: nothing, if the trace is not kept."""

    def note(self, **attributes: str) -> None:
        self._span.set_attributes({f"lastgood.{name}": x for name, x in attributes.items()})

    def answered(self, status: int) -> None:
        """Below 100, no complete answer came."""
        if status >= 100:
            self._span.set_attribute("http.response.status_code", status)
        if not 100 <= status < 500:
            self._span.set_status(trace.StatusCode.ERROR)


class Tracer:
    def __init__(self, service: str, protocol: str, current: ContextVar[Span | None]) -> None:
        if protocol not in ("", "http/protobuf"):
            raise ValueError(f"OTEL_EXPORTER_OTLP_PROTOCOL is {protocol}; use http/protobuf")
        # It logs every retry of an outage that we report once.
        logging.getLogger("opentelemetry").setLevel(logging.CRITICAL + 1)
        named = Resource.create({SERVICE_NAME: f"lastgood-{service}"})
        resource = named.merge(OTELResourceDetector().detect())
        self._provider = TracerProvider(resource=resource, shutdown_on_exit=False)
        self._provider.add_span_processor(BatchSpanProcessor(_Exporter()))
        self._tracer, self._current = self._provider.get_tracer("lastgood"), current

    @contextmanager
    def span(self, name: str, kind: Kind, parent: str, **attributes: str) -> Iterator[Span]:
        """It takes no tracestate or baggage and records no exception: each may quote a user."""
        context = _W3C.extract({"traceparent": parent})
        span = Span(started := self._tracer.start_span(name, context, trace.SpanKind[kind]))
        span.note(**attributes)
        token = self._current.set(span)
        try:
            yield span
        finally:
            self._current.reset(token)
            started.end()

    def close(self) -> None:
        """Send what is queued, without waiting long for a dead collector."""
        flush = threading.Thread(target=self._provider.shutdown, daemon=True)
        flush.start()
        flush.join(_FLUSH_SECONDS)


class _Exporter(OTLPSpanExporter):
    _outage = Outage("export traces")

    def export(self, spans: Sequence[ReadableSpan]) -> SpanExportResult:
        result = super().export(spans)
        with self._outage:
            if result is not SpanExportResult.SUCCESS:
                raise Unavailable("the collector cannot be reached, or refuses them")
        return result
