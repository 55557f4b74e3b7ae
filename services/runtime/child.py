"""A child process that does not outlive its parent."""

import ctypes
import logging
import os
import signal
import subprocess
import sys
import time
from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Self

log = logging.getLogger(__name__)

_PR_SET_PDEATHSIG = 1
_prctl = ctypes.CDLL(None).prctl if sys.platform == "linux" else None


def _follow(parent: int) -> None:
    """Runs between fork and exec, and the parent may die at any point in that time."""
    signal.signal(signal.SIGTERM, signal.SIG_DFL)  # The parent's handler would swallow it.
    if _prctl:
        _prctl(_PR_SET_PDEATHSIG, signal.SIGTERM)
    if os.getppid() != parent:
        os._exit(1)


class Child:
    """It has its own session, so Ctrl-C reaches only the parent, which stops children in order."""

    def __init__(
        self,
        name: str,
        command: Sequence[str],
        *,
        env: Mapping[str, str] | None = None,
        descriptors: Sequence[int] = (),
        log: Path | None = None,
    ) -> None:
        self.name = name
        self._command, self._env, self._descriptors, self._log = command, env, descriptors, log
        self.start()

    def start(self) -> None:
        output = self._log.open("ab") if self._log else None
        self.started = time.monotonic()
        self.process = subprocess.Popen(
            self._command,
            env=self._env,
            stdin=subprocess.DEVNULL,
            stdout=output,
            stderr=output,
            pass_fds=self._descriptors,
            start_new_session=True,
            preexec_fn=partial(_follow, os.getpid()),
        )
        if output:
            output.close()

    @property
    def alive(self) -> bool:
        return self.process.poll() is None


def stop(children: Iterable[Child], patience: float = 30) -> None:
    processes = [child.process for child in children]
    for process in processes:
        process.terminate()
    deadline = time.monotonic() + patience
    for process in processes:
        try:
            process.wait(max(deadline - time.monotonic(), 0))
        except (subprocess.TimeoutExpired, KeyboardInterrupt):
            deadline = 0
            process.kill()
            process.wait()


def revive(children: Iterable[Child]) -> None:
    """Start again each that has died, at most once a second."""
    for child in children:
        if not child.alive and time.monotonic() - child.started > 1:
            log.warning("%s exited with %s; restarting it", child.name, child.process.returncode)
            child.start()


class Server(ABC):
    """A child that is ready when its `with` block begins, and is stopped if it never gets there."""

    child: Child

    def __enter__(self) -> Self:
        try:
            self.wait_until_ready()
        except BaseException:
            self.__exit__()
            raise
        return self

    @abstractmethod
    def __exit__(self, *_: object) -> None: ...

    @abstractmethod
    def wait_until_ready(self) -> None: ...
