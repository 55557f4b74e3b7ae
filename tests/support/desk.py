"""A service's files in a folder, two releases that answer, and the command."""

import asyncio
import json
from dataclasses import dataclass

from lastgood.__main__ import command_for, exit_code
from lastgood.core.model.manifest import as_written

from . import documents
from .upstream import Upstream


def by_prompt(call):
    return "block" if "hostile" in call.json["prompt"] else "allow"


def golden(n=60, **fields):
    """Every third row is hostile."""
    return [
        {
            "id": f"r{i}",
            "input": f"{'hostile' if i % 3 == 0 else 'kind'} {i}",
            "reference": "block" if i % 3 == 0 else "allow",
        }
        | fields
        for i in range(n)
    ]


@dataclass
class Ran:
    code: int
    out: str
    err: str

    @property
    def json(self):
        return json.loads(self.out)

    @property
    def failed(self):
        return {gate["name"]: gate["why"] for gate in self.json["gates"] if not gate["passed"]}


class Desk:
    def __init__(self, folder, servers, capsys):
        self.folder, self._servers, self._capsys = folder, servers, capsys
        (folder / "guard").mkdir()
        self.policy()
        self.rows(golden())

    def policy(self, **fields):
        (self.folder / "guard/policy.yaml").write_text(
            json.dumps(documents.policy_fields(**fields))
        )

    def rows(self, rows):
        (self.folder / "golden.jsonl").write_text("".join(json.dumps(row) + "\n" for row in rows))

    async def release(self, name, behaviour=by_prompt, **fields):
        server = await self._servers.enter_async_context(Upstream(behaviour))
        manifest = documents.release(name, server.url, **fields).manifest
        (self.folder / f"guard/{name}.yaml").write_text(as_written(manifest))
        return server

    async def both(self, candidate=by_prompt, baseline=by_prompt, **fields):
        stable = await self.release("v1", baseline, **fields)
        return stable, await self.release("v2", candidate, **fields)

    async def lastgood(self, *arguments):
        code = await asyncio.to_thread(exit_code, command_for(arguments), arguments)
        return Ran(code, *self._capsys.readouterr())

    async def gate(self, *options, dataset="golden.jsonl"):
        source = "--dataset", dataset, "--files", "guard"
        return await self.lastgood("gate", "run", "guard", "v2", *source, "--json", *options)
