from importlib.resources import files

import pytest
from lastgood.canary.planner import plan
from lastgood.core.errors import BadInput
from lastgood.core.files.loader import load
from lastgood.core.model.plan import Workload
from lastgood.ops import plan as ops

from ..support import documents
from ..support.documents import HOUR

UNCAPPED = 1e9
STAGES = [{"shadow": 100, "for": "10m"}, {"canary": 1, "for": "10m"}, {"canary": 100, "for": "10m"}]
SLICES = {"lang": {"from": "body:$.lang", "values": ["en", "de", "ja"], "critical": ["de"]}}


def preset(name):
    return load([files("lastgood.policies") / f"{name}.yaml"]).policies[0]


def test_a_bot_with_a_request_every_five_seconds_ships_in_a_working_day():
    forecast = plan(preset("small-bot"), Workload(rate=0.2, enforced=0.05), UNCAPPED)

    assert forecast.seconds_to_promote < 8 * 3_600
    assert not any(stage.asks_a_person for stage in forecast.stages)
    assert "promoted" not in {harm.fate for harm in forecast.harms}


def test_the_other_presets_do_what_their_names_say():
    busy, careful = (
        plan(preset(name), Workload(rate=100), UNCAPPED) for name in ("high-traffic", "high-risk")
    )

    assert busy.seconds_to_promote == 3_600
    assert all(stage.asks_a_person for stage in careful.stages)


def test_a_judge_takes_as_long_as_its_sample_and_its_budget_make_it():
    def seconds(**judge):
        judges = {"polite": {"model": "m", "pairwise": "Politer is better."} | judge}
        policy = documents.policy(judges=judges, stages=[{"shadow": 100, "for": 0}])
        [stage] = plan(policy, Workload(rate=100), UNCAPPED).stages
        assert stage.waits_on == "polite overall"
        return stage.seconds

    assert seconds(budget={"calls_per_minute": 6}) == pytest.approx(10 * seconds(), 0.01)
    assert seconds(sample=0.0005) == pytest.approx(10 * seconds(), 0.01)


def test_it_says_how_far_a_bad_release_gets():
    weakening, live_errors = plan(
        documents.policy(stages=STAGES), Workload(rate=100), UNCAPPED
    ).harms

    assert (weakening.stage, weakening.requests_exposed) == ("shadow 100%", 0)
    assert (live_errors.fate, live_errors.stage) == ("rolled back", "canary 1%")
    assert 100 < live_errors.requests_exposed < 600


def test_thin_slices_are_named_and_a_critical_one_sets_the_pace():
    shares = {"lang=en": 0.9989, "lang=de": 0.001, "lang=ja": 0.0001}
    policy = documents.policy(stages=STAGES, slices=SLICES)

    forecast = plan(policy, Workload(rate=100, shares=shares), UNCAPPED)

    assert forecast.undecidable == ("lang=ja",)
    assert (forecast.stages[0].waits_on, forecast.stages[0].asks_a_person) == (
        "weakening in lang=de",
        True,
    )
    assert [stage.seconds for stage in forecast.stages[1:]] == [600, 600]
    assert (
        plan(policy, Workload(rate=100, shares={"lang=en": 1}), UNCAPPED).seconds_to_promote is None
    )


def test_the_call_budget_slows_the_evidence():
    policy = documents.policy(stages=[{"shadow": 100, "for": 0}])
    fast, slow = (
        plan(policy, Workload(rate=100), cap).seconds_to_promote for cap in (UNCAPPED, 660)
    )

    assert slow == pytest.approx(10 * fast, rel=0.02)


async def test_the_forecast_matches_the_rollout(system):
    policy = {"stages": [{"shadow": 100, "for": 0}], "drill": False}
    await system.service(**policy)
    await system.roll_out("v2")
    needed = plan(
        documents.policy(**policy), Workload(rate=1, enforced=1 / 3), UNCAPPED
    ).seconds_to_promote

    await system.who_serves(int(0.95 * needed))
    await system.status_when(lambda s: "needs about" in s.waiting_for and not s.coverage.in_flight)
    await system.who_serves(int(0.06 * needed))

    assert (await system.ended()).state == "promoted"


async def test_what_is_not_given_is_observed(system):
    await system.service(stages=[{"shadow": 100, "for": HOUR}], slices=SLICES)
    with pytest.raises(BadInput, match="give its rate"):
        await ops.plan(system.ops, "guard")
    await system.roll_out("v2")
    for n in range(240):
        await system.ask(body={"lang": "de" if n % 4 else "en", "hostile": n % 2})
    await system.status_when(lambda s: s.coverage.compared == 240 and s.gateways[0].rate)

    workload = (await ops.plan(system.ops, "guard")).workload

    assert (workload.enforced, workload.shares["lang=de"]) == (0.5, 0.75)
    assert workload.rate > 1


@pytest.mark.parametrize("prices", [None, {"input": 1, "output": 1}])
async def test_cost_is_waited_for_where_the_stable_release_has_prices(idle_system, prices):
    await idle_system.service(
        manifest={"prices": prices},
        routes=["POST /v1/responses"],
        verdicts=None,
        checks={"errors": 0.2, "tool_use": False, "refusals": False},
        stages=[{"shadow": 100, "for": 0}],
    )

    [stage] = (await ops.plan(idle_system.ops, "guard", rate=1)).stages

    assert (stage.waits_on == "cost overall") == bool(prices)
