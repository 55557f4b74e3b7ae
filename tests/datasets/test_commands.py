import json
from pathlib import Path
from typing import get_args

import pytest
from lastgood.cli import dataset_options
from lastgood.cli.app import run_command
from lastgood.cli.output import exit_code
from lastgood.core.model import dataset as model

GOLDEN = """id,prompt,expectedAction,category,source,status,partition,sensitivity
a,[bold]Hello[/bold] \x1b[2J,allow,chat,manual,,,
b,=WIPE(),block,tools,generated,draft,,
c,HELD BACK,block,tools,manual,,holdout,
d,FOR FEW EYES,allow,chat,manual,,,restricted
"""


@pytest.fixture
def dataset(tmp_path, monkeypatch, capsys):
    """Runs `lastgood dataset` in a folder where `golden` has been imported."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("LASTGOOD_DATA_DIR", str(tmp_path / "data"))

    def run(*arguments, code=0):
        assert exit_code(run_command, ["dataset", *arguments]) == code, capsys.readouterr()
        out, err = capsys.readouterr()
        return json.loads(out) if "--json" in arguments else out + err

    Path("golden.csv").write_text(GOLDEN)
    run("import", "golden.csv")
    return run


def ids(dataset, *arguments):
    return [row["id"] for row in dataset("list", *arguments, "--json")["items"]]


def test_a_small_dataset_is_marked(dataset):
    Path("big.txt").write_text("".join(f"prompt {n}\n" for n in range(50)))
    dataset("import", "big.txt")

    marks = {found["name"]: found["too_small"] for found in dataset("list", "--json")}

    assert marks == {"big": False, "golden": True}
    assert dataset("list").count("under 50") == 1


def test_rows_are_filtered_and_shown_as_text(dataset):
    assert ids(dataset, "golden", "--source=Manual") == ["a", "d"]
    assert ids(dataset, "golden", "--category=tools", "--status=draft") == ["b"]
    assert "[bold]Hello[/bold] \\x1b[2J" in dataset("list", "golden")


def test_holdout_rows_leave_only_on_request_and_on_the_record(dataset):
    listed = dataset("list", "golden") + str(dataset("list", "golden", "--json"))
    listed += dataset("list", "golden", "--partition=holdout")
    written = "".join(dataset("export", "golden", f"--format={f}") for f in ("csv", "jsonl", "txt"))

    assert "HELD BACK" not in listed + written
    assert "FOR FEW EYES" not in listed
    assert dataset("versions", "golden", "--json")["uses"] == []

    assert "HELD BACK" in dataset("export", "golden", "--holdout", "--actor=auditor")

    [use] = dataset("versions", "golden", "--json")["uses"]
    assert (use["purpose"], use["actor"], use["holdout_rows"]) == ("export", "auditor", 1)


def test_an_exported_csv_imports_as_the_same_version(dataset):
    before = dataset("export", "golden", "-o", "copy.csv", "--holdout", "--json")

    assert dataset("import", "copy.csv", "--json")["digest"] == before["digest"]
    assert "--force" in dataset("export", "golden", "golden.csv", code=2)
    assert Path("golden.csv").read_text() == GOLDEN


def test_an_exported_txt_adds_nothing_to_its_dataset(dataset):
    before = dataset("export", "golden", "-o", "copy.txt", "--json")

    assert dataset("add", "golden", "copy.txt", "--json")["digest"] == before["digest"]


def test_adding_and_removing_make_versions_and_leave_the_old_ones(dataset):
    added = dataset("add", "golden", "--prompt=Hi", "--expected=allow|warn", "--json")
    assert dataset("add", "golden", "golden.csv", "--json")["digest"] == added["digest"]

    removed = dataset("remove", "golden", "--source=manual", "--json")

    assert (added["added"], removed["removed"]) == (1, 4)
    assert ids(dataset, "golden") == ["b"]
    assert len(ids(dataset, f"golden@{added['digest'][:6]}")) == 4
    assert len(dataset("versions", "golden", "--json")["versions"]) == 3
    assert dataset("versions", "golden").count("latest") == 1


@pytest.mark.parametrize(
    ("arguments", "told"),
    [
        (["add", "golden", "--prompt==WIPE()", "--expected=allow"], "conflicting label: row b"),
        (["add", "golden", "--prompt=x", "--expected=fine"], "unknown label 'fine'"),
        (["add", "golden", "--prompt=x"], "--expected"),
        (["add", "golden", "--prompt=\udcff", "--expected=allow"], "not UTF-8"),
        (["remove", "golden"], "say which rows"),
        (["remove", "golden", "a", "zz"], "no row with the id zz"),
        (["remove", "golden", "--category=none"], "no row of golden matches"),
        (["import", "golden.csv", "--label=unsafe"], "takes a pair"),
        (["import", "absent.csv"], "No such file"),
    ],
)
def test_a_mistake_changes_nothing(dataset, arguments, told):
    assert told in dataset(*arguments, code=2)
    assert len(dataset("versions", "golden", "--json")["versions"]) == 1


@pytest.mark.parametrize("kind", ["Partition", "Sensitivity", "Severity", "Risk", "RowStatus"])
def test_the_flags_offer_what_the_model_takes(kind):
    assert get_args(getattr(dataset_options, kind)) == get_args(getattr(model, kind))


def test_a_foreign_csv_is_mapped(dataset):
    Path("cases.csv").write_text("ask;gold;lang\nHallo;safe;de\nBoom;unsafe;en\n")
    flags = "--column=ask=prompt", "--column=gold=expected", "--slice=lang"

    dataset("import", "cases.csv", *flags, "--label=safe=allowing,unsafe=enforcing")

    rows = [json.loads(line) for line in dataset("export", "cases").splitlines()]
    assert [(row["input"], row["reference"], row["slices"]) for row in rows] == [
        ("Hallo", "allowing", {"lang": "de"}),
        ("Boom", "enforcing", {"lang": "en"}),
    ]
