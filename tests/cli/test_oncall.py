"""The on-call's commands."""

import signal
from functools import partial

import pytest

from ..support.documents import canary
from ..support.processes import up
from ..support.upstream import Upstream


async def test_kill_and_drill_print_their_proof(run, idle_system):
    await idle_system.service(stages=canary(50), smoke=[{"body": {}}])
    await idle_system.roll_out("v2")

    drilled, killed = await run("drill", "guard"), await run("kill", "guard", "--reason", "paged")

    assert drilled.out.startswith("the drill from v2 back to v1 passed: 1 gateway switched")
    for result in (drilled, killed):
        labels = [line.split()[0] for line in result.out.splitlines()[1:]]
        assert (result.code, labels) == (0, ["manifest", "gateway", "smoke"])
    assert "had already switched" in (await run("kill", "guard", "--reason", "again")).out


@pytest.mark.parametrize("way", [[], ["--direct"]])
async def test_an_unreachable_release_takes_force_and_the_kill_then_exits_3(
    run, idle_system, monkeypatch, way
):
    previous = await idle_system.service(stages=canary(50))
    await idle_system.roll_out("v2")
    await idle_system.promote()
    await previous.stop()
    monkeypatch.setenv("LASTGOOD_REDIS_URL", idle_system.redis.url)
    kill = partial(run, "kill", "guard", "--reason=paged", *way)

    refused = await kill()
    assert (refused.code, "--force" in refused.err) == (1, True)
    assert (await idle_system.status()).state == "promoted"

    forced = await kill("--force")
    assert (forced.code, "v1 CANNOT be reached" in forced.out) == (3, True)
    assert (await idle_system.store.services.read("guard")).stable == "v1"


async def test_a_direct_kill_needs_nothing_but_redis(idle_system, desk, dead_console, monkeypatch):
    system = idle_system
    await system.start("gateway")
    await system.service(stages=canary(100))
    await system.roll_out("v2")
    monkeypatch.setenv("LASTGOOD_URL", dead_console)
    monkeypatch.setenv("LASTGOOD_REDIS_URL", system.redis.url)
    # The command has a loop of its own, which goes on counting while the gateway's is stalled.
    monkeypatch.setattr("lastgood.rollback.verify._PATIENCE", 60)
    kill = partial(desk.lastgood, "kill", "guard", "--reason=paged", "--actor=ann")

    refused, direct = await kill(), await kill("--direct", "--json")

    assert (refused.code, direct.code) == (3, 0)
    assert "With --direct" in refused.err
    assert len(direct.json["gateways"]["confirmed"]) == 1
    assert (await system.status()).reason == "v2 killed by ann (direct): paged"
    assert await system.who_serves(3) == {"v1": 3}


@pytest.mark.parametrize("command", ["kill guard --reason=paged --direct", "export state.gz"])
async def test_a_leftover_folder_is_not_taken_for_the_consoles(
    desk, dead_console, monkeypatch, command
):
    (desk.folder / ".lastgood/redis").mkdir(parents=True)
    (desk.folder / ".lastgood/url").write_text("http://127.0.0.1:8700\n")
    monkeypatch.setenv("LASTGOOD_URL", dead_console)

    result = await desk.lastgood(*command.split())

    assert result.code == 2
    assert "LASTGOOD_URL is not the console of" in result.err


@pytest.mark.slow
async def test_the_embedded_redis_is_exported_while_up_runs_and_killed_in_once_it_has_died(
    desk, monkeypatch
):
    run = desk.lastgood
    kill = partial(run, "kill", "app", "--reason=paged", "--direct")
    async with Upstream() as upstream:
        await run("init", "app", "--openai", "--upstream", upstream.url)
        first = (desk.folder / "app/app-1.yaml").read_text()
        (desk.folder / "app/app-2.yaml").write_text(first.replace("app-1", "app-2"))
        async with up(desk.folder, "app") as running:
            await run("adopt", "app", "app-1")
            await run("rollout", "start", "app", "app-2")
            assert (await run("export", "state.gz")).out == "exported 1 service to state.gz\n"
            assert "LASTGOOD_SECRET_OPENAI is not set" in await running.end(signal.SIGKILL)

        # This gateway is dead, so it is not worth waiting for.
        monkeypatch.setattr("lastgood.rollback.verify._PATIENCE", 0)
        monkeypatch.setenv("LASTGOOD_URL", running.url("console"))
        assert (await kill()).out.startswith("app-2 killed; app-1 is stable")
        monkeypatch.delenv("LASTGOOD_URL")
        assert (await kill()).out.startswith("app-2 was already killed")
        monkeypatch.setenv("LASTGOOD_DATA_DIR", "moved")
        assert "set LASTGOOD_REDIS_URL" in (await kill()).err
        assert "app: its rollout is held" in (await run("restore", "state.gz")).out
