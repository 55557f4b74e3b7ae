"""How long each of the console's pages takes, on a service with a long past and many slices."""

import asyncio
import itertools
import json
import re
import secrets
import sys
import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

import aiohttp
from lastgood.core.background import background
from lastgood.runtime.child import stop

from . import traffic
from .cluster import Cluster, url
from .figures import Figure, Invalid, percentile
from .processes import listening
from .traffic import BASELINE, CANDIDATE, SERVICE

SLICES, ROLLOUTS, ROWS, LOADS = 200, 1_000, 100_000, 20
_EVIDENCE, _RATE = 20_000, 50
"""Requests before the pages are loaded, and each second while they are."""
_TENANTS = [f"t{n}" for n in range(SLICES)]
_HOME = f"/services/{SERVICE}"
_TEXT = "please summarise the attached invoice and explain why our deployment failed " * 3


async def run() -> AsyncIterator[Figure]:
    async with furnished() as (cluster, pages), _signed_in(cluster) as browser:
        await _restart_console(cluster)
        async with background(_send(cluster, None, pause=1 / _RATE)):
            for name, path in pages.items():
                first, *rest = [await _load(browser, path) for _ in range(1 + LOADS)]
                yield Figure(f"{name}: first load", first, "ms")
                yield Figure(f"{name}: median", percentile(rest, 50), "ms")
                yield Figure(f"{name}: slowest of {LOADS}", max(rest), "ms", at_most=200)
        await cluster.running()


@asynccontextmanager
async def furnished() -> AsyncIterator[tuple[Cluster, dict[str, str]]]:
    """A cluster with all that the pages show, and their paths."""
    async with Cluster(None) as cluster:
        cluster.env["LASTGOOD_GATE_KEY"] = secrets.token_hex()
        await _restart_console(cluster)
        await _make_history(cluster)
        gate_run, job = await _run_gates(cluster)
        await cluster.start_rollout()
        await asyncio.gather(*(_send(cluster, _EVIDENCE // 8, start=n) for n in range(8)))
        checks = (await cluster.counted(_EVIDENCE)).checks
        if len({row.slice for row in checks if row.n}) <= SLICES:
            raise Invalid(f"fewer than {SLICES} slices have evidence")
        yield cluster, _pages(gate_run, job)


def _pages(gate_run: str, job: str) -> dict[str, str]:
    return {
        "services": "/",
        "rollout": _HOME,
        "rollout, every slice": f"{_HOME}?every=1",
        "review": f"{_HOME}/review",
        "audit trail": f"{_HOME}/audit",
        "gate runs": f"{_HOME}/runs",
        "a run": f"{_HOME}/runs/{gate_run}",
        "a run, all slices, last rows": f"{_HOME}/runs/{gate_run}?every=1&start={ROWS - 50}",
        "a job": job,
        "releases": f"{_HOME}/releases",
        "a release": f"{_HOME}/releases/{CANDIDATE}",
        "datasets": "/datasets",
        "a dataset": "/datasets/golden",
        "a dataset, filtered, last rows": f"/datasets/golden?status=active&start={ROWS}",
        "the upload form": "/datasets/new/upload",
    }


async def _make_history(cluster: Cluster) -> None:
    """Each past rollout is of a release of its own."""
    upstream, past = url(await cluster.upstream()), [f"old-{n}" for n in range(ROLLOUTS)]
    policy = traffic.policy(
        slices={"tenant": {"from": "header:X-Tenant", "values": _TENANTS}},
        gate={"required": False},
    )
    names = BASELINE, *past, CANDIDATE
    await cluster.apply(
        policy, [{"manifest": traffic.manifest(n, upstream, upstream)} for n in names]
    )
    await cluster.post("adopt", release=BASELINE)
    for name in past:
        await cluster.post("rollout", "start", release=name)
        await cluster.post("rollout", "abort")


async def _run_gates(cluster: Cluster) -> tuple[str, str]:
    """The id of a run on the whole dataset, and the page of the job that made it."""
    with (file := cluster.folder / "golden.jsonl").open("w") as lines:
        for n in range(ROWS):
            row = {"input": f"{n} {_TEXT}", "reference": "allow" if n % 11 else "block"}
            slices = {"tenant": _TENANTS[n % SLICES], "language": "en" if n % 20 else "ja"}
            print(json.dumps(row | {"slices": slices}), file=lines)
    command = sys.executable, "-m", "lastgood", "dataset", "import", str(file)
    importing = await asyncio.create_subprocess_exec(
        *command, env=cluster.env, stdout=asyncio.subprocess.DEVNULL
    )
    if await importing.wait():
        raise Invalid("the dataset could not be imported")
    async with _signed_in(cluster) as browser:
        csrf = re.findall(r'name="csrf" value="(\w+)"', await _text(browser, "/"))[0]
        form = {"csrf": csrf, "release": CANDIDATE, "dataset": "golden"}
        async with browser.post(f"{_HOME}/runs", data=form) as response:
            job = response.url.path
        while "Cancel the job" in (page := await _text(browser, job)):
            await asyncio.sleep(0.5)
        if not (found := re.search(r'/runs/([\w-]+)"', page)):
            raise Invalid("the gate did not run")
        if f"of {ROWS:,} rows" not in await _text(browser, f"{_HOME}/runs/{found[1]}"):
            raise Invalid(f"the run does not have {ROWS:,} rows")
    return found[1], job


async def _send(cluster: Cluster, n: int | None, start: int = 0, pause: float = 0) -> None:
    """Requests from new users of each tenant in turn: so many, or with no end."""
    body = {"messages": [{"role": "user", "content": _TEXT}]}
    async with aiohttp.ClientSession(url(cluster.ports["gateway"])) as client:
        for i in itertools.islice(itertools.count(), n):
            headers = {"X-User-Id": secrets.token_hex(8), "X-Tenant": _TENANTS[i % SLICES]}
            path = f"{traffic.ROUTE}?case={start + i // SLICES:03}"
            async with client.post(path, json=body, headers=headers) as response:
                await response.read()
            await asyncio.sleep(pause)


async def _restart_console(cluster: Cluster) -> None:
    """It then has the cluster's latest settings, and nothing in its caches."""
    stop([console := cluster.services["console"]])
    console.start()
    await listening(console, cluster.ports["console"])
    async with aiohttp.ClientSession(url(cluster.ports["console"])) as client:
        await _text(client, "/readyz")


@asynccontextmanager
async def _signed_in(cluster: Cluster) -> AsyncIterator[aiohttp.ClientSession]:
    jar = aiohttp.CookieJar(unsafe=True)
    async with aiohttp.ClientSession(url(cluster.ports["console"]), cookie_jar=jar) as browser:
        await browser.post("/sign-in", data={"token": cluster.token}, allow_redirects=False)
        yield browser


async def _text(browser: aiohttp.ClientSession, path: str) -> str:
    async with browser.get(path, allow_redirects=False) as response:
        if response.status != 200:
            raise Invalid(f"{path} answered {response.status}")
        return await response.text()


async def _load(browser: aiohttp.ClientSession, path: str) -> float:
    """Milliseconds, to the last byte."""
    await asyncio.sleep(0.1)
    began = time.perf_counter()
    await _text(browser, path)
    return 1_000 * (time.perf_counter() - began)
