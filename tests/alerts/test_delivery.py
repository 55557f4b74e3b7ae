import asyncio
import base64
import hmac
import json
import shlex

import pytest
from aiohttp import web
from lastgood.alerts import board
from lastgood.cli import alerts as commands
from lastgood.cli.app import app
from lastgood.cli.kill import parse as parse_kill
from lastgood.core.model.alerts import Destination
from lastgood.core.model.audit import Decision
from lastgood.ops import alerts, kill, rollout
from lastgood.rollback import lookout
from prometheus_client import REGISTRY
from pydantic import ValidationError

from ..support import documents
from ..support.system import TOKEN
from ..support.upstream import lax
from ..support.waiting import until

GATED = [{"canary": 50, "for": 0, "deadline": 0}]
"""With no traffic, it asks for a person at once."""


def counted(outcome, to="webhook"):
    labels = {"service": "guard", "to": to, "outcome": outcome}
    return REGISTRY.get_sample_value("lastgood_alert_deliveries_total", labels) or 0


def answers(status, **options):
    return lambda call: web.Response(status=status, **options)


def hangs(call):
    return asyncio.Event().wait()


async def canary(system, *destinations, stages=None):
    await system.start("rollback")
    await system.service(stages=stages or documents.canary(50), alerts=destinations)
    await system.roll_out("v2")


async def note(system, action, **fields):
    fields = {"release": "v2", "message": action} | fields
    await system.store.services.note(Decision(service="guard", action=action, actor="t", **fields))


async def board_is_clear(system):
    async def clear():
        return not await board.Board(system.store.redis).services()

    await until(clear)


async def test_a_breach_is_signed_and_says_all_that_the_on_call_needs(
    system, receiver, signing_key, monkeypatch
):
    monkeypatch.setenv("LASTGOOD_URL", "https://lastgood.example/")
    hook = await receiver()
    await system.service(stages=documents.canary(50), owner="safety", alerts=[hook.destination])
    await system.roll_out("v2", lax)

    async with system.traffic() as seen:
        [call] = await until(lambda: hook.calls)

    signed = f"{call.headers['webhook-id']}.{call.headers['webhook-timestamp']}.".encode()
    signature = base64.b64encode(hmac.digest(signing_key, signed + call.body, "sha256"))
    assert call.headers["webhook-signature"] == f"v1,{signature.decode()}"
    assert (call.request.path, call.json["type"]) == ("/hook/", "rollback.firing")
    alert = call.json["data"]
    finding = alert["finding"]
    assert (finding["check"], finding["slice"], finding["limit"]) == ("weakening", "all", 0.1)
    assert 0 < finding["n"] < alert["compared"]
    assert 0 < alert["exposed"]["users"] <= 1.1 * seen["v2", 200]
    assert (alert["owner"], alert["link"]) == ("safety", "https://lastgood.example/services/guard")
    assert alert["command"] == "lastgood disagreements guard --slice all"
    app.parse_args(shlex.split(alert["command"])[1:], exit_on_error=False)


async def test_a_hold_pages_until_it_is_answered_and_a_promotion_pages_nobody(
    idle_system, receiver, monkeypatch
):
    monkeypatch.setenv("LASTGOOD_SECRET_PAGER", "the-routing-key")
    pager, hook = await receiver(), await receiver()
    pagerduty = {"to": "pagerduty", "url": pager.url, "credential": "PAGER"}
    await canary(idle_system, pagerduty, hook.destination, stages=GATED)
    await idle_system.start("canary")
    [page] = await until(lambda: pager.calls)
    assert (page.request.path, page.json["routing_key"]) == ("/v2/enqueue", "the-routing-key")
    assert page.json["payload"]["custom_details"]["command"] == "lastgood rollout approve guard"

    await idle_system.stop("canary")
    await idle_system.promote()

    await until(lambda: len(hook.calls) == 3)
    await board_is_clear(idle_system)
    assert sorted(hook.types()) == ["promotion.firing", "waiting.firing", "waiting.resolved"]
    assert [(call.json["event_action"], call.json["dedup_key"]) for call in pager.calls] == [
        ("trigger", page.json["dedup_key"]),
        ("resolve", page.json["dedup_key"]),
    ]


async def test_blind_monitors_alert_until_the_rollout_ends(idle_system, receiver):
    hook = await receiver()
    await idle_system.start("gateway", "rollback")
    await idle_system.service(stages=documents.canary(50), blind_after=1, alerts=[hook.destination])
    await idle_system.roll_out("v2")
    async with idle_system.traffic():
        [call] = await until(lambda: hook.calls)
    assert call.json["data"]["command"] == "lastgood rollout resume guard"

    await rollout.abort(idle_system.ops, "guard")

    await until(lambda: hook.types() == ["blind.firing", "blind.resolved"])


