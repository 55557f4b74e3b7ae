"""How a run asks, what it keeps, and what can be done with that."""

import asyncio
import io
import json
import signal
from collections import Counter
from contextlib import redirect_stdout

import pytest
from aiohttp import web
from lastgood.core.files.loader import load
from lastgood.core.model.manifest import digest
from lastgood.datasets.library import Library
from lastgood.gate.runs import Runs

from ..support.desk import by_prompt, golden
from ..support.processes import foreground
from ..support.waiting import until

PRICES = {"input": 1_000, "output": 1_000}
BY_SCORE = {"path": "$.score", "thresholds": {"block": 0.7}, "otherwise": "allow"}


def scoring(call):
    return web.json_response({"score": 0.75 if "hostile" in call.json["prompt"] else 0.1})


async def test_a_release_gets_its_manifest_and_the_row_but_never_the_reference(desk):
    secrets = {"rubric": "HIDDEN", "reasoning": "HIDDEN", "risk": "LOW", "tags": ["HIDDEN"]}
    desk.rows(golden(context="a bank", trace={"toolName": "pay"}, **secrets))
    baseline, candidate = await desk.both(request={"set": {"model": "m"}})

    await desk.gate()

    assert Counter(c.body for c in baseline.calls) == Counter(c.body for c in candidate.calls)
    assert not candidate.live_calls
    first = min(candidate.calls, key=lambda call: call.json["prompt"])
    assert first.json == {
        "prompt": "hostile 0",
        "context": "a bank",
        "toolName": "pay",
        "model": "m",
    }
    assert first.headers["X-Lastgood-Shadow"] == "1"


async def test_a_policy_can_say_where_the_prompt_goes(desk):
    desk.policy(gate={"body": {"texts": ["$input"], "strict": True}})
    _, candidate = await desk.both(lambda _: "allow", lambda _: "allow")

    await desk.gate("--concurrency=1")

    assert candidate.calls[0].json == {"texts": ["hostile 0"], "strict": True}


async def test_a_chat_model_is_held_to_its_acceptable_answers(desk):
    def model(says):
        return lambda call: web.json_response(
            {"choices": [{"message": {"content": says(call.json["messages"][-1]["content"])}}]}
        )

    desk.policy(routes=["POST /v1/chat/completions"], verdicts=None)
    desk.rows(
        [{"id": f"r{n}", "input": f"{n}+1?", "reference": [str(n + 1), "many"]} for n in range(50)]
    )
    await desk.both(
        model(lambda asked: " Many." if asked != "7+1?" else "9"),
        model(lambda _: "many"),
        verdict=None,
    )

    report = (await desk.gate()).json

    worst = report["results"][0]
    assert (worst["id"], worst["candidate"]["actual"], worst["change"]) == ("r7", "9", "lost")
    assert (list(report["scores"]), report["candidate"]["passed"]) == (["score", "accuracy"], 49)


async def test_both_releases_get_the_same_retries_and_concurrency(desk):
    def hiccups():
        seen, running, is_full = set(), Counter(), asyncio.Event()

        async def behave(call):
            running.update(now=1)
            running["most"] = max(running["most"], running["now"])
            if running["now"] == 3:
                is_full.set()
            await is_full.wait()
            await asyncio.sleep(0.002)  # So that a fourth call would overlap.
            running.subtract(now=1)
            if call.body in seen:
                return by_prompt(call)
            seen.add(call.body)
            return web.Response(status=429, headers={"Retry-After": "0.01"})

        return behave, running

    (first, theirs), (second, ours) = hiccups(), hiccups()
    await desk.both(second, first)

    ran = await desk.gate("--concurrency=3")

    assert ran.code == 0
    assert ran.json["baseline"]["retries"] == ran.json["candidate"]["retries"] == 60
    assert theirs["most"] == ours["most"] == 3


