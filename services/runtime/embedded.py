"""A real Redis server as a child process: private, on a unix socket, and durable."""

import tempfile
import time
from collections.abc import Sequence
from pathlib import Path

import redis

from ..core.errors import Unavailable
from . import valkey
from .child import Child, Server, stop

_OPTIONS = {
    "port": "0",
    "unixsocketperm": "700",
    "save": "",
    "appendonly": "yes",
    "appendfsync": "always",
    "maxmemory-policy": "noeviction",
    "loglevel": "warning",
}


def running_at(folder: Path) -> str | None:
    """The address of the server that is using this folder, if one is."""
    try:
        url = (folder / "url").read_text()
    except OSError:
        return None
    return url if _is_ready(url) else None


def _is_ready(url: str) -> bool:
    try:
        with redis.Redis.from_url(url) as client:
            client.dbsize()  # Unlike PING, this waits for the data to load.
    except redis.RedisError:
        return False
    return True


class EmbeddedRedis(Server):
    def __init__(self, folder: Path, descriptors: Sequence[int] = ()) -> None:
        folder.mkdir(exist_ok=True)
        server = valkey.executable()
        # A socket's path is limited to about 100 bytes, which the data folder's may exceed.
        self._sockets = tempfile.TemporaryDirectory(prefix="lastgood-", dir="/tmp")
        socket = f"{self._sockets.name}/redis.sock"
        self.url = f"unix://{socket}"
        (folder / "url").write_text(self.url)
        self._log = folder / "server.log"
        options = _OPTIONS | {"dir": str(folder), "unixsocket": socket}
        arguments = [part for name, value in options.items() for part in (f"--{name}", value)]
        self.child = Child("redis", [server, *arguments], descriptors=descriptors, log=self._log)

    def __exit__(self, *_: object) -> None:
        stop([self.child])
        self._sockets.cleanup()

    def wait_until_ready(self) -> None:
        while self.child.alive:
            if _is_ready(self.url):
                return
            time.sleep(0.01)
        last_words = "\n".join(self._log.read_text().splitlines()[-3:])
        raise Unavailable(f"the embedded Redis did not start; {self._log} ends:\n{last_words}")
