import csv
import json
from collections import defaultdict

from lastgood.datasets.library import Library

from ..support import shared

KEY = "AKIA" + "ABCDEFGHIJKLMNOP"


def write(file, rows):
    file.write_text("".join(json.dumps(row) + "\n" for row in rows))


async def overlap(desk, form, **sets):
    """The audit's findings, each as the rows that it names."""
    for name, rows in sets.items():
        write(desk.folder / f"{name}.jsonl", [{"input": row["text"]} for row in rows])
        with (desk.folder / f"{name}.csv").open("w", newline="", encoding="utf-8") as file:
            csv.writer(file).writerows([rows[0], *(row.values() for row in rows)])
    ran = await desk.lastgood(
        "dataset", "audit", f"train.{form}", f"--holdout=test.{form}", "--json"
    )
    assert ran.code == 1
    return defaultdict(
        list, {f["check"]: [r["row"] for r in f["rows"]] for f in ran.json["findings"]}
    )


async def test_the_seven_texts_that_banking77_has_in_train_and_test_are_found(desk):
    def words(row):
        return tuple(row["text"].lower().split())

    train, test = shared.rows("banking77/train.csv"), shared.rows("banking77/test.csv")
    both = set(map(words, train)) & set(map(words, test))

    found = await overlap(desk, "jsonl", train=train, test=test)

    assert (found["exact"], len(found["normalised"])) == ([], 7)
    assert sorted(found["normalised"]) == [n for n, row in enumerate(test, 1) if words(row) in both]
    assert len(found["near_duplicate"]) > 400

    # Six of the seven differ only in white space at their ends, which reading a CSV cell trims.
    train, test = ([row for row in rows if words(row) in both] for rows in (train, test))
    found = await overlap(desk, "csv", train=train, test=test)
    assert (len(found["exact"]), len(found["normalised"])) == (6, 1)


async def test_an_audit_quotes_nothing_and_records_its_use_of_the_holdout(desk):
    rows = [
        {"id": "twin", "input": "the quiet zebra question"},
        {"id": "zebra", "input": "The quiet zebra question", "partition": "holdout"},
        {"id": "walrus", "input": "the walrus file", "sensitivity": "restricted"},
        {"id": "leaky", "input": f"log in with {KEY}"},
    ]
    write(desk.folder / "rows.jsonl", [row | {"source": "tests"} for row in rows])

    for flags in ([], ["--json"]):
        result = await desk.lastgood("dataset", "audit", "rows.jsonl", "--actor=ci", *flags)

        assert result.code == 1
        assert all(word in result.out for word in ("normalised", "restricted", "leaky"))
        assert not any(w in result.out + result.err for w in ("zebra", "twin", "walrus", KEY))
    uses = Library(desk.folder / ".lastgood/datasets").uses()
    assert [(use.purpose, use.actor, use.holdout_rows) for use in uses] == [("audit", "ci", 1)] * 2


async def test_a_split_passes_its_audit_and_another_seed_frees_no_holdout_row(desk):
    texts = [chr(0x4E00 + n) * 5 + ending for n in range(50) for ending in ("", "?")]
    write(desk.folder / "rows.jsonl", [{"input": text, "reference": "allow"} for text in texts])

    first = await desk.lastgood("dataset", "split", "rows.jsonl", "--json")
    again = await desk.lastgood("dataset", "split", "rows.jsonl", "--json", "--seed=1")
    audited = await desk.lastgood("dataset", "audit", "rows")

    assert first.json["rows"] == {"development": 80, "holdout": 20}
    assert again.json["digest"] == first.json["digest"]
    assert audited.code == 0
    assert "passed: 80 development rows, 20 holdout rows" in audited.out
