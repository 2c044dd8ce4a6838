"""Runs each operation of a kernel alone on the target, with the operands that the oracle gave it.

A probe is a kernel of one operation. Its operands are right whatever went wrong before, so a probe that fails shows a
fault of that very operation. One probe serves every place and every element that runs its operation.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache
from typing import NamedTuple, cast

import numpy as np

from ....generators.reduction.numbers import Number
from ....generators.traits import program_features
from ....oracles import tree as t
from ....oracles.case import Case, Input, contiguous_input
from ....oracles.checker import Checked, Instance, first_error
from ....oracles.cpython.probes import Event
from ....oracles.dtypes import DType
from ....oracles.promotion import literal_value
from ...judge import Judge
from ...judge.tasks import Task
from ...targets.base import BaseTarget
from ..records import Failure
from ..running import verdicts
from .observing import Element, kinds_of, wrong_elements

_OPERATIONS = (
    *(t.Binary, t.AugAssign, t.Unary, t.Compare, t.Logical, t.Conditional),
    *(t.Cast, t.Builtin, t.MathCall, t.MakeComplex, t.Attribute),
)
_ENTRY = "kernel"
# So many calls of a math function stay within the oracle's steps for one input.
_USES_IN_A_CALL = 8192


@dataclass(frozen=True, eq=False)
class Probe:
    program: t.Program

    @cached_property
    def features(self) -> frozenset[str]:
        return program_features(self.program)

    @cached_property
    def literals(self) -> list[Number]:
        return [node.value for node in t.walk(self.program) if isinstance(node, t.Literal)]


class Use(NamedTuple):
    """One evaluation of an operation. `spelling` tells -0.0 from 0.0, and makes a NaN equal to itself."""

    probe: Probe
    spelling: str

    def features(self, operands: Sequence[Number]) -> frozenset[str]:
        return _with_kinds(self.probe.features, frozenset(kinds_of([*operands, *self.probe.literals])))


@lru_cache(maxsize=1024)
def _with_kinds(features: frozenset[str], kinds: frozenset[str]) -> frozenset[str]:
    return features.union(f"on:{kind}:{feature}" for kind in kinds for feature in features)


class WrongUse(NamedTuple):
    """A use on which a probe fails. `element` belongs to the probe's failure, not to the kernel's."""

    element: Element
    features: frozenset[str]


class Prober:
    """Collects the operations that runs of one kernel evaluate, and then puts them all to the target in one batch."""

    def __init__(self, checked: Checked, target: BaseTarget) -> None:
        self._target = target
        self._operands: defaultdict[Probe, dict[str, tuple[Number, ...]]] = defaultdict(dict)
        # For each node that is an operation: its probe, and the children that are the probe's arguments.
        self._sites: dict[int, tuple[Probe, list[t.Node]]] = {}
        probes: dict[t.Program, Probe] = {}
        for function in checked.program.functions:
            for node in t.walk(function):
                if isinstance(node, _OPERATIONS) and (found := self._probe_of(node, checked.entries[function.name])):
                    program, arguments = found
                    self._sites[id(node)] = probes.setdefault(program, Probe(program)), arguments

    def collect(self, events: Sequence[Event]) -> set[Use]:
        """Records the operations that one trace evaluated, with their operands, and returns them."""
        uses = set()
        # The values that no operation has taken yet. Recursion may leave several at one node.
        pending: defaultdict[int, list[Number]] = defaultdict(list)
        previous = None
        for event in events:
            if event.node is previous:  # a chain of comparisons has two events
                continue
            previous = event.node
            if site := self._sites.get(id(event.node)):
                probe, arguments = site
                if isinstance(event.node, t.AugAssign) and isinstance(event.node.target, t.Index):
                    pending[id(event.node.target)].append(event.operands[0])
                # An operand that was passed over cannot matter.
                operands = tuple(pending[id(node)].pop() if pending[id(node)] else 0 for node in arguments)
                uses.add(use := Use(probe, repr(operands)))
                self._operands[probe][use.spelling] = operands
            pending[id(event.node)].append(event.value)
        return uses

    def wrong_uses(self, judge: Judge) -> dict[Use, WrongUse]:
        """Runs the probes, and returns the uses that fail at run time. A crash fails all the uses in its call."""
        batches = [
            (probe, spellings[start : start + _USES_IN_A_CALL])
            for probe, spellings in ((probe, list(seen)) for probe, seen in self._operands.items())
            for start in range(0, len(spellings), _USES_IN_A_CALL)
        ]
        tasks = [Task(Case(probe.program, _ENTRY, self._inputs(probe, spellings))) for probe, spellings in batches]
        wrong = {}
        for (probe, spellings), task, verdict in zip(batches, tasks, verdicts(judge, tasks, self._target), strict=True):
            for position, element in _wrong_positions(Failure(task, self._target, verdict), len(spellings)):
                use = Use(probe, spellings[position])
                wrong[use] = WrongUse(element, use.features(self._operands[probe][use.spelling]))
        return wrong

    def _probe_of(self, node: t.Node, instance: Instance) -> tuple[t.Program, list[t.Node]] | None:
        """Returns a kernel of just this operation, and its arguments. Constants and repeated variables are kept."""
        types = instance.types
        params: dict[object, tuple[t.Param, t.Node]] = {}

        def as_parameter(child: t.Node) -> t.Node:
            if _is_constant(child):
                return child
            fresh = t.Param(f"p{len(params)}", cast(DType, types[id(child)])), child
            return t.Name(params.setdefault(child if isinstance(child, t.Name) else id(child), fresh)[0].name)

        result = types.get(id(node.target if isinstance(node, t.AugAssign) else node))
        scalars = (types.get(id(child)) for child in t.children(node) if not _is_constant(child))
        if not isinstance(result, DType) or not all(isinstance(each, DType) for each in scalars):
            return None
        # The trace has the old value of an element only as it was converted for the operator.
        is_stored = isinstance(node, t.AugAssign) and isinstance(node.target, t.Index)
        if _is_constant(node) or (is_stored and instance.operator_types[id(node)] is not result):
            return None
        alone = t.map_children(node, as_parameter)
        body = (alone, t.Return(alone.target)) if isinstance(alone, t.AugAssign) else (t.Return(cast(t.Expr, alone)),)
        # An operation on constants alone still needs an argument, to be a ufunc.
        signature = tuple(param for param, _ in params.values()) or (t.Param("p0", result),)
        kind = "plain" if self._target.dialect.first_lacking(frozenset(["kind:vectorize"])) else "vectorize"
        program = t.Program((t.Function(_ENTRY, signature, result, body, kind),))
        return None if first_error(program) else (program, [child for _, child in params.values()] or [node])

    def _inputs(self, probe: Probe, spellings: Iterable[str]) -> tuple[Input, ...]:
        function = probe.program.function(_ENTRY)
        assert function.returns is not None
        rows = [self._operands[probe][spelling] for spelling in spellings]
        columns = [_column([row[number] for row in rows], param.type) for number, param in enumerate(function.params)]
        if function.kind == "plain":
            return tuple(contiguous_input(row) for row in zip(*columns, strict=True))
        return (contiguous_input(columns, [(function.returns, (len(rows),))]),)


def _is_constant(node: t.Node) -> bool:
    inner = node.value if isinstance(node, t.Cast) else node
    return isinstance(inner, t.MathConstant) or (isinstance(inner, t.Expr) and literal_value(inner) is not None)


def _column(values: Sequence[Number], dtype: object) -> np.ndarray:
    assert isinstance(dtype, DType)
    return np.array(values, dtype.numpy_name)


def _wrong_positions(failure: Failure, count: int) -> Iterator[tuple[int, Element]]:
    """Yields each failing use's index and element. Uses are one call's elements, or an undecorated probe's inputs."""
    assert failure.task.case is not None
    is_plain = failure.task.case.function.kind == "plain"
    for verdict in (failure.verdict, *failure.verdict.others) if failure.at_run_time else ():
        for element in wrong_elements(replace(failure, verdict=verdict).on_one_input()):
            position = verdict.input_index if is_plain else element.position
            yield from ((each, element) for each in (range(count) if position is None else [position]))
