"""The on-call's commands, as whole processes."""

import json
import signal
import socket
from functools import partial

import pytest

from ..support.documents import canary
from ..support.processes import lastgood, up
from ..support.system import TOKEN
from ..support.upstream import Upstream


async def test_kill_and_drill_print_their_proof(system):
    await system.start("console")
    await system.service(stages=canary(50), smoke=[{"body": {}}])
    await system.roll_out("v2")
    run = partial(lastgood, env={"LASTGOOD_URL": system.urls["console"], "LASTGOOD_TOKEN": TOKEN})

    drilled, killed = await run("drill", "guard"), await run("kill", "guard", "--reason", "paged")

    assert drilled.out.startswith("the drill from v2 back to v1 passed: 1 gateway switched")
    for result in (drilled, killed):
        assert result.code == 0
        assert [line.split()[0] for line in result.out.splitlines()[1:]] == [
            "manifest",
            "gateway",
            "smoke",
        ]
    assert "had already switched" in (await run("kill", "guard", "--reason", "again")).out


@pytest.fixture
def dead_console():
    with socket.socket() as reserved:
        reserved.bind(("127.0.0.1", 0))
        yield f"http://127.0.0.1:{reserved.getsockname()[1]}"


async def test_a_direct_kill_needs_nothing_but_redis(idle_system, dead_console, tmp_path):
    system = idle_system
    await system.start("gateway")
    await system.service(stages=canary(100))
    await system.roll_out("v2")
    env = {"LASTGOOD_URL": dead_console, "LASTGOOD_REDIS_URL": system.redis.url}
    kill = partial(
        lastgood, "kill", "guard", "--reason=paged", "--actor=ann", cwd=tmp_path, env=env
    )

    refused, direct = await kill(), await kill("--direct", "--json")

    assert (refused.code, direct.code) == (3, 0)
    assert "With --direct" in refused.err
    assert len(json.loads(direct.out)["gateways"]["confirmed"]) == 1
    assert (await system.status()).reason == "v2 killed by ann (direct): paged"
    assert await system.who_serves(3) == {"v1": 3}


@pytest.mark.parametrize(
    "command", [("kill", "guard", "--reason=paged", "--direct"), ("export", "state.gz")]
)
async def test_a_leftover_folder_is_not_taken_for_the_consoles(dead_console, tmp_path, command):
    (tmp_path / ".lastgood/redis").mkdir(parents=True)
    (tmp_path / ".lastgood/url").write_text("http://127.0.0.1:8700\n")

    result = await lastgood(*command, cwd=tmp_path, env={"LASTGOOD_URL": dead_console})

    assert result.code == 2
    assert "LASTGOOD_URL is not the console of" in result.err


@pytest.mark.slow
async def test_the_embedded_redis_is_exported_while_up_runs_and_killed_in_once_it_has_died(
    tmp_path,
):
    run, moved = partial(lastgood, cwd=tmp_path), {"LASTGOOD_DATA_DIR": "moved"}
    async with Upstream() as upstream:
        await run("init", "guard", "--upstream", upstream.url)
        first = (tmp_path / "guard/guard-1.yaml").read_text()
        (tmp_path / "guard/guard-2.yaml").write_text(first.replace("guard-1", "guard-2"))
        async with up(tmp_path, "guard") as running:
            await run("adopt", "guard", "guard-1")
            await run("rollout", "start", "guard", "guard-2")
            assert (await run("export", "state.gz")).out == "exported 1 service to state.gz\n"
            await running.end(signal.SIGKILL)

        kill = partial(run, "kill", "guard", "--reason=paged", "--direct")
        its_own = {"LASTGOOD_URL": running.url("console")}
        assert (await kill(env=its_own)).out.startswith("guard-2 killed; guard-1 is stable")
        assert (await kill()).out.startswith("guard-2 was already killed")
        assert "set LASTGOOD_REDIS_URL" in (await kill(env=moved)).err
        assert "guard: its rollout is held" in (await run("restore", "state.gz", env=moved)).out


async def test_kill_imports_nothing_heavy(dead_console):
    env = {"PYTHONPROFILEIMPORTTIME": "1", "LASTGOOD_URL": dead_console}

    result = await lastgood("kill", "guard", "--reason", "paged", env=env)

    loaded = {line.rpartition("|")[2].strip() for line in result.err.splitlines()}
    assert "lastgood.console.client" in loaded
    assert not {"faust", "kafka", "numpy", "pydantic", "aiohttp", "redis", "cyclopts"} & loaded
