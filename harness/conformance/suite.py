"""Gathers the checks, and judges them."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from fnmatch import fnmatchcase

from ... import corpus
from ...generators import conformance
from ...generators.conformance import Check
from ...oracles.casefile import StoredCase
from ...oracles.compare import decimal, describe, differing_positions
from ...oracles.errors import CaseError
from ...oracles.gpunames import DEFAULT_SUBGROUP_SIZE
from ..errors import BadInput
from ..judge import Judge
from ..judge.tasks import Task
from ..judge.verdicts import Verdict
from ..targets import Target
from ..targets.base import dialect_of
from ..targets.outcomes import Outcome
from ..triage import Cause, Failure, recognise
from ..triage.known import KnownFault
from ..workers.dispatch import KEEPS_HANGING

_BATCH = 24


@dataclass(frozen=True)
class CheckResult:
    """One check on one target. A failure keeps its `evidence`: the case, cut down to the input that failed.

    `known` is the id of the known fault that accounts for a failure. `symptoms` are the ways in which it fails.
    """

    check: str
    rule: str
    target: str
    outcome: Outcome
    detail: str
    comparisons: int
    unjudged_inputs: int
    evidence: StoredCase | None = None
    known: str = ""
    symptoms: tuple[str, ...] = ()

    @property
    def is_abandoned(self) -> bool:
        """Whether it was never run, because other checks of its batch hung."""
        return self.detail == KEEPS_HANGING


def all_checks() -> list[Check]:
    checks = [
        *conformance.operator_checks(),
        *conformance.program_checks(corpus.ROOT / "rules"),
        *conformance.layout_checks(),
        *conformance.workgroup_checks(),
        *conformance.refusal_checks(corpus.ROOT / "refusals.toml"),
        *conformance.stored_checks(corpus.case_folders()),
    ]
    order = list(conformance.RULES)
    return sorted(checks, key=lambda check: order.index(check.rule))


def matching(checks: Sequence[Check], pattern: str) -> list[Check]:
    """Returns the checks whose name, or its leading parts such as the rule, match a pattern with wildcards."""
    return [check for check in checks if fnmatchcase(check.name, pattern) or fnmatchcase(check.name, f"{pattern}/*")]


def chosen_checks(patterns: Sequence[str]) -> list[Check]:
    """Returns the checks that match any pattern, or all if there is none. Raises BadInput for one that matches none."""
    try:
        checks = all_checks()
    except CaseError as error:
        raise BadInput(str(error)) from None
    wanted = set()
    for pattern in patterns or ["*"]:
        if not (found := matching(checks, pattern)):
            raise BadInput(f"no check matches {pattern!r}. The rules are: {', '.join(conformance.RULES)}")
        wanted.update(check.name for check in found)
    return [check for check in checks if check.name in wanted]


def batches(checks: Sequence[Check]) -> list[Sequence[Check]]:
    """Splits the checks into batches round-robin, so that the few large ones do not end up in one."""
    count = -(-len(checks) // _BATCH)
    return [checks[start::count] for start in range(count)]


def task_of(stored: StoredCase) -> Task:
    task = Task.of_stored(stored)
    return task if stored.expected else replace(task, expected=None)


def judge_checks(
    judge: Judge,
    checks: Sequence[Check],
    targets: Sequence[Target],
    faults: Sequence[KnownFault] = (),
    causes: Sequence[Cause] = (),
) -> list[CheckResult]:
    """Judges checks. A failure is known if `faults` list its check with its symptoms, or `causes` account for it."""
    cases = [_at_own_subgroup_sizes(judge, check.make(), targets) for check in checks]
    results = []
    for check, whole, judgement in zip(checks, cases, judge.judge(list(map(task_of, cases)), targets), strict=True):
        for target in targets:
            parts = _row_by_row(judge, whole, target) or [(whole, judgement.verdicts[target.name])]
            failed = [(case, verdict) for case, verdict in parts if verdict.outcome.failed]
            symptoms = tuple(dict.fromkeys(symptom for part in failed for symptom in _symptoms(*part)))
            listing = (fault for fault in faults if fault.concerns(target.name) and fault.expects(check.name, symptoms))
            known = next(listing, None) if failed else None
            if known is None and failed and causes:
                met = [recognise(judge, Failure(task_of(case), target, verdict), causes) for case, verdict in failed]
                known = met[0] if all(met) else None
            result = _check_result(check, *_combined(parts), target)
            results.append(replace(result, known=known.id if known else "", symptoms=symptoms))
    return results


def _at_own_subgroup_sizes(judge: Judge, case: StoredCase, targets: Sequence[Target]) -> StoredCase:
    """The case with its launches at the sizes that the targets can run, unless it has stored bits or its own sizes."""
    launches = [given.launch for given in case.inputs if given.launch]
    if case.expected or {launch.subgroup_size for launch in launches} != {DEFAULT_SUBGROUP_SIZE}:
        return case
    inputs = (
        replace(given, launch=replace(launch, subgroup_size=size))
        for size in judge.subgroup_sizes(targets)
        for given, launch in zip(case.inputs, launches, strict=True)
    )
    return replace(case, inputs=tuple(inputs))


def _symptoms(case: StoredCase, verdict: Verdict) -> Iterator[str]:
    """The kind of each failing call, and each expression of a table or other result that is wrong."""
    expressions = case.notes.get("expressions", ())
    for each in (verdict, *verdict.others):
        if each.outcome is not Outcome.WRONG_VALUE or not each.got:
            yield each.outcome.value
        for number, pair in enumerate(zip(each.expected, each.got, strict=False)):
            if len(differing_positions(*pair)):
                yield expressions[number] if expressions else f"result {number}"


def _row_by_row(judge: Judge, table: StoredCase, target: Target) -> list[tuple[StoredCase, Verdict]]:
    """Judges a table's rows one by one for a compiler that has no gufuncs, as a table is one. Empty for any other."""
    dialect = dialect_of(target)
    if not (dialect and dialect.first_lacking(frozenset(["kind:guvectorize"]))):
        return []
    rows = conformance.rows_apart(table) or []
    judgements = judge.judge(list(map(task_of, rows)), [target]) if rows else []
    return [(row, judgement.verdicts[target.name]) for row, judgement in zip(rows, judgements, strict=True)]


