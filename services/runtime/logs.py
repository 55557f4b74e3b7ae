"""Logging that cannot quote a user's text: JSON for a collector, or lines for a person."""

import json
import logging
import os
import sys
import traceback
from datetime import UTC, datetime
from typing import Any

from ..core.errors import BadInput


class _Text(logging.Formatter):
    def __init__(self, service: str) -> None:
        super().__init__(f"%(asctime)s {service} %(message)s", "%H:%M:%S")
        self._service = service

    def formatException(self, info: Any) -> str:
        """Where it happened, without the message: a parser's quotes the bytes that it choked on."""
        kind, _, trace = info
        return "".join(traceback.format_tb(trace)) + getattr(kind, "__name__", "")


class _Json(_Text):
    def format(self, record: logging.LogRecord) -> str:
        entry = {
            "time": datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds"),
            "level": record.levelname.lower(),
            "component": self._service,
            "pid": record.process,
            "logger": record.name,
            "message": record.getMessage(),
        }
        if record.exc_info:
            entry["exception"] = self.formatException(record.exc_info)
        return json.dumps(entry)


def configure(service: str) -> None:
    formats = {"text": _Text, "json": _Json}
    chosen = os.environ.get("LASTGOOD_LOG_FORMAT") or ("text" if sys.stderr.isatty() else "json")
    if not (formatter := formats.get(chosen.strip().lower())):
        raise BadInput(f"LASTGOOD_LOG_FORMAT is {chosen!r}; use json or text")
    handler = logging.StreamHandler()
    handler.setFormatter(formatter(service))
    logging.basicConfig(handlers=[handler])
    logging.captureWarnings(True)
    logging.getLogger("lastgood").setLevel(logging.INFO)
    logging.getLogger("asyncio").addFilter(_without_details)
    sys.excepthook = lambda *info: logging.getLogger("lastgood").critical("crashed", exc_info=info)
    # These log every retry of an outage that we report once, and Faust may quote a record.
    for library in ("kafka", "aiokafka", "faust", "mode"):
        logging.getLogger(library).setLevel(logging.CRITICAL + 1)


def _without_details(record: logging.LogRecord) -> bool:
    """After its first line, asyncio shows the task that failed, with the exception's message."""
    record.msg, record.args = record.getMessage().partition("\n")[0], None
    return True
