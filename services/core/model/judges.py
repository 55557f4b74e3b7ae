"""How a policy describes a model that grades answers, and the proof that it grades well."""

import hashlib
import json
import re
from functools import cached_property
from typing import Annotated, Self

from pydantic import AwareDatetime, BeforeValidator, Field, StringConstraints, model_validator

from ..words import suggestion
from .base import FormatVersion, Fraction, Frozen, Label, Name, Seconds, Share
from .bindings import Bindings
from .graders import Fixtures
from .manifest import Release

_Wording = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1, max_length=8_000)]
_Anchor = Annotated[Label, BeforeValidator(lambda name: str(name) if type(name) is int else name)]


class Bar(Frozen):
    """What a calibration must show before the judge may decide anything."""

    kappa: Annotated[float, Field(gt=0, le=1)] = 0.6
    order_flips: Fraction = 0.2
    length_bias: Fraction = 0.2
    repeatability: Fraction = 0.9
    critical_false_passes: Annotated[int, Field(ge=0)] = 0
    malformed: Fraction = 0.02
    labels: Annotated[int, Field(ge=10)] = 50
    max_age: Annotated[Seconds, Field(ge=1)] = 30 * 86_400


class JudgeBudget(Frozen):
    """For its calls on live pairs, over all shadow workers."""

    calls_per_minute: Annotated[float, Field(ge=1)] = 60
    spend_per_day: Annotated[float, Field(gt=0)] = 10


class JudgeSpec(Frozen):
    model: Name
    """A manifest of the same service."""
    credentials: Bindings = {}

    rubric: Annotated[dict[_Anchor, _Wording], Field(min_length=2, max_length=11)] | None = None
    """Each grade, with what earns it: numbers, or names from worst to best."""
    pass_mark: _Anchor | None = None
    """The lowest grade that passes."""
    pairwise: _Wording | None = None
    """What makes one answer better than another."""

    limit: Share = 0.05
    """On the net rise in the share of answers that fail it, or on the net share that lose."""
    failure: Label | None = None
    owner: Label | None = None
    sample: Fraction = 0.1
    """The share of live pairs that it sees."""
    budget: JudgeBudget = JudgeBudget()
    timeout: Annotated[Seconds, Field(gt=0, le=600)] = 60
    fixtures: Fixtures = Fixtures()
    bar: Bar = Bar()

    @model_validator(mode="after")
    def _is_of_one_kind(self) -> Self:
        if (self.rubric is None) == (self.pairwise is None):
            raise ValueError("give exactly one of rubric and pairwise")
        if (self.rubric is None) != (self.pass_mark is None):
            raise ValueError("`rubric` and `pass_mark`, the lowest grade that passes, go together")
        if len({grade.casefold() for grade in self.grades}) < len(self.grades):
            raise ValueError("two of the rubric's grades differ only in letter case")
        if self.pass_mark and self.pass_mark not in self.grades:
            hint = suggestion(self.pass_mark, self.grades)
            raise ValueError(f"`pass_mark` is '{self.pass_mark}', which the rubric lacks{hint}")
        if self.pass_mark and self.pass_mark == self.grades[0]:
            raise ValueError(
                f"nothing could fail, since '{self.pass_mark}' is the lowest grade; "
                "list the rubric from worst to best"
            )
        return self

    @cached_property
    def grades(self) -> tuple[str, ...]:
        """From worst to best; none if it is pairwise."""
        names = tuple(self.rubric or ())
        are_numbers = all(re.fullmatch(r"-?[0-9]+(\.[0-9]+)?", name) for name in names)
        return tuple(sorted(names, key=float)) if are_numbers else names

    def passes(self, grade: str) -> bool:
        return self.grades.index(grade) >= self.grades.index(self.pass_mark)

    @property
    def failure_type(self) -> str:
        return self.failure or "quality"

    @cached_property
    def grading_digest(self) -> str:
        """Of what decides a grade. A new limit, budget or bar outdates no calibration."""
        anchors = [(grade, (self.rubric or {})[grade]) for grade in self.grades]
        written = json.dumps([anchors, self.pass_mark, self.pairwise])
        return hashlib.sha256(written.encode()).hexdigest()


class Agreement(Frozen):
    """Between two sets of labels, over the `n` rows that have both."""

    n: int
    share: float | None
    kappa: float | None
    """Cohen's. None where all labels are the same, so that chance explains any agreement."""
    lower: float | None = None
    upper: float | None = None
    """Kappa's 95% interval."""


class Rate(Frozen):
    count: int
    of: int

    @property
    def share(self) -> float | None:
        return self.count / self.of if self.of else None


class Measures(Frozen):
    """How a judge did on labelled rows. None stands for what could not be measured."""

    labels: int
    rarest: int
    """How many of them are on the rarer side: pass or fail, or for a pair, first or second."""
    judge: Agreement
    """With the settled labels, over its readable grades. A rubric's count as pass or fail, here
    and in the other figures, since that is all that a judge decides."""
    on_grades: Agreement | None
    """The same on the exact grade, where the labels give it."""
    people: Agreement | None
    confusion: dict[str, dict[str, int]]
    """Rows by label, then by the judge's grade."""
    malformed: Rate
    """Rows on which it gave a reply that was no grade."""
    critical_false_passes: Rate
    order_flips: Rate | None
    repeated: Rate | None
    """Rows that got the same grade when asked again."""
    length_bias: float | None
    """How much more it favours long answers than the labels do."""


class CalibrationPins(Frozen):
    grading: str
    model: str | None
    """None for recorded grades, since nothing shows which model gave them."""
    prompt: str
    labels: str


class Calibration(Frozen):
    """It holds names and numbers, and no row's text."""

    version: FormatVersion = 1
    service: Name
    judge: Name
    at: AwareDatetime
    actor: str
    pins: CalibrationPins
    measures: Measures
    spent: float
    signature: str = ""


class Judge(Frozen):
    """One of a policy's judges, with all that says whether it is trusted."""

    service: Name
    name: Name
    spec: JudgeSpec
    model: Release | None
    calibration: Calibration | None
