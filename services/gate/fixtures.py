"""Tries each grader on answers whose grade is known, since one that cannot fail proves nothing."""

from collections.abc import Iterator

from ..core.grading.graders import Grader, Sample
from ..core.model.graders import Fixture
from ..core.protocols import json_body
from ..core.protocols.base import Reply, ToolCall


def faults(grader: Grader) -> Iterator[str]:
    kinds = dict(grader.spec.fixtures)
    if missing := [kind for kind, fixtures in kinds.items() if not fixtures]:
        yield f"{grader.name} has no {' or '.join(missing)} fixture"
    grades = set()
    for kind, fixtures in kinds.items():
        for number, fixture in enumerate(fixtures, 1):
            grades.add(passes := kind == "good" if fixture.passes is None else fixture.passes)
            which = f"its {kind} fixture {number}"
            try:
                if grader.fails(_sample(fixture)) == passes:
                    yield f"{grader.name} {'fails' if passes else 'passes'} {which}"
            except Exception as error:  # A user's own grader can raise anything.
                yield f"{grader.name} raised {type(error).__name__} on {which}"
    if not missing and len(grades) < 2:
        yield f"{grader.name} needs a fixture that passes and one that fails"


def _sample(fixture: Fixture) -> Sample:
    def reply(text: str, calls: tuple[str, ...] = ()) -> Reply:
        tools = tuple(ToolCall(name, "{}") for name in calls)
        return Reply(json_body.parse(text.encode()), text, tool_calls=tools)

    theirs = None if fixture.baseline is None else reply(fixture.baseline)
    return Sample(fixture.request.encode(), reply(fixture.answer, fixture.calls), theirs)
