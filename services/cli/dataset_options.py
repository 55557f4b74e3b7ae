"""The flags that say how to read a dataset's file, and where datasets are kept."""

from dataclasses import asdict, dataclass
from typing import TYPE_CHECKING, Literal

from cyclopts import Parameter

from ..core.errors import BadInput
from ..core.whereabouts import datasets_path
from .options import Texts

if TYPE_CHECKING:
    from ..datasets.editing import Filter
    from ..datasets.library import Library
    from ..datasets.options import Options

# Not imported from the model, which would load msgspec for every command.
Partition = Literal["development", "holdout", "adversarial"]
Sensitivity = Literal["synthetic", "public", "internal", "restricted"]
Severity = Literal["low", "medium", "high", "critical"]
Risk = Literal["LOW", "MEDIUM", "HIGH", "CRITICAL"]
RowStatus = Literal["active", "draft", "retired"]
Format = Literal["jsonl", "csv", "txt"]


@Parameter(name="*", group="Reading a file")
@dataclass(frozen=True, kw_only=True)
class Reading:
    """Take it as a parameter `reading: Reading = AS_WRITTEN`, and call `reading.options()`.

    Parameters
    ----------
    column
        COLUMN=FIELD, such as question=prompt, gold=expected or notes=ignore. Repeatable.
    label
        LABEL=VERDICT, such as unsafe=enforcing. Repeatable.
    slice
        A column that becomes a slice. Repeatable.
    verdicts
        The service's verdicts, with commas between, where no policy gives them.
    answers
        References are free text, for a service that has no verdicts.
    partition
        For rows that give none; otherwise development.
    sensitivity
        For rows that give none; otherwise internal.
    source
        For rows that give none.
    input_format
        The file's format, if its extension does not say.
    encoding
        The file's text encoding.
    """

    column: Texts = ()
    label: Texts = ()
    slice: Texts = ()
    verdicts: str | None = None
    answers: bool = False
    partition: Partition | None = None
    sensitivity: Sensitivity | None = None
    source: str | None = None
    input_format: Format | None = None
    encoding: str = "utf-8"

    def options(
        self,
        *,
        verdicts: tuple[str, ...] | None = None,
        answers: bool = False,
        keep_duplicates: bool = False,
    ) -> "Options":
        """A policy's `verdicts` go before the flag's."""
        from ..datasets.options import Options

        named = tuple(filter(None, map(str.strip, (self.verdicts or "").split(","))))
        return Options(
            verdicts=verdicts or named or None,
            answers=answers or self.answers,
            columns=pairs("--column", self.column, "question=prompt"),
            labels=pairs("--label", self.label, "unsafe=enforcing"),
            slices=self.slice,
            partition=self.partition,
            sensitivity=self.sensitivity,
            source=self.source,
            format=self.input_format,
            encoding=self.encoding,
            keep_duplicates=keep_duplicates,
        )


@Parameter(name="*", group="Picking rows")
@dataclass(frozen=True, kw_only=True)
class Picking:
    """A row must meet every condition that is given.

    Parameters
    ----------
    source
        Only rows from this source.
    status
        Only rows with this status.
    category
        Only rows in this category.
    partition
        Only rows in this partition.
    """

    source: str | None = None
    status: RowStatus | None = None
    category: str | None = None
    partition: Partition | None = None

    def filter(self, ids: tuple[str, ...] = ()) -> "Filter":
        from ..datasets.editing import Filter

        return Filter(ids=ids, **asdict(self))


AS_WRITTEN, ALL = Reading(), Picking()


def library() -> "Library":
    from ..datasets.library import Library

    return Library(datasets_path())


def pairs(flag: str, given: tuple[str, ...], example: str) -> dict[str, str]:
    found: dict[str, str] = {}
    for argument in given:
        for pair in argument.split(",") if argument.count("=") > 1 else [argument]:
            left, _, right = (part.strip() for part in pair.rpartition("="))
            if not (left and right):
                raise BadInput(f"{flag} takes a pair such as {example}, not {pair!r}")
            if found.setdefault(left, right) != right:
                raise BadInput(f"{flag} gives {left!r} two meanings")
    return found
