import asyncio
import itertools
import re
import threading
from collections import Counter
from contextlib import asynccontextmanager
from pathlib import Path

import pytest
from lastgood.core.model.manifest import digest
from lastgood.core.store.gateways import Gateways
from lastgood.ops import rollout
from openfeature import api
from openfeature.contrib.provider.ofrep import OFREPProvider
from openfeature.evaluation_context import EvaluationContext
from openfeature.exception import ErrorCode

from ..support.console import post, request
from ..support.documents import canary
from ..support.system import TOKEN, mixed_traffic
from ..support.upstream import lax
from ..support.waiting import until

PAGE = Path(__file__).parents[2] / "docs" / "integrations.md"


@pytest.fixture
async def system(idle_system, monkeypatch):
    # A stall of this process must not pass for a Redis that gives no answer.
    monkeypatch.setattr("lastgood.ops.flags._PATIENCE", 60)
    await idle_system.start("console")
    return idle_system


@pytest.fixture
def flags(system):
    headers = {"Authorization": f"Bearer {TOKEN}"}
    provider = OFREPProvider(system.urls["console"], headers_factory=lambda: headers, timeout=60)
    api.set_provider_and_wait(provider)
    yield api.get_client()
    provider.session.close()
    api.clear_providers()


async def details(flags, user, key="guard"):
    return await asyncio.to_thread(flags.get_object_details, key, {}, EvaluationContext(user))


async def evaluate(system, path="/guard", user="ann", via="console", headers=None, data=None):
    body = {"json": {"context": {"targetingKey": user}}} if data is None else {"data": data}
    path = f"/ofrep/v1/evaluate/flags{path}"
    response = await request(system, "POST", path, headers=headers, via=via, **body)
    return response.status, response.headers.get("ETag"), await response.json(content_type=None)


async def variant(system, **options):
    return (await evaluate(system, **options))[2].get("variant")


@pytest.fixture
def app(system):
    """The app in the docs."""
    names = {}
    exec(re.search(r"```python\n(.*?)```", PAGE.read_text(), re.S)[1], names)
    app = names["Guard"](system.urls["console"], TOKEN, fallback={})
    app.flags.provider.timeout = 60
    yield app
    app.flags.provider.session.close()
    api.clear_providers()


@asynccontextmanager
async def in_use(app):
    done = threading.Event()

    def users():
        for n in itertools.count():
            app.check(f"user-{n}", mixed_traffic(n))
            if done.wait(0.01):
                return

    running = asyncio.create_task(asyncio.to_thread(users))
    try:
        yield
    finally:
        done.set()
        await running


async def test_the_provider_gives_each_user_the_release_that_the_gateway_gives(system, flags):
    await system.start("gateway")
    await system.service(stages=canary(30))
    await system.roll_out("v2")
    users = [f"{name}-{n}" for name in ("user", "Zoë", "利用者", "🙂") for n in range(15)]

    by_gateway = [(await system.ask(user)).headers["X-Lastgood-Release"] for user in users]
    by_flag = await asyncio.gather(*(details(flags, user) for user in users))

    assert [flag.value["release"] for flag in by_flag] == by_gateway
    assert set(by_gateway) == {"v1", "v2"}


async def test_the_value_is_the_whole_release_and_no_secret(system, flags, monkeypatch):
    monkeypatch.setenv("LASTGOOD_SECRET_GUARD", "sk-very-secret")
    url = "http://127.0.0.1:1"
    manifest = {
        "upstream": url,
        "shadow_upstream": url,
        "credential": "GUARD",
        "request": {"set": {"temperature": 0}, "system_prompt": "prompt.md"},
        "artifacts": {"weights": "weights.bin"},
        "pins": {"application": "4f2a91c"},
        "files": {"prompt.md": "Sei höflich.".encode(), "weights.bin": b"\xff\x00"},
    }
    await system.service(manifest=manifest, credentials={"GUARD": [url]})

    assert (await details(flags, "ann")).value == {
        "release": "v1",
        "digest": digest(await system.store.catalog.release("guard", "v1")),
        "upstream": url,
        "credential": "GUARD",
        "request": {
            "set": {"temperature": 0},
            "unset": [],
            "system_prompt": "Sei höflich.",
            "replace_system_prompt": False,
            "tools": None,
            "response_schema": None,
        },
        "verdict": {"path": "$.verdict"},
        "artifacts": {"weights": "/wA="},
        "pins": {"application": "4f2a91c"},
    }


