"""Reads people's labels from CSV or JSONL, as people really save them."""

import difflib
import re
from collections.abc import Iterator, Sequence
from itertools import islice
from typing import Any

import msgspec

from ..core.errors import BadInput, TooLarge
from ..core.files.cells import plain
from ..core.grading.graders import normalised
from ..core.model.judges import JudgeSpec
from ..core.words import count, suggestion
from ..datasets.columns import column_key
from ..datasets.lines import json_object, numbered_lines
from ..datasets.options import MAX_ROWS
from ..datasets.problems import BadRow, Problems, some
from ..datasets.reading import FORMATS, check_size, decoded
from ..datasets.sheets import BrokenSheet, find_header, records_of
from ..judge.labels import Labelled, majority, spellings
from .dataset_options import pairs
from .judge import LabelsFile

MAX_LABELS = 10_000

_SPELLINGS = {
    "request": "prompt input question",
    "answer": "response output completion",
    "first": "a answera responsea answer1 response1",
    "second": "b answerb responseb answer2 response2",
    "label": "final finallabel gold human humanlabel grade winner",
    "person": "",
    "severity": "critical",
    "reference": "expected",
    "rubric": "",
    "ignore": "id",
}
_FIELDS = {word: field for field, rest in _SPELLINGS.items() for word in (field, *rest.split())}
_A_PERSON = re.compile(r"(annotator|rater|reviewer|labell?er|person).*|(label|human)\d+")
_CRITICAL = dict.fromkeys(("critical", "yes", "true", "1", "x"), True) | dict.fromkeys(
    ("", "low", "medium", "high", "no", "false", "0"), False
)

_Record = tuple[int, dict[str, str]]


class _Layout:
    """Which field each column stands for."""

    def __init__(self, file: LabelsFile, spec: JudgeSpec) -> None:
        given = pairs("--column", file.column, "verdict=label")
        for column, field in given.items():
            if column_key(field) not in _FIELDS:
                hint = suggestion(field, _SPELLINGS) or f"; there are {', '.join(_SPELLINGS)}"
                raise BadInput(f"--column {column}={field}: there is no such field{hint}")
        self.only = {column_key(c): v for c, v in pairs("--only", file.only, "model=gpt4").items()}
        self._chosen = {
            column_key(column): _FIELDS[column_key(field)] for column, field in given.items()
        }
        self._chosen |= {column_key(file.recorded): "recorded"} if file.recorded else {}
        self.answers = ("answer",) if spec.rubric else ("first", "second")
        self.needed = () if file.recorded else ("request", *self.answers)

    def field(self, name: str) -> str | None:
        key = column_key(name)
        found = "person" if _A_PERSON.fullmatch(key) else _FIELDS.get(key)
        is_taken = found in self._chosen.values() and found not in ("person", "ignore")
        return self._chosen.get(key) or (None if is_taken else found)

    def check(self, names: Sequence[str]) -> list[str]:
        """Returns the columns that it has no use for."""
        fields, there = [self.field(name) for name in names], f"there are {some(names, 30)}"
        if absent := {*self._chosen, *self.only} - set(map(column_key, names)):
            raise BadRow(f"no column is called {min(absent)!r}; {there}")
        for field in (*self.needed, "person" if "person" in fields else "label"):
            if field not in fields:
                raise BadRow(f"no column gives the {field}; {there}. Pass --column NAME={field}")
        for field in set(fields) - {None, "person", "ignore"}:
            if len(same := [n for n, f in zip(names, fields, strict=True) if f == field]) > 1:
                raise BadRow(f"{some(same)} each give the {field}; pass --column NAME={field}")
        unused = [n for n in names if n and not self.field(n) and column_key(n) not in self.only]
        for name in unused if "severity" not in fields else ():
            # Passing over this one would hide critical false passes.
            if difflib.get_close_matches(column_key(name), ("severity", "critical"), cutoff=0.8):
                raise BadRow(f"did you mean 'severity' by {name!r}? If not: --column {name}=ignore")
        return unused

    def takes(self, cells: dict[str, str]) -> bool:
        held = {column_key(name): cell.casefold() for name, cell in cells.items()}
        return all(held.get(key) == value.casefold() for key, value in self.only.items())


