"""Decides whether listed faults account for every wrong element of a black box's failure.

That an element ran a listed construct shows nothing: the construct may be right on those operands, or be one of two
things that are wrong. So it takes all of this:

1. Each wrong element ran a listed construct. If that is an operation that fails alone, it does on these operands.
2. No operation of those elements fails alone, on right operands, unless it is a listed one.
3. Routed round the listed constructs, the kernel no longer fails; or listed faults account for that failure too.

Where 2 or 3 does not hold, there is a kernel that fails clear of the listed faults, and that is the one to reduce.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from itertools import repeat
from pathlib import Path
from typing import NamedTuple

from ....generators import inputs_for
from ....generators.features import layout_features
from ....generators.features.steering import runs_into
from ....oracles.case import Case, Input
from ....oracles.cpython.probes import Event
from ....oracles.reach import prune
from ....oracles.reader import read_path
from ...judge import Judge
from ...judge.tasks import Task
from ...targets.base import BaseTarget
from ...targets.outcomes import Outcome
from ..records import Cause, Failure
from ..running import run_alone, verdicts
from .observing import Element, Observer, observer_of, phase_of, wrong_elements
from .probes import Prober, Use, WrongUse
from .routing import routed_round
from .signs import ALONE, NO_ROUTE, as_listed, marks, named_by, symptoms

_CALLS_TO_BE_COMPILED = 8


class Account(NamedTuple):
    """The listed causes that account for a failure; or else none, and an element that they do not account for.

    It has neither if a crash kept some inputs from being run, and no routing got past it.
    """

    causes: list[Cause]
    rest: Element | None = None


class _Match(NamedTuple):
    cause: Cause
    signs: frozenset[str]


def account(judge: Judge, failure: Failure, known: Sequence[Cause]) -> Account:
    """Returns the listed causes that account for a failure, or an element left over. All inputs share compilations."""
    causes: list[Cause] = []
    for each in _functions_that_stop_it(judge, failure) or [failure]:
        met, rest = _account_for_one_kernel(judge, each, known)
        if rest:
            return Account([], rest)
        causes += met
    return Account(causes)


def _functions_that_stop_it(judge: Judge, failure: Failure) -> list[Failure]:
    """Returns the failures of a file's functions compiled alone: the entry's if it fails, and else the others'."""
    case, source = failure.task.case, failure.task.source
    if case is None or source is None or failure.at_run_time:
        return []
    program = read_path(source).program if isinstance(source, Path) else case.program
    if len(prune(program, case.entry).functions) == len(program.functions):
        return []
    for names in ([case.entry], [function.name for function in program.functions if function.name != case.entry]):
        tasks = [Task(inputs_for(prune(program, name), name, 0, _CALLS_TO_BE_COMPILED)) for name in names]
        found = map(Failure, tasks, repeat(failure.target), verdicts(judge, tasks, failure.target))
        if stopped := [each for each in found if each.verdict.outcome.failed and not each.at_run_time]:
            return stopped
    return []


def _account_for_one_kernel(judge: Judge, first: Failure, known: Sequence[Cause]) -> Account:
    assert isinstance(first.target, BaseTarget)
    listed = [cause for cause in known if cause.listed and cause.steers(first.target) and cause.signs]
    failure, case = first, _to_be_routed(first)
    routed = case
    met: dict[Cause, None] = {}
    unwanted: set[str] = set()
    while True:
        matches, rest = _matches(judge, failure, first.target, listed)
        if rest:
            return Account([], rest)
        met |= dict.fromkeys(match.cause for match in matches)
        named = {feature for match in matches if not marks(match.cause, NO_ROUTE) for feature in named_by(*match)}
        if case is None or named <= unwanted:
            break
        unwanted |= named
        before = routed
        routed = routed_round(case, unwanted, _operators_to_shun(listed, first.target), first.at_run_time)
        if routed == before:
            break
        again = run_alone(judge, Task(routed), first.target)
        if again.verdict.outcome is Outcome.AGREED:
            return Account(list(met))
        # A kernel that does not compile says nothing of a wrong value, nor the other way round.
        if not again.verdict.outcome.failed or again.at_run_time != first.at_run_time:
            break
        failure = again
    return Account([] if _inputs_not_seen(failure) else list(met))


