"""Programs that are installed once, into the user's cache folder."""

import fcntl
from collections.abc import Callable
from pathlib import Path

import platformdirs


def installed(name: str, install: Callable[[Path], None]) -> Path:
    """Processes that ask together wait for one install, and one that was cut short is redone."""
    home = platformdirs.user_cache_path("lastgood") / name
    home.mkdir(parents=True, exist_ok=True)
    with (home.parent / f"{name}.lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not (home / "complete").exists():
            install(home)
            (home / "complete").touch()
    return home
