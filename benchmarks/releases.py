"""How fast a console lists a long past, and how long that holds up the loop that serves kills."""

import asyncio
import gc
import time
from collections.abc import AsyncIterator
from datetime import UTC, datetime
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

import aiohttp
from lastgood.console import service as console
from lastgood.core.background import background
from lastgood.core.bus.seal import Seal, new_key
from lastgood.core.bus.streams import StreamBus
from lastgood.core.model.audit import Action, Decision
from lastgood.core.model.manifest import Release
from lastgood.core.model.policy import Policy
from lastgood.core.model.report import Comparison, Pins, Report, SliceResult
from lastgood.core.store import Store, keys
from lastgood.runtime.embedded import EmbeddedRedis
from lastgood.runtime.listener import listen, url_of

from .figures import Figure, Invalid

_ROLLOUTS, _STEPS, _SLICES, _ASKED = 1_000, 6, 200, 15
_COUNTS = {f"0|0|language=de|weakening:{n}": (n, n) for n in range(1_200)}
"""Some 50 kB in each breach's record."""
_TOKEN = "a-token-for-the-benchmark"


def _decision(action: Action, message: str = "", **fields: object) -> Decision:
    known = {"service": "guard", "action": action, "actor": "benchmark", "message": message}
    return Decision.model_validate(known | fields)


async def _fill(store: Store) -> None:
    """Ten decisions for each release, which has a 10 kB prompt and a report, and is killed."""
    policy = Policy.model_validate(
        {
            "kind": "policy",
            "service": "guard",
            "routes": ["POST /"],
            "stages": [{"shadow": 100, "for": 0}],
        }
    )
    await store.catalog.register([(policy, _decision("apply"))])
    score = Comparison(n=500, baseline=0.9, candidate=0.95)
    slices = tuple(
        SliceResult(slice=f"s={n}", critical=False, score=score, lost=1, gained=2)
        for n in range(_SLICES)
    )
    for n in range(_ROLLOUTS):
        name = f"guard-{n}"
        manifest = {"kind": "manifest", "service": "guard", "release": name}
        manifest |= {"upstream": "http://127.0.0.1:1"}
        release = Release.model_validate(
            {
                "manifest": manifest | {"request": {"system_prompt": "p"}},
                "files": {"p": b"x" * 10_000},
            }
        )
        await store.catalog.register([(release, _decision("apply", release=name))])
        report = Report.model_construct(
            id=f"run-{n}",
            graded_at=datetime.now(UTC),
            dataset="golden",
            pins=Pins(dataset="0" * 64, policy="", rules="", graders={}, lastgood=""),
            scores={"score": score, "accuracy": score},
            slices=slices,
        )
        stored = f"0 {report.model_dump_json(exclude_unset=True)}"
        await store.redis.hset(keys.service("guard", "reports"), name, stored)
        about = {"release": name, "rollout": f"{n:016x}"}
        for decision in (
            _decision("gate", release=name),
            _decision("start", f"{name} started", baseline="guard-0", report=f"run-{n}", **about),
            *[_decision("step", f"{name} moved on", **about)] * _STEPS,
            _decision("kill", f"{name} rolled back: weakening is 41%", counts=_COUNTS, **about),
        ):
            await store.services.note(decision)


async def run() -> AsyncIterator[Figure]:
    pauses: list[float] = []

    async def tick() -> None:
        while True:
            began = time.monotonic()
            await asyncio.sleep(0.001)
            pauses.append(time.monotonic() - began)

    with TemporaryDirectory() as folder, EmbeddedRedis(Path(folder)) as redis:
        async with (
            Store.at(redis.url) as store,
            aiohttp.ClientSession(headers={"Authorization": f"Bearer {_TOKEN}"}) as http,
        ):
            await _fill(store)
            url = url_of(listener := listen("127.0.0.1", 0))

            async def ask(path: str, mark: bytes = b"", times: int = 0) -> float:
                began = time.monotonic()
                async with http.get(f"{url}/api/v1/services/guard/{path}") as response:
                    body = await response.read()
                if not response.ok or (mark and body.count(mark) != times):
                    raise Invalid(f"{path} answered {body[:200]!r}")
                return 1_000 * (time.monotonic() - began)

            served = console.run(store, StreamBus(store.redis), Seal([new_key()]), listener, _TOKEN)
            async with background(served, tick()):
                await ask("history?limit=1")
                gc.freeze()  # As a console does, once it has started.
                pauses.clear()
                asked = ("releases", b'"golden"', _ROLLOUTS), ("rollouts", b'"rolled_back"', 50)
                yield Figure("releases, reading the whole trail", await ask(*asked[0]), "ms")
                for question in asked:
                    times = []
                    for _ in range(_ASKED):
                        await store.services.note(_decision("drill"))
                        times.append(await ask(*question))
                    yield Figure(f"{question[0]}, median", median(times), "ms", at_most=200)
                    yield Figure(f"{question[0]}, slowest", max(times), "ms", at_most=200)
                yield Figure("releases: the loop's longest pause", 1_000 * max(pauses), "ms")
