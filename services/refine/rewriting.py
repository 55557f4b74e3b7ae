"""Asks a model for a better system prompt, and finds what is wrong with the one it gives."""

import json
from collections.abc import Mapping, Sequence

from msgspec import Struct
from msgspec.structs import replace

from ..core.model.dataset import Row
from ..core.model.manifest import Release
from ..core.model.policy import Policy
from ..core.model.report import RowResult
from ..core.redact import Redactor
from ..core.words import count
from ..datasets.audit.text import prompt_of
from .briefing import quoted, redacted, verdicts_of
from .proposals import Pass
from .writer import Writer

Failures = Sequence[tuple[Row, RowResult]]

_FAILURES = 20
_SHOWN = 1_000
"""Characters of a row's field."""

_INSTRUCTIONS = """\
You improve the system prompt of an AI service. The data holds its current prompt, and test cases \
that it failed, each with the expected and the actual result.
Find what the failures have in common, and mend the rules so that unseen cases like them pass.
Keep the prompt's purpose, its answer format and every rule that is not at fault. State general \
rules in your own words: never quote a case. Do not loosen a rule further than the failures \
call for. If earlier attempts are listed, try something else.
In `prompt`, give the whole new prompt. In `changes`, say in two sentences what you changed."""


class Rewrite(Struct, frozen=True):
    prompt: str
    changes: str


class Rewriter:
    def __init__(self, writer: Writer, policy: Policy, start: Release, rows: Sequence[Row]) -> None:
        """`rows` are those that a prompt must not copy."""
        self._writer, self._policy, self._start = writer, policy, start
        self._redactor = Redactor(policy.redact)
        # Also as they are shown, since the start of a long row is a copy too.
        shown = (replace(row, input=self._shown(prompt_of(row))) for row in rows)
        self._rows = [*rows, *(new for row, new in zip(rows, shown, strict=True) if new != row)]
        self._in_start = self._quoted(start.system_prompt or "")

    def rewrite(self, release: Release, failures: Failures, earlier: Sequence[Pass]) -> Rewrite:
        """Each attempt at one prompt sees the next failures, worst first."""
        first = len(earlier) * _FAILURES % len(failures)
        cases = [self._case(*it) for it in [*failures[first:], *failures[:first]][:_FAILURES]]
        data = verdicts_of(self._policy) | {
            "current_prompt": release.system_prompt or "",
            "failed_cases": "\n".join(json.dumps(case, ensure_ascii=False) for case in cases),
        }
        # Of a measured attempt it learns only that it was not kept.
        if attempts := [
            f"Not kept{'' if one.run else f', as {one.why}'}. {one.changes}"
            for one in earlier
            if one.result != "failed" or one.run
        ]:
            data["earlier_attempts"] = "\n".join(attempts)
        reply = self._writer.ask(_INSTRUCTIONS, data, Rewrite)
        # A proposal outlives a purge of the rows, so it holds none.
        changes = "" if self._copies(reply.changes) else self._shown(reply.changes.strip())
        return Rewrite(prompt=reply.prompt.strip() + "\n", changes=changes)

    def fault(self, prompt: str) -> str | None:
        size, before = len(prompt.strip()), len((self._start.system_prompt or "").strip())
        if not size:
            return "the prompt is empty"
        if size < before / 2:
            return f"the prompt looks cut short, at {size:,} characters against {before:,}"
        if copies := self._copies(prompt):
            return f"the prompt copies {count(len(copies), 'row')}"
        return None

    def _copies(self, text: str) -> set[str]:
        return self._quoted(text) - self._in_start

    def _quoted(self, text: str) -> set[str]:
        return {self._rows[n].id for n in quoted(self._start, {"prompt": text}, self._rows)}

    def _case(self, row: Row, result: RowResult) -> Mapping[str, str]:
        assert result.candidate
        case = {
            "input": prompt_of(row),
            "context": row.context,
            "trace": json.dumps(row.trace, ensure_ascii=False) if row.trace else None,
            "expected": " or ".join(result.expected),
            "because": row.reasoning or row.rubric,
            "actual": result.candidate.actual,
            "failed": ", ".join(it for it in result.candidate.failures if it != "reference"),
        }
        return {name: self._shown(text) for name, text in case.items() if text}

    def _shown(self, text: str) -> str:
        return redacted(self._redactor, text)[:_SHOWN]
