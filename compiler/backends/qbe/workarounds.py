"""Faults of QBE 1.2, and the rewrites that keep clear of them."""

from collections.abc import Sequence

from ...ir.builder import Builder
from ...ir.nodes import Module, Op
from ...ir.rewrite import rewrite_module
from ...ir.types import Const, Operand
from ..protocol import Probe, Workaround

_HEADER = "from postpyc import vectorize\nfrom postyp import Array, f64, i64\n\n\n@vectorize\n"
# QBE mistakes a float constant for the integer with the same bits, and so for these identities.
_IDENTITY_BITS = {"add": 0, "sub": 0, "mul": 1, "div": 1}


def _hide_false_identities(module: Module) -> Module:
    def rule(builder: Builder, op: Op) -> Sequence[Operand] | None:
        left, right = op.args
        if right.type.is_float and right == Const(right.type, _IDENTITY_BITS[op.name]):
            return [builder.binary(op.name, left, builder.unary("opaque", right))]
        return None

    return rewrite_module(module, rule, frozenset({"add", "mul", "div"}))


WORKAROUNDS = (
    Workaround(
        "qbe-float-identity",
        "QBE 1.2 drops `x + 0.0`, and `x * c` and `x / c` where c is the smallest subnormal",
        Probe(_HEADER + "def kernel(x: f64) -> f64:\n    return x + 0.0\n", (-0.0,), 0.0),
        _hide_false_identities,
    ),
)
