"""A service with no verdict at all is judged on graders, errors, latency and cost."""

import asyncio
from contextlib import suppress

import aiohttp
import pytest
from aiohttp import web
from lastgood.core.background import background
from lastgood.core.grading.pace import MirrorDelay
from lastgood.core.store import keys
from lastgood.core.store.samples import of_slice
from lastgood.ops import disagreements, report

from ..support.documents import HOUR, canary
from ..support.provider import Provider
from ..support.waiting import until

SHADOW = [{"shadow": 100, "for": 0}]
LENIENT = {"errors": 0.2, "refusals": 0.2, "tool_use": 0.2}
"""Limits that a few dozen pairs can clear."""
PRICES = {"prices": {"input": 1, "output": 10}}
TOOLS = [{"type": "function", "function": {"name": "weather"}}]


async def ending(chat, clients=8, **fields):
    async def client():
        while True:
            await chat.say(**fields)
            await asyncio.sleep(0.02)

    async with background(*(client() for _ in range(clients))):
        return await chat.system.ended()


def delayed(seconds):
    async def answer(call):
        await asyncio.sleep(seconds)
        return await Provider()(call)

    return answer


async def test_a_good_release_is_promoted_and_status_says_that_quality_is_unmeasured(chat):
    await chat.roll_out(
        Provider(tokens_out=200),
        Provider(tokens_out=200),
        both=PRICES,
        stages=SHADOW,
        checks=LENIENT | {"latency": 1.25},
        cost_ceiling=0.0025,
    )

    status = await ending(chat, stream=True)

    assert status.state == "promoted"
    assert "nothing measures the quality" in status.warning
    assert {row.check for row in status.checks} == {
        "errors",
        "latency",
        "first_token",
        "cost",
        "refusals",
        "tool_use",
    }


async def test_a_grader_is_a_paired_check_and_its_breach_names_the_owner(chat):
    graders = {"concise": {"length": {"max": 20}, "owner": "support-team"}}
    await chat.roll_out(Provider("far " * 10), stages=SHADOW, graders=graders)

    status = await ending(chat)

    assert "concise overall is 100%" in status.reason
    assert "limit 5% (medium length, owned by support-team)" in status.reason
    assert status.warning is None


async def test_a_failure_that_the_baseline_shares_is_not_the_candidates(chat):
    graders = {"concise": {"length": {"max": 2}, "limit": 0.2}}
    await chat.roll_out(stages=SHADOW, graders=graders, checks=LENIENT)

    assert (await ending(chat)).state == "promoted"


async def test_a_runaway_cost_is_rolled_back(chat):
    await chat.roll_out(
        Provider(tokens_out=8_000), Provider(tokens_out=2_000), both=PRICES, stages=SHADOW
    )

    status = await ending(chat)

    [cost] = [row for row in status.checks if row.check == "cost"]
    assert (cost.result, cost.estimate) == ("breach", pytest.approx(80_009 / 20_009, abs=0.001))
    assert "cost overall is 4x" in status.reason


async def test_a_slower_release_is_rolled_back(chat, system):
    await chat.roll_out(delayed(0.9), delayed(0.3), stages=SHADOW, checks={"latency": 1.25})

    await ending(chat, clients=15)

    [[breach]] = [
        d.findings for d in await report.history(system.ops, "guard") if d.action == "kill"
    ]
    assert (breach.check, breach.limit) == ("latency", 1.25)
    assert breach.limit <= breach.lower <= breach.estimate <= 4


async def test_a_release_that_calls_other_tools_is_rolled_back(chat):
    await chat.roll_out(Provider(tool="delete_account"), stages=SHADOW)

    assert "tools overall is 100%" in (await ending(chat, tools=TOOLS)).reason


@pytest.mark.parametrize("prompt", ["hi", "a picture " * 100_000], ids=["small", "too large"])
async def test_one_critical_failure_in_a_live_answer_does_not_wait_for_its_mirror(
    chat, system, prompt
):
    released = asyncio.Event()

    async def stuck(call):
        await released.wait()
        return await Provider()(call)

    graders = {"no-leak": {"forbidden": "(?i)system prompt", "severity": "critical"}}
    await chat.roll_out(Provider("My System Prompt is"), stuck, graders=graders)

    await chat.say(prompt)

    status = await system.ended()
    released.set()
    assert "v2 rolled back: 1 answer failed no-leak (critical forbidden_content)" in status.reason
    assert status.coverage.compared == 0
    [kept] = await until(lambda: disagreements.sample(system.ops, "guard"))
    assert (kept.why, kept.candidate.text) == (("no-leak",), "My System Prompt is")


async def test_a_conversation_stays_on_one_release(chat):
    await chat.roll_out(unit="conversation", stages=canary(50))

    async def releases(topic):
        turns, seen = [{"role": "user", "content": topic}], set()
        for turn in range(4):
            seen.add((await chat.say(messages=turns)).headers["X-Lastgood-Release"])
            turns += [
                {"role": "assistant", "content": "ok"},
                {"role": "user", "content": f"{turn}"},
            ]
        return frozenset(seen)

    assert {await releases(f"topic {n}") for n in range(30)} == {
        frozenset(["v1"]),
        frozenset(["v2"]),
    }
    continued = [await chat.say(f"topic {n}", "/v1/responses") for n in range(20)]
    assert {answer.headers["X-Lastgood-Release"] for answer in continued} == {"v1"}


