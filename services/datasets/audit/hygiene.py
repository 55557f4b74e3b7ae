"""The checks that compare no texts."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from datetime import UTC

from ...core.model.dataset import Row
from ...core.model.gate import GateRules
from ...core.model.policy import Policy
from ...core.model.slicing import OTHER
from ...core.protocols import json_body
from ...core.redact import Kind, kinds_in
from ...core.words import count
from ..rows import id_for
from .findings import Finding, about

_PRIVATE: dict[Kind, tuple[str, str]] = {
    "key": ("secret", "rows hold a key, token or login; revoke it and take it out"),
    "secret": ("possible_secret", "rows hold what may be a password or token"),
    "email": ("personal_data", "rows hold an email address"),
    "card": ("personal_data", "rows hold what may be a card number"),
    "phone": ("personal_data", "rows hold what may be a phone or account number"),
}


def duplicate_ids(rows: Sequence[Row], files: Sequence[str]) -> Iterator[Finding]:
    """An id need only be unique in its own file."""
    keys = [(file, row.id) for file, row in zip(files, rows, strict=True)]
    uses = Counter(keys)
    shared = {place for place, key in enumerate(keys) if uses[key] > 1}
    # A row that gives no id gets one made from its request, so it is the request that repeats.
    made = {place for place in shared if rows[place].id == id_for(rows[place])}
    copies = Counter((keys[place], rows[place].partition) for place in made)
    repeats = (place for place in made if copies[keys[place], rows[place].partition] > 1)
    yield from about(
        shared - made, "duplicate_id", "rows share an id; give each its own", blocks=True
    )
    yield from about(
        repeats, "duplicate_prompt", "rows of one partition ask the same", blocks=False
    )


def time_leakage(rows: Sequence[Row]) -> Iterator[Finding]:
    times: dict[str, dict[int, float]] = defaultdict(dict)
    for place, row in enumerate(rows):
        if at := row.provenance.created:
            times[row.partition][place] = at.replace(tzinfo=at.tzinfo or UTC).timestamp()
    oldest = min(times["holdout"].values(), default=float("inf"))
    newer = (place for place, at in times["development"].items() if at > oldest)
    message = "development rows are newer than a holdout row, so the holdout is not their future"
    return about(newer, "time_leakage", message, blocks=False)


def private_data(rows: Sequence[Row]) -> Iterator[Finding]:
    holders: dict[Kind, list[int]] = defaultdict(list)
    for place, row in enumerate(rows):
        for kind in kinds_in(_all_text(row)):
            # A guard's dataset needs made-up keys, and says so by calling them synthetic.
            made_up = kind == "key" and row.sensitivity == "synthetic"
            holders["secret" if made_up else kind].append(place)
    for kind, (check, message) in _PRIVATE.items():
        yield from about(set(holders[kind]), check, message, blocks=kind == "key")


def missing_provenance(rows: Sequence[Row]) -> Iterator[Finding]:
    unknown = (place for place, row in enumerate(rows) if not row.provenance.source)
    return about(unknown, "missing_provenance", "rows do not name their source", blocks=False)


def restricted(rows: Sequence[Row]) -> Iterator[Finding]:
    found = (place for place, row in enumerate(rows) if row.sensitivity == "restricted")
    message = "rows are restricted; check who may see this dataset, and where runs send it"
    return about(found, "restricted", message, blocks=False)


def thin_slices(rows: Sequence[Row], policy: Policy) -> Iterator[Finding]:
    rules = policy.gate or GateRules()
    active = [row for row in rows if row.status == "active"]
    sizes = Counter(f"{n}={v}".casefold() for row in active for n, v in row.slices.items())
    for critical in sorted({*policy.critical_slices, *rules.critical}):
        if (size := sizes[critical.casefold()]) >= rules.min_slice_rows:
            continue
        has = count(size, "active row")
        message = f"critical slice {critical} has {has}, and needs {rules.min_slice_rows}"
        unplaced = sum(_may_fall_in(critical, row, policy) for row in active)
        if is_open := size + unplaced >= rules.min_slice_rows:
            message += f"; a run reads the slice of {unplaced:,} more from their requests"
        yield Finding("thin_slice", not is_open, message)


def _may_fall_in(critical: str, row: Row, policy: Policy) -> bool:
    """Whether a run could put the row in a slice that the row does not name."""
    name, _, value = critical.partition("=")
    if not (slicing := policy.slices.get(name)):
        return False
    if slicing.where or value == OTHER:
        return True
    has_fields = bool(row.trace or isinstance(row.input, dict))
    in_body = has_fields and (slicing.source or "").startswith("body:")
    return name not in row.slices and (slicing.measures_length or in_body)


def _all_text(row: Row) -> str:
    """Not the id or the unit, which are often hashes and would pass for secrets."""
    written = (row.context, row.rubric, row.reasoning, row.provenance.entity)
    structured = (row.input, row.trace)
    return "\n".join(
        [
            *(part if isinstance(part, str) else json_body.outline(part) for part in structured),
            *filter(None, written),
            *row.references,
            *row.tags,
            *row.slices.values(),
        ]
    )
