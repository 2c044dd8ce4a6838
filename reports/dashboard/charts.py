"""Measurements over time, in the form that static/charts.js draws."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Hashable, Iterable
from dataclasses import dataclass
from typing import Any, NamedTuple

from ..times import day

MOST_SERIES = 6  # as many as there are colours that can be told apart


class Point(NamedTuple):
    """One measurement on a chart. Points of one `group` measure the same thing, and form a line called `name`."""

    time: float
    value: float
    low: float | None = None
    high: float | None = None
    commit: str = ""
    flagged: bool = False
    group: Hashable = ""
    name: str = ""


@dataclass(frozen=True, slots=True)
class Chart:
    """Named series of points. `left_out` counts the least recently measured series, for which there is no room."""

    series: list[tuple[str, list[Point]]]
    left_out: int

    @property
    def latest(self) -> Point:
        return self.series[0][1][-1]

    def newest(self, count: int) -> Chart:
        """Returns the chart of only that many of the newest points, or of all for 0."""
        since = sorted(point.time for _, points in self.series for point in points)[-count:][0]
        series = [(name, [point for point in points if point.time >= since]) for name, points in self.series]
        return Chart([(name, points) for name, points in series if points], self.left_out)

    def to_json(self) -> list[dict[str, Any]]:
        return [{"name": name, "points": list(map(_row, points))} for name, points in self.series]


def chart_of(points: Iterable[Point]) -> Chart:
    groups: defaultdict[Hashable, list[Point]] = defaultdict(list)
    for point in sorted(points, key=lambda point: point.time):
        groups[point.group].append(point)
    newest_first = sorted(groups.values(), key=lambda group: -group[-1].time)
    series: list[tuple[str, list[Point]]] = []
    for group in newest_first[:MOST_SERIES]:
        is_taken = any(earlier[-1].name == group[-1].name for _, earlier in series)
        series.append(
            (f"{group[-1].name} (until {day(group[-1].time)})".strip() if is_taken else group[-1].name, group)
        )
    return Chart(series, len(newest_first) - len(series))


def _row(point: Point) -> list[Any]:
    figures = [None if each is None else float(f"{each:.4g}") for each in (point.value, point.low, point.high)]
    return [round(point.time, 1), *figures, point.commit[:7], int(point.flagged)]
