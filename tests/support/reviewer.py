"""A reviewer who knows which requests should be enforced, and nothing else."""

import asyncio

from lastgood.core.model.review import Mark
from lastgood.ops import review


def choice(item, should_enforce):
    rights = tuple((shown.verdict != "allow") == should_enforce for shown in (item.a, item.b))
    return {(True, False): "a", (False, True): "b", (True, True): "both"}.get(rights, "neither")


async def review_one(system, should_enforce):
    """False if none was left."""
    if item := (await review.deal(system.ops, "guard")).item:
        mark = Mark(right=choice(item, should_enforce(item)))
        await review.mark(system.ops, "guard", item.id, mark)
    return bool(item)


async def keep_reviewing(system, should_enforce):
    while True:
        is_held = (await system.store.services.read("guard")).hold
        if not (is_held and await review_one(system, should_enforce)):
            await asyncio.sleep(0.05)
