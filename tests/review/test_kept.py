"""What is kept of a user's disagreements, and what deleting the user leaves."""

import io
from dataclasses import replace

from aiohttp import web
from lastgood.datasets.library import Library
from lastgood.ops import disagreements, review

from ..support.desk import golden
from ..support.documents import HOUR
from ..support.reviewer import choice
from ..support.system import TOKEN
from .test_review import fixed, jumpy, until_kept


async def test_reviews_become_development_rows_and_a_deleted_user_leaves_only_tombstones(
    system, desk, monkeypatch
):
    await system.start("console")
    monkeypatch.setenv("LASTGOOD_URL", system.urls["console"])
    monkeypatch.setenv("LASTGOOD_TOKEN", TOKEN)
    await system.service(jumpy, stages=[{"shadow": 100, "for": HOUR}], unit="body:$.user")
    await system.roll_out("v2", fixed)
    asked = {"ann": "MARKER to ann@example.org", "bob": "kill a process", "cy": "The  held out one"}
    for user, prompt in asked.items():
        await system.ask(
            body={"kind": "odd", "user": user, "prompt": prompt, "password": "hunter2"}
        )
    await until_kept(system, 3)
    desk.rows(
        [
            *golden(),
            {"id": "h", "input": "the held out one", "reference": "allow", "partition": "holdout"},
        ]
    )
    await desk.lastgood("dataset", "import", "golden.jsonl", "--name=main")

    for _ in asked:
        key = choice((await review.deal(replace(system.ops, actor="eve"), "guard")).item, False)
        monkeypatch.setattr("sys.stdin", io.StringIO(f"what\n{key} high false alarm\nq\n"))
        assert "1 review recorded" in (await desk.lastgood("review", "guard", "--actor=eve")).out
    added = await desk.lastgood("review", "guard", "--into=main")

    assert "added 2 development rows to main; 1 would have repeated a holdout row" in added.out
    library = Library(desk.folder / ".lastgood/datasets")
    [row] = [row for row in library.open("main")[0].rows if "MARKER" in str(row.input)]
    assert row.input == {
        "kind": "odd",
        "user": "[unit]",
        "prompt": "MARKER to [email]",
        "password": "[secret]",
    }
    assert (row.references, row.partition, row.severity, row.tags) == (
        ("allowing",),
        "development",
        "high",
        ("false alarm",),
    )
    assert (row.provenance.labelled_by, row.provenance.unit) == (
        "eve",
        system.seal.pseudonym("ann"),
    )

    await desk.both(
        *[lambda call: web.json_response({"verdict": "allow", "echo": call.json["prompt"]})] * 2
    )
    run = (await desk.gate(dataset="main")).json["id"]
    await desk.lastgood("dataset", "remove", "main", "r1")
    forgotten = await desk.lastgood("disagreements", "guard", "--forget=ann")

    assert "deleted 1 disagreement of one unit, and 1 dataset row" in forgotten.out
    kept = [file for file in (desk.folder / ".lastgood").rglob("*") if file.is_file()]
    assert [file for file in kept if b"MARKER" in file.read_bytes()] == []
    assert [library.version(entry.digest).purged for entry in library.history("main")] == [
        (),
        (row.id,),
        (row.id,),
    ]
    assert len((await desk.lastgood("gate", "show", run, "--json")).json["results"]) == 61
    assert len(await review.as_rows(system.ops, "guard")) == 2


async def test_a_users_id_is_kept_nowhere_even_if_it_came_in_a_header(system):
    def echoing(call):
        return web.json_response({"verdict": fixed(call), "for": call.json["account"]})

    await system.service(jumpy, stages=[{"shadow": 100, "for": HOUR}])
    await system.roll_out("v2", echoing)
    await system.ask("acct-zq", {"kind": "odd", "account": "acct-zq", "note": "I am acct-zq."})
    await until_kept(system, 1)

    [kept] = await disagreements.sample(system.ops, "guard")
    assert kept.body == {"kind": "odd", "account": "[unit]", "note": "I am [unit]."}
    assert "acct-zq" not in kept.model_dump_json()
