"""The x86-64 rules for each operation on scalars. They need nothing newer than SSE2."""

from collections.abc import Sequence

from ....ir.nodes import Op
from ....ir.types import BOOL, F32, F64, FLOATS, I32, I64, NARROW, PTR, U32, U64, WIDE_INTEGERS, Const, Operand, Type
from ....passes.widen import WIDER
from ..assembly import Mem
from ..mir import GENERAL, Virtual
from ..selection import AS_IS, COMPARED, COUNT, FLAGS, LAST_USE, REGISTER, ZERO, Kind, Rows, Rule, rule, signed
from .floats import compare, float_rows, number, suffix
from .rows import RAX, RCX, RDX
from .selector import ADDRESS, EITHER, IMMEDIATE, MEMORY, X86Selector

_RAX_AND_RDX = frozenset({RAX, RDX})
_SWAPPED = {"e": "e", "ne": "ne", "l": "g", "le": "ge", "b": "a", "be": "ae"}

new, emit = X86Selector.new, X86Selector.emit

# `x * 2`, `x * 4` or `x * 8`, as `x` and the factor.
SCALED = Kind(lambda s, operand: s.scaled(operand)[1] in (2, 4, 8), X86Selector.scaled)
# `x * 4 + y`, as the two terms.
SCALED_SUM = Kind(
    lambda s, operand: any(s.scaled(each)[1] in (2, 4, 8) for each in s.source(operand, "add")[:1]),
    lambda s, operand: s.made[operand].args,
)
# `x & constant`, as the two.
MASKED = Kind(
    lambda s, operand: any(map(s.is_immediate, s.source(operand, "and")[1:])), lambda s, each: s.source(each, "and")
)
# `x << constant` and `x >> constant`, each as the two.
LEFT, RIGHT = (
    Kind(
        lambda s, operand, name=name: any(type(each) is Const for each in s.source(operand, name)[1:]),
        lambda s, operand: s.made[operand].args,
    )
    for name in ("shl", "shr")
)
# A load of 8 or 16 bits, as the operation.
SHORT = Kind(
    lambda s, operand: s.is_sole_use_of_load(operand) and s.made[operand].attr in NARROW, lambda s, each: s.made[each]
)


def _bits(type_: Type) -> int:
    return max(type_.bits, 32)


# Integers


def _arithmetic(name: str, n: int) -> tuple[Rule, ...]:
    """The rules for a commutative instruction that overwrites its first source."""
    immediate = f"imul r{n},rm{n},imm" if name == "imul" else f"{name} rm{n},imm"
    return (
        rule((EITHER if name == "imul" else REGISTER, IMMEDIATE), new, immediate),
        rule((REGISTER, MEMORY), new, f"{name} r{n},rm{n}"),
        rule((LAST_USE, REGISTER), new, f"{name} r{n},rm{n}"),
        rule((REGISTER, REGISTER), new, f"{name} r{n},rm{n}"),
    )


def _addition(n: int) -> tuple[Rule, ...]:
    """`lea` adds without overwriting a source, and can scale one."""
    return (
        rule((SCALED, IMMEDIATE), _lea_scaled_and_immediate, n),
        rule((SCALED_SUM, IMMEDIATE), _lea_all, n),
        rule((LAST_USE, IMMEDIATE), new, f"add rm{n},imm"),
        rule((REGISTER, IMMEDIATE), _lea_immediate, n),
        rule((REGISTER, SCALED), _lea_scaled, n),
        rule((REGISTER, MEMORY), new, f"add r{n},rm{n}"),
        rule((LAST_USE, REGISTER), new, f"add r{n},rm{n}"),
        rule((REGISTER, REGISTER), _lea_registers, n),
    )


def _lea_immediate(s: X86Selector, n: int, a: Virtual, b: int) -> Virtual:
    return s.new(f"lea r{n},m", Mem(a, b))


def _lea_registers(s: X86Selector, n: int, a: Virtual, b: Virtual) -> Virtual:
    return s.new(f"lea r{n},m", Mem(a, 0, b))


def _lea_scaled(s: X86Selector, n: int, a: Virtual, b: tuple[Operand, int]) -> Virtual:
    return s.new(f"lea r{n},m", Mem(a, 0, s.register(b[0]), b[1]))


def _lea_scaled_and_immediate(s: X86Selector, n: int, a: tuple[Operand, int], b: int) -> Virtual:
    return s.new(f"lea r{n},m", Mem(None, b, s.register(a[0]), a[1]))


