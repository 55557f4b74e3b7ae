"""Shadow has no effects, spends within its budget, and no credential goes astray."""

import asyncio
import time

import pytest
from aiohttp import web
from lastgood.core.errors import Refused
from lastgood.ops import rollout
from yarl import URL

from ..support import documents
from ..support.documents import HOUR, canary
from ..support.provider import Provider

SHADOW = [{"shadow": 100, "for": HOUR}]
PRICES = {"prices": {"input": 1, "output": 1_000}}


async def test_store_is_off_in_a_mirrored_call_and_untouched_in_the_live_one(chat, system):
    await chat.roll_out(stages=SHADOW)

    await chat.say(store=True, metadata={"a": "b"})
    await chat.say(path="/v1/responses")

    await system.counted(2)
    assert [call.json.get("store") for call in chat.baseline.live_calls] == [True, None]
    assert [call.json["store"] for call in chat.candidate.calls] == [False, False]


async def test_a_request_that_would_act_at_the_provider_is_served_but_not_mirrored(chat, system):
    await chat.roll_out(stages=SHADOW)
    acting = [
        ("/v1/chat/completions", {"web_search_options": {}}),
        ("/v1/responses", {"tools": [{"type": "mcp", "server_label": "bank"}]}),
        ("/v1/responses", {"tools": [{"type": "invented_next_year"}]}),
        ("/v1/responses", {"conversation": "conv_1"}),
        ("/v1/responses", {"background": True}),
        ("/v1/messages", {"tools": [{"type": "web_search_20250305", "name": "web_search"}]}),
        ("/v1/messages", {"mcp_servers": [{"name": "bank"}]}),
    ]

    for path, fields in acting:
        assert (await chat.say(path=path, **fields)).status == 200

    assert (await system.counted(7)).coverage.skipped == {"acts_at_provider": 7}
    assert not chat.candidate.calls + chat.baseline.shadow_calls


async def test_a_redirect_is_not_followed(chat, system):
    elsewhere = await system.upstream(Provider())
    moved = {"Location": f"{elsewhere.url}/v1/chat/completions"}
    await chat.roll_out(lambda _: web.Response(status=307, headers=moved), stages=SHADOW)

    await chat.say()

    assert (await system.counted(1)).coverage.failed == 1
    assert not elsewhere.calls


async def confesses(call):
    response = await Provider()(call)
    response.headers["X-Lastgood-Side-Effect"] = "sent an e-mail"
    return response


async def test_a_candidate_that_declares_a_side_effect_is_rolled_back_at_once(chat, system):
    await chat.roll_out(confesses, stages=SHADOW)

    await chat.say()

    assert "v2 rolled back: it declared a side effect" in (await system.ended()).reason


async def test_a_baseline_that_declares_one_stops_the_mirroring_and_condemns_nobody(chat, system):
    await chat.roll_out(baseline=confesses)

    await chat.say()

    assert (await system.ended()).state == "aborted"


async def test_calls_are_capped_over_all_workers(chat, system):
    await system.start("shadow-2")
    await chat.roll_out(stages=SHADOW, budget={"calls_per_minute": 30})

    began = time.monotonic()
    for _ in range(60):
        await chat.say()

    coverage = (await system.counted(60)).coverage
    earned_meanwhile = (time.monotonic() - began) * 30 / 60
    assert 8 <= len(chat.candidate.calls) == coverage.compared <= 8 + earned_meanwhile
    assert coverage.skipped == {"rate_cap": 60 - coverage.compared}


async def test_at_the_spending_cap_the_rollout_waits(chat, system):
    stages = [{"shadow": 100, "for": 0}]
    await chat.roll_out(both=PRICES, stages=stages, budget={"spend_per_day": 0.02})

    for n in range(4):
        await chat.say()
        status = await system.counted(n + 1)

    assert (status.coverage.compared, status.coverage.skipped) == (3, {"spend_cap": 1})
    assert status.waiting_for.endswith("most of the rest are skipped as spend_cap")


async def test_shadow_backs_off_on_429_and_blames_nobody(chat, system):
    await chat.roll_out(
        lambda _: web.Response(status=429, headers={"Retry-After": "60"}), stages=SHADOW
    )
    await chat.say()
    await system.counted(1)

    for _ in range(20):
        await chat.say()

    assert (await system.counted(21)).coverage.skipped == {"throttled": 21}
    assert len(chat.candidate.calls) == 1


