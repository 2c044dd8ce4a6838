"""Shortens the quick path of `int(x)`: convert first, and look at the result.

The `arithmetic` pass tests a float's bits before it converts, as the IR requires. But x86-64 gives the least integer
for every float that does not fit, so only that result needs the slow path, which is right for a float that gives it.
"""

from collections.abc import Sequence

from ....ir.builder import Builder
from ....ir.nodes import Function, Op, Region
from ....ir.rewrite import rewrite
from ....ir.types import I64, Operand
from ....passes.loops.shapes import COLD


def convert_before_testing(function: Function) -> Function:
    return rewrite(function, _reorder, frozenset({"if"})) if "bitcast" in function.operation_names else function


def _reorder(builder: Builder, op: Op) -> Sequence[Operand] | None:
    saturating, (_, (conversion, *rest)) = op.regions
    if op.attr != COLD or conversion.name != "convert" or rest != [Op("yield", conversion.results)]:
        return None
    if not conversion.args[0].type.is_float or conversion.results[0].type is not I64:  # an I32 may stand for an I8
        return None
    (converted,) = builder.append(conversion)
    is_least = builder.binary("eq", converted, I64.min)
    return builder.append(op._replace(args=(is_least,), regions=(saturating, Region((), tuple(rest)))))
