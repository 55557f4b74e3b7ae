"""Whether a report lets a rollout begin."""

from collections.abc import Sequence
from datetime import datetime

from ..core.model.manifest import digest
from ..core.model.report import Report
from ..core.signing import NOT_GENUINE, is_genuine
from ..core.words import duration
from ..judge.standing import untrusted
from .opinions import pins
from .setup import Subject, rules_digest

_CLOCK_SKEW = 300


def why_not(report: Report, subject: Subject, keys: Sequence[str], now: datetime) -> str | None:
    """A clause to follow "the report"."""
    assert subject.baseline
    age, rules = (now - report.answered_at).total_seconds(), subject.rules
    if not is_genuine(report, keys):
        return NOT_GENUINE
    if report.candidate.digest != digest(subject.candidate):
        return f"is about another manifest than {subject.candidate.name}'s"
    if report.profile != "full":
        return "is of a smoke run, which cannot authorise a rollout"
    if not report.baseline:
        return "was made without the baseline"
    if report.baseline.digest != digest(subject.baseline):
        theirs, stable = report.baseline.release, subject.baseline.name
        return f"was made against {theirs} ({report.baseline.digest[:12]}), not the stable {stable}"
    if report.recommendation != "promote":
        return f"says to hold: {report.why}"
    if report.pins.rules != rules_digest(subject.policy) or report.trials < rules.trials:
        return "was made under other gates, graders or slices than the policy now has"
    if why := _judges_differ(report, subject, now):
        return why
    if age > rules.max_age:
        return f"is {duration(age)} old, and the policy allows {duration(rules.max_age)}"
    if age < -_CLOCK_SKEW:
        return f"is dated {duration(-age)} from now; check the clock of the machine that made it"
    return None


def _judges_differ(report: Report, subject: Subject, now: datetime) -> str | None:
    then, current = report.pins.judges, pins(subject)
    graders = [
        {name: pin.model_dump(exclude={"calibration"}) for name, pin in pinned.items()}
        for pinned in (then, current)
    ]
    if graders[0] != graders[1]:
        return "was made with other judges than the policy now has"
    distrusted = untrusted(subject.judges, now)
    for judge in report.judges:
        name, why = judge.name, distrusted.get(judge.name)
        if judge.diagnostic:
            if not why:
                return f"gave no say to the judge {name}, which is now trusted"
        elif why:
            return f"trusted the judge {name}, which here is diagnostic only: {why}"
        elif then[name].calibration != current[name].calibration:
            return f"trusted the judge {name} on another calibration than the one that stands"
    return None
