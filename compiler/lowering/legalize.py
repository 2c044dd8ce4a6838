"""Expands the language's operations into those that the target has, and links the runtime routines that they call.

All of the language's edge cases are settled here, so that emitters hold spelling and no meaning.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from .. import runtime
from ..ir.builder import Builder
from ..ir.nodes import Function, Module, Op, Region, callees
from ..ir.operations import LANGUAGE, OPTIONAL
from ..ir.rewrite import rewrite, with_functions
from ..ir.types import BOOL, F32, F64, I64, U32, U64, UNSIGNED_OF_WIDTH, Const, Operand, Type, const, zero


@dataclass(frozen=True)
class Target:
    """What the machine under a backend can be trusted with. Legalization supplies the rest."""

    operations: frozenset[str]  # which of `ir.operations.OPTIONAL` and `NATIVE` it has
    flushes: frozenset[Type] = frozenset()  # float types whose subnormals it may flush
    inexact: frozenset[Type] = frozenset()  # float types whose division or square root may be off
    lacks: frozenset[Type] = frozenset()  # float and 64-bit types on which it cannot compute at all


def legalize(module: Module, target: Target, math: str) -> Module:
    functions = {name: _legalize(function, target, math) for name, function in module.functions.items()}
    return link_runtime(with_functions(module, functions), target, math)


def link_runtime(module: Module, target: Target, math: str) -> Module:
    """Add, legalized, the runtime routines that `module` calls and lacks."""
    functions = dict(module.functions)
    pending = list(functions.values())
    while pending:
        for name in callees(pending.pop()):
            if name not in functions:
                functions[name] = _legalize(runtime.function_named(name), target, math)
                pending.append(functions[name])
    return with_functions(module, functions)


def _legalize(function: Function, target: Target, math: str) -> Function:
    def expand(builder: Builder, op: Op) -> Sequence[Operand]:
        if op.name == "for":
            return counted_loop(builder, op)
        return [EXPANSIONS[op.name](Expander(builder, target, math), op)]

    return rewrite(function, expand, frozenset(LANGUAGE.keys() | (OPTIONAL.keys() - target.operations)))


@dataclass(frozen=True)
class Expander:
    """Emits only what the target has."""

    builder: Builder
    target: Target
    math: str

    def emit(self, name: str, *args: Operand) -> Operand:
        """Emit an operation of the `OPTIONAL` table, or its expansion if the target lacks it."""
        if name in self.target.operations:
            return self.builder.op(name, args[-1].type, *args)
        return EXPANSIONS[name](self, Op(name, args))

    def select(self, condition: Operand, if_true: Operand, if_false: Operand) -> Operand:
        return self.emit("select", condition, if_true, if_false)

    def convert(self, operand: Operand, type_: Type) -> Operand:
        return operand if operand.type is type_ else self.builder.op("convert", type_, operand)

    def bits(self, operand: Operand) -> Operand:
        return self.builder.op("bitcast", UNSIGNED_OF_WIDTH[operand.type.bits], operand)

    def call(self, module: str, name: str, *args: Operand) -> Operand:
        return runtime.call(self.builder, module, name, *args)

    def libm(self, name: str, *args: Operand) -> Operand:
        return self.builder.op("libm", args[0].type, *args, attr=name + "f" * (args[0].type is F32))


def counted_loop(builder: Builder, op: Op) -> Sequence[Operand]:
    """Emit a `for` as a `loop`."""
    start, stop, *inits = op.args
    (body,) = op.regions
    index, *carried = body.params
    head = Builder()
    head.exit_if(head.binary("le", stop, index), "break", *carried)

    def advance(ops: Sequence[Op]) -> tuple[Op, ...]:
        ops = [
            each._replace(regions=tuple(Region((), advance(arm.ops)) for arm in each.regions))
            if each.name == "if"
            else each
            for each in ops
        ]
        if ops[-1].name != "continue":
            return tuple(ops)
        tail = Builder()
        tail.effect("continue", tail.binary("add", index, 1), *ops[-1].args)
        return (*ops[:-1], *tail.ops)

    return builder.append(
        Op("loop", (start, *inits), op.results, None, (Region(body.params, (*head.ops, *advance(body.ops))),))
    )


def _divide(x: Expander, op: Op) -> Operand:
    """Expand `floordiv` or `mod`."""
    (a, b), binary, type_ = op.args, x.builder.binary, op.args[0].type
    if type_.is_float:
        return x.call("arithmetic", f"float_{op.name}{type_.bits}", a, b)
    if isinstance(b, Const) and b.value > 0 and b.bits.bit_count() == 1:
        return binary("and", a, b.bits - 1) if op.name == "mod" else binary("shr", a, b.bits.bit_length() - 1)
    special = binary("eq", b, 0)
    if type_.signed:
        special = binary("or", special, binary("eq", b, -1))
    divisor = x.select(special, const(type_, 1), b)
    quotient = binary("quot", a, divisor)
    if type_.signed or op.name == "mod":
        remainder = binary("sub", a, binary("mul", quotient, divisor))
        if not type_.signed:
            return remainder
        was_rounded_up = binary("and", binary("ne", remainder, 0), binary("lt", binary("xor", remainder, b), 0))
        if op.name == "mod":
            return x.select(was_rounded_up, binary("add", remainder, b), remainder)
        quotient = binary("sub", quotient, x.convert(was_rounded_up, type_))
    # Multiplying by 0 or -1 gives just what dividing by it should.
    return x.select(special, binary("mul", a, b), quotient)


def _power(x: Expander, op: Op) -> Operand:
    type_ = op.args[0].type
    if type_.is_float and x.math == "libm":
        return x.libm("pow", *op.args)
    if type_.is_float:
        wide, routine = F64, ("portable", "pow")
    else:
        wide, routine = (
            (I64, ("arithmetic", "signed_power")) if type_.signed else (U64, ("arithmetic", "unsigned_power"))
        )
    return x.convert(x.call(*routine, *(x.convert(arg, wide) for arg in op.args)), type_)


def _shift(x: Expander, op: Op) -> Operand:
    (value, count), binary, type_ = op.args, x.builder.binary, op.args[0].type
    in_range = binary("lt", x.convert(count, U64 if count.type.bits == 64 else U32), type_.bits)
    safe_count = x.select(in_range, x.convert(count, type_), const(type_, type_.bits - 1))
    shifted = binary("shl" if op.name == "lshift" else "shr", value, safe_count)
    return shifted if op.name == "rshift" and type_.signed else x.select(in_range, shifted, zero(type_))


def _cast(x: Expander, op: Op) -> Operand:
    (value,), binary, type_ = op.args, x.builder.binary, op.results[0].type
    if value.type is BOOL and type_.is_float:
        return x.select(value, const(type_, 1.0), zero(type_))
    if type_.is_float or not value.type.is_float:
        return x.convert(value, type_)
    # Both bounds are exact in either float type, and a NaN fails every comparison with them.
    low, high = const(value.type, type_.min or -1), const(value.type, type_.max + 1)
    fits = binary("and", binary("lt", low, value), binary("lt", value, high))
    result = x.convert(x.select(fits, value, zero(value.type)), type_)
    result = x.select(binary("le", high, value), const(type_, type_.max), result)
    return x.select(binary("le", value, low), const(type_, type_.min), result) if type_.signed else result


def _sign_bit(type_: Type) -> Const:
    return const(UNSIGNED_OF_WIDTH[type_.bits], 1 << (type_.bits - 1))


def _with_sign(x: Expander, magnitude: Operand, source: Operand) -> Operand:
    """`magnitude`, whose sign bit is clear, with that of `source`."""
    sign = x.builder.binary("and", x.bits(source), _sign_bit(source.type))
    return x.builder.op("bitcast", source.type, x.builder.binary("or", x.bits(magnitude), sign))


def _copysign(x: Expander, op: Op) -> Operand:
    value, source = op.args
    source = x.select(x.builder.binary("ne", source, source), zero(source.type), source)
    return _with_sign(x, _absolute(x, Op("abs", (value,))), source)


def _absolute(x: Expander, op: Op) -> Operand:
    (value,) = op.args
    return x.builder.op("bitcast", value.type, x.builder.binary("and", x.bits(value), _sign_bit(value.type).bits - 1))


def _whole(x: Expander, op: Op) -> Operand:
    """Expand `floor` or `ceil`. They are exact in every libm, so it serves both math modes."""
    (value,) = op.args
    if value.type in x.target.flushes:
        return x.call("softfloat", f"{op.name}{value.type.bits}", value)
    return x.libm(op.name, value)


def _truncate(x: Expander, op: Op) -> Operand:
    (value,) = op.args
    return _with_sign(x, x.emit("floor", x.emit("abs", value)), value)


def _round_to_even(x: Expander, op: Op) -> Operand:
    (value,), binary = op.args, x.builder.binary
    # From here up every float is whole, so adding this much rounds the fraction away.
    whole_from = 2.0**52 if value.type is F64 else 2.0**23
    magnitude = x.emit("abs", value)
    rounded = binary("sub", binary("add", magnitude, whole_from), whole_from)
    return _with_sign(x, x.select(binary("lt", magnitude, whole_from), rounded, magnitude), value)


def _select(x: Expander, op: Op) -> Operand:
    condition, if_true, if_false = op.args
    return x.builder.if_(condition, lambda: [if_true], lambda: [if_false])[0]


def _math(x: Expander, op: Op) -> Operand:
    return x.libm(op.attr, *op.args) if x.math == "libm" else x.call("portable", op.attr, *op.args)


def _fmod(x: Expander, op: Op) -> Operand:
    return x.libm("fmod", *op.args) if x.math == "libm" else x.call("fmod", "fmod", *op.args)


EXPANSIONS: dict[str, Callable[[Expander, Op], Operand]] = {
    "floordiv": _divide,
    "mod": _divide,
    "pow": _power,
    "lshift": _shift,
    "rshift": _shift,
    "cast": _cast,
    "copysign": _copysign,
    "fmod": _fmod,
    "math": _math,
    "to_half": lambda x, op: x.call("half", "to_half", *op.args),
    "from_half": lambda x, op: x.call("half", "from_half", *op.args),
    "abs": _absolute,
    "floor": _whole,
    "ceil": _whole,
    "trunc": _truncate,
    "rint": _round_to_even,
    "select": _select,
}
