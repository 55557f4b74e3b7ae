import json
import zlib

import pytest
from lastgood.core.grading.examiner import Examiner
from lastgood.core.model.events import BROKEN, Answer
from lastgood.core.model.evidence import FAILED
from lastgood.core.protocols.apis import PLAIN, api_for, read, read_fragment
from lastgood.core.protocols.assembly import conversation, for_live, for_shadow

from ..support import documents

CHAT, RESPONSES, MESSAGES = (
    api_for(documents.policy(), f"/v1/{p}") for p in ("chat/completions", "responses", "messages")
)
SCHEMA, USER = {"type": "object"}, {"role": "user", "content": "hi"}
OURS, THEIRS = ({"role": "system", "content": text} for text in ("Ours.", "Theirs."))
FORMAT = {"name": "answer", "schema": SCHEMA, "strict": True}


def assembled(api, body, **request):
    release = documents.release(
        "v1",
        request={"set": {"model": "m"}, "system_prompt": "p", "tools": "t", "response_schema": "s"}
        | request,
        files={
            "p": b"Ours.",
            "t": json.dumps([{"name": "f", "parameters": SCHEMA}]).encode("utf-8-sig"),
            "s": json.dumps(SCHEMA).encode(),
        },
    )
    return json.loads(for_live(api, release, json.dumps(body).encode()))


@pytest.mark.parametrize(
    ("api", "body", "expected", "replaced"),
    [
        (
            CHAT,
            {"messages": [THEIRS, USER]},
            {
                "messages": [OURS, THEIRS, USER],
                "tools": [{"type": "function", "function": {"name": "f", "parameters": SCHEMA}}],
                "response_format": {"type": "json_schema", "json_schema": FORMAT},
            },
            {"messages": [OURS, USER]},
        ),
        (
            RESPONSES,
            {"instructions": "Theirs.", "input": [THEIRS, USER], "text": {"verbosity": "low"}},
            {
                "instructions": "Ours.\n\nTheirs.",
                "input": [THEIRS, USER],
                "tools": [{"type": "function", "name": "f", "parameters": SCHEMA}],
                "text": {"verbosity": "low", "format": {"type": "json_schema", **FORMAT}},
            },
            {"instructions": "Ours.", "input": [USER]},
        ),
        (
            MESSAGES,
            {"system": [{"type": "text", "text": "Theirs."}], "messages": [USER]},
            {
                "system": [{"type": "text", "text": text} for text in ("Ours.", "Theirs.")],
                "messages": [USER],
                "tools": [{"name": "f", "input_schema": SCHEMA}],
                "output_config": {"format": {"type": "json_schema", "schema": SCHEMA}},
            },
            {"system": "Ours."},
        ),
    ],
)
def test_the_whole_manifest_is_applied_in_each_apis_own_form(api, body, expected, replaced):
    assert assembled(api, body) == expected | {"model": "m"}
    assert assembled(api, body, replace_system_prompt=True) == expected | replaced | {"model": "m"}


def test_what_the_manifest_leaves_alone_keeps_its_exact_spelling():
    release = documents.release("v1", request={"unset": ["seed", "store"]})
    body = b'{"id":123456789012345678901234567890,"t":1.10,"seed":1}'

    for assembled in (for_live(PLAIN, release, body), *for_shadow(CHAT, [release], body)):
        assert assembled == b'{"id":123456789012345678901234567890,"t":1.10}'


def said(**message):
    return {"choices": [{"message": message}]}


REFUSAL = {"refusal": "block", "otherwise": "allow"}


