"""Splits each 64-bit integer into two 32-bit words, for a device without `shaderInt64`.

`emulate` has already replaced their division, and their conversions to and from floats, by calls.
"""

from collections.abc import Callable

from ...ir.builder import Builder
from ...ir.nodes import Module, Op, Table
from ...ir.rewrite import map_functions
from ...ir.types import BOOL, I32, I64, U32, U64, Const, Operand, Type, const, zero
from ...lowering.retype import Parts, retype
from .layout import words_of

_WORDS: dict[Type, tuple[Type, ...]] = {I64: (U32, U32), U64: (U32, U32)}
_ZERO = zero(U32)


def split_into_words(module: Module) -> Module:
    return map_functions(module, lambda function: retype(function, _WORDS, _split))


def _split(builder: Builder, op: Op, args: list[Parts]) -> list[Parts] | None:
    if op.name not in _RULES:
        return None
    parts = _RULES[op.name](builder, op, *args)
    return [parts] if op.results else []


def _as(builder: Builder, type_: Type, word: Operand) -> Operand:
    return word if word.type is type_ else builder.op("convert", type_, word)


def _add(builder: Builder, _: Op, a: Parts, b: Parts) -> Parts:
    low = builder.binary("add", a[0], b[0])
    carry = _as(builder, U32, builder.binary("lt", low, a[0]))
    return low, builder.binary("add", builder.binary("add", a[1], b[1]), carry)


def _subtract(builder: Builder, _: Op, a: Parts, b: Parts) -> Parts:
    borrow = _as(builder, U32, builder.binary("lt", a[0], b[0]))
    return builder.binary("sub", a[0], b[0]), builder.binary("sub", builder.binary("sub", a[1], b[1]), borrow)


def _multiply(builder: Builder, _: Op, a: Parts, b: Parts) -> Parts:
    binary = builder.binary
    (a0, a1), (b0, b1) = [(binary("and", word, 0xFFFF), binary("shr", word, 16)) for word in (a[0], b[0])]
    middle = binary("add", binary("mul", a1, b0), binary("shr", binary("mul", a0, b0), 16))
    other = binary("add", binary("mul", a0, b1), binary("and", middle, 0xFFFF))
    high = binary("add", binary("mul", a1, b1), binary("add", binary("shr", middle, 16), binary("shr", other, 16)))
    crossed = binary("add", binary("mul", a[0], b[1]), binary("mul", a[1], b[0]))
    return binary("mul", a[0], b[0]), binary("add", high, crossed)


def _shift(builder: Builder, op: Op, value: Parts, count: Parts) -> Parts:
    """Bits leave one word, the `source`, for the other."""
    binary, is_left, is_signed = builder.binary, op.name == "shl", op.name == "shr" and op.args[0].type.signed
    source, other = value if is_left else value[::-1]
    back, within = "shr" if is_left else "shl", binary("and", count[0], 31)

    def shifted(by: Operand) -> Operand:
        type_ = I32 if is_signed else U32
        return _as(builder, U32, binary(op.name, _as(builder, type_, source), _as(builder, type_, by)))

    if isinstance(count[0], Const) and count[0].bits % 32:
        crossing = binary(back, source, 32 - count[0].bits % 32)
    else:
        # In two steps, since a shift by 32 is not defined.
        crossing = binary(back, binary(back, source, 1), binary("xor", within, 31))
    moved, is_near = shifted(within), binary("lt", count[0], 32)
    source_word = builder.select(is_near, moved, shifted(const(U32, 31)) if is_signed else _ZERO)
    other_word = builder.select(is_near, binary("or", binary(op.name, other, within), crossing), moved)
    return (source_word, other_word) if is_left else (other_word, source_word)


def _equality(builder: Builder, op: Op, a: Parts, b: Parts) -> Parts:
    return (builder.binary("and" if op.name == "eq" else "or", *_each_word(builder, op, a, b)),)


def _order(builder: Builder, op: Op, a: Parts, b: Parts) -> Parts:
    type_ = I32 if op.args[0].type.signed else U32
    by_high = builder.binary("lt", _as(builder, type_, a[1]), _as(builder, type_, b[1]))
    return (builder.select(builder.binary("eq", a[1], b[1]), builder.binary(op.name, a[0], b[0]), by_high),)


def _each_word(builder: Builder, op: Op, a: Parts, b: Parts) -> Parts:
    return tuple([builder.binary(op.name, *words) for words in zip(a, b, strict=True)])


def _convert(builder: Builder, op: Op, value: Parts) -> Parts:
    source, result = op.args[0].type, op.results[0].type
    if source in _WORDS:
        return value if result in _WORDS else (_as(builder, result, value[0]),)
    is_extended = source is not BOOL and source.signed
    high = _as(builder, U32, builder.binary("shr", value[0], 31)) if is_extended else _ZERO
    return _as(builder, U32, value[0]), high


def _addresses(builder: Builder, address: Parts) -> Parts:
    return address[0], builder.offset(address[0], const(I32, 4))


def _store(builder: Builder, _: Op, address: Parts, value: Parts) -> Parts:
    for pair in zip(_addresses(builder, address), value, strict=True):
        builder.store(*pair)
    return ()


def _lookup(builder: Builder, op: Op, index: Parts) -> Parts:
    tables: list[Table] = [op.attr]
    if op.attr.type in _WORDS:
        words = [tuple([bits >> shift & U32.max for bits in op.attr.bits]) for shift in (0, 32)]
        tables = [Table(f"{op.attr.name}#{n}", U32, each) for n, each in enumerate(words)]
    type_, position = U32 if op.attr.type in _WORDS else op.results[0].type, _as(builder, I32, index[0])
    return tuple([builder.op("lookup", type_, position, attr=table) for table in tables])


def _argument(builder: Builder, op: Op) -> Parts:
    return tuple([builder.op("intrinsic", U32, attr=field) for field in words_of(op.attr)])


_RULES: dict[str, Callable[..., Parts]] = {
    "add": _add,
    "sub": _subtract,
    "mul": _multiply,
    **dict.fromkeys(("and", "or", "xor"), _each_word),
    **dict.fromkeys(("shl", "shr"), _shift),
    **dict.fromkeys(("eq", "ne"), _equality),
    **dict.fromkeys(("lt", "le"), _order),
    "select": lambda builder, _, test, a, b: tuple([builder.select(*test, *arms) for arms in zip(a, b, strict=True)]),
    "opaque": lambda builder, _, value: tuple([builder.unary("opaque", word) for word in value]),
    "convert": _convert,
    "offset": lambda builder, _, address, distance: (builder.offset(*address, _as(builder, I32, distance[0])),),
    "load": lambda builder, _, address: tuple([builder.load(U32, each) for each in _addresses(builder, address)]),
    "store": _store,
    "lookup": _lookup,
    "intrinsic": _argument,
}
