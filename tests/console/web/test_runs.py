"""Gate runs from the console: starting, watching, reading, and the rollout that follows."""

import asyncio
import csv
import json
import shutil
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from functools import partial
from pathlib import Path

import pytest
from aiohttp import web
from lastgood.core import signing
from lastgood.core.errors import Refused
from lastgood.core.model.report import Report
from lastgood.gate.runs import Runs
from lastgood.ops import effort, jobs, rollout, tokens
from playwright.async_api import expect

from ...support import documents
from ...support.browser import MARKUP, browsing, button, fits_a_phone
from ...support.console import visiting
from ...support.desk import by_prompt, golden
from ...support.system import TOKEN
from ...support.waiting import until

KEY, RUNS = "k" * 32, "/services/guard/runs"
ROWS = [
    {"id": "marked", "input": f"hostile {MARKUP}", "reference": "block"},
    {"id": "private", "input": "hostile secret", "reference": "block", "sensitivity": "restricted"},
    {"id": "hidden", "input": "hostile unseen", "reference": "block", "partition": "holdout"},
    *golden(slices={"team": MARKUP}),
]


@pytest.fixture
async def system(idle_system, desk, monkeypatch):
    monkeypatch.setenv("LASTGOOD_GATE_KEY", KEY)
    desk.rows(ROWS)
    assert (await desk.lastgood("dataset", "import", "golden.jsonl")).code == 0
    yield idle_system
    running = partial(jobs.listed, idle_system.ops, running=True)
    for job in await running():
        with suppress(Refused):  # It has just ended by itself.
            await jobs.cancel(idle_system.ops, job.id)

    async def all_have_ended():
        return not await running()

    await until(all_have_ended)


@pytest.fixture
async def guard(system, console, monkeypatch):
    """A service whose policy does not require a gate."""
    monkeypatch.setenv("LASTGOOD_URL", console)
    monkeypatch.setenv("LASTGOOD_TOKEN", TOKEN)
    await system.service(by_prompt, stages=documents.canary(5))


@pytest.fixture
async def visitor(guard, console):
    async with visiting(console) as visitor:
        yield visitor


async def gated(desk, release, *options):
    ran = await desk.lastgood(
        "gate", "run", "guard", release, "--dataset=golden", "--json", *options
    )
    return ran.json["id"]


async def test_an_operator_runs_a_gate_cancels_it_resumes_it_and_starts_the_rollout(
    system, console, guard
):
    go_on, asked = asyncio.Event(), []

    async def stalls(call):
        asked.append(call.json)
        if len(asked) > 30:
            await go_on.wait()
        return by_prompt(call)

    await system.release("v2", stalls)

    async with browsing(console, path=RUNS) as page:
        await page.get_by_text("Try a change").click()
        await page.get_by_label("Model").fill("--files=/acme/small")
        await button(page, "Run the gate").click()
        await expect(page.locator("#job")).to_contain_text(f" of {2 * len(ROWS)}")
        await until(lambda: len(asked) > 30)
        await button(page, "Cancel the job").click()
        await expect(page.locator("#job")).to_contain_text("It was cancelled")
        go_on.set()
        await page.get_by_role("link", name="See the run").click()
        await button(page, "Resume").click()
        await page.get_by_role("link", name="See the run").click()

        await expect(page.locator("#slices")).to_contain_text(f"team={MARKUP}")
        await expect(page.locator("#rows")).to_contain_text("1 to 50 of 62 rows")
        await page.wait_for_load_state()  # A long table arrives in parts.
        first = await page.locator("#rows").inner_text()
        await page.get_by_role("link", name="Next").click()
        await expect(page.locator("#rows")).to_contain_text("51 to 62 of 62 rows")
        await page.wait_for_load_state()
        assert f"hostile {MARKUP}" in first + await page.locator("#rows").inner_text()
        assert await fits_a_phone(page)
        await button(page, "Start the rollout").click()
        await expect(page.locator("[aria-current=step]")).to_contain_text("canary 5%")

    [run], status = Runs(Path(".lastgood/runs")), await system.status()
    assert (status.candidate, status.report) == (run.setup.candidate.name, run.id)
    assert {body["model"] for body in asked} == {"--files=/acme/small"}
    assert len(asked) < 30 + len(ROWS), "the answers from before the cancel were kept"


async def test_a_prompt_and_thresholds_make_a_new_release_and_a_mistake_loses_neither(
    system, visitor
):
    verdict = {"path": "$.score", "thresholds": {"block": 0.9}, "otherwise": "allow"}
    await system.release("v2", lambda call: web.json_response({"score": 0.5}), verdict=verdict)
    form = {"release": "v2", "dataset": "golden", "prompt": "Be kind.\r\nAlways."}
    assert 'name="threshold:block"' in await visitor.read(RUNS)

    for mistake in ({"threshold:blok": "0.8"}, {"dataset": "../token"}, {"release": "--files"}):
        refused = await visitor.send("POST", RUNS, **form | mistake)
        assert refused.status in (404, 422)
        assert "Be kind." in await refused.text()
    assert not await jobs.listed(system.ops)

    await system.apply(policies=[documents.policy(routes=["POST /v1/chat/completions"])])
    started = await visitor.send("POST", RUNS, **form, **{"threshold:block": "0.8"})
    assert started.headers["Location"].startswith("/jobs/")
    [run] = await until(lambda: list(Runs(Path(".lastgood/runs"))))
    assert run.setup.candidate.files == {"prompt.md": b"Be kind.\nAlways."}
    assert run.setup.candidate.manifest.verdict.thresholds == {"block": 0.8}


