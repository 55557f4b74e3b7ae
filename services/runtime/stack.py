"""Every service as a child process, on the embedded Redis unless one is configured."""

import os
import secrets
import socket
import sys
import tempfile
import time
import urllib.request
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from pathlib import Path

from ..core.bus.seal import Seal, new_key
from ..core.errors import Unavailable
from .child import Child, revive, stop
from .data_dir import DataDir, new_client_key
from .embedded import EmbeddedRedis
from .listener import listen, url_of
from .settings import Settings

_STARTUP_SECONDS = 60


@dataclass(frozen=True)
class Stack:
    gateway_url: str
    console_url: str
    token: str = field(repr=False)
    children: list[Child]

    def revive(self) -> None:
        revive(self.children)


@contextmanager
def running(
    data: DataDir,
    *,
    host: str = "127.0.0.1",
    gateway_port: int = 0,
    console_port: int = 0,
    only: str | None = None,
    workers: int = 1,
    settings: Mapping[str, str] = {},
    log_to: Path | None = None,
) -> Iterator[Stack]:
    with ExitStack() as cleanup:
        lock = cleanup.enter_context(data.locked())
        gateway = cleanup.enter_context(listen(host, gateway_port))
        console = cleanup.enter_context(listen(host, console_port))
        env = {name: value for name, value in {**os.environ, **settings}.items() if value}
        env["LASTGOOD_DATA_DIR"] = str(data.path)
        env.setdefault("LASTGOOD_URL", url_of(console))  # For the links in alerts.
        for name, generate in (
            ("token", secrets.token_urlsafe),
            ("seal_key", new_key),
            ("client_keys", new_client_key),
            ("gate_key", secrets.token_hex),
        ):
            if (variable := f"LASTGOOD_{name.upper()}") not in env:
                env[variable] = data.secret(name, generate)
        # Bad settings are refused once, here, and not by every child.
        Seal(env["LASTGOOD_SEAL_KEY"].split(","))
        if not settings:
            Settings.read()
        children = []
        if "LASTGOOD_REDIS_URL" not in env:
            redis = cleanup.enter_context(EmbeddedRedis(data.path / "redis", [lock]))
            env["LASTGOOD_REDIS_URL"] = redis.url
            children.append(redis.child)
        shared = Path(
            cleanup.enter_context(tempfile.TemporaryDirectory(prefix="lastgood-metrics-"))
        )

        def start(service: str, listener: socket.socket | None = None, *options: str) -> Child:
            descriptors = [listener.fileno()] if listener else []
            command = [sys.executable, "-m", "lastgood", "serve", service, *options]
            command += [f"--fd={descriptor}" for descriptor in descriptors]
            # A page shows the folders inside its own, so the console's has every service's metrics.
            folder = shared if service == "console" else shared / service
            folder.mkdir(exist_ok=True)
            own = env | {"PROMETHEUS_MULTIPROC_DIR": str(folder)}
            return Child(service, command, env=own, descriptors=descriptors, log=log_to)

        def tier(*started: Child) -> None:
            cleanup.callback(stop, started)
            children.extend(started)

        # They stop in the opposite order, so that each can hand on what it holds.
        tier(start("canary"), start("rollback"), start("console", console))
        tier(start("shadow"))
        tier(
            start(
                "gateway", gateway, f"--workers={workers}", *([f"--service={only}"] if only else [])
            )
        )
        stack = Stack(url_of(gateway), url_of(console), env["LASTGOOD_TOKEN"], children)
        for page in (f"{stack.console_url}/readyz", f"{stack.gateway_url}/_lastgood/healthz"):
            _wait_for(page, children)
        data.write("url", stack.console_url)
        yield stack


def _wait_for(page: str, children: list[Child]) -> None:
    direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    deadline = time.monotonic() + _STARTUP_SECONDS
    while True:
        if dead := [child.name for child in children if not child.alive]:
            raise Unavailable(f"{dead[0]} exited while starting; its log says why")
        try:
            with direct.open(page, timeout=0.5):
                return
        except OSError as error:
            if getattr(error, "code", None) == 503:
                raise Unavailable("the Redis at LASTGOOD_REDIS_URL cannot be reached") from None
            if time.monotonic() > deadline:
                raise Unavailable(f"{page} did not answer: {error}") from None
            time.sleep(0.05)
