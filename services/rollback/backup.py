"""All state as one file, and back. A restore only adds, so it lifts no kill that Redis holds."""

import gzip
import zlib
from contextlib import suppress
from datetime import datetime
from pathlib import Path
from typing import Literal

import msgspec

from ..core.errors import BadInput, Refused
from ..core.files.writer import write_whole
from ..core.model.snapshot import Snapshot
from ..core.model.state import ServiceState
from ..core.store import Store, keys
from ..core.store.archive import Archive, Item
from ..core.store.services import decode_state
from ..core.words import count
from .restore import restore
from .switch import KillSwitch


class Backup(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """As gzipped JSON, whose checksum shows a file that was cut short or damaged."""

    kind: Literal["backup"]
    version: Literal[1]
    at: datetime
    items: list[Item]


async def export(store: Store, path: Path) -> str:
    services, now = await store.services.names(), await store.services.now()
    if not services:
        raise Refused("this Redis holds no service, so there is nothing to export")
    backup = Backup("backup", 1, now, [item async for item in Archive(store.redis).items()])
    write_whole(path, gzip.compress(msgspec.json.encode(backup), 6))
    return f"exported {count(len(services), 'service')} to {path}"


async def restore_from(store: Store, path: Path, actor: str) -> str:
    backup = _read(path)
    items = {item.key: item for item in backup.items}
    listed = items.pop(keys.SERVICES).rows if keys.SERVICES in items else []
    states = []
    for name in sorted(row[0].decode() for row in listed):
        await _check_names(store, name, items.get(keys.service(name, "releases")))
        key = keys.service(name, "state")
        state = decode_state((field, value) for field, value in items[key].rows)
        if state.lineage:  # Its fields only make sense together.
            states.append(state)
            del items[key]
    archive, known = Archive(store.redis), await store.tokens.all()
    await archive.add(list(items.values()))
    source = f"a backup of {backup.at:%Y-%m-%d %H:%M} UTC"
    lines = [await _restore_state(store, state, actor, source) for state in states]
    await archive.add([Item(keys.SERVICES, "set", listed)])
    if back := [t.name for t in await store.tokens.all() if not t.revoked and t not in known]:
        lines.append(f"tokens that work again: {', '.join(back)}; repeat any later revocation")
    return "\n".join([f"restored {count(len(listed), 'service')} from {source}", *lines])


def _read(path: Path) -> Backup:
    try:
        return msgspec.json.decode(gzip.decompress(path.read_bytes()), type=Backup)
    except (OSError, EOFError, zlib.error, msgspec.MsgspecError) as error:
        why = getattr(error, "strerror", None) or error
        raise BadInput(f"{path} is not a whole file from `lastgood export`: {why}") from None


async def _check_names(store: Store, service: str, releases: Item | None) -> None:
    known = await store.catalog.digests(service)
    for row in releases.rows if releases else ():
        name, digest = (part.decode() for part in row)
        if known.get(name, digest) != digest:
            raise Refused(
                f"{name} of {service} is registered with other content than the backup's, and a "
                "release never changes. Nothing was restored."
            )


async def _restore_state(store: Store, saved: ServiceState, actor: str, source: str) -> str:
    """The newer of the two states stands, with the kills of both."""
    service = saved.service
    present = (
        await store.services.read(service) if service in await store.services.names() else None
    )
    kills = saved.kills
    if present and present.lineage and present.revision >= saved.revision:
        outcome = "Redis has a newer state, which stands"
    else:
        kills = saved.forgotten(present.kills) if present else {}
        if (merged := saved.but(kills=saved.kills | kills)).stable:
            saved = merged  # In the same write, so that they serve for no moment.
        snapshot = Snapshot(state=saved, digests={}, releases={}, policies={})
        await restore(store, snapshot, await store.services.now(), actor, source)
        outcome = "its rollout is held at 0% until you resume it" if saved.running else "as it was"
    for release, kill in (await store.services.read(service)).forgotten(kills).items():
        with suppress(Refused):  # It is the last release that the service has.
            await KillSwitch(store).remind(service, {release: kill})
    state = await store.services.read(service)
    warning = ", although it was KILLED, since no other is left" * bool(state.forgotten(kills))
    return f"{service}: {outcome}; {state.stable} is stable{warning}"
