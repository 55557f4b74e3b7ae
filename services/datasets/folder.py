"""A private folder whose files change whole, one process at a time."""

import fcntl
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from ..core.errors import BadInput, Unavailable


class Folder:
    def __init__(self, path: Path) -> None:
        self.path = path

    def read(self, name: str) -> bytes | None:
        try:
            return (self.path / name).read_bytes()
        except FileNotFoundError:
            return None
        except OSError as error:
            raise Unavailable(f"cannot read {self.path / name}: {error.strerror}") from None

    @contextmanager
    def locked(self) -> Iterator[None]:
        """Waits for its turn. Readers need no lock."""
        try:
            for folder in (*reversed(self.path.parents), self.path):
                if not folder.exists():
                    folder.mkdir(mode=0o700, exist_ok=True)
            with open(self.path / "lock", "w", opener=_private) as lock:
                fcntl.flock(lock, fcntl.LOCK_EX)
                # What a killed writer left may hold rows that a purge would miss.
                (self.path / "partial").unlink(missing_ok=True)
                if not (self.path / ".gitignore").exists():
                    self.write(".gitignore", b"*\n")
                yield
        except OSError as error:
            raise Unavailable(f"cannot write in {self.path}: {error.strerror}") from None

    def write(self, name: str, data: bytes) -> None:
        """Only under the lock."""
        partial = self.path / "partial"
        with open(partial, "wb", opener=_private) as file:
            file.write(data)
            file.flush()
            os.fsync(file.fileno())
        partial.replace(self.path / name)
        folder = os.open(self.path, os.O_RDONLY)
        try:
            os.fsync(folder)
        finally:
            os.close(folder)


def write_private(path: Path, data: bytes) -> None:
    """Writes a file that a user asked for, which only they can read if it is new."""
    try:
        with open(path, "wb", opener=_private) as file:
            file.write(data)
    except OSError as error:
        raise BadInput(f"{path}: {error.strerror}") from None


def _private(path: str, flags: int) -> int:
    return os.open(path, flags, 0o600)
