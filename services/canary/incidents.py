"""What needs no statistics: one occurrence is enough to act on."""

from collections import Counter, defaultdict

from ..core.model import evidence as cells
from ..core.model.audit import Finding
from ..core.model.evidence import Evidence
from ..core.model.policy import Policy
from ..core.model.slicing import OVERALL


def critical_findings(policy: Policy, evidence: Evidence) -> list[Finding]:
    """A row for each critical grader, and one for side effects if the candidate declared any."""
    totals = evidence.totals
    failures = {
        n: totals[cells.critical(n)] for n, spec in policy.graders.items() if spec.is_critical
    }
    if declared := totals[cells.side_effect("candidate")]:
        failures["side_effect"] = declared
    graded = evidence.coverage().compared if failures else 0
    return [
        Finding(
            check=name,
            slice=OVERALL,
            n=max(graded, failed),
            estimate=failed,
            lower=failed,
            upper=failed,
            limit=0,
            unit="count",
            result="breach" if failed else "clear" if graded else "undecided",
        )
        for name, failed in failures.items()
    ]


def baseline_acted(evidence: Evidence) -> bool:
    return evidence.totals[cells.side_effect("baseline")] > 0


def models(evidence: Evidence, since_step: int = 0) -> dict[tuple[str, str], Counter[str]]:
    """The models that upstreams say they ran, by side and by the model that was asked for."""
    seen: defaultdict[tuple[str, str], Counter[str]] = defaultdict(Counter)
    for key, n in evidence.counts.items():
        if key.slice == OVERALL and key.step >= since_step and (model := cells.model_of(key.cell)):
            side, asked, ran = model
            seen[side, asked][ran] += n
    return seen


def model_change(evidence: Evidence, since_step: int) -> str | None:
    for (side, _), ran in models(evidence, since_step).items():
        if len(ran) > 1:
            return (
                f"the {side}'s upstream has run more than one model ({', '.join(sorted(ran))}); "
                + "resume to accept that, or abort"
            )
    return None
