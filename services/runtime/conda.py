"""Installs programs from conda-forge, without needing conda."""

import asyncio
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import rattler

from ..core.errors import Unavailable


def install(prefix: Path, *specs: str) -> None:
    try:
        with ThreadPoolExecutor() as thread:  # The caller may be inside an event loop.
            thread.submit(asyncio.run, _install(prefix, specs)).result()
    except Exception as error:  # rattler's errors share no base class.
        raise Unavailable(f"could not install {', '.join(specs)}: {error}") from None


async def _install(prefix: Path, specs: tuple[str, ...]) -> None:
    host = rattler.VirtualPackage.detect()
    packages = await rattler.solve(["conda-forge"], specs, virtual_packages=host)
    await rattler.install(packages, prefix, show_progress=False)
