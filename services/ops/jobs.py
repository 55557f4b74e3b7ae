"""Long work, done by the real command in a child process, with the token of whoever asked."""

import asyncio
import fcntl
import os
import re
import secrets
import shutil
import subprocess
import sys
import threading
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from datetime import UTC, datetime
from urllib.parse import urlsplit

from ..core.errors import BadInput, NotFound, Refused, Unavailable
from ..core.files.jobs import PROGRESS_VARIABLE, Job, JobFolder, Kind, Order, write
from ..core.model.status import Outcome
from ..core.whereabouts import data_path, jobs_path
from .context import Context

AT_ONCE = 3
_KEPT = 200
_LONGEST = 10_000
_ID = re.compile(r"[0-9a-f]{24}")
_NAME = re.compile(r"\w[\w.@+:-]{0,199}")


class Text(str):
    """Any text, for an option that the command never reads as a path."""


Value = str | float | bool | Sequence[str] | None


def command(words: str, /, *operands: str, **options: Value) -> list[str]:
    """`command("gate run", service, release, dataset=name, smoke=True, model=Text(model))`.

    A value that is not `Text` must be a plain name, which can be neither a flag nor a path to
    anything but one of the job's own files. An empty one is left out, and a list repeats its flag.
    """
    arguments = [*words.split(), *map(_name, operands)]
    for option, given in options.items():
        flag = "--" + option.replace("_", "-")
        for value in given if isinstance(given, list | tuple) else [given]:
            if value is True:
                arguments.append(flag)
            elif value is not None and value is not False and value != "":
                checked = _text(value) if isinstance(value, Text) else _name(str(value))
                arguments.append(f"{flag}={checked}")
    return arguments


def _name(value: str) -> str:
    if not _NAME.fullmatch(value):
        raise BadInput(f"{value[:100]!r} is not a name: use letters, digits, dots and dashes")
    return value


def _text(value: str) -> str:
    if "\0" in value or len(value) > _LONGEST:
        raise BadInput(f"a field takes up to {_LONGEST:,} characters, and no NUL")
    return value


async def start(
    context: Context,
    kind: Kind,
    title: str,
    arguments: Sequence[str],
    *,
    token: str,
    url: str,
    files: Mapping[str, bytes] = {},
    service: str | None = None,
    name: str | None = None,
) -> Job:
    """Make the `arguments` with `command`. They run in a folder that holds only the `files`.

    `name` is what the token's holder signed in as.
    """
    context.require("operate")
    order = Order(kind, title, service, context.actor, datetime.now(UTC))
    direct = os.environ.get("no_proxy") or os.environ.get("NO_PROXY")
    settings = {
        "LASTGOOD_URL": url,
        "LASTGOOD_TOKEN": token,
        "LASTGOOD_ACTOR": name or context.actor,
        "LASTGOOD_DATA_DIR": str(data_path()),
        "no_proxy": ",".join(filter(None, (urlsplit(url).hostname, direct))),
    }
    files = {_name(file): content for file, content in files.items()}
    try:
        return await asyncio.to_thread(_start, order, [*arguments, "--json"], settings, files)
    except OSError as error:
        raise Unavailable(f"cannot start a job in {jobs_path()}: {error.strerror}") from None


async def find(context: Context, id: str) -> Job:
    context.require("read")
    return await asyncio.to_thread(_find, id)


async def listed(
    context: Context, kind: Kind | None = None, service: str | None = None, *, running: bool = False
) -> list[Job]:
    """Newest first."""
    context.require("read")
    jobs = await asyncio.to_thread(lambda: list(_jobs(running)))
    return [job for job in jobs if kind in (None, job.kind) and service in (None, job.service)]


async def cancel(context: Context, id: str) -> Outcome:
    """As Ctrl-C does, so the work so far is kept."""
    context.require("operate")
    if (await find(context, id)).state != "running":
        raise Refused("that job had already ended")
    await asyncio.to_thread(JobFolder(jobs_path() / id).cancelled.touch)
    return Outcome(message="asked it to stop; the work so far is kept")


def _folders() -> list[JobFolder]:
    """Newest first, since an id begins with the time."""
    orders = sorted(jobs_path().glob("*/order.json"), reverse=True)
    return [JobFolder(order.parent) for order in orders]


def _jobs(running: bool) -> Iterator[Job]:
    for folder in _folders():
        with suppress(FileNotFoundError):  # It was among the oldest, and has just been dropped.
            if not running or folder.is_running:
                yield folder.read()


def _find(id: str) -> Job:
    with suppress(FileNotFoundError):
        if _ID.fullmatch(id):
            return JobFolder(jobs_path() / id).read()
    raise NotFound(f"there is no such job; the console keeps the last {_KEPT}")


def _start(
    order: Order, arguments: list[str], settings: dict[str, str], files: Mapping[str, bytes]
) -> Job:
    jobs_path().mkdir(mode=0o700, parents=True, exist_ok=True)
    with (jobs_path() / "lock").open("w") as turn:
        fcntl.flock(turn, fcntl.LOCK_EX)
        _make_room()
        id = f"{int(order.started.timestamp() * 1000):012x}{secrets.token_hex(6)}"
        folder = JobFolder(jobs_path() / id)
        folder.files.mkdir(parents=True)
        for name, content in files.items():
            (folder.files / name).write_bytes(content)
        _spawn(folder, arguments, settings)
        write(folder.order, order)
    return folder.read()


def _make_room() -> None:
    folders = _folders()
    ended = [folder for folder in folders if not folder.is_running]
    if len(folders) - len(ended) >= AT_ONCE:
        raise Refused(f"{AT_ONCE} jobs are running already; wait for one to end, or cancel one")
    for place, folder in enumerate(ended, 1):
        # One that was killed outright has left its files.
        shutil.rmtree(folder.files if place < _KEPT else folder.path, ignore_errors=True)


def _spawn(folder: JobFolder, arguments: list[str], settings: dict[str, str]) -> None:
    # Without -P, one of the job's files could be imported as a module.
    python = sys.executable, "-P", "-m", "lastgood.cli.job", str(folder.path), str(os.getpid())
    with folder.lock.open("w") as lock, folder.messages.open("w") as messages:
        fcntl.flock(lock, fcntl.LOCK_EX)
        process = subprocess.Popen(
            [*python, *arguments],
            cwd=folder.files,
            env=os.environ | settings | {PROGRESS_VARIABLE: str(folder.progress)},
            stdin=subprocess.DEVNULL,
            stdout=messages,
            stderr=messages,
            pass_fds=[lock.fileno()],
            # A session of its own would get an equal share of the CPU, however nice it was.
            process_group=0,
        )
    threading.Thread(target=process.wait, daemon=True).start()
