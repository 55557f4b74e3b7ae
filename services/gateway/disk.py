"""The gateway's own copy of its routing, which lets it start without Redis."""

import fcntl
import itertools
import logging
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, suppress
from pathlib import Path

from pydantic import ValidationError

from ..core.errors import Unavailable
from ..core.files.writer import write_whole
from ..core.model.snapshot import Snapshot

log = logging.getLogger(__name__)


class DiskCopy:
    def __init__(self, folder: Path) -> None:
        try:
            folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        except OSError as error:
            raise Unavailable(f"cannot keep routing in {folder}: {error.strerror}") from None
        self._folder = folder
        self._files = ExitStack()
        self._writer = ThreadPoolExecutor(max_workers=1)

    def succeed(self, gateway: str) -> str | None:
        """Take the first seat in the folder that no live gateway holds. Returns who had it."""
        for number in itertools.count():
            seat = self._files.enter_context((self._folder / f"seat-{number}").open("a+"))
            with suppress(BlockingIOError):
                fcntl.flock(seat, fcntl.LOCK_EX | fcntl.LOCK_NB)
                break
        seat.seek(0)
        predecessor = seat.read()
        seat.truncate(0)
        print(gateway, end="", file=seat, flush=True)
        return predecessor or None

    def load(self) -> list[Snapshot]:
        snapshots = []
        for file in self._folder.glob("*.json"):
            try:
                snapshots.append(Snapshot.model_validate_json(file.read_bytes()))
            except (OSError, ValidationError):
                log.error("cannot read %s; that service waits for Redis", file)
        return snapshots

    def save(self, snapshot: Snapshot) -> None:
        """Returns at once: a slow disk must not delay a kill."""
        self._writer.submit(self._write, snapshot)

    def close(self) -> None:
        self._writer.shutdown()
        self._files.close()

    def _write(self, snapshot: Snapshot) -> None:
        try:
            file = self._folder / f"{snapshot.state.service}.json"
            write_whole(file, snapshot.model_dump_json(exclude_unset=True).encode())
        except Unavailable as error:
            log.error("cannot save the routing of %s: %s", snapshot.state.service, error)
