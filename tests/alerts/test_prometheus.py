"""With a real Prometheus and Alertmanager, configured as the docs show."""

import re
from datetime import datetime, timedelta
from pathlib import Path

import pytest
from aiohttp import web
from lastgood.alerts import board
from lastgood.ops import rollout

from ..support import documents
from ..support.prometheus import alertmanager, prometheus
from ..support.system import TOKEN
from ..support.waiting import until

PAGE = (Path(__file__).parents[2] / "docs" / "integrations.md").read_text()


def example(first_key):
    return re.search(rf"```yaml\n({first_key}:.*?)```", PAGE, re.S)[1]


async def active(system, url, name):
    query = {"filter": f"alertname={name}"}
    async with system.http.get(f"{url}/api/v2/alerts", params=query) as response:
        return await response.json()


@pytest.mark.slow
async def test_a_firing_rule_kills_the_canary_and_the_rollback_comes_back(idle_system, tmp_path):
    system = idle_system
    await system.start("gateway", "rollback", "console")
    (tmp_path / "token").write_text(TOKEN)
    config = (
        example("route")
        .replace("http://127.0.0.1:8700", system.urls["console"])
        .replace("/etc/alertmanager/lastgood-token", str(tmp_path / "token"))
    )
    app = await system.upstream(lambda call: web.Response(text="guard_complaints 0\n"))
    async with (
        alertmanager(tmp_path, config) as manager,
        prometheus(tmp_path, targets=[app.url], rules=example("groups"), alertmanager_url=manager),
    ):
        destination = {"to": "alertmanager", "url": manager}
        await system.service(stages=documents.canary(50), owner="safety", alerts=[destination])
        await system.roll_out("v2")
        served = await system.who_serves()
        await system.status_when(lambda status: status.exposed.requests == served["v2"] > 0)

        app.behaviour = lambda call: web.Response(text="guard_complaints 42\n")

        [alert] = await until(lambda: active(system, manager, "LastgoodRollback"))
    assert (await system.status()).state == "rolled_back"
    await system.in_step()
    assert set(await system.who_serves(20)) == {"v1"}
    assert (alert["labels"]["release"], alert["labels"]["owner"]) == ("v2", "safety")
    assert "alert GuardComplaints: 42 complaints" in alert["annotations"]["summary"]
    assert alert["annotations"]["exposed"].endswith(f" {served['v2']} requests")


async def test_a_hold_stands_in_every_replica_until_it_ends(idle_system, tmp_path, monkeypatch):
    monkeypatch.setattr(board, "RENEWAL", 0.2)
    system = idle_system
    await system.start("canary", "rollback")

    async def ends(url):
        found = await active(system, url, "LastgoodWaiting")
        return found and datetime.fromisoformat(found[0]["endsAt"])

    async with alertmanager(tmp_path / "0") as first, alertmanager(tmp_path / "1") as second:
        await system.service(
            stages=[{"canary": 50, "for": 0, "deadline": 0}],
            alerts=[{"to": "alertmanager", "url": [first, second]}],
        )
        await system.roll_out("v2")
        await until(lambda: ends(second))
        earlier = await until(lambda: ends(first))
        assert earlier - await system.store.services.now() > timedelta(minutes=30)

        async def renewed():
            return await ends(first) > earlier

        async def resolved():
            return not (await ends(first) or await ends(second))

        await until(renewed)
        await rollout.abort(system.ops, "guard")
        await until(resolved)
