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
from .inputs import choose_signature, inputs_of, inputs_of_one_shape
from .rules import Invalid
from .running import State, Step, try_statement
from .statements import Statement, write_statement
from .steering import Avoid

_FEWEST_STATEMENTS, _MOST_STATEMENTS, _ATTEMPTS = 3, 7, 60
_EDGE_SHARE = 0.25


@dataclass(frozen=True, slots=True)
class Program:
    """A function `kernel`, and calls on which it is valid.

    `features` has those of the parameters, and then those of each statement. `hidden` variables are not returned.
    """

    parameters: tuple[str, ...]
    statements: tuple[Statement, ...]
    features: tuple[frozenset[str], ...]
    calls: tuple[Call, ...]
    has_edges: bool = False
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
    has_edges = choices.chance(_EDGE_SHARE) and not avoid.only_exact
    inputs = (inputs_of_one_shape if avoid.one_shape else inputs_of)(RandomChoices(seed), signature, has_edges)
    states: Sequence[State] = [State(Call.of(each), dict(zip(signature.names, each, strict=True))) for each in inputs]
    steps: list[Step] = []
    wanted = choices.between(_FEWEST_STATEMENTS, _MOST_STATEMENTS)
    for _ in range(_ATTEMPTS):
        if step := choices.part(lambda states=states: _attempt(choices, steps, states, avoid, has_edges)):
            steps.append(step)
            states = step.states
        if len(steps) == wanted:
            break
    statements = tuple(step.statement for step in steps)
    features = (texts(signature.features), *(step.features for step in steps))
    # A compiler treats a temporary otherwise if it is not returned.
    hidden = frozenset(name for name in _read_later(statements) if choices.chance(0.4))
    return Program(tuple(signature.names), statements, features, tuple(x.call for x in states), has_edges, hidden)


def _attempt(
    choices: Choices, steps: Sequence[Step], states: Sequence[State], avoid: Avoid, has_edges: bool
) -> Step | None:
    # A compiler gives a scalar of two types a third, which would spread to whatever is computed from it.
    unsteady = {x for step in steps if Form.RETYPE_IN_BLOCK in step.statement.features for x in step.statement.results}
    variables = {name: value for name, value in states[0].variables.items() if name not in unsteady}
    try:
        statement = write_statement(Writer(choices, variables), f"v{len(steps)}")
    except Invalid:
        return None
    states = [replace(state, variables={name: state.variables[name] for name in variables}) for state in states]
    return try_statement(statement, states, avoid, has_edges)


def _read_later(statements: Sequence[Statement]) -> list[str]:
    return [
        name
        for number, statement in enumerate(statements, 1)
        for name in statement.results
        if any(re.search(rf"\b{name}\b", later.text) and name not in later.results for later in statements[number:])
    ]