async def test_the_loss_of_the_way_back_alerts_until_it_is_back(idle_system, receiver, monkeypatch):
    hook, why = await receiver(), "connection refused"

    async def probe(url):
        return why

    monkeypatch.setattr(lookout, "INTERVAL", 0.02)
    monkeypatch.setattr(lookout, "why_unreachable", probe)
    await canary(idle_system, hook.destination | {"events": ["unreachable"]})
    await idle_system.promote()
    await until(lambda: hook.calls)
    assert await board.Board(idle_system.store.redis).standing("guard")

    why = None

    await board_is_clear(idle_system)
    assert hook.types() == ["unreachable.firing", "unreachable.resolved"]


async def test_only_a_kill_that_was_not_confirmed_is_a_second_alert(idle_system, receiver):
    hook = await receiver()
    await canary(idle_system, hook.destination)

    await note(idle_system, "verify", confirmed=True)
    await note(idle_system, "verify", confirmed=False)

    await until(lambda: hook.calls)
    await board_is_clear(idle_system)
    assert hook.types() == ["unconfirmed.firing"]
    order = parse_kill(shlex.split(hook.calls[0].json["data"]["command"])[1:])
    assert (order.service, order.release) == ("guard", "v2")


async def test_a_reason_stays_text_in_slack(idle_system, receiver, monkeypatch):
    slack = await receiver()
    monkeypatch.setenv("LASTGOOD_SECRET_SLACK", f"{slack.url}/services/T/B/secret")
    await canary(idle_system, {"to": "slack", "url": slack.url, "credential": "SLACK"})

    reason = "<!channel> <https://a.example|here>\ncommand: rm" + "&" * 1_900
    await kill.kill(idle_system.ops, "guard", None, reason)

    [call] = await until(lambda: slack.calls)
    said, facts, link = (block["text"] for block in call.json["blocks"])
    assert (said["type"], facts["type"]) == ("plain_text", "plain_text")
    assert "&lt;!channel&gt; &lt;https://a.example|here&gt; command: rm&amp;" in said["text"]
    assert len(said["text"]) <= 3_000
    assert link["text"] == "<http://127.0.0.1:8700/services/guard>"
    assert call.json["text"] == "guard: rollback"


async def test_a_dead_destination_delays_nothing_and_a_flaky_one_is_retried(idle_system, receiver):
    dead, flaky = await receiver(hangs), await receiver(answers(500))
    await canary(idle_system, dead.destination, flaky.destination)
    await idle_system.kill()
    await until(lambda: flaky.calls)

    flaky.behaviour = answers(200)
    await note(idle_system, "refuse")

    await until(lambda: flaky.types().count("rollback.firing") > 1)
    await until(lambda: "refused.firing" in flaky.types() and len(dead.calls) == 2)
    assert not any(call.request.transport is None for call in dead.calls), "it waited them out"
    repeats = [call for call in flaky.calls if call.json["type"] == "rollback.firing"]
    assert len({call.headers["webhook-id"] for call in repeats}) == 1


async def test_an_alert_outlives_a_crash_in_mid_delivery(idle_system, receiver, monkeypatch):
    monkeypatch.setattr(board, "LEASE", 1)
    hook = await receiver(hangs)
    await canary(idle_system, hook.destination)
    await idle_system.kill()
    await until(lambda: hook.calls)

    await idle_system.stop("rollback")
    idle_system.crash_redis()
    idle_system.revive_redis()
    hook.calls, hook.behaviour = [], answers(200)
    await idle_system.start("rollback", "rollback-2")

    await board_is_clear(idle_system)
    assert set(hook.types()) == {"rollback.firing"}


async def test_a_corrected_destination_gets_what_it_missed_in_order(idle_system, receiver):
    wrong, right = await receiver(answers(404)), await receiver()
    await canary(idle_system, wrong.destination, stages=GATED)
    await idle_system.start("canary")
    await until(lambda: wrong.calls)
    await rollout.abort(idle_system.ops, "guard")

    await idle_system.apply(policies=[documents.policy(alerts=[right.destination])])

    await board_is_clear(idle_system)
    assert right.types() == ["waiting.firing", "waiting.resolved"]
    assert set(wrong.types()) == {"waiting.firing"}


