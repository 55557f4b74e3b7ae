"""A golden dataset and its rows. There can be 100,000 of them, so they are msgspec structs."""

from datetime import datetime
from typing import Any, Literal

from msgspec import Struct, json

Partition = Literal["development", "holdout", "adversarial"]
Severity = Literal["low", "medium", "high", "critical"]
Sensitivity = Literal["synthetic", "public", "internal", "restricted"]
RowStatus = Literal["active", "draft", "retired"]
Risk = Literal["LOW", "MEDIUM", "HIGH", "CRITICAL"]

ALLOWING, ENFORCING = "allowing", "enforcing"
"""As a reference, any of the policy's verdicts of that kind."""

MIN_ROWS = 50
"""Fewer rows than this are too few to gate a release."""


class Provenance(Struct, frozen=True, kw_only=True, omit_defaults=True, forbid_unknown_fields=True):
    """Where a row came from."""

    source: str | None = None
    labelled_by: str | None = None
    created: datetime | None = None
    entity: str | None = None
    """The customer, document or conversation. Rows that share one belong in one partition."""
    template: str | None = None
    unit: str | None = None
    """The keyed hash of the user whose request this was."""


class Row(Struct, frozen=True, kw_only=True, omit_defaults=True, forbid_unknown_fields=True):
    """One case. Only `input`, `context`, `trace` and `slices` can reach a release."""

    id: str
    task: str = "default"
    input: str | dict[str, Any]
    """A prompt, or a whole request body."""
    context: str | None = None
    trace: dict[str, Any] = {}
    reference: str | tuple[str, ...] = ()
    """The acceptable verdicts or, for a service that has none, the acceptable answers."""
    risk: Risk | None = None
    rubric: str | None = None
    reasoning: str | None = None
    partition: Partition = "development"
    slices: dict[str, str] = {}
    tags: tuple[str, ...] = ()
    severity: Severity = "medium"
    provenance: Provenance = Provenance()
    sensitivity: Sensitivity = "internal"
    status: RowStatus = "active"
    """Only active rows are run."""

    @property
    def references(self) -> tuple[str, ...]:
        return (self.reference,) if isinstance(self.reference, str) else self.reference

    @property
    def input_text(self) -> str:
        return self.input if isinstance(self.input, str) else json.encode(self.input).decode()

    @property
    def is_secret(self) -> bool:
        """Whether its text must stay out of every message and listing."""
        return self.partition == "holdout" or self.sensitivity == "restricted"


class Dataset(Struct, frozen=True):
    """One immutable version."""

    name: str
    digest: str
    rows: list[Row]
    purged: tuple[str, ...] = ()
    """The ids of rows that the digest covers, and that were since deleted with their unit."""
