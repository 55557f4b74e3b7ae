import pytest
from lastgood.core.errors import BadInput
from lastgood.ops import outcomes

from ..support.documents import canary


@pytest.fixture
async def complain(system):
    await system.service(stages=canary(25), outcomes={"thumbs_down": 1.25})
    await system.roll_out("v2")

    async def complain(user=None, about=("v1", "v2"), name="thumbs_down"):
        answer = await system.ask(user)
        if answer.headers["X-Lastgood-Release"] in about:
            await outcomes.report(
                system.ops, "guard", name, answer.headers["X-Lastgood-Request-Id"]
            )

    return complain


def row(status):
    return next(row for row in status.checks if row.check == "thumbs_down")


async def test_more_complaints_from_the_candidates_users_roll_it_back(system, complain):
    while (await system.status()).state == "canary":
        for _ in range(5):
            await complain(about=["v2"])

    status = await system.status()
    assert "v2 rolled back: thumbs_down overall is" in status.reason
    assert row(status).lower >= 1.25


async def test_complaints_in_proportion_to_the_split_do_not(system, complain):
    for _ in range(400):
        await complain()

    status = await system.status()
    assert (status.state, row(status).n) == ("canary", 400)
    assert 0.6 < row(status).estimate < 1.5


async def test_one_user_counts_once(system, complain):
    for _ in range(30):
        await complain("a-user")

    assert row(await system.status()).n == 1


async def test_an_unknown_outcome_or_id_is_refused(system, complain):
    with pytest.raises(BadInput, match="did you mean 'thumbs_down'"):
        await complain(name="thumbsdown")
    with pytest.raises(BadInput, match="not the X-Lastgood-Request-Id"):
        await outcomes.report(system.ops, "guard", "thumbs_down", "req-123 ü")
