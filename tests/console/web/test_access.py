"""Who may open each page and send each form."""

import re
from contextlib import AsyncExitStack

import pytest
from fastapi.routing import iter_route_contexts
from lastgood.console.web.site import create_site
from lastgood.ops import review, rollout, tokens

from ...support.console import visiting
from ...support.documents import canary
from ...support.system import TOKEN

OPEN = {"GET /sign-in", "POST /sign-in"}
FILLED = {"verb": "pause", "service": "guard"}


@pytest.fixture
async def visitor(system, console):
    await system.service(stages=canary(5))
    await system.roll_out("v2")
    async with AsyncExitStack() as clients:

        async def visitor(role=None):
            token = role and (await tokens.create(system.ops, role, role)).secret
            return await clients.enter_async_context(visiting(console, token))

        yield visitor


def routes(system):
    for route in iter_route_contexts(create_site(system.ops, None).routes):
        for method in getattr(route, "methods", None) or ():
            if f"{method} {route.path}" not in OPEN:
                yield method, re.sub(r"{(\w+)}", lambda name: FILLED.get(name[1], "v1"), route.path)


async def test_no_page_opens_without_a_session_and_a_session_opens_no_api(system, visitor):
    stranger, admin = await visitor(), await visitor("admin")

    for method, path in routes(system):
        response = await stranger.send(method, path, {"Authorization": f"Bearer {TOKEN}"})
        assert response.headers["Location"].startswith("/sign-in?next="), path
    assert (await admin.send("GET", "/api/v1/services")).status == 401


async def test_a_viewer_can_send_no_form_and_nobody_can_from_another_site(system, visitor):
    viewer, admin, before = await visitor("viewer"), await visitor("admin"), await system.actions()

    forms = {path for method, path in routes(system) if method == "POST"} - {"/sign-out"}
    for path in forms:
        refusals = [
            await viewer.send("POST", path, release="v2"),
            await admin.send("POST", path, release="v2", csrf=viewer.csrf),
            await admin.send("POST", path, {"Sec-Fetch-Site": "same-site"}, release="v2"),
        ]
        assert [response.status for response in refusals] == [403] * 3, path
    assert await system.actions() == before


async def test_every_page_has_a_strict_policy_and_none_fails(system, visitor):
    for role in ("viewer", "operator"):
        one = await visitor(role)
        for path in [path for method, path in routes(system) if method == "GET"]:
            response = await one.send("GET", path)
            assert response.status < 500, path
            assert response.headers["Content-Security-Policy"].startswith("default-src 'none';")


async def test_signing_in_takes_a_token_that_can_read_and_leads_to_no_other_site(system, visitor):
    one, trigger = await visitor(), (await tokens.create(system.ops, "hook", "trigger")).secret

    assert [(await one.sign_in(token)).status for token in ("wrong", trigger)] == [401, 403]
    for asked, led in (
        ("/services/guard?every=1",) * 2,
        ("//example.org", "/"),
        ("/\\example.org", "/"),
    ):
        response = await one.sign_in(TOKEN, next=asked)
        assert response.headers["Location"] == led
    cookie = response.cookies["lastgood_session"]
    assert (cookie["httponly"], cookie["samesite"], TOKEN in cookie.value) == (True, "lax", False)

    await one.send("POST", "/sign-out")
    assert (
        await one.send("GET", "/", {"Cookie": f"lastgood_session={cookie.value}"})
    ).status == 303


async def test_a_button_from_an_earlier_stage_does_nothing(system, visitor):
    operator, id = await visitor("operator"), (await system.status()).rollout

    await operator.send("POST", "/services/guard/rollout/abort", seen=f"{id}/7")

    assert "had moved on" in await operator.read("/services/guard")
    assert (await system.status()).state == "canary"


async def test_a_button_ends_only_the_hold_that_its_page_showed(system, visitor):
    operator, path = await visitor("operator"), "/services/guard"

    async def shown():
        return re.search(r'name="seen" value="(.*?)"', await operator.read(path))[1]

    await rollout.pause(system.ops, "guard", "lunch")
    earlier = await shown()
    await rollout.resume(system.ops, "guard")
    await rollout.pause(system.ops, "guard", "an outage")

    await operator.send("POST", f"{path}/rollout/resume", seen=earlier)
    assert "an outage" in (await system.status()).hold
    await operator.send("POST", f"{path}/rollout/resume", seen=await shown())
    assert not (await system.status()).hold


async def test_a_blank_reason_stops_no_kill(system, visitor):
    operator = await visitor("operator")

    await operator.send("POST", "/services/guard/kill", release="v2", reason=" ")

    assert (await system.status()).reason == "v2 killed by operator: from the web console"


async def test_a_review_page_that_is_left_open_is_dealt_nothing(visitor, monkeypatch):
    operator, dealt, deal = await visitor("operator"), [], review.deal
    monkeypatch.setattr(review, "deal", lambda *asked: dealt.append(asked) or deal(*asked))

    await operator.send("GET", "/services/guard/review")
    refreshed = await operator.send("GET", "/services/guard/review", {"X-Lastgood-Live": "1"})

    assert "Kill v2" in await refreshed.text()
    assert len(dealt) == 1
