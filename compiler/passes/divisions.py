"""Quick paths for `//` and `%` of integers by a variable. The general operation stays, for other operands."""

from collections.abc import Sequence

from ..ir.builder import Builder
from ..ir.nodes import Function, Region, walk
from ..ir.types import F64, I64, U64, Const, Operand
from .loops.shapes import COLD, dependents

_EXACT_BITS = 53  # the rounded quotient of two such integers has the whole part of the true one


def divide_naturals(
    builder: Builder, operands: Sequence[Operand], names: Sequence[str], as_floats: bool = False
) -> Sequence[Operand]:
    """Emit the divisions in `names`, with a quick path for a dividend >= 0 and a divisor > 0.

    A machine starts several divisions of floats in the time of one of integers, though each may take longer.
    """
    (a, b), binary = operands, builder.binary
    signs = binary("or", a, binary("or", b, binary("sub", b, 1)))

    def results(quotient: Operand) -> Sequence[Operand]:
        return [binary("sub", a, binary("mul", quotient, b)) if name == "mod" else quotient for name in names]

    def plain() -> Sequence[Operand]:
        return results(binary("quot", a, b)) if "floordiv" in names else [binary("rem", a, b)]

    def whole() -> Sequence[Operand]:
        return builder.if_(binary("lt", signs, 0), lambda: [binary(name, a, b) for name in names], plain, COLD)

    def through_floats() -> Sequence[Operand]:
        return results(builder.op("convert", a.type, binary("div", *(builder.op("cast", F64, x) for x in (a, b)))))

    if not as_floats or a.type is not I64:
        return whole()
    is_large = binary("ne", binary("shr", builder.op("cast", U64, signs), _EXACT_BITS), 0)
    return builder.if_(is_large, whole, through_floats, COLD)


def wrap_index(builder: Builder, operands: Sequence[Operand]) -> Operand:
    """Emit `(i + 1) % n`, which mostly is its dividend."""
    a, b = operands
    is_outside = builder.binary("or", builder.binary("lt", a, 0), builder.binary("le", b, a))
    return builder.if_(is_outside, lambda: divide_naturals(builder, operands, ["mod"]), lambda: [a], COLD)[0]


def near_counters(function: Function) -> set[Operand]:
    """The sums of loops' counters with one another and with constants and parameters. Bare counters are left out."""
    counters = {op.regions[0].params[0] for op in walk(function.body) if op.name == "for"}
    sums = set[Operand]()
    for op in walk(function.body):
        moving = [arg for arg in op.args if arg in counters or arg in sums]
        fixed = [arg for arg in op.args if type(arg) is Const or arg in function.params]
        if op.name in ("add", "sub") and moving and len(moving + fixed) == 2:
            sums.add(op.results[0])
    return sums


def is_waited_for(body: Region, value: Operand) -> bool:
    """Whether a loop hands on to its next iteration something that is computed from `value`."""
    found = dependents(body, {value})
    return any(op.name == "continue" and not found.isdisjoint(op.args) for op in walk(body))
