"""Starts three rollouts, and reports what lastgood makes of each. It decides nothing itself."""

import os
import time
from contextlib import ExitStack
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from ..console.client import Client
from ..core.errors import Unavailable
from ..core.words import count, percent
from ..runtime.data_dir import DataDir
from ..runtime.local_kafka import LocalKafka
from ..runtime.stack import Stack, running
from .traffic import RATE, Traffic
from .world import World

_SERVICE, _FIRST = "guard", "guard-1"
_CANDIDATES = {
    "guard-2": "replaces the keyword list with a scorer",
    "guard-3": "matches whole words, to raise fewer false alarms",
    "guard-4": "adds an audit log, which shadow calls never write to",
}
_PATIENCE = 120


def tell(keep: bool, on_kafka: bool) -> None:
    world = World()
    with ExitStack() as cleanup:
        data = DataDir(Path(cleanup.enter_context(TemporaryDirectory(prefix="lastgood-demo-"))))
        # Whatever the environment points at, the demo must not write there.
        settings = {name: "" for name in os.environ if name.startswith("LASTGOOD_")}
        if on_kafka:
            kafka = cleanup.enter_context(LocalKafka(data.path / "kafka"))
            settings["LASTGOOD_KAFKA_BROKERS"] = kafka.address
            print(f"Apache Kafka is listening on {kafka.address}.")
        stack = cleanup.enter_context(running(data, settings=settings, log_to=data.path / "log"))
        client = Client(stack.console_url, stack.token, "demo")
        client.post("apply", **world.bundle().model_dump(mode="json", exclude_unset=True))
        client.post("services", _SERVICE, "adopt", release=_FIRST)
        traffic = Traffic(f"{stack.gateway_url}/{_SERVICE}/v1/check")
        cleanup.enter_context(world.alive(traffic))

        print(
            f"Watch it at {stack.console_url}/sign-in?next=/services/{_SERVICE}#token={stack.token}"
        )
        print(f"{_FIRST} is stable, and answers {RATE} requests a second.")
        endings = {name: _roll_out(client, name) for name in _CANDIDATES}
        print("\nAs the users saw it:")
        for name, ending in endings.items():
            reached = count(len(traffic.users[name]), "user")
            failed = count(traffic.failures[name], "failed request")
            print(f"  {name}  reached {reached}, with {failed}; {ending}", flush=True)
        if keep:
            _linger(stack, data)


def _roll_out(client: Client, release: str) -> str:
    print(f"\n{release} {_CANDIDATES[release]}.")
    began = time.monotonic()
    told = {decision["id"] for decision in client.get("services", _SERVICE, "history")}
    client.post("services", _SERVICE, "rollout", "start", release=release)
    while time.monotonic() - began < _PATIENCE:
        for decision in client.get("services", _SERVICE, "history"):
            if decision["id"] in told:
                continue
            told.add(decision["id"])
            print(f"  {time.monotonic() - began:4.1f} s  {decision['message']}", flush=True)
            if decision["action"] == "promote":
                return "promoted"
            if decision["action"] == "verify":
                _compare_with_overall(client.get("services", _SERVICE)["checks"])
                return f"rolled back, and {decision['message'].partition(': ')[2]}"
        time.sleep(0.1)
    status = client.get("services", _SERVICE)
    raise Unavailable(f"{release} is undecided: {status['hold'] or status['waiting_for']}")


def _compare_with_overall(checks: list[dict[str, Any]]) -> None:
    breached = {row["check"] for row in checks if row["result"] == "breach"}
    for row in checks:
        if row["slice"] == "all" and row["check"] in breached and row["estimate"] < row["limit"]:
            print(f"          over all traffic, {row['check']} was only {percent(row['estimate'])}")


def _linger(stack: Stack, data: DataDir) -> None:
    print(
        f"\nStill running at {stack.gateway_url}/{_SERVICE}/v1/check, until Ctrl-C. Try:\n"
        f"  export LASTGOOD_DATA_DIR={data.path}\n"
        f"  lastgood status {_SERVICE} --watch\n"
        f"  lastgood kill {_SERVICE} guard-2 --reason 'just looking'",
        flush=True,
    )
    while True:
        time.sleep(0.2)
        stack.revive()
