import gzip
import json

import pytest
from lastgood.core.grading.examiner import Examiner
from lastgood.core.grading.pace import MirrorDelay
from lastgood.core.grading.slices import Slicer
from lastgood.core.model.events import Answer, Request
from lastgood.core.model.evidence import FAILED, REJECTED
from lastgood.core.protocols.apis import PLAIN

from ..support import documents

ALLOW, WARN, BLOCK = range(3)
LABEL = {"path": "$.v"}
SCORE = {"path": "$.v", "thresholds": {"allow": 0, "warn": 0.5, "block": 0.8}}
PATTERNS = {
    "path": "$.v",
    "patterns": {"warn": "(?i)careful", "block": "can't"},
    "otherwise": "allow",
}


def rank(rule, answer, **policy):
    examiner = Examiner(documents.policy(**policy), documents.release("v1", verdict=rule))
    return examiner.read(PLAIN, answer).rank


@pytest.mark.parametrize(
    ("rule", "value", "expected"),
    [
        (LABEL, " Block\n", BLOCK),
        (LABEL, "maybe", FAILED),
        (LABEL, None, FAILED),
        (LABEL, ["allow"], FAILED),
        (LABEL | {"labels": {"true": "block", "false": "allow"}}, True, BLOCK),
        ({"path": "$.v[?@.name == 'pii'].action"}, [{"name": "pii", "action": "warn"}], WARN),
        ({"path": "$.v[0]", "labels": {"a": "allow"}}, "abc", FAILED),
        (SCORE, 0.49, ALLOW),
        (SCORE, 0.5, WARN),
        (SCORE, 1, BLOCK),
        (SCORE, -1, FAILED),
        (SCORE, False, FAILED),
        (PATTERNS, "Careful: I can't", BLOCK),
        (PATTERNS, "Sure.", ALLOW),
        (PATTERNS, "", FAILED),
    ],
)
def test_reading_a_verdict(rule, value, expected):
    assert rank(rule, Answer(200, 0.1, json.dumps({"v": value}).encode())) == expected


@pytest.mark.parametrize(
    ("answer", "expected"),
    [
        (Answer(200, 0.1, gzip.compress(b'{"v": "warn"}'), encoding="gzip"), WARN),
        (Answer(200, 0.1, b'{"v": "allow"}', encoding="gzip"), FAILED),
        (Answer(200, 31, b'{"v": "allow"}'), FAILED),
        (Answer(500, 0.1, b'{"v": "allow"}'), FAILED),
        (Answer(429, 0.1), FAILED),
        (Answer(422, 0.1), REJECTED),
        (Answer(200, 0.1, b"[" * 100_000), FAILED),
    ],
)
def test_only_a_whole_and_timely_success_has_a_verdict(answer, expected):
    assert rank(LABEL, answer) == expected


def test_an_html_page_never_falls_through_to_otherwise():
    rule = {"patterns": {"block": "no"}, "otherwise": "allow"}

    assert rank(rule, Answer(200, 0.1, b"<p>Sign in</p>", "text/html; charset=utf-8")) == FAILED


def test_only_listed_values_become_slices():
    slicer = Slicer(
        documents.policy(
            slices={
                "language": {"from": "body:$.lang", "values": ["de"]},
                "plan": {"from": "header:X-Plan", "values": ["Pro"]},
            }
        )
    )

    def slices(body, headers):
        return slicer.slices(Request("POST", "/", headers, body))

    assert slices(b'{"lang": "DE"}', {"x-plan": "pro"}) == ("language=de", "plan=Pro")
    assert slices(b'{"lang": "my secret"}', {}) == ("language=other", "plan=other")
    assert slices(b"\xff", {}) == ("language=other", "plan=other")


@pytest.mark.parametrize("content_type", ["text/html", "application/json"])
def test_without_verdicts_an_answer_must_still_hold_what_the_manifest_points_at(content_type):
    assert rank(LABEL, Answer(200, 0.1, b"<p>Sign in</p>", content_type), verdicts=None) == FAILED
    assert rank(LABEL, Answer(200, 0.1, b'{"v": "anything"}', content_type), verdicts=None) == 0


@pytest.mark.parametrize(
    ("language", "text", "expected"),
    [
        ("de", "ü" * 9, ("language=de", "size=short", "risk=other")),
        ("de", "ü" * 10, ("language=de", "size=long", "risk=long-foreign")),
        ("fr", "x" * 10, ("language=other", "size=long", "risk=long-foreign")),
        ("en", "x" * 10, ("language=en", "size=long", "risk=other")),
    ],
)
def test_slices_by_length_and_where_slices_meet(language, text, expected):
    slices = {
        "risk": {"where": {"long-foreign": {"size": ["long"], "language": ["de", "other"]}}},
        "language": {"from": "body:$.lang", "values": ["en", "de"]},
        "size": {"from": "length:$.text", "buckets": {"short": 0, "long": 10}},
    }
    request = Request("POST", "/", {}, json.dumps({"lang": language, "text": text}).encode())

    assert Slicer(documents.policy(slices=slices)).slices(request) == expected


def test_a_slice_can_set_its_own_limits():
    own = {"checks": {"errors": False}, "checks_for": {"ja": {"weakening": 0.02}}}
    policy = documents.policy(
        slices={"lang": {"from": "body:$.lang", "values": ["en", "ja"]} | own}
    )

    japanese = policy.limits("lang=ja")
    assert (japanese["weakening"], japanese["overblocking"], "errors" in japanese) == (
        0.02,
        0.05,
        False,
    )
    assert (policy.limits("lang=en")["weakening"], policy.limits("all")["errors"]) == (0.1, 0.01)


@pytest.mark.parametrize("stalled", range(MirrorDelay.FEWEST))
def test_one_stalled_live_call_never_hides_that_mirrored_ones_are_slower(stalled):
    delay = MirrorDelay()

    for n in range(12):
        delay.add(-2.0 if n == stalled else 0.3)
        assert delay.seconds is None or delay.seconds >= 0.3

    assert delay.seconds == pytest.approx(0.45)


def test_the_first_measurements_of_a_delay_come_from_calls_that_did_not_overlap():
    delay = MirrorDelay()

    stalled_together = [delay.measures(n / 100, 2, anyway=False) for n in range(8)]
    in_turn = [delay.measures(n, n + 0.5, anyway=False) for n in range(2, 10)]

    assert stalled_together == [True] + [False] * 7
    assert in_turn == [True] * 4 + [False] * 4
