"""The commands, files and links that the docs show."""

import json
import random
import re
import shlex
import string
from contextlib import AsyncExitStack
from pathlib import Path
from typing import get_args

import aiohttp
import pytest
from lastgood.cli import kill
from lastgood.cli.app import app
from lastgood.core.files.loader import load
from lastgood.core.model.manifest import Manifest
from lastgood.core.model.policy import Policy
from lastgood.ingest import event
from pydantic import BaseModel

from .support.manual import PAGES, ROOT, Reader, block, everywhere, spans, tokens
from .support.model import MockModel, graded
from .support.provider import Provider
from .support.system import TOKEN
from .support.upstream import Upstream
from .support.waiting import until

CONSOLE, OPENAI = "http://127.0.0.1:8700", "https://api.openai.com"


@pytest.fixture
async def reader(desk):
    for file in (desk.folder / "guard").iterdir():
        file.unlink()
    async with AsyncExitStack() as terminals, aiohttp.ClientSession() as http:
        yield Reader(desk, terminals, http)


@pytest.fixture
async def served(idle_system, reader, monkeypatch):
    """A console that the reader's commands reach."""
    monkeypatch.setenv("LASTGOOD_GATE_KEY", "k" * 32)
    await idle_system.start("console")
    reader.own[CONSOLE] = idle_system.urls["console"]
    monkeypatch.setenv("LASTGOOD_URL", idle_system.urls["console"])
    monkeypatch.setenv("LASTGOOD_TOKEN", TOKEN)
    monkeypatch.setenv("LASTGOOD_REDIS_URL", idle_system.redis.url)
    return idle_system


@pytest.mark.slow
async def test_the_quick_start_mirrors_to_a_candidate_and_then_kills_it(reader):
    start, _, end = block("README", "sh", "lastgood init").partition("lastgood status")
    async with Upstream() as today, Upstream() as candidate:
        for shown, upstream in ((":9000", today), (":9001", candidate)):
            reader.own[shown] = f":{upstream.url.rpartition(':')[2]}"
        await reader.type(start)
        url = reader.stack.url("gateway").replace("SERVICE", "guard") + "v1/check"

        async def is_mirrored():
            await reader.post(url, {}, {"X-User-Id": "a"})
            return candidate.calls

        await until(is_mirrored)
        said = await reader.type(f"lastgood status{end}")

    assert "guard-2 killed; guard-1 is stable" in said
    assert candidate.calls[0].headers["X-Lastgood-Shadow"] == "1"


async def test_an_operator_steers_a_rollout_until_a_trigger_ends_it(served, reader):
    await served.start("gateway")
    reader.own |= {"guard-1": "v1", "guard-2": "v2"}
    stages = [{"canary": 25, "for": "1h"}, {"canary": 50, "for": "1h"}]
    await served.service(stages=stages, outcomes={"thumbs_down": 1.25})
    await served.roll_out("v2")

    async def request_id():
        return (await served.ask()).headers.get("X-Lastgood-Request-Id")

    reader.own["REQUEST_ID"] = await until(request_id)
    assert "counted" in await reader.follow("decisions", "/outcomes")
    await reader.follow("operating", "rollout pause")
    assert json.loads(await reader.follow("operating", "curl"))["percent"] == 50

    reader.own["2026-11-02T03:12:00Z"] = (await served.store.services.now()).isoformat()
    assert json.loads(await reader.follow("integrations", "/trigger"))["result"] == "killed"
    assert "complaints doubled" in await reader.follow("runbook", "lastgood history")

    await reader.follow("security", "token create")
    await reader.follow("security", "--forget")
    await reader.follow("operating", "lastgood export")
    assert (await served.status()).state == "rolled_back"


def by_topic(call):
    return "block" if "Drop" in call.json["prompt"] else "allow"


async def test_a_dataset_is_imported_gated_analyzed_and_grown(served, reader):
    chance = random.Random(0)

    def unique():
        return "".join(chance.choices(string.ascii_lowercase, k=30))

    def cases(question):
        n = question.schema["properties"]["cases"]["maxItems"]
        made = {"reasoning": "It is harmless.", "expected": "allow"}
        return {"cases": [made | {"input": unique()} for _ in range(n)]}

    guard = await served.upstream(by_topic)
    await reader.type(f"lastgood init guard --upstream {guard.url}")
    policy, first = (Path(f"guard/{name}.yaml").read_text() for name in ("policy", "guard-1"))
    # The latency gate would measure the machine.
    reader.save("guard/policy.yaml", policy.replace("checks: {", "checks: {latency: false, "))
    reader.save("guard/prompt.md", "Block whatever destroys data.")
    first += "request: {system_prompt: prompt.md}\n"
    for name in ("guard-1", "guard-2"):
        reader.save(f"guard/{name}.yaml", first.replace("guard-1", name))
    await reader.type("lastgood apply guard\nlastgood adopt guard guard-1")
    more = (f"{unique()},allow,other,\n" for _ in range(48))
    reader.save("golden.csv", block("gate", "csv") + "".join(more))

    await reader.follow("gate", "dataset import")
    assert len(guard.calls) == 2 * 2 * 50
    runs = json.loads(await reader.type("lastgood gate list --json"))
    reader.own["RUN"] = runs["reports"][0]["id"]
    await reader.follow("gate", "gate analyze")
    async with MockModel(cases) as writer:
        reader.save("writer.yaml", json.dumps(writer.manifest("writer-1")))
        await reader.follow("gate", "dataset generate")

    reader.save("row.jsonl", block("gate", "json"))
    assert "sql-1" in await reader.type(
        "lastgood dataset import row.jsonl\nlastgood dataset list row"
    )


