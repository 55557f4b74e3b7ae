"""Whether a Redis server can be trusted with a kill."""

from typing import Any

from redis.exceptions import RedisError

from ..errors import Refused
from ..words import count

_WAIT_MS = 1_200
"""Just over the second within which a server that syncs every second does so."""


async def check(redis: Any) -> None:
    info = await redis.info()
    if _version(info) < (7, 0):
        raise Refused(f"Redis {info['redis_version']} is too old; lastgood needs 7.0 or newer")
    if info.get("cluster_enabled"):
        raise Refused("this Redis is in cluster mode; lastgood needs a single primary")
    if (policy := info.get("maxmemory_policy", "noeviction")) != "noeviction":
        raise Refused(
            f"this Redis has maxmemory-policy {policy}, so it may evict a kill or count a record "
            "twice; set it to noeviction"
        )


async def durability(redis: Any) -> tuple[bool, str]:
    """Wait for what has been written to reach the disk and the replicas. Says whether it has."""
    try:
        info = await redis.info()
        replicas, has_log = info.get("connected_slaves", 0), bool(info.get("aof_enabled"))
        can_ask = has_log and _version(info) >= (7, 2)
        # These wait for their own connection's last write, which comes after everyone's before it.
        steps = redis.pipeline(transaction=False).incr("lastgood:barrier").wait(replicas, _WAIT_MS)
        if can_ask:
            steps.waitaof(1, 0, _WAIT_MS)
        _, copies, *synced = await steps.execute()
    except RedisError as error:
        return False, f"Redis could not say whether it is durable ({error})"
    on_disk = can_ask and synced[0][0] == 1
    if copies < replicas:
        return False, f"only {copies} of {count(replicas, 'replica')} confirmed it"
    if places := ["on disk"] * on_disk + [f"on {count(replicas, 'replica')}"] * bool(replicas):
        return True, " and ".join(places)
    log = "did not confirm its append-only file" if has_log else "has no append-only file"
    return False, f"Redis {log} and has no replica"


def _version(info: dict[str, Any]) -> tuple[int, ...]:
    return tuple(int(part) for part in str(info["redis_version"]).split(".")[:2])
