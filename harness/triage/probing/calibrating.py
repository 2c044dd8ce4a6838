"""Tries the tests of `accounting` on a new cause's reduced kernel, and notes in its signs which of them apply."""

from __future__ import annotations

from dataclasses import replace
from itertools import islice

from ....generators import inputs_for
from ....generators.features.steering import runs_into
from ...judge import Judge
from ...judge.tasks import Task
from ...targets.base import BaseTarget
from ..records import Cause, Failure
from ..running import run_alone
from .accounting import account
from .observing import Observer, wrong_elements
from .probes import Prober, WrongUse
from .signs import ALONE, NO_ROUTE, marked, marks

_CALLS, _ELEMENTS_OF_A_CALL = 24, 256


def calibrated(judge: Judge, cause: Cause, reduced: Failure, target: BaseTarget, names_an_operation: bool) -> Cause:
    """Returns the cause with the marks that it needs to account for its own kernel, once it is listed."""

    def accounts(candidate: Cause) -> bool:
        return account(judge, reduced, [replace(candidate, listed=True)]).rest is None

    if names_an_operation and (use := _wrong_alone(judge, cause, reduced, target)):
        probe = use.element.failure
        if marks(cause, "on:") and _fails_on_other_operands(judge, cause, probe):
            cause = replace(cause, signs=frozenset(signs - marks(cause, "on:") for signs in cause.signs))
        cause = marked(cause, ALONE + probe.verdict.outcome)
    return marked(cause, NO_ROUTE) if not accounts(cause) and accounts(marked(cause, NO_ROUTE)) else cause


def _wrong_alone(judge: Judge, cause: Cause, reduced: Failure, target: BaseTarget) -> WrongUse | None:
    if (given := next(wrong_elements(reduced)).given) is None:
        return None
    observer = Observer(reduced)
    prober = Prober(observer.checked, target)
    prober.collect(observer.trace(given))
    return next((use for use in prober.wrong_uses(judge).values() if runs_into(use.features, cause.signs)), None)


def _fails_on_other_operands(judge: Judge, cause: Cause, probe: Failure) -> bool:
    """Whether a probe also fails without the negative, infinite or NaN operands that the reduced kernel has."""
    case = probe.task.case
    assert case is not None
    again = run_alone(judge, Task(inputs_for(case.program, case.entry, 0, _CALLS)), probe.target)
    observer = Observer(probe)
    elements = (each for one in again.by_input() for each in islice(wrong_elements(one), _ELEMENTS_OF_A_CALL))
    return any(each.given and not runs_into(observer.on(each.given, True), cause.signs) for each in elements)
