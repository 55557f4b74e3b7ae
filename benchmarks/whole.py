"""A command as a whole process, from before it starts until it has exited."""

import subprocess
import sys
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from .figures import Figure, Invalid

LASTGOOD = str(Path(sys.executable).with_name("lastgood"))
SIZES = 10_000, 100_000
"""Rows."""

_WEIGH = """
import os, sys, time
began = time.perf_counter()
_, status, used = os.wait4(os.posix_spawnp(sys.argv[1], sys.argv[1:], os.environ), 0)
seconds = time.perf_counter() - began
print("", os.waitstatus_to_exitcode(status), seconds, used.ru_maxrss, file=sys.stderr)
"""  # A child's peak memory starts at its parent's size, so its parent must be small.


class Usage(NamedTuple):
    seconds: float
    megabytes: float

    def figures(self, name: str) -> tuple[Figure, Figure]:
        return Figure(name, self.seconds, "s"), Figure(f"{name}, peak memory", self.megabytes, "MB")


def timed(
    command: Sequence[str], folder: Path, env: Mapping[str, str], codes: Sequence[int] = (0,)
) -> tuple[Usage, str]:
    """What it used, and what it printed. Any other exit code makes the run invalid."""
    weighed = sys.executable, "-S", "-c", _WEIGH, *command
    done = subprocess.run(weighed, cwd=folder, env=env, capture_output=True, text=True, check=True)
    code, seconds, kibibytes = done.stderr.split()[-3:]
    if int(code) not in codes:
        raise Invalid(f"{' '.join(command)} exited with {code}: {done.stderr[-2_000:]}")
    return Usage(float(seconds), int(kibibytes) * 1024 / 1e6), done.stdout


def at_both_sizes(name: str, small: Usage, large: Usage) -> Iterator[Figure]:
    for rows, usage in zip(SIZES, (small, large), strict=True):
        yield from usage.figures(f"{name}, {rows:,} rows")
    yield Figure(f"{name}: growth in time", large.seconds / small.seconds, "x", at_most=12)
    yield Figure(f"{name}: growth in memory", large.megabytes / small.megabytes, "x", at_most=12)
