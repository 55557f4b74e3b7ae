"""wrk: a fixed number of connections, each sending as fast as it is answered."""

import asyncio
import shutil
from pathlib import Path
from typing import NamedTuple

from .cluster import url
from .figures import Invalid
from .traffic import Requests

_SCRIPT = Path(__file__).with_suffix(".lua")


class Run(NamedTuple):
    requests: int
    seconds: float
    median_ms: float


class Wrk:
    def __init__(self, folder: Path, size: int) -> None:
        if not shutil.which("wrk"):
            raise Invalid("wrk is not installed")
        self._file, requests = folder / f"requests-{size}", Requests(size)
        self._file.write_bytes(b"\0".join(requests.draw() for _ in range(20_000_000 // size)))

    async def run(self, port: int, connections: int, seconds: int) -> Run:
        options = f"-t1 -c{connections} -d{seconds}s --timeout=30s".split()
        process = await asyncio.create_subprocess_exec(
            "wrk", *options, "-s", _SCRIPT, url(port), self._file, stdout=asyncio.subprocess.PIPE
        )
        output, _ = await process.communicate()
        if process.returncode:
            raise Invalid(f"wrk exited with {process.returncode}")
        requests, microseconds, median, failures = map(int, output.splitlines()[-1].split())
        if failures:
            raise Invalid(f"{failures:,} of {requests:,} requests to port {port} failed")
        return Run(requests, microseconds / 1e6, median / 1e3)
