"""A child process that does not outlive its parent."""

import ctypes
import signal
import subprocess
import sys
import time
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

_PR_SET_PDEATHSIG = 1
_prctl = ctypes.CDLL(None).prctl if sys.platform == "linux" else None


def _follow_parent() -> None:
    if _prctl:
        _prctl(_PR_SET_PDEATHSIG, signal.SIGTERM)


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
        log = self._log.open("ab") if self._log else None
        self.started = time.monotonic()
        self.process = subprocess.Popen(
            self._command,
            env=self._env,
            stdin=subprocess.DEVNULL,
            stdout=log,
            stderr=log,
            pass_fds=self._descriptors,
            start_new_session=True,
            preexec_fn=_follow_parent,
        )
        if log:
            log.close()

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
