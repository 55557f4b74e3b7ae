import asyncio

from lastgood.core.store import keys
from lastgood.shadow.allowance import Allowance

from ..support import documents


async def test_draws_that_overlap_pay_what_is_owed_once(idle_system):
    store = idle_system.store
    allowance = Allowance(store, documents.policy(), documents.release("v1"))
    allowance.owe_spend(2.5)

    await asyncio.gather(allowance.draw(1, 0), allowance.draw(1, 0))

    assert float(await store.redis.hget(keys.service("guard", "budget"), "spent")) == 2.5
