"""Swaps float operations that the target would get wrong for the runtime library's exact routines."""

from collections.abc import Sequence

from .. import runtime
from ..ir.builder import Builder
from ..ir.nodes import Module, Op
from ..ir.rewrite import map_functions, rewrite
from ..ir.types import F32, F64, UNSIGNED_OF_WIDTH, Const, Operand
from .legalize import Target, link_runtime

_SOFTENED = frozenset(
    {"add", "sub", "mul", "div", "sqrt", "neg", "abs", "floor", "ceil", "eq", "ne", "lt", "le", "convert"}
)
# Beside a number this large a subnormal is lost anyway, and no sum with it is subnormal.
_DWARFS_SUBNORMALS = {F32: 2.0**-100, F64: 2.0**-960}


def soften_floats(module: Module, target: Target, math: str) -> Module:
    def soften(builder: Builder, op: Op) -> Sequence[Operand] | None:
        return [_exactly(builder, op)] if _is_at_risk(op, target) else None

    softened = map_functions(module, lambda each: each if each.flush_proof else rewrite(each, soften, _SOFTENED))
    return link_runtime(softened, target, math)


def _is_at_risk(op: Op, target: Target) -> bool:
    type_ = op.args[0].type
    if op.name == "convert":
        return type_.is_float and op.results[0].type.is_float and bool(target.flushes)
    if op.name in ("div", "sqrt") and type_ in target.inexact:
        return True
    if type_ not in target.flushes:
        return False
    if op.name in ("eq", "ne") and op.args[0] is op.args[1]:
        return False
    if op.name in ("add", "sub", "eq", "ne", "lt", "le"):
        return not any(isinstance(arg, Const) and abs(arg.value) >= _DWARFS_SUBNORMALS[type_] for arg in op.args)
    return True


def _exactly(builder: Builder, op: Op) -> Operand:
    type_ = op.args[0].type
    sign_bit = 1 << (type_.bits - 1)

    def routine(name: str, *args: Operand) -> Operand:
        return runtime.call(builder, "softfloat", f"{name}{type_.bits}", *args)

    def on_bits(name: str, operand: Operand, mask: int) -> Operand:
        bits = builder.op("bitcast", UNSIGNED_OF_WIDTH[type_.bits], operand)
        return builder.op("bitcast", type_, builder.binary(name, bits, mask))

    match op.name:
        case "convert":
            return runtime.call(builder, "softfloat", "widen" if type_ is F32 else "narrow", *op.args)
        case "neg":
            return on_bits("xor", op.args[0], sign_bit)
        case "abs":
            return on_bits("and", op.args[0], sign_bit - 1)
        case "sub":
            return routine("add", op.args[0], on_bits("xor", op.args[1], sign_bit))
        case "ne":
            return builder.negate(routine("eq", *op.args))
    return routine(op.name, *op.args)