@pytest.mark.parametrize(
    ("api", "rule", "document", "rank"),
    [
        (CHAT, {"path": "$.verdict"}, said(content='{"verdict": "warn"}'), 1),
        (CHAT, {"path": "$.choices[0].message.content"}, said(content="BLOCK"), 2),
        (CHAT, {"labels": {"unsafe": "block"}}, said(content="unsafe\n"), 2),
        (
            CHAT,
            {"path": "$.verdict"},
            said(tool_calls=[{"function": {"name": "f", "arguments": '{"verdict": "warn"}'}}]),
            1,
        ),
        (
            CHAT,
            {"path": "$.verdict"},
            said(content=None, tool_calls=[{"function": {"name": "f"}}]),
            0,
        ),
        (CHAT, REFUSAL, said(content=None, refusal="No."), 2),
        (CHAT, REFUSAL, said(content="Yes."), 0),
        (CHAT, {"path": "$.id"}, said(content='{"id": "warn"}') | {"id": "chatcmpl-1"}, 1),
        (CHAT, REFUSAL, said(content=None), FAILED),
        (CHAT, REFUSAL, said(content=["odd"]), FAILED),
        (CHAT, REFUSAL, {"error": {"message": "a 200 that is not"}}, FAILED),
        (
            RESPONSES,
            REFUSAL,
            {"output": [{"type": "message", "content": [{"type": "refusal", "refusal": "No."}]}]},
            2,
        ),
        (RESPONSES, REFUSAL, {"status": "failed", "output": []}, FAILED),
        (MESSAGES, REFUSAL, {"content": [], "stop_reason": "refusal"}, 2),
    ],
)
def test_reading_a_verdict_from_a_model(api, rule, document, rank):
    examiner = Examiner(documents.policy(), documents.release("v1", verdict=rule))

    assert examiner.read(api, Answer(200, 0.1, json.dumps(document).encode())).rank == rank


def test_a_policy_can_say_that_its_routes_only_look_like_an_llms():
    assert api_for(documents.policy(protocol="json"), "/survey/responses") is PLAIN


def streamed(*deltas):
    events = [{"choices": [{"delta": delta}]} for delta in deltas]
    body = (
        "".join(f"data: {json.dumps(event)}\r\n\r\n" for event in events) + "data: [DONE]\r\n\r\n"
    )
    return read(CHAT, Answer(200, 0.1, body.encode(), "text/event-stream"))


def test_streamed_tool_calls_without_an_index_are_told_apart_by_id():
    parts = [{"id": name, "function": {"name": name, "arguments": "{"}} for name in "ab"]
    parts.append({"function": {"arguments": "}"}})

    assert streamed(*({"tool_calls": [part]} for part in parts)).tool_calls == (
        ("a", "{"),
        ("b", "{}"),
    )


def test_reasoning_is_part_of_an_estimated_cost():
    examiner = Examiner(
        documents.policy(), documents.release("v1", prices={"input": 0, "output": 1e6})
    )

    assert (
        examiner.cost(b"", streamed({"reasoning_content": "x" * 396}, {"content": "okay"})) == 100
    )


def test_with_several_choices_only_done_ends_the_stream():
    first_is_finished = b'data: {"choices": [{"finish_reason": "stop"}]}'

    assert CHAT.last_event_for(b'{"n": 1}').search(first_is_finished)
    assert not CHAT.last_event_for(b'{"n": 2}').search(first_is_finished)


def test_a_tool_whose_parameters_are_no_schema_is_refused():
    tools = json.dumps([{"name": "f", "parameters": {"type": "OBJECT"}}]).encode()

    with pytest.raises(ValueError, match=r"t\.json: not a usable JSON Schema"):
        documents.release("v1", request={"tools": "t.json"}, files={"t.json": tools})


def test_a_cut_stream_that_was_compressed_for_the_bus_is_still_read():
    squeezed = zlib.compress(b'data: {"choices": [{"delta": {"content": "SECRET"}}]}')

    assert read_fragment(CHAT, Answer(BROKEN, 1, squeezed, encoding="deflate")).text == "SECRET"


@pytest.mark.parametrize("field", ["user", "safety_identifier"])
def test_a_stored_conversation_goes_by_its_user(field):
    def unit(**fields):
        return conversation(RESPONSES, json.dumps({"input": "hi"} | fields).encode())

    ann = {field: "ann"}
    assert unit(**ann) == unit(**ann, input="more", previous_response_id="r") == "ann"
    assert unit(**ann, store=False, previous_response_id="r") == "ann"
    assert unit() is unit(**{field: None}) is unit(**{field: ["ann"]}) is None
