"""Runs every check."""

from collections.abc import Sequence

from ...core.model.bundle import Bundle
from ...core.model.dataset import Row
from . import hygiene
from .examples import shown_to
from .findings import Finding
from .meaning import Meanings
from .near import SIMILARITY
from .overlap import overlaps


def audit(
    rows: Sequence[Row],
    *,
    files: Sequence[str] = (),
    against: Bundle | None = None,
    similarity: float = SIMILARITY,
    meanings: Meanings | None = None,
) -> list[Finding]:
    """Blocking findings come first. `files` has each row's file, if there are several."""
    bundle = against or Bundle()
    findings = [
        *hygiene.duplicate_ids(rows, files or [""] * len(rows)),
        *overlaps(rows, similarity, meanings.twins if meanings else None),
        *(found for it in bundle.releases for found in shown_to(it, rows, similarity, meanings)),
        *hygiene.time_leakage(rows),
        *hygiene.private_data(rows),
        *hygiene.missing_provenance(rows),
        *(found for policy in bundle.policies for found in hygiene.thin_slices(rows, policy)),
        *hygiene.restricted(rows),
    ]
    return sorted(findings, key=lambda finding: not finding.blocks)
