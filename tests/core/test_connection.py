import asyncio

from lastgood.core.store import Store


async def test_a_task_that_talks_to_redis_can_be_cancelled_at_any_moment(redis):
    async with Store.at(redis.url) as store:

        async def chatter():
            while True:
                await store.redis.ping()

        await store.redis.ping()
        for turns in range(40):
            task = asyncio.create_task(chatter())
            for _ in range(turns):
                await asyncio.sleep(0)
            task.cancel()
            await asyncio.wait([task], timeout=60)

            assert task.cancelled()
            assert await store.redis.echo("mine") == b"mine"
