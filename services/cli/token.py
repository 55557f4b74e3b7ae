"""The `lastgood token` commands."""

import sys
from typing import Literal

from cyclopts import App

from .connect import console
from .options import Actor, Json
from .output import print_json, say

# Not imported from the model, which would load pydantic for every command.
Role = Literal["viewer", "ingest", "trigger", "operator", "admin"]

app = App(name="token", help="Give each person and program a token of its own.")


@app.command(sort_key=0)
def create(name: str, /, *, role: Role, actor: Actor = None, as_json: Json = False) -> None:
    """Create a token. Its secret, alone on standard output, is shown only this once.

    Parameters
    ----------
    name
        What the audit trail calls whoever uses it.
    role
        viewer reads, ingest sends traffic, trigger kills, operator does all that and drives
        rollouts, and admin also changes policies and tokens.
    """
    grant = console(actor).post("tokens", name=name, role=role)
    if as_json:
        print_json(grant)
    else:
        print(grant["message"], file=sys.stderr)
        print(grant["secret"])


@app.command(name="list", sort_key=1)
def list_tokens(*, as_json: Json = False) -> None:
    """Show every named token, the revoked included."""
    tokens = console().get("tokens")
    if as_json:
        print_json(tokens)
    else:
        from . import tables

        tables.terminal().print(tables.tokens(tokens))


@app.command(sort_key=2)
def revoke(name: str, /, *, actor: Actor = None, as_json: Json = False) -> None:
    """Refuse a token from now on. Its name may then be given to a new one."""
    say(console(actor).post("tokens", name, "revoke"), as_json)


@app.command(sort_key=3)
def history(*, as_json: Json = False) -> None:
    """Show who granted and revoked which token, oldest first."""
    decisions = console().get("tokens", "history")
    if as_json:
        print_json(decisions)
    else:
        from . import tables

        tables.terminal().print(tables.history(decisions))
