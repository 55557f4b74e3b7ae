"""What must be true of two releases before a rollout can compare them."""

import asyncio
from collections.abc import Collection, Mapping

from ..core.errors import Refused
from ..core.model.judges import Judge
from ..core.model.manifest import Release
from ..core.model.policy import Policy
from ..core.upstream.reach import why_unreachable
from ..core.upstream.readiness import gaps
from ..judge.standing import address, missing_models


async def check(
    policy: Policy,
    baseline: Release,
    candidate: Release,
    judges: Mapping[str, Judge],
    untrusted: Collection[str],
) -> None:
    manifests = baseline.manifest, candidate.manifest
    problems = [problem for release in (baseline, candidate) for problem in gaps(policy, release)]
    addresses = [
        (f"{manifest.release}'s {field}", url)
        for manifest in manifests
        for field in ("upstream", "shadow_upstream")
        if (url := getattr(manifest, field))
    ]
    problems += missing_models(judges)
    addresses += [
        (f"the model of the judge {name}", address(judge))
        for name, judge in judges.items()
        if name not in untrusted  # One that decides nothing need not be up.
    ]
    reasons = await asyncio.gather(*(why_unreachable(url) for _, url in addresses))
    problems += [
        f"{what}, {url}, cannot be reached: {why}"
        for (what, url), why in zip(addresses, reasons, strict=True)
        if why
    ]
    if problems:
        raise Refused("\n- ".join([f"{candidate.name} was not started:", *problems]))
