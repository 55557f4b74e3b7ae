from datetime import timedelta

import pytest
from lastgood.ops import rollout

from ..support import documents
from ..support.console import post
from ..support.waiting import until

ONLY_REFUSALS = {"events": ["refused"]}


@pytest.fixture
async def system(idle_system):
    await idle_system.start("console")
    await idle_system.service(stages=documents.canary(50))
    idle_system.candidate = await idle_system.roll_out("v2")
    return idle_system


async def firing(system, **labels):
    return {
        "status": "firing",
        "labels": {"alertname": "Complaints", "service": "guard"} | labels,
        "startsAt": (await system.store.services.now()).isoformat(),
    }


async def notify(system, *alerts):
    status, effects = await post(
        system, "triggers/alertmanager", {"alerts": alerts, "version": "4"}
    )
    assert status == 200, effects
    return [effect["result"] for effect in effects]


async def killed(system):
    return sorted((await system.store.services.read("guard")).kills)


@pytest.mark.parametrize("labels", [{}, {"release": "v2"}])
async def test_a_repeat_kills_neither_the_successor_nor_a_retry(system, labels):
    alert = await firing(system, **labels)
    assert await notify(system, alert) == ["killed"]
    assert await notify(system, alert | {"status": "resolved"}) == ["ignored"]

    await system.roll_out("v3")
    assert await notify(system, alert) == ["ignored"]
    assert await killed(system) == ["v2"]

    await rollout.abort(system.ops, "guard")
    await rollout.start(system.ops, "guard", "v2", retry=True)
    assert await notify(system, alert) == ["ignored"]
    assert await killed(system) == []

    assert await notify(system, await firing(system, **labels)) == ["killed"]


async def test_a_late_alert_reaches_a_promoted_release_and_a_later_one_must_name_it(system):
    during = await firing(system)
    await system.promote()
    after = await firing(system)
    await system.roll_out("v3")

    assert await notify(system, after) == ["ignored"]
    assert await notify(system, during) == ["killed"]
    assert await killed(system) == ["v2"]
    assert await notify(system, await firing(system)) == ["ignored"], "v3 lost its baseline"


async def test_an_alert_from_the_time_in_shadow_kills_only_a_release_that_it_names(system):
    await rollout.abort(system.ops, "guard")
    stages = [{"shadow": 100, "for": documents.HOUR}] * 2 + documents.canary(50) * 2
    await system.apply(policies=[documents.policy(stages=stages, drill=False)])
    await system.roll_out("v3")
    in_shadow = []
    for _ in range(2):
        in_shadow.append(await firing(system))
        assert await notify(system, in_shadow[-1]) == ["ignored"]
        await rollout.approve(system.ops, "guard", early=True)
    live = await firing(system)
    assert await notify(system, *in_shadow) == ["ignored"] * 2
    await system.promote()
    await system.roll_out("v4")

    assert await notify(system, *in_shadow) == ["ignored"] * 2
    assert await notify(system, await firing(system, release="v4")) == ["killed"]
    assert await notify(system, live) == ["killed"]
    assert await killed(system) == ["v3", "v4"]


async def test_bad_alerts_do_not_stop_a_good_one(system):
    good = await firing(system)
    bad = [7, good | {"startsAt": "soon"}, good | {"labels": {}}, await firing(system, service="x")]

    status, problem = await post(system, "triggers/alertmanager", {"alerts": [*bad, good]})

    assert status == 422
    for cause in ("alerts.0", "alerts.1.startsAt", "alerts.2.service", "no service 'x'"):
        assert cause in problem["detail"]
    assert await killed(system) == ["v2"]


async def test_our_own_alert_is_no_trigger(system):
    assert await notify(system, await firing(system, lastgood_event="waiting")) == ["ignored"]
    assert await killed(system) == []


async def test_alertmanager_is_asked_to_repeat_while_redis_is_down(system):
    alert = await firing(system, service="a-kubernetes-name")
    path = "triggers/alertmanager?service=guard"
    system.crash_redis()
    assert (await post(system, path, {"alerts": [alert]}))[0] == 503

    system.revive_redis()
    assert (await post(system, path, {"alerts": [alert]}))[0] == 200
    assert await killed(system) == ["v2"]


async def test_a_refused_kill_pages_once_for_each_alert(system, receiver):
    hook = await receiver()
    await system.apply(policies=[documents.policy(alerts=[hook.destination])])
    await system.start("rollback")
    tomorrow = await system.store.services.now() + timedelta(days=1)
    last_good = await firing(system, release="v1")
    alerts = [
        last_good,
        last_good | {"labels": last_good["labels"] | {"pod": "second"}},
        await firing(system, release="unknown"),
        await firing(system) | {"startsAt": tomorrow.isoformat()},
    ]

    for _ in range(2):
        assert await notify(system, *alerts) == ["refused"] * 4

    assert (await system.actions()).count("refuse") == 3
    await until(lambda: hook.types() == ["refused.firing"] * 3)
    assert await killed(system) == []


async def test_with_no_way_back_a_person_is_told_how_to_force_it(system, receiver):
    hook = await receiver()
    await system.apply(policies=[documents.policy(alerts=[hook.destination | ONLY_REFUSALS])])
    await system.start("rollback")
    await system.promote()
    await system.roll_out("v3")
    await system.promote()
    await system.candidate.stop()

    assert await notify(system, await firing(system, release="v3")) == ["refused"]

    [call] = await until(lambda: hook.calls)
    assert call.json["data"]["command"].startswith("lastgood kill guard v3 --force --reason ")


async def test_any_monitor_can_trigger_if_it_says_when_it_began(system):
    path, now = "services/guard/trigger", (await system.store.services.now()).timestamp()
    alarm = {"reason": "complaints\x1b[2J doubled", "started_at": now}

    assert (await post(system, path, {"reason": "when?"}))[0] == 422
    assert (await post(system, path, alarm | {"release": "v1"}))[0] == 409
    assert (await post(system, path, alarm | {"status": "Resolved"}))[1]["result"] == "ignored"
    assert (await post(system, path, alarm))[1]["result"] == "killed"
    assert (await system.status()).reason.endswith("complaints [2J doubled")