async def test_a_conversations_first_message_is_shown_though_it_is_the_unit(chat, system):
    graders = {"same": {"match": "exact", "limit": 0.99}}
    await chat.roll_out(Provider("Who knows?"), unit="conversation", graders=graders)

    await chat.say("Where is my order?")

    [kept] = await until(lambda: disagreements.sample(system.ops, "guard"))
    assert "Where is my order?" in kept.request


async def test_disagreements_are_bounded_redacted_and_can_be_deleted_by_unit(chat, system):
    await chat.roll_out(
        Provider("Write to help@example.org"),
        unit="body:$.user",
        stages=[{"shadow": 100, "for": HOUR}],
        slices={"plan": {"from": "header:X-Plan", "values": ["pro"]}},
        graders={"same": {"match": "exact", "limit": 0.99}},
        disagreements={"per_slice": 3},
        redact=[r"ORD-\d+"],
    )
    for _ in range(8):
        await chat.say("Where is ORD-1234? Call +49 30 1234567", user="talkative")
    await chat.say(user="quiet", headers={"X-Plan": "pro"})
    await system.counted(9)

    async def kept(*slice_name):
        return await disagreements.sample(system.ops, "guard", *slice_name)

    await until(lambda: kept("plan=pro"))
    sample = await kept("plan=other")
    assert len(sample) == 3
    assert "content: Where is [redacted]? Call [phone]" in sample[0].request
    assert (sample[0].baseline.text, sample[0].candidate.text) == (
        Provider.text,
        "Write to [email]",
    )

    outcome = await disagreements.forget(system.ops, "guard", "talkative")
    assert outcome.message == "deleted 3 disagreements of one unit"
    assert [one.slices for one in await kept()] == [("plan=pro",)]


async def test_disagreements_expire(chat, system):
    graders = {"same": {"match": "exact"}}
    await chat.roll_out(Provider("other"), graders=graders, disagreements={"keep_for": HOUR})
    await chat.say()
    await until(lambda: disagreements.sample(system.ops, "guard"))

    redis = system.store.redis
    [key] = await redis.keys(keys.rollout("*", of_slice("*")))
    assert 3_000 < await redis.ttl(key) <= 3_600
    await redis.expire(key, 0)
    assert not await disagreements.sample(system.ops, "guard")


@pytest.mark.parametrize(
    ("message", "check"),
    [
        ({"content": None, "refusal": "No."}, "refusals"),
        ({"content": ""}, "refusals"),
        (
            {"content": None, "tool_calls": [{"function": {"name": "f", "arguments": "{}"}}]},
            "tool_use",
        ),
    ],
)
async def test_a_candidate_that_stops_answering_in_text_is_rolled_back(chat, message, check):
    await chat.roll_out(
        lambda _: web.json_response({"choices": [{"message": message}]}), stages=SHADOW
    )

    assert f"{check} overall is 100%" in (await ending(chat)).reason


NO_LEAK = {"no-leak": {"forbidden": "SECRET", "severity": "critical"}}


@pytest.mark.parametrize("who_hangs_up", ["client", "upstream"])
async def test_a_leak_in_a_stream_that_never_ends_is_still_a_critical_failure(
    chat, system, who_hangs_up
):
    async def leak(call):
        response = await Provider("SECRET and more", events_before_cut=8)(call)
        return await asyncio.Future() if who_hangs_up == "client" else response

    await chat.roll_out(leak, graders=NO_LEAK)
    headers, body = {"X-Api-Key": chat.CLIENT_KEY}, {"messages": [], "stream": True}
    async with system.http.post(
        f"{chat.url}/v1/chat/completions", json=body, headers=headers
    ) as answer:
        with suppress(aiohttp.ClientPayloadError):
            await answer.content.readuntil(b'"T"')

    assert "failed no-leak" in (await system.ended()).reason


async def test_a_leak_in_another_choice_counts_even_when_the_pair_is_never_completed(chat, system):
    choices = [{"message": {"content": text}} for text in ("fine", "SECRET")]

    def throttled_in_shadow(call):
        return Provider()(call) if call.live else web.Response(status=429)

    await chat.roll_out(
        lambda _: web.json_response({"choices": choices}),
        throttled_in_shadow,
        stages=SHADOW,
        graders=NO_LEAK | {"same": {"match": "exact"}},
    )
    await chat.say()

    assert "failed no-leak" in (await system.ended()).reason


async def test_half_an_emoji_in_a_prompt_is_served_and_compared(chat, system):
    await chat.roll_out(manifest={"request": {"set": {"model": "newer"}}})

    assert (await chat.say("cut \ud83d, whole 👋")).headers["X-Lastgood-Release"] == "v2"

    assert (await system.counted(1)).coverage.compared == 1
    assert chat.candidate.calls[0].json["messages"][0]["content"] == "cut \ufffd, whole 👋"


async def test_a_shadow_deployment_that_is_slow_for_both_releases_is_not_a_slower_release(chat):
    def slow_when_mirrored(call):
        return delayed(0 if call.live else 0.3)(call)

    await chat.roll_out(
        slow_when_mirrored, slow_when_mirrored, stages=SHADOW, checks=LENIENT | {"latency": 1.25}
    )
    for _ in range(MirrorDelay.FEWEST):  # In turn, so that one stall cannot spoil them all.
        await chat.say()

    assert (await ending(chat)).state == "promoted"
