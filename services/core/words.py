"""Numbers and names as they read in messages."""

import difflib
from collections.abc import Iterable


def percent(share: float) -> str:
    return f"{share:.0%}" if abs(share) >= 0.095 else f"{100 * round(share, 4) + 0:.2g}%"


def figure(value: float | None, unit: str) -> str:
    """A check's figure, which is a share, a ratio, a count or a monitor's value."""
    if value is None:
        return "unknown"
    if unit == "share":
        return percent(value)
    return {"ratio": "{:.3g}x", "value": "{:.6g}"}.get(unit, "{:,.0f}").format(value)


def limit(value: float, unit: str, *, is_floor: bool) -> str:
    return "at least " * is_floor + figure(value, unit)


def duration(seconds: float) -> str:
    for size, unit in ((86_400, "d"), (3_600, "h"), (60, "min")):
        if seconds >= 2 * size:
            return f"{seconds / size:.0f} {unit}"
    return f"{seconds:.0f} s" if seconds >= 1 else f"{seconds * 1000:.0f} ms"


def count(n: int, noun: str) -> str:
    return f"{n:,} {noun}" if n == 1 else f"{n:,} {noun}s"


def suggestion(word: str, known: Iterable[str]) -> str:
    """A clause to append to a message about an unknown name, or nothing."""
    close = difflib.get_close_matches(word.lower(), list(known), n=1)
    return f"; did you mean '{close[0]}'?" if close else ""


def where(slice_name: str) -> str:
    return f"in {slice_name}" if "=" in slice_name else "overall"


def roughly(n: float) -> int:
    """To two figures."""
    return max(round(float(f"{n:.2g}")), 1)
