"""Logging that cannot quote a user's text."""

import logging
import traceback
from typing import Any


class _Discreet(logging.Formatter):
    def formatException(self, info: Any) -> str:
        """Where it happened, without the message: a parser's quotes the bytes that it choked on."""
        kind, _, trace = info
        return "".join(traceback.format_tb(trace)) + getattr(kind, "__name__", "")


def configure(service: str) -> None:
    handler = logging.StreamHandler()
    handler.setFormatter(_Discreet(f"%(asctime)s {service} %(message)s", "%H:%M:%S"))
    logging.basicConfig(handlers=[handler])
    logging.getLogger("lastgood").setLevel(logging.INFO)
    # These log every retry of an outage that we report once, and Faust may quote a record.
    for library in ("kafka", "aiokafka", "faust", "mode"):
        logging.getLogger(library).setLevel(logging.CRITICAL + 1)