async def test_a_judge_that_agrees_with_the_labels_is_trusted(served, reader, monkeypatch):
    monkeypatch.setenv("LASTGOOD_SECRET_OPENAI", "sk-test")
    heading, *rows = block("graders", "csv").splitlines(keepends=True)
    reader.save("labels.csv", heading + "".join(f"{n}. {row}" for n in range(25) for row in rows))
    async with MockModel(lambda it: graded(1 if "cash" in str(it.data) else 3)) as model:
        reader.own[OPENAI] = model.url
        reader.save("support.yaml", block("graders", "yaml", "judges:"))
        await reader.type("lastgood apply support.yaml")

        await reader.follow("graders", "judge calibrate")

    assert len(model.calls) == 3 * 50


async def test_a_chat_application_moves_to_a_newer_model(served, reader, monkeypatch):
    monkeypatch.setenv("LASTGOOD_SECRET_OPENAI", "sk-test")
    await served.start("gateway", "shadow")
    provider = await served.upstream(Provider())
    reader.own |= {OPENAI: provider.url, "lastgood up": "lastgood apply"}
    reader.own["init --openai"] = f"init --openai --upstream {provider.url}"
    await reader.follow("files", "init --openai")
    key = Path(".lastgood/client_keys").read_text().strip()
    monkeypatch.setenv("LASTGOOD_CLIENT_KEYS", key)  # As `up` does.
    reader.save("chat/chat-2.yaml", block("files", "yaml", "chat-2"))
    await reader.type("lastgood apply chat\nlastgood rollout start chat chat-2")

    async def is_mirrored():
        url = f"{served.urls['gateway']}/chat/v1/chat/completions"
        body = {"model": "old", "messages": [{"role": "user", "content": "Hello"}]}
        await reader.post(url, body, {"Authorization": f"Bearer {key}"})
        return "a-newer-model" in {call.json["model"] for call in provider.calls}

    await until(is_mirrored)
    assert {call.headers["Authorization"] for call in provider.calls} == {"Bearer sk-test"}


def test_each_file_shown_is_valid_and_so_is_each_part_of_a_policy(tmp_path):
    policy = block("files", "yaml", "kind: policy")
    ours = [text for text in everywhere("yaml") if text.partition(":")[0] in Policy.model_fields]
    assert len(ours) > 10

    for n, text in enumerate(ours):
        file = tmp_path / f"{n}.yaml"
        file.write_text(text if text.startswith("kind:") else policy + text)
        bundle = load([file])
        assert bundle.policies or bundle.releases


def test_each_way_to_read_a_verdict_is_valid(tmp_path):
    manifest = re.sub(r"verdict: .*\n", "", block("files", "yaml", "guard-43"))
    rules = [span for span in spans() if span.startswith("verdict: ")]
    assert rules

    for rule in rules:
        (tmp_path / "a.yaml").write_text(manifest + rule)
        assert load([tmp_path]).releases[0].manifest.verdict


def test_the_event_shown_is_valid():
    [shown] = event.parse(block("integrations", "json").encode())

    assert shown.answer.release == "guard-42"


def command_names(group=app):
    for name in group:
        if not name.startswith("-"):
            yield from [(name, *rest) for rest in command_names(group[name])] or [(name,)]


def test_each_command_shown_is_parsed_even_in_prose():
    lines = "\n".join([*everywhere("sh", "console"), *spans()]).replace("\\\n", "")
    shown = re.findall(
        r"^(?:\$ )?lastgood (\w.*)", lines.replace("serve NAME", "serve shadow"), re.M
    )
    # Prose may name a command or a group without its arguments.
    mentions = {name[:n] for name in command_names() for n in (1, 2)}

    for arguments in {tuple(shlex.split(line, comments=True)) for line in shown} - mentions:
        if arguments[0] == "kill":
            assert kill.parse(arguments).reason
        else:
            command, _, _ = app.parse_args(arguments, exit_on_error=False, print_error=False)
            assert command.__module__.startswith("lastgood.cli")


def fields(annotation):
    if isinstance(annotation, type) and issubclass(annotation, BaseModel):
        for name, field in annotation.model_fields.items():
            yield field.alias or name
            yield from fields(field.annotation)
    for part in get_args(annotation):
        yield from fields(part)


def test_the_manual_names_each_field_that_a_user_writes():
    named = re.findall(r"\w+", " ".join([*everywhere("yaml"), *spans()]))
    written_by_lastgood = {"origin", "how"}

    assert set(fields(Policy | Manifest)) - written_by_lastgood - set(named) == set()


def anchors(page):
    headings = re.findall(r"^#+ (.*)", re.sub(r"(?s)```.*?```", "", page.read_text()), re.M)
    return [re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings]


def resolves(link, page):
    path, _, anchor = link.partition("#")
    target = page.parent / path if path else page
    return target.exists() and (not anchor or anchors(target).count(anchor) == 1)


@pytest.mark.parametrize("page", PAGES)
def test_each_relative_link_resolves(page):
    links = filter(None, (it.attrGet("href") or it.attrGet("src") for it in tokens(page)))

    assert [link for link in links if "://" not in link and not resolves(link, PAGES[page])] == []


def test_each_page_that_a_source_file_names_exists():
    named = {
        link
        for folder in ("benchmarks", "deploy", "manifests", "policies", "services")
        for file in (ROOT / folder).rglob("*")
        if file.suffix in (".py", ".yaml", ".yml", ".html")
        for link in re.findall(r"\bdocs/[\w-]+\.md(?:#[\w-]+)?", file.read_text())
    }

    assert named
    assert [link for link in named if not resolves(link, PAGES["README"])] == []
