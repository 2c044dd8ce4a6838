"""Faults of C compilers, and how to keep clear of them."""

from collections.abc import Sequence

from ...ir.builder import Builder
from ...ir.nodes import Function, Module, Op, walk
from ...ir.rewrite import map_functions, rewrite
from ...ir.types import Operand
from ..protocol import Probe, Workaround

_ROUNDED_PAIR = """\
from postpyc import vectorize
from postyp import Array, f32, f64, i64


@vectorize
def kernel(a: f64, b: f64, index: i64) -> f64:
    pair: Array[f64] = [f32(a), f32(b)]
    return pair[index]
"""

_THROUGH_INTEGER = """\
from postpyc import vectorize
from postyp import f64


@vectorize
def kernel(x: f64) -> f64:
    return f64(round(x))
"""


def _hide_truncations(module: Module) -> Module:
    """Hide float-to-integer conversions in each vector function that converts back. Only those are at risk."""

    def hide(builder: Builder, op: Op) -> Sequence[Operand] | None:
        if not (op.args[0].type.is_float and op.results[0].type.is_integer):
            return None
        return [builder.unary("opaque", builder.op("convert", op.results[0].type, *op.args))]

    def convert(function: Function) -> Function:
        conversions = (op for op in walk(function.body) if op.name == "convert")
        if function.vector and any(op.args[0].type.is_integer and op.results[0].type.is_float for op in conversions):
            return rewrite(function, hide, frozenset({"convert"}))
        return function

    return map_functions(module, convert)


WORKAROUNDS = (
    Workaround(
        "gcc-vector-rounding",
        "gcc 12 vectorizes two neighbouring conversions to Float32 and back, and then drops them both",
        Probe(_ROUNDED_PAIR, (0.1, 0.1, 1), 0.10000000149011612),
        cflags=("-fno-tree-slp-vectorize",),
    ),
    Workaround(
        "gcc-negative-zero-truncation",
        "In a vector version at -O3, gcc 12 makes one rounding of a conversion to an integer and back, and keeps -0.0",
        Probe(_THROUGH_INTEGER, (-0.3,), 0.0, ((-0.3,),) * 31),
        _hide_truncations,
    ),
)
