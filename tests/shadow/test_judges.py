"""A judge on live pairs."""

import asyncio

import pytest
from aiohttp import web
from lastgood.core.errors import Refused
from lastgood.core.model.audit import Decision
from lastgood.core.model.events import Observations
from lastgood.core.model.evidence import scored
from lastgood.core.model.judges import JudgeSpec
from lastgood.core.protocols.base import Reply
from lastgood.ops import disagreements, plan, register, report, rollout
from lastgood.shadow import emitter
from lastgood.shadow.seat import Seat
from msgspec import msgpack

from ..support import documents
from ..support.documents import HOUR
from ..support.model import MockModel, calibration, graded, prefers
from ..support.waiting import until

JUDGE = {"model": "judge-1", "sample": 1, "limit": 0.2, "budget": {"calls_per_minute": 1e6}}
RUBRIC = JUDGE | {"rubric": {"bad": "Rude.", "good": "Polite."}, "pass_mark": "good"}
PAIRWISE = JUDGE | {"pairwise": "The politer answer is better."}
FOR_AN_HOUR = [{"shadow": 100, "for": HOUR}]


def saying(text):
    return lambda call: web.json_response({"text": text})


def by_manners(question):
    if "answer" in question.data:
        return graded("bad" if "rude" in question.data["answer"] else "good")
    return prefers(lambda text: "rude" not in text)(question)


def check_of(status):
    return next(row for row in status.checks if row.check == "polite")


@pytest.fixture
async def model():
    async with MockModel(by_manners) as mock:
        yield mock


async def calibrate(system, judge, release, **measures):
    made = calibration("polite", JudgeSpec.model_validate(judge), release, **measures)
    decision = Decision(service="guard", action="calibrate", actor="test", message="calibrated")
    await system.store.calibrations.file(made, decision)


@pytest.fixture
def roll_out(system, model):
    async def start(says, judge=RUBRIC, *, kappa=0.9, manifest=None, **policy):
        usual = {"verdicts": None, "stages": [{"shadow": 100, "for": 0}], "drill": False}
        usual |= {"judges": {"polite": judge}, "checks": {"errors": 0.2}}
        await system.service(saying("hello"), manifest={"verdict": None}, **usual | policy)
        await system.apply(releases=[release := model.release(**manifest or {})])
        if kappa:
            await calibrate(system, judge, release, kappa=kappa)
        await system.roll_out("v2", saying(says), verdict=None)

    return start


@pytest.mark.parametrize("judge", [RUBRIC, PAIRWISE], ids=["rubric", "pairwise"])
async def test_a_trusted_judge_rolls_back_a_worse_release(system, roll_out, judge):
    await roll_out("rude", judge | {"failure": "rudeness", "owner": "tone-team"})

    async with system.traffic():
        status = await system.ended()

    assert "polite overall is 100%" in status.reason
    assert "(rudeness, owned by tone-team)" in status.reason
    assert status.warning is None
    kept = await disagreements.sample(system.ops, "guard")
    assert {one.why for one in kept} == {("polite",)}


async def test_a_release_as_good_is_promoted_once_the_judge_has_cleared_it(system, roll_out, model):
    await roll_out("good day")

    async with system.traffic():
        status = await system.ended()

    assert (status.state, check_of(status).result) == ("promoted", "clear")
    assert len(model.calls) >= 2 * check_of(status).n > 0


async def test_grades_travel_in_batches_so_that_counting_keeps_up(system, roll_out, monkeypatch):
    """Canary makes a trip to Redis for each record, however little it holds."""
    await roll_out("good day", stages=FOR_AN_HOUR)
    monkeypatch.setattr(emitter, "_LINGER", 3_600)
    monkeypatch.setattr(emitter, "_BATCH", 20)
    send, sizes = system.bus.send, []

    async def measured(topic, records):
        if topic == "observations":
            sizes.extend(len(msgpack.decode(r, type=Observations).observations) for r in records)
        await send(topic, records)

    system.bus.send = measured
    async with system.traffic():
        await system.status_when(lambda s: check_of(s).n > 20)

    assert set(sizes) == {20}


@pytest.mark.parametrize(("kappa", "why"), [(None, "not been calibrated"), (0.12, "kappa is 0.12")])
async def test_an_untrusted_judge_stops_nothing_even_if_calibrated_later(
    system, roll_out, model, kappa, why
):
    await roll_out("rude", kappa=kappa, stages=FOR_AN_HOUR)

    async with system.traffic():
        status = await system.status_when(lambda s: check_of(s).result == "breach")

    assert check_of(status).observed
    assert "nothing measures the quality" in status.warning
    assert "the judge polite is diagnostic only" in status.warning
    assert why in status.warning
    assert any(why in decision.message for decision in await report.history(system.ops, "guard"))
    await calibrate(system, RUBRIC, model.release())
    await system.promote()


