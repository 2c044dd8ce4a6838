"""A case under reduction, with what passes want to know about it: its types, and the values that the oracle saw."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

from ...oracles.case import Case, Input
from ...oracles.checker import Checked, check
from ...oracles.cpython import MathMode, Oracle
from ...oracles.cpython.oracle import STEP_LIMIT
from ...oracles.dtypes import DType, Type
from ...oracles.errors import CaseError, KernelError
from ...oracles.tree import Expr, Function, Node, Path, Program, Stmt, replace_at, transform, walk_paths
from ..features.bindings import is_target
from .numbers import Number
from .order import Simplicity, simplicity


class Evaluation(NamedTuple):
    """One evaluation of an expression. `time` counts the evaluations of the whole run."""

    time: int
    value: Number


@dataclass(frozen=True, eq=False)
class Subject:
    """A case under reduction, with cached facts about it. `case` has exactly one input."""

    case: Case
    math: MathMode

    @property
    def program(self) -> Program:
        return self.case.program

    @property
    def input(self) -> Input:
        return self.case.inputs[0]

    @cached_property
    def simplicity(self) -> Simplicity:
        return simplicity(self.case)

    @cached_property
    def checked(self) -> Checked:
        return check(self.program)

    @property
    def valid(self) -> bool:
        try:
            return self.case.entry not in self.checked.needing_a_launch or self.input.launch is not None
        except KernelError:
            return False

    def steps(self, limit: int) -> int | None:
        """The number of steps that the oracle takes; None if the input is invalid, or takes more than `limit`."""
        try:
            verdict = Oracle(self.program, self.case.entry, self.math, checked=self.checked).run(self.input, limit)
        except CaseError:
            return None
        return verdict.steps if verdict.judged else None

    @cached_property
    def evaluations(self) -> dict[Path, list[Evaluation]]:
        """Every value of every scalar expression that was evaluated."""
        # Events name nodes by identity, and a tree may hold one object in several places.
        unshared = Subject(self.with_program(transform(self.program, replace)), self.math)
        paths = {id(node): path for path, node in walk_paths(unshared.program) if isinstance(node, Expr)}
        oracle = Oracle(unshared.program, self.case.entry, self.math, trace=True, checked=unshared.checked)
        seen: dict[Path, list[Evaluation]] = defaultdict(list)
        for time, event in enumerate(oracle.trace(self.input, STEP_LIMIT)):
            if id(event.node) in paths:
                seen[paths[id(event.node)]].append(Evaluation(time, event.value))
        return dict(seen)

    @cached_property
    def statements(self) -> list[tuple[Path, Stmt]]:
        return [(path, node) for path, node in walk_paths(self.program) if isinstance(node, Stmt)]

    @cached_property
    def expressions(self) -> list[tuple[Path, Expr]]:
        """The expressions in functions that are evaluated, as opposed to stored to. Parents come first."""
        return [
            (path, node)
            for path, node in walk_paths(self.program)
            if isinstance(node, Expr) and path[0][0] == "functions" and not is_target(path)
        ]

    def function_at(self, path: Path) -> Function:
        return self.program.functions[path[0][1] or 0]

    def in_entry(self, path: Path) -> bool:
        return self.function_at(path).name == self.case.entry

    def type_at(self, path: Path, expression: Expr) -> Type | None:
        """The type that `expression` would have in the function at `path`; None if it has none."""
        function = self.function_at(path).name
        try:
            known = self.checked.entries[function].types.get(id(expression))
            return known or self.checked.type_of(function, expression)
        except KernelError:
            return None

    def dtype_at(self, path: Path, expression: Expr) -> DType | None:
        type_ = self.type_at(path, expression)
        return type_ if isinstance(type_, DType) else None

    def with_program(self, program: Program) -> Case:
        return replace(self.case, program=program)

    def with_function(self, function: Function) -> Case:
        return self.with_program(self.program.with_function(function))

    def with_input(self, input_: Input) -> Case:
        return replace(self.case, inputs=(input_,))

    def replacing(self, path: Path, new: Node | tuple[Node, ...] | None) -> Case:
        return self.with_program(replace_at(self.program, path, new))


def chunks(length: int) -> Iterator[tuple[int, int]]:
    """Ranges to try removing from a sequence: all of it, then halves, quarters and so on, later ones first."""
    size = length
    while size:
        yield from ((max(end - size, 0), end) for end in range(length, 0, -size))
        size = (size + 1) // 2 if size > 1 else 0
