"""Each check's estimate and interval against its limit over time, as shapes for an SVG."""

from collections import defaultdict
from collections.abc import Iterable
from typing import NamedTuple

from ...core.model.audit import Finding
from ...core.store.trends import Moment, Point
from ...ops.report import Overview

_WIDTH, _HEIGHT = 300, 100


class Chart(NamedTuple):
    finding: Finding
    seconds: float
    band: str
    line: str
    limit: str


def of_slice(seen: Overview, name: str) -> list[Chart]:
    """Worst first. Each ends at what status says now."""
    if not seen.at:
        return []
    rows = [row for row in seen.status.checks if row.slice == name and row.unit != "count"]
    began = seen.at.rollout.started.timestamp()
    latest = seen.trend[-1].at if seen.trend else began
    end = seen.at.now.timestamp() if seen.state.running else latest + 1
    series: defaultdict[str, list[tuple[float, Point]]] = defaultdict(list)
    for moment in (*seen.trend, Moment.of(end, rows)):
        for point in moment.points:
            if point.slice == name:
                series[point.title].append((moment.at - began, point))
    rows.sort(key=lambda row: row.result != "breach")
    return [_chart(row, series[row.title], max(end - began, 1)) for row in rows]


def _chart(finding: Finding, series: list[tuple[float, Point]], seconds: float) -> Chart:
    # The first few samples swing wildly, so the scale is set by the later half.
    values = [point.estimate for _, point in series[len(series) // 2 :]]
    rest = 1 if finding.unit == "ratio" else 0
    reach = abs(finding.limit - rest) or 1
    top = max([max(finding.limit, rest) + reach, *(value * 1.15 for value in values)])
    bottom = min([min(finding.limit, rest) - reach / 2, *values])
    if len(series) == 1:
        series = [(max(series[0][0] - seconds / 25, 0), series[0][1]), *series]

    def shape(points: Iterable[tuple[float, float]]) -> str:
        drops = ((at, top - min(max(value, bottom), top)) for at, value in points)
        across, down = _WIDTH / seconds, _HEIGHT / (top - bottom)
        return " ".join(f"{at * across:.1f},{drop * down:.1f}" for at, drop in drops)

    uppers = [(at, top if point.upper is None else point.upper) for at, point in series]
    lowers = [(at, bottom if point.lower is None else point.lower) for at, point in series]
    limits = [
        (0.0, series[0][1].limit if series else finding.limit),
        *((at, p.limit) for at, p in series),
    ]
    return Chart(
        finding,
        seconds,
        band=shape([*uppers, *reversed(lowers)]),
        line=shape((at, point.estimate) for at, point in series),
        limit=shape([*limits, (seconds, finding.limit)]),
    )
