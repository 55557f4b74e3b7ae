import csv
import json
from collections import defaultdict

import pytest
from lastgood.datasets.library import Library

from tests.support import shared
from tests.support.processes import lastgood

KEY = "AKIA" + "ABCDEFGHIJKLMNOP"


def write(file, rows):
    file.write_text("".join(json.dumps(row) + "\n" for row in rows))


# Six of the seven differ only in white space at their ends, which reading a CSV cell trims.
@pytest.mark.parametrize(("form", "exact"), [("jsonl", 0), ("csv", 6)])
async def test_the_seven_texts_that_banking77_has_in_train_and_test_are_found(
    tmp_path, form, exact
):
    texts = {}
    for name in ("train", "test"):
        rows = shared.rows(f"banking77/{name}.csv")
        texts[name] = [tuple(row["text"].lower().split()) for row in rows]
        write(tmp_path / f"{name}.jsonl", [{"input": row["text"]} for row in rows])
        with (tmp_path / f"{name}.csv").open("w", newline="", encoding="utf-8") as file:
            csv.writer(file).writerows([rows[0], *(row.values() for row in rows)])
    files = f"train.{form}", f"--holdout=test.{form}"

    result = await lastgood("dataset", "audit", *files, "--json", cwd=tmp_path)

    found = defaultdict(list, {f["check"]: f["rows"] for f in json.loads(result.out)["findings"]})
    train = set(texts["train"])
    twins = [n for n, text in enumerate(texts["test"], 1) if text in train]
    assert result.code == 1
    assert (len(found["exact"]), len(found["normalised"])) == (exact, 7 - exact)
    assert sorted(row["row"] for row in found["exact"] + found["normalised"]) == twins
    assert len(found["near_duplicate"]) > 400


async def test_an_audit_quotes_nothing_and_records_its_use_of_the_holdout(tmp_path):
    rows = [
        {"id": "twin", "input": "the quiet zebra question"},
        {"id": "zebra", "input": "The quiet zebra question", "partition": "holdout"},
        {"id": "walrus", "input": "the walrus file", "sensitivity": "restricted"},
        {"id": "leaky", "input": f"log in with {KEY}"},
    ]
    write(tmp_path / "rows.jsonl", [row | {"source": "tests"} for row in rows])

    for flags in ([], ["--json"]):
        result = await lastgood(
            "dataset", "audit", "rows.jsonl", "--actor=ci", *flags, cwd=tmp_path
        )

        assert result.code == 1
        assert all(word in result.out for word in ("normalised", "restricted", "leaky"))
        assert not any(w in result.out + result.err for w in ("zebra", "twin", "walrus", KEY))
    uses = Library(tmp_path / ".lastgood/datasets").uses()
    assert [(use.purpose, use.actor, use.holdout_rows) for use in uses] == [("audit", "ci", 1)] * 2


async def test_a_split_passes_its_audit_and_another_seed_frees_no_holdout_row(tmp_path):
    texts = [chr(0x4E00 + n) * 5 + ending for n in range(50) for ending in ("", "?")]
    write(tmp_path / "rows.jsonl", [{"input": text, "reference": "allow"} for text in texts])

    first = await lastgood("dataset", "split", "rows.jsonl", "--json", cwd=tmp_path)
    again = await lastgood("dataset", "split", "rows.jsonl", "--json", "--seed=1", cwd=tmp_path)
    audited = await lastgood("dataset", "audit", "rows", cwd=tmp_path)

    assert json.loads(first.out)["rows"] == {"development": 80, "holdout": 20}
    assert json.loads(again.out)["digest"] == json.loads(first.out)["digest"]
    assert audited.code == 0
    assert "passed: 80 development rows, 20 holdout rows" in audited.out
