"""Finds a Redis server to embed, installing Valkey if the machine has none."""

import re
import shutil
import subprocess
import sys
from pathlib import Path

from ..core.errors import Unavailable
from .cache import installed

VERSION = "9.1.0"


def executable() -> str:
    for name in ("valkey-server", "redis-server"):
        if (found := shutil.which(name)) and _major_version(found) >= 7:
            return found
    return str(installed(f"valkey-{VERSION}", _install) / "bin" / "valkey-server")


def _major_version(server: str) -> int:
    banner = subprocess.run([server, "--version"], capture_output=True, text=True).stdout
    return int(match[1]) if (match := re.search(r"v=(\d+)", banner)) else 0


def _install(prefix: Path) -> None:
    from . import conda  # Large, and needed only once.

    print(f"Installing Valkey {VERSION} from conda-forge into {prefix}", file=sys.stderr)
    try:
        conda.install(prefix, f"valkey-server =={VERSION}")
    except Unavailable as error:
        raise Unavailable(
            f"{error}; put valkey-server or redis-server 7+ on PATH, or set LASTGOOD_REDIS_URL"
        ) from None
