"""The values of plain integer constants, found without running anything."""

from __future__ import annotations

import operator
from collections.abc import Callable

from . import tree as t
from .dtypes import INT64
from .promotion import literal_value

_OPERATORS: dict[str, Callable[[int, int], int | None]] = {
    **{"+": operator.add, "-": operator.sub, "*": operator.mul},
    "//": lambda a, b: a // b if b else 0,
    "%": lambda a, b: a % b if b else 0,
    "**": lambda a, b: a**b if 0 <= b < 64 else None,
    "<<": lambda a, b: a << b if 0 <= b < 64 else None,
    ">>": lambda a, b: a >> b if b >= 0 else None,
}


def folded(node: t.Node | None, constant: Callable[[str], t.Expr | None]) -> int | None:
    """The value of Int64 arithmetic on literals and constants; None for anything else, and if it would wrap.

    `constant` gives the definition of a name, or None.
    """
    match node:
        case t.Name(name):
            return folded(constant(name), constant)
        case t.Binary(op, left, right) if op in _OPERATORS:
            a, b = folded(left, constant), folded(right, constant)
            value = None if a is None or b is None else _OPERATORS[op](a, b)
        case _:
            value = literal_value(node) if isinstance(node, t.Expr) else None
    return value if isinstance(value, int) and INT64.min <= value <= INT64.max else None
