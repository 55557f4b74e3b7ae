"""The `lastgood alerts` commands."""

import sys

from cyclopts import App

from ..core.errors import Unavailable
from .connect import console
from .options import Actor, Json
from .output import say

app = App(name="alerts", help="Try the places where a policy sends its alerts.")


@app.command(name="test")
def try_destinations(service: str, /, *, actor: Actor = None, as_json: Json = False) -> None:
    """Send a test alert to each destination, pagers included. Exits 3 unless all take it."""
    trial = console(actor).post("services", service, "alerts", "test")
    say(trial, as_json)
    if trial["failures"]:
        sys.exit(Unavailable.exit_code)
