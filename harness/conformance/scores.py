"""Adds marks up, by target and by rule."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import asdict, dataclass
from typing import Any

from ...generators.conformance import RULES
from ..targets.outcomes import Outcome
from .suite import Mark


@dataclass(frozen=True)
class Score:
    """Counts of checks."""

    agreed: int
    failed: int
    unsupported: int
    unjudged: int

    @staticmethod
    def of(marks: Iterable[Mark]) -> Score:
        outcomes = [mark.outcome for mark in marks]
        failed = sum(outcome.failed for outcome in outcomes)
        return Score(
            outcomes.count(Outcome.AGREED),
            failed,
            outcomes.count(Outcome.UNSUPPORTED),
            outcomes.count(Outcome.UNJUDGED),
        )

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
    """A run's marks. `only` has the patterns that chose the checks, and is empty for the whole suite."""

    marks: Sequence[Mark]
    targets: Sequence[str]
    only: Sequence[str] = ()

    @property
    def rules(self) -> list[str]:
        marked = {mark.rule for mark in self.marks}
        return [rule for rule in RULES if rule in marked]

    def by_target(self, rules: Iterable[str] = RULES) -> dict[str, Score]:
        wanted = set(rules)
        marks = [mark for mark in self.marks if mark.rule in wanted]
        return {target: Score.of(mark for mark in marks if mark.target == target) for target in self.targets}

    def by_standing(self, pinned: bool) -> dict[str, Score]:
        return self.by_target(name for name, rule in RULES.items() if rule.pinned == pinned)

    def to_json(self) -> dict[str, Any]:
        pinned, opened = self.by_standing(True), self.by_standing(False)
        return {
            "checks": len({mark.check for mark in self.marks}),
            "comparisons": sum(mark.comparisons for mark in self.marks),
            "unjudged_inputs": sum(mark.unjudged_inputs for mark in self.marks),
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
                {key: getattr(mark, key) for key in ("check", "rule", "target", "known")}
                | {"kind": mark.outcome.value, "cause": mark.detail.partition("\n")[0]}
                for mark in self.marks
                if mark.outcome.failed
            ],
        }
