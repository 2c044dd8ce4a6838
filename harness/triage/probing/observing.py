"""The features that a kernel shows on one input, from the oracle's trace. No target is run."""

from __future__ import annotations

import cmath
import math
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from ....generators.features import layout_features, texts
from ....generators.traits import sites
from ....oracles import tree as t
from ....oracles.case import Input
from ....oracles.checker import check
from ....oracles.compare import differing_positions
from ....oracles.cpython import Oracle
from ....oracles.cpython.operations import Number
from ....oracles.cpython.probes import Event
from ....oracles.elements import one_element, outer_shape
from ....oracles.reach import prune
from ...targets.outcomes import Outcome
from ..records import Failure
from ..running import math_named


class Observer:
    """Finds a kernel's features on an input, adding such as `on:negative:op:mod:Int64`, `on:nan:…` and `on:inf:…`."""

    def __init__(self, failure: Failure) -> None:
        case = failure.task.case
        assert case is not None
        self._has_ranges = any(isinstance(node, t.ForRange) and len(node.args) > 1 for node in t.walk(case.program))
        self._known: dict[object, frozenset[str]] = {}
        # Events name nodes by identity, and a tree may hold one object in several places.
        self.checked = check(t.transform(prune(case.program, case.entry), replace))
        self._function = case.function
        math = math_named(failure.target.math)
        self._oracle = Oracle(self.checked.program, case.entry, math, trace=True, checked=self.checked)

    def written(self) -> frozenset[str]:
        return texts(sites(self.checked))

    def trace(self, given: Input) -> list[Event]:
        return self._oracle.trace(given)

    def on(self, given: Input, only_run: bool, events: Sequence[Event] | None = None) -> frozenset[str]:
        """Returns the features on one input; with `only_run`, only those it reaches. `events` saves a new trace."""
        events = self.trace(given) if events is None else events
        # Thousands of elements take the same path with the same kinds of value, and so have the same features.
        key = only_run, tuple((id(event.node), self._kind_of(event.value)) for event in events)
        if key not in self._known:
            self._known[key] = self._features(events, only_run)
        return self._known[key] | layout_features(given, self._function)

    def _kind_of(self, value: Number) -> object:
        """Returns a cache key with all that features depend on: near the limits of a `range`, the value itself."""
        if isinstance(value, int):
            return value if self._has_ranges and abs(value) >= 2**31 else (value < 0, value == 0)
        return cmath.isnan(value), cmath.isinf(value), math.copysign(1, value.real)

    def _features(self, events: Sequence[Event], only_run: bool) -> frozenset[str]:
        values: defaultdict[int, list[Any]] = defaultdict(list)
        operands: defaultdict[int, set[str]] = defaultdict(set)
        for event in events:
            values[id(event.node)].append(event.value)
            operands[id(event.node)].update(kinds_of(event.operands))
        idle = set(_idle(self.checked.program, set(values))) if only_run else set()
        found: set[str] = set()
        for node, feature in sites(self.checked, values):
            if id(node) not in idle:
                found |= {feature.text, *(f"on:{kind}:{feature.text}" for kind in operands.get(id(node), ()))}
        return frozenset(found)


def observer_of(failure: Failure) -> Observer | None:
    """Returns an Observer of the failure's kernel, or None for an invalid program."""
    return Observer(failure) if failure.task.case else None


class Element(NamedTuple):
    """One wrong outer element of a failure's one input, or all of that input if it is not known which are wrong.

    `position` is the element's flat position, and `given` the call of it alone. A failure to compile has neither.
    """

    failure: Failure
    given: Input | None
    position: int | None = None
    only_zero_sign: bool = False


def phase_of(failure: Failure) -> str:
    """Returns "compiling", "running" or "raising <exception>". Failures of different phases never share a cause."""
    raised = re.match(r"\w+(?=: )", failure.verdict.detail) if failure.verdict.outcome is Outcome.CRASH else None
    return f"raising {raised[0]}" if raised else "running" if failure.at_run_time else "compiling"


def wrong_elements(failure: Failure) -> Iterator[Element]:
    """Yields the wrong elements of a failure that has one input. Those with only a wrong sign of zero come last."""
    case, verdict = failure.task.case, failure.verdict
    if case is None or not failure.at_run_time:
        yield Element(failure, None)
        return
    given, function = case.inputs[0], case.function
    outer = outer_shape(function, given)
    is_mild: dict[int, bool] = {}
    for right, got in zip(verdict.expected, verdict.got, strict=False) if outer else ():
        places = differing_positions(right, got)
        with np.errstate(invalid="ignore"):
            equal = (right.array().ravel()[places] == got.array().ravel()[places]) & right.dtype.part.is_float
        for position, mild in zip((places * math.prod(outer) // right.array().size).tolist(), equal, strict=True):
            is_mild[position] = is_mild.get(position, verdict.outcome is Outcome.WRONG_VALUE) and bool(mild)
    if not is_mild:
        yield Element(failure, given, None, verdict.only_zero_sign)
    for position in sorted(is_mild, key=is_mild.__getitem__):
        index = tuple(map(int, np.unravel_index(position, outer)))
        yield Element(
            failure, one_element(function, given, index), position, verdict.only_zero_sign or is_mild[position]
        )


def kinds_of(values: Iterable[Number]) -> set[str]:
    """Which of `nan`, `inf` and `negative` are among the values. -0.0 and -inf are negative."""
    kinds = set()
    for value in values:
        if not cmath.isfinite(value):
            kinds.add("nan" if cmath.isnan(value) else "inf")
        if not cmath.isnan(value) and math.copysign(1, value.real) < 0:
            kinds.add("negative")
    return kinds


def _idle(program: t.Program, evaluated: set[int]) -> Iterator[int]:
    """Yields the ids of the inner nodes of functions in whose subtrees nothing was evaluated."""

    def has_run(node: t.Node, idle: list[int]) -> bool:
        ran = [has_run(child, idle) for child in t.children(node)]
        if ran and not any(ran) and id(node) not in evaluated and not isinstance(node, t.Param):
            idle.append(id(node))
        return any(ran) or id(node) in evaluated

    for function in program.functions:
        idle: list[int] = []
        has_run(function, idle)
        yield from idle
