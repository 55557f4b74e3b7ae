import hashlib
import json
import subprocess
import sys

import pytest
from lastgood.core.errors import BadInput, NotFound, Unavailable
from lastgood.core.model.dataset import Provenance, Row
from lastgood.datasets import editing
from lastgood.datasets.library import Library
from lastgood.datasets.options import Options


@pytest.fixture
def folder(tmp_path):
    return tmp_path / "data" / "datasets"


@pytest.fixture
def library(folder):
    return Library(folder)


def row(name, unit=None):
    return Row(id=name, input=f"text {name}", reference="allow", provenance=Provenance(unit=unit))


def test_the_digest_is_over_the_sorted_hashes_of_canonical_rows(library):
    lines = [f'{{"id":"{n}","input":"text {n}","reference":"allow"}}'.encode() for n in "ab"]
    hashes = sorted(hashlib.sha256(line).digest() for line in lines)

    saved = library.save("golden", [row("b"), row("a")], "first")

    assert saved.digest == hashlib.sha256(b"".join(hashes)).hexdigest()
    assert library.version(saved.digest) == saved


def test_the_same_content_is_the_same_version_however_it_is_written(library, tmp_path):
    (tmp_path / "a.csv").write_text("id,prompt,expected,task\na,text a,ALLOW,default\n")
    record = {"reference": ["allow"], "input": "text a", "id": "a", "provenance": {}, "tags": []}
    (tmp_path / "b.jsonl").write_text(json.dumps(record))

    digests = {library.open(str(tmp_path / name))[0].digest for name in ("a.csv", "b.jsonl")}

    assert digests == {library.save("c", [row("a")], "first").digest}


def test_opening_a_file_never_moves_the_dataset_of_its_name(library, tmp_path):
    kept = library.save("golden", [row("a")], "first")
    (tmp_path / "golden.txt").write_text("something else\n")

    opened, _ = library.open(str(tmp_path / "golden.txt"))

    assert library.open("golden")[0] == kept
    assert library.open(f"golden@{opened.digest[:8]}")[0] == opened != kept


def test_going_back_to_earlier_rows_makes_their_version_the_latest(library):
    first = library.save("golden", [row("a")], "first")
    library.save("golden", [row("b")], "second")

    library.save("golden", [row("a")], "back")

    assert library.open("golden")[0] == first


def test_an_unknown_name_or_version_says_where_to_look(library):
    library.save("golden", [row("a")], "first")

    with pytest.raises(NotFound, match="did you mean 'golden'"):
        library.open("goldn")
    with pytest.raises(NotFound, match="no version"):
        library.open("golden@xyz")
    with pytest.raises(NotFound):
        library.version("../history")
    with pytest.raises(BadInput, match="cannot name"):
        library.save("../up", [row("a")], "first")


def test_a_kept_dataset_must_suit_the_services_verdicts(library):
    library.save("golden", [row("a")], "first")

    with pytest.raises(BadInput, match="1 row with an unknown label, such as 'allow'"):
        library.open("golden", Options(verdicts=("pass", "deny")))
    with pytest.raises(BadInput, match="already imported"):
        library.open("golden", Options(labels={"allow": "enforcing"}))


def test_no_message_names_a_holdout_row(library):
    held = Row(id="HIDDEN", input="text a", reference="block", partition="holdout")
    library.save("golden", [held], "first")

    with pytest.raises(BadInput, match="a holdout row has the same prompt") as conflict:
        editing.add(library, "golden", [row("a")], "a rival")
    with pytest.raises(BadInput, match="1 row with an unknown label") as unknown:
        library.open("golden", Options(verdicts=("pass", "deny")))

    assert "HIDDEN" not in f"{conflict.value} {unknown.value}"


@pytest.mark.parametrize(
    ("old", "new", "told"),
    [(b"allow", b"block", "no longer match"), (b'"version":1', b'"version":2', "format 2")],
)
def test_an_edited_or_newer_version_is_refused(library, folder, old, new, told):
    file = folder / f"{library.save('golden', [row('a')], 'first').digest}.jsonl"
    file.write_bytes(file.read_bytes().replace(old, new))

    with pytest.raises(Unavailable, match=told):
        library.open("golden")


def test_a_purge_leaves_no_text_and_every_digest_still_verifies(library, folder):
    rows = [row("gone", unit="u1"), row("stays", unit="u2")]
    alone, both = library.save("golden", rows[:1], "first"), library.save("golden", rows, "second")

    assert library.purge(["u1"]) == {alone.digest: ["gone"], both.digest: ["gone"]}

    after = library.version(both.digest)
    assert (after.rows, after.purged) == (rows[1:], ("gone",))
    assert library.version(alone.digest).rows == []
    assert library.purge(["u1"]) == {}
    assert library.save("again", rows, "the same rows").rows == rows[1:]
    assert not any(b"text gone" in file.read_bytes() for file in folder.iterdir())


def test_only_the_owner_can_read_what_is_stored(library, folder):
    library.record_use(library.save("golden", [row("a")], "first"), "gate", "ci", 1)

    assert not any(p.stat().st_mode & 0o077 for p in (folder.parent, folder, *folder.iterdir()))


def test_two_processes_at_once_lose_nothing(library, folder):
    script = """
import sys, pathlib
from lastgood.core.model.dataset import Row
from lastgood.datasets import editing, library
kept = library.Library(pathlib.Path(sys.argv[1]))
for name in (sys.argv[2] + str(n) for n in range(20)):
    changed = editing.add(kept, "golden", [Row(id=name, input=name)], "one more")
    kept.record_use(changed.dataset, "gate", name, 0)
"""
    writers = [subprocess.Popen([sys.executable, "-c", script, folder, who]) for who in "ab"]

    assert [writer.wait() for writer in writers] == [0, 0]
    assert len(library.open("golden")[0].rows) == len(library.uses("golden")) == 40
