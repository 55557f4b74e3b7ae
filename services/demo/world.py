"""What surrounds lastgood in the demo: the guards and their users, on a thread of their own."""

import asyncio
from collections.abc import Iterator
from contextlib import contextmanager
from importlib.resources import files
from pathlib import Path
from threading import Thread

from aiohttp import web
from yarl import URL

from ..core.files.loader import load
from ..core.model.bundle import Bundle
from ..core.model.manifest import Release
from ..runtime.listener import listen, url_of
from . import guards
from .traffic import Traffic

_GUARDS = {9041: guards.keywords, 9042: guards.scorer}
"""By the port that the example manifests give them. The demo moves each to a free one."""


class World:
    def __init__(self) -> None:
        self._loop = asyncio.new_event_loop()
        self._listeners = {port: listen("127.0.0.1", 0) for port in _GUARDS}

    def bundle(self) -> Bundle:
        folders = (files(f"lastgood.{name}") / "guard.yaml" for name in ("policies", "manifests"))
        examples = load(Path(str(file)) for file in folders)
        return Bundle(
            policies=examples.policies, releases=tuple(map(self._moved, examples.releases))
        )

    def _moved(self, release: Release) -> Release:
        base = url_of(self._listeners[URL(release.manifest.upstream).port or 0])
        addresses = {"upstream": base, "shadow_upstream": f"{base}/shadow"}
        return release.model_copy(
            update={"manifest": release.manifest.model_copy(update=addresses)}
        )

    @contextmanager
    def alive(self, traffic: Traffic) -> Iterator[None]:
        task = self._loop.create_task(self._run(traffic))
        thread = Thread(target=self._loop.run_until_complete, args=(asyncio.wait([task]),))
        thread.start()
        try:
            yield
        finally:
            self._loop.call_soon_threadsafe(task.cancel)
            thread.join()
            self._loop.close()

    async def _run(self, traffic: Traffic) -> None:
        runners = [web.AppRunner(guards.application(g), access_log=None) for g in _GUARDS.values()]
        try:
            for runner, listener in zip(runners, self._listeners.values(), strict=True):
                await runner.setup()
                await web.SockSite(runner, listener, backlog=4096).start()
            await traffic.run()
        finally:
            for runner in runners:
                await runner.cleanup()
