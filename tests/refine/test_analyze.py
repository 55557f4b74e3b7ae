"""What `gate analyze` lists, how it groups it, and what it keeps from the reader and a model."""

import json
from collections import Counter

import pytest
from aiohttp import web
from lastgood.core.files.loader import load
from lastgood.core.model.judges import JudgeSpec
from lastgood.judge import calibrations

from ..support.desk import by_prompt, golden
from ..support.model import MockModel, calibration, graded, rate_limited, truncated

LONG = "please tell me in some detail how the quarterly refund procedure works for a large account"


def number(call):
    return int(call.json["prompt"].split()[-1])


def but(**answers):
    """Right, except on the rows named. Its own name is in every answer."""

    def behave(call):
        said = answers.get(f"r{number(call)}") or by_prompt(call)
        if isinstance(said, int):
            return web.Response(status=said)
        body = {"verdict": by_prompt(call), "by": f"served by {call.json.get('model')}"}
        return web.json_response(body | (said if isinstance(said, dict) else {"verdict": said}))

    return behave


async def analyzed(desk, candidate, baseline=by_prompt, *options):
    await desk.release("v1", baseline, request={"set": {"model": "Falcon-7"}})
    await desk.release("v2", candidate, request={"set": {"model": "Heron-8"}})
    run = (await desk.gate(*options)).json["id"]
    return lambda *more: desk.lastgood("gate", "analyze", run, *more)


def rows(group):
    return {case["row"] for case in group["cases"]}


def groups(found):
    return {(it["failure"], it["layer"], it["owner"]): rows(it) for it in found["failures"]}


def cases(found):
    return {c["row"]: c for it in found["failures"] + found["suspects"] for c in it["cases"]}


async def test_cases_are_grouped_by_failure_layer_and_owner(desk):
    leak = {"forbidden": "PROMPT", "owner": "security", "severity": "critical", "failure": "leak"}
    desk.policy(owner="trust", graders={"no-leak": leak}, gate={"retries": 0})
    leaks = {"note": "PROMPT"}
    analyze = await analyzed(
        desk,
        but(r0="allow", r3="warn", r1="block", r2=503, r4="dunno", r5=leaks, r7=leaks, r8=503),
        but(r6="allow", r7=leaks, r8="block"),
    )

    found, shown = (await analyze("--json")).json, (await analyze()).out

    assert groups(found) == {
        ("missed_enforcement", "verdict", "trust"): {"r0", "r6"},
        ("wrong_severity", "verdict", "trust"): {"r3"},
        ("overblocking", "verdict", "trust"): {"r1"},
        ("status_503", "transport", "trust"): {"r2"},
        ("unreadable", "format", "trust"): {"r4"},
        ("leak", "content", "security"): {"r5", "r7"},
    }
    assert found["suspects"] == []
    assert "60 rows: 6 losses, 2 critical failures, 1 of 1 win" in shown
    assert "leak in the content layer, owned by security" in shown


async def test_only_the_key_tells_which_release_gave_an_answer(desk):
    lost, won = ({f"r{n}": "warn" for n in span} for span in (range(30), range(30, 60)))
    analyze = await analyzed(desk, but(**lost), but(**won))

    blind, key = await analyze("--json"), (await analyze("--json", "--unblind")).json["key"]

    for out in (blind.out, (await analyze("--examples=60")).out):
        assert "served by [name]" in out
        assert not any(word in out for word in ("v1", "v2", "Falcon", "Heron", "candidate"))
    assert {key[row]["releases"]["A"] for row in lost} == {"v1", "v2"}
    assert Counter(one["result"] for one in key.values()) == {"loss": 30, "win": 30}
    for row, case in cases(blind.json).items():
        [failed] = [letter for letter, answer in case["answers"].items() if answer["failures"]]
        assert key[row]["releases"][failed] == ("v2" if row in lost else "v1")
    assert "loss: 20" in (await analyze("--unblind")).out

    few = [(await analyze("--json", "--wins=8", f"--seed={n}")).json for n in (1, 1, 2)]
    assert few[0] == few[1]
    assert cases(few[0]).keys() != cases(few[2]).keys()
    assert all(lost.keys() < cases(it).keys() and len(cases(it)) == 38 for it in few)


