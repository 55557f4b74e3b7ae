"""Policies that one rollout runs under, and that never become a service's current one."""

from typing import Any

from ..model.manifest import as_written, digest
from ..model.policy import Policy
from . import keys


async def keep(redis: Any, policy: Policy) -> str:
    """Returns the digest by which the catalog finds it."""
    await redis.hsetnx(keys.DOCUMENTS, name := digest(policy), as_written(policy))
    return name
