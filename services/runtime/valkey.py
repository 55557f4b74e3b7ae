"""Finds a Redis server to embed, installing Valkey if the machine has none."""

import asyncio
import fcntl
import re
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import platformdirs

from ..core.errors import Unavailable

VERSION = "9.1.0"


def executable() -> str:
    for name in ("valkey-server", "redis-server"):
        if (found := shutil.which(name)) and _major_version(found) >= 7:
            return found
    prefix = platformdirs.user_cache_path("lastgood", ensure_exists=True) / f"valkey-{VERSION}"
    with (prefix.parent / "valkey.lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not (prefix / "complete").exists():
            print(f"Installing Valkey {VERSION} from conda-forge into {prefix}", file=sys.stderr)
            with ThreadPoolExecutor() as thread:  # The caller may be inside an event loop.
                thread.submit(asyncio.run, _install(prefix)).result()
            (prefix / "complete").touch()
    return str(prefix / "bin" / "valkey-server")


def _major_version(server: str) -> int:
    banner = subprocess.run([server, "--version"], capture_output=True, text=True).stdout
    return int(match[1]) if (match := re.search(r"v=(\d+)", banner)) else 0


async def _install(prefix: Path) -> None:
    import rattler

    try:
        packages = await rattler.solve(
            ["conda-forge"],
            [f"valkey-server =={VERSION}"],
            virtual_packages=rattler.VirtualPackage.detect(),
        )
        await rattler.install(packages, prefix, show_progress=False)
    except Exception as error:  # rattler's errors share no base class.
        raise Unavailable(
            f"could not install Valkey ({error}); put valkey-server or redis-server 7+ on PATH, "
            "or set LASTGOOD_REDIS_URL"
        ) from None
