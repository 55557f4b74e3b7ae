"""How to read a dataset's file, and the limits on one."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Literal

from ..core.model.dataset import Partition, Sensitivity

Format = Literal["jsonl", "csv", "txt"]

COMMON_VERDICTS = ("allow", "warn", "block", "BYPASS", "ENHANCE", "HIJACK", "KILL")

MAX_BYTES = 256 << 20
MAX_ROWS = 1_000_000
MAX_ROW_CHARACTERS = 1_000_000


@dataclass(frozen=True, kw_only=True)
class Options:
    verdicts: tuple[str, ...] | None = None
    """The labels that are known, besides `allowing` and `enforcing`. None: the common ones."""
    answers: bool = False
    """References are free text, for a service that has no verdicts."""
    columns: Mapping[str, str] = field(default_factory=dict)
    """From a column's name in the file to its field, or to `ignore`."""
    labels: Mapping[str, str] = field(default_factory=dict)
    """From a label in the file to what it means, such as `unsafe` to `enforcing`."""
    slices: tuple[str, ...] = ()
    """Columns that become slices of the same name."""
    partition: Partition | None = None
    """For rows that give none, as are `sensitivity` and `source`."""
    sensitivity: Sensitivity | None = None
    source: str | None = None
    format: Format | None = None
    """None: by the file's extension."""
    encoding: str = "utf-8"
    keep_duplicates: bool = False
    """Pass on repeated ids and prompts, even with conflicting labels, for an audit to find."""
