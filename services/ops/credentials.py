"""Says which secret is missing. Each service reads its own, so none of this refuses anything."""

from collections.abc import Iterable, Iterator

from ..core.errors import Unavailable
from ..core.model.manifest import Release
from ..core.upstream.credentials import secret_of


def unset(releases: Iterable[Release]) -> Iterator[str]:
    """Of the secrets that they name, each that this process lacks, in a sentence."""
    for release in releases:
        try:
            if release.manifest.credential:
                secret_of(release)
        except Unavailable as error:
            yield str(error)
