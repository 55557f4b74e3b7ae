"""A real Apache Kafka broker on loopback, for trials and tests, from the Apache project's jars."""

import shutil
import socket
import subprocess
import sys
import time
import uuid
from base64 import urlsafe_b64encode
from collections.abc import Mapping, Sequence
from pathlib import Path

from ..core.errors import Unavailable
from .cache import installed
from .child import Child, Server
from .listener import listen

VERSION = "4.4.0"

_POM = f"""<project>
  <modelVersion>4.0.0</modelVersion>
  <groupId>lastgood</groupId><artifactId>broker</artifactId><version>1</version>
  <dependencies><dependency>
    <groupId>org.apache.kafka</groupId><artifactId>kafka_2.13</artifactId><version>{VERSION}</version>
  </dependency></dependencies>
</project>"""
_COPY = "org.apache.maven.plugins:maven-dependency-plugin:3.8.1:copy-dependencies"
_STARTUP_SECONDS = 90


def jars() -> Path:
    """The folder of the broker's jars, which Maven resolves once into the user's cache."""
    if not shutil.which("java"):
        raise Unavailable("a local Kafka needs Java 17 or newer on PATH")
    return installed(f"kafka-{VERSION}", _fetch) / "jars"


def _fetch(home: Path) -> None:
    if not shutil.which("mvn"):
        raise Unavailable("a local Kafka needs Maven (mvn) on PATH, to fetch its jars once")
    print(f"Fetching Apache Kafka {VERSION} with Maven into {home}", file=sys.stderr)
    (home / "pom.xml").write_text(_POM)
    command = ["mvn", "--batch-mode", "--quiet", _COPY, "-DoutputDirectory=jars"]
    maven = subprocess.run(command, cwd=home, capture_output=True, text=True)
    if maven.returncode:
        raise Unavailable(f"Maven could not fetch Kafka: {maven.stdout[:500]}")


def free_ports(n: int) -> list[int]:
    """Each is left in TIME_WAIT, so that for a minute only a server that asks for it gets it."""
    ports = []
    for _ in range(n):
        with listen("127.0.0.1", 0) as server, socket.create_connection(server.getsockname()):
            server.accept()[0].close()
            ports.append(server.getsockname()[1])
    return ports


class LocalKafka(Server):
    """One process that is both broker and KRaft controller."""

    def __init__(
        self,
        folder: Path,
        listeners: Sequence[str] = (),
        properties: Mapping[str, str] | None = None,
        format_options: Sequence[str] = (),
    ) -> None:
        """`listeners` names security protocols to listen with, besides PLAINTEXT."""
        names = ["PLAINTEXT", *listeners, "CONTROLLER"]
        self.ports = dict(zip(names, free_ports(len(names)), strict=True))
        self.address = f"127.0.0.1:{self.ports['PLAINTEXT']}"
        self.folder = folder
        folder.mkdir(parents=True, exist_ok=True)
        file = folder / "server.properties"
        settings = {**self._properties(), **(properties or {})}
        file.write_text("".join(f"{name}={value}\n" for name, value in settings.items()))
        # The quick compiler and the simple collector halve the time to start on a small machine.
        java = [
            "java",
            "-Xmx512m",
            "-XX:TieredStopAtLevel=1",
            "-XX:+UseSerialGC",
            "-cp",
            f"{jars()}/*",
        ]
        cluster = urlsafe_b64encode(uuid.uuid4().bytes).decode().rstrip("=")
        command = [*java, "kafka.tools.StorageTool", "format", f"--cluster-id={cluster}"]
        done = subprocess.run(
            [*command, "-c", file, *format_options], capture_output=True, text=True
        )
        if done.returncode:
            raise Unavailable(f"Kafka could not format its storage: {done.stderr[-500:]}")
        self.child = Child("kafka", [*java, "kafka.Kafka", str(file)], log=folder / "server.log")

    def __exit__(self, *_: object) -> None:
        self.child.process.kill()  # Its data is thrown away, so a clean stop would only be slower.
        self.child.process.wait()

    def wait_until_ready(self) -> None:
        deadline = time.monotonic() + _STARTUP_SECONDS
        while self.child.alive and time.monotonic() < deadline:
            with socket.socket() as probe:
                if probe.connect_ex(("127.0.0.1", self.ports["PLAINTEXT"])) == 0:
                    return
            time.sleep(0.05)
        raise Unavailable(f"Kafka did not start: {(self.folder / 'server.log').read_text()[-500:]}")

    def _properties(self) -> dict[str, str]:
        listeners = [f"{name}://127.0.0.1:{port}" for name, port in self.ports.items()]
        return {
            "process.roles": "broker,controller",
            "node.id": "1",
            "log.dirs": str(self.folder / "data"),
            "listeners": ",".join(listeners),
            "advertised.listeners": ",".join(listeners),
            "listener.security.protocol.map": ",".join(
                f"{name}:{name.replace('CONTROLLER', 'PLAINTEXT')}" for name in self.ports
            ),
            "controller.listener.names": "CONTROLLER",
            "controller.quorum.voters": f"1@127.0.0.1:{self.ports['CONTROLLER']}",
            "auto.create.topics.enable": "false",
            "offsets.topic.replication.factor": "1",
            "offsets.topic.num.partitions": "1",
            "group.initial.rebalance.delay.ms": "0",
            "broker.session.timeout.ms": "4000",
            "broker.heartbeat.interval.ms": "500",
            "log.cleaner.dedupe.buffer.size": str(4 << 20),
        }
