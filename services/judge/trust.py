"""Whether a judge may block, pass or review anything. If not, it is diagnostic only."""

from collections.abc import Iterator
from datetime import datetime

from ..core.model.judges import Bar, Calibration, JudgeSpec, Measures
from ..core.model.manifest import Release, digest
from ..core.words import count, duration, percent
from .grader import PROMPT_VERSION

RAREST_SHARE = 0.2
"""Of the bar's labels, on each side. Kappa says little about a side that has only a few."""
_CLOCK_SKEW = 300
_RECORDED = "recorded grades show neither order, repeatability nor which model gave them"


def why_untrusted(
    spec: JudgeSpec, model: Release | None, calibration: Calibration | None, now: datetime
) -> str | None:
    """A clause to follow "diagnostic only:". The signature is checked where one is taken in."""
    if not calibration:
        return "it has not been calibrated"
    missed = list(misses(spec.bar, calibration.measures))
    if not calibration.pins.model:
        return "; ".join([*missed, _RECORDED])
    return why_outdated(spec, model, calibration, now) or "; ".join(missed) or None


def standing(name: str, calibration: Calibration | None, why: str | None) -> str:
    """A sentence, given what `why_untrusted` said."""
    if why or not calibration:
        return f"judge {name} is diagnostic only: {why}"
    found = calibration.measures
    return f"judge {name} is trusted: kappa {found.judge.kappa:.2f} on {found.labels:,} labels"


def why_outdated(
    spec: JudgeSpec, model: Release | None, calibration: Calibration, now: datetime
) -> str | None:
    """Why the calibration, good or bad, says nothing of this judge as it is now."""
    pins, age = calibration.pins, (now - calibration.at).total_seconds()
    if not pins.model:
        return _RECORDED
    if not model:
        return f"its model, {spec.model}, has no manifest"
    if pins.model != digest(model):
        return f"it was calibrated with another manifest than {model.name}'s"
    if pins.grading != spec.grading_digest:
        return "its rubric or criteria have changed since it was calibrated"
    if pins.prompt != PROMPT_VERSION:
        return "it was calibrated under another version of lastgood's prompt"
    if age > spec.bar.max_age:
        allowed = duration(spec.bar.max_age)
        return f"its calibration is {duration(age)} old, and the policy allows {allowed}"
    if age < -_CLOCK_SKEW:
        return f"its calibration is dated {duration(-age)} from now"
    return None


def misses(bar: Bar, found: Measures) -> Iterator[str]:
    """Each way in which the measures fall short of the bar."""
    if (kappa := found.judge.kappa) is None or kappa < bar.kappa:
        shown = "undefined" if kappa is None else _short_of(kappa, bar.kappa)
        yield f"its kappa is {shown}, and the bar is {bar.kappa:g}"
    if found.labels < bar.labels:
        yield f"it was tried on {count(found.labels, 'label')}, and the bar is {bar.labels:,}"
    elif found.rarest < (least := round(bar.labels * RAREST_SHARE)):
        yield f"the labels' rarer side has {count(found.rarest, 'row')}, and needs {least}"
    if (found.malformed.share or 0) > bar.malformed:
        bad = f"{found.malformed.count:,} of {found.malformed.of:,}"
        yield f"its grade was malformed on {bad} rows, and the bar is {percent(bar.malformed)}"
    if (passed := found.critical_false_passes.count) > bar.critical_false_passes:
        allowed = bar.critical_false_passes
        yield f"it passed {count(passed, 'critical failure')}, and the bar is {allowed}"
    if found.order_flips and (flips := found.order_flips.share or 0) > bar.order_flips:
        most = percent(bar.order_flips)
        yield f"order flips {percent(flips)} of its grades, and the bar is {most}"
    if found.repeated and (same := found.repeated.share or 0) < bar.repeatability:
        floor = percent(bar.repeatability)
        yield f"it repeats {percent(same)} of its grades, and the bar is {floor}"
    if abs(bias := found.length_bias or 0) > bar.length_bias:
        side = "long" if bias > 0 else "short"
        yield f"it favours {side} answers by {abs(bias):.2f}, and the bar is {bar.length_bias:g}"


def _short_of(value: float, bar: float) -> str:
    """To two places, unless that would read as the bar itself."""
    return f"{value:.2f}" if round(value, 2) < bar else f"{value:.4f}"
