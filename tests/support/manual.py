"""The pages of the manual, and a reader who does as they say."""

import asyncio
import json
import os
import shlex
from functools import cache
from pathlib import Path

from markdown_it import MarkdownIt

from .processes import up

ROOT = Path(__file__).parents[2]
PAGES = {page.stem: page for page in sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")])}


@cache
def tokens(page):
    blocks = MarkdownIt().enable("table").parse(PAGES[page].read_text())
    return [token for block in blocks for token in (block, *(block.children or ()))]


def fences(page, *languages):
    return [it.content for it in tokens(page) if it.type == "fence" and it.info in languages]


def block(page, language, holding=""):
    [found] = [text for text in fences(page, language) if holding in text]
    return found


def everywhere(*languages):
    return [text for page in PAGES for text in fences(page, *languages)]


def spans():
    return [it.content for page in PAGES for it in tokens(page) if it.type == "code_inline"]


class Reader:
    """Types what the docs show, with the test's own values in place of the examples'."""

    def __init__(self, desk, terminals, http):
        self.desk, self._terminals, self._http = desk, terminals, http
        self.own = {}

    def adapted(self, text):
        for shown, own in self.own.items():
            text = text.replace(shown, str(own))
        return text

    def save(self, name, text):
        path = self.desk.folder / name
        path.parent.mkdir(exist_ok=True)
        path.write_text(self.adapted(text))

    async def follow(self, page, holding):
        """All that one block of commands prints."""
        return await self.type(block(page, "sh", holding))

    async def type(self, script):
        lines = script.replace("\\\n", "").splitlines()
        return "".join([await self._run(self.adapted(line)) for line in lines])

    async def _run(self, line):
        match shlex.split(os.path.expandvars(line), comments=True):
            case [] | ["source" | "export", _]:
                pass  # The test provides the environment.
            case ["lastgood", "up", *arguments]:
                self.stack = await self._terminals.enter_async_context(
                    up(self.desk.folder, *arguments)
                )
            case ["lastgood", *arguments]:
                ran = await self.desk.lastgood(*arguments)
                # A kill stands even if a stalled gateway takes over its 2 s to confirm it.
                is_late = ran.code == 3 and "NOT confirmed by" in ran.out
                assert ran.code == 0 or is_late, (line, ran)
                return ran.out
            case ["curl", url, "-H", header, *options]:
                return await self._curl(url, dict([header.split(": ")]), *options)
            case _:
                shell = await asyncio.create_subprocess_shell(line)
                assert await shell.wait() == 0
        return ""

    async def _curl(self, url, headers, flag=None, body="null"):
        method = {None: "GET", "--json": "POST"}[flag]
        async with self._http.request(method, url, headers=headers, json=json.loads(body)) as got:
            assert got.ok, await got.text()
            return await got.text()

    async def post(self, url, body, headers):
        async with self._http.post(url, json=body, headers=headers) as answer:
            await answer.read()
        return answer
