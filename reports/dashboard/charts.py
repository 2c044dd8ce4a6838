"""Measurements over time, in the form that static/charts.js draws."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Hashable, Iterable
from dataclasses import dataclass
from typing import Any, NamedTuple

from .wording import day

MOST_SERIES = 6  # as many as there are colours that can be told apart


class Point(NamedTuple):
    """Only points of one `group` measure the same thing, and are joined by a line, which is called `name`."""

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
    """`left_out` counts the series that were last measured longest ago, and have no room."""

    series: list[tuple[str, list[Point]]]
    left_out: int

    @property
    def latest(self) -> Point:
        return self.series[0][1][-1]

    def to_json(self, last: int = 0) -> list[dict[str, Any]]:
        """With `last`, only that many of the newest points."""
        since = sorted(point.time for _, points in self.series for point in points)[-last:][0]
        rows = [(name, [_row(point) for point in points if point.time >= since]) for name, points in self.series]
        return [{"name": name, "points": points} for name, points in rows if points]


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
