"""Makes a checked row of the fields that a line gave, and gives a row its canonical JSON."""

import hashlib
import re
from datetime import UTC, datetime
from typing import Any, get_args

import msgspec
from msgspec.structs import astuple, fields

from ..core.model.dataset import Partition, Provenance, Risk, Row, RowStatus, Sensitivity, Severity
from .columns import SLICE, field_of
from .labels import Labels
from .options import Options
from .problems import BadRow

Fields = dict[str, Any]

_KINDS = {
    "partition": Partition,
    "sensitivity": Sensitivity,
    "severity": Severity,
    "status": RowStatus,
    "risk": Risk,
}
_CHOICES = {name: {c.lower(): c for c in get_args(kind)} for name, kind in _KINDS.items()}
_CHOICES["partition"]["dev"] = "development"
_PROVENANCE = frozenset(Provenance.__struct_fields__)
_PLAIN = frozenset(Row.__struct_fields__)
_DEFAULTS = [
    (f.name, f.default if f.default_factory is msgspec.NODEFAULT else f.default_factory())
    for f in fields(Row)
]
_encode = msgspec.json.Encoder(order="sorted").encode


def stated(row: Row) -> Fields:
    """The fields that differ from their defaults. msgspec's own test for that is identity."""
    pairs = zip(_DEFAULTS, astuple(row), strict=True)
    found = {name: value for (name, default), value in pairs if value != default}
    if len(row.references) == 1:
        found["reference"] = row.references[0]
    return found


def canonical(row: Row) -> bytes:
    """One spelling for equal rows: sorted keys, no spaces and no defaults."""
    return _encode(stated(row))


def request_key(row: Row) -> bytes:
    """Equal for rows that ask the same thing."""
    return _encode((row.task, row.input, row.context, row.trace))


def id_for(row: Row) -> str:
    return hashlib.sha256(request_key(row)).hexdigest()[:16]


class Builder:
    def __init__(self, options: Options) -> None:
        self._labels = Labels(options)
        self._source = options.source
        self._sliced = {
            SLICE + name: field
            for name in options.slices
            if (field := field_of(name)) and not field.startswith(SLICE)
        }
        defaults = {"partition": options.partition, "sensitivity": options.sensitivity}
        self._defaults = {"id": ""} | {name: value for name, value in defaults.items() if value}

    def row(self, given: Fields) -> Row:
        """`given` may also hold `slice:NAME` and the fields of provenance. Raises BadRow."""
        found: Fields = self._defaults | given
        is_secret = _settle_choices(found)
        for name, field in self._sliced.items():
            if field in found:
                found[name] = found[field]
        if self._source or "provenance" in found or not _PLAIN.issuperset(found):
            _nest(found, self._source)
        prompt = found.get("input")
        if not prompt or (isinstance(prompt, str) and prompt.isspace()):
            raise BadRow("the prompt is missing; give one, or delete the row")
        found["id"] = _text(found["id"])
        if "reference" in found:
            labels = self._labels.read(_texts(found["reference"]), is_secret=is_secret)
            found["reference"] = labels[0] if len(labels) == 1 else labels
        if isinstance(tags := found.get("tags"), str):
            found["tags"] = [tag for tag in map(str.strip, re.split("[,;|]", tags)) if tag]
        if isinstance(slices := found.get("slices"), dict):
            found["slices"] = {name: _text(v) for name, v in slices.items() if v is not None}
        try:
            row = msgspec.convert(found, Row)
        except msgspec.ValidationError as error:
            problem, _, path = str(error).partition(" - at `$.")
            raise BadRow(f"{path.rstrip('`') or 'row'}: {problem}") from None
        return row if row.id.strip() else msgspec.structs.replace(row, id=id_for(row))


def _settle_choices(found: Fields) -> bool:
    """Mends letter case, and says whether the row's text is secret."""
    is_secret = False
    for name, choices in _CHOICES.items():
        if name not in found:
            continue
        if not (choice := choices.get(str(found[name]).strip().lower())):
            # With a bad partition or sensitivity, nothing says that the row may be quoted.
            is_hidden = is_secret or name in ("partition", "sensitivity")
            quote = "" if is_hidden else f", not {str(found[name])[:40]!r}"
            raise BadRow(f"{name}: should be one of {', '.join(get_args(_KINDS[name]))}{quote}")
        found[name] = choice
        is_secret = is_secret or choice in ("holdout", "restricted")
    return is_secret


def _nest(found: Fields, source: str | None) -> None:
    provenance, slices = found.pop("provenance", {}), found.pop("slices", {})
    if isinstance(provenance, str):
        provenance = {"source": provenance}
    for name, value in (("provenance", provenance), ("slices", slices)):
        if not isinstance(value, dict):
            raise BadRow(f"{name}: should be a JSON object")
    for name in [name for name in found if name not in _PLAIN]:
        if name in _PROVENANCE:
            provenance[name] = found.pop(name)
        elif name.startswith(SLICE):
            slices[name.removeprefix(SLICE)] = found.pop(name)
    if source and not provenance.get("source"):
        provenance["source"] = source
    if provenance.get("created") is not None:
        provenance["created"] = _time(provenance["created"])
    found["provenance"] = {name: _text(value) for name, value in provenance.items()}
    found["slices"] = slices


def _time(value: object) -> datetime:
    try:
        time = datetime.fromisoformat(str(value).replace("/", "-"))
        return time.astimezone(UTC) if time.tzinfo else time.replace(tzinfo=UTC)
    except (ValueError, OverflowError):
        raise BadRow(
            "created: should start with the year, as in 2026-03-01 or 2026-03-01T09:30:00Z"
        ) from None


def _text(value: Any) -> Any:
    """JSON's numbers and booleans are often ids, labels or slice values."""
    return _encode(value).decode() if isinstance(value, int | float) else value


def _texts(reference: object) -> list[str]:
    labels = [_text(one) for one in (reference if isinstance(reference, list) else [reference])]
    if not all(isinstance(label, str) for label in labels):
        raise BadRow("reference: should be text, or a list of texts")
    return labels
