"""Adds up the checks' results, by target and by rule."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import asdict, dataclass
from typing import Any

from ...generators.conformance import RULES
from .suite import CheckResult


@dataclass(frozen=True)
class Score:
    """Counts of checks."""

    agreed: int = 0
    failed: int = 0
    unsupported: int = 0
    unjudged: int = 0

    @staticmethod
    def of(results: Iterable[CheckResult]) -> Score:
        return Score(**Counter(result.outcome.column for result in results))

    @property
    def judged(self) -> int:
        return self.agreed + self.failed

    def to_json(self) -> dict[str, Any]:
        return asdict(self) | {"score": self.agreed / self.judged if self.judged else None}

    def __str__(self) -> str:
        left = [f"{count} {word}" for word, count in asdict(self).items() if count and word.startswith("un")]
        return f"{self.agreed}/{self.judged}" + (f" ({', '.join(left)})" if left else "")


@dataclass(frozen=True)
class Scorecard:
    """A run's results. `only` has the patterns that chose the checks, and is empty for the whole suite."""

    results: Sequence[CheckResult]
    targets: Sequence[str]
    only: Sequence[str] = ()

    @property
    def rules(self) -> list[str]:
        present = {result.rule for result in self.results}
        return [rule for rule in RULES if rule in present]

    def by_target(self, rules: Iterable[str] = RULES) -> dict[str, Score]:
        wanted = set(rules)
        results = [result for result in self.results if result.rule in wanted]
        return {target: Score.of(result for result in results if result.target == target) for target in self.targets}

    def by_standing(self, pinned: bool) -> dict[str, Score]:
        return self.by_target(name for name, rule in RULES.items() if rule.pinned == pinned)

    def to_json(self) -> dict[str, Any]:
        pinned, opened = self.by_standing(True), self.by_standing(False)
        return {
            "checks": len({result.check for result in self.results}),
            "comparisons": sum(result.comparisons for result in self.results),
            "unjudged_inputs": sum(result.unjudged_inputs for result in self.results),
            "targets": {
                name: score.to_json() | {"pinned": pinned[name].to_json(), "open": opened[name].to_json()}
                for name, score in self.by_target().items()
            },
            "rules": {
                rule: {
                    "pinned": RULES[rule].pinned,
                    "covers": RULES[rule].covers,
                    "targets": {name: score.to_json() for name, score in self.by_target([rule]).items()},
                }
                for rule in self.rules
            },
            "only": list(self.only),
            "failed_checks": [
                {key: getattr(result, key) for key in ("check", "rule", "target", "known")}
                | {"kind": result.outcome.value, "cause": result.detail.partition("\n")[0]}
                for result in self.results
                if result.outcome.failed
            ],
        }