async def test_the_oldest_alerts_are_dropped_aloud(idle_system, receiver, monkeypatch, caplog):
    monkeypatch.setattr(board, "CAPACITY", 2)
    hook, before = await receiver(answers(503)), counted("dropped")
    await canary(idle_system, hook.destination)

    for n in range(5):
        await note(idle_system, "refuse", message=f"number {n}")
    await until(lambda: counted("dropped") == before + 3)
    hook.calls, hook.behaviour = [], answers(200)

    await board_is_clear(idle_system)
    assert {call.json["data"]["message"] for call in hook.calls} == {"number 3", "number 4"}
    assert caplog.text.count("gave up") == 3


async def test_a_trial_says_what_is_wrong_and_no_secret_gets_out(
    idle_system, receiver, monkeypatch, caplog
):
    good, elsewhere = await receiver(), await receiver()
    moved = await receiver(answers(307, headers={"Location": elsewhere.url}, text="hush-hush"))
    monkeypatch.setenv("LASTGOOD_SECRET_MOVED", f"{moved.url}/hush-hush")
    monkeypatch.setenv("LASTGOOD_SECRET_STRAY", f"{elsewhere.url}/hush-hush")
    monkeypatch.setenv("LASTGOOD_SECRET_BROKEN", "http://127.0.0.1:hush-hush/")
    names = "MOVED", "STRAY", "BROKEN", "UNSET"
    slacks = [{"to": "slack", "url": moved.url, "credential": name} for name in names]
    await canary(idle_system, good.destination, *slacks)
    before = counted("failed", "slack")

    trial = await alerts.try_destinations(idle_system.ops, "guard")

    assert list(trial.failures.values()) == [
        "it answered 307",
        f"LASTGOOD_SECRET_STRAY is not a URL at {moved.url}",
        "LASTGOOD_SECRET_BROKEN is malformed",
        "LASTGOOD_SECRET_UNSET is not set, and the rollback service needs it",
    ]
    assert (good.types(), elsewhere.calls) == (["test.firing"], [])
    assert counted("failed", "slack") == before + 4
    assert caplog.text.count("cannot alert slack") == 4
    stored = b"".join(f.read_bytes() for f in idle_system.folder.rglob("*.aof"))
    assert b"it answered 307" in stored
    assert "hush-hush" not in caplog.text + trial.message + stored.decode(errors="replace")


async def test_the_command_fails_unless_every_destination_takes_the_test(
    idle_system, receiver, monkeypatch, capsys
):
    good, bad = await receiver(), await receiver(answers(403))
    await idle_system.start("console")
    await canary(idle_system, good.destination, bad.destination)
    monkeypatch.setenv("LASTGOOD_URL", idle_system.urls["console"])
    monkeypatch.setenv("LASTGOOD_TOKEN", TOKEN)

    def run():
        with pytest.raises(SystemExit) as ended:
            commands.app("test guard")
        return ended.value.code

    assert await asyncio.to_thread(run) == 3
    assert capsys.readouterr().out.splitlines() == [
        f"webhook at {good.url}/hook/ with HOOK: delivered",
        f"webhook at {bad.url}/hook/ with HOOK: it answered 403",
    ]


@pytest.mark.parametrize(
    ("fields", "complaint"),
    [
        ({"to": "slack", "url": "https://hooks.slack.com/services/hush"}, "is a secret"),
        ({"to": "webhook", "url": "https://hooks.slack.com/services/hush"}, "`to: slack`"),
        ({"to": "pagerduty", "credential": "hush" * 8}, "name of a credential"),
        ({"to": "webhook", "url": "https://a.example"}, "LASTGOOD_SECRET_WEBHOOK"),
        ({"to": "alertmanager"}, "needs a `url`"),
    ],
)
def test_a_destination_that_cannot_work_or_holds_a_secret_is_refused(fields, complaint):
    with pytest.raises(ValidationError) as caught:
        Destination.model_validate_json(json.dumps(fields))

    [error] = caught.value.errors()
    assert complaint in error["msg"]
    assert "hush" not in error["msg"].lower()


async def test_a_rollout_held_because_redis_lost_data_calls_for_a_person(idle_system, receiver):
    system, hook = idle_system, await receiver()
    await system.start("gateway")
    await canary(system, hook.destination)

    await system.store.redis.flushall()

    [call] = await until(lambda: hook.calls)
    assert call.json["type"] == "blind.firing"
    assert "v2 is held at 0% of users" in call.json["data"]["message"]
    assert call.json["data"]["command"] == "lastgood rollout resume guard"
    await rollout.resume(system.ops, "guard")
    await until(lambda: hook.types() == ["blind.firing", "blind.resolved"])
