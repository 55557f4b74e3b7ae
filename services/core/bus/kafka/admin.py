"""kafka-python's admin client. As shipped, each try to reach a broker that is away leaks."""

import socket
from typing import Any

from kafka import KafkaAdminClient
from kafka.errors import KafkaError
from kafka.net import KafkaNetSocket


class Admin(KafkaAdminClient):  # type: ignore[misc]
    def __init__(self, **options: Any) -> None:
        """The client starts a thread, and abandons it and its sockets if no broker answers."""
        try:
            super().__init__(**options)
        except BaseException:
            if hasattr(self, "_net"):
                self._closed = False
                self.close()
            raise


async def _connect_or_close(self: Any, net: Any, sock: socket.socket, *args: Any, **kw: Any) -> Any:
    """A refused socket is left to the garbage collector, which our services rarely run."""
    try:
        return await _connect(self, net, sock, *args, **kw)
    except KafkaError:
        sock.close()
        raise


# There is no option for this, and it mends the producer too.
_connect, KafkaNetSocket.sock_connect = KafkaNetSocket.sock_connect, _connect_or_close
