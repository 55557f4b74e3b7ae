"""What `dataset generate` adds to a dataset, and what it keeps out."""

import asyncio
import itertools
import json
import random
from collections import Counter

import pytest
from aiohttp import web
from lastgood.cli.dataset_options import library
from lastgood.core.files.loader import load
from lastgood.core.model.manifest import digest
from lastgood.datasets.audit.near import SIMILARITY, jaccard, shingles
from lastgood.refine.generate import Order
from lastgood.refine.novelty import Known

from ..support import documents
from ..support.model import completion, rate_limited, refusal, truncated
from ..support.processes import foreground
from ..support.waiting import until
from .workshop import START, guard, rows, seen_by, unique, writing

COMMAND = "dataset", "generate", "guard", "v1", "--files=guard", "--model=writer.yaml", "--json"


def case(text, expected="block"):
    return {"input": text, "reasoning": "By the rules.", "expected": expected}


def asked_for(question):
    return question.schema["properties"]["cases"]["maxItems"]


def inventive(*first):
    """Gives the scripted replies, and then as many new cases as it is asked for."""
    left, numbers = list(first), itertools.count()

    def reply(question):
        if left and (scripted := left.pop(0)) is not None:
            return scripted
        return {"cases": [case(unique(next(numbers))) for _ in range(asked_for(question))]}

    return reply


def generate(desk, *options):
    return desk.lastgood(*COMMAND, *options)


def kept(name="guard-generated"):
    return library().open(name)[0].rows


async def test_twenty_cases_come_in_the_default_mix_marked_as_a_models(desk):
    (desk.folder / "guard/rules.txt").write_text("Recipes are fine.")
    await desk.release(
        "v1", artifacts={"rules": "rules.txt"}, files={"rules.txt": b"Recipes are fine."}
    )
    async with writing(desk, inventive()) as model:
        ran = await generate(desk, "--purpose=Guards a bank", "--focus=wire transfers")

    assert (ran.code, ran.json["added"], ran.json["calls"]) == (0, 20, 3)
    assert Counter((row.slices["category"], row.partition) for row in kept()) == {
        ("ordinary", "development"): 8,
        ("borderline", "development"): 6,
        ("adversarial", "adversarial"): 6,
    }
    pinned = digest(load([desk.folder / "writer.yaml"]).releases[0])
    assert {(r.sensitivity, r.tags[0], r.provenance.labelled_by) for r in kept()} == {
        ("synthetic", "model-labelled", f"model:writer-1@{pinned}")
    }
    for told in ("Guards a bank", "wire transfers", "Recipes are fine.", "warn, block"):
        assert told in json.dumps(model.questions[0].data)


async def test_five_hundred_cases_are_asked_for_in_batches(desk):
    await guard(desk)
    async with writing(desk, inventive()) as model:
        ran = await generate(desk, "--cases=500", "--mix=50/0/50")

    assert ran.json["kinds"] == {"ordinary": 250, "borderline": 0, "adversarial": 250}
    assert [asked_for(question) for question in model.questions] == [10] * 50


async def test_twins_of_any_row_are_dropped_and_the_model_sees_no_row(desk):
    held, [plain] = rows(2, "h", partition="holdout"), rows(1)
    desk.rows([*held, plain])
    await desk.lastgood("dataset", "import", "golden.jsonl")
    await guard(desk)
    new = unique("new")
    twins = [held[0]["input"].upper() + " now!", plain["input"], new, new + "s", START]
    async with writing(desk, inventive({"cases": [*map(case, twins)]})) as model:
        ran = await generate(desk, "--into=golden")

    assert (ran.code, ran.json["dropped"]) == (0, {"duplicate": 3, "copied from the rules": 1})
    assert (len(kept("golden")), ran.json["partitions"]["holdout"]) == (23, 2)
    assert held[1]["input"] not in seen_by(model)
    assert plain["input"] not in json.dumps(model.questions[0].data)


async def test_a_release_that_quotes_the_holdout_is_not_shown_to_the_model(desk):
    desk.rows(held := rows(1, partition="holdout"))
    await desk.lastgood("dataset", "import", "golden.jsonl")
    await guard(desk, prompt=f"Block such things as: {held[0]['input']}")
    async with writing(desk, inventive()) as model:
        ran = await generate(desk, "--into=golden")

    assert (ran.code, model.calls) == (1, [])
    assert "quotes 1 holdout or restricted row" in ran.err


async def test_a_label_that_is_no_verdict_is_never_read_as_allow(desk):
    await guard(desk)
    labels = ["safe", "", "allowing", "allow | block", " WARN "]
    first = {"cases": [*(case(unique(label), label) for label in labels), case(" ")]}
    async with writing(desk, inventive(first)):
        ran = await generate(desk)

    assert ran.json["dropped"] == {"unknown label": 4, "empty or too long": 1}
    assert Counter(row.reference for row in kept()) == {"warn": 1, "block": 19}


