"""Which field of a row each column, or each key of a JSON object, stands for."""

import difflib
import re
from collections.abc import Sequence

from ..core.errors import BadInput
from ..core.model.dataset import Provenance, Row
from ..core.words import suggestion
from .options import Options
from .problems import BadRow

SLICE = "slice:"
IGNORE = "ignore"
REST = "json"
"""A column with a JSON object of fields, for those that a plain cell cannot hold."""

_SPELLINGS = {
    "input": "prompt prompttext userprompt",
    "reference": "references expected expectedaction expectedverdict expectedlabel expectedanswer "
    "expectedoutput expectedresult expecteddecision",
    "risk": "risktier risklevel expectedrisk expectedrisktier expectedrisklevel",
    "trace": "tracefields tracedata tracejson tracecontext",
    "tags": "tag",
    "labelled_by": "labeledby",
    "created": "createdat",
}
# These count only in a file that has no better column for the field.
_GUESSES = {
    "input": "prompts text question query message",
    "reference": "label verdict action answer",
    "reasoning": "reason rationale",
    "risk": "tier",
    "partition": "split",
}


def column_key(name: str) -> str:
    return re.sub(r"[\W_]+", "", name.casefold())


def _by_spelling(fields: dict[str, str]) -> dict[str, str]:
    return {word: field for field, words in fields.items() for word in words.split()}


_FIELDS = {column_key(f): f for f in (*Row.__struct_fields__, *Provenance.__struct_fields__, REST)}
_FIELDS |= _by_spelling(_SPELLINGS) | {"category": f"{SLICE}category"}
_GUESSED = _by_spelling(_GUESSES)


def field_of(name: str) -> str | None:
    """By its spelling alone."""
    if name.lower().startswith(SLICE):
        return SLICE + name[len(SLICE) :].strip().lower()
    return _FIELDS.get(column_key(name))


def _target(name: str) -> str | None:
    key = column_key(name)
    return IGNORE if key == IGNORE else field_of(name) or _GUESSED.get(key)


class Columns:
    def __init__(self, options: Options) -> None:
        self._mapping = options.columns
        self._slices = options.slices
        for left, right in options.columns.items():
            if not (_target(left) or _target(right)):
                hint = suggestion(right, _FIELDS) or "; try prompt, expected, category or ignore"
                raise BadInput(f"--column {left}={right}: a row has no field {right!r}{hint}")

    def fields(self, names: Sequence[str]) -> list[str | None]:
        """The field for each name: first as the options say, then by spelling, then by guess."""
        keys = [column_key(name) for name in names]
        # A column that is a field stays one, or `--slice partition` would open the holdout.
        chosen = {column_key(name): SLICE + name for name in self._slices if not field_of(name)}
        for left, right in self._mapping.items():
            # People write the pair either way round, and the file shows which is its column.
            column, field = (
                (left, right) if column_key(left) in keys and _target(right) else (right, left)
            )
            if target := _target(field):
                chosen[column_key(column)] = target
        fields = [chosen.get(key) for key in keys]
        for found in (map(field_of, names), map(_GUESSED.get, keys)):
            taken = set(fields)
            fields = [
                field or (new if new not in taken else None)
                for field, new in zip(fields, found, strict=True)
            ]
        return fields

    def absent(self, names: Sequence[str]) -> list[str]:
        """The options that speak of a column that is not among the names."""
        keys = {column_key(name.removeprefix(SLICE)) for name in names}
        return [f"--slice {name}" for name in self._slices if column_key(name) not in keys] + [
            f"--column {left}={right}"
            for left, right in self._mapping.items()
            if not (column_key(left) in keys and _target(right))
            and not (column_key(right) in keys and _target(left))
        ]


def check_distinct(names: Sequence[str], fields: Sequence[str | None]) -> None:
    first: dict[str, str] = {}
    for name, field in zip(names, fields, strict=True):
        if field in first:
            raise BadRow(
                f"{first[field]!r} and {name!r} both give the {field}; "
                f"rename one, or pass --column '{name}={IGNORE}'"
            )
        if field and field != IGNORE:
            first[field] = name


def misspelt(name: str) -> str | None:
    """The field that an unknown name is a slip for. Ignoring `partiton` would expose a holdout."""
    if column_key(name) in _FIELDS or name[-1:].isdigit():
        return None
    close = difflib.get_close_matches(column_key(name), _FIELDS, n=1, cutoff=0.86)
    return _FIELDS[close[0]].removeprefix(SLICE) if close else None
