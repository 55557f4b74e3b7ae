import pytest
from lastgood.console import api

from ..support.documents import canary


async def test_every_route_of_the_api_needs_the_token(call):
    for route in api.router.routes:
        [method] = route.methods
        response = await call(method, route.path.format(service="guard"), token="wröng")
        assert (response.status, response.content_type) == (401, "application/problem+json")

    for page in ("/healthz", "/metrics"):
        assert (await call("GET", page, token="")).status == 200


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


@pytest.mark.parametrize(
    ("path", "body", "status", "detail"),
    [
        ("guard/kill", {}, 422, "reason: Field required"),
        ("guard/kill", {"reason": " "}, 422, "reason: String should have at least 1"),
        ("guard/kill", {"reason": "x", "relaese": "v1"}, 422, "relaese"),
        ("guard/kill", {"reason": "x"}, 409, "has had no rollout"),
        ("nobody/kill", {"reason": "x"}, 404, "no service 'nobody'"),
        ("guard/rollout/pause", None, 409, "no rollout under way"),
    ],
)
async def test_errors_are_problems_that_name_the_cause(call, system, path, body, status, detail):
    await system.service()

    response = await call("POST", f"/api/v1/services/{path}", json=body)

    assert (response.status, response.content_type) == (status, "application/problem+json")
    assert detail in (await response.json())["detail"]


async def test_without_redis_the_api_says_so(call, system):
    await system.stop("gateway", "shadow")
    system.crash_redis()

    assert (await call("GET", "/healthz")).status == 503
    assert (await call("POST", "/api/v1/services/guard/kill", json={"reason": "x"})).status == 503