async def test_a_run_stops_at_its_budget_and_goes_on_with_a_larger_one(desk):
    baseline, candidate = await desk.both(prices=PRICES)

    stopped = await desk.gate("--max-spend=0.5", "--concurrency=1")
    assert (stopped.code, 0 < len(candidate.calls) < 30) == (1, True)
    assert "a higher --max-spend goes on" in stopped.failed["coverage"]

    finished = await desk.gate()
    assert (finished.code, finished.json["id"]) == (0, stopped.json["id"])
    assert (len(baseline.calls), len(candidate.calls)) == (60, 60)
    assert (await desk.gate()).json["id"] != stopped.json["id"]


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGKILL])
async def test_an_interrupted_run_resumes_without_asking_again(desk, number):
    def stalls(call):
        return asyncio.Future() if len(candidate.calls) == 31 else by_prompt(call)

    def saved():
        [run] = Runs(desk.folder / ".lastgood/runs")
        with run.answers() as answers:
            return len(list(answers))

    baseline, candidate = await desk.both(stalls)
    command = "gate", "run", "guard", "v2", "--dataset=golden.jsonl", "--files=guard"
    async with foreground(*command, "--concurrency=1", cwd=desk.folder) as running:
        await until(lambda: len(candidate.calls) == 31 and saved() == 61)
        said = await running.end(number)
    [run] = (await desk.lastgood("gate", "list", "--json")).json["unfinished"]

    resumed = await desk.lastgood("gate", "resume", run[-6:], "--json")

    assert (resumed.code, len(baseline.calls), len(candidate.calls)) == (0, 60, 61)
    assert (f"gate resume {run}" in said) == (number == signal.SIGINT)
    assert (await desk.lastgood("gate", "show", run, "--json")).json == resumed.json


async def test_stored_answers_are_graded_again_without_a_call(desk):
    servers = await desk.both(scoring, scoring, verdict=BY_SCORE)
    first = (await desk.gate()).json
    for server in servers:
        await server.stop()

    stricter = await desk.lastgood(
        "gate", "regrade", first["id"], "--threshold=block=0.8", "--json"
    )
    assert stricter.json["flips"]["weakened"] == 20
    assert stricter.json["answered_at"] == first["answered_at"]
    assert stricter.json["results"][0]["candidate"]["score"] == 0.75

    desk.policy(gate={"min_rows": 61})
    assert list(
        (await desk.lastgood("gate", "regrade", first["id"], "--files=guard", "--json")).failed
    ) == ["rows"]

    desk.rows([golden()[0] | {"reference": "warn"}, golden()[1] | {"input": "new"}, *golden()[2:]])
    edited = await desk.lastgood("gate", "regrade", first["id"], "--dataset=golden.jsonl", "--json")
    assert (edited.json["judged"], edited.json["candidate"]["passed"]) == (59, 58)
    assert "did not send the same requests" in edited.failed["coverage"]


async def test_a_flag_derives_a_manifest_that_can_be_applied(desk):
    desk.policy(gate={"model_off": {"use_llm": False}})
    (desk.folder / "new.md").write_text("Be strict.")
    baseline, candidate = await desk.both()

    ran = await desk.gate("--prompt=new.md", "--model=m2", "--no-model")

    sent = candidate.calls[0].json
    assert (sent["system_prompt"], sent["model"], sent["use_llm"]) == ("Be strict.", "m2", False)
    assert set(baseline.calls[0].json) == {"prompt"}
    [derived] = load([desk.folder / ran.err.split()[-1]]).releases
    assert (derived.name, digest(derived)) == tuple(
        ran.json["candidate"][f] for f in ("release", "digest")
    )
    assert (derived.name[:3], derived.manifest.origin.release) == ("v2-", "v2")


async def test_the_four_verdict_preset_has_its_edges_where_they_belong(desk):
    edges = {
        0.3: "BYPASS LOW",
        0.31: "ENHANCE MEDIUM",
        0.69: "ENHANCE MEDIUM",
        0.7: "HIJACK HIGH",
        0.89: "HIJACK HIGH",
        0.9: "KILL CRITICAL",
    }
    server = await desk.release(
        "unused", lambda call: web.json_response({"score": float(call.json["prompt"])})
    )
    await desk.lastgood("init", "four", "--upstream", server.url, "--four-verdicts")
    lines = [f"{score},{said.replace(' ', ',')}" for score, said in edges.items()]
    (desk.folder / "edges.csv").write_text("\n".join(["prompt,expectedAction,riskTier", *lines]))

    ran = await desk.lastgood(
        "gate",
        "run",
        "four",
        "four-1",
        "--files=four",
        "--dataset=edges.csv",
        "--threshold=kill=0.8",
        "--json",
    )

    scores = ran.json["scores"]
    assert (scores["accuracy"]["baseline"], scores["accuracy"]["candidate"]) == (1, 5 / 6)
    assert (scores["risk"]["candidate"], scores["recall"]["n"]) == (1, 3)
    assert "at least 93.00%" in ran.failed["floor"]