async def test_malformed_grades_neither_clear_a_release_nor_condemn_it(system, roll_out, model):
    model.reply = lambda _: "Looks fine to me!"
    await roll_out("good day")

    async with system.traffic():
        await until(lambda: len(model.calls) > 200)
    status = await system.status_when(lambda s: "the judge's errors" in s.waiting_for)

    assert (status.state, check_of(status).result, check_of(status).n) == ("shadow", "undecided", 0)
    assert "gave no grade" in status.warning
    assert "malformed" in status.warning
    assert "polite" in status.waiting_for


async def test_a_judge_that_hangs_delays_no_pair_and_is_not_called_after_a_kill(
    system, roll_out, model
):
    model.reply = lambda _: released.wait()
    released = asyncio.Event()
    await roll_out("good day", stages=FOR_AN_HOUR)

    await system.who_serves(150)

    assert (await system.counted(150)).coverage.compared == 150
    await until(lambda: len(model.calls) == 32)
    await system.kill()
    await until(lambda: all(call.request.transport is None for call in model.calls))
    released.set()
    assert len(model.calls) == 32


async def test_two_workers_share_one_budget_and_count_each_pair_once(system, roll_out, model):
    await system.start("shadow-2")
    await roll_out("good day", RUBRIC | {"budget": {"calls_per_minute": 6}}, stages=FOR_AN_HOUR)
    began = asyncio.get_running_loop().time()

    await system.who_serves(200)

    coverage = (await system.counted(200)).coverage
    await system.status_when(lambda s: 2 * check_of(s).n == len(model.calls) > 0)
    assert (coverage.eligible, coverage.compared, coverage.lost) == (200, 200, 0)
    assert len(model.calls) <= 2 + 6 * (asyncio.get_running_loop().time() - began) / 60


async def test_a_judge_stops_at_its_spend_and_status_says_so(system, roll_out):
    dear = {"prices": {"input": 1e6, "output": 1e6}}
    await roll_out("good day", manifest=dear, stages=FOR_AN_HOUR)

    async with system.traffic():
        await system.status_when(lambda s: "past its spend_per_day" in (s.warning or ""))


async def test_a_judge_sees_only_redacted_text_and_no_release(system, roll_out, model):
    await roll_out("write to ann@example.com", redact=["ORDER-\\d+"], stages=FOR_AN_HOUR)

    await system.ask(body={"prompt": "ORDER-7, call +1 415 555 0100"})

    await until(lambda: len(model.calls) == 2)
    assert {tuple(question.data.values()) for question in model.questions} == {
        ("prompt: [redacted], call [phone]", "text: hello"),
        ("prompt: [redacted], call [phone]", "text: write to [email]"),
    }


async def test_a_judge_without_its_secret_stops_no_mirroring(system, roll_out, model):
    judge = RUBRIC | {"credentials": {"JUDGE": [model.url]}}
    await roll_out("good day", judge, manifest={"credential": "JUDGE"}, stages=FOR_AN_HOUR)

    await system.who_serves(5)

    assert (await system.counted(5)).coverage.compared == 5
    await system.status_when(lambda s: "no grade on 5 of 5 pairs (5 unusable)" in (s.warning or ""))


async def test_a_rollout_is_refused_without_its_judges_model(system):
    await system.service(judges={"polite": RUBRIC})
    await system.release("v2")

    with pytest.raises(Refused, match="the judge polite needs its model's manifest, judge-1"):
        await rollout.start(system.ops, "guard", "v2")

    async with MockModel(by_manners) as model:
        await system.apply(releases=[gone := model.release()])
    await calibrate(system, RUBRIC, gone)
    with pytest.raises(Refused, match=r"the model of the judge polite, .* cannot be reached"):
        await rollout.start(system.ops, "guard", "v2")


async def test_a_judges_model_cannot_serve(system, model):
    policy = documents.policy(judges={"polite": RUBRIC})
    await system.apply(policies=[policy], releases=[model.release(), documents.release("v1")])

    with pytest.raises(Refused, match="the model of the judge polite"):
        await register.adopt(system.ops, "guard", "judge-1")
    await register.adopt(system.ops, "guard", "v1")
    with pytest.raises(Refused, match="the model of the judge polite"):
        await rollout.start(system.ops, "guard", "judge-1")


async def test_the_plan_waits_only_for_a_trusted_judge(system, model):
    judge = RUBRIC | {"sample": 0.001}
    await system.service(judges={"polite": judge}, stages=[{"shadow": 100, "for": 0}])
    await system.apply(releases=[release := model.release()])

    without = await plan.plan(system.ops, "guard", rate=10)
    await calibrate(system, judge, release)
    bound = await plan.plan(system.ops, "guard", rate=10)

    assert bound.seconds_to_promote > 10 * without.seconds_to_promote


async def test_pairs_that_come_in_a_burst_wait_their_turn_and_are_all_graded():
    policy, same, cells = documents.policy(judges={"polite": RUBRIC}), Reply({}, "hello"), []

    async def count(cell):
        cells.append(cell)

    async with asyncio.TaskGroup() as tasks:
        judge = Seat("polite", policy, store=None, session=None, tasks=tasks)
        for _ in range(256):
            judge.hear(b"{}", same, same, count)

    assert cells == [scored("polite", 0)] * 256
