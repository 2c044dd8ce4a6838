"""Each target's latest score on the conformance suite, and how it has moved."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

from ..markdown import flags
from ..store import Record
from .charts import Chart, Point, chart_of
from .wording import moment


class Score(NamedTuple):
    agreed: int
    failed: int
    unsupported: int
    unjudged: int

    @property
    def judged(self) -> int:
        return self.agreed + self.failed


class Rule(NamedTuple):
    pinned: bool
    covers: str


@dataclass(frozen=True, slots=True)
class Result:
    """One target in one run. A `partial` run had only some checks. `options` are those that were set."""

    time: float
    partial: bool
    options: str
    total: Score
    pinned: Score
    open: Score
    rules: dict[str, Score]


@dataclass(frozen=True, slots=True)
class Standing:
    """`moved` has the failures before and now, for each rule where they differ from the last like run."""

    latest: Result
    moved: dict[str, tuple[int, int]]
    failures: Chart

    @property
    def is_worse(self) -> bool:
        return any(now > before for before, now in self.moved.values())


@dataclass(frozen=True, slots=True)
class Conformance:
    targets: dict[str, Standing]
    rules: dict[str, Rule]


def conformance_of(records: Iterable[Record], warnings: list[str]) -> Conformance:
    results: defaultdict[str, list[Result]] = defaultdict(list)
    rules: dict[str, Rule] = {}
    for record in records:
        try:
            scored = {target: _result(record, target) for target in record.body["targets"]}
            rules |= {name: Rule(rule["pinned"], rule["covers"]) for name, rule in record.body["rules"].items()}
        except (KeyError, TypeError, ValueError, AttributeError):
            warnings.append(f"The conformance run of {moment(record.time)} cannot be read. It is left out.")
            continue
        for target, result in scored.items():
            results[target].append(result)
    targets = {target: _standing(own) for target, own in sorted(results.items())}
    shown = {name for standing in targets.values() for name in standing.latest.rules}
    return Conformance(targets, {name: rule for name, rule in rules.items() if name in shown})


def _result(record: Record, target: str) -> Result:
    body = record.body
    total, settings = body["targets"][target], body.get("settings", {}).get(target, {})
    return Result(
        record.time,
        bool(body.get("partial")),
        " ".join(flags(settings)),
        *map(_score, (total, total["pinned"], total["open"])),
        rules={name: _score(rule["targets"][target]) for name, rule in body["rules"].items()},
    )


def _score(counts: Mapping[str, Any]) -> Score:
    return Score(*(int(counts[name]) for name in Score._fields))


def _standing(results: list[Result]) -> Standing:
    """A run of a few checks stands in only until there is a whole one."""
    whole = [result for result in results if not result.partial]
    *earlier, latest = whole or results[-1:]
    before = next((result.rules for result in reversed(earlier) if result.options == latest.options), {})
    failures = {name: (before[name].failed, score.failed) for name, score in latest.rules.items() if name in before}
    points = (
        Point(result.time, result.total.failed, group=result.options, name=result.options or "default options")
        for result in whole or [latest]
    )
    return Standing(latest, {name: pair for name, pair in failures.items() if pair[0] != pair[1]}, chart_of(points))
