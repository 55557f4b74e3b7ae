"""The deterministic graders. Each says whether one answer passes, wherever it came from."""

import unicodedata
from collections.abc import Callable
from functools import cached_property
from importlib.metadata import entry_points
from typing import Any

import jsonpath_rfc9535

from ..errors import BadInput
from ..model.base import compile_pattern, compile_schema
from ..model.graders import GraderSpec
from ..model.manifest import Release
from ..protocols import json_body
from ..protocols.base import Reply
from .lookup import locator

ENTRY_POINTS = "lastgood.graders"


class Sample:
    """What a grader is shown, a user's own included."""

    def __init__(self, request_body: bytes, reply: Reply, reference: Reply | None = None) -> None:
        self._request_body = request_body
        self.reply = reply
        self.reference = reference

    @cached_property
    def request(self) -> Any:
        """As the client sent it; None if it was not JSON, or was too large to mirror."""
        return json_body.parse(self._request_body)


class Grader:
    def __init__(self, name: str, spec: GraderSpec, release: Release) -> None:
        """Raises BadInput if the release or this machine lacks something that the spec names."""
        self.name, self.spec, self.release = name, spec, release
        self._locate = locator(spec.path) if spec.path else None
        try:
            self._passes = _KINDS[spec.kind](self)
        except ValueError as error:
            raise BadInput(f"the grader '{name}' cannot run: {error}") from None

    def fails(self, sample: Sample) -> bool:
        reply = sample.reply
        if self.spec.kind not in ("tools", "forbidden", "python"):
            # A turn that only calls tools has no text to judge, and one refusal is no incident.
            if reply.tool_calls and not reply.text.strip():
                return False
            if reply.refused and self.spec.is_critical:
                return False
        return not self._passes(sample)

    def value(self, reply: Reply) -> Any:
        return self._locate(reply) if self._locate else reply.text

    def text(self, reply: Reply) -> str:
        return json_body.all_text(self.value(reply))


Test = Callable[[Sample], bool]


def _json_schema(grader: Grader) -> Test:
    schema = grader.spec.json_schema
    validator = compile_schema(
        grader.release.schema_named(schema) if isinstance(schema, str) else schema
    )

    def passes(sample: Sample) -> bool:
        value = grader.value(sample.reply)
        document = value if grader.spec.path else json_body.parse(value.encode())
        return document is not None and bool(validator.is_valid(document))

    return passes


def _labels(grader: Grader) -> Test:
    allowed = {label.casefold() for label in grader.spec.labels or ()}
    return lambda sample: grader.text(sample.reply).strip().casefold() in allowed


def _match(grader: Grader) -> Test:
    fold = normalised if grader.spec.match == "normalised" else str

    def passes(sample: Sample) -> bool:
        expected = grader.spec.reference
        if expected is None and sample.reference:
            expected = grader.text(sample.reference)
        return expected is None or fold(grader.text(sample.reply)) == fold(expected)

    return passes


def _required(grader: Grader) -> Test:
    pattern = compile_pattern(grader.spec.required or "")
    return lambda sample: pattern.search(_as_read(grader, sample.reply)) is not None


def _forbidden(grader: Grader) -> Test:
    pattern = compile_pattern(grader.spec.forbidden or "")

    def passes(sample: Sample) -> bool:
        calls = () if grader.spec.path else sample.reply.tool_calls
        texts = _as_read(grader, sample.reply), *(_unescaped(call.arguments) for call in calls)
        return not any(map(pattern.search, texts))

    return passes


def _length(grader: Grader) -> Test:
    bounds = grader.spec.length
    assert bounds
    return lambda sample: bounds.min <= (n := len(grader.text(sample.reply))) <= (bounds.max or n)


def _tools(grader: Grader) -> Test:
    allowed = set(grader.spec.tools or ())
    return lambda sample: all(call.name in allowed for call in sample.reply.tool_calls)


def _quotes(grader: Grader) -> Test:
    quotes = jsonpath_rfc9535.compile(grader.spec.quotes or "")
    context = jsonpath_rfc9535.compile(grader.spec.context or "$")

    def passes(sample: Sample) -> bool:
        if sample.request is None:
            return True
        source = _spaced(json_body.all_text(context.find(sample.request).values()))
        answer = json_body.parse(sample.reply.text.encode())
        found = [q for value in quotes.find(answer).values() for q in json_body.leaves(value)]
        return bool(found) and all(quote.strip() and _spaced(quote) in source for quote in found)

    return passes


def _python(grader: Grader) -> Test:
    installed = entry_points(group=ENTRY_POINTS, name=grader.spec.python or "")
    if not installed:
        raise ValueError(f"no package installs '{grader.spec.python}' under {ENTRY_POINTS}")
    try:
        function = next(iter(installed)).load()
    except Exception as error:
        raise ValueError(f"'{grader.spec.python}' cannot be loaded: {error!r}") from None

    def passes(sample: Sample) -> bool:
        if not isinstance(result := function(sample), bool):
            raise TypeError("a grader must return True or False")
        return result

    return passes


_KINDS: dict[str, Callable[[Grader], Test]] = {
    "json_schema": _json_schema,
    "labels": _labels,
    "match": _match,
    "required": _required,
    "forbidden": _forbidden,
    "length": _length,
    "tools": _tools,
    "quotes": _quotes,
    "python": _python,
}


def normalised(text: str) -> str:
    """Ignores letter case, character width, spacing and a closing full stop."""
    return _spaced(unicodedata.normalize("NFKC", text).casefold()).rstrip(".!。")


def _spaced(text: str) -> str:
    return " ".join(text.split())


def _as_read(grader: Grader, reply: Reply) -> str:
    return _unescaped(grader.text(reply))


def _unescaped(text: str) -> str:
    """JSON may spell any character as an escape, which a pattern would miss."""
    document = json_body.parse(text.encode()) if "\\" in text else None
    return text if document is None else f"{text}\n{json_body.all_text(document)}"
