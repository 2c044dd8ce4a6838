"""Writes a whole program, with its inputs."""

from __future__ import annotations

import ast
import re
from collections.abc import Sequence
from dataclasses import dataclass, replace

from ....oracles.ordinary.calls import Call
from ...choices import Choices, RandomChoices
from .expressions import Writer
from .features import Form, texts
from .inputs import Signature, choose_signature, inputs_of
from .rules import Invalid
from .running import State, Step, try_statement
from .statements import Kind, Statement, any_statement, long_sum, plain_call, scalar_assignment
from .steering import Avoid

_FEWEST_STATEMENTS, _MOST_STATEMENTS, _ATTEMPTS = 3, 6, 20
# These are added to each program, since they take a compiler next to no time.
_SCALAR_STATEMENTS = 3
# The share of programs that are only calls on the parameters. Edge values reach those, and few rules drop them.
_PLAIN_CALLS_SHARE = 0.3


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
    signature = choose_signature(choices, avoid.refused)
    states: Sequence[State] = [
        State(Call.of(arguments), dict(zip(signature.names, arguments, strict=True)), need, has_edges)
        for arguments, need, has_edges in inputs_of(RandomChoices(seed), signature, avoid)
    ]
    steps: list[Step] = []
    for kind in _kinds(choices, signature):
        if step := _valid_step(choices, kind, steps, states, avoid):
            steps.append(step)
            states = step.states
    statements = tuple(step.statement for step in steps)
    features = (texts(signature.features), *(step.features for step in steps))
    # A compiler treats a temporary otherwise if it is not returned.
    hidden = frozenset(name for name in _read_later(statements) if choices.chance(0.4))
    return Program(tuple(signature.names), statements, features, tuple(state.call for state in states), hidden)


def _kinds(choices: Choices, signature: Signature) -> list[Kind]:
    """Returns the kind of each statement."""
    count = choices.between(_FEWEST_STATEMENTS, _MOST_STATEMENTS)
    if signature.is_long:
        return [long_sum] * count
    if choices.chance(_PLAIN_CALLS_SHARE):
        return [plain_call] * count
    kinds: list[Kind] = [any_statement] * count
    for _ in range(_SCALAR_STATEMENTS):
        kinds.insert(choices.below(len(kinds)), scalar_assignment)
    return kinds


def _valid_step(
    choices: Choices, kind: Kind, steps: Sequence[Step], states: Sequence[State], avoid: Avoid
) -> Step | None:
    # A compiler gives a scalar of two types a third, which would spread to whatever is computed from it.
    unsteady = {x for step in steps if Form.RETYPE_IN_BLOCK in step.statement.features for x in step.statement.results}
    names = [name for name in states[0].variables if name not in unsteady]
    states = [replace(state, variables={name: state.variables[name] for name in names}) for state in states]

    def attempt() -> Step | None:
        writer = Writer(choices, states[0].variables, agreed=avoid.agreed)
        try:
            statement = kind(writer, f"v{len(steps)}")
        except Invalid:
            return None
        return try_statement(replace(statement, calls=frozenset(writer.calls)), states, avoid)

    return next(filter(None, (choices.part(attempt) for _ in range(_ATTEMPTS))), None)


def _read_later(statements: Sequence[Statement]) -> list[str]:
    return [
        name
        for number, statement in enumerate(statements, 1)
        for name in statement.results
        if any(re.search(rf"\b{name}\b", later.text) and name not in later.results for later in statements[number:])
    ]
