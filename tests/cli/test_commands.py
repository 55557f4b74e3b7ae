import asyncio
import json

import pytest
from lastgood.__main__ import command_for, exit_code
from lastgood.core.files.loader import load
from lastgood.runtime.listener import listen, url_of

from ..support.documents import canary
from ..support.processes import foreground, lastgood
from ..support.system import TOKEN


@pytest.fixture
async def run(system, monkeypatch, capsys, tmp_path):
    await system.start("console")
    monkeypatch.setenv("LASTGOOD_URL", system.urls["console"])
    monkeypatch.setenv("LASTGOOD_TOKEN", TOKEN)
    monkeypatch.chdir(tmp_path)

    async def run(*arguments):
        code = await asyncio.to_thread(exit_code, command_for(arguments), arguments)
        return code, "".join(capsys.readouterr())

    return run


async def test_status_json_has_the_documented_fields(run, system):
    await system.service(stages=canary(5))
    await system.roll_out("v2")

    code, out = await run("status", "guard", "--json")

    status = json.loads(out)
    summary = {"stable": "v1", "candidate": "v2", "state": "canary", "percent": 5, "hold": None}
    assert (code, status | summary) == (0, status)
    assert {"reason", "gateways"} < set(status)
    assert set(status["coverage"]) == {
        "eligible",
        "compared",
        "failed",
        "skipped",
        "lost",
        "in_flight",
    }
    assert {"check", "slice", "n", "estimate", "lower", "upper", "limit", "result"} < set(
        status["checks"][0]
    )


async def test_a_reason_stays_text_in_the_terminal(run, system):
    await system.service(stages=canary(5))
    await system.roll_out("v2")

    await run("kill", "guard", "--reason", "[/bold] \x1b[2J 日本語", "--actor", "Bereitschaft ü")

    for command in (["status", "guard"], ["status"], ["history", "guard"]):
        code, out = await run(*command)
        assert (code, "by Bereitschaft ü: [/bold] \\x1b[2J 日本語" in out) == (0, True)


async def test_exit_codes_tell_refused_from_bad_input_from_unreachable(run, system, monkeypatch):
    await system.service()

    assert (await run("rollout", "pause", "guard"))[0] == 1
    assert (await run("status", "nobody"))[0] == 2
    assert (await run("kill", "guard"))[0] == 2
    assert (await run("apply", "missing.yaml"))[0] == 2
    monkeypatch.setenv("LASTGOOD_TOKEN", "wrong")
    assert (await run("status"))[0] == 1
    with listen("127.0.0.1", 0) as closed:
        monkeypatch.setenv("LASTGOOD_URL", url_of(closed))
    assert (await run("status"))[0] == 3


async def test_init_writes_files_that_apply_and_overwrites_nothing(run, tmp_path):
    assert (await run("init", "1.10", "--upstream", "http://127.0.0.1:9000"))[0] == 0
    assert load([tmp_path / "1.10"]).policies[0].service == "1.10"
    assert (await run("apply", "1.10"))[0] == 0
    assert (await run("init", "1.10", "--upstream", "http://127.0.0.1:9001"))[0] == 1
    assert (await run("init", "../out", "--upstream", "http://127.0.0.1:9001"))[0] == 2


async def test_watch_follows_the_rollout(run, system):
    await system.service(stages=canary(5))
    await system.roll_out("v2")

    async with foreground("status", "guard", "--watch", "--json") as watching:
        await watching.read_until('"state": "canary"')
        await system.kill()
        await watching.read_until('"state": "rolled_back"')

    assert json.loads(watching.lines[-1])["stable"] == "v1"


async def test_serve_refuses_to_start_without_its_secrets(redis):
    result = await lastgood("serve", "shadow", env={"LASTGOOD_REDIS_URL": redis.url})

    assert (result.code, "LASTGOOD_SEAL_KEY is not set" in result.err) == (2, True)


@pytest.mark.parametrize("kind", ["--openai", "--anthropic", "--json"])
async def test_init_takes_a_preset_and_plan_reads_the_file(run, kind):
    await run("init", "bot", kind, "--upstream", "http://127.0.0.1:9000", "--preset", "small-bot")

    code, out = await run("plan", "bot/policy.yaml", "--rate", "0.2")

    assert (code, "A good release is promoted in about 3 h." in out) == (0, True)


async def test_starting_a_rollout_prints_its_plan(run, system):
    await system.service(stages=canary(5))
    await system.release("v2")
    await system.who_serves(20)
    await system.status_when(lambda s: s.gateways[0].rate)

    code, out = await run("rollout", "start", "guard", "v2")

    assert (code, "v2 started" in out, "A good release is promoted in" in out) == (0, True, True)