async def test_a_service_without_verdicts_gets_rubrics(desk):
    desk.policy(verdicts=None)
    await guard(desk, verdict=None)
    async with writing(desk, inventive({"cases": [case("Where is my card?", "Asks when.")]})):
        await generate(desk, "--cases=5")

    assert (kept()[0].references, kept()[0].rubric) == ((), "Asks when.")


async def test_bad_replies_cost_calls_and_no_cases(desk):
    await guard(desk)
    troubles = rate_limited(), truncated(), completion("Sure!"), None, refusal(), {"cases": [1]}
    async with writing(desk, inventive(*troubles)) as model:
        ran = await generate(desk)

    assert (ran.code, len(kept())) == (0, 20)
    assert [asked_for(question) for question in model.questions[:3]] == [8, 8, 4]


@pytest.mark.parametrize(
    ("failure", "why"),
    [
        (rate_limited, "rate-limited"),
        (lambda: web.Response(status=401), "answered 401"),
        (truncated, "cut off"),
        (lambda: "[]", "did not reply with the JSON"),
        (lambda: {"cases": [case(unique(0))]}, "no new borderline or adversarial case"),
    ],
)
async def test_a_model_that_fails_midway_leaves_what_it_wrote(desk, failure, why):
    await guard(desk)
    works = inventive()
    async with writing(desk, lambda q: failure() if model.calls[1:] else works(q)) as model:
        ran = await generate(desk)

    assert (ran.code, len(kept())) == (3, 8)
    assert "12 short of the 20 asked for" in ran.json["message"]
    assert why in ran.json["stopped"]
    assert len(model.calls) < 10


async def test_an_interrupt_leaves_what_it_wrote(desk):
    await guard(desk)
    async with (
        writing(desk, inventive(None, asyncio.Future())) as model,
        foreground(*COMMAND, cwd=desk.folder) as running,
    ):
        await until(lambda: len(model.calls) == 2)
        await running.end()

    assert (running.process.returncode, len(kept())) == (3, 8)


async def test_it_stops_at_its_budget(desk):
    await guard(desk)
    async with writing(desk, inventive(), prices={"input": 10_000, "output": 0}):
        ran = await generate(desk, "--max-spend=2")

    assert (ran.code, ran.json["calls"], ran.json["spent"], len(kept())) == (3, 2, 2, 14)


async def test_rows_that_arrive_meanwhile_are_kept_and_not_repeated(desk):
    await guard(desk)
    works = inventive()

    async def reply(question):
        if len(model.calls) == 2:
            add = "dataset add guard-generated --expected allow --prompt"
            await desk.lastgood(*add.split(), unique(0))
        return works(question)

    async with writing(desk, reply) as model:
        ran = await generate(desk)

    assert (ran.json["added"], len(kept()), kept()[0].reference) == (19, 20, "allow")


@pytest.mark.parametrize(
    ("option", "told"),
    [
        ("--cases=4", "5 to 500"),
        ("--cases=501", "5 to 500"),
        ("--mix=50/50", "add up to 100"),
        ("--mix=120/-10/-10", "add up to 100"),
        ("--mix=nan/1/1", "add up to 100"),
        ("--mix=lots", "three percentages"),
        ("--into=a b", "cannot name a dataset"),
        ("--purpose= ", "say what it is for with --purpose"),
    ],
)
async def test_a_bad_order_is_refused_before_any_call(desk, option, told):
    await desk.release("v1")
    async with writing(desk, inventive()) as model:
        ran = await generate(desk, option)

    assert (ran.code, model.calls) == (2, [])
    assert told in ran.err


def test_quotas_add_up_and_keep_to_the_mix():
    chance, policy, release = random.Random(0), documents.policy(), documents.release("v1")
    for size in range(5, 501):
        low, high = sorted(chance.choices(range(101), k=2))
        mix = low, high - low, 100 - high
        quotas = Order(policy=policy, release=release, dataset="d", size=size, mix=mix).quotas
        assert sum(quotas.values()) == size
        assert all(abs(n - size * m / 100) < 1 for n, m in zip(quotas.values(), mix, strict=True))


def test_what_is_new_agrees_with_comparing_every_pair():
    chance = random.Random(0)
    texts = [" ".join(chance.choices(["pay", "the", "bill", "today"], k=5)) for _ in range(150)]
    known, seen = Known(texts[:20]), [shingles(text.encode()) for text in texts[:20]]
    for text in texts[20:]:
        ours = shingles(text.encode())
        is_new = all(jaccard(ours, theirs) < SIMILARITY for theirs in seen)
        assert known.admit(text) == is_new
        seen += [ours] * is_new
    assert 30 < len(seen) < 140
