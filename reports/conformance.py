"""The stored runs of the conformance suite, and which checks fail after them."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from fnmatch import fnmatchcase
from itertools import groupby
from operator import attrgetter
from typing import Any, NamedTuple

from .decoding import RecordError, decode
from .markdown import flags
from .store import Record
from .store.runs import arrival_of
from .times import moment


@dataclass(frozen=True, slots=True)
class Score:
    agreed: int
    failed: int
    unsupported: int
    unjudged: int

    @property
    def judged(self) -> int:
        return self.agreed + self.failed


@dataclass(frozen=True, slots=True)
class Total(Score):
    """A target's score on all rules, on those that are pinned, and on the others."""

    pinned: Score
    open: Score


@dataclass(frozen=True, slots=True)
class Rule:
    pinned: bool
    covers: str
    targets: dict[str, Score]


@dataclass(frozen=True, slots=True)
class FailedCheck:
    """A failing check; `check` is empty if the record only counts failures. `known` is the id of its known fault.

    `seen` is the time of the last run in which it failed, and `since` the arrival of the first of those in a row.
    """

    rule: str
    target: str
    seen: float = 0
    since: float = 0
    check: str = ""
    kind: str = ""
    cause: str = ""
    known: str = ""


@dataclass(frozen=True, slots=True)
class _Stored:
    """The body of a record. An old one has no `failed_checks`, and only counts the failures of each rule."""

    targets: dict[str, Total]
    rules: dict[str, Rule]
    failed_checks: list[FailedCheck] | None = None
    settings: dict[str, dict[str, Any]] = field(default_factory=dict)
    partial: bool = False
    only: list[str] = field(default_factory=list)


@dataclass(frozen=True, slots=True)
class Result:
    """One target in one run. A `partial` run had the checks that match `only`. `options` are those that were set."""

    target: str
    options: str
    time: float
    arrived: float
    partial: bool
    only: list[str]
    total: Total
    rules: dict[str, Score]
    described: dict[str, Rule]
    failures: list[FailedCheck]

    def ran(self, failure: FailedCheck) -> bool:
        name = failure.check or failure.rule
        return not self.partial or any(fnmatchcase(name, each) or fnmatchcase(name, f"{each}/*") for each in self.only)


class Move(NamedTuple):
    """A change in the number of a rule's checks that fail."""

    before: int
    now: int
    arrived: float


@dataclass(frozen=True, slots=True)
class Failures:
    """The checks that last failed on a target under one set of options, and each rule's last change in failures."""

    target: str
    options: str
    checks: list[FailedCheck]
    moves: dict[str, Move]

    @property
    def subject(self) -> str:
        return f"{self.target} {self.options}".strip()


def results_of(records: Iterable[Record], warnings: list[str]) -> list[Result]:
    """Returns a result for each target of each record. A record that cannot be read is named in `warnings`."""
    results = []
    for record in records:
        try:
            body = decode(record.body, _Stored, "a conformance run")
            results += [_result(record, body, target) for target in body.targets]
        except (RecordError, KeyError):
            warnings.append(f"The conformance run of {moment(record.time)} cannot be read. It is left out.")
    return results


def failures_of(results: Iterable[Result]) -> list[Failures]:
    """Returns the failures of each target and set of options, from results that are oldest first."""
    subject = attrgetter("target", "options")
    return [_failures(*key, own) for key, own in groupby(sorted(results, key=subject), subject)]


def _failures(target: str, options: str, results: Iterable[Result]) -> Failures:
    checks: list[FailedCheck] = []
    moves: dict[str, Move] = {}
    for result in results:
        before, checks = Counter(each.rule for each in checks), _after(checks, result)
        now = Counter(each.rule for each in checks)
        moves |= {
            rule: Move(before[rule], now[rule], result.arrived) for rule in before | now if before[rule] != now[rule]
        }
    return Failures(target, options, checks, moves)


def _after(checks: Sequence[FailedCheck], result: Result) -> list[FailedCheck]:
    """Returns the checks that fail once `result` is taken into account."""
    earlier: defaultdict[tuple[str, str], list[FailedCheck]] = defaultdict(list)
    for each in checks:
        earlier[each.rule, each.check].append(each)
    failing = []
    for each in result.failures:
        # A failure without a name is taken to be any of its rule's.
        same = earlier[each.rule, each.check] or earlier[each.rule, ""]
        before = same.pop() if same else None
        failing.append(replace(each, since=before.since) if before and (each.known or not before.known) else each)
    return [each for left in earlier.values() for each in left if not result.ran(each)] + failing


def _result(record: Record, body: _Stored, target: str) -> Result:
    arrived, options = arrival_of(record), " ".join(flags(body.settings.get(target, {})))
    rules = {name: rule.targets[target] for name, rule in body.rules.items()}
    counted = (FailedCheck(name, target) for name, score in rules.items() for _ in range(score.failed))
    failed = counted if body.failed_checks is None else body.failed_checks
    failures = [replace(each, seen=record.time, since=arrived) for each in failed if each.target == target]
    total = body.targets[target]
    return Result(target, options, record.time, arrived, body.partial, body.only, total, rules, body.rules, failures)
