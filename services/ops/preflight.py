"""What must be true of two releases before a rollout can compare them."""

import asyncio

from ..core.errors import Refused
from ..core.model.manifest import Release
from ..core.model.policy import Policy
from ..core.upstream.reach import why_unreachable
from ..core.upstream.readiness import gaps


async def check(policy: Policy, baseline: Release, candidate: Release) -> None:
    manifests = baseline.manifest, candidate.manifest
    problems = [problem for release in (baseline, candidate) for problem in gaps(policy, release)]
    addresses = [
        (f"{manifest.release}'s {field}", url)
        for manifest in manifests
        for field in ("upstream", "shadow_upstream")
        if (url := getattr(manifest, field))
    ]
    reasons = await asyncio.gather(*(why_unreachable(url) for _, url in addresses))
    problems += [
        f"{what}, {url}, cannot be reached: {why}"
        for (what, url), why in zip(addresses, reasons, strict=True)
        if why
    ]
    if problems:
        raise Refused("\n- ".join([f"{candidate.name} was not started:", *problems]))
