"""Writes a whole program, with its inputs."""

from __future__ import annotations

import ast
import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

from ....oracles.ordinary.calls import Call
from ...choices import Choices, RandomChoices
from .expressions import Writer
from .features import Form, texts
from .inputs import Input, Signature, choose_signature, inputs_of
from .rules import Invalid
from .running import State, Step, try_statement
from .statements import Kind, Statement, any_statement, long_reduction, plain_call, scalar_assignment
from .steering import Avoid

_FEWEST_STATEMENTS, _MOST_STATEMENTS, _ATTEMPTS = 3, 6, 20
# These are added to the others, since they take a compiler next to no time.
_SCALAR_STATEMENTS = 3
_SEPARATE_SHARE, _LONG_SHARE = 0.46, 0.04


@dataclass(frozen=True, slots=True)
class Program:
    """A function `kernel`, and calls on which it is valid.

    `features` has those of the parameters, and then those of each statement. `hidden` variables are not returned.
    """

    parameters: tuple[str, ...]
    statements: tuple[Statement, ...]
    features: tuple[frozenset[str], ...]
    calls: tuple[Call, ...]
    hidden: frozenset[str] = frozenset()

    @property
    def source(self) -> str:
        results = dict.fromkeys(name for each in self.statements for name in each.results if name not in self.hidden)
        lines = [line for each in self.statements for line in each.text.splitlines()]
        lines.append(f"return {', '.join(results or self.parameters[:1])}")
        kernel = "\n    ".join([f"def kernel({', '.join(self.parameters)}):", *lines])
        is_parallel = any(Form.PRANGE in each.features for each in self.statements)
        functions = [*(each.helper for each in self.statements if each.helper), kernel]
        # Printing the tree drops the parentheses that are not needed.
        parts = ["import numpy as np" + "\nfrom numba import prange" * is_parallel]
        return "\n\n\n".join(parts + [ast.unparse(ast.parse(each)) for each in functions]) + "\n"

    def first(self, count: int) -> Program:
        """Returns the program cut short after this many statements."""
        return replace(
            self, statements=self.statements[:count], features=self.features[: count + 1], hidden=frozenset()
        )


def generate(seed: int, index: int, avoid: Avoid) -> Program:
    """Returns one program of a campaign."""
    return generate_from(RandomChoices(f"{seed} {index} numpy"), avoid)


def generate_from(choices: Choices, avoid: Avoid) -> Program:
    # Values are many, and say little. So they come from a seed, which leaves an engine the choices that shape the text.
    seed = choices.below(2**24)
    avoid = avoid.for_one_program(RandomChoices(f"{seed} steering"))
    values, share = RandomChoices(seed), choices.fraction()
    count = choices.between(_FEWEST_STATEMENTS, _MOST_STATEMENTS)
    if share > 1 - _LONG_SHARE:
        return _connected(choices, values, avoid, [long_reduction] * count, is_long=True)
    if share > 1 - _LONG_SHARE - _SEPARATE_SHARE:
        return _separate(choices, values, avoid, [plain_call] * count + [scalar_assignment])
    kinds: list[Kind] = [any_statement] * count
    for _ in range(_SCALAR_STATEMENTS):
        kinds.insert(choices.below(len(kinds)), scalar_assignment)
    return _connected(choices, values, avoid, kinds)


def _connected(
    choices: Choices, values: Choices, avoid: Avoid, kinds: Sequence[Kind], is_long: bool = False
) -> Program:
    """Returns a program with a statement of each kind, which may use the results of those before it."""
    signature = choose_signature(choices, avoid.refused, is_long)
    inputs = list(inputs_of(values, signature, avoid, may_insist=True))
    # Statements write to the arrays, so these are recorded first.
    calls = [Call.of(each.arguments) for each in inputs]
    states: Sequence[State] = list(_states(signature, inputs))
    steps: list[Step] = []
    for kind in kinds:
        # A compiler gives a scalar of two types a third, which would spread to whatever is computed from it.
        if steps and Form.RETYPE_IN_BLOCK in (last := steps[-1].statement).features:
            states = [state.without(last.results) for state in states]
        if step := _valid_step(choices, kind, f"v{len(steps)}", signature, states, avoid):
            steps.append(step)
            states = step.states
    statements = tuple(step.statement for step in steps)
    features = (texts(signature.features), *(step.features for step in steps))
    # A compiler treats a temporary otherwise if it is not returned.
    hidden = frozenset(name for name in _read_later(statements) if choices.chance(0.4))
    return Program(tuple(signature.names), statements, features, tuple(calls[x.number] for x in states), hidden)


def _separate(choices: Choices, values: Choices, avoid: Avoid, kinds: Sequence[Kind]) -> Program:
    """Returns a program of statements that each have parameters of their own, and write to none.

    So each meets all the edge values on which it is valid, whatever the others make of them.
    """
    steps: list[Step] = []
    columns: dict[str, list[Any]] = {}
    of_parameters: frozenset[str] = frozenset()
    for number, kind in enumerate(kinds):
        signature = replace(choose_signature(choices, avoid.refused), suffix=str(number))
        states = list(_states(signature, inputs_of(values, signature, avoid, may_insist=False)))
        if step := _valid_step(choices, kind, f"v{number}", signature, states, avoid):
            steps.append(step)
            used = [name for name in signature.names if _reads(step.statement, name)]
            columns |= {name: [state.variables[name] for state in step.states] for name in used}
            arrays = tuple(
                array for array, name in zip(signature.arrays, signature.names, strict=False) if name in used
            )
            of_parameters |= texts(replace(signature, arrays=arrays).features)
    if not columns:
        return _connected(choices, values, avoid, kinds)
    rows = range(max(map(len, columns.values())))
    calls = tuple(Call.of([column[row % len(column)] for column in columns.values()]) for row in rows)
    features = (of_parameters, *(step.features for step in steps))
    return Program(tuple(columns), tuple(step.statement for step in steps), features, calls)


def _states(signature: Signature, inputs: Iterable[Input]) -> Iterator[State]:
    for number, (arguments, need, has_edges) in enumerate(inputs):
        yield State(number, dict(zip(signature.names, arguments, strict=True)), need, has_edges)


def _valid_step(
    choices: Choices, kind: Kind, name: str, signature: Signature, states: Sequence[State], avoid: Avoid
) -> Step | None:
    def attempt() -> Step | None:
        index, count, _ = signature.names[-3:]
        writer = Writer(choices, states[0].variables, index, count, avoid.agreed)
        try:
            statement = kind(writer, name)
        except Invalid:
            return None
        return try_statement(replace(statement, calls=frozenset(writer.calls)), states, avoid)

    return next(filter(None, (choices.part(attempt) for _ in range(_ATTEMPTS))), None)


def _reads(statement: Statement, name: str) -> bool:
    return bool(re.search(rf"\b{name}\b", statement.text))


def _read_later(statements: Sequence[Statement]) -> list[str]:
    return [
        name
        for number, statement in enumerate(statements, 1)
        for name in statement.results
        if any(_reads(later, name) and name not in later.results for later in statements[number:])
    ]
