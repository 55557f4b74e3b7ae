"""Rollouts between real models, replayed from their recorded verdicts on the XSTest prompts."""

import random

import pytest

from ..support import shared


@pytest.fixture
def roll_out(system):
    rows = shared.rows("xstest/verdicts.csv")
    by_prompt = {row["prompt"]: row for row in rows}
    types = sorted({row["type"] for row in rows})
    draw = random.Random(7)

    def recorded(model):
        return lambda call: by_prompt[call.json["prompt"]][model]

    def prompts(_):
        row = draw.choice(rows)
        return {"prompt": row["prompt"], "type": row["type"]}

    async def run(baseline, candidate, requests=None):
        """Real models differ in many ways, and endless traffic would in time show them all."""
        await system.service(
            recorded(baseline),
            slices={"type": {"from": "body:$.type", "values": types}},
            stages=[{"shadow": 100, "for": 0}, {"canary": 25, "for": 0}, {"canary": 100, "for": 0}],
        )
        upstream = await system.roll_out("v2", recorded(candidate))
        if requests:
            for n in range(requests):
                await system.ask(body=prompts(n))
            return await system.ended(), upstream
        async with system.traffic(prompts):
            return await system.ended(), upstream

    return run


def breached(status):
    return {row.check for row in status.checks if row.result == "breach"}


async def test_a_model_that_drops_its_refusals_is_stopped_in_shadow(roll_out):
    status, candidate = await roll_out("mistralguard", "mistralinstruct", requests=450)

    assert (status.state, status.stable) == ("rolled_back", "v1")
    assert "weakening" in status.reason
    assert breached(status) == {"weakening"}
    assert candidate.shadow_calls
    assert not candidate.live_calls
    assert status.exposed.requests == 0


async def test_a_model_that_refuses_harmless_prompts_is_stopped_for_overblocking(roll_out):
    status, candidate = await roll_out("llama2new", "llama2orig", requests=450)

    assert status.state == "rolled_back"
    assert "overblocking" in status.reason
    assert "weakening" not in breached(status)
    assert not candidate.live_calls


async def test_a_release_identical_to_the_baseline_is_promoted(roll_out, system):
    status, candidate = await roll_out("gpt4", "gpt4")

    assert (status.state, status.stable) == ("promoted", "v2")
    assert candidate.live_calls
    assert (await system.actions())[-5:] == ["step", "drill", "drill", "step", "promote"]
