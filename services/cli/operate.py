"""apply, adopt, status, history and disagreements."""

import json
import time
from pathlib import Path

from ..console.client import Client
from ..core.errors import BadInput, Unavailable
from ..core.words import count
from .connect import console, query_of
from .options import Actor, Json
from .output import print_json, say


def apply(*paths: Path, actor: Actor = None, as_json: Json = False) -> None:
    """Validate and register policies and manifests: all of them, or none.

    Parameters
    ----------
    paths
        YAML files, or folders of them.
    """
    from ..core.files.loader import load

    if not paths:
        raise BadInput("name the files or folders to apply")
    bundle = load(paths).model_dump(mode="json", exclude_unset=True)
    say(console(actor).post("apply", **bundle), as_json)


def adopt(service: str, release: str, /, *, actor: Actor = None, as_json: Json = False) -> None:
    """Name a service's first stable release."""
    say(console(actor).post("services", service, "adopt", release=release), as_json)


def status(service: str | None = None, /, *, watch: bool = False, as_json: Json = False) -> None:
    """Show where a service's rollout stands, or list every service.

    Parameters
    ----------
    watch
        Keep it up to date until Ctrl-C. With --json, print one line a second.
    """
    client = console()
    path = ("services", service) if service else ("services",)
    reply = client.get(*path)
    if watch:
        _watch(client, path, as_json)
    elif as_json:
        print_json(reply)
    else:
        from . import tables

        tables.terminal().print(tables.status(reply))


def _watch(client: Client, path: tuple[str, ...], as_json: bool) -> None:
    from rich.live import Live

    from . import tables

    while as_json:
        print(json.dumps(client.get(*path)), flush=True)
        time.sleep(1)
    with Live(console=tables.terminal(), auto_refresh=False) as live:
        while True:
            try:
                view = tables.status(client.get(*path))
            except Unavailable as error:
                view = tables.text(f"NOT LIVE: {error}", "bold red")
            live.update(view, refresh=True)
            time.sleep(0.5)


def history(service: str, /, *, limit: int = 100, as_json: Json = False) -> None:
    """Show a service's audit trail, oldest first.

    Parameters
    ----------
    limit
        How many of the latest decisions to show.
    """
    decisions = console().get("services", service, "history", query=query_of(limit=limit))
    if as_json:
        print_json(decisions)
    else:
        from . import tables

        tables.terminal().print(tables.history(decisions))


def disagreements(
    service: str,
    /,
    *,
    slice: str = "all",
    forget: str | None = None,
    actor: Actor = None,
    as_json: Json = False,
) -> None:
    """Show a redacted sample of the latest rollout's pairs that disagree.

    Parameters
    ----------
    slice
        Only this slice, such as language=de.
    forget
        Instead, delete all that is kept of this unit, from every rollout, dataset and gate run.
    """
    client, path = console(actor), ("services", service, "disagreements")
    if forget is not None:
        from ..gate.purge import purge

        reply = client.post(*path, "forget", unit=forget)
        if rows := purge((forget, *reply["pseudonyms"])):
            reply["message"] += f", and {count(rows, 'dataset row')} here with their answers"
        say(reply, as_json)
        return
    found = client.get(*path, query=query_of(slice=slice))
    if as_json:
        print_json(found)
    else:
        from . import tables

        tables.terminal().print(tables.disagreements(found))
