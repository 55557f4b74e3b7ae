import asyncio

from aiohttp import web
from lastgood.console import service
from lastgood.console.client import Client
from lastgood.core.background import background
from lastgood.runtime.listener import listen

from ..support.documents import canary
from ..support.system import TOKEN

JSON = "application/json"


async def test_a_kill_through_the_api_names_its_actor(call, system):
    await system.service(stages=canary(100))
    await system.roll_out("v2")

    killed = await call(
        "POST",
        "/api/v1/services/guard/kill",
        json={"reason": "paged"},
        headers={"X-Lastgood-Actor": "on-call"},
    )

    assert (await killed.json())["stable"] == "v1"
    status = await (await call("GET", "/api/v1/services/guard")).json()
    assert (status["state"], status["reason"]) == ("rolled_back", "v2 killed by on-call: paged")
    metrics = await (await call("GET", "/metrics")).text()
    assert 'lastgood_rollout_state{service="guard",state="rolled_back"} 1.0' in metrics


async def test_errors_are_problems_that_name_the_cause(call, system):
    await system.service()

    for path, body, status, detail in [
        ("guard/kill", {}, 422, "reason: Field required"),
        ("guard/kill", {"reason": " "}, 422, "reason: String should have at least 1"),
        ("guard/kill", {"reason": "x", "relaese": "v1"}, 422, "relaese"),
        ("guard/kill", {"reason": "x"}, 409, "has had no rollout"),
        ("nobody/kill", {"reason": "x"}, 404, "no service 'nobody'"),
        ("guard/rollout/pause", None, 409, "no rollout under way"),
    ]:
        response = await call("POST", f"/api/v1/services/{path}", json=body)

        assert (response.status, response.content_type) == (status, "application/problem+json")
        assert detail in (await response.json())["detail"]


async def test_the_client_keeps_a_local_consoles_token_from_a_proxy(call, system, monkeypatch):
    proxy = await system.upstream(lambda _: web.json_response("from the proxy"))
    monkeypatch.setenv("http_proxy", proxy.url)
    for name in ("no_proxy", "NO_PROXY"):
        monkeypatch.delenv(name, raising=False)
    client = Client(system.urls["console"], TOKEN, "tester")

    assert await asyncio.to_thread(client.get, "services") == []
    assert not proxy.calls


async def test_without_redis_the_api_says_so(call, system):
    system.crash_redis()

    assert (await call("GET", "/readyz")).status == 503
    assert "lastgood_redis_up 0.0" in await (await call("GET", "/metrics")).text()
    assert (await call("POST", "/api/v1/services/guard/kill", json={"reason": "x"})).status == 503


async def test_json_that_no_encoder_would_write_breaks_no_route(call, system):
    await system.service(stages=canary(10))
    await system.roll_out("v2")
    paths = (await (await call("GET", "/openapi.json")).json())["paths"]
    bodies = [
        b"\xff\xfe{",
        b"[" * 100_000,
        b'{"\\ud800": 1}',
        b'{"reason": 1' + b"0" * 5_000 + b"}",
    ]
    for field in ("reason", "release", "unit", "name", "policies", "metadata"):
        bodies += [b'{"%s": %s}' % (field.encode(), odd) for odd in (b'"\\ud800"', b"NaN")]

    for path in (path for path in paths if "requestBody" in paths[path].get("post", {})):
        for body in bodies:
            url, headers = path.format(service="guard", key="guard"), {"Content-Type": JSON}
            response = await call("POST", url, headers=headers, data=body)
            assert response.status < 500, (path, body[:40])


async def test_a_plan_is_made_for_any_figures_within_its_limits(call, system):
    await system.service()

    async def status(rate, enforced):
        path = f"/api/v1/services/guard/plan?rate={rate}&enforced={enforced}"
        return (await call("GET", path)).status

    for rate in (0.0001, 1e7):
        assert [await status(rate, share) for share in (0.0001, 1 - 1e-16)] == [200, 200]
    assert [await status(5e-324, 0.5), await status(1, 5e-324)] == [422, 422]


async def test_a_console_that_is_stopped_as_it_starts_frees_its_port(system):
    listener = listen("127.0.0.1", 0)

    async with background(service.run(system.store, system.bus, system.seal, listener, TOKEN)):
        await asyncio.sleep(0)

    assert listener.fileno() == -1
