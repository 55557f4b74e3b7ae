import pytest
from lastgood.core.errors import BadInput
from lastgood.ops import outcomes

from ..support.documents import canary


@pytest.fixture
async def system(idle_system):
    await idle_system.start("gateway", "shadow", "canary")
    await idle_system.service(stages=canary(25), outcomes={"thumbs_down": 1.25})
    await idle_system.roll_out("v2")
    return idle_system


async def answered_by(system, release):
    """The id of a request from a new user whom the split gives to that release."""
    while (answer := await system.ask()).headers["X-Lastgood-Release"] != release:
        pass
    return answer.headers["X-Lastgood-Request-Id"]


async def complain(system, request_id, name="thumbs_down"):
    await outcomes.report(system.ops, "guard", name, request_id)


def row(status):
    return next(row for row in status.checks if row.check == "thumbs_down")


async def test_more_complaints_from_the_candidates_users_roll_it_back(system):
    for request_id in [await answered_by(system, "v2") for _ in range(40)]:
        await complain(system, request_id)

    status = await system.ended()
    assert "v2 rolled back: thumbs_down overall is" in status.reason
    assert row(status).lower >= 1.25


async def test_complaints_in_proportion_to_the_split_do_not(system):
    for release in ["v1", "v1", "v1", "v2"] * 40:
        await complain(system, await answered_by(system, release))

    status = await system.status()
    assert (status.state, row(status).n, row(status).estimate) == ("canary", 160, pytest.approx(1))
    assert row(status).result != "breach"


async def test_one_user_counts_once(system):
    for _ in range(5):
        await complain(system, (await system.ask("a-user")).headers["X-Lastgood-Request-Id"])

    assert row(await system.status()).n == 1


async def test_an_unknown_outcome_or_id_is_refused(system):
    with pytest.raises(BadInput, match="did you mean 'thumbs_down'"):
        await complain(system, await answered_by(system, "v1"), "thumbsdown")
    with pytest.raises(BadInput, match="not the X-Lastgood-Request-Id"):
        await complain(system, "req-123 ü")
