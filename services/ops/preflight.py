"""What must be true of two releases before a rollout can compare them."""

import asyncio
from collections.abc import Iterator

from ..core.errors import BadInput, Refused
from ..core.grading.examiner import Examiner
from ..core.model.base import origin_of
from ..core.model.manifest import Manifest, Release
from ..core.model.policy import Policy
from ..core.upstream.reach import why_unreachable


async def check(policy: Policy, baseline: Release, candidate: Release) -> None:
    manifests = baseline.manifest, candidate.manifest
    problems = [problem for release in (baseline, candidate) for problem in _gaps(policy, release)]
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


def unbound(policy: Policy, manifest: Manifest) -> str | None:
    """Why the release could not be given its credential, if it could not."""
    for url in (manifest.upstream, manifest.shadow_upstream):
        if url and (name := manifest.credential) and not policy.binds(name, url):
            return (
                f"{manifest.release} would send {name} to {origin_of(url)}, which the policy's "
                "`credentials` does not list for it"
            )
    return None


def _gaps(policy: Policy, release: Release) -> Iterator[str]:
    manifest = release.manifest
    if why := unbound(policy, manifest):
        yield why
    try:
        Examiner(policy, release)
    except BadInput as error:
        yield str(error)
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
