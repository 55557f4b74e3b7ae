"""demo, up and serve: the commands that run services. Each imports them only when called."""

import os
import signal
import time
from contextlib import suppress
from pathlib import Path
from typing import Annotated, Literal

from cyclopts import Parameter, validators

from ..core.whereabouts import data_path
from .connect import console
from .output import mention, tell

Host = Annotated[str, Parameter(help="The address to listen on.")]
Only = Annotated[
    str | None,
    Parameter(name="--service", help="Serve this one service at the gateway's root."),
]
Workers = Annotated[
    int,
    Parameter(
        validator=validators.Number(gte=1, lte=256), help="Gateway processes on the one port."
    ),
]
_PORTS = {"gateway": 8080, "console": 8700}


def demo(*, keep: bool = False, kafka: bool = False) -> None:
    """Watch one good release ship and two bad ones get stopped. Needs no set-up.

    Parameters
    ----------
    keep
        Leave everything running afterwards, until Ctrl-C.
    kafka
        Run it on a local Apache Kafka broker, which needs Java and Maven.
    """
    from ..demo.story import tell

    _stop_on_signals()
    tell(keep, kafka)


def up(
    *paths: Path,
    gateway_port: int = _PORTS["gateway"],
    console_port: int = _PORTS["console"],
    host: Host = "127.0.0.1",
    only: Only = None,
    workers: Workers = 1,
) -> None:
    """Run every service in the foreground, until Ctrl-C.

    Parameters
    ----------
    paths
        Policies and manifests to apply, or folders of them.
    """
    from dataclasses import replace

    from ..core.files.loader import load
    from ..ops import credentials
    from ..runtime import logs
    from ..runtime.data_dir import DataDir
    from ..runtime.stack import running

    logs.configure("up")
    bundle = load(paths)
    _stop_on_signals()
    with (
        suppress(KeyboardInterrupt),
        running(
            DataDir(),
            host=host,
            gateway_port=gateway_port,
            console_port=console_port,
            only=only,
            workers=workers,
        ) as stack,
    ):
        client = replace(console(), url=stack.console_url)
        if paths:
            applied = client.post("apply", **bundle.model_dump(mode="json", exclude_unset=True))
            tell(applied["message"])
        for lack in credentials.unset(bundle.releases):
            mention(f"{lack}; it can serve nobody until you export that and start `up` again")
        for status in client.get("services"):
            if not status["stable"]:
                print(f"{status['service']} needs `lastgood adopt {status['service']} RELEASE`")
        token = "LASTGOOD_TOKEN" if os.environ.get("LASTGOOD_TOKEN") else data_path() / "token"
        print(f"gateway  {stack.gateway_url}/{'' if only else 'SERVICE/'}")
        print(
            f"console  {stack.console_url}  (sign in with {token})\nready; Ctrl-C stops everything",
            flush=True,
        )
        while True:
            time.sleep(0.2)
            stack.revive()


def serve(
    name: Literal["gateway", "shadow", "canary", "rollback", "console"],
    /,
    *,
    host: Host = "127.0.0.1",
    port: int | None = None,
    only: Only = None,
    workers: Workers = 1,
    fd: Annotated[int | None, Parameter(show=False)] = None,
) -> None:
    """Run one service. Start as many of each as you need.

    Parameters
    ----------
    port
        By default 8080 for the gateway and 8700 for the console. Given one, the other
        services answer GET /healthz, /readyz and /metrics on it.
    """
    import socket

    from ..runtime import logs
    from ..runtime.listener import listen
    from ..runtime.workers import run as run_workers

    logs.configure(name)
    port = _PORTS.get(name) if port is None else port
    listener = socket.socket(fileno=fd) if fd is not None else None
    if not listener and port is not None:
        listener = listen(host, port)
    if name == "gateway" and listener and workers > 1:
        _stop_on_signals()
        run_workers(workers, listener, only)
    else:
        from ..runtime.serve import serve

        serve(name, listener, only)


def _stop_on_signals() -> None:
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        signal.signal(number, signal.default_int_handler)
