"""Where a process runs, and what it uses."""

import asyncio
import os
import socket
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress

import psutil
from lastgood.runtime.child import Child

from .figures import Invalid

_CORES = sorted(os.sched_getaffinity(0))
OWN_CORE = {_CORES[-1]}
"""For what is being measured."""
OTHER_CORES = set(_CORES[:-1]) or OWN_CORE


def pin(pid: int, cores: set[int]) -> None:
    """Threads and children that it starts later inherit this."""
    for process in _family(pid):
        for thread in process.threads():
            with suppress(ProcessLookupError):
                os.sched_setaffinity(thread.id, cores)


@contextmanager
def apart(*measured: int) -> Iterator[None]:
    """These get one core, and this process and its other descendants get the rest."""
    pin(os.getpid(), OTHER_CORES)
    for pid in measured:
        pin(pid, OWN_CORE)
    try:
        yield
    finally:
        pin(os.getpid(), set(_CORES))


def cpu_seconds(child: Child) -> float:
    """User and system time, of every thread."""
    return sum(sum(process.cpu_times()[:2]) for process in _family(child.process.pid))


def megabytes(child: Child) -> float:
    """Resident memory."""
    return float(sum(process.memory_info().rss for process in _family(child.process.pid)) / 1e6)


async def listening(child: Child, port: int) -> None:
    deadline = time.monotonic() + 90
    while child.alive and time.monotonic() < deadline:
        with socket.socket() as probe:
            if probe.connect_ex(("127.0.0.1", port)) == 0:
                return
        await asyncio.sleep(0.05)
    raise Invalid(f"{child.name} did not start")


def _family(pid: int) -> list[psutil.Process]:
    parent = psutil.Process(pid)
    return [parent, *parent.children(recursive=True)]
