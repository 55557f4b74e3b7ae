"""Several gateway processes that accept from one socket."""

import os
import socket
import sys
import tempfile
import time
from contextlib import suppress

from .child import Child, revive, stop


def run(n: int, listener: socket.socket, only: str | None) -> None:
    """Until interrupted, or until a worker refuses to start."""
    command = [sys.executable, "-m", "lastgood", "serve", "gateway", f"--fd={listener.fileno()}"]
    command += [f"--service={only}"] if only else []
    with tempfile.TemporaryDirectory(prefix="lastgood-metrics-") as shared:
        env = {"PROMETHEUS_MULTIPROC_DIR": shared, **os.environ}  # `up` names its own.
        workers = [
            Child("gateway", command, env=env, descriptors=[listener.fileno()]) for _ in range(n)
        ]
        try:
            with suppress(KeyboardInterrupt):
                while True:
                    time.sleep(0.2)
                    codes = [worker.process.poll() or 0 for worker in workers]
                    if min(codes) > 0:
                        sys.exit(codes[0])
                    revive(workers)
        finally:
            listener.close()
            stop(workers)
