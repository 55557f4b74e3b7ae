"""The official clients, through the gateway."""

import json

import anthropic
import openai
import pytest

from ..support.provider import ARGUMENTS, Provider

HELLO = [{"role": "user", "content": "안녕"}]
TOOL = {"name": "weather", "parameters": {"type": "object"}}
TEXT, CALL = Provider.text, ("weather", json.loads(ARGUMENTS))


async def chat_completions(chat, stream, tools):
    options = {"tools": [{"type": "function", "function": TOOL}]} if tools else {}
    async with openai.AsyncOpenAI(base_url=f"{chat.url}/v1", api_key=chat.CLIENT_KEY) as client:
        if stream:
            async with client.chat.completions.stream(
                model="m", messages=HELLO, **options
            ) as events:
                answer = await events.get_final_completion()
        else:
            answer = await client.chat.completions.create(model="m", messages=HELLO, **options)
    message = answer.choices[0].message
    called = message.tool_calls and message.tool_calls[0].function
    return (called.name, json.loads(called.arguments)) if called else message.content


async def responses(chat, stream, tools):
    options = {"tools": [{"type": "function", **TOOL}]} if tools else {}
    async with openai.AsyncOpenAI(base_url=f"{chat.url}/v1", api_key=chat.CLIENT_KEY) as client:
        answer = await client.responses.create(model="m", input=HELLO, stream=stream, **options)
        if stream:
            answer = [event async for event in answer][-1].response
    return answer.output_text or (answer.output[0].name, json.loads(answer.output[0].arguments))


async def messages(chat, stream, tools):
    options = {"model": "m", "max_tokens": 50, "messages": HELLO}
    options |= {"tools": [{"name": "weather", "input_schema": {"type": "object"}}]} if tools else {}
    async with anthropic.AsyncAnthropic(base_url=chat.url, api_key=chat.CLIENT_KEY) as client:
        if stream:
            async with client.messages.stream(**options) as events:
                answer = await events.get_final_message()
        else:
            answer = await client.messages.create(**options)
    [block] = answer.content
    return block.text if block.type == "text" else (block.name, block.input)


every_client = pytest.mark.parametrize("ask", [chat_completions, responses, messages])


@every_client
async def test_text_and_tool_calls_pass_and_are_compared_streamed_or_not(chat, system, ask):
    await chat.roll_out(manifest={"request": {"set": {"model": "newer"}}})

    for stream in (False, True):
        assert await ask(chat, stream, tools=False) == TEXT
        assert await ask(chat, stream, tools=True) == CALL

    status = await system.counted(4)
    assert status.coverage.compared == 4
    assert [(row.n, row.estimate) for row in status.checks if row.check == "tools"] == [(2, 0)]
    assert status.models == {"baseline": ["model-1"], "candidate": ["model-1"]}
    assert {call.json["model"] for call in chat.candidate.calls} == {"newer"}
    for call in chat.candidate.calls + chat.baseline.calls:
        sent = " ".join(call.headers.values())
        assert (chat.SECRET in sent, chat.CLIENT_KEY in sent) == (True, False)


@every_client
async def test_korean_and_emoji_streamed_a_byte_at_a_time_arrive_and_are_graded_intact(
    chat, system, ask
):
    graders = {"intact": {"match": "exact", "reference": TEXT, "severity": "critical"}}
    graders |= {"as-baseline": {"match": "exact"}}
    await chat.roll_out(Provider(bytes_at_a_time=1), Provider(bytes_at_a_time=1), graders=graders)

    assert await ask(chat, stream=True, tools=False) == TEXT

    status = await system.counted(1)
    assert (status.state, status.coverage.compared) == ("canary", 1)
    assert [(row.n, row.estimate) for row in status.checks if row.check in graders] == [(1, 0)] * 2

    chat.candidate.behaviour.text = TEXT[:-1]
    await ask(chat, stream=True, tools=False)
    assert "1 answer failed intact" in (await system.ended()).reason


@every_client
async def test_a_stream_that_ends_early_never_looks_complete(chat, system, ask):
    await chat.roll_out(Provider(events_before_cut=4))

    with pytest.raises(Exception, match=r"incomplete chunked read|Connection error"):
        await ask(chat, stream=True, tools=False)

    assert (await system.counted(1)).coverage.failed == 1