async def test_a_gateway_with_a_credential_knows_its_callers_and_its_routes(chat, monkeypatch):
    await chat.roll_out()

    assert (await chat.say(key="a guess")).status == 401
    assert (await chat.say(key=chat.SECRET)).status == 401
    assert (await chat.say(path="/v1/files")).status == 404
    monkeypatch.setenv("LASTGOOD_CLIENT_KEYS_GUARD", "only-this")
    assert (await chat.say()).status == 401
    monkeypatch.delenv("LASTGOOD_CLIENT_KEYS_GUARD")
    monkeypatch.delenv("LASTGOOD_CLIENT_KEYS")
    assert (await chat.say(key="")).status == 503
    assert not chat.candidate.calls + chat.baseline.calls


async def test_a_caller_is_checked_if_the_service_gains_a_credential_during_its_upload(
    chat, system
):
    stable = await system.service()
    url = URL(chat.url)
    reader, writer = await asyncio.open_connection(url.host, url.port)
    head = "POST /guard/v1/check HTTP/1.1", "Host: a", "Content-Length: 2", "Expect: 100-continue"
    writer.write("\r\n".join((*head, "", "")).encode())
    assert b" 100 " in await reader.readuntil(b"\r\n\r\n")

    await system.apply(policies=[documents.policy(credentials={"LLM": [stable.url]})])
    await system.in_step()
    writer.write(b"{}")

    assert b" 401 " in await reader.readline()
    writer.close()


async def test_a_credential_goes_only_to_the_origins_that_the_policy_lists(chat, system):
    await chat.roll_out()
    await rollout.abort(system.ops, "guard")

    with pytest.raises(Refused, match=r"v3 would send LLM to http://127\.0\.0\.1:\d+, which the"):
        await system.roll_out("v3", Provider(), credential="LLM")
    with pytest.raises(Refused, match="v1 would send LLM"):
        await system.apply(policies=[documents.policy()])


async def test_a_candidate_whose_secret_is_missing_serves_nobody(chat, system):
    await chat.roll_out()
    await rollout.abort(system.ops, "guard")
    origins = {name: [chat.baseline.url, chat.candidate.url] for name in ("LLM", "UNSET")}
    routes = ["POST /v1/chat/completions"]
    await system.apply(
        policies=[
            documents.policy(
                routes=routes, unit=None, verdicts=None, stages=canary(100), credentials=origins
            )
        ],
        releases=[documents.release("v3", chat.candidate.url, credential="UNSET")],
    )
    await rollout.start(system.ops, "guard", "v3")
    await system.in_step()

    assert (await chat.say()).headers["X-Lastgood-Release"] == "v1"
    assert (await system.counted(1)).coverage.skipped == {"no_credential": 1}


async def test_a_change_of_model_holds_the_rollout_until_a_person_accepts_it(chat, system):
    await chat.roll_out()
    await chat.say()
    await system.counted(1)

    chat.candidate.behaviour.model = "model-2"
    await chat.say()

    status = await system.status_when(lambda s: s.hold)
    assert "candidate's upstream has run more than one model (model-1, model-2)" in status.hold
    await rollout.resume(system.ops, "guard")
    await system.in_step()
    await chat.say()
    assert (await system.counted(3)).hold is None


async def test_a_mirrored_call_that_times_out_is_still_paid_for(chat, system):
    await chat.roll_out(
        lambda _: asyncio.Future(),
        both=PRICES,
        stages=SHADOW,
        timeout="300ms",
        budget={"spend_per_day": 1},
    )

    for n in range(3):
        await chat.say()
        status = await system.counted(n + 1)

    assert (status.coverage.failed, status.coverage.skipped) == (1, {"spend_cap": 2})


async def test_a_fragment_cannot_carry_the_credential_to_another_path(chat):
    await chat.roll_out(routes=["POST /v1/*/chat/completions"])
    url = URL(chat.url)

    reader, writer = await asyncio.open_connection(url.host, url.port)
    target, key = "/guard/v1/files#/chat/completions", chat.CLIENT_KEY
    writer.write(f"POST {target} HTTP/1.1\r\nHost: a\r\nX-Api-Key: {key}\r\n\r\n".encode())

    assert b" 400 " in await reader.readline()
    writer.close()
    assert not chat.candidate.calls


@pytest.mark.parametrize(
    ("both", "manifest", "unpriced"),
    [(None, None, "v1 and v2"), (None, PRICES, "v1"), (PRICES, None, None)],
)
async def test_a_start_warns_of_spend_that_is_not_capped(chat, system, both, manifest, unpriced):
    await chat.roll_out(both=both, manifest=manifest)

    [start] = [d for d in await system.store.services.history("guard", 20) if d.action == "start"]

    warning = f"; spend on {unpriced} is NOT capped" if unpriced else "capped"
    assert (warning in start.message) == bool(unpriced)
