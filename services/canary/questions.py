"""Whether the flips behind a verdict breach are harmful, as far as review has shown.

Harm is the rate of flips times the share of them that reviewers gave to the baseline. Each of the
two is bounded with half of the error allowed, so the bound on their product holds.
"""

from collections import Counter
from typing import NamedTuple

from ..core.model.audit import Finding, Result
from ..core.model.evidence import Evidence, Pair
from ..core.model.flips import is_flip
from ..core.model.policy import Policy
from ..core.model.review import Count, subject
from ..core.stats import shares
from ..core.words import count, percent, roughly, where


class Question(NamedTuple):
    flips: Finding
    harm: Finding
    level: float
    """The rate of flips up to which `harm.upper` holds. Once clear, it is the check's limit."""
    more: int | None
    """How many more reviews would clear it if they go on as they have; None if no number would."""

    @property
    def subject(self) -> str:
        return subject(self.flips.check, self.flips.slice)

    @property
    def is_breached(self) -> bool:
        return self.flips.result == "breach"

    @property
    def needs(self) -> str:
        return f"about {count(roughly(self.more), 'more review')}" if self.more else "more reviews"

    @property
    def asks(self) -> str:
        flips = self.flips
        return (
            f"{flips.check} {where(flips.slice)} is {percent(flips.estimate or 0)}, limit "
            f"{percent(flips.limit)}, and needs {self.needs}"
        )


def question(policy: Policy, evidence: Evidence, flips: Finding, tests: int) -> Question:
    """`tests` is how many share the budget for false rollbacks."""
    said = evidence.reviews.get(subject(flips.check, flips.slice), Count())
    flipped, samples = _flips(policy, evidence, flips)
    alpha, limit = policy.false_promotions / 2, flips.limit
    # All flips, and not the check's net figure: the baseline's own noise may be the harmless part.
    rate = max(flipped / max(samples, 1), flips.estimate or 0)
    # With room to spare, since each later stage must show that it stays under this.
    level = min(max(shares.at_most(flipped, samples, alpha), 1.25 * rate + limit / 2), 1)
    # Reviews are of all flips so far. After a late rise, all the harm may be in the late ones.
    rose = (flips.estimate or 0) > flipped / max(samples, 1)
    dilution = max(flipped / max(rate * flips.n, 1), 1) if rose else 1

    def upper(dealt: int, doubted: float) -> float:
        return level * min(dilution * shares.at_most(round(doubted), dealt, alpha), 1)

    # One that was dealt and not answered counts against either claim, so skipping gains nothing.
    doubted = said.dealt - said.harmless
    due = said.dealt + said.behind
    lower = (flips.lower or 0) * shares.at_least(said.harmful, due, policy.false_rollbacks / tests)
    highest = upper(due, due - said.harmless)
    result: Result = "breach" if lower > limit else "clear" if highest <= limit else "undecided"
    answered = said.harmful + said.harmless
    share = said.harmful / answered if answered else 0
    most = policy.review.per_slice if policy.review else 0
    enough = (
        n
        for n in range(max(said.behind, 5), most + 1, 5)
        if upper(said.dealt + n, doubted + share * n) <= limit
    )
    harm = Finding(
        check=f"harmful {flips.check}",
        slice=flips.slice,
        n=answered,
        estimate=round(rate * share, 4) if answered else None,
        lower=round(max(lower, 0), 4),
        upper=round(highest, 4),
        limit=limit,
        result=result,
    )
    return Question(flips, harm, round(level, 4), next(enough, None))


def _flips(policy: Policy, evidence: Evidence, finding: Finding) -> tuple[int, int]:
    moves: Counter[bool | None] = Counter()
    for key, n in evidence.in_slice(finding.slice):
        if pair := Pair.of(key.cell):
            moves[is_flip(finding.check, pair, policy.mildest_enforcing)] += n
    return moves[True], moves[True] + moves[False]
