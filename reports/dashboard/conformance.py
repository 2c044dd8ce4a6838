"""Each target's latest score on the conformance suite, and the checks that fail."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

from ..conformance import Failures, Result, Rule, Score, failures_of
from .charts import Chart, Point, chart_of


@dataclass(frozen=True, slots=True)
class TargetResults:
    """A target's conformance results.

    `latest` is the last whole run, or the last run if none was whole, and `since` the runs of some checks after it.
    `moved` has the failures before and now, for each rule where `latest` differs from the like run before it.
    """

    latest: Result
    since: list[Result]
    moved: dict[str, tuple[int, int]]
    history: Chart
    failures: list[Failures]

    @property
    def failing(self) -> Counter[str]:
        """The checks that fail under any options, by rule."""
        return Counter(check.rule for each in self.failures for check in each.checks)

    @property
    def rules(self) -> dict[str, Score]:
        """Each rule's score in `latest`, or else in a run of some checks."""
        return {name: score for each in (*self.since, self.latest) for name, score in each.rules.items()}


@dataclass(frozen=True, slots=True)
class Conformance:
    targets: dict[str, TargetResults]
    rules: dict[str, Rule]


def conformance_of(results: Sequence[Result]) -> Conformance:
    names = sorted({result.target for result in results})
    targets = {name: _target_results([result for result in results if result.target == name]) for name in names}
    shown = {name for each in targets.values() for name in (*each.rules, *each.failing)}
    rules = {name: rule for result in results for name, rule in result.described.items()}
    return Conformance(targets, {name: rule for name, rule in rules.items() if name in shown})


def _target_results(results: list[Result]) -> TargetResults:
    whole = [result for result in results if not result.partial]
    *earlier, latest = whole or results[-1:]
    before = next((result.rules for result in reversed(earlier) if result.options == latest.options), {})
    failures = {name: (before[name].failed, score.failed) for name, score in latest.rules.items() if name in before}
    points = (
        Point(result.time, result.total.failed, group=result.options, name=result.options or "default options")
        for result in whole or [latest]
    )
    # The last of each set of options and patterns.
    since = {(each.options, *each.only): each for each in results if not whole or each.time > latest.time}
    return TargetResults(
        latest,
        [each for each in since.values() if each is not latest],
        {name: pair for name, pair in failures.items() if pair[0] != pair[1]},
        chart_of(points),
        [each for each in failures_of(results) if each.checks],
    )
