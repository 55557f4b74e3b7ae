import pytest
from fastapi.routing import iter_route_contexts
from lastgood.console.service import create_app
from lastgood.ops import tokens

from ..support.system import TOKEN

ADMIN = {"admin"}
OPERATE = {"operator", *ADMIN}
READ, INGEST, KILL = ({role, *OPERATE} for role in ("viewer", "ingest", "trigger"))
ANY_TOKEN = READ | INGEST | KILL
STRANGERS = {"no token", "a wrong token", "a revoked token"}
OPEN = ANY_TOKEN | STRANGERS

SERVICE, FLAGGER = "/api/v1/services/{service}", "/api/v1/flagger/{service}"
WHO_MAY = {
    "GET /healthz": OPEN,
    "GET /readyz": OPEN,
    "GET /metrics": OPEN,
    "GET /openapi.json": ANY_TOKEN,
    "GET /api/v1/services": READ,
    f"GET {SERVICE}": READ,
    f"GET {SERVICE}/history": READ,
    f"GET {SERVICE}/plan": READ,
    f"GET {SERVICE}/releases/{{release}}": READ,
    f"GET {SERVICE}/releases": READ,
    f"GET {SERVICE}/releases/{{release}}/diff": READ,
    f"GET {SERVICE}/rollouts": READ,
    f"GET {SERVICE}/judges": READ,
    f"POST {SERVICE}/calibrations": OPERATE,
    f"POST {SERVICE}/reports": OPERATE,
    f"POST {SERVICE}/review/next": OPERATE,
    f"POST {SERVICE}/review/mark": OPERATE,
    f"GET {SERVICE}/review/rows": OPERATE,
    f"GET {SERVICE}/verdict": READ,
    f"POST {FLAGGER}/confirm-rollout": READ,
    f"POST {FLAGGER}/pre-rollout": READ,
    f"POST {FLAGGER}/rollout": READ,
    f"POST {FLAGGER}/confirm-traffic-increase": READ,
    f"POST {FLAGGER}/confirm-promotion": READ,
    f"POST {FLAGGER}/rollback": READ,
    "POST /api/v1/events": INGEST,
    f"POST {SERVICE}/outcomes": INGEST,
    "POST /ofrep/v1/evaluate/flags": INGEST,
    "POST /ofrep/v1/evaluate/flags/{key}": INGEST,
    f"POST {SERVICE}/kill": KILL,
    f"POST {SERVICE}/trigger": KILL,
    "POST /api/v1/triggers/alertmanager": KILL,
    f"POST {SERVICE}/alerts/test": OPERATE,
    f"POST {SERVICE}/drill": OPERATE,
    "POST /api/v1/apply": OPERATE,
    f"POST {SERVICE}/adopt": OPERATE,
    f"POST {SERVICE}/rollout/start": OPERATE,
    f"POST {SERVICE}/rollout/pause": OPERATE,
    f"POST {SERVICE}/rollout/resume": OPERATE,
    f"POST {SERVICE}/rollout/approve": OPERATE,
    f"POST {SERVICE}/rollout/abort": OPERATE,
    f"GET {SERVICE}/disagreements": OPERATE,
    f"POST {SERVICE}/disagreements/forget": OPERATE,
    f"POST {FLAGGER}/post-rollout": OPERATE,
    "GET /api/v1/tokens": ADMIN,
    "POST /api/v1/tokens": ADMIN,
    "GET /api/v1/tokens/history": ADMIN,
    "POST /api/v1/tokens/{name}/revoke": ADMIN,
}


@pytest.fixture
async def callers(call, system, grant):
    await system.service()
    revoked = await grant("admin", "gone")
    await tokens.revoke(system.ops, "gone")
    strangers = {"no token": None, "a wrong token": "wröng", "a revoked token": revoked}
    return strangers | {role: await grant(role) for role in ANY_TOKEN}


async def admitted(callers, ask):
    """Everyone else must get the right refusal, and no hint of what exists."""
    found = set()
    for caller, token in callers.items():
        response = await ask(token)
        assert response.status < 500, (caller, await response.text())
        if response.status in (401, 403):
            assert response.status == (401 if caller in STRANGERS else 403)
            assert response.content_type == "application/problem+json"
        else:
            found.add(caller)
    return found


@pytest.mark.parametrize("service", ["guard", "missing"])
async def test_every_route_admits_its_roles_and_nobody_else(call, system, callers, service):
    app, found = create_app(system.store, system.seal, None, None, TOKEN), {}

    for route in iter_route_contexts(app.routes):
        path = route.path.format(service=service, key=service, name="nobody", release="v1")
        for method in route.methods - {"HEAD"}:
            found[f"{method} {route.path}"] = await admitted(
                callers,
                lambda token: call(method, path, token, json={} if method == "POST" else None),  # noqa: B023
            )

    assert found == WHO_MAY


@pytest.mark.parametrize("path", ["/v1/check", "/healthz", "/api/v1/flagger/guard/rollback"])
async def test_a_mirrored_request_needs_the_right_to_ingest_whatever_its_path(call, callers, path):
    def mirror(token):
        body = {"metadata": {"token": TOKEN}}
        return call("POST", path, token, {"X-Lastgood-Mirror": "guard"}, json=body)

    assert await admitted(callers, mirror) == INGEST
