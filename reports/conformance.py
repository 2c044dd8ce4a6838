"""The stored runs of the conformance suite, and which checks fail after them."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from fnmatch import fnmatchcase
from typing import Any, NamedTuple

from .markdown import flags
from .store import Record
from .store.runs import arrival_of
from .times import moment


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
class FailedCheck:
    """A failing check; `check` is empty if the record only counts failures. `known` is the id of its known fault.

    `seen` is the time of the last run in which it failed, and `since` the arrival of the first of those in a row.
    """

    rule: str
    seen: float
    since: float
    check: str = ""
    kind: str = ""
    cause: str = ""
    known: str = ""


@dataclass(frozen=True, slots=True)
class Result:
    """One target in one run. A `partial` run had the checks that match `only`. `options` are those that were set."""

    target: str
    options: str
    time: float
    arrived: float
    partial: bool
    only: list[str]
    total: Score
    pinned: Score
    open: Score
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
            results += [_result(record, target) for target in record.body["targets"]]
        except (KeyError, TypeError, ValueError, AttributeError):
            warnings.append(f"The conformance run of {moment(record.time)} cannot be read. It is left out.")
    return results


def failures_of(results: Iterable[Result]) -> list[Failures]:
    """Returns the failures of each target and set of options, from results that are oldest first."""
    groups: defaultdict[tuple[str, str], list[Result]] = defaultdict(list)
    for result in results:
        groups[result.target, result.options].append(result)
    return [_failures(*key, own) for key, own in sorted(groups.items())]


def _failures(target: str, options: str, results: Sequence[Result]) -> Failures:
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


def _result(record: Record, target: str) -> Result:
    body, arrived = record.body, arrival_of(record)
    total, settings = body["targets"][target], body.get("settings", {}).get(target, {})
    rules = {name: _score(rule["targets"][target]) for name, rule in body["rules"].items()}
    counted = ({"rule": name, "target": target} for name, score in rules.items() for _ in range(score.failed))
    failures = [
        FailedCheck(
            each["rule"], record.time, arrived, *(each.get(key, "") for key in ("check", "kind", "cause", "known"))
        )
        for each in body.get("failed_checks", counted)
        if each["target"] == target
    ]
    return Result(
        target,
        " ".join(flags(settings)),
        record.time,
        arrived,
        bool(body.get("partial")),
        list(body.get("only", ())),
        *map(_score, (total, total["pinned"], total["open"])),
        rules=rules,
        described={name: Rule(rule["pinned"], rule["covers"]) for name, rule in body["rules"].items()},
        failures=failures,
    )


def _score(counts: Mapping[str, Any]) -> Score:
    return Score(*(int(counts[name]) for name in Score._fields))
