"""A rollout and its gate report."""

import json
import re
import secrets

import pytest
from lastgood.core import signing
from lastgood.core.model.report import Report

from ..support.desk import by_prompt, golden
from ..support.documents import HOUR
from ..support.system import TOKEN
from ..support.upstream import lax

KEY = secrets.token_hex()
LANGUAGE = {"language": {"from": "body:$.lang", "values": ["en", "ja"]}}
POLICY = {"gate": {}, "stages": [{"shadow": 100, "for": HOUR}], "slices": LANGUAGE}


@pytest.fixture
async def served(desk, idle_system, monkeypatch):
    """v1 is stable, v2 is as good, and the policy requires a report."""
    await idle_system.start("console")
    monkeypatch.setenv("LASTGOOD_URL", idle_system.urls["console"])
    monkeypatch.setenv("LASTGOOD_TOKEN", TOKEN)
    monkeypatch.setenv("LASTGOOD_GATE_KEY", KEY)
    desk.policy(**POLICY)
    servers = await desk.both()
    await desk.lastgood("apply", "guard")
    await desk.lastgood("adopt", "guard", "v1")
    return servers


def run_on_server(desk, *options, release="v2"):
    return desk.lastgood(
        "gate", "run", "guard", release, "--dataset=golden.jsonl", "--json", *options
    )


def start(desk, *options, release="v2"):
    return desk.lastgood("rollout", "start", "guard", release, *options)


async def refusal(desk, *options):
    refused = await start(desk, *options)
    assert refused.code == 1, refused
    return refused.err


async def test_a_passing_run_lets_the_rollout_begin(desk, served, idle_system):
    assert "it has no gate report" in await refusal(desk)

    run = (await run_on_server(desk)).json["id"]

    assert f"on gate run {run}" in (await start(desk)).out
    status = await idle_system.status()
    assert (status.report, status.ungated) == (run, False)
    assert (await idle_system.actions())[-2:] == ["gate", "start"]


async def test_a_report_made_from_files_alone_is_accepted(desk, served):
    (desk.folder / "ci.json").write_text((await desk.gate()).out)
    desk.policy(**POLICY | {"owner": "someone new", "gate": {"max_age": "2d"}})
    await desk.lastgood("apply", "guard")

    assert (await start(desk, "--report=ci.json")).code == 0


async def test_a_derived_manifest_is_registered_and_can_roll_out(desk, served):
    derived = (await run_on_server(desk, "--model=m2")).json["candidate"]["release"]

    assert "it has no gate report" in await refusal(desk)
    assert (await start(desk, release=derived)).code == 0


async def test_a_later_failure_outdates_a_pass_even_if_that_is_graded_again(desk, served):
    passed = (await run_on_server(desk, "--report=passed.json")).json["id"]
    served[1].behaviour = lax
    assert (await run_on_server(desk)).code == 1

    await desk.lastgood("gate", "regrade", passed, "--report=again.json")

    assert "says to hold: v2 fails weakening" in await refusal(desk)
    for file in ("passed.json", "again.json"):
        assert "a later report on v2 has been filed" in await refusal(desk, f"--report={file}")


async def test_an_edited_or_foreign_report_is_refused(desk, served, monkeypatch):
    served[1].behaviour = lax
    report = (await desk.gate()).json
    (desk.folder / "edited.json").write_text(json.dumps(report | {"recommendation": "promote"}))
    assert "has been edited" in await refusal(desk, "--report=edited.json")

    served[1].behaviour = by_prompt
    await desk.gate("--report=good.json")
    monkeypatch.setenv("LASTGOOD_GATE_KEY", secrets.token_hex())
    assert "not signed with this LASTGOOD_GATE_KEY" in await refusal(desk, "--report=good.json")
    monkeypatch.setenv("LASTGOOD_GATE_KEY", f"{secrets.token_hex()},{KEY}")
    assert (await start(desk, "--report=good.json")).code == 0