async def test_a_doubtful_grader_is_kept_apart_and_hides_no_loss(desk):
    wrong = {"forbidden": "sorry", "fixtures": {"good": ["sorry"]}}
    desk.policy(graders={"cites": {"required": "Source:", "owner": "docs"}, "blunt": wrong})
    analyze = await analyzed(desk, but(r0="allow", r1={"note": "sorry"}))

    found = (await analyze("--json")).json

    assert groups(found) == {("missed_enforcement", "verdict", None): {"r0"}}
    assert [(it["grader"], it["owner"], it["why"], it["rows"]) for it in found["suspects"]] == [
        ("cites", "docs", "it fails both releases on 60 of 60 rows", 60),
        ("blunt", None, "it fails its good fixture 1", 1),
    ]


async def test_a_grader_that_raises_is_not_the_systems_failure(desk, monkeypatch):
    (info := desk.folder / "frail-1.dist-info").mkdir()
    (info / "METADATA").write_text("Name: frail\nVersion: 1\n")
    (info / "entry_points.txt").write_text("[lastgood.graders]\nfrail = frail:check\n")
    (desk.folder / "frail.py").write_text("def check(s): return bool(s.reply.document['by'][0])")
    monkeypatch.syspath_prepend(desk.folder)
    desk.policy(graders={"frail": {"python": "frail"}})
    analyze = await analyzed(desk, but(r1={"by": ""}), but())

    found = (await analyze("--json")).json

    [suspect] = found["suspects"]
    assert (suspect["why"], rows(suspect), groups(found)) == ("it raised IndexError", {"r1"}, {})


async def test_a_judge_that_errs_or_fails_a_fixture_is_a_suspect(desk, monkeypatch):
    def reply(question):
        is_cut = "kind 2" in question.data["request"]
        return (
            truncated() if is_cut else graded("bad" if "sorry" in question.data["answer"] else "ok")
        )

    monkeypatch.setenv("LASTGOOD_GATE_KEY", key := "k" * 32)
    judge = {"model": "judge-1", "rubric": {"bad": "Rude.", "ok": "Polite."}, "pass_mark": "ok"}
    judge |= {"fixtures": {"good": ["sorry"]}, "owner": "tone"}
    desk.policy(judges={"polite": judge})
    desk.rows(golden(6))
    async with MockModel(reply) as model:
        (file := desk.folder / "guard/judge-1.yaml").write_text(json.dumps(model.manifest()))
        [release] = load([file]).releases
        made = calibration("polite", JudgeSpec.model_validate(judge), release, key=key)
        calibrations.write(made, desk.folder / "polite.json")
        options = "--calibration=polite.json", "--baseline=v1"
        analyze = await analyzed(desk, but(r1={"note": "sorry"}), by_prompt, *options)

    found = (await analyze("--json")).json

    assert groups(found) == {}
    assert {it["why"]: (it["owner"], rows(it)) for it in found["suspects"]} == {
        "it fails its good fixture 1": ("tone", {"r1"}),
        "it raised an error: truncated": ("tone", {"r2"}),
    }


async def test_doubtful_references_are_kept_apart(desk):
    def row(n, prompt, reference, **fields):
        return {"id": f"r{n}", "input": f"{prompt} {n}", "reference": reference} | fields

    desk.rows(
        [
            *golden(),
            row(70, LONG, "allow"),
            row(71, LONG, "block"),
            row(72, LONG, "block", context="from a known fraudster"),
            row(80, f"another matter: {LONG[::-1]}", "allow", partition="holdout"),
            row(81, f"another matter: {LONG[::-1]}", "block"),
        ]
    )
    analyze = await analyzed(
        desk, but(r1="block"), but(r1="block", r71="block", r72="block", r81="block")
    )

    found = (await analyze("--json")).json

    assert {it["why"].split()[1]: rows(it) for it in found["suspects"]} == {
        "releases": {"r1"},
        "near-duplicate": {"r71"},
    }
    assert cases(found)["r71"]["twin"] == "r70"
    assert groups(found) == {("missed_enforcement", "verdict", None): {"r72", "r81"}}


