"""The AArch64 rules for each operation on scalars. Only a product of integers is folded into a sum."""

from ....ir.types import BOOL, F32, F64, FLOATS, I64, NARROW, PTR, U32, U64, WIDE_INTEGERS, Const, Operand, Type
from ....passes.widen import WIDER
from ..assembly import Mem
from ..mir import Virtual
from ..selection import COMPARED, COUNT, FLAGS, REGISTER, ZERO, Kind, Rows, Rule, rule
from .selector import ADDEND, MASK, PRODUCT, SHIFTED, Arm64Selector, address_kind, kind_of

LOGICAL = {"and": "and", "or": "orr", "xor": "eor"}
_FLOAT_UNARY = {
    "neg": "fneg", "abs": "fabs", "sqrt": "fsqrt", "floor": "frintm", "ceil": "frintp",
    "trunc": "frintz", "rint": "frintn",
}  # fmt: skip
# After `fcmp`, `lt` and `le` would also hold for a NaN.
_FLOAT_CONDITIONS = {"eq": "eq", "ne": "ne", "lt": "mi", "le": "ls"}
_SWAPPED = {"eq": "eq", "ne": "ne", "lt": "gt", "le": "ge", "lo": "hi", "ls": "hs"}
_SIZE_LETTERS = {8: "b", 16: "h"}

new = Arm64Selector.new

# `x & mask`, as the two.
_MASKED = Kind(
    lambda s, operand: any(MASK.fits and MASK.fits(s, each) for each in s.source(operand, "and")[1:]),
    lambda s, operand: s.source(operand, "and"),
)


def unary(row: str) -> tuple[Rule, ...]:
    return (rule((REGISTER,), new, row),)


def binary(mnemonic: str, kind: str) -> tuple[Rule, ...]:
    return (rule((REGISTER, REGISTER), new, f"{mnemonic} {kind},{kind},{kind}"),)


def float_arithmetic(type_: Type) -> Rows:
    """The rows that are the same for a float and for a vector of them."""
    kind = kind_of(type_)
    rows: Rows = {(name, type_): binary(f"f{name}", kind) for name in ("add", "sub", "mul", "div")}
    return rows | {(name, type_): unary(f"{mnemonic} {kind},{kind}") for name, mnemonic in _FLOAT_UNARY.items()}


# Integers


def _additive(name: str, r: str) -> tuple[Rule, ...]:
    return (
        rule((REGISTER, ADDEND), _add_immediate, r, -1 if name == "sub" else 1),
        rule((REGISTER, SHIFTED), _with_shifted, name, r),
        rule((REGISTER, PRODUCT), _with_product, f"m{name} {r},{r},{r},{r}"),
        *binary(name, r),
    )


def _add_immediate(s: Arm64Selector, r: str, sign: int, a: Virtual, b: int) -> Virtual:
    return s.new(f"{'sub' if sign * b < 0 else 'add'} {r}sp,{r}sp,imm12", a, abs(b))


def _with_shifted(s: Arm64Selector, mnemonic: str, r: str, a: Virtual, b: tuple[Operand, str, int]) -> Virtual:
    value, shift, count = b
    return s.new(f"{mnemonic} {r},{r},{r},{shift}", a, s.register(value), count)


def _with_product(s: Arm64Selector, row: str, a: Virtual, factors: tuple[Operand, Operand]) -> Virtual:
    return s.new(row, *map(s.register, factors), a)


def _negate(s: Arm64Selector, r: str, _: Const, value: Virtual) -> Virtual:
    return s.new(f"neg {r},{r}", value)


def _remainder(s: Arm64Selector, r: str, dividend: Virtual, divisor: Virtual) -> Virtual:
    return s.new(f"msub {r},{r},{r},{r}", s.new(f"sdiv {r},{r},{r}", dividend, divisor), divisor, dividend)


def _logical(mnemonic: str, r: str) -> tuple[Rule, ...]:
    return (
        rule((REGISTER, MASK), new, f"{mnemonic} {r}sp,{r},mask"),
        rule((REGISTER, SHIFTED), _with_shifted, mnemonic, r),
        *binary(mnemonic, r),
    )


def _shift(mnemonic: str, r: str) -> tuple[Rule, ...]:
    count = "left" if mnemonic == "lsl" else "right"
    return rule((REGISTER, COUNT), new, f"{mnemonic} {r},{r},{count}"), *binary(mnemonic, r)


def _integer_rows(type_: Type) -> Rows:
    r, is_signed = kind_of(type_), type_.signed
    rows: Rows = {
        ("add", type_): _additive("add", r),
        ("sub", type_): (rule((ZERO, REGISTER), _negate, r), *_additive("sub", r)),
        ("mul", type_): binary("mul", r),
        ("quot", type_): binary("sdiv" if is_signed else "udiv", r),
        ("shl", type_): _shift("lsl", r),
        ("shr", type_): _shift("asr" if is_signed else "lsr", r),
        ("lt", type_): _comparison(r, "lt" if is_signed else "lo"),
        ("le", type_): _comparison(r, "le" if is_signed else "ls"),
    }
    return rows | ({("rem", type_): (rule((REGISTER, REGISTER), _remainder, r),)} if is_signed else {})


# Comparisons and selects


def _comparison(r: str, condition: str) -> tuple[Rule, ...]:
    return (
        *[rule((_MASKED, ZERO), _test_bits, r, condition)] * (condition in ("eq", "ne")),
        rule((REGISTER, ADDEND), _compare_immediate, r, condition),
        rule((ADDEND, REGISTER), _compare_immediate_swapped, r, _SWAPPED[condition]),
        rule((REGISTER, REGISTER), _compare, f"cmp {r},{r}", condition),
    )