def _combined(rows: Sequence[tuple[StoredCase, Verdict]]) -> tuple[StoredCase, Verdict]:
    """Returns the first failing row, or else a judged one, with the counts of all. Unsupported rows are unjudged."""
    row, verdict = min(rows, key=lambda pair: _failures_first(pair[1].outcome))
    if not verdict.outcome.judged:
        return row, verdict
    unjudged: Counter[str] = Counter()
    for other, each in rows:
        is_lacking = each.outcome is Outcome.UNSUPPORTED
        unjudged.update({each.detail: other.inputs[0].outputs[0].size} if is_lacking else each.unjudged)
    return row, replace(verdict, unjudged=unjudged, comparisons=sum(each.comparisons for _, each in rows))


def _failures_first(outcome: Outcome) -> tuple[bool, ...]:
    return not outcome.failed, not outcome.judged, outcome is Outcome.UNSUPPORTED


def _check_result(check: Check, case: StoredCase, verdict: Verdict, target: Target) -> CheckResult:
    evidence = _evidence(case, target, verdict) if verdict.outcome.failed else None
    unjudged = sum(verdict.unjudged.values())
    detail = _detail(case, verdict) or ", ".join(verdict.unjudged)
    return CheckResult(
        check.name, check.rule, target.name, verdict.outcome, detail, verdict.comparisons, unjudged, evidence
    )


def _detail(case: StoredCase, verdict: Verdict) -> str:
    """Returns a verdict's headline, or for a table of expressions, the wrong one with its operands and values."""
    if verdict.outcome is not Outcome.WRONG_VALUE or not verdict.differences or "expressions" not in case.notes:
        return verdict.headline
    first, given = verdict.differences[0], case.inputs[0]
    operands = ", ".join(
        f"{name} = {decimal(operand.dtype, operand.view(given.buffers)[first.index].tobytes())}"
        for name, operand in zip("abc", given.arguments, strict=False)
    )
    expected, got = describe(first.dtype, first.expected), describe(first.dtype, first.got)
    return f"{case.notes['expressions'][first.result]} with {operands}: expected {expected}, got {got}"


def _evidence(case: StoredCase, target: Target, verdict: Verdict) -> StoredCase:
    if verdict.input_index is None or not verdict.expected:
        return case
    inputs = (case.inputs[verdict.input_index],)
    return replace(case, inputs=inputs, expected=(verdict.expected,), got=(verdict.got or None,), math=target.math)
