import json

from ..support.documents import canary
from ..support.processes import foreground

_COVERAGE = {"eligible", "compared", "failed", "skipped", "lost", "in_flight"}
_CHECK = {"check", "slice", "n", "estimate", "lower", "upper", "limit", "result"}


async def test_status_json_has_the_documented_fields(run, idle_system):
    await idle_system.service(stages=canary(5))
    await idle_system.roll_out("v2")

    ran = await run("status", "guard", "--json")

    status = ran.json
    summary = {"stable": "v1", "candidate": "v2", "state": "canary", "percent": 5, "hold": None}
    assert (ran.code, status | summary) == (0, status)
    assert {"reason", "gateways"} < set(status)
    assert set(status["coverage"]) == _COVERAGE
    assert set(status["checks"][0]) > _CHECK


async def test_a_reason_stays_text_in_the_terminal(run, idle_system):
    await idle_system.service(stages=canary(5))
    await idle_system.roll_out("v2")

    await run("kill", "guard", "--reason", "[/bold] \x1b[2J 日本語", "--actor", "Bereitschaft ü")

    for command in (["status", "guard"], ["status"], ["history", "guard"]):
        ran = await run(*command)
        assert (ran.code, "by Bereitschaft ü: [/bold] \\x1b[2J 日本語" in ran.out) == (0, True)


async def test_exit_codes_tell_refused_from_bad_input_from_unreachable(
    run, idle_system, dead_console, monkeypatch
):
    await idle_system.service()

    assert (await run("rollout", "pause", "guard")).code == 1
    assert (await run("status", "nobody")).code == 2
    assert (await run("kill", "guard")).code == 2
    assert (await run("apply", "missing.yaml")).code == 2
    monkeypatch.setenv("LASTGOOD_TOKEN", "wrong")
    assert (await run("status")).code == 1
    monkeypatch.setenv("LASTGOOD_URL", dead_console)
    assert (await run("status")).code == 3


async def test_watch_follows_the_rollout(run, idle_system):
    await idle_system.service(stages=canary(5))
    await idle_system.roll_out("v2")

    async with foreground("status", "guard", "--watch", "--json") as watching:
        await watching.read_until('"state": "canary"')
        await idle_system.kill()
        await watching.read_until('"state": "rolled_back"')

    assert json.loads(watching.lines[-1])["stable"] == "v1"


async def test_starting_a_rollout_prints_its_plan(run, idle_system):
    await idle_system.service(stages=canary(5))
    await idle_system.release("v2")
    await idle_system.who_serves(20)
    await idle_system.status_when(lambda s: s.gateways[0].rate)

    ran = await run("rollout", "start", "guard", "v2")

    assert ran.code == 0
    assert "v2 started" in ran.out
    assert "A good release is promoted in" in ran.out


async def test_a_report_that_is_given_must_back_the_release_though_none_is_required(
    run, desk, monkeypatch
):
    monkeypatch.setenv("LASTGOOD_GATE_KEY", "k" * 32)
    await desk.both(candidate=lambda _: "allow")
    await desk.gate("--report=held.json")
    await desk.release("v3")
    await run("apply", "guard")
    await run("adopt", "guard", "v1")

    for release, why in (("v2", "says to hold"), ("v3", "is not about it")):
        ran = await run("rollout", "start", "guard", release, "--report=held.json")
        assert (ran.code, why in ran.err) == (1, True)
    assert (await run("status", "guard", "--json")).json["state"] == "idle"


async def test_a_report_made_against_another_stable_release_starts_nothing(run, desk, monkeypatch):
    monkeypatch.setenv("LASTGOOD_GATE_KEY", "k" * 32)
    await desk.both()
    await desk.gate("--report=passed.json")
    await desk.release("v3")
    await run("apply", "guard")
    await run("adopt", "guard", "v3")

    ran = await run("rollout", "start", "guard", "v2", "--report=passed.json")

    assert (ran.code, "not the stable v3" in ran.err) == (1, True)
