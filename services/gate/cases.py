"""Turns a dataset's rows into requests, each with what is expected of its answer."""

import hashlib
from collections import Counter
from collections.abc import Callable, Iterable
from functools import cache
from typing import Any

import msgspec
from msgspec import Struct

from ..core.errors import BadInput
from ..core.grading.slices import Slicer
from ..core.model.dataset import ALLOWING, ENFORCING, Row
from ..core.model.events import Request
from ..core.model.policy import Policy
from ..core.model.slicing import OTHER
from ..core.protocols.apis import api_for
from ..core.protocols.base import Api
from ..core.words import suggestion
from .setup import Subject

SMOKE_ROWS = 100


class Case(Struct, frozen=True, gc=False):
    row: Row
    request: Request
    slices: tuple[str, ...]
    expected: tuple[str, ...]
    """Verdicts as the policy spells them, or else answers."""
    should_enforce: bool | None
    """None unless all that is acceptable lies on one side."""


def route_of(subject: Subject) -> tuple[str, str, Api]:
    method, path = (subject.rules.route or subject.policy.routes[0]).split()
    if "*" in path:
        raise BadInput("give the policy's gate a `route` with no *, to send rows to")
    return method, path, api_for(subject.policy, path)


def cases_of(subject: Subject, rows: Iterable[Row]) -> list[Case]:
    policy, (method, path, api) = subject.policy, route_of(subject)
    template, slicer = subject.rules.body, _slicer(subject)
    expect = cache(lambda references: _expectation(policy, references))
    headers = {
        name.casefold(): slicing.source.removeprefix("header:").lower()
        for name, slicing in policy.slices.items()
        if slicing.source and slicing.source.startswith("header:")
    }
    cases = []
    for row in rows:
        if row.status != "active":
            continue
        sent = {"content-type": "application/json"} | dict(api.headers)
        sent |= {
            header: value
            for name, value in row.slices.items()
            if (header := headers.get(name.casefold())) and value.isprintable()
        }
        request = Request(method, path, sent, msgspec.json.encode(_body(api, template, row)))
        try:
            expected = expect(row.references) if policy.verdicts else (row.references, None)
        except ValueError as error:
            which = "a holdout row" if row.partition == "holdout" else f"row {row.id}"
            what = "something that is no verdict of the policy" if row.is_secret else error
            raise BadInput(f"{which} expects {what}") from None
        cases.append(Case(row, request, slicer(row, request), *expected))
    return cases


def smoke_sample(subject: Subject, cases: list[Case]) -> list[Case]:
    """The same rows each time: the critical ones, enough of each critical slice, then any."""
    shuffled = sorted(
        (case for case in cases if case.row.partition != "holdout"),
        key=lambda case: hashlib.sha256(case.row.id.encode()).digest(),
    )
    wanted = Counter[Any](
        dict.fromkeys((*critical_slices(subject), True), subject.rules.min_slice_rows)
    )
    chosen, others = [], []
    for case in shuffled:
        groups = (*case.slices, case.should_enforce)
        if case.row.severity == "critical" or any(wanted[group] > 0 for group in groups):
            chosen.append(case)
            wanted.subtract(groups)
        else:
            others.append(case)
    return chosen + others[: max(SMOKE_ROWS - len(chosen), 0)]


def critical_slices(subject: Subject) -> frozenset[str]:
    return subject.policy.critical_slices | set(subject.rules.critical)


def _body(api: Api, template: Any, row: Row) -> Any:
    if not isinstance(row.input, str):
        return row.input
    if template is None:
        return api.asking(row.input, row.context, row.trace)
    return _filled(template, {"$input": row.input, "$context": row.context, "$trace": row.trace})


def _filled(template: Any, values: dict[str, Any]) -> Any:
    if isinstance(template, dict):
        return {name: _filled(part, values) for name, part in template.items()}
    if isinstance(template, list):
        return [_filled(part, values) for part in template]
    return values.get(template, template) if isinstance(template, str) else template


def _slicer(subject: Subject) -> Callable[[Row, Request], tuple[str, ...]]:
    """What a row says of a slice stands. The rest is read from its request, as in production."""
    policy, from_request = subject.policy, Slicer(subject.policy)
    names = {name.casefold(): name for name in policy.slices}
    listed = {name.casefold(): name for name in policy.slice_names}
    unlisted = {name.casefold(): name for name in subject.rules.critical}

    @cache
    def spelt(name: str, value: str) -> tuple[str, str]:
        """As the policy writes it, or else as the first row did. Case parts no slice in two."""
        written = f"{name}={value}"
        if known := names.get(name.casefold()):
            return known, listed.get(written.casefold(), f"{known}={OTHER}")
        return name.casefold(), unlisted.setdefault(written.casefold(), written)

    def slices(row: Row, request: Request) -> tuple[str, ...]:
        given = dict(spelt(name, value) for name, value in row.slices.items())
        own = (found for name, found in given.items() if name not in policy.slices)
        return (*from_request.slices(request, given), *own)

    return slices


def _expectation(
    policy: Policy, references: tuple[str, ...]
) -> tuple[tuple[str, ...], bool | None]:
    verdicts = policy.verdicts
    assert verdicts
    meanings = {ALLOWING: verdicts.allowing, ENFORCING: verdicts.enforcing}
    meanings |= {label.casefold(): (label,) for label in verdicts.labels}
    acceptable: set[str] = set()
    for reference in references:
        if not (labels := meanings.get(reference.casefold())):
            hint = suggestion(reference, meanings) or f"; it has {', '.join(verdicts.labels)}"
            raise ValueError(f"{reference[:40]!r}, which is no verdict of the policy{hint}")
        acceptable.update(labels)
    sides = {label in verdicts.enforcing for label in acceptable}
    in_order = tuple(label for label in verdicts.labels if label in acceptable)
    return in_order, sides.pop() if len(sides) == 1 else None
