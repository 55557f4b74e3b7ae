"""A reviewer who knows which requests should be enforced, and nothing else."""

import asyncio

from lastgood.core.model.review import Mark
from lastgood.ops import review


def choice(item, should_enforce):
    rights = tuple((shown.verdict != "allow") == should_enforce for shown in (item.a, item.b))
    return {(True, False): "a", (False, True): "b", (True, True): "both"}.get(rights, "neither")


async def keep_reviewing(system, should_enforce):
    while True:
        turn = await review.deal(system.ops, "guard") if (await system.status()).hold else None
        if turn and turn.item:
            mark = Mark(right=choice(turn.item, should_enforce(turn.item)))
            await review.mark(system.ops, "guard", turn.item.id, mark)
        else:
            await asyncio.sleep(0.05)