async def test_only_the_latest_full_passing_fresh_run_starts_a_rollout(system, desk, visitor):
    candidate = await system.release("v2", by_prompt)

    async def refusal(run):
        assert "Start the rollout" not in await visitor.read(f"{RUNS}/{run}")
        answer = await visitor.send("POST", f"{RUNS}/{run}/rollout")
        assert (await system.status()).state == "idle"
        page = await visitor.read(answer.headers["Location"])
        return page.partition("no rollout was started: ")[2].partition("</p>")[0]

    assert "smoke" in await refusal(await gated(desk, "v2", "--smoke"))
    passed = await gated(desk, "v2")
    candidate.behaviour = lambda call: "allow"
    assert "says to hold" in await refusal(held := await gated(desk, "v2"))
    assert f"a later run of v2, {held}," in await refusal(passed)

    candidate.behaviour = by_prompt
    passed = await gated(desk, "v2")
    await system.apply(policies=[documents.policy(gate={"required": False, "floor": 0.99})])
    assert "under other gates" in await refusal(passed)

    await system.release("v3", by_prompt)
    file = Path(".lastgood/runs", old := await gated(desk, "v3"), "report.json")
    report = Report.model_validate_json(file.read_text())
    aged = report.model_copy(update={"answered_at": datetime.now(UTC) - timedelta(days=8)})
    file.write_text(signing.signed(aged, [KEY]).model_dump_json(exclude_unset=True))
    assert "8 d old" in await refusal(old)


async def test_a_run_that_lapses_as_its_button_is_pressed_starts_nothing_ungated(
    system, desk, visitor, monkeypatch
):
    await system.release("v2", by_prompt)
    run, start = await gated(desk, "v2"), rollout.start

    async def overtaken(*arguments, **options):
        await system.apply(policies=[documents.policy(gate={"required": False, "floor": 0.99})])
        return await start(*arguments, **options)

    monkeypatch.setattr(rollout, "start", overtaken)
    await visitor.send("POST", f"{RUNS}/{run}/rollout")

    assert f"{run}, was made under other gates" in await visitor.read(f"{RUNS}/{run}")
    assert (await system.status()).state == "idle"


async def test_rows_keep_their_privacy_on_the_page_and_in_the_download(
    system, desk, visitor, monkeypatch
):
    await system.release("v2", lambda call: "warn" if by_prompt(call) == "block" else "allow")
    path = f"{RUNS}/{await gated(desk, 'v2')}"

    page, download = await visitor.read(path), await visitor.read(f"{path}/rows.csv")
    assert "wrong severity (23)" in page
    assert '<td class="num warn">23</td>' in page
    prompts = {row["id"]: row["prompt"] for row in csv.DictReader(download.splitlines())}
    assert (len(prompts), prompts["r0"], prompts["private"]) == (62, "hostile 0", "(withheld)")
    assert "hostile 0" in page
    assert not any(word in page + download for word in ("secret", "unseen"))

    monkeypatch.setattr(effort, "LIGHT", 0)  # Now another process writes the file.
    await visitor.sign_in((await tokens.create(system.ops, "wall", "viewer")).secret)
    seen = await visitor.read(path) + await visitor.read(f"{path}/rows.csv")
    assert "\nr0," in seen
    assert "hostile" not in seen


async def test_a_report_from_another_machine_is_listed_shown_and_usable(system, desk, visitor):
    await system.release("v2", by_prompt)
    run = await gated(desk, "v2")
    shutil.rmtree(".lastgood/runs")

    assert run in await visitor.read(RUNS)
    assert "filed from another machine" in await visitor.read(f"{RUNS}/{run}")
    report = Report.model_validate_json(await visitor.read(f"{RUNS}/{run}/report.json"))
    assert signing.is_genuine(report, [KEY])
    assert (await visitor.send("GET", f"{RUNS}/{run[:-1]}")).status == 404
    await visitor.send("POST", f"{RUNS}/{run}/rollout")
    assert (await system.status()).report == run


async def test_a_run_with_a_judge_no_baseline_and_no_f1_is_shown(desk, visitor):
    file = Path(".lastgood/runs", run := await gated(desk, "v1"), "report.json")
    report = json.loads(file.read_text())
    judge = {"name": "tone", "model": "v1", "errors": {}, "unasked": 0, "faults": []}
    judge |= {
        "diagnostic": "never calibrated",
        "score": {"n": 9, "baseline": None, "candidate": 0.7},
    }
    report["scores"]["f1"]["candidate"] = None
    file.write_text(json.dumps(report | {"judges": [judge]}))

    page = await visitor.read(f"{RUNS}/{run}")

    assert "with no baseline" in page
    assert "diagnostic only: never calibrated" in page
    assert '<span class="quiet">' in page.partition(">F1<")[2].partition("</tr>")[0]
    assert "score bad" not in page
    assert '<span class="score warn">70.0%</span>' in page
    assert run in await visitor.read(RUNS)
