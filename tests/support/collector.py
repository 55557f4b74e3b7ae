"""An OTLP/HTTP receiver that decodes what it gets with OpenTelemetry's own protobuf schema."""

from typing import NamedTuple

from aiohttp import web
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest

from .upstream import Upstream


class Span(NamedTuple):
    component: str
    name: str
    trace: str
    id: str
    parent: str
    attributes: dict


def _plain(attributes):
    return {a.key: getattr(a.value, a.value.WhichOneof("value")) for a in attributes}


class Collector(Upstream):
    def __init__(self):
        super().__init__(lambda _: web.Response(content_type="application/x-protobuf"))

    @property
    def env(self):
        return {"OTEL_EXPORTER_OTLP_ENDPOINT": self.url, "OTEL_BSP_SCHEDULE_DELAY": "50"}

    @property
    def bodies(self):
        return [call.body for call in self.calls if call.request.path == "/v1/traces"]

    @property
    def spans(self):
        return [
            Span(
                _plain(source.resource.attributes)["service.name"],
                span.name,
                span.trace_id.hex(),
                span.span_id.hex(),
                span.parent_span_id.hex(),
                _plain(span.attributes),
            )
            for body in self.bodies
            for source in ExportTraceServiceRequest.FromString(body).resource_spans
            for scope in source.scope_spans
            for span in scope.spans
        ]
