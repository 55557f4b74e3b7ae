"""nginx, with the configuration that the docs show, mirrors production into lastgood."""

import re
from pathlib import Path

import pytest
from lastgood.runtime.child import Child, stop
from lastgood.runtime.local_kafka import free_ports

from ..support.documents import HOUR
from ..support.processes import listening, program
from ..support.system import TOKEN

DOCS = Path(__file__).parents[2] / "docs" / "integrations.md"


@pytest.fixture
async def production(idle_system, tmp_path):
    executable, system = program("nginx"), idle_system
    await system.start("console", "shadow", "canary")
    stable = await system.service(stages=[{"shadow": 100, "for": HOUR}])
    [port] = free_ports(1)
    locations = re.search(r"```nginx\n(.*?)```", DOCS.read_text(), re.S)[1]
    for shown, real in (
        ("http://127.0.0.1:9000", stable.url),
        ("http://127.0.0.1:8700", system.urls["console"]),
        ("YOUR_TOKEN", TOKEN),
    ):
        locations = locations.replace(shown, real)
    kinds = ("client_body", "proxy", "fastcgi", "uwsgi", "scgi")
    (tmp_path / "nginx.conf").write_text(
        "daemon off; master_process off; pid nginx.pid; events {} http { access_log off; "
        + "".join(f"{kind}_temp_path {kind};" for kind in kinds)
        + f"server {{ listen 127.0.0.1:{port}; {locations} }} }}"
    )
    nginx = Child("nginx", [executable, "-p", tmp_path, "-c", "nginx.conf", "-e", "stderr"])
    try:
        await listening(port)
        yield f"http://127.0.0.1:{port}", stable
    finally:
        stop([nginx])


async def test_shadow_asks_both_releases_about_what_nginx_mirrors(idle_system, production):
    system, (url, stable) = idle_system, production
    candidate = await system.roll_out("v2")

    for n in range(20):
        async with system.http.post(f"{url}/v1/check?n={n}", json={"text": "한국어"}) as answer:
            assert await answer.json() == {"verdict": "allow"}

    assert (await system.counted(20)).coverage.compared == 20
    assert len(stable.live_calls) == len(stable.shadow_calls) == len(candidate.shadow_calls) == 20
    assert {call.request.query["n"] for call in candidate.calls} == set(map(str, range(20)))
    assert candidate.calls[0].json == {"text": "한국어"}
    assert "Authorization" not in candidate.calls[0].headers


async def test_a_mirrored_request_never_reaches_the_api(idle_system, production):
    system, (url, _) = idle_system, production
    await system.roll_out("v2")

    for path in ("/api/v1/services/guard/kill", "/v1/check"):
        async with system.http.post(url + path, json={"reason": "a client's own path"}):
            pass

    assert (await system.counted(1)).state == "shadow"
