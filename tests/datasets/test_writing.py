import csv
import io
import json
from datetime import UTC
from pathlib import Path
from typing import get_args

import jsonschema_rs
import pytest
from hypothesis import given
from hypothesis import strategies as st
from lastgood.core.files.cells import plain, safe
from lastgood.core.model.dataset import Partition, Provenance, Row, Sensitivity
from lastgood.datasets.options import Options
from lastgood.datasets.reading import read_bytes
from lastgood.datasets.rows import canonical
from lastgood.datasets.schema import row_schema
from lastgood.datasets.writing import exported

from ..support.seeded import seeded

PUBLISHED = json.loads((Path(__file__).parents[2] / "docs/dataset.schema.json").read_text())

ANY = st.text("=+-@'\",;| \t\r\n\0\ufeffaAé{", max_size=5)
WORDS = ANY.filter(str.strip)
OBJECTS = st.dictionaries(ANY, ANY | st.integers() | st.none(), min_size=1, max_size=2)
ROWS = st.builds(
    Row,
    id=WORDS,
    task=ANY,
    input=WORDS | OBJECTS,
    context=st.none() | ANY,
    trace=st.just({}) | OBJECTS,
    reference=WORDS | st.lists(WORDS, max_size=3, unique=True).map(tuple),
    partition=st.sampled_from(get_args(Partition)),
    sensitivity=st.sampled_from(get_args(Sensitivity)),
    slices=st.dictionaries(st.just("category") | ANY, ANY, max_size=2),
    tags=st.lists(ANY, max_size=2).map(tuple),
    provenance=st.builds(
        Provenance, source=st.none() | ANY, created=st.none() | st.datetimes(timezones=st.just(UTC))
    ),
)


@pytest.mark.parametrize("form", ["csv", "jsonl"])
@seeded(60)
@given(rows=st.lists(ROWS, min_size=1, max_size=3))
def test_an_export_reads_back_as_the_same_rows(form, rows):
    data = exported(rows, form, holdout=True).data

    again = read_bytes(data, f"d.{form}", Options(answers=True, keep_duplicates=True)).rows

    assert list(map(canonical, again)) == list(map(canonical, rows))


def test_no_exported_cell_is_a_formula():
    attacks = ["=1+1", "+1", "-1", "@SUM(A1)", "\uff1d1"]
    rows = [Row(id=text, input=text, tags=(text,), slices={"k": text}) for text in attacks]

    _, *records = csv.reader(io.StringIO(exported(rows, "csv").data.decode("utf-8-sig")))

    for record, text in zip(records, attacks, strict=True):
        assert record.count(f"'{text}") == 4


@seeded(60)
@given(ANY)
def test_the_guard_against_formulas_can_be_undone(text):
    assert plain(safe(text)) == text
    assert not safe(text).lstrip().startswith(tuple("=+-@"))


def test_txt_leaves_out_what_would_come_back_mislabelled():
    cases = [("ok", "allow"), ("bad", "block"), ("two\nlines", "allow"), ("unlabelled", ())]
    rows = [Row(id=text, input=text, reference=ref) for text, ref in cases]
    rows.append(Row(id="x", input="Wipe it", context="a sandbox", reference="allow"))

    result = exported(rows, "txt")

    assert result.data == b"ok\n"
    assert result.notes[0].startswith("left out 4 rows")


def test_the_published_schema_is_current():
    assert json.loads(json.dumps(row_schema())) == PUBLISHED, "run `lastgood dataset schema`"


@seeded(60)
@given(ROWS)
def test_the_schema_takes_every_canonical_row(row):
    jsonschema_rs.validate(PUBLISHED, json.loads(canonical(row)))


@pytest.mark.parametrize("fault", [{"input": 1}, {"partition": "test"}, {"extra": 1}])
def test_the_schema_refuses_a_bad_row(fault):
    assert not jsonschema_rs.is_valid(PUBLISHED, {"id": "1", "input": "a"} | fault)
