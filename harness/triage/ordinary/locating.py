"""Finds the line of the user's code at which a target and CPython first part.

The evidence is the reduction. It has run the function's beginnings alone, and later parts on the values that CPython
gave them. So in a minimal case everything before the last operation agrees, and that operation does not.
"""

from __future__ import annotations

import ast
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from enum import StrEnum

from ....generators.ordinary.reduction.programs import Program
from ....oracles.ordinary.standalone import Place

_IDLE = (ast.Name, ast.Constant, ast.Tuple, ast.Return, ast.FunctionDef, ast.Pass, ast.Expr, ast.If, ast.For, ast.While)


class Certainty(StrEnum):
    SHOWN = "this line alone fails, on the values that Python gives it"
    LIKELY = "the difference first shows at this line, and it needs other lines too"
    UNSURE = "the reduction did not end, so the cause may be in any line that is left"


@dataclass(frozen=True, slots=True)
class Location:
    """Where the two first part, how sure that is, and all the `lines` that the reduced case still has."""

    place: Place
    certainty: Certainty
    lines: tuple[Place, ...]


def locate(program: Program, minimal: bool) -> Location | None:
    """Returns where a reduced program fails, or None if no line of the user's is left in it."""
    places = list(_operations(program.kernel, program.helpers))
    # What does no operation can still fail, in taking its arguments or handing back its result.
    places = places or [place for node in program.kernel.body if (place := getattr(node, "place", None))]
    if not places:
        return None
    lines = tuple(sorted(set(places)))
    certainty = Certainty.SHOWN if len(lines) == 1 else Certainty.LIKELY if minimal else Certainty.UNSURE
    return Location(places[-1], certainty, lines)


def _operations(node: ast.AST, helpers: Mapping[str, ast.FunctionDef]) -> Iterator[Place]:
    """Yields the place of each operation, in the order in which they end. A helper's stand for the call of it."""
    children = node.body if isinstance(node, ast.FunctionDef) else ast.iter_child_nodes(node)
    children = [child for child in children if not isinstance(child, ast.FunctionDef)]
    inner = [place for child in children for place in _operations(child, helpers)]
    yield from inner
    name = getattr(node.func, "id", "") if isinstance(node, ast.Call) else ""
    # Giving a name to a value that was just computed adds nothing to computing it.
    only_names = isinstance(node, ast.Assign) and inner and isinstance(node.targets[0], ast.Name)
    if name in helpers:
        yield from _operations(helpers[name], {k: v for k, v in helpers.items() if k != name})
    elif not isinstance(node, _IDLE) and not only_names and (place := getattr(node, "place", None)):
        yield place
