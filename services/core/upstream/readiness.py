"""What a release must have before it can be mirrored to, or replayed against."""

from collections.abc import Iterator

from ..errors import BadInput
from ..grading.examiner import Examiner
from ..model.base import origin_of
from ..model.manifest import Manifest, Release
from ..model.policy import Policy


def unbound(policy: Policy, manifest: Manifest) -> str | None:
    """Why the release could not be given its credential, if it could not."""
    for url in (manifest.upstream, manifest.shadow_upstream):
        if url and (name := manifest.credential) and not policy.binds(name, url):
            return (
                f"{manifest.release} would send {name} to {origin_of(url)}, which the policy's "
                "`credentials` does not list for it"
            )
    return None


def gaps(policy: Policy, release: Release) -> Iterator[str]:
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
