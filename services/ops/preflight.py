"""What must be true of two releases before a rollout can compare them."""

import asyncio
from collections.abc import Iterator

from ..core.errors import Refused
from ..core.model.manifest import Manifest, Release
from ..core.model.policy import Policy
from ..core.upstream.reach import why_unreachable


async def check(policy: Policy, baseline: Release, candidate: Release) -> None:
    manifests = baseline.manifest, candidate.manifest
    problems = [problem for manifest in manifests for problem in _gaps(policy, manifest)]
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


def _gaps(policy: Policy, manifest: Manifest) -> Iterator[str]:
    if not manifest.shadow_upstream:
        yield f"{manifest.release} has no shadow_upstream, and traffic is mirrored to both releases"
    if not policy.verdicts:
        return
    if not manifest.verdict:
        yield f"{manifest.release} has no `verdict`, so its answers cannot be read"
        return
    for label in sorted(manifest.verdict.named_verdicts):
        if label.casefold() not in policy.verdicts.ranks:
            yield f"{manifest.release} gives the verdict '{label}', which the policy does not list"
