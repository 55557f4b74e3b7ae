from datetime import UTC, datetime, timedelta

import pytest
from lastgood.core.errors import BadInput, Refused
from lastgood.core.model.judges import JudgeSpec
from lastgood.core.model.manifest import as_written
from lastgood.judge import calibrations, trust

from ..support.documents import policy, release
from ..support.model import calibration
from .conftest import RUBRIC

MODEL, NOW, KEY = release("judge-1"), datetime(2027, 1, 1, tzinfo=UTC), "k" * 32


def changed(**fields):
    return JudgeSpec.model_validate(RUBRIC.model_dump(exclude_unset=True) | fields)


def why(spec=RUBRIC, model=MODEL, at=NOW, **measures):
    return trust.why_untrusted(
        spec, model, calibration("right", RUBRIC, MODEL, at=at, **measures), NOW
    )


@pytest.mark.parametrize(
    ("change", "reason"),
    [
        ({"kappa": 0.598}, "its kappa is 0.5980, and the bar is 0.6"),
        ({"judge": {"n": 100, "share": 1, "kappa": None}}, "its kappa is undefined"),
        ({"labels": 49}, "49 labels"),
        ({"rarest": 9}, "rarer side has 9 rows, and needs 10"),
        ({"malformed": {"count": 3, "of": 100}}, "malformed on 3 of 100"),
        ({"critical_false_passes": {"count": 1, "of": 9}}, "passed 1 critical failure"),
        ({"order_flips": {"count": 21, "of": 100}}, "order flips 21%"),
        ({"repeated": {"count": 89, "of": 100}}, "repeats 89%"),
        ({"length_bias": -0.3}, "favours short answers"),
        ({"at": NOW - timedelta(days=31)}, "31 d old"),
        ({"at": NOW + timedelta(hours=3)}, "from now"),
        ({"model": None}, "has no manifest"),
        ({"model": release("judge-1", request={"set": {"model": "other"}})}, "another manifest"),
        ({"spec": changed(pass_mark=2)}, "have changed"),
        ({"spec": changed(rubric={1: "Wrong.", 2: "Nearly.", 3: "Right."})}, "have changed"),
        ({"spec": changed(bar={"kappa": 0.95})}, "the bar is 0.95"),
    ],
)
def test_each_shortfall_makes_a_judge_diagnostic_only(change, reason):
    assert reason in why(**change)


def test_a_new_prompt_outdates_a_calibration_and_a_new_budget_does_not(monkeypatch):
    assert why(changed(limit=0.2, sample=1, budget={"spend_per_day": 1}), kappa=0.6) is None
    monkeypatch.setattr(trust, "PROMPT_VERSION", "next")
    assert "another version of lastgood's prompt" in why()


def test_named_grades_in_another_order_are_another_rubric_and_numbered_ones_are_not():
    one, other = (changed(rubric=dict.fromkeys(o, "So."), pass_mark="b") for o in ("abc", "cba"))
    assert one.grading_digest != other.grading_digest
    assert why(changed(rubric=dict(reversed(RUBRIC.rubric.items())))) is None


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ({"pairwise": "Better."}, "exactly one"),
        ({"pass_mark": None}, "go together"),
        ({"pass_mark": 4}, "which the rubric lacks"),
        ({"pass_mark": 1}, "nothing could fail"),
    ],
)
def test_a_judge_that_could_not_grade_is_refused(fields, message):
    with pytest.raises(ValueError, match=message):
        changed(**fields)


def test_a_judge_is_a_check_but_never_the_only_one():
    judged = policy(judges={"right": RUBRIC}, observe=["right"])
    assert judged.limits("all")["right"] == 0.05
    with pytest.raises(ValueError, match="errors"):
        policy(judges={"errors": RUBRIC})
    with pytest.raises(ValueError, match="every check is off"):
        policy(judges={"right": RUBRIC}, verdicts=None, checks={"errors": False})


def test_a_calibration_from_a_file_must_be_as_it_was_signed(tmp_path):
    made, file = calibration("right", RUBRIC, MODEL, key=KEY, kappa=0.3), tmp_path / "right.json"
    calibrations.write(made, file)
    assert calibrations.load(file, ["n" * 32, KEY]) == made
    file.write_text(as_written(made).replace('"kappa":0.3', '"kappa":0.9'))
    with pytest.raises(Refused, match="has been edited"):
        calibrations.load(file, [KEY])
    file.write_text("{}")
    with pytest.raises(BadInput, match="is not a calibration"):
        calibrations.load(file, [KEY])


def test_a_credential_bound_for_a_judge_may_also_go_to_a_model_that_writes():
    judge = {"model": "m", "pairwise": "Better.", "credentials": {"KEY": ["https://b.example"]}}

    bound = policy(credentials={"KEY": ["https://a.example"]}, judges={"j": judge})

    assert bound.model_credentials == {"KEY": ("https://a.example", "https://b.example")}
    assert not bound.binds("KEY", "https://b.example")
