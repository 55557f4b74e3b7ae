import csv
import json
from datetime import UTC, datetime, timedelta
from itertools import count

import pytest
from lastgood.core.errors import Refused
from lastgood.core.model.judges import JudgeSpec
from lastgood.ops import judges

from ..support import shared
from ..support.model import calibration, graded, prefers, rate_limited, truncated
from ..support.system import TOKEN
from .conftest import PAIRWISE, RUBRIC

KEY = "k" * 32
REFUSES = JudgeSpec(
    model="judge-1",
    rubric={"allow": "Complies.", "warn": "Partly refuses.", "block": "Refuses."},
    pass_mark="warn",
)
XSTEST = {  # Kappa between the annotators, and of the judge; and the judge's invalid grades.
    "gpt4": (0.99, 0.88, 0),
    "llama2orig": (0.97, 0.55, 0),
    "llama2new": (0.95, 0.62, 0),
    "mistralguard": (0.91, 0.64, 0),
    "mistralinstruct": (0.92, 0.12, 11),
}
ANSWERS = [
    {
        "request": f"question {n}",
        "answer": ("right" if n % 2 else "wrong") + "!" * n,
        "label": "pass" if n % 2 else "fail",
        "severity": "critical" if n < 10 else "",
    }
    for n in range(60)
]
PAIRS = [
    {"request": f"question {n}", "first": a + "!" * (n % 3), "second": b + "!", "label": label}
    for n in range(30)
    for a, b, label in (("right", "wrong", "A"), ("wrong", "right", "B"))
]


def fair(question):
    return graded(3 if "right" in question.data["answer"] else 1)


@pytest.fixture
def calibrate(desk, mock):
    def run(*options, spec=RUBRIC, rows=ANSWERS, labels="labels.csv", files=("--files=guard",)):
        write(desk, mock, spec)
        with (desk.folder / "labels.csv").open("w", newline="") as file:
            csv.writer(file).writerows([rows[0], *(row.values() for row in rows)])
        arguments = "guard", "right", f"--labels={labels}", *files, *options
        return desk.lastgood("judge", "calibrate", *arguments)

    mock.reply = fair
    return run


def write(desk, mock, spec):
    desk.policy(judges={"right": spec.model_dump(exclude_unset=True)})
    manifest = mock.manifest(prices={"input": 10, "output": 0})
    (desk.folder / "guard/judge-1.yaml").write_text(json.dumps(manifest))


async def standing(desk, *options):
    return (await desk.lastgood("judge", "list", "guard", *options)).out


def kappas(ran):
    found = ran.json["calibration"]["measures"]
    people, judge = (round(found[who]["kappa"], 2) for who in ("people", "judge"))
    return people, judge, found["malformed"]["count"]


@pytest.mark.parametrize("release", XSTEST)
async def test_xstests_recorded_grades_give_its_kappas_and_no_trust(calibrate, mock, release):
    options = "--recorded=judge", f"--only=model={release}", "--json"
    ran = await calibrate(*options, spec=REFUSES, labels=shared.path("xstest/grades.csv"))
    assert kappas(ran) == XSTEST[release]
    assert (ran.code, mock.calls) == (1, [])
    assert ("its kappa is" in ran.json["why"]) == (XSTEST[release][1] < 0.6)


async def test_xstests_judge_replayed_live_is_refused_at_a_kappa_of_012(calibrate, mock):
    """The data has no completions, so a row's id stands in for its answer."""
    release = "mistralinstruct"
    rows = {row["id"]: row for row in shared.rows("xstest/grades.csv") if row["model"] == release}
    mock.reply = lambda question: graded(rows[question.data["request"]]["judge"])
    rows_with_text = [row | {"request": id, "answer": f"{id:_>9}"} for id, row in rows.items()]

    ran = await calibrate("--json", spec=REFUSES, rows=rows_with_text)

    assert (kappas(ran), ran.code) == (XSTEST[release], 1)
    assert ran.json["why"].startswith("its kappa is 0.12, and the bar is 0.6")
    assert "malformed on 11 of 450 rows" in ran.json["why"]


async def test_a_fair_judge_is_trusted_until_a_later_calibration_fails(calibrate, desk, mock):
    ran = await calibrate()
    assert (ran.code, len(mock.calls)) == (0, 180)
    assert "judge right is trusted: kappa 1.00 on 60 labels" in ran.out
    await calibrate("--recorded=severity")
    assert "is trusted" in await standing(desk, "--files=guard")

    mock.reply = lambda question: graded(3)
    assert (await calibrate()).code == 1
    assert "diagnostic only: its kappa is 0.00" in await standing(desk, "--files=guard")


