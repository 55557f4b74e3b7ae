"""Shows a row and its answers without saying which release gave which."""

import hashlib

import msgspec
from msgspec import Struct

from ..core.model.dataset import Row, Severity
from ..core.model.report import ERROR, Outcome, RowResult
from ..core.protocols import apis
from ..gate.cases import route_of
from ..gate.formats.privacy import WITHHELD
from ..gate.runs import Attempt
from ..gate.setup import BASELINE, CANDIDATE, Subject
from ..review.blind import without_names

_SHOWN = 4_000
"""Characters of each text."""


class Shown(Struct, frozen=True, gc=False):
    verdict: str | None
    text: str
    failures: tuple[str, ...]


class Reading(Struct, frozen=True, gc=False):
    """What a model made of a case."""

    failure: str
    suspects: str | None = None


class Case(Struct, omit_defaults=True, gc=False):
    """Nothing in it says which release gave which answer, or whether it is a loss or a win."""

    row: str
    severity: Severity
    slices: tuple[str, ...]
    prompt: str
    expected: tuple[str, ...]
    answers: dict[str, Shown]
    """A and B, or only A in a run with no baseline."""
    context: str | None = None
    rubric: str | None = None
    twin: str | None = None
    """The near-duplicate row that its reference conflicts with."""
    is_withheld: bool = False
    model_labelled: Reading | None = None


class Blinder:
    def __init__(self, subject: Subject, seed: str) -> None:
        self._subject, self._seed, self._api = subject, seed, route_of(subject)[2]
        manifests = [release.manifest for release in subject.releases.values()]
        self._names = frozenset(
            name
            for it in manifests
            for name in (
                it.release,
                it.origin and it.origin.release,
                it.request.set.get("model"),
                *it.pins.values(),
            )
            if isinstance(name, str)
        )

    def draw(self, purpose: str, row: str) -> bytes:
        """A row's lot. It depends on no other row, so a larger sample holds the smaller."""
        return hashlib.sha256(f"{self._seed}\0{purpose}\0{row}".encode()).digest()

    def order(self, result: RowResult) -> dict[str, int]:
        """The side behind each letter."""
        sides = [side for side, outcome in _sides(result).items() if outcome]
        return dict(zip("AB", sides[:: self.draw("order", result.id)[0] % 2 or -1], strict=False))

    def case(self, result: RowResult, row: Row, attempts: list[Attempt]) -> Case:
        has_verdicts = bool(self._subject.policy.verdicts)
        texts = dict.fromkeys(_sides(result), WITHHELD) if row.is_secret else self._texts(attempts)
        answers = {
            letter: Shown(
                outcome.actual if has_verdicts or outcome.actual == ERROR else None,
                texts[side],
                outcome.failures,
            )
            for letter, side in self.order(result).items()
            if (outcome := _sides(result)[side])
        }
        if row.is_secret:
            expected = result.expected if has_verdicts else (WITHHELD,)
            return Case(row.id, row.severity, (), WITHHELD, expected, answers, is_withheld=True)
        trace = msgspec.json.encode(row.trace).decode() if row.trace else None
        context = _cut("\n".join(filter(None, (row.context, trace)))) or None
        return Case(
            row.id,
            row.severity,
            result.slices,
            _cut(row.input_text),
            result.expected,
            answers,
            context,
            row.rubric and _cut(row.rubric),
        )

    def _texts(self, attempts: list[Attempt]) -> dict[int, str]:
        """What each side said: the distinct answers of its trials."""
        said: dict[int, list[str]] = {BASELINE: [], CANDIDATE: []}
        names = set(self._names)
        for attempt in attempts:
            # The body of an error is left out: it speaks of the server, and so gives it away.
            if reply := apis.read(self._api, attempt.answer):
                names.update(filter(None, [reply.model]))
                for one in (reply, *reply.alternatives):
                    calls = (f"calls {call.name}({call.arguments})" for call in one.tool_calls)
                    said[attempt.side].append("\n".join(filter(None, (one.text, *calls))))
        return {
            side: _cut("\n-- or --\n".join(dict.fromkeys(without_names(t, names) for t in texts)))
            for side, texts in said.items()
        }


def _sides(result: RowResult) -> dict[int, Outcome | None]:
    return {BASELINE: result.baseline, CANDIDATE: result.candidate}


def _cut(text: str) -> str:
    return text if len(text) <= _SHOWN else f"{text[:_SHOWN]}… ({len(text):,} characters)"