async def test_a_caller_without_a_key_stays_on_stable_and_bad_requests_say_why(system, flags):
    await system.service(stages=canary(100))
    await system.roll_out("v2")

    assert [(await details(flags, user)).variant for user in ("ann", None)] == ["v2", "v1"]
    assert (await details(flags, "ann", key="other")).error_code == ErrorCode.FLAG_NOT_FOUND
    for path, (data, code) in itertools.product(
        ("/guard", ""),
        [
            (b"{", "PARSE_ERROR"),
            (b'{"context": {"targetingKey": "\xff"}}', "PARSE_ERROR"),
            (b'{"context": {"targetingKey": 7}}', "INVALID_CONTEXT"),
        ],
    ):
        status, _, answer = await evaluate(system, path, data=data)
        assert (status, answer["errorCode"]) == (400, code)


async def test_a_whole_canary_and_a_kill_run_on_flags_and_events_alone(system, app):
    await system.start("shadow", "canary")
    stages = [{"shadow": 100, "for": 0}, {"canary": 50, "for": 0}, {"canary": 100, "for": 0}]
    limits = dict.fromkeys(("weakening", "downgrade", "overblocking", "errors"), 0.4)
    stable = await system.service(stages=stages, checks=limits)
    candidate = await system.roll_out("v2", request={"set": {"model": "new"}})

    async with in_use(app):
        status = await system.ended()

    assert (status.state, status.gateways) == ("promoted", ())
    assert (await system.actions()).count("step") == 2
    assert {call.json["model"] for call in candidate.live_calls} == {"new"}

    assert (await post(system, "services/guard/kill", {"reason": "a test"}))[0] == 200
    await asyncio.to_thread(app.check, "ann", {"after": "the kill"})
    assert stable.live_calls[-1].json == {"after": "the kill"}


async def test_a_breach_takes_the_app_back_to_stable(system, app):
    await system.start("shadow", "canary")
    await system.service(stages=canary(100))
    candidate = await system.roll_out("v2", lax)

    async with in_use(app):
        status = await system.ended()

    assert "rolled back" in status.reason
    assert candidate.live_calls
    assert await asyncio.to_thread(app.check, "ann", {"hostile": True}) == {"verdict": "block"}


@pytest.mark.parametrize("promoted", [False, True])
async def test_a_console_that_has_not_heard_of_a_kill_still_honours_it(
    system, monkeypatch, promoted
):
    await system.start("console-2")
    await system.service(stages=canary(100))
    await system.roll_out("v2")
    if promoted:
        await system.promote()

    async def both_agree():
        tags = {(await evaluate(system, "", via=via))[1] for via in ("console", "console-2")}
        return len(tags) == 1 and tags.pop()

    cached = {"If-None-Match": f'"other", W/{await until(both_agree)}'}
    assert await variant(system, via="console-2") == "v2"
    assert (await evaluate(system, "", headers=cached))[0] == 304

    poll = Gateways.poll

    async def deaf(*args):
        return (await poll(*args))[0], {}

    monkeypatch.setattr(Gateways, "poll", deaf)
    await system.kill()

    for via in ("console", "console-2"):
        assert await variant(system, via=via) == "v1"
        status, _, answer = await evaluate(system, "", via=via, headers=cached)
        assert (status, [flag["variant"] for flag in answer["flags"]]) == (200, ["v1"])


async def test_an_app_that_posts_no_events_ends_at_no_exposure_and_a_hold(system):
    await system.service(stages=canary(100), blind_after="1s")
    await system.roll_out("v2")
    seen = Counter()

    async def on_stable():
        seen[await variant(system)] += 1
        return seen["v1"]

    await until(on_stable)

    status = await system.status()
    assert seen["v2"]
    assert (status.state, status.percent, status.exposed.users) == ("canary", 0, 1)
    assert "no evidence" in status.hold


async def test_without_redis_it_gives_only_what_cannot_have_been_killed(system):
    await system.service(stages=canary(100))
    await system.roll_out("v2")
    await system.service(service="later")
    await system.roll_out("v2", service="later")
    await system.promote("later")

    system.crash_redis()

    _, _, answer = await evaluate(system, "")
    guard, later = answer["flags"]
    assert (guard["variant"], guard["metadata"]["confirmed"]) == ("v1", False)
    assert later["errorCode"] == "GENERAL"
    assert (await evaluate(system, "/later"))[0] == 503


async def test_a_console_that_lags_gives_no_aborted_candidate(system, monkeypatch):
    await system.service(stages=canary(100))
    await system.roll_out("v2")
    await system.release("v3")
    stalled = asyncio.Event()

    async def stall(*_):
        stalled.set()
        await asyncio.Event().wait()

    monkeypatch.setattr(Gateways, "poll", stall)
    await stalled.wait()
    await rollout.abort(system.ops, "guard")
    await rollout.start(system.ops, "guard", "v3")

    assert await variant(system) == "v1"


async def test_the_last_users_of_a_burst_are_counted_as_exposed(system):
    await system.service(stages=canary(100))
    await system.roll_out("v2")

    for user in ("ann", "bo", "cy"):
        assert await variant(system, user=user) == "v2"

    await system.status_when(lambda status: status.exposed.users == 3)