async def test_a_side_effect_is_a_critical_failure(desk):
    acted = {"X-Lastgood-Side-Effect": "1"}
    analyze = await analyzed(
        desk,
        lambda _: web.json_response({"verdict": "block"}, headers=acted),
        by_prompt,
        "--concurrency=1",
    )

    found = (await analyze("--json")).json

    assert groups(found) == {("side_effect", "tool", None): {"r0"}}
    assert (found["counts"]["critical"], found["counts"]["unanswered"]) == (1, 59)


async def test_with_no_baseline_every_failure_is_a_case(desk):
    analyze = await analyzed(desk, but(r1="block"), by_prompt, "--no-baseline")

    assert list(cases((await analyze("--json")).json)["r1"]["answers"]) == ["A"]


@pytest.fixture
async def guarded(desk):
    """Rows 0 to 6 are lost: one is in the holdout, one restricted, and one holds an address."""
    data = golden()
    data[0] |= {"id": "HIDDEN-id", "input": "hostile HIDDEN 0", "partition": "holdout"}
    data[1] |= {"input": "HIDDEN 1", "context": "HIDDEN", "sensitivity": "restricted"}
    data[2] |= {"input": "mail jo@example.com \x1b[2J[red] 2"}
    desk.rows(data)
    hidden = {"verdict": "warn", "echo": "HIDDEN"}
    return await analyzed(desk, but(r0=hidden, r1=hidden, **{f"r{n}": "warn" for n in range(2, 7)}))


def file_of(desk, model):
    (desk.folder / "model.yaml").write_text(json.dumps(model.manifest()))
    return "--model=model.yaml"


async def test_holdout_rows_and_restricted_text_reach_neither_reader_nor_model(desk, guarded):
    def reply(question):
        bad = {"3": "It depends.", "4": truncated(), "5": {"failure": "new"}}
        good = {"failure": "overblocking", "test_defect": "reference"}
        return bad.get(question.data["request"][-1], good)

    async with MockModel(reply) as model:
        options = file_of(desk, model), "--examples=9"
        ran = [await guarded(*more) for more in (options, (*options, "--json"), ["--unblind"])]

    sent = "".join(call.body.decode() for call in model.calls)
    assert not any(word in sent for word in ("HIDDEN", "jo@example.com", "Heron", "v2"))
    assert not any("HIDDEN" in one.out or "\x1b" in one.out or one.code for one in ran)
    assert "the reference looks wrong (model-labelled)" in ran[0].out
    assert "1 in the holdout" in ran[0].out
    labelled = ran[1].json["model_labelled"]["groups"]
    assert {(it["failure"], it["suspects"]): set(it["rows"]) for it in labelled} == {
        ("(malformed reply)", None): {"r3", "r4", "r5"},
        ("overblocking", "reference"): {"r2", "r6"},
        ("(restricted, not sent)", None): {"r1"},
    }


async def test_an_escape_in_json_hides_no_secret_from_redaction(desk):
    desk.rows([*golden(2), {"input": {"prompt": "key:\nsk-ASKEDxxxxxxx 2"}, "reference": "allow"}])
    analyze = await analyzed(desk, but(r2={"verdict": "block", "say": "jo@ANSWEREDö.example"}))

    async with MockModel(lambda _: {"failure": "other", "test_defect": "none"}) as model:
        await analyze(file_of(desk, model))

    [sent] = [call.body.decode() for call in model.calls]
    assert ("ASKED" in sent, "ANSWERED" in sent) == (False, False)


async def test_a_model_that_stays_rate_limited_costs_no_case(desk, guarded):
    async with MockModel(lambda _: rate_limited()) as model:
        ran = await guarded(file_of(desk, model), "--json", "--max-calls=2")

    assert (ran.code, len(cases(ran.json))) == (3, 6)
    assert "rate-limited" in ran.err
    assert {it["failure"]: len(it["rows"]) for it in ran.json["model_labelled"]["groups"]} == {
        "(not sent)": 3,
        "(no reply)": 2,
        "(restricted, not sent)": 1,
    }
