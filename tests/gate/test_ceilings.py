"""The gate's limits on latency and cost."""

import pytest
from lastgood.gate.runs import Runs
from msgspec.structs import replace

PRICES = {"input": 1, "output": 1}


async def failed_with(desk, seconds=lambda _: 1, cost=1):
    """Grades a run again, on these times by row and this cost a call."""
    await desk.gate()
    [run] = Runs(desk.folder / ".lastgood/runs")
    with run.answers() as answers:
        attempts = list(answers)
    run.purge([row for row, _ in attempts])
    with run.answers() as answers:
        answers.add(
            (row, replace(it, cost=cost, answer=replace(it.answer, seconds=seconds(int(row[1:])))))
            for row, it in attempts
        )
    return (await desk.lastgood("gate", "regrade", run.id, "--json")).failed


@pytest.mark.parametrize(
    ("slow", "failed"), [(1, {}), (6, {"latency": "p95 3,000 ms, limit 2,000 ms"})]
)
async def test_more_than_a_twentieth_of_rows_past_the_p95_ceiling_holds(desk, slow, failed):
    desk.policy(gate={"p95": "2s"})
    await desk.both()

    assert await failed_with(desk, seconds=lambda n: 3 if n < slow else 2) == failed


@pytest.mark.parametrize(("cost", "failed"), [(0.5, {}), (0.75, {"cost": "0.75 a row, limit 0.5"})])
async def test_the_cost_ceiling_is_for_one_trial_of_one_row(desk, cost, failed):
    desk.policy(gate={"cost_per_row": 0.5, "trials": 2}, checks={"cost": False})
    await desk.both(prices=PRICES)

    assert await failed_with(desk, cost=cost) == failed


async def test_a_candidate_cannot_escape_the_cost_limit_by_dropping_its_prices(desk):
    await desk.release("v1", prices=PRICES)
    await desk.release("v2")

    assert (await desk.gate()).failed == {"cost": "v2 has no prices"}


async def test_the_first_release_with_prices_passes_and_is_said_not_to_be_compared(desk):
    await desk.release("v1")
    await desk.release("v2", prices=PRICES)

    ran = await desk.gate()

    assert not ran.failed
    assert "NOT compared, since v1 has no prices" in ran.out
