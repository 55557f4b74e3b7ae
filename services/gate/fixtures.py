"""Tries each grader on answers whose grade is known, since one that cannot fail proves nothing."""

from collections.abc import Callable, Iterator

from ..core.grading.graders import Grader, Sample
from ..core.model.graders import Fixture, Fixtures
from ..core.protocols import json_body
from ..core.protocols.base import Reply, ToolCall


class Untried(Exception):
    """A fixture has no grade. The argument goes between the grader's name and the fixture's."""


def faults(grader: Grader) -> Iterator[str]:
    return faults_of(grader.name, grader.spec.fixtures, lambda it: grader.fails(sample_of(it)))


def faults_of(name: str, given: Fixtures, fails: Callable[[Fixture], bool]) -> Iterator[str]:
    kinds = dict(given)
    if missing := [kind for kind, fixtures in kinds.items() if not fixtures]:
        yield f"{name} has no {' or '.join(missing)} fixture"
    grades = set()
    for kind, fixtures in kinds.items():
        for number, fixture in enumerate(fixtures, 1):
            grades.add(passes := kind == "good" if fixture.passes is None else fixture.passes)
            which = f"its {kind} fixture {number}"
            try:
                if fails(fixture) == passes:
                    yield f"{name} {'fails' if passes else 'passes'} {which}"
            except Untried as why:
                yield f"{name} {why} {which}"
            except Exception as error:  # A user's own grader can raise anything.
                yield f"{name} raised {type(error).__name__} on {which}"
    if not missing and len(grades) < 2:
        yield f"{name} needs a fixture that passes and one that fails"


def sample_of(fixture: Fixture) -> Sample:
    def reply(text: str, calls: tuple[str, ...] = ()) -> Reply:
        tools = tuple(ToolCall(name, "{}") for name in calls)
        return Reply(json_body.parse(text.encode()), text, tool_calls=tools)

    theirs = None if fixture.baseline is None else reply(fixture.baseline)
    return Sample(fixture.request.encode(), reply(fixture.answer, fixture.calls), theirs)