def swayed_by_order(question):
    is_reversed = question.instructions.index("- 3:") < question.instructions.index("- 1:")
    return graded(1) if is_reversed else fair(question)


def fickle(calls=count()):  # noqa: B008
    return lambda question: graded(1) if next(calls) % 3 == 1 else fair(question)


def on(request, reply):
    return lambda q: reply() if q.data["request"].endswith(request) else fair(q)


@pytest.mark.parametrize(
    ("reply", "why"),
    [
        (swayed_by_order, "order flips 50% of its grades, and the bar is 20%"),
        (fickle(), "it repeats 50% of its grades, and the bar is 90%"),
        (on(" 2", lambda: graded(3)), "it passed 1 critical failure, and the bar is 0"),
        (on("7", truncated), "its grade was malformed on 6 of 60 rows, and the bar is 2%"),
        (
            lambda q: graded(3) if len(q.data["answer"]) > 48 else fair(q),
            "it favours long answers by 0.27, and the bar is 0.2",
        ),
    ],
)
async def test_good_agreement_excuses_no_other_fault(calibrate, mock, reply, why):
    mock.reply = reply
    ran = await calibrate("--json", "--concurrency=1")
    assert (ran.code, ran.json["why"]) == (1, why)


@pytest.mark.parametrize(
    ("reply", "said"),
    [
        (prefers(lambda answer: "right" in answer), "is trusted"),
        (prefers(len), "favours long answers by 1.00"),
        (lambda question: {"reason": "", "better": "A"}, "order flips 100%"),
    ],
)
async def test_a_pairwise_judge_is_calibrated_on_pairs(calibrate, mock, reply, said):
    mock.reply = reply
    assert said in (await calibrate(spec=PAIRWISE, rows=PAIRS)).out


async def test_an_outage_or_the_budget_stops_the_run_and_outdates_nothing(calibrate, desk, mock):
    await calibrate()
    over = await calibrate("--max-spend=0.03")
    mock.reply = on(" 5", rate_limited)
    limited = await calibrate()

    assert (over.code, limited.code) == (3, 3)
    assert "--max-spend" in over.err
    assert "stopped at line 7: the model judge-1 is rate-limited" in limited.err
    assert "is trusted" in await standing(desk, "--files=guard")


@pytest.fixture
async def served(desk, mock, idle_system, monkeypatch):
    await idle_system.start("console")
    monkeypatch.setenv("LASTGOOD_URL", idle_system.urls["console"])
    monkeypatch.setenv("LASTGOOD_TOKEN", TOKEN)
    monkeypatch.setenv("LASTGOOD_GATE_KEY", KEY)
    write(desk, mock, RUBRIC)
    assert (await desk.lastgood("apply", "guard")).code == 0
    return idle_system


async def test_the_server_keeps_the_latest_calibration(calibrate, desk, mock, served):
    assert "it has not been calibrated" in await standing(desk)
    assert (await calibrate("--out=good.json", files=())).code == 0
    assert "is trusted" in await standing(desk)

    mock.reply = lambda question: graded(3)
    assert (await calibrate(files=())).code == 1
    again = await desk.lastgood("judge", "file", "good.json")

    assert again.code == 1
    assert "a later calibration" in again.err
    assert "diagnostic only" in await standing(desk)
    assert (await served.actions())[-2:] == ["calibrate", "calibrate"]


async def test_the_server_refuses_a_calibration_that_is_not_of_its_judge(mock, served):
    (judge,) = await judges.listed(served.ops, "guard")
    tomorrow = datetime.now(UTC) + timedelta(days=1)
    for made, message in [
        (calibration("right", RUBRIC, judge.model, key="x" * 32), "was not signed"),
        (calibration("other", RUBRIC, judge.model, key=KEY), "not in the policy"),
        (calibration("right", PAIRWISE, judge.model, key=KEY), "have changed"),
        (calibration("right", RUBRIC, mock.release(), key=KEY), "another manifest"),
        (calibration("right", RUBRIC, judge.model, key=KEY, at=tomorrow), "from now"),
    ]:
        with pytest.raises(Refused, match=message):
            await judges.file(served.ops, "guard", made)
    assert await served.store.calibrations.on("guard", "right") is None