def read_labels(file: LabelsFile, spec: JudgeSpec) -> tuple[list[Labelled], list[str]]:
    """The rows, and notes on what was left out. Raises BadInput naming each bad line."""
    layout, problems = _Layout(file, spec), Problems(str(file.labels))
    line, names, records = _table(file, layout, problems)
    try:
        unused = layout.check(names)
    except BadRow as problem:
        raise BadInput(f"{problems.name}:{line}: {problem}") from None
    if len(records := [record for record in records if layout.takes(record[1])]) > MAX_LABELS:
        raise TooLarge(f"{problems.name}: more rows than the limit of {MAX_LABELS:,}")
    known, rows, repeats = spellings(spec), dict[object, Labelled](), []
    for line, cells in records:
        try:
            row = _row(line, cells, layout, known)
        except BadRow as problem:
            problems.add(line, problem)
            continue
        # A row that is there twice would count as two labels.
        case = line if file.recorded else (row.request, row.answers, row.rubric, row.reference)
        if (first := rows.setdefault(case, row)) is not row:
            repeats.append(line)
            if msgspec.structs.replace(row, line=first.line) != first:
                problems.add(line, f"repeats line {first.line} with other labels; keep one")
    problems.check()
    if not any(row.label for row in rows.values()):
        raise BadInput(
            f"{problems.name}: holds no labelled rows" + " that match --only" * bool(file.only)
        )
    left_out = {
        "repeated": repeats,
        "with no label": [r.line for r in rows.values() if not (r.label or r.people)],
        "on which people are split": [r.line for r in rows.values() if r.people and not r.label],
    }
    notes = [f"columns not used: {some(unused)}; see --column"] if unused else []
    return [*rows.values()], notes + [
        f"not put to the judge: {count(len(lines), 'row')} {why}, at line {some(lines)}"
        for why, lines in left_out.items()
        if lines
    ]


def _row(line: int, cells: dict[str, str], layout: _Layout, known: dict[str, str]) -> Labelled:
    def label(text: str) -> str:
        if normalised(text) not in known:
            labels = ", ".join(dict.fromkeys(known.values()))
            raise BadRow(f"{text[:40]!r} is not a label; write one of {labels}")
        return known[normalised(text)]

    given = {layout.field(name): cell for name, cell in cells.items()}
    if missing := [field for field in layout.needed if field not in given]:
        raise BadRow(f"has no {missing[0]}")
    if layout.needed and not given["request"]:  # An answer may well be empty.
        raise BadRow("has no request")
    people = [label(c) for name, c in cells.items() if c and layout.field(name) == "person"]
    if (severity := given.get("severity", "")).casefold() not in _CRITICAL:
        raise BadRow(f"{severity[:40]!r} is not a severity; write low, medium, high or critical")
    answers = tuple(given.get(field, "") for field in layout.answers)
    return Labelled(
        line=line,
        request=given.get("request", ""),
        answers=answers,
        rubric=given.get("rubric") or None,
        reference=(given["reference"],) if given.get("reference") else (),
        label=label(given["label"]) if given.get("label") else majority(people),
        people=tuple(people),
        critical=_CRITICAL[severity.casefold()],
        recorded=known.get(normalised(given.get("recorded", ""))),
    )


def _table(
    file: LabelsFile, layout: _Layout, problems: Problems
) -> tuple[int, list[str], list[_Record]]:
    """The header's line, its names, and the rows."""
    if (form := FORMATS.get(file.labels.suffix.lower())) not in ("csv", "jsonl"):
        raise BadInput(f"{problems.name}: a file of labels ends in .csv, .tsv or .jsonl")
    try:
        check_size(file.labels.stat().st_size, problems.name)
        text = decoded(file.labels.read_bytes(), problems.name, file.encoding)
    except OSError as error:
        raise BadInput(f"{problems.name}: {error.strerror}") from None
    if not text.strip():
        raise BadInput(f"{problems.name}: is empty")
    if form == "csv":
        return _sheet(text, layout, problems)
    if text.lstrip().startswith("["):
        raise BadInput(f"{problems.name}: is a JSON array; `jq -c '.[]'` makes it JSONL")
    records = list(_objects(text, problems))
    problems.check()
    return 1, list(dict.fromkeys(name for _, cells in records for name in cells)), records


def _objects(text: str, problems: Problems) -> Iterator[_Record]:
    def as_text(value: Any) -> str:
        return value.strip() if isinstance(value, str) else msgspec.json.encode(value).decode()

    for line, written in numbered_lines(text, problems):
        try:
            record = json_object(written, "a line")
            yield line, {k: "" if v is None else as_text(v) for k, v in record.items()}
        except BadRow as problem:
            problems.add(line, problem)


def _sheet(text: str, layout: _Layout, problems: Problems) -> tuple[int, list[str], list[_Record]]:
    header = find_header(text, lambda names: list(map(layout.field, names)))
    top, names, records = header.line, header.names, []
    if len(set(titles := [name for name in names if name])) < len(titles):
        raise BadInput(f"{problems.name}:{top}: two columns have the same name; rename one")
    try:
        for line, cells in islice(records_of(text, header.delimiter), MAX_ROWS):
            try:
                if line > top and cells != names:
                    header.check_width(cells)
                    records.append((line, dict(zip(names, map(plain, cells), strict=False))))
            except BadRow as problem:
                problems.add(line, problem)
    except BrokenSheet as broken:
        problems.add(*broken.args)
    return top, names, records
