"""The files, commands and links that the docs show."""

import asyncio
import re
import shlex
from contextlib import AsyncExitStack
from pathlib import Path

import aiohttp
import pytest
from lastgood.cli import kill
from lastgood.cli.app import app
from lastgood.core.files.loader import load
from markdown_it import MarkdownIt

from .support.processes import lastgood, up
from .support.upstream import Upstream
from .support.waiting import until

ROOT = Path(__file__).parents[1]
PAGES = sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")])
PLACEHOLDERS = {"SERVICE": "guard", "RELEASE": "guard-2", "RUN": "3fa2c1", "FILE": "a.json"}
each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)


def tokens(page, *types):
    blocks = MarkdownIt().enable("table").parse(page.read_text())
    every = [token for block in blocks for token in (block, *(block.children or ()))]
    return [token for token in every if token.type in types]


def fences(page, *languages):
    return [fence.content for fence in tokens(page, "fence") if fence.info in languages]


def commands(texts):
    """The arguments of each `lastgood` line, after any prompt and variables."""
    lines = "\n".join(texts).replace("\\\n", "")
    shown = re.findall(r"^(?:\$ )?(?:\w+=\S+ +)*lastgood (.*)", lines, re.M)
    return sorted({tuple(shlex.split(line, comments=True)) for line in shown})


def command_names(group=app):
    for name in group:
        if not name.startswith("-"):
            yield from [(name, *rest) for rest in command_names(group[name])] or [(name,)]


def anchors(page):
    headings = re.findall(r"^#+ (.*)", re.sub(r"(?s)```.*?```", "", page.read_text()), re.M)
    return [re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings]


def resolves(link, page):
    path, _, anchor = link.partition("#")
    target = page.parent / path if path else page
    return target.exists() and (not anchor or anchor in anchors(target))


EXAMPLES = [text for page in PAGES for text in fences(page, "yaml") if text.startswith("kind: ")]
IN_BLOCKS = commands(text for page in PAGES for text in fences(page, "sh", "console"))
IN_PROSE = commands(code.content for page in PAGES for code in tokens(page, "code_inline"))
NAMES = set(command_names())
# Prose may name a command or a group without its arguments.
MENTIONS = {*NAMES, *(name[:1] for name in NAMES), ("kill", "--direct"), ("...",)}


@pytest.mark.parametrize("example", EXAMPLES, ids=lambda text: text.split()[1])
def test_each_file_shown_is_valid(example, tmp_path):
    (tmp_path / "example.yaml").write_text(example)

    bundle = load([tmp_path])

    assert bundle.policies or bundle.releases


@pytest.mark.parametrize("shown", sorted({*IN_BLOCKS, *set(IN_PROSE) - MENTIONS}), ids=" ".join)
def test_each_command_shown_is_parsed(shown):
    arguments = [PLACEHOLDERS.get(word, word) for word in shown]

    if arguments[0] == "kill":
        assert kill.parse(arguments).service == "guard"
    else:
        command, _, _ = app.parse_args(arguments, exit_on_error=False, print_error=False)
        assert command.__module__.startswith("lastgood.cli")


def test_the_table_of_commands_has_every_command_and_no_other():
    text = (ROOT / "docs/operating.md").read_text().split("\n## Commands")[1].split("\n## ")[0]
    cells = " ".join(re.findall(r"^\| (`.*?) \|", text, re.M)[1:])
    listed = map(str.split, re.findall(r"`(.*?)`", cells))

    assert {(*group, name) for *group, last in listed for name in last.split(r"\|")} == NAMES


@each_page
def test_each_relative_link_resolves(page):
    links = [
        token.attrGet("href") or token.attrGet("src")
        for token in tokens(page, "link_open", "image")
    ]

    assert [link for link in links if "://" not in link and not resolves(link, page)] == []
    assert len(set(anchors(page))) == len(anchors(page))


def test_each_page_that_a_source_file_names_exists():
    named = {
        link
        for folder in ("benchmarks", "deploy", "manifests", "policies", "services")
        for file in (ROOT / folder).rglob("*")
        if file.suffix in (".py", ".yaml", ".yml", ".html")
        for link in re.findall(r"\bdocs/[\w-]+\.md(?:#[\w-]+)?", file.read_text())
    }

    assert named
    assert [link for link in named if not resolves(link, ROOT / "README.md")] == []


@pytest.mark.slow
async def test_the_quick_start_mirrors_to_a_candidate_and_then_kills_it(tmp_path):
    [script] = [text for text in fences(ROOT / "README.md", "sh") if "lastgood init" in text]
    async with Upstream() as today, Upstream() as candidate, AsyncExitStack() as terminals:
        for shown, upstream in ((":9000", today), (":9001", candidate)):
            script = script.replace(shown, f":{upstream.url.rpartition(':')[2]}")
        http = await terminals.enter_async_context(aiohttp.ClientSession())

        async def is_mirrored():
            url = running.url("gateway").replace("SERVICE", "guard") + "v1/check"
            async with http.post(url, json={}, headers={"X-User-Id": "a"}) as answer:
                assert await answer.json() == {"verdict": "allow"}
            return candidate.calls

        for line in script.splitlines():
            match shlex.split(line, comments=True):
                case [] | ["source", _]:
                    pass
                case ["lastgood", "up", *arguments]:
                    running = await terminals.enter_async_context(up(tmp_path, *arguments))
                case ["lastgood", *arguments]:
                    ran = await lastgood(*arguments, cwd=tmp_path)
                    assert ran.code == 0, ran.err
                    if arguments[0] == "rollout":
                        await until(is_mirrored)
                case _:
                    shell = await asyncio.create_subprocess_shell(line, cwd=tmp_path)
                    assert await shell.wait() == 0

    assert "guard-2 killed; guard-1 is stable; 1 gateway switched" in ran.out
