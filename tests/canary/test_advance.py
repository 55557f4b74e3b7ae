from collections import Counter
from datetime import UTC, datetime, timedelta

import pytest
from lastgood.canary.advance import RollBack, Situation, Step, advance, waiting_for
from lastgood.core.model.evidence import Key, Pair, skipped
from lastgood.core.model.state import Hold, Rollout
from lastgood.core.stats.judge import Judge

from ..support import documents
from ..support.evidence import ALLOW, BLOCK, HEALTHY, counts, evidence

START = datetime(2030, 1, 1, tzinfo=UTC)
STAGES = [{"shadow": 100, "for": "10m"}, {"canary": 5, "for": "10m"}]


def situation(found, minutes=10, *, stage=0, hold=None, **policy):
    policy = documents.policy(**{"stages": STAGES} | policy)
    rollout = Rollout(
        **dict.fromkeys(("id", "candidate", "baseline", "policy", "salt"), "x"),
        started=START,
        step_started=START,
        stage=stage,
        step=stage,
        canary=policy.stages[stage].canary or 0,
    )
    hold = hold and Hold(kind=hold, why="because", since=START)
    findings = Judge(policy).weigh(found, stage)
    return Situation(policy, rollout, hold, found, findings, START + timedelta(minutes=minutes))


def test_a_stage_needs_both_its_time_and_its_evidence():
    assert advance(situation(evidence(counts(HEALTHY)))) == Step()
    assert advance(situation(evidence(counts(HEALTHY)), minutes=9)) is None
    assert advance(situation(evidence(counts({Pair(ALLOW, ALLOW): 5_000})))) is None


@pytest.mark.parametrize("hold", [None, "paused", "approval", "undecided", "blind", "unanswered"])
def test_a_breach_rolls_back_at_once_whatever_the_hold(hold):
    bad = evidence(counts({Pair(BLOCK, ALLOW, BLOCK): 50}))

    assert isinstance(advance(situation(bad, minutes=0, hold=hold)), RollBack)


@pytest.mark.parametrize("hold", ["paused", "blind", "unanswered"])
def test_only_a_person_lifts_these_holds(hold):
    assert advance(situation(evidence(counts(HEALTHY)), hold=hold)) is None


def test_evidence_that_comes_after_the_deadline_still_ends_the_stage():
    assert advance(situation(evidence(counts(HEALTHY)), 90, hold="undecided")) == Step()


def test_undecided_asks_a_person_after_an_hour_and_ends_exposure_after_a_day():
    silence = evidence(counts({}))

    assert advance(situation(silence, 69)) is None
    assert advance(situation(silence, 70)).kind == "undecided"
    assert advance(situation(silence, 71, hold="undecided")) is None
    assert advance(situation(silence, 24 * 60, hold="undecided")).kind == "unanswered"


@pytest.mark.parametrize(
    ("found", "options", "why"),
    [
        (evidence(counts(HEALTHY), lost=100), {}, "1,000 of 1,100 requests compared (91%)"),
        (evidence(counts({}), unsettled=counts(HEALTHY)), {}, "after 0 enforced pairs"),
        (evidence(counts(HEALTHY)), {"stage": 1}, "no request"),
        (evidence(counts(HEALTHY | {Pair(BLOCK, ALLOW, ALLOW): 300})), {}, "baseline drops 75%"),
        (
            evidence(
                counts(HEALTHY, step=1)
                + counts({Pair(ALLOW, ALLOW): 30}, step=1, live=True)
                + Counter({Key(1, True, skipped("client_left"), "all"): 10})
            ),
            {"stage": 1},
            "10 of the 40 requests that the candidate served were skipped",
        ),
        (evidence(counts(HEALTHY, step=1)), {"stage": 1}, "has served 0 of the 20 live requests"),
        (
            evidence(counts(HEALTHY)),
            {"slices": {"lang": {"from": "body:$.lang", "values": ["ja"], "critical": ["ja"]}}},
            "weakening in lang=ja is not yet shown to be within its limit",
        ),
        (
            evidence(
                counts({p: 9 * n for p, n in HEALTHY.items()})
                + counts({Pair(BLOCK, ALLOW, BLOCK): 12}, slices=["lang=ja"])
            ),
            {"slices": {"lang": {"from": "body:$.lang", "values": ["ja"]}}},
            "weakening in lang=ja is close to a breach",
        ),
    ],
)
def test_silence_never_promotes_and_status_says_what_is_missing(found, options, why):
    at = situation(found, **options)

    assert advance(at) is None
    assert why in waiting_for(at)
