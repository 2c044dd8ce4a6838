"""Recognises a repeat of a black box's known cause.

A cause that this run found only groups failures, since the run fails anyway. So it is enough that the first few wrong
elements ran its construct, and nothing is compiled. A listed cause takes the evidence of `accounting`.
"""

from __future__ import annotations

from collections.abc import Sequence
from itertools import islice

from ....generators.steering import runs_into
from ...judge import Judge
from ...outcomes import Outcome
from ..records import Cause, Failure
from .accounting import Account, account, features_of, may_stand_for
from .observing import Element, Observer, wrong_elements

_ELEMENTS_LOOKED_AT = 8


def recognise_black_box(judge: Judge, failure: Failure, known: Sequence[Cause]) -> Cause | None:
    """The known cause of a failure that has one input. It is a listed one only if those account for all of it."""
    return next(iter(trace_input(judge, failure, known).causes), None)


def trace_input(judge: Judge, failure: Failure, known: Sequence[Cause]) -> Account:
    """The known causes of a failure that has one input, or an element that they do not account for."""
    causes, rest = account(judge, [failure], known)
    if rest is None:
        return Account(causes)
    known = [cause for cause in known if cause.steers(failure.target)]
    if not (found := _run_by(rest, [cause for cause in known if not cause.listed])):
        return Account([], rest)
    elements = islice(wrong_elements(failure), _ELEMENTS_LOOKED_AT) if rest.failure is failure else ()
    rest = next((element for element in elements if not _run_by(element, known)), None)
    return Account([], rest) if rest else Account([found])


def _run_by(element: Element, causes: Sequence[Cause]) -> Cause | None:
    """The first cause whose signs the element shows."""
    failure = element.failure
    if not (causes := [cause for cause in causes if may_stand_for(cause, element)]):
        return None
    # The strides of the whole call may explain a stray write, but would take too many wrong values for repeats.
    with_outer_layouts = failure.ruling.outcome is Outcome.STRAY_WRITE
    features = features_of(element, Observer(failure) if failure.task.case else None, with_outer_layouts)
    return next((cause for cause in causes if runs_into(features, cause.signs)), None)
