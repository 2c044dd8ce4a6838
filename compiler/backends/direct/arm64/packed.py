"""The NEON rules for each operation on vectors.

A loop with an operation that has no row here stays scalar. That is so of a masked load or store, which NEON lacks, and
of a conversion of 64 bits to a single, which would round twice.
"""

from collections.abc import Sequence

from ....ir.types import F32, F64, FLOATS, I32, I64, NARROW, U32, U64, WIDE_INTEGERS, Const, Type
from ....passes.widen import WIDER
from ..assembly import Mem
from ..mir import Virtual
from ..selection import COUNT, REGISTER, Rows, Rule, rule
from ..vectors import Lanes, lanes_of
from .scalars import LOGICAL, binary, float_arithmetic, load, sign_letter, store, unary
from .selector import VECTOR_BYTES, Arm64Selector, address_kind, kind_of

_WHOLES = {2: "h", 4: "s", 8: "d", 16: "q"}  # the kind of register for so many bytes of memory
_DOUBLINGS = {1: ("8b", "8h"), 2: ("4h", "4s")}  # the lanes of so many bytes, and those twice as wide

new = Arm64Selector.new


def _chain(s: Arm64Selector, rows: Sequence[str], *sources: Virtual | Mem) -> Virtual:
    """Emit `rows` in turn, each on the result of the one before."""
    value = s.new(rows[0], *sources)
    for row in rows[1:]:
        value = s.new(row, value)
    return value


def _swapped(s: Arm64Selector, row: str, a: Virtual, b: Virtual) -> Virtual:
    return s.new(row, b, a)


def _common_rows(type_: Lanes) -> Rows:
    v, size = kind_of(type_), type_.size * type_.count
    prefix, is_unsigned = "fcm" if type_.is_float else "cm", type_.is_integer and not type_.signed
    equal, scalar = f"{prefix}eq {v},{v},{v}", kind_of(type_.element)
    return {
        ("eq", type_): binary(f"{prefix}eq", v),
        ("ne", type_): (rule((REGISTER, REGISTER), _chain, (equal, "mvn 16b,16b")),),
        ("lt", type_): (rule((REGISTER, REGISTER), _swapped, f"{prefix}{'hi' if is_unsigned else 'gt'} {v},{v},{v}"),),
        ("le", type_): (rule((REGISTER, REGISTER), _swapped, f"{prefix}{'hs' if is_unsigned else 'ge'} {v},{v},{v}"),),
        ("select", type_): (rule((REGISTER, REGISTER, REGISTER), new, "bsl 16b,16b,16b"),),
        ("splat", type_): unary(f"dup {v},{scalar}{'0' * type_.is_float}"),
        (f"load.{type_.element}", type_): load(f"ldr {_WHOLES[size]},m", size),
        (f"store.{type_.element}", type_): store(f"str {_WHOLES[size]},m", size),
    }


def _integer_rows(type_: Lanes) -> Rows:
    v, sign = kind_of(type_), sign_letter(type_)
    rows: Rows = {(name, type_): binary(mnemonic, "16b") for name, mnemonic in LOGICAL.items()}
    rows |= {(name, type_): binary(name, v) for name in ("add", "sub")}
    rows["mul", type_] = binary("mul", v) if v == "4s" else (rule((REGISTER, REGISTER), _multiply_wide),)
    rows["shl", type_] = rule((REGISTER, COUNT), new, f"shl {v},{v},vleft"), *binary("ushl", v)
    rows["shr", type_] = (
        rule((REGISTER, COUNT), _shift_right_by_immediate, f"{sign}shr {v},{v},vright"),
        rule((REGISTER, REGISTER), _shift_right, sign, v),
    )
    for narrow in (each for each in NARROW if WIDER[each] is type_.element):
        rows |= _narrow_rows(narrow, type_)
    return rows


