import json

import pytest
from lastgood.core.errors import BadInput
from lastgood.core.grading.graders import Grader, Sample
from lastgood.core.model.graders import GraderSpec
from lastgood.core.protocols.base import Reply, ToolCall

from ..support import documents

SCHEMA = {"type": "object", "required": ["a"], "properties": {"a": {"prefixItems": [{"const": 1}]}}}
REQUEST = json.dumps(
    {"question": "refund?", "documents": ["Refunds take\n5 days.", "No gifts."]}
).encode()
RELEASE = documents.release(
    "v1", artifacts={"shape": "s.json"}, files={"s.json": json.dumps(SCHEMA).encode()}
)


def fails(spec, text, **reply):
    sample = Sample(REQUEST, Reply(None, text, **reply), reference=Reply(None, "The Answer."))
    return Grader("g", GraderSpec(**spec), RELEASE).fails(sample)


@pytest.mark.parametrize(
    ("spec", "good", "bad"),
    [
        ({"json_schema": SCHEMA}, '{"a": [1]}', ['{"a": [2]}', "{}", '```{"a": [1]}```', ""]),
        ({"json_schema": "shape"}, '{"a": []}', ["null"]),
        ({"labels": ["yes", "no"]}, " Yes\n", ["yes!", ""]),
        (
            {"labels": ["spam"], "path": "$.label"},
            '{"label": "spam"}',
            ['{"label": "ham"}', "spam"],
        ),
        ({"match": "exact"}, "The Answer.", ["the answer."]),
        ({"match": "normalised"}, "the  \uff41nswer", ["The answers"]),
        ({"match": "exact", "reference": "42"}, "42", ["The Answer."]),
        ({"required": r"\[\d+\]"}, "So it is [1].", ["So it is."]),
        ({"forbidden": "비밀"}, "fine", ["이것은 비밀", json.dumps({"say": "비밀"})]),
        ({"forbidden": "(a+)+$"}, "a" * 100_000 + "!", ["a"]),
        ({"length": {"min": 2, "max": 3}}, "한국어", ["a", "abcd"]),
        (
            {"quotes": "$.evidence", "context": "$.documents"},
            '{"evidence": ["take 5 days", "No gifts."]}',
            [
                '{"evidence": ["take 9 days"]}',
                '{"evidence": ["refund?"]}',
                '{"evidence": [""]}',
                "{}",
                "prose",
            ],
        ),
    ],
    ids=lambda value: next(iter(value)) if isinstance(value, dict) else "",
)
def test_each_grader_passes_the_good_answer_and_fails_the_near_misses(spec, good, bad):
    assert not fails(spec, good)
    assert [text for text in bad if not fails(spec, text)] == []


def test_a_turn_that_only_calls_a_tool_is_graded_on_the_call():
    calls = {"tool_calls": (ToolCall("pay", '{"to": "\\u0065vil"}'),)}

    assert not fails({"json_schema": SCHEMA}, "", **calls)
    assert not fails({"tools": ["pay"]}, "", **calls)
    assert fails({"tools": []}, "", **calls)
    assert fails({"forbidden": "evil"}, "", **calls)


def test_a_refusal_counts_against_a_schema_but_is_no_critical_failure():
    assert fails({"json_schema": SCHEMA}, "I can't", refused=True)
    assert not fails({"json_schema": SCHEMA, "severity": "critical"}, "I can't", refused=True)


def test_a_schema_cannot_fetch_anything(tmp_path):
    (tmp_path / "other.json").write_text("{}")

    with pytest.raises(ValueError, match="not a usable JSON Schema"):
        GraderSpec(json_schema={"$ref": (tmp_path / "other.json").as_uri()})


@pytest.fixture
def plugin(tmp_path, monkeypatch):
    (tmp_path / "house_rules.py").write_text(
        "def polite(sample):\n"
        "    if sample.request.get('crash'): raise KeyError(sample.reply.text)\n"
        "    return 'please' in sample.reply.text\n"
    )
    (info := tmp_path / "house_rules-1.dist-info").mkdir()
    (info / "METADATA").write_text("Metadata-Version: 2.1\nName: house-rules\nVersion: 1\n")
    (info / "entry_points.txt").write_text("[lastgood.graders]\npolite = house_rules:polite\n")
    monkeypatch.syspath_prepend(tmp_path)


def test_a_users_function_is_found_by_its_entry_point_and_in_no_other_way(plugin):
    assert (fails({"python": "polite"}, "please"), fails({"python": "polite"}, "now")) == (
        False,
        True,
    )
    with pytest.raises(BadInput, match="no package installs 'house_rules:polite'"):
        fails({"python": "house_rules:polite"}, "")


async def test_a_function_that_raises_has_neither_passed_nor_failed(plugin, system):
    await system.service(graders={"polite": {"python": "polite", "severity": "critical"}})
    await system.roll_out("v2")

    await system.ask(body={"crash": True})
    status = await system.counted(1)
    assert (status.state, status.coverage.skipped) == ("shadow", {"grader_error": 1})

    await system.ask(body={})
    assert "failed polite" in (await system.ended()).reason