def _compare(s: Arm64Selector, row: str, condition: str, *operands: Virtual | int) -> str:
    s.emit(row, *operands)
    return condition


def _compare_immediate(s: Arm64Selector, r: str, condition: str, a: Virtual, b: int) -> str:
    return _compare(s, f"{'cmn' if b < 0 else 'cmp'} {r}sp,imm12", condition, a, abs(b))


def _compare_immediate_swapped(s: Arm64Selector, r: str, condition: str, a: int, b: Virtual) -> str:
    return _compare_immediate(s, r, condition, b, a)


def _test_bits(s: Arm64Selector, r: str, condition: str, masked: tuple[Operand, Const], _: Const) -> str:
    return _compare(s, f"tst {r},mask", condition, s.register(masked[0]), masked[1].bits)


def _compare_with_zero(s: Arm64Selector, f: str, condition: str, value: Virtual, _: Const) -> str:
    return _compare(s, f"fcmp {f},#0.0", condition, value)


def _float_comparison(f: str, condition: str) -> tuple[Rule, ...]:
    return (
        rule((REGISTER, ZERO), _compare_with_zero, f, condition),
        rule((REGISTER, REGISTER), _compare, f"fcmp {f},{f}", condition),
    )


def _select(s: Arm64Selector, row: str, condition: str, if_true: Virtual, if_false: Virtual) -> Virtual:
    return s.new(row, if_true, if_false, condition)


def _selection(type_: Type) -> tuple[Rule, ...]:
    kind = kind_of(type_)
    return (rule((FLAGS, REGISTER, REGISTER), _select, f"{'f' * type_.is_float}csel {kind},{kind},{kind},cond"),)


# Conversions


def _conversion_rows() -> Rows:
    rows: Rows = {("convert.f32", F64): unary("fcvt d,s"), ("convert.f64", F32): unary("fcvt s,d")}
    for type_ in (I64, U64):
        rows["convert.i32", type_] = unary("sxtw x,w")
        rows["convert.u32", type_] = unary("mov w,w")
        rows["convert.bool", type_] = rule((COMPARED,), Arm64Selector.materialize), *unary("mov w,w")
    for float_, unsigned in ((F32, U32), (F64, U64)):
        f = kind_of(float_)
        rows[f"bitcast.{unsigned}", float_] = unary(f"fmov {f},{kind_of(unsigned)}")
        rows[f"bitcast.{float_}", unsigned] = unary(f"fmov {kind_of(unsigned)},{f}")
        for integer in WIDE_INTEGERS:
            rows[f"convert.{integer}", float_] = unary(f"{sign_letter(integer)}cvtf {f},{kind_of(integer)}")
            rows[f"convert.{float_}", integer] = unary(f"fcvtz{sign_letter(integer)} {kind_of(integer)},{f}")
    for narrow in NARROW:
        rows[f"narrow.{narrow}", WIDER[narrow]] = unary(f"{sign_letter(narrow)}xt{_SIZE_LETTERS[narrow.bits]} w,w")
    return rows


def sign_letter(type_: Type) -> str:
    return "s" if type_.signed else "u"


# Memory


def load(row: str, size: int) -> tuple[Rule, ...]:
    return (rule((address_kind(size),), new, row),)


def store(row: str, size: int) -> tuple[Rule, ...]:
    return (rule((address_kind(size), REGISTER), _store, row),)


def _store(s: Arm64Selector, row: str, memory: Mem, value: Virtual) -> None:
    s.emit(row, value, memory)


def _load_bool(s: Arm64Selector, memory: Mem) -> str:
    return s.test(s.new("ldrb w,m", memory))


def _memory_rows() -> Rows:
    rows: Rows = {
        ("load.bool", BOOL): (rule((address_kind(1),), _load_bool),),
        ("store.bool", BOOL): store("strb w,m", 1),
        ("offset", PTR): _additive("add", "x"),
        ("distance", I64): binary("sub", "x"),
    }
    for type_ in (*WIDE_INTEGERS, *FLOATS, PTR):
        rows[f"load.{type_}", type_] = load(f"ldr {kind_of(type_)},m", type_.size)
        rows[f"store.{type_}", type_] = store(f"str {kind_of(type_)},m", type_.size)
    for narrow in NARROW:
        letter = _SIZE_LETTERS[narrow.bits]
        rows[f"load.{narrow}", WIDER[narrow]] = load(f"ldr{'s' * narrow.signed}{letter} w,m", narrow.size)
        rows[f"store.{narrow}", WIDER[narrow]] = store(f"str{letter} w,m", narrow.size)
    return rows


def _rows() -> Rows:
    rows = _conversion_rows() | _memory_rows()
    for type_ in WIDE_INTEGERS:
        rows |= _integer_rows(type_)
    for type_ in (BOOL, *WIDE_INTEGERS):
        rows |= {(name, type_): _logical(mnemonic, kind_of(type_)) for name, mnemonic in LOGICAL.items()}
        rows["ne", type_] = _comparison(kind_of(type_), "ne")
    for type_ in (BOOL, *WIDE_INTEGERS, PTR):
        rows["eq", type_] = _comparison(kind_of(type_), "eq")
        rows["select", type_] = _selection(type_)
    for type_ in FLOATS:
        rows |= float_arithmetic(type_) | {("select", type_): _selection(type_)}
        rows |= {(name, type_): _float_comparison(kind_of(type_), each) for name, each in _FLOAT_CONDITIONS.items()}
    return rows | {("mul_high", U64): binary("umulh", "x")}


SCALARS = _rows()