def _lea_all(s: X86Selector, n: int, terms: Sequence[Operand], displacement: int) -> Virtual:
    index, scale = s.scaled(terms[0])
    return s.new(f"lea r{n},m", Mem(s.register(terms[1]), displacement, s.register(index), scale))


def _join_shifts(s: X86Selector, n: int, left: tuple[Operand, Const], right: tuple[Operand, Const]) -> Virtual:
    (value, up), (other, down) = left, right
    if value == other and up.bits + down.bits == n:
        return s.new(f"rol rm{n},imm", s.register(value), up.bits % n)
    upper = s.new(f"shl rm{n},imm", s.register(value), up.bits % n)
    return s.new(f"or r{n},rm{n}", upper, s.new(f"shr rm{n},imm", s.register(other), down.bits % n))


def _negate(s: X86Selector, n: int, _: Const, value: Virtual) -> Virtual:
    return s.new(f"neg rm{n}", value)


def _shift(s: X86Selector, row: str, value: Virtual, count: Virtual) -> Virtual:
    result = s.new(row, value)
    s.constrain([(count, RCX)])
    return result


def _divide(s: X86Selector, is_signed: bool, n: int, wanted: int, dividend: Virtual, divisor: Virtual) -> Virtual:
    """The dividend is rdx and rax together. The quotient comes in rax, and the remainder in rdx."""
    upper = s.new(f"sar rm{n},imm", dividend, n - 1) if is_signed else s.new("mov r64,imm", 0)
    s.emit(f"{'idiv' if is_signed else 'div'} rm{n}", divisor)
    s.constrain([(dividend, RAX), (upper, RDX)], [(result := Virtual(GENERAL), wanted)], _RAX_AND_RDX)
    return result


def _multiply_high(s: X86Selector, a: Virtual, b: Virtual | Mem) -> Virtual:
    s.emit("mul rm64", b)
    s.constrain([(a, RAX)], [(result := Virtual(GENERAL), RDX)], _RAX_AND_RDX)
    return result


def _select(s: X86Selector, n: int, condition: str, if_true: Operand, if_false: Operand) -> Virtual:
    if type(if_true) is Const and type(if_false) is Const and {if_true.bits, if_false.bits} == {0, 1}:
        return s.materialize(condition if if_true.bits else s.negate(condition))
    if s.is_memory(if_false) or (s.is_last_use(if_true) and not s.is_last_use(if_false)):
        condition, if_true, if_false = s.negate(condition), if_false, if_true
    return s.new(f"cmov{condition} r{n},rm{n}", s.register(if_false), s.register_or_memory(if_true))


def _comparison(n: int, condition: str) -> tuple[Rule, ...]:
    is_equality = condition in ("e", "ne")
    return (
        *[rule((MASKED, ZERO), _test_bits, n, condition)] * is_equality,
        rule((EITHER, IMMEDIATE), _compare, f"cmp rm{n},imm", condition),
        rule((IMMEDIATE, EITHER), _compare_swapped, f"cmp rm{n},imm", _SWAPPED[condition]),
        rule((MEMORY, REGISTER), _compare, f"cmp rm{n},r{n}", condition),
        rule((LAST_USE, EITHER), _compare, f"cmp r{n},rm{n}", condition),
        rule((REGISTER, MEMORY), _compare, f"cmp r{n},rm{n}", condition),
        rule((REGISTER, REGISTER), _compare, f"cmp rm{n},r{n}", condition),  # as in `stop <= i`, where `stop` may spill
    )


def _compare(s: X86Selector, row: str, condition: str, a: object, b: object) -> str:
    s.emit(row, a, b)
    return condition


def _compare_swapped(s: X86Selector, row: str, condition: str, a: object, b: object) -> str:
    return _compare(s, row, condition, b, a)


def _test_bits(s: X86Selector, n: int, condition: str, masked: tuple[Operand, Const], _: Const) -> str:
    return _compare(s, f"test rm{n},imm", condition, s.register(masked[0]), signed(masked[1]))


