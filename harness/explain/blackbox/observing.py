"""The features that a kernel shows on one input, from the oracle's trace. No target is run."""

from __future__ import annotations

import cmath
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from ....generators.features import layout_features
from ....generators.traits import sites
from ....oracles import tree as t
from ....oracles.case import Input
from ....oracles.checker import check
from ....oracles.cpython import Oracle
from ....oracles.cpython.operations import Number
from ....oracles.elements import one_element, outer_shape
from ....oracles.reach import prune
from ..records import Failure
from ..variants import math_named


class Observer:
    """Beside the usual features it gives `on:negative:op:mod:Int64`, and so on for the operands `nan` and `inf`."""

    def __init__(self, failure: Failure) -> None:
        case = failure.task.case
        assert case is not None
        # Events name nodes by identity, and a tree may hold one object in several places.
        self._checked = check(t.transform(prune(case.program, case.entry), replace))
        self._function = case.function
        math = math_named(failure.target.math)
        self._oracle = Oracle(self._checked.program, case.entry, math, trace=True, checked=self._checked)

    def written(self) -> frozenset[str]:
        return frozenset(feature for _, feature in sites(self._checked))

    def on(self, given: Input, only_run: bool) -> frozenset[str]:
        """With `only_run`, what the input never reaches is left out."""
        values: defaultdict[int, list[Any]] = defaultdict(list)
        operands: defaultdict[int, set[str]] = defaultdict(set)
        for event in self._oracle.trace(given):
            values[id(event.node)].append(event.value)
            operands[id(event.node)].update(kind for value in event.operands for kind in _kinds_of(value))
        idle = set(_idle(self._checked.program, set(values))) if only_run else set()
        found = layout_features(given, self._function)
        for node, feature in sites(self._checked, values):
            if id(node) not in idle:
                found |= {feature, *(f"on:{kind}:{feature}" for kind in operands.get(id(node), ()))}
        return frozenset(found)


def failing_elements(failure: Failure) -> list[Input]:
    """The outer elements that are known to be wrong, or else the whole of the failure's one input."""
    case = failure.task.case
    if case is None or not case.inputs:
        return []
    given = case.inputs[0]
    rank = len(outer_shape(case.function, given))
    places = dict.fromkeys(difference.index[:rank] for difference in failure.ruling.differences)
    return [one_element(case.function, given, place) for place in places] if rank and places else [given]


def _kinds_of(value: Number) -> list[str]:
    if not cmath.isfinite(value):
        return ["nan" if cmath.isnan(value) else "inf"]
    return ["negative"] * (value.real < 0)


def _idle(program: t.Program, evaluated: set[int]) -> Iterator[int]:
    """The nodes in functions below which there is something to evaluate, and nothing was."""

    def has_run(node: t.Node, idle: list[int]) -> bool:
        ran = [has_run(child, idle) for child in t.children(node)]
        if ran and not any(ran) and id(node) not in evaluated and not isinstance(node, t.Param):
            idle.append(id(node))
        return any(ran) or id(node) in evaluated

    for function in program.functions:
        idle: list[int] = []
        has_run(function, idle)
        yield from idle
