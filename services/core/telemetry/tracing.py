"""Spans that follow a request, each naming its parent by a W3C traceparent.

OpenTelemetry is imported only if an endpoint is set. Until then, hot paths pay for one `if`.
"""

import logging
import os
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from .otlp import Span, Tracer

log = logging.getLogger(__name__)

HEADER = "traceparent"

tracer: "Tracer | None" = None
current: "ContextVar[Span | None]" = ContextVar("span", default=None)


@contextmanager
def exporting(service: str) -> Iterator[None]:
    """A bad setting costs the traces and not the service: a platform may have injected it."""
    global tracer
    if _is_wanted():
        from .otlp import Tracer

        try:
            tracer = Tracer(service, _setting("PROTOCOL"), current)
        except (ValueError, RuntimeError) as error:
            log.error("sending no traces: %s", error)
    try:
        yield
    finally:
        if tracer:
            tracer.close()
        tracer = None


def _is_wanted() -> bool:
    return (
        bool(_setting("ENDPOINT"))
        and os.environ.get("OTEL_SDK_DISABLED", "").strip().lower() != "true"
        and "otlp" in (os.environ.get("OTEL_TRACES_EXPORTER") or "otlp").lower()
    )


def _setting(name: str) -> str:
    own = os.environ.get(f"OTEL_EXPORTER_OTLP_TRACES_{name}")
    return (own or os.environ.get(f"OTEL_EXPORTER_OTLP_{name}", "")).strip()
