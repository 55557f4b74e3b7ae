"""kill, drill, export and restore."""

import sys
from pathlib import Path
from typing import Any

from ..core.errors import BadInput, Refused, Unavailable
from .connect import Actor, console
from .output import Json, say


def kill(
    service: str,
    release: str | None = None,
    /,
    *,
    reason: str,
    force: bool = False,
    direct: bool = False,
    actor: Actor = None,
    as_json: Json = False,
) -> None:
    """Kill a release, and restore the last good one. Exits 3 unless that is confirmed.

    Parameters
    ----------
    release
        By default the latest rollout's candidate, even once it is promoted.
    reason
        Why, for the audit trail.
    force
        Restore the previous release even if it cannot be reached.
    direct
        Go straight to Redis, for when the console is down.
    """
    client = console(actor)
    if direct:
        report = _kill_directly(service, release, reason.strip(), client.actor, force)
    else:
        try:
            order = {"release": release, "reason": reason, "force": force}
            report = client.post("services", service, "kill", **order)
        except Unavailable as error:
            raise Unavailable(f"{error}\nWith --direct, a kill needs only Redis.") from None
    _show(report, as_json)
    if not report["confirmed"]:
        sys.exit(Unavailable.exit_code)


def _kill_directly(service: str, release: str | None, reason: str, actor: str, force: bool) -> Any:
    from ..rollback import kill as switch
    from ..runtime.direct import on_redis

    if not reason:
        raise BadInput("give a --reason, for the audit trail")
    actor = f"{actor} (direct)"
    report = on_redis(
        lambda store: switch.kill(store, service, release, reason, actor, force=force)
    )
    return report.model_dump(mode="json")


def drill(service: str, /, *, actor: Actor = None, as_json: Json = False) -> None:
    """Rehearse a kill and time it, leaving the rollout as it was. Exits 1 if it fails."""
    report = console(actor).post("services", service, "drill")
    _show(report, as_json)
    if not report["confirmed"]:
        sys.exit(Refused.exit_code)


def _show(proof: dict[str, Any], as_json: bool) -> None:
    switch = proof["gateways"]
    rows = [("manifest", f"{proof['stable']}, sha256:{proof['digest']}")]
    rows += [
        ("gateway", f"{name} switched in {ms:g} ms") for name, ms in switch["confirmed"].items()
    ]
    rows += [("gateway", f"{name} is SILENT") for name in switch["silent"]]
    for smoke in proof["smoke"]:
        said = smoke["said"] if smoke["passed"] else f"FAILED: {smoke['said']}"
        rows.append(("smoke", f"{smoke['route']}: {said} ({smoke['milliseconds']:g} ms)"))
    lines = [proof["message"], *(f"  {what:<10}{detail}" for what, detail in rows)]
    say(proof if as_json else {"message": "\n".join(lines)}, as_json)


def export(file: Path, /, *, as_json: Json = False) -> None:
    """Write all state to one file. It reads Redis directly, and services may keep running."""
    from ..rollback import backup
    from ..runtime.direct import on_redis

    say({"message": on_redis(lambda store: backup.export(store, file))}, as_json)


def restore(file: Path, /, *, actor: Actor = None, as_json: Json = False) -> None:
    """Add to Redis what it lacks of an exported file. No killed release comes back."""
    from ..rollback import backup
    from ..runtime.direct import on_redis

    name = console(actor).actor
    said = on_redis(lambda store: backup.restore_from(store, file, name), create=True)
    say({"message": said}, as_json)