def features_of(
    element: Element, observer: Observer | None, with_outer_layouts: bool, events: Sequence[Event] | None = None
) -> frozenset[str]:
    """Returns the features that an element ran, or all those of a kernel that does not compile."""
    task, verdict = element.failure.task, element.failure.verdict
    if task.case is None or observer is None:
        return symptoms(None, verdict.outcome, verdict.detail) | {f"refusal:{task.refusal}"}
    if element.given is None:
        return observer.written() | symptoms(task.case, verdict.outcome, verdict.detail)
    outer = layout_features(task.case.inputs[0], task.case.function) if with_outer_layouts else set()
    return observer.on(element.given, True, events) | outer


def may_stand_for(cause: Cause, element: Element) -> bool:
    """Whether the cause has the element's phase. One seen only to flip a zero's sign matches no worse symptom."""
    return cause.basis == phase_of(element.failure) and (element.only_zero_sign or not cause.only_zero_sign)


def _to_be_routed(failure: Failure) -> Case | None:
    """Returns the case to rewrite without listed constructs, with the inputs that failed or may have."""
    if (case := failure.task.case) is None or _inputs_not_seen(failure):
        return case
    if failure.at_run_time:
        failed = (failure.verdict, *failure.verdict.others)
        return replace(case, inputs=tuple(case.inputs[verdict.input_index or 0] for verdict in failed))
    # A target is not given a kernel that has no input to be judged on.
    return replace(case, inputs=case.inputs + inputs_for(case.program, case.entry, 0, _CALLS_TO_BE_COMPILED).inputs)


def _inputs_not_seen(failure: Failure) -> list[Input]:
    """Returns the other inputs after a crash or a hang, since nothing is known of them; otherwise none."""
    case, verdict = failure.task.case, failure.verdict
    if case is None or not failure.ends_the_run:
        return []
    return [given for index, given in enumerate(case.inputs) if index != verdict.input_index]


def _operators_to_shun(listed: Sequence[Cause], target: BaseTarget) -> list[str]:
    faulty = (feature for cause in listed for signs in as_listed(cause) for feature in named_by(cause, signs))
    return [*faulty, *(item for item in target.dialect.lacks if " " not in item)]


def _matches(
    judge: Judge, failure: Failure, target: BaseTarget, listed: Sequence[Cause]
) -> tuple[list[_Match], Element | None]:
    """Returns the listed causes that the wrong elements match, or an element that fails test 1 or 2 above."""
    observer = observer_of(failure)
    prober = Prober(observer.checked, target) if observer and failure.at_run_time else None
    suspects: list[tuple[Element, list[_Match], set[Use]]] = []
    matching: dict[tuple[frozenset[str], bool], list[_Match]] = {}
    for element in (element for one in failure.by_input() for element in wrong_elements(one)):
        events = observer.trace(element.given) if observer and element.given else []
        features = features_of(element, observer, True, events)
        if (key := (features, element.only_zero_sign)) not in matching:
            matching[key] = _matching(listed, element, features)
        if not (candidates := matching[key]):
            return [], element
        suspects.append((element, candidates, prober.collect(events) if prober else set()))
    if observer and prober:
        for given in _inputs_not_seen(failure):
            prober.collect(observer.trace(given))
    wrong: dict[Use, tuple[WrongUse, list[_Match]]] = {}
    of_probes: dict[object, list[_Match]] = {}
    for use, each in prober.wrong_uses(judge).items() if prober else ():
        if (kind := (id(each.element.failure), each.features, each.element.only_zero_sign)) not in of_probes:
            of_probes[kind] = _of_a_probe(listed, each)
        wrong[use] = each, of_probes[kind]
    if unlisted := next((each.element for each, matches in wrong.values() if not matches), None):
        return [], unlisted
    found: dict[_Match, None] = {}
    for element, candidates, uses in suspects:
        proven = [match for use in filter(wrong.__contains__, uses) for match in wrong[use][1] if match in candidates]
        if not (matches := proven + [match for match in candidates if not marks(match.cause, ALONE)]):
            return [], element
        found |= dict.fromkeys(sorted(matches, key=lambda match: (match not in proven, listed.index(match.cause))))
    return list(found), None


def _matching(listed: Sequence[Cause], element: Element, features: frozenset[str]) -> list[_Match]:
    return [
        _Match(cause, signs)
        for cause in listed
        if may_stand_for(cause, element)
        for signs in as_listed(cause)
        if runs_into(features, frozenset([signs]))
    ]


def _of_a_probe(listed: Sequence[Cause], use: WrongUse) -> list[_Match]:
    """Returns the listed causes that match a failing probe. One listed for a wrong value does not match a crash."""
    mark = {ALONE + use.element.failure.verdict.outcome}
    return [match for match in _matching(listed, use.element, use.features) if marks(match.cause, ALONE) <= mark]