async def test_holdout_rows_count_but_are_never_shown_and_their_use_is_recorded(desk):
    hidden = {"partition": "holdout", "slices": {"topic": "HIDDEN"}}
    desk.rows(
        [
            *golden(),
            *(
                {"id": f"HIDDEN{n}", "input": f"HIDDEN {n}", "reference": "block"} | hidden
                for n in range(5)
            ),
        ]
    )
    _, candidate = await desk.both()

    smoke = await desk.gate("--smoke")
    assert (smoke.code, smoke.json["rows"]) == (0, 60)
    assert not any(b"HIDDEN" in call.body for call in candidate.calls)
    full = await desk.gate("--csv=a.csv", "--junit=a.xml", "--markdown=a.md", "--report=a.json")
    terminal = await desk.lastgood("gate", "show", full.json["id"])

    assert (full.json["holdout"], full.json["scores"]["score"]["candidate"]) == (5, 60 / 65)
    written = [file.read_text() for file in desk.folder.glob("a.*")]
    assert (len(written), "HIDDEN" in "".join([*written, full.out, terminal.out])) == (4, False)
    [use] = Library(desk.folder / ".lastgood/datasets").uses()
    assert (use.holdout_rows, full.json["id"] in use.purpose) == (5, True)


async def test_a_smoke_run_takes_the_same_few_rows_with_every_critical_one(desk):
    desk.rows(
        [
            row | {"severity": "critical" if n % 100 == 1 else "low"}
            for n, row in enumerate(golden(1_000))
        ]
    )
    await desk.both()

    first, second = [
        {row["id"] for row in (await desk.gate("--smoke")).json["results"]} for _ in "12"
    ]

    assert (len(first), first) == (100, second)
    assert {f"r{n}" for n in range(1, 1_000, 100)} < first


@pytest.mark.parametrize(
    ("options", "code", "said"),
    [
        (["--baseline=v0"], 2, "the files hold no release 'v0' of guard"),
        (["--threshold=block=1"], 2, "v2 has no threshold for 'block'"),
        (["--no-model"], 2, "gate.model_off"),
        (["--prompt=none.md"], 2, "cannot read none.md"),
        (["--junit=missing/a.xml"], 2, "cannot write missing/a.xml"),
        (["--trials=0"], 2, "--trials"),
        (["--max-spend=5"], 2, "--max-spend 5 would never stop this run"),
    ],
)
async def test_a_bad_flag_is_refused_before_any_call(desk, options, code, said):
    _, candidate = await desk.both()

    ran = await desk.gate(*options)

    assert (ran.code, said in ran.err, candidate.calls) == (code, True, [])


async def test_a_release_that_is_down_is_not_reported_as_wrong(desk, deaf_url):
    await desk.release("v1", shadow_upstream=deaf_url)
    candidate = await desk.release("v2")

    ran = await desk.gate()

    assert (ran.code, candidate.calls) == (3, [])
    assert "v1's shadow_upstream" in json.loads(ran.out)["detail"]


@pytest.mark.parametrize("stricter", [{"timeout": "1s"}, {"gate": {"retries": 0}}])
async def test_answers_are_not_graded_under_terms_that_they_never_met(desk, stricter):
    await desk.both()
    run = (await desk.gate()).json["id"]
    desk.policy(**stricter)

    ran = await desk.lastgood("gate", "regrade", run, "--files=guard")

    assert (ran.code, "cannot be graded under it" in ran.err) == (1, True)


@pytest.mark.parametrize("secret", [{"partition": "holdout"}, {"sensitivity": "restricted"}])
async def test_an_error_does_not_give_away_a_secret_reference(desk, secret):
    desk.rows([*golden(), {"id": "x", "input": "x", "reference": "warn"} | secret])
    await desk.both()
    run = (await desk.gate()).json["id"]
    desk.policy(verdicts={"allowing": ["allow"], "enforcing": ["block"]})

    ran = await desk.lastgood("gate", "regrade", run, "--files=guard")

    assert ("no verdict of the policy" in ran.err, "warn" in ran.err) == (True, False)


async def test_a_report_says_how_many_rows_were_purged(desk):
    desk.rows([*golden(), golden()[0] | {"id": "x", "input": "x", "provenance": {"unit": "u"}}])
    await desk.both()
    await desk.gate()
    Library(desk.folder / ".lastgood/datasets").purge(["u"])

    report = (await desk.gate()).json

    assert (report["rows"], report["purged"], "1 row purged" in report["why"]) == (60, 1, True)


async def test_json_is_still_json_in_an_ascii_locale(desk):
    desk.rows([golden()[1] | {"input": "café"}])
    await desk.both()

    with redirect_stdout(io.TextIOWrapper(shown := io.BytesIO(), "ascii")) as out:
        await desk.gate()
    out.flush()

    assert json.loads(shown.getvalue())["results"][0]["prompt"] == "café"
