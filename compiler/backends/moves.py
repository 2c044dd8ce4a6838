"""A terminator sets all of its target's values at once; the text backends can only assign one after another."""

from collections.abc import Sequence
from typing import NamedTuple

from ..ir.types import Operand, Value

Moves = list[tuple[Value, Operand]]


class Exit(NamedTuple):
    """Where a terminator goes, as the backend spells it, and the variables that take its operands."""

    variables: Sequence[Value]
    jump: str


def sequential_moves(variables: Sequence[Value], operands: Sequence[Operand]) -> tuple[Moves, Moves]:
    """The copies to new values that set aside what would be overwritten too soon, and then the assignments."""
    moves = [(to, source) for to, source in zip(variables, operands, strict=True) if to is not source]
    overwritten = {to for to, _ in moves}
    saved: dict[Operand, Value] = {source: Value(source.type) for _, source in moves if source in overwritten}
    return [(copy, source) for source, copy in saved.items()], [(to, saved.get(at, at)) for to, at in moves]
