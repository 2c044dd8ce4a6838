"""From a failure to its explanation, in the same steps for every target.

1. `confirm` runs it again, and chooses one input.
2. `reduce` makes it small, and keeps it the same fault.
3. The target's method of blame finds the culprit, and the key that tells this fault from the culprit's others.
4. `write_reproducer` gives files that show it. A run of them is the last evidence on the culprit.
5. The cause is named, with an id that no listed fault has unless that accounts for the failure.
"""

from __future__ import annotations

import time
from collections.abc import Collection, Sequence
from dataclasses import replace

from ...oracles.nesting import deep_recursion
from ..judge import Judge
from .confirming import RERUNS, confirm
from .interpreting.shapes import essential_features
from .methods import method_for
from .records import UNDETERMINED, Attribution, Cause, Explanation, Failure, cause_id
from .reducing import Guard, reduce
from .reproducing import untried_files, write_reproducer
from .running import rerun
from .tracing import cause_of_input, trace


@deep_recursion()
def explain(judge: Judge, failure: Failure, known: Sequence[Cause] = (), seconds: float = 30.0) -> Explanation:
    """Explains the part of a failure that the `known` causes do not account for. `seconds` bounds a reduction.

    The id is that of a listed fault only if that fault accounts for the failure as it was given.
    """
    # A generated kernel may be reduced to any fault that fails the run, but a user asks about this very function.
    barred = [cause for cause in known if cause.listed or failure.is_in_a_users_file]
    start = trace(judge, failure, known if barred else ()).rest or failure
    found = _explain(judge, start, known, seconds, lambda _: True)
    same = [cause for cause in barred if cause.id == found.cause.id]
    if not same or found.flaky:
        return found
    if not any(cause.basis for cause in same):
        # The entry gives only an id, so this reduction is the first to say how its fault is recognised.
        barred.append(cause := replace(found.cause, listed=True))
        if (start := trace(judge, failure, barred).rest) is None:
            return replace(found, cause=cause)
    # Checking every step is slow, so it is done only now that a reduction has slipped into a known fault.
    found = _explain(judge, start, known, seconds, lambda candidate: not cause_of_input(judge, candidate, barred))
    return found if found.flaky else _with_unlisted_id(found, {cause.id for cause in barred if cause.listed})


def _with_unlisted_id(found: Explanation, listed: Collection[str]) -> Explanation:
    """Gives an explanation whose id is a listed fault's a new id from its kernel, as two faults can have one key."""
    name, case = found.cause.id, found.task.case
    while name in listed:
        name = cause_id(name, *sorted(essential_features(case) if case else ()))
    if name == found.cause.id:
        return found
    remark = f"It is like the known fault {found.cause.id}, which does not account for it."
    return replace(found, cause=replace(found.cause, id=name), evidence=(*found.evidence, remark))


def _explain(judge: Judge, failure: Failure, known: Sequence[Cause], seconds: float, guard: Guard) -> Explanation:
    started = time.monotonic()
    if (confirmed := confirm(judge, failure, known)) is None:
        return _flaky(failure.on_one_input())
    small, tests, minimal = reduce(judge, confirmed, known, seconds, guard)
    blame = method_for(failure.target).blame(judge, small, failure, known)
    reproducer = write_reproducer(judge, small, blame.cause)
    # Reduction may have switched workarounds on, and a finding is replayed on the target as it was given.
    if small.target != failure.target and (as_given := rerun(judge, small, failure.target)).verdict.outcome.failed:
        small = as_given
    evidence = (*blame.evidence, reproducer.evidence, "" if minimal else "The reduction was cut short.")
    return Explanation(
        _named(blame, small, reproducer.casts_doubt),
        small.task,
        small.source,
        small.verdict,
        tuple(filter(None, evidence)),
        reproducer.files,
        first_difference=blame.first_difference,
        meaning=f"{blame.meaning.name}: {blame.meaning.description}" if blame.meaning else "",
        rule=blame.rule,
        standing=blame.standing,
        tests=tests,
        seconds=time.monotonic() - started,
        minimal=minimal,
        ir=blame.ir,
    )


def _named(blame: Attribution, failure: Failure, is_in_doubt: bool) -> Cause:
    """Returns the blamed cause with its final culprit, its whole summary and its worst symptom."""
    culprit = UNDETERMINED if is_in_doubt else blame.cause.culprit
    subject = blame.subject or (f"the {failure.target.name} target" if culprit == UNDETERMINED else culprit)
    summary = subject + blame.cause.summary
    return replace(blame.cause, summary=summary, culprit=culprit, only_zero_sign=failure.verdict.only_zero_sign)


def _flaky(failure: Failure) -> Explanation:
    name, kind = failure.target.name, failure.verdict.outcome.value
    cause = Cause(cause_id(name, "flaky", kind), f"a {kind} on {name} that did not happen again", UNDETERMINED)
    evidence, files = (f"It was run {RERUNS} more times, and did not fail.",), untried_files(failure)
    return Explanation(cause, failure.task, failure.source, failure.verdict, evidence, files, flaky=True)
