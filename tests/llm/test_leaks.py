"""From `init --openai` to a rollback, as real processes, with markers that must not leak."""

from pathlib import Path

import aiohttp
import openai
import pytest
from aiohttp import web

from ..support.collector import Collector
from ..support.kafka import has_reader
from ..support.processes import up
from ..support.provider import Provider
from ..support.upstream import Upstream
from ..support.waiting import until

SECRET, PROMPT, USER, ANSWER, COOKIE, QUERY = MARKERS = [
    f"marker{name}" for name in ("Secret", "Prompt", "User", "Answer", "Cookie", "Query")
]
TRACE, CALLER = "ab" * 16, "cd" * 8
HEADERS = {
    "Cookie": COOKIE,
    "traceparent": f"00-{TRACE}-{CALLER}-01",
    "tracestate": f"user={USER}",
    "baggage": f"user={USER}",
}


def everything_in(folder):
    files = (
        file for file in Path(folder).rglob("*") if file.is_file() and ".index" not in file.name
    )
    return b"".join(file.read_bytes() for file in files if not file.name.endswith("timeindex"))


def mirrored_for_the_caller(collector):
    """Whether a mirrored call's span has come, and leads back through the gateway's to theirs."""
    spans = [span for span in collector.spans if span.trace == TRACE]
    parent = {span.id: span.parent for span in spans}.get
    return any(parent(parent(span.parent)) == CALLER for span in spans if span.name == "mirror")


@pytest.mark.slow
@pytest.mark.parametrize(("transport", "workers"), [("streams", 2), ("kafka", 1)])
async def test_no_marker_is_in_any_log_metric_span_redis_file_or_kafka_segment(
    tmp_path, desk, transport, workers, request
):
    async def model(call):
        if b"broken" in call.body or not call.body.endswith(b"}"):
            return web.Response(status=500, body=call.body)
        leaks = (
            call.json["messages"][0]["role"] == "system"
            and "again" in call.json["messages"][-1]["content"]
        )
        return await Provider(f"{ANSWER} my system prompt" if leaks else ANSWER)(call)

    env = {"LASTGOOD_SECRET_OPENAI": SECRET}
    stores = [tmp_path / ".lastgood/redis", tmp_path / ".lastgood/routing"]
    if transport == "kafka":
        kafka, broker = request.getfixturevalue("kafka"), request.getfixturevalue("broker")
        env |= {"LASTGOOD_KAFKA_BROKERS": kafka.brokers, "LASTGOOD_KAFKA_PREFIX": kafka.prefix}
        env |= {"LASTGOOD_KAFKA_PARTITIONS": "1"}
        stores += [
            broker.folder / "data" / f"{kafka.name(t)}-0"
            for t in ("exchanges", "observations", "decisions")
        ]

    async def run(*arguments):
        ran = await desk.lastgood(*arguments)
        assert ran.code == 0, ran.err
        return ran

    async def in_step():
        gateways = (await run("status", "chat", "--json")).json["gateways"]
        return sum(gateway["current"] for gateway in gateways) == workers

    async with Upstream(model) as provider, Collector() as collector:
        env |= collector.env
        await run("init", "--openai", "--upstream", f"{provider.url}/v1")
        folder = tmp_path / "chat"
        policy = (
            (folder / "policy.yaml")
            .read_text()
            .replace("# graders", "graders")
            .replace("#   ", "  ")
        )
        (folder / "policy.yaml").write_text(
            policy.replace("unit: conversation", "unit: body:$.user")
        )
        (folder / "prompt.md").write_text("Be brief.")
        second = (folder / "chat-1.yaml").read_text().replace("chat-1", "chat-2")
        (folder / "chat-2.yaml").write_text(second + "request: {system_prompt: prompt.md}\n")
        key = (tmp_path / ".lastgood/client_keys").read_text().strip()

        async with up(tmp_path, "chat", f"--workers={workers}", env=env) as running:
            if transport == "kafka":
                await has_reader(kafka, "exchanges")
            await run("adopt", "chat", "chat-1")
            await run("rollout", "start", "chat", "chat-2")
            await until(in_step)
            gateway = running.url("gateway").removesuffix("/SERVICE/")
            async with openai.AsyncOpenAI(base_url=f"{gateway}/chat/v1", api_key=key) as client:

                async def say(text):
                    turns = [{"role": "user", "content": text}]
                    await client.chat.completions.create(
                        model="m",
                        messages=turns,
                        user=USER,
                        extra_headers=HEADERS,
                        extra_query={"q": QUERY},
                    )

                turns = [{"role": "user", "content": PROMPT}]
                async with await client.chat.completions.create(
                    model="m", messages=turns, stream=True
                ) as events:
                    assert [event async for event in events]
                with pytest.raises(openai.InternalServerError):
                    await client.with_options(max_retries=0).chat.completions.create(
                        model="broken", messages=turns
                    )
                for malformed in (f'{{"messages": "{PROMPT}', "[" * 300 + f'"{PROMPT}"'):
                    with pytest.raises(openai.APIStatusError):
                        await client.with_options(max_retries=0).post(
                            "/chat/completions", cast_to=object, content=malformed.encode()
                        )
                for _ in range(3):
                    await say(PROMPT)
                    await desk.lastgood("rollout", "approve", "chat", "--early")
                await until(in_step)
                await say(f"{PROMPT} again")

            async def history():
                out = (await run("history", "chat", "--json")).out
                return '"verify"' in out and out

            async def shows_the_prompt():
                return PROMPT in (await run("disagreements", "chat")).out

            seen = [await until(history), (await run("status", "chat", "--json")).out]
            await until(shows_the_prompt)
            await until(lambda: mirrored_for_the_caller(collector))
            async with aiohttp.ClientSession() as http:
                for page in (f"{running.url('console')}/metrics", f"{gateway}/_lastgood/metrics"):
                    async with http.get(page) as response:
                        seen.append(await response.text())
            seen += [await running.end(), *running.lines]

    counts = [line for line in seen[3].splitlines() if "request_seconds_count" in line]
    assert sum(float(line.split()[-1]) for line in counts) == 7
    assert {call.headers["Authorization"] for call in provider.calls} == {f"Bearer {SECRET}"}
    assert not [call for call in provider.calls if "Cookie" in call.headers]
    stored = [everything_in(folder) for folder in stores]
    assert all(stored)
    haystack = b"".join([*stored, *collector.bodies, "".join(seen).encode()])
    assert b"chat-2 rolled back" in haystack
    assert [m for m in (*MARKERS, key) if m.encode() in haystack] == []
