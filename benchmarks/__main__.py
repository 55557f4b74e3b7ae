"""Runs the benchmarks named, or all. Exits 1 if a target is missed, and 3 if one cannot run."""

import argparse
import gc
import resource
import subprocess
import sys
import tempfile
from collections.abc import AsyncIterator, Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from pathlib import Path

import uvloop
from lastgood.core.errors import LastgoodError
from lastgood.runtime.local_kafka import LocalKafka

from . import (
    commands,
    critical,
    datasets,
    delay,
    frozen,
    gate,
    gateway,
    ingest,
    kill,
    pages,
    releases,
    slow_model,
    soak,
    streams,
    workers,
)
from .figures import Figure, Invalid

Part = Callable[[], AsyncIterator[Figure]]
KafkaPart = Callable[[LocalKafka], AsyncIterator[Figure]]

ON_KAFKA: dict[str, tuple[KafkaPart, ...]] = {
    "workers": (workers.run,),
    "delay": (delay.run, slow_model.run),
    "frozen": (frozen.run,),
    "ingest": (ingest.run,),
    "gateway": (gateway.run, streams.run),
    "critical": (critical.run,),
    "kill": (kill.run,),
    "soak": (soak.run,),
}
ALONE: dict[str, tuple[Part, ...]] = {
    "embedded": tuple(partial(part.run, None) for part in (workers, delay, ingest)),
    "gate": (gate.run,),
    "datasets": (datasets.run,),
    "pages": (pages.run,),
    "releases": (releases.run,),
    "commands": (commands.run,),
}
PROGRAMS = {
    "decisions": (sys.executable, "-m", "benchmarks.simulation", "--peer-runs=300"),
    "crashes": ("make", "--silent", "test-faults"),
}
"""These print their own results."""
BENCHMARKS = sorted([*ON_KAFKA, *ALONE, *PROGRAMS], key="soak".__eq__)


@contextmanager
def parts(name: str) -> Iterator[Sequence[Part]]:
    if name in ALONE:
        yield ALONE[name]
        return
    with tempfile.TemporaryDirectory() as folder, LocalKafka(Path(folder)) as broker:
        yield [partial(part, broker) for part in ON_KAFKA[name]]


async def measure(name: str) -> int:
    print(name, flush=True)
    if name in PROGRAMS:
        return int(subprocess.run(PROGRAMS[name]).returncode != 0)
    missed = False
    try:
        with parts(name) as ready:
            for part in ready:
                async for figure in part():
                    print(figure, flush=True)
                    missed |= not figure.met
    except (Invalid, LastgoodError) as error:
        print(f"  could not be measured: {error}", flush=True)
        return 3
    return int(missed)


def main() -> int:
    parser = argparse.ArgumentParser("python -m benchmarks", description=__doc__)
    parser.add_argument("names", nargs="*", metavar="NAME", help=", ".join(BENCHMARKS))
    names = parser.parse_args().names or BENCHMARKS
    if unknown := [name for name in names if name not in BENCHMARKS]:
        parser.error(f"no benchmark {unknown[0]!r}; there are {', '.join(BENCHMARKS)}")
    _, most = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (min(most, 1 << 16), most))
    gc.disable()  # A pause in this process would be measured as the gateway's.
    return max(uvloop.run(measure(name)) for name in names)


if __name__ == "__main__":
    sys.exit(main())
