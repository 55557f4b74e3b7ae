"""The runs in a data folder. Each is a folder: its setup, its answers and results, its report."""

import fcntl
import secrets
import sqlite3
from collections.abc import Collection, Iterable, Iterator
from contextlib import closing, contextmanager
from datetime import UTC, datetime
from functools import cached_property
from pathlib import Path

import msgspec
from msgspec import Struct

from ..core.errors import NotFound, Refused, Unavailable
from ..core.files.writer import write_whole
from ..core.model.events import Answer
from ..core.model.manifest import as_written
from ..core.model.report import Report, RowResult
from .setup import Setup

_TABLES = """
    PRAGMA journal_mode = WAL; PRAGMA synchronous = NORMAL; PRAGMA secure_delete = ON;
    CREATE TABLE IF NOT EXISTS answers (row TEXT, attempt BLOB);
    CREATE INDEX IF NOT EXISTS answers_by_row ON answers (row);
    CREATE TABLE IF NOT EXISTS grades (row TEXT, question BLOB, grade BLOB);
    CREATE INDEX IF NOT EXISTS grades_by_row ON grades (row);
    CREATE TABLE IF NOT EXISTS results (place INTEGER PRIMARY KEY, row TEXT, result BLOB);
"""


class Attempt(Struct, frozen=True, array_like=True, gc=False):
    """One trial of one row on one release, after any retries."""

    side: int
    trial: int
    call: bytes
    """Identifies the request and the release, so that an answer is never graded as another's."""
    answer: Answer
    retries: int
    cost: float


class Grade(Struct, frozen=True, array_like=True, gc=False):
    """A judge's reply to one question. Its reason is not kept, since that may quote the row."""

    fails: tuple[bool, ...]
    """For each of the question's answers; empty after an error."""
    error: str = ""
    cost: float = 0


_grade = msgspec.msgpack.Decoder(Grade).decode
_attempt = msgspec.msgpack.Decoder(Attempt).decode
_result = msgspec.msgpack.Decoder(RowResult).decode
_encode = msgspec.msgpack.encode


class Run:
    def __init__(self, folder: Path) -> None:
        self.id, self.folder = folder.name, folder

    @cached_property
    def setup(self) -> Setup:
        return Setup.model_validate_json((self.folder / "setup.json").read_bytes())

    @property
    def report(self) -> Report | None:
        file = self.folder / "report.json"
        return Report.model_validate_json(file.read_bytes()) if file.exists() else None

    @property
    def has_all_answers(self) -> bool:
        return (self.folder / "answered").exists()

    def mark_answered(self) -> None:
        (self.folder / "answered").touch()

    @property
    def is_for_server(self) -> bool:
        """Whether its policy and releases came from a server, which then gets its report."""
        return (self.folder / "for-server").exists()

    def mark_for_server(self) -> None:
        (self.folder / "for-server").touch()

    @contextmanager
    def claimed(self) -> Iterator[None]:
        with (self.folder / "lock").open("w") as lock:
            try:
                fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError:
                raise Refused(f"another process is working on run {self.id}") from None
            yield

    @contextmanager
    def answers(self) -> Iterator["Answers"]:
        with self._database() as database:
            yield Answers(database)

    def conclude(self, report: Report, results: Iterable[RowResult]) -> None:
        with self._database() as database, database:
            database.execute("DELETE FROM results")
            rows = ((place, result.id, _encode(result)) for place, result in enumerate(results))
            database.executemany("INSERT INTO results VALUES (?, ?, ?)", rows)
        write_whole(self.folder / "report.json", as_written(report).encode())

    def results(self, start: int = 0, limit: int = -1) -> Iterator[RowResult]:
        """Worst first."""
        with self._database() as database:
            query = "SELECT result FROM results WHERE place >= ? ORDER BY place LIMIT ?"
            yield from (_result(stored) for [stored] in database.execute(query, (start, limit)))

    def purge(self, rows: Collection[str]) -> None:
        with self._database() as database, database:
            for table in ("answers", "grades", "results"):
                database.executemany(f"DELETE FROM {table} WHERE row = ?", zip(rows))

    @contextmanager
    def _database(self) -> Iterator[sqlite3.Connection]:
        try:
            with closing(sqlite3.connect(self.folder / "rows.sqlite")) as database:
                database.executescript(_TABLES)
                yield database
        except sqlite3.Error as error:
            raise Unavailable(f"cannot use the answers in {self.folder}: {error}") from None


class Answers:
    def __init__(self, database: sqlite3.Connection) -> None:
        self._database = database

    def add(self, attempts: Iterable[tuple[str, Attempt]]) -> None:
        with self._database:
            rows = ((row, _encode(attempt)) for row, attempt in attempts)
            self._database.executemany("INSERT INTO answers VALUES (?, ?)", rows)

    def to(self, row: str) -> list[Attempt]:
        stored = self._database.execute("SELECT attempt FROM answers WHERE row = ?", (row,))
        return [_attempt(attempt) for [attempt] in stored]

    def __iter__(self) -> Iterator[tuple[str, Attempt]]:
        for row, attempt in self._database.execute("SELECT row, attempt FROM answers"):
            yield row, _attempt(attempt)

    def add_grades(self, grades: Iterable[tuple[str, bytes, Grade]]) -> None:
        with self._database:
            rows = ((row, question, _encode(grade)) for row, question, grade in grades)
            self._database.executemany("INSERT INTO grades VALUES (?, ?, ?)", rows)

    def grades_of(self, row: str) -> dict[bytes, Grade]:
        stored = self._database.execute("SELECT question, grade FROM grades WHERE row = ?", (row,))
        return {question: _grade(grade) for question, grade in stored}

    def grades(self) -> Iterator[tuple[str, bytes, Grade]]:
        for row, question, grade in self._database.execute("SELECT * FROM grades"):
            yield row, question, _grade(grade)


class Runs:
    def __init__(self, folder: Path) -> None:
        self._folder = folder

    def __iter__(self) -> Iterator[Run]:
        """Newest first."""
        files = sorted(self._folder.glob("*/setup.json"), key=lambda file: file.stat().st_mtime_ns)
        return (Run(file.parent) for file in reversed(files))

    def create(self, setup: Setup) -> Run:
        run = Run(self._folder / f"{datetime.now(UTC):%Y%m%d}-{secrets.token_hex(4)}")
        try:
            self._folder.mkdir(mode=0o700, parents=True, exist_ok=True)
            run.folder.mkdir()
        except OSError as error:
            raise Unavailable(f"cannot keep a run in {self._folder}: {error.strerror}") from None
        write_whole(run.folder / "setup.json", as_written(setup).encode())
        return run

    def find(self, part: str) -> Run:
        """By its id, or by any part of it that no other has."""
        match [run for run in self if part in run.id]:
            case [run]:
                return run
            case []:
                raise NotFound(f"there is no run {part!r}; `lastgood gate list` shows them")
            case several:
                raise NotFound(f"{part!r} is part of {len(several)} runs' ids; give more of it")
