"""A job's folder, through which the console and the command that it started talk to each other."""

import fcntl
import os
from datetime import datetime
from pathlib import Path
from typing import Any, Literal, TypeVar

import msgspec
from msgspec import Struct

from .writer import write_whole

PROGRESS_VARIABLE = "LASTGOOD_PROGRESS_FILE"

Kind = Literal["gate", "generate", "refine"]
State = Literal["running", "done", "failed", "interrupted"]
Record = TypeVar("Record")

_TAIL, _MESSAGES = 8 << 10, 20


class Order(Struct, frozen=True):
    kind: Kind
    title: str
    service: str | None
    actor: str
    started: datetime


class Progress(Struct, frozen=True):
    step: str
    """For a gate, its run's id."""
    done: int
    total: int


class Ending(Struct, frozen=True):
    state: State
    exit_code: int | None = None
    result: dict[str, Any] | None = None


class Job(Order, frozen=True):
    id: str
    state: State
    is_cancelled: bool
    exit_code: int | None
    result: dict[str, Any] | None
    """What the command printed for --json, unless that was an error."""
    messages: list[str]
    progress: Progress | None


class JobFolder:
    def __init__(self, path: Path) -> None:
        self.path = path
        self.order, self.progress = path / "order.json", path / "progress.json"
        self.ending, self.messages = path / "ending.json", path / "messages.log"
        self.cancelled, self.files = path / "cancelled", path / "files"
        self.lock = path / "lock"
        """Held by the command, so that it is let go of however that ends."""

    @property
    def is_running(self) -> bool:
        if self.ending.exists():
            return False
        with self.lock.open("rb") as lock:
            try:
                fcntl.flock(lock, fcntl.LOCK_SH | fcntl.LOCK_NB)
            except BlockingIOError:
                return True
        return False

    def read(self) -> Job:
        unended = Ending("running" if self.is_running else "interrupted")
        return Job(
            id=self.path.name,
            is_cancelled=self.cancelled.exists(),
            **msgspec.structs.asdict(msgspec.json.decode(self.order.read_bytes(), type=Order)),
            **msgspec.structs.asdict(_read(self.ending, Ending) or unended),
            messages=self._last_messages(),
            progress=_read(self.progress, Progress),
        )

    def _last_messages(self) -> list[str]:
        with self.messages.open("rb") as log:
            log.seek(max(log.seek(0, os.SEEK_END) - _TAIL, 0))
            return log.read().decode(errors="replace").splitlines()[-_MESSAGES:]


def write(file: Path, record: Order | Progress | Ending) -> None:
    write_whole(file, msgspec.json.encode(record))


def _read(file: Path, kind: type[Record]) -> Record | None:
    return msgspec.json.decode(file.read_bytes(), type=kind) if file.exists() else None