def _integer_rows(type_: Type) -> Rows:
    n, is_signed = type_.bits, type_.signed
    rows: Rows = {
        ("add", type_): _addition(n),
        ("mul", type_): _arithmetic("imul", n),
        ("sub", type_): (
            rule((ZERO, REGISTER), _negate, n),
            rule((REGISTER, IMMEDIATE), new, f"sub rm{n},imm"),
            rule((REGISTER, EITHER), new, f"sub r{n},rm{n}"),
        ),
        ("quot", type_): (rule((REGISTER, REGISTER), _divide, is_signed, n, RAX),),
        ("lt", type_): _comparison(n, "l" if is_signed else "b"),
        ("le", type_): _comparison(n, "le" if is_signed else "be"),
    }
    for name, mnemonic in (("shl", "shl"), ("shr", "sar" if is_signed else "shr")):
        rows[name, type_] = (
            rule((REGISTER, COUNT), new, f"{mnemonic} rm{n},imm"),
            rule((REGISTER, REGISTER), _shift, f"{mnemonic} rm{n},cl"),
        )
    if is_signed:
        rows["rem", type_] = (rule((REGISTER, REGISTER), _divide, False, n, RDX),)  # neither is negative
    return rows


# Comparisons of floats. `ucomisd` sets the flags as for "below" and for "equal" at once if either operand is a NaN.


def _float_comparisons(type_: Type) -> Rows:
    row = f"ucomi{suffix(type_)} x,xm"
    return {
        ("lt", type_): (rule((EITHER, REGISTER), _compare_swapped, row, "a"),),
        ("le", type_): (rule((EITHER, REGISTER), _compare_swapped, row, "ae"),),
        ("eq", type_): (rule((REGISTER, EITHER), _float_equality, type_, True),),
        ("ne", type_): (rule((REGISTER, EITHER), _float_equality, type_, False),),
    }


def _float_equality(s: X86Selector, type_: Type, is_equal: bool, a: Virtual, b: Virtual | Mem) -> str:
    if a is b:
        return _compare(s, f"ucomi{suffix(type_)} x,xm", "np" if is_equal else "p", a, a)
    mask = s.new("movd rm32,x", compare(s, "eq", type_, a, b))
    return _compare(s, "test rm32,r32", "ne" if is_equal else "e", mask, mask)


# Conversions


def _to_float(s: X86Selector, row: str, value: Virtual | Mem) -> Virtual:
    # It keeps the rest of its destination, and so would wait for whatever last wrote that.
    return s.new(row, s.new("xorps x,same"), value, is_tied=True)


def _u32_to_float(s: X86Selector, type_: Type, value: Virtual | Mem) -> Virtual:
    return _to_float(s, f"cvtsi2{suffix(type_)} x,rm64", s.new("mov r32,rm32", value))


def _u64_to_float(s: X86Selector, type_: Type, value: Virtual) -> Virtual:
    """One that would be negative is halved, with its lowest bit kept so that it rounds alike, and then doubled."""
    halved = s.new("or r64,rm64", s.new("shr rm64,imm", value, 1), s.new("and rm64,imm", value, 1))
    doubling = s.new("shl rm64,imm", s.new("shr rm64,imm", value, 63), 52 if type_ is F64 else 23)
    s.emit("test rm64,r64", value, value)
    converted = _to_float(s, f"cvtsi2{suffix(type_)} x,rm64", s.new("cmovns r64,rm64", halved, value))
    return s.new("paddq x,xm", converted, s.new("movq x,rm64", doubling))


def _float_to_u64(s: X86Selector, type_: Type, value: Virtual) -> Virtual:
    """From 2**63 up, the conversion gives just the top bit. The rest then comes from that of the value less 2**63."""
    row = f"cvtt{suffix(type_)}2si r64,xm"
    low, high = s.new(row, value), s.new(row, s.op(f"sub{suffix(type_)}", type_, value, number(s, type_, 2.0**63)))
    return s.new("or r64,rm64", low, s.new("and r64,rm64", high, s.new("sar rm64,imm", low, 63)))


