"""Recognises a repeat of a black box's known cause.

A cause that this run found only groups failures, since the run fails anyway. So it is enough that the first few wrong
elements ran its construct, and nothing is compiled. A listed cause takes the evidence of `accounting`.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from itertools import islice

from ....generators.features.steering import runs_into
from ...judge import Judge
from ...targets.outcomes import Outcome
from ..records import Cause, Failure, Trace
from .accounting import Account, account, features_of, may_stand_for
from .observing import Element, observer_of, wrong_elements

_ELEMENTS_LOOKED_AT = 8


def match_all(judge: Judge, failure: Failure, known: Sequence[Cause]) -> Trace:
    causes, rest = trace_elements(judge, failure, known)
    return Trace([], rest.failure if rest else failure) if rest or not judge.in_time else Trace(causes)


def match_each(judge: Judge, failures: Sequence[Failure], known: Sequence[Cause]) -> Iterator[Cause | None]:
    """Yields each input's known cause: a listed one only if those account for all of it."""
    return (next(iter(trace_elements(judge, each, known).causes), None) for each in failures)


def trace_elements(judge: Judge, failure: Failure, known: Sequence[Cause]) -> Account:
    """The known causes of a failure, or an element that they do not account for; after a crash, perhaps neither."""
    causes, rest = account(judge, failure, known)
    if rest is None:
        return Account(causes)
    known = [cause for cause in known if cause.steers(failure.target)]
    if not (found := _run_by(rest, [cause for cause in known if not cause.listed])):
        return Account([], rest)
    met = {found: None}
    # A user asks about all of a function, but a generated kernel is of no more interest once it fails the run.
    inputs = failure.by_input() if failure.is_in_a_users_file else [rest.failure]
    is_own = rest.failure.task.source == failure.task.source and failure.at_run_time
    for one in inputs if is_own else ():
        for element in islice(wrong_elements(one), _ELEMENTS_LOOKED_AT):
            if (cause := _run_by(element, known)) is None:
                return Account([], element)
            met[cause] = None
    return Account([cause for cause in met if not cause.listed])


def _run_by(element: Element, causes: Sequence[Cause]) -> Cause | None:
    """The first cause whose signs the element shows."""
    failure = element.failure
    if not (causes := [cause for cause in causes if may_stand_for(cause, element)]):
        return None
    # The strides of the whole call may explain a stray write, but would take too many wrong values for repeats.
    with_outer_layouts = failure.verdict.outcome is Outcome.STRAY_WRITE
    features = features_of(element, observer_of(failure), with_outer_layouts)
    return next((cause for cause in causes if runs_into(features, cause.signs)), None)
