"""The passes in their order, and what a candidate must be before it is run."""

from __future__ import annotations

import ast
import warnings
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial

from ....oracles.ordinary.calls import Call
from ...reduction.driver import Pass, Space
from . import expressions, inputs, lifting, statements
from .flow import maybe_unset
from .programs import Observer, Program, without_unused_globals

_TIDYING = (statements.without_dead_code, statements.without_unused_parameters)
# A smaller number in the text is seldom an extent.
_LEAST_EXTENT = 5


def space(observer: Observer, keeps_indices: bool = False) -> Space[Program]:
    """Returns the reduction. Inputs shrink first and often, since that needs no compiling and makes all else quick.

    One that `keeps_indices` spends no compiles on making them simpler.
    """

    def of_expressions(propose: Callable[[Program, Observer], Iterator[Program]]) -> Pass[Program]:
        return Pass(
            lambda old: (x for x in propose(old, observer) if not keeps_indices or _indices(x) <= _indices(old))
        )

    crop = Pass(_crop, restarts=True)
    shrink = [crop, Pass(partial(_on_call, inputs.shorter_lists)), Pass(partial(_on_call, inputs.simpler_numbers))]
    passes = [
        crop,
        Pass(partial(statements.prune, observer=observer)),
        Pass(partial(lifting.bisect, observer=observer), restarts=True),
        *shrink,
        Pass(lambda program: (tidy(program) for tidy in _TIDYING)),
        Pass(statements.delete),
        Pass(statements.inline_helpers),
        Pass(statements.unwrap),
        of_expressions(expressions.replace_by_operand),
        of_expressions(lifting.lift),
        Pass(statements.inline_variables),
        Pass(statements.drop_options),
        *shrink,
        Pass(partial(_on_call, inputs.plainer_layouts)),
        Pass(partial(_on_call, inputs.simpler_elements)),
        Pass(expressions.shrink_constants),
        Pass(expressions.inline_indices),
    ]
    return Space(passes, lambda each: each.simplicity, lambda each: (each.digest, each.same_values), _admit)


def space_of_inputs() -> Space[Program]:
    """Returns the reduction that leaves the text as it is."""
    changes = (inputs.shorter_lists, inputs.simpler_numbers, inputs.plainer_layouts, inputs.simpler_elements)
    crop = Pass(lambda program: (program.with_call(call) for call, _ in inputs.crops(program.call)), restarts=True)
    passes = [crop, *(Pass(partial(_on_call, each)) for each in changes)]
    return Space(passes, lambda each: each.simplicity, lambda each: each.digest, _admit)


def _indices(program: Program) -> set[str]:
    return {ast.unparse(node.slice) for node in ast.walk(program.tree) if isinstance(node, ast.Subscript)}


def _on_call(propose: Callable[[Call], Iterator[Call]], program: Program) -> Iterator[Program]:
    return map(program.with_call, propose(program.call))


def _crop(program: Program) -> Iterator[Program]:
    """Crops arrays. Where the text spells out an extent, it is changed too."""
    numbers = [(node, node.value) for node in ast.walk(program.tree) if isinstance(node, ast.Constant)]
    spelled = [(node, value) for node, value in numbers if type(value) is int and value >= _LEAST_EXTENT]
    for call, lengths in inputs.crops(program.call):
        yield program.with_call(call)
        if edits := [(node, ast.Constant(lengths[value])) for node, value in spelled if value in lengths]:
            yield program.edited(*edits).with_call(call)


def _admit(candidate: Program, best: Program) -> Program | None:
    if candidate.tree is best.tree:
        return candidate
    tidied = without_unused_globals(candidate)
    for tidy in _TIDYING:
        # If the best so far is untidy, the failure may need that.
        if tidy(best).simplicity == best.simplicity:
            tidied = without_unused_globals(tidy(tidied))
    try:
        with warnings.catch_warnings(action="ignore"):
            compile(tidied.printed[0], "<candidate>", "exec")
    except (SyntaxError, ValueError):
        return None
    return replace(tidied, same_values=candidate.same_values) if maybe_unset(tidied) <= maybe_unset(best) else None
