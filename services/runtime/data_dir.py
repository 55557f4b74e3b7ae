"""The folder in which `lastgood up` keeps its state, and where commands look for it."""

import fcntl
import secrets
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

from ..core.errors import Refused, Unavailable
from ..core.whereabouts import data_path


def new_client_key() -> str:
    return f"lg-{secrets.token_urlsafe(24)}"


class DataDir:
    def __init__(self, path: Path | None = None) -> None:
        self.path = (path or data_path()).absolute()

    def read(self, name: str) -> str | None:
        file = self.path / name
        return file.read_text().strip() if file.exists() else None

    def write(self, name: str, text: str) -> None:
        file = self.path / name
        if not self.path.exists():
            self.path.mkdir(mode=0o700, parents=True)
            self.write(".gitignore", "*")
        file.touch(mode=0o600)
        file.write_text(text + "\n")

    def secret(self, name: str, generate: Callable[[], str]) -> str:
        if not (value := self.read(name)):
            self.write(name, value := generate())
        return value

    @contextmanager
    def locked(self) -> Iterator[int]:
        """Yields the lock's descriptor. The folder stays locked while any process holds it."""
        try:
            self.path.mkdir(mode=0o700, parents=True, exist_ok=True)
            lock = (self.path / "lock").open("w")
        except OSError as error:
            raise Unavailable(f"cannot use {self.path}: {error.strerror}") from None
        with lock:
            # The processes of an `up` that was just killed take a moment to follow it.
            deadline = time.monotonic() + 3
            while not _try_lock(lock.fileno()):
                if time.monotonic() > deadline:
                    raise Refused(f"another `lastgood up`, or its Redis, is using {self.path}")
                time.sleep(0.05)
            self.write(".gitignore", "*")
            yield lock.fileno()


def _try_lock(descriptor: int) -> bool:
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    return True