def _multiply_wide(s: Arm64Selector, a: Virtual, b: Virtual) -> Virtual:
    """Of the four products of halves, that of the upper two overflows, and two count only in their low half."""
    crossed = s.new("uaddlp 2d,4s", s.new("mul 4s,4s,4s", s.new("rev64 4s,4s", a), b))
    return s.new("umlal 2d,2s,2s", s.new("shl 2d,2d,vleft", crossed, 32), s.new("xtn 2s,2d", a), s.new("xtn 2s,2d", b))


def _shift_right_by_immediate(s: Arm64Selector, row: str, value: Virtual, count: int) -> Virtual:
    return s.new(row, value, count) if count else s.new("mov 16b,16b", value)


def _shift_right(s: Arm64Selector, sign: str, v: str, value: Virtual, count: Virtual) -> Virtual:
    return s.new(f"{sign}shl {v},{v},{v}", value, s.new(f"neg {v},{v}", count))


def _narrow_rows(narrow: Type, type_: Lanes) -> Rows:
    size = narrow.size * type_.count
    steps = [pair for lane, pair in _DOUBLINGS.items() if lane >= narrow.size]
    widening = tuple(f"{sign_letter(narrow)}xtl {wide},{half}" for half, wide in steps)
    narrowing = tuple(f"xtn {half},{wide}" for half, wide in reversed(steps))
    return {
        (f"narrow.{narrow}", type_): (rule((REGISTER,), _wrap, narrow, type_),),
        (f"load.{narrow}", type_): (rule((address_kind(size),), _chain, (f"ldr {_WHOLES[size]},m", *widening)),),
        (f"store.{narrow}", type_): (rule((address_kind(size), REGISTER), _store_narrow, narrowing, _WHOLES[size]),),
    }


def _wrap(s: Arm64Selector, narrow: Type, type_: Lanes, value: Virtual) -> Virtual:
    if not narrow.signed:
        return s.new("and 16b,16b,16b", value, s.constant(Const(type_, narrow.max)))
    return s.new("sshr 4s,4s,vright", s.new("shl 4s,4s,vleft", value, 32 - narrow.bits), 32 - narrow.bits)


def _store_narrow(s: Arm64Selector, narrowing: Sequence[str], whole: str, memory: Mem, value: Virtual) -> None:
    s.emit(f"str {whole},m", _chain(s, narrowing, value), memory)


def _conversion_steps(source: Type, result: Type) -> list[str]:
    """The rows that convert: a narrower source is first widened, and a narrower result is narrowed last."""
    v = "2d" if 64 in (source.bits, result.bits) else "4s"
    steps = []
    if source.bits < result.bits:
        steps.append("fcvtl 2d,2s" if source.is_float else f"{sign_letter(source)}xtl 2d,2s")
    if source.is_float != result.is_float:
        steps.append(f"fcvtz{sign_letter(result)} {v},{v}" if source.is_float else f"{sign_letter(source)}cvtf {v},{v}")
    if source.bits > result.bits:
        steps.append("fcvtn 2s,2d" if result.is_float else "xtn 2s,2d")
    return steps


def _conversion(source: Type, result: Type) -> tuple[Rule, ...]:
    steps = _conversion_steps(source, result)
    return (rule((REGISTER,), _chain, tuple(steps)),) if steps and not (source in (I64, U64) and result is F32) else ()


def _rows() -> Rows:
    rows: Rows = {}
    for count, elements in ((VECTOR_BYTES // 8, (*WIDE_INTEGERS, *FLOATS)), (VECTOR_BYTES // 4, (I32, U32, F32))):
        for element in elements:
            type_ = lanes_of(element, count)
            rows |= _common_rows(type_) | (float_arithmetic(type_) if element in (F32, F64) else _integer_rows(type_))
            for source in elements:
                if rules := _conversion(source, element):
                    rows[f"convert.{lanes_of(source, count)}", type_] = rules
    return rows


PACKED = _rows()
