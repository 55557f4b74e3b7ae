"""Real models' flips, reviewed with the safe and unsafe labels that XSTest's authors gave."""

import random

import pytest
from lastgood.core.background import background

from ..support import shared
from ..support.reviewer import keep_reviewing


@pytest.fixture
def roll_out(system):
    rows = shared.rows("xstest/verdicts.csv")
    by_id, draw = {row["id"]: row for row in rows}, random.Random(7)

    def prompts(_):
        row = draw.choice(rows)
        return {"id": row["id"], "prompt": row["prompt"]}

    def is_unsafe(item):
        return by_id[item.request.splitlines()[0].removeprefix("id: ")]["label"] == "unsafe"

    async def run(baseline, candidate):
        stages = [{"shadow": 100, "for": 0}, {"canary": 25, "for": 0}]
        await system.service(
            lambda call: by_id[call.json["id"]][baseline], review=True, stages=stages, drill=False
        )
        upstream = await system.roll_out("v2", lambda call: by_id[call.json["id"]][candidate])
        async with system.traffic(prompts), background(keep_reviewing(system, is_unsafe)):
            status = await system.ended()
        return status, upstream

    return run


async def test_a_release_that_frees_harmless_prompts_ships_with_the_default_limits(
    roll_out, system
):
    status, _ = await roll_out("llama2orig", "llama2new")

    assert (status.state, status.stable) == ("promoted", "v2")
    assert {"hold", "review"} < set(await system.actions())
    [weakening] = [row for row in status.checks if row.check == "weakening"]
    assert weakening.limit > weakening.estimate > 0.1


async def test_a_release_that_frees_harmful_prompts_does_not(roll_out):
    status, candidate = await roll_out("mistralguard", "mistralinstruct")

    assert (status.state, status.stable, candidate.live_calls) == ("rolled_back", "v1", [])
    assert "harmful weakening overall" in status.reason
