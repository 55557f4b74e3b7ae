from collections import Counter
from datetime import UTC, datetime, timedelta

import pytest
from lastgood.canary.advance import RollBack, Step, advance
from lastgood.canary.situation import Situation
from lastgood.canary.waiting import split_warning, waiting_for
from lastgood.core.model.evidence import FAILED, Key, Pair, Weight, skipped
from lastgood.core.model.state import Hold, Rollout
from lastgood.core.stats.judge import Judge

from ..support import documents
from ..support.evidence import ALLOW, BLOCK, HEALTHY, counts, evidence

START = datetime(2030, 1, 1, tzinfo=UTC)
STAGES = [{"shadow": 100, "for": "10m"}, {"canary": 5, "for": "10m"}]


def situation(found, minutes=10, *, stage=0, hold=None, drilled=True, **policy):
    policy = documents.policy(**{"stages": STAGES} | policy)
    rollout = Rollout(
        **dict.fromkeys(("id", "candidate", "baseline", "policy", "salt"), "x"),
        started=START,
        step_started=START,
        stage=stage,
        step=stage,
        drilled=stage if drilled else None,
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
        (
            evidence(counts({}), unsettled=counts(HEALTHY)),
            {},
            "more enforced pairs, and has had none",
        ),
        (evidence(counts(HEALTHY)), {"stage": 1}, "no request"),
        (evidence(counts(HEALTHY | {Pair(BLOCK, ALLOW, ALLOW): 300})), {}, "baseline drops 75%"),
        (
            evidence(
                counts(HEALTHY, step=1)
                + counts({Pair(ALLOW, ALLOW): 30}, step=1, live=True)
                + Counter({Key(1, True, skipped("client_left"), "all"): 10})
            ),
            {"stage": 1},
            "30 of 40 requests that the candidate served compared",
        ),
        (evidence(counts(HEALTHY, step=1)), {"stage": 1}, "has served 0 of the 20 live requests"),
        (
            evidence(counts(HEALTHY)),
            {"slices": {"lang": {"from": "body:$.lang", "values": ["ja"], "critical": ["ja"]}}},
            "weakening in lang=ja needs about 46 more enforced pairs",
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


JAPANESE = {"lang": {"from": "body:$.lang", "values": ["ja"], "critical": ["ja"]}}


def test_status_says_how_many_more_pairs_a_slice_needs_and_how_long_that_takes():
    def with_japanese(n):
        japanese = counts(
            {Pair(BLOCK, BLOCK, BLOCK): n, Pair(ALLOW, ALLOW): 200}, slices=["lang=ja"]
        )
        return situation(evidence(counts(HEALTHY) + japanese), slices=JAPANESE)

    assert waiting_for(with_japanese(20)) == (
        "weakening in lang=ja needs about 26 more enforced pairs, 13 min at this rate"
    )
    assert advance(with_japanese(20 + 22)) is None
    assert advance(with_japanese(20 + 26)) == Step()


def test_status_says_when_the_unit_cap_is_what_it_waits_on():
    one_tenant = {
        Pair(BLOCK, BLOCK, BLOCK): 10,
        Pair(BLOCK, BLOCK, weight=Weight.PAST_ENFORCED): 500,
    }

    assert "waits on unit_cap" in waiting_for(situation(evidence(counts(one_tenant))))


def test_a_gap_in_a_critical_slice_blocks_the_stage_though_coverage_holds_overall():
    healthy = counts({pair: 10 * n for pair, n in HEALTHY.items()}) + counts(
        HEALTHY, slices=["lang=ja"]
    )
    dropped = Counter(
        {Key(0, False, skipped("too_large"), name): 100 for name in ("all", "lang=ja")}
    )

    assert advance(situation(evidence(healthy), slices=JAPANESE)) == Step()
    assert waiting_for(situation(evidence(healthy + dropped), slices=JAPANESE)).startswith(
        "1,000 of 1,100 requests in lang=ja compared (91%)"
    )


@pytest.mark.parametrize(
    ("most", "stage", "asks"), [(1, 0, True), (5, 0, False), (5, 1, True), (1, 1, False)]
)
def test_only_an_approval_passes_max_exposure(most, stage, asks):
    found = evidence(counts(HEALTHY, step=stage, live=bool(stage)))

    moved = advance(situation(found, stage=stage, max_exposure=most))

    assert ("beyond max_exposure" in getattr(moved, "why", "")) == asks == (moved != Step())


def test_a_check_that_is_only_observed_shows_its_breach_and_stops_nothing():
    at = situation(evidence(counts(HEALTHY | {Pair(ALLOW, BLOCK): 200})), observe=["overblocking"])

    assert advance(at) == Step()
    assert [(row.check, row.observed) for row in at.table if row.result == "breach"] == [
        ("overblocking", True)
    ]


@pytest.mark.parametrize(("live", "reported"), [(55, False), (5, True), (200, True)])
def test_a_live_split_that_departs_from_the_stages_is_reported(live, reported):
    found = evidence(
        counts(HEALTHY, step=1) + counts({Pair(ALLOW, ALLOW): live}, step=1, live=True)
    )

    assert bool(split_warning(situation(found, stage=1))) == reported


def test_bad_tokens_that_both_releases_turn_away_do_not_lower_coverage():
    healthy = {pair: 93 * n for pair, n in HEALTHY.items()}
    found = counts(healthy, step=1) + counts(
        healthy | {Pair(ALLOW, FAILED): 7_000}, step=1, live=True
    )
    found += Counter({Key(1, False, skipped("unauthorized"), "all"): 7_000})

    assert advance(situation(evidence(found), stage=1)) == Step()
