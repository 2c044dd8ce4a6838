"""The x86-64 rules for each operation on vectors: one table for SSE2, and one for AVX2.

A loop with an operation that has no row here stays scalar.
"""

from collections.abc import Callable
from functools import cache

from ....ir.types import F32, F64, FLOATS, I32, I64, NARROW, U32, U64, WIDE_INTEGERS, Const, Operand, Type
from ....passes.widen import WIDER
from ..assembly import Mem
from ..mir import Virtual
from ..selection import AS_IS, COUNT, LAST_USE, REGISTER, Kind, Rows, Rule, rule, signed
from ..vectors import Lanes, lanes_of
from .floats import PREDICATES, compare, float_rows, instruction, number, select, suffix
from .selector import ADDRESS, EITHER, MEMORY, X86Selector, register_bytes

_ROUNDINGS = {"rint": 8, "floor": 9, "ceil": 10, "trunc": 11}  # the immediate of `vroundpd`
_LETTERS = {1: "b", 2: "w", 4: "d", 8: "q"}

new, emit = X86Selector.new, X86Selector.emit


@cache
def packed_rows(vector_bytes: int) -> Rows:
    rows: Rows = {}
    is_avx = vector_bytes == 32
    for count in (vector_bytes // 8, vector_bytes // 4):
        types = {each: lanes_of(each, count) for each in (*WIDE_INTEGERS, *FLOATS) if each.size * count <= vector_bytes}
        for type_ in types.values():
            rows |= _memory_rows(type_, is_avx)
            rows |= _float_rows(type_, is_avx) if type_.is_float else _integer_rows(type_, is_avx)
        rows |= _conversion_rows(types, is_avx)
    return rows


def _letter(type_: Type) -> str:
    return _LETTERS[type_.size]


def _float_rows(type_: Lanes, is_avx: bool) -> Rows:
    rows = float_rows(type_) | {(name, type_): (rule((REGISTER, EITHER), compare, name, type_),) for name in PREDICATES}
    # `trunc` and `rint` always go on to an Int64, of which a vector has four.
    for name in () if not is_avx else _ROUNDINGS if type_.count == 4 else ("floor", "ceil"):
        rows[name, type_] = (rule((EITHER,), _round, name, type_),)
    return rows


def _round(s: X86Selector, name: str, type_: Lanes, value: Virtual | Mem) -> Virtual:
    return s.op(f"round{suffix(type_)}", type_, value, _ROUNDINGS[name])


# Integers


@cache
def _within(half: Type) -> Kind:
    """A 64-bit constant that would fit `half`."""
    return Kind(lambda _, each: type(each) is Const and half.min <= signed(each) <= half.max, X86Selector.memory)


@cache
def _extended(half: Type) -> Kind:
    """A vector of 64-bit integers that were converted from `half`."""

    def fits(s: X86Selector, operand: Operand) -> bool:
        op = s.made.get(operand)
        return (
            op is not None and op.name == "convert" and (op.args[0].type.kind, op.args[0].type.bits) == (half.kind, 32)
        )

    return Kind(fits, X86Selector.register)


def _commutative(mnemonic: str, type_: Lanes) -> tuple[Rule, ...]:
    forms = ((REGISTER, MEMORY), (LAST_USE, REGISTER), (REGISTER, REGISTER))
    return tuple(rule(kinds, instruction, mnemonic, type_) for kinds in forms)


def _integer_rows(type_: Lanes, is_avx: bool) -> Rows:
    letter, is_wide = _letter(type_), type_.bits == 64
    rows: Rows = {(name, type_): _commutative(f"p{name}", type_) for name in ("and", "or", "xor")}
    rows["add", type_] = _commutative(f"padd{letter}", type_)
    rows["sub", type_] = (rule((REGISTER, EITHER), instruction, f"psub{letter}", type_),)
    rows["select", type_] = (rule((AS_IS, AS_IS, AS_IS), select, type_),)
    if is_wide:
        rows["mul", type_] = (
            rule((_extended(U32), _within(U32)), instruction, "pmuludq", type_),
            rule((_extended(U32), _extended(U32)), instruction, "pmuludq", type_),
            *[rule((_extended(I32), _within(I32)), instruction, "pmuldq", type_)] * is_avx,
            *[rule((_extended(I32), _extended(I32)), instruction, "pmuldq", type_)] * is_avx,
            rule((REGISTER, _within(U32)), _multiply_by_half, type_),
            rule((REGISTER, REGISTER), _multiply_wide, type_),
        )
    elif is_avx:
        rows["mul", type_] = _commutative("pmulld", type_)
    if is_avx or not is_wide:
        rows["eq", type_] = _commutative(f"pcmpeq{letter}", type_)
        rows["ne", type_] = (rule((REGISTER, EITHER), _unequal, type_),)
        rows["lt", type_] = (rule((REGISTER, REGISTER), _less, type_),)
        rows["le", type_] = (rule((REGISTER, REGISTER), _less_or_equal, type_),)
    for name, mnemonic in (("shl", "psll"), ("shr", "psra" if type_.signed else "psrl")) if is_avx else ():
        shift = (_shift_signed_wide,) if mnemonic == "psra" and is_wide else (instruction,)
        mnemonic = "psrl" if mnemonic == "psra" and is_wide else mnemonic
        rows[name, type_] = (
            rule((REGISTER, COUNT), *shift, mnemonic + letter, type_),
            rule((REGISTER, REGISTER), *shift, f"{mnemonic}v{letter}", type_),
        )
    for narrow in (each for each in NARROW if is_avx and WIDER[each] is type_.element):
        rows[f"narrow.{narrow}", type_] = (rule((REGISTER,), _narrow, narrow, type_),)
    return rows


def _inverted(s: X86Selector, type_: Lanes, mask: Virtual) -> Virtual:
    return s.op("pxor", type_, mask, s.repeated(type_, (1 << type_.bits) - 1))


def _unequal(s: X86Selector, type_: Lanes, a: Virtual, b: Virtual | Mem) -> Virtual:
    return _inverted(s, type_, s.op(f"pcmpeq{_letter(type_)}", type_, a, b))


def _less(s: X86Selector, type_: Lanes, a: Virtual, b: Virtual) -> Virtual:
    if not type_.signed:  # with their top bits flipped, they are in the same order as signed numbers
        a, b = (s.op("pxor", type_, each, s.repeated(type_, 1 << (type_.bits - 1))) for each in (a, b))
    return s.op(f"pcmpgt{_letter(type_)}", type_, b, a)


def _less_or_equal(s: X86Selector, type_: Lanes, a: Virtual, b: Virtual) -> Virtual:
    return _inverted(s, type_, _less(s, type_, b, a))


def _shift_signed_wide(s: X86Selector, mnemonic: str, type_: Lanes, value: Virtual, count: Virtual | int) -> Virtual:
    """There is no such shift, but a negative value can be inverted, shifted as unsigned and inverted again."""
    sign = s.op("pcmpgtq", type_, s.constant(Const(type_, 0)), value)
    return s.op("pxor", type_, s.op(mnemonic, type_, s.op("pxor", type_, value, sign), count), sign)


def _multiply_by_half(s: X86Selector, type_: Lanes, a: Virtual, b: Mem) -> Virtual:
    upper = s.op("pmuludq", type_, s.op("psrlq", type_, a, 32), b)
    return s.op("paddq", type_, s.op("pmuludq", type_, a, b), s.op("psllq", type_, upper, 32))


def _multiply_wide(s: X86Selector, type_: Lanes, a: Virtual, b: Virtual) -> Virtual:
    """`pmuludq` multiplies lower halves. Of the four products of halves, that of the upper two overflows entirely."""
    crossed = [s.op("pmuludq", type_, s.op("psrlq", type_, one, 32), other) for one, other in ((a, b), (b, a))]
    upper = s.op("psllq", type_, s.op("paddq", type_, *crossed), 32)
    return s.op("paddq", type_, s.op("pmuludq", type_, a, b), upper)


def _narrow(s: X86Selector, narrow: Type, type_: Lanes, value: Virtual) -> Virtual:
    if not narrow.signed:
        return s.op("pand", type_, value, s.repeated(type_, narrow.max))
    return s.op("psrad", type_, s.op("pslld", type_, value, 32 - narrow.bits), 32 - narrow.bits)


# Conversions


def _conversion_rows(types: dict[Type, Lanes], is_avx: bool) -> Rows:
    rows: Rows = {}

    def add(source: Type, result: Type, emitter: Callable[..., Virtual], *settings: object) -> None:
        rows[f"convert.{types[source]}", types[result]] = (rule((REGISTER,), emitter, *settings),)

    add(I32, F32, instruction, "cvtdq2ps", types[F32])
    add(F32, I32, instruction, "cvttps2dq", types[F32])
    add(U32, F32, _u32_to_f32, types[F32])
    add(F32, U32, _f32_to_u32, types[F32])
    if F64 not in types:
        return rows
    shortened = "v{} x,ym" if is_avx else "{} x,xm"
    add(F32, F64, instruction, "cvtps2pd", types[F64])
    add(I32, F64, instruction, "cvtdq2pd", types[F64])
    add(U32, F64, _u32_to_f64, types[U32], types[F64])
    add(F64, F32, new, shortened.format("cvtpd2ps"))
    add(F64, I32, new, shortened.format("cvttpd2dq"))
    add(F64, U32, _f64_to_u32, shortened.format("cvttpd2dq"), types[U32], types[F64])
    for wide in (I64, U64):
        add(wide, F64, _wide_to_f64, wide.signed, types[F64])
        for float_ in FLOATS if is_avx else ():
            add(float_, wide, _float_to_wide, float_ is F32, types[F64])
        for half in (I32, U32):
            add(half, wide, _extend, half.signed, types[wide])
            add(wide, half, _lower_halves)
    return rows


def _extend(s: X86Selector, is_signed: bool, type_: Lanes, value: Virtual) -> Virtual:
    if s.vector_bytes == 32:
        return s.op("pmovsxdq" if is_signed else "pmovzxdq", type_, value)
    return s.op("punpckldq", type_, value, s.op("psrad", type_, value, 31) if is_signed else s.new("xorps x,same"))


def _lower_halves(s: X86Selector, value: Virtual) -> Virtual:
    if s.vector_bytes == 32:
        return s.new("vshufps x,x,xm,imm", value, s.new("vextractf128 xm,y,imm", value, 1), 0b10_00_10_00)
    return s.new("pshufd x,xm,imm", value, 0b10_00_10_00)


def _u32_to_f32(s: X86Selector, type_: Lanes, value: Virtual) -> Virtual:
    """Each half converts exactly, so their sum is the only rounding."""
    upper = s.op("cvtdq2ps", type_, s.op("psrld", type_, value, 16))
    lower = s.op("cvtdq2ps", type_, s.op("pand", type_, value, s.repeated(type_, 0xFFFF)))
    return s.op("addps", type_, s.op("mulps", type_, upper, number(s, type_, 65536.0)), lower)


def _u32_to_f64(s: X86Selector, source: Lanes, type_: Lanes, value: Virtual) -> Virtual:
    lowered = s.op("cvtdq2pd", type_, s.op("pxor", source, value, s.repeated(source, 1 << 31)))
    return s.op("addpd", type_, lowered, number(s, type_, 2.0**31))


def _wide_to_f64(s: X86Selector, is_signed: bool, type_: Lanes, value: Virtual) -> Virtual:
    """The halves go into the fractions of 2**84 and 2**52. Taking those off is exact, so only the sum rounds."""
    upper = s.op("pxor", type_, s.op("psrlq", type_, value, 32), s.repeated(type_, 0x453 << 52 | is_signed << 31))
    lower = s.op("por", type_, s.op("pand", type_, value, s.repeated(type_, U32.max)), number(s, type_, 2.0**52))
    excess = number(s, type_, 2.0**84 + 2.0**63 * is_signed + 2.0**52)
    return s.op("addpd", type_, s.op("subpd", type_, upper, excess), lower)


def _float_to_wide(s: X86Selector, is_single: bool, type_: Lanes, value: Virtual) -> Virtual:
    """Part it at 2**32. Adding 1.5 * 2**52 to either part leaves that, in two's complement, in the sum's low bits."""
    whole = _round(s, "trunc", type_, s.op("cvtps2pd", type_, value) if is_single else value)
    upper = _round(s, "floor", type_, s.op("mulpd", type_, whole, number(s, type_, 2.0**-32)))
    lower = s.op("subpd", type_, whole, s.op("mulpd", type_, upper, number(s, type_, 2.0**32)))
    upper, lower = (s.op("addpd", type_, part, number(s, type_, 1.5 * 2**52)) for part in (upper, lower))
    return s.op("por", type_, s.op("psllq", type_, upper, 32), s.op("pand", type_, lower, s.repeated(type_, U32.max)))


def _joined(s: X86Selector, type_: Lanes, low: Virtual, high: Virtual) -> Virtual:
    """From 2**31 up, `low` has just the top bit. The rest is then in `high`, which is from the value less 2**31."""
    return s.op("por", type_, low, s.op("pand", type_, high, s.op("psrad", type_, low, 31)))


def _f32_to_u32(s: X86Selector, type_: Lanes, value: Virtual) -> Virtual:
    lowered = s.op("subps", type_, value, number(s, type_, 2.0**31))
    return _joined(s, type_, s.op("cvttps2dq", type_, value), s.op("cvttps2dq", type_, lowered))


def _f64_to_u32(s: X86Selector, row: str, type_: Lanes, source: Lanes, value: Virtual) -> Virtual:
    lowered = s.op("subpd", source, value, number(s, source, 2.0**31))
    return _joined(s, type_, s.new(row, value), s.new(row, lowered))


# Memory


def _memory_rows(type_: Lanes, is_avx: bool) -> Rows:
    element, v = type_.element, "y" if register_bytes(type_) == 32 else "x"
    move = "movsd" if type_.size * type_.count == 8 else "vmovups" if is_avx else "movups"
    rows: Rows = {
        (f"load.{element}", type_): (rule((ADDRESS,), new, "movsd x,m" if move == "movsd" else f"{move} {v},{v}m"),),
        (f"store.{element}", type_): (rule((ADDRESS, REGISTER), emit, f"{move} m,{v}"),),
        ("splat", type_): (rule((REGISTER,), _splat, type_),),
    }
    if not is_avx:
        return rows
    masked = f"vmaskmovp{'d' if type_.bits == 64 else 's'}"
    rows["load.masked", type_] = (rule((ADDRESS, REGISTER), _masked_load, f"{masked} {v},{v},m"),)
    rows["store.masked", type_] = (rule((ADDRESS, REGISTER, REGISTER), _masked_store, f"{masked} m,{v},{v}"),)
    for narrow in (each for each in NARROW if WIDER[each] is element):
        extension = f"pmov{'s' if narrow.signed else 'z'}x{_letter(narrow)}d"
        rows[f"load.{narrow}", type_] = (rule((ADDRESS,), instruction, extension, type_),)
        rows[f"store.{narrow}", type_] = (rule((ADDRESS, REGISTER), _store_narrow, narrow.size, type_),)
    return rows


def _splat(s: X86Selector, type_: Lanes, value: Virtual) -> Virtual:
    is_avx, letter = s.vector_bytes == 32, _letter(type_)
    if not type_.is_float:
        value = s.new(f"{'v' * is_avx}mov{letter} x,rm{type_.bits}", value)
    if is_avx:
        return s.op(f"pbroadcast{letter}", type_, value)
    return s.new("pshufd x,xm,imm", value, 0b01_00_01_00 if type_.bits == 64 else 0)


def _masked_load(s: X86Selector, row: str, memory: Mem, mask: Virtual) -> Virtual:
    return s.new(row, mask, memory)


def _masked_store(s: X86Selector, row: str, memory: Mem, value: Virtual, mask: Virtual) -> None:
    s.emit(row, memory, mask, value)


def _store_narrow(s: X86Selector, size: int, type_: Lanes, memory: Mem, value: Virtual) -> None:
    """Gather the low bytes of the four lanes in each half of the register, and then put the halves together."""
    wanted = bytes([4 * lane + byte for lane in range(4) for byte in range(size)]).ljust(16, b"\0")
    packed = s.op("pshufb", type_, value, s.data(wanted * (type_.count // 4)))
    if type_.count == 8:
        upper = s.new("vextractf128 xm,y,imm", packed, 1)
        packed = s.new(f"vpunpckl{'dq' if size == 1 else 'qdq'} x,x,xm", packed, upper)
    s.emit({4: "vmovss m,x", 8: "vmovsd m,x", 16: "vmovups m,x"}[size * type_.count], memory, packed)
