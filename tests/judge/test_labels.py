import json

import pytest
from lastgood.cli.judge import LabelsFile
from lastgood.cli.judge_labels import MAX_LABELS, read_labels
from lastgood.core.errors import BadInput

from .conftest import RUBRIC

HEADER = "request,answer,label\n"


@pytest.fixture
def read(tmp_path):
    def read(text, name="labels.csv", **options):
        (tmp_path / name).write_bytes(text.encode())
        return read_labels(LabelsFile(labels=tmp_path / name, **options), RUBRIC)

    return read


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("a.csv", 'request,answer,label,severity\nq,"4, so",3,\nr,5,fail,critical\n'),
        ("a.CSV", "\ufeffMy labels;;\r\n\r\nPrompt;Response;Final Label;Critical;\r\n"
         "q;4, so;3,0;no;\r\n;;;\r\nr;5; FAIL ;Yes;\r\n"),
        ("a.tsv", "input\toutput\tgrade\tseverity\nq\t4, so\t\uff13.0\tlow\nr\t5\tFalse\tCRITICAL"),
        ("a.jsonl", json.dumps({"request": "q", "answer": "4, so", "label": 3}) + "\n\n"
         + json.dumps({"request": "r", "answer": 5, "label": False, "severity": "critical"})),
    ],
)  # fmt: skip
def test_a_file_as_people_save_it_reads_like_a_clean_one(read, name, text):
    rows, notes = read(text, name)
    found = [(row.request, row.answers, row.label, row.critical) for row in rows]
    assert (found, notes) == ([("q", ("4, so",), "3", False), ("r", ("5",), "fail", True)], [])


def test_people_settle_a_row_by_majority_and_what_is_left_out_is_named(read):
    lines = [
        "request,answer,rater 1,rater 2,sam,mood",
        "a,x,3,3,1",
        "b,x,3,1,",
        "c,x,,,",
        "a,x,3,3,1",
    ]
    rows, notes = read("\n".join(lines), column=("sam=person",))
    assert [row.label for row in rows] == ["3", None, None]
    assert [note.partition(": ")[2] for note in notes] == [
        "mood; see --column",
        "1 row repeated, at line 5",
        "1 row with no label, at line 4",
        "1 row on which people are split, at line 3",
    ]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "is empty"),
        (HEADER, "holds no labelled rows"),
        ("request,reply,label\nq,a,3", ":1: no column gives the answer"),
        ("request,answer,label,gold\nq,a,3,1", "label, gold each give the label"),
        ("request,answer,label,severty\nq,a,1,critical", "did you mean 'severity'"),
        (HEADER + "q,a,3\nr,a,7", ":3: '7' is not a label"),
        ("label,request,answer\n3,q", ":2: has no answer"),
        (HEADER + ",a,3", ":2: has no request"),
        (HEADER + "q,a,b,3", ":2: more cells"),
        (HEADER + 'q,"a,3', ":2: a quote is not closed"),
        (HEADER + "q,a,3\nq,a,1", ":3: repeats line 2 with other labels"),
        pytest.param(HEADER + "q,a,3\n" * (MAX_LABELS + 1), "limit of 10,000", id="too many"),
    ],
)
def test_a_bad_file_is_refused_with_its_line_and_cause(read, text, message):
    with pytest.raises(BadInput, match=message):
        read(text)