def _conversion_rows() -> Rows:
    rows: Rows = {}
    for type_ in (I64, U64):
        rows["convert.i32", type_] = (rule((SHORT,), _load_extended), rule((EITHER,), new, "movsxd r64,rm32"))
        rows["convert.u32", type_] = (rule((SHORT,), _load_extended), rule((EITHER,), new, "mov r32,rm32"))
        rows["convert.bool", type_] = (
            rule((COMPARED,), X86Selector.materialize),
            rule((REGISTER,), new, "mov r32,rm32"),
        )
    for type_ in FLOATS:
        end, other = suffix(type_), F32 if type_ is F64 else F64
        rows[f"convert.{other}", type_] = (rule((EITHER,), _to_float, f"cvt{suffix(other)}2{end} x,xm"),)
        rows["convert.i32", type_] = (rule((EITHER,), _to_float, f"cvtsi2{end} x,rm32"),)
        rows["convert.i64", type_] = (rule((EITHER,), _to_float, f"cvtsi2{end} x,rm64"),)
        rows["convert.u32", type_] = (rule((EITHER,), _u32_to_float, type_),)
        rows["convert.u64", type_] = (rule((REGISTER,), _u64_to_float, type_),)
        rows[f"convert.{type_}", I32] = (rule((EITHER,), new, f"cvtt{end}2si r32,xm"),)
        rows[f"convert.{type_}", U32] = rows[f"convert.{type_}", I64] = (rule((EITHER,), new, f"cvtt{end}2si r64,xm"),)
        rows[f"convert.{type_}", U64] = (rule((REGISTER,), _float_to_u64, type_),)
    for float_, integer, move in ((F32, U32, "movd"), (F64, U64, "movq")):
        n = integer.bits
        rows[f"bitcast.{integer}", float_] = (rule((EITHER,), new, f"{move} x,rm{n}"),)
        rows[f"bitcast.{float_}", integer] = (rule((REGISTER,), new, f"{move} rm{n},x"),)
    for narrow in NARROW:
        rows[f"narrow.{narrow}", WIDER[narrow]] = (rule((REGISTER,), new, _extension(narrow)),)
    return rows


def _extension(narrow: Type, n: int = 32) -> str:
    return f"mov{'s' if narrow.signed else 'z'}x r{n},rm{narrow.bits}"


def _load_extended(s: X86Selector, load: Op) -> Virtual:
    return s.new(_extension(load.attr, 64), s.memory_at(load.args[0]))


# Memory


def _load_bool(s: X86Selector, memory: Mem) -> str:
    return _compare(s, "cmp rm8,imm", "ne", memory, 0)


def _memory_rows() -> Rows:
    rows: Rows = {
        ("load.bool", BOOL): (rule((ADDRESS,), _load_bool),),
        ("store.bool", BOOL): (rule((ADDRESS, REGISTER), emit, "mov rm8,r8"),),
        ("offset", PTR): _addition(64),
        ("distance", I64): (rule((REGISTER, EITHER), new, "sub r64,rm64"),),
    }
    for type_ in (*WIDE_INTEGERS, PTR):
        n = type_.bits
        rows[f"load.{type_}", type_] = (rule((ADDRESS,), new, f"mov r{n},rm{n}"),)
        rows[f"store.{type_}", type_] = (
            rule((ADDRESS, IMMEDIATE), emit, f"mov rm{n},imm"),
            rule((ADDRESS, REGISTER), emit, f"mov rm{n},r{n}"),
        )
    for type_ in FLOATS:
        rows[f"load.{type_}", type_] = (rule((ADDRESS,), new, f"mov{suffix(type_)} x,m"),)
        rows[f"store.{type_}", type_] = (rule((ADDRESS, REGISTER), emit, f"mov{suffix(type_)} m,x"),)
    for narrow in NARROW:
        n = narrow.bits
        rows[f"load.{narrow}", WIDER[narrow]] = (rule((ADDRESS,), new, _extension(narrow)),)
        rows[f"store.{narrow}", WIDER[narrow]] = (rule((ADDRESS, REGISTER), emit, f"mov rm{n},r{n}"),)
    return rows


def _rows() -> Rows:
    rows = _conversion_rows() | _memory_rows()
    for type_ in WIDE_INTEGERS:
        rows |= _integer_rows(type_)
    for type_ in (BOOL, *WIDE_INTEGERS):
        rows |= {(name, type_): _arithmetic(name, _bits(type_)) for name in ("and", "or", "xor")}
        rows["ne", type_] = _comparison(_bits(type_), "ne")
    for type_ in (U32, U64):
        rows["or", type_] = rule((LEFT, RIGHT), _join_shifts, type_.bits), *rows["or", type_]
    for type_ in (BOOL, *WIDE_INTEGERS, PTR):
        rows["eq", type_] = _comparison(_bits(type_), "e")
        rows["select", type_] = (rule((FLAGS, AS_IS, AS_IS), _select, _bits(type_)),)
    for type_ in FLOATS:
        rows |= float_rows(type_) | _float_comparisons(type_)
    return rows | {("mul_high", U64): (rule((REGISTER, EITHER), _multiply_high),)}


SCALARS = _rows()