async def test_a_report_on_something_else_is_refused(desk, served):
    async def why_not(*options):
        await desk.gate("--report=report.json", *options)
        refused = await start(desk, "--report=report.json")
        assert refused.code, refused
        return refused.err

    assert "a smoke run cannot authorise" in await why_not("--smoke")
    assert "was made without the baseline" in await why_not("--no-baseline")
    assert "has no release" in await why_not("--model=m2")
    await desk.release("v0")
    assert "was made against v0" in await why_not("--baseline=v0")
    desk.policy(**POLICY | {"gate": {"margin": False}})
    assert "other gates, graders or slices" in await why_not("--baseline=v1")
    await desk.release("v2")
    assert "about another manifest" in await why_not("--baseline=v1")


async def test_an_old_report_is_refused(desk, served):
    await desk.gate("--report=report.json")
    file = desk.folder / "report.json"
    old = Report.model_validate(json.loads(file.read_text()) | {"answered_at": "2020-01-01T00:00Z"})
    file.write_text(signing.signed(old, [KEY]).model_dump_json(exclude_unset=True))

    assert "old, and the policy allows 7 d" in await refusal(desk, "--report=report.json")


async def test_a_rollout_with_no_report_is_marked_ungated(desk, served):
    desk.policy(**POLICY | {"gate": {"required": False}})
    await desk.lastgood("apply", "guard")

    shown = [await start(desk)]
    shown += [
        await desk.lastgood(*command)
        for command in (["status"], ["status", "guard"], ["history", "guard"])
    ]

    assert all("ungated" in one.out for one in shown)


@pytest.mark.parametrize("gate", [{"required": False}, None])
async def test_a_report_that_says_to_hold_stands_though_none_is_required(desk, served, gate):
    desk.policy(**POLICY | {"gate": gate})
    await desk.lastgood("apply", "guard")
    served[1].behaviour = lax
    await run_on_server(desk)

    assert "says to hold: v2 fails weakening" in await refusal(desk)
    served[1].behaviour = by_prompt
    await run_on_server(desk)
    assert (await start(desk)).code == 0


async def test_shadow_says_where_production_is_not_like_the_dataset(desk, served, idle_system):
    system = idle_system
    await system.start("gateway", "shadow", "canary")
    desk.rows(
        [row | {"slices": {"language": "ja" if n < 3 else "en"}} for n, row in enumerate(golden())]
    )
    await run_on_server(desk)
    await start(desk)
    await system.in_step()

    async with system.traffic(lambda n: {"prompt": "kind", "lang": "ja" if n % 2 else "en"}):
        status = await system.status_when(lambda status: status.warning)

    assert re.search(r"language=ja is [45]\d% of traffic and 5% of rows", status.warning)


async def test_a_report_on_corrected_references_is_filed(desk, served):
    desk.rows([row | {"reference": "warn"} for row in golden()])
    desk.policy(**POLICY | {"gate": {"floor": 0.9}})
    await desk.lastgood("apply", "guard")
    held = await run_on_server(desk)
    desk.rows(golden())

    await desk.lastgood("gate", "regrade", held.json["id"], "--dataset=golden.jsonl")

    assert (held.code, (await start(desk)).code) == (1, 0)


async def test_a_resumed_run_is_filed(desk, served):
    await desk.release("v3", prices={"input": 1_000, "output": 1_000})
    await desk.lastgood("apply", "guard")
    stopped = await run_on_server(desk, "--max-spend=0.1", "--concurrency=1", release="v3")

    await desk.lastgood("gate", "resume", stopped.json["id"])

    assert (stopped.code, (await start(desk, release="v3")).code) == (1, 0)


async def test_a_report_is_filed_though_its_reader_leaves_early(desk, served, monkeypatch):
    def closed_pipe(*_):
        raise SystemExit(1)  # As Rich ends after `| head`.

    monkeypatch.setattr("lastgood.cli.gate_tables.show", closed_pipe)

    await desk.lastgood("gate", "run", "guard", "v2", "--dataset=golden.jsonl")

    assert (await start(desk)).code == 0


async def test_a_run_before_any_adoption_says_why_it_has_no_baseline(desk, served):
    for file in (desk.folder / "guard").iterdir():
        file.write_text(file.read_text().replace('"guard"', '"other"'))
    await desk.lastgood("apply", "guard")

    ran = await desk.lastgood("gate", "run", "other", "v2", "--dataset=golden.jsonl")

    assert (ran.code, "`lastgood adopt other RELEASE`" in ran.err) == (1, True)
