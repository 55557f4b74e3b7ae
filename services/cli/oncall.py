"""drill, export and restore."""

import sys
from pathlib import Path

from ..core.errors import Refused
from .connect import actor_name, console
from .kill import show_proof
from .options import Actor, Json
from .output import say


def drill(service: str, /, *, actor: Actor = None, as_json: Json = False) -> None:
    """Rehearse a kill and time it, leaving the rollout as it was. Exits 1 if it fails."""
    report = console(actor).post("services", service, "drill")
    show_proof(report, as_json)
    if not report["confirmed"]:
        sys.exit(Refused.exit_code)


def export(file: Path, /, *, as_json: Json = False) -> None:
    """Write all state to one file. It reads Redis directly, and services may keep running."""
    from ..rollback import backup
    from ..runtime.direct import on_redis

    say({"message": on_redis(lambda store: backup.export(store, file))}, as_json)


def restore(file: Path, /, *, actor: Actor = None, as_json: Json = False) -> None:
    """Add to Redis what it lacks of an exported file. It lifts no kill that Redis holds."""
    from ..rollback import backup
    from ..runtime.direct import on_redis

    name = actor_name(actor)
    said = on_redis(lambda store: backup.restore_from(store, file, name), create=True)
    say({"message": said}, as_json)
