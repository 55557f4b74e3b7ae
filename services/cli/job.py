"""`python -m lastgood.cli.job FOLDER PARENT ARGUMENT...`: the command, as the console runs it."""

import os
import shutil
import signal
import sys
import threading
import time
from contextlib import redirect_stdout
from pathlib import Path
from tempfile import TemporaryFile
from typing import Any

import msgspec

from ..core.files import jobs

_NICENESS = 10
_GRACE = 10
"""Seconds in which an interrupted command must have saved its work."""


def main(folder: jobs.JobFolder, parent: int, arguments: list[str]) -> None:
    os.nice(_NICENESS)
    signal.signal(signal.SIGINT, signal.default_int_handler)  # The console may ignore it.
    stopped = threading.Event()
    with TemporaryFile("w+", encoding="utf-8", dir=folder.path) as printed:
        try:
            threading.Thread(target=_watch, args=(folder, parent, stopped), daemon=True).start()
            with redirect_stdout(printed):
                code = _run(arguments)
        except KeyboardInterrupt:
            code = 128 + signal.SIGINT
        signal.signal(signal.SIGINT, signal.SIG_IGN)
        printed.seek(0)
        result = _result(printed.read())
    shutil.rmtree(folder.files)
    # With a result, 1 is a finding, such as that a release should be held.
    is_done = code == 0 or (code == 1 and result is not None)
    state: jobs.State = "done" if is_done else "interrupted" if stopped.is_set() else "failed"
    jobs.write(folder.ending, jobs.Ending(state, code, result))


def _run(arguments: list[str]) -> int:
    from ..__main__ import command_for
    from .output import exit_code

    try:
        return exit_code(command_for(arguments), arguments)
    except Exception:
        sys.excepthook(*sys.exc_info())
        return 3


def _watch(folder: jobs.JobFolder, parent: int, stopped: threading.Event) -> None:
    """Acts as Ctrl-C once the job is cancelled, or the console has gone."""
    while os.getppid() == parent and not folder.cancelled.exists():
        time.sleep(0.1)
    stopped.set()
    signal.pthread_kill(threading.main_thread().ident or 0, signal.SIGINT)
    time.sleep(_GRACE)
    os._exit(1)


def _result(printed: str) -> dict[str, Any] | None:
    """Without a gate's rows: they belong in its run, where a purge finds them."""
    try:
        fields = msgspec.json.decode(printed, type=dict[str, msgspec.Raw])
    except msgspec.DecodeError:
        return None
    if fields.keys() >= {"status", "detail"}:  # An error, which is among the messages.
        return None
    return {name: msgspec.json.decode(raw) for name, raw in fields.items() if name != "results"}


if __name__ == "__main__":
    main(jobs.JobFolder(Path(sys.argv[1])), int(sys.argv[2]), sys.argv[3:])
