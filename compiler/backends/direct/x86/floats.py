"""The rules for float arithmetic, which are the same for a scalar and for a vector but for a letter of the mnemonic."""

from ....ir.types import F32, F64, Const, Operand, Type, const
from ..assembly import Mem
from ..mir import Virtual
from ..selection import AS_IS, LAST_USE, REGISTER, Rows, rule
from ..vectors import Lanes
from .selector import EITHER, MEMORY, X86Selector

PREDICATES = {"eq": 0, "lt": 1, "le": 2, "ne": 4}  # of `cmpsd` and its like


def suffix(type_: Type) -> str:
    """The end of a mnemonic: scalar or packed, and single or double."""
    return ("p" if isinstance(type_, Lanes) else "s") + ("d" if type_.bits == 64 else "s")


def instruction(s: X86Selector, mnemonic: str, type_: Type, *sources: Virtual | Mem | int) -> Virtual:
    return s.op(mnemonic, type_, *sources)


def bitwise(s: X86Selector, name: str, type_: Type, a: Virtual, b: Virtual | Mem) -> Virtual:
    return s.op(f"{name}ps", type_, a, b)


def compare(s: X86Selector, name: str, type_: Type, a: Virtual, b: Virtual | Mem) -> Virtual:
    """Emit a mask: all bits set where the comparison holds."""
    return s.op(f"cmp{suffix(type_)}", type_, a, b, PREDICATES[name])


def number(s: X86Selector, type_: Type, value: float) -> Mem:
    return s.repeated(type_, const(F64 if type_.bits == 64 else F32, value).bits)


def float_rows(type_: Type) -> Rows:
    sign, end = 1 << (type_.bits - 1), suffix(type_)
    rows: Rows = {}
    for name in ("add", "mul"):
        forms = ((REGISTER, MEMORY), (LAST_USE, REGISTER), (REGISTER, REGISTER))
        rows[name, type_] = tuple(rule(kinds, instruction, name + end, type_) for kinds in forms)
    for name in ("sub", "div"):
        rows[name, type_] = (rule((REGISTER, EITHER), instruction, name + end, type_),)
    # `trunc` and `rint` always go on to an Int64, to which no vector of SSE2 converts.
    for name in ("floor", "ceil") if isinstance(type_, Lanes) else ("floor", "ceil", "trunc", "rint"):
        rows[name, type_] = (rule((REGISTER,), _round, name, type_),)
    return rows | {
        ("neg", type_): (rule((REGISTER,), _masked, "xor", sign, type_),),
        ("abs", type_): (rule((REGISTER,), _masked, "and", sign - 1, type_),),
        ("sqrt", type_): (rule((REGISTER,), _square_root, type_),),
        ("select", type_): (rule((AS_IS, AS_IS, AS_IS), select, type_),),
    }


def _masked(s: X86Selector, name: str, bits: int, type_: Type, value: Virtual) -> Virtual:
    return bitwise(s, name, type_, value, _whole_register(s, Const(type_, bits)))


def _square_root(s: X86Selector, type_: Type, value: Virtual) -> Virtual:
    if isinstance(type_, Lanes):
        return s.op(f"sqrt{suffix(type_)}", type_, value)
    # It keeps the rest of its destination, and so would wait for whatever last wrote that.
    return s.new(f"sqrt{suffix(type_)} x,xm", value, value, is_tied=True)


def _round(s: X86Selector, name: str, type_: Type, value: Virtual) -> Virtual:
    """SSE2 cannot round to a whole float. So round the magnitude to the nearest, and step back if that went too far."""
    sign_bit, end = 1 << (type_.bits - 1), suffix(type_)
    sign, size = _masked(s, "and", sign_bit, type_, value), _masked(s, "and", sign_bit - 1, type_, value)
    # From here up every float is whole, so adding this much to a smaller one rounds its fraction away.
    whole_from = number(s, type_, 2.0**52 if type_.bits == 64 else 2.0**23)
    shift = bitwise(s, "and", type_, compare(s, "lt", type_, size, whole_from), whole_from)
    result = s.op(f"sub{end}", type_, s.op(f"add{end}", type_, size, shift), shift)
    if name in ("floor", "ceil"):
        result = bitwise(s, "or", type_, result, sign)
    if name != "rint":
        lower, higher = {"trunc": (size, result), "floor": (value, result), "ceil": (result, value)}[name]
        step = bitwise(s, "and", type_, compare(s, "lt", type_, lower, higher), number(s, type_, 1.0))
        result = s.op(f"{'add' if name == 'ceil' else 'sub'}{end}", type_, result, step)
    return bitwise(s, "or", type_, result, sign)


def select(s: X86Selector, type_: Type, condition: Operand, if_true: Operand, if_false: Operand) -> Virtual:
    """Emit the choice between two floats or two vectors."""
    test = s.comparison(condition)
    # Like this `select`, `minsd` and `maxsd` give their second operand for a NaN and for zeros of either sign.
    if type_.is_float and test and test.name == "lt" and test.args in ((if_true, if_false), (if_false, if_true)):
        name = "min" if test.args[0] == if_true else "max"
        return s.op(name + suffix(type_), type_, s.register(if_true), s.register_or_memory(if_false))
    mask = _mask(s, type_, condition)
    if type(if_false) is Const and not if_false.bits:
        return bitwise(s, "and", type_, mask, _whole_register(s, if_true))
    if type(if_true) is Const and not if_true.bits:
        return bitwise(s, "andn", type_, mask, _whole_register(s, if_false))
    if isinstance(type_, Lanes) and s.vector_bytes == 32:
        return s.op("blendvps", type_, s.register(if_false), s.register_or_memory(if_true), mask)
    if type(if_true) is Const and not s.is_hoisted(if_true):
        chosen = bitwise(s, "and", type_, mask, s.memory(if_true))
    else:
        chosen = bitwise(s, "and", type_, s.register(if_true), mask)
    return bitwise(s, "or", type_, chosen, bitwise(s, "andn", type_, mask, _whole_register(s, if_false)))


def _whole_register(s: X86Selector, operand: Operand) -> Virtual | Mem:
    """An operand for an instruction that reads more than a scalar's bytes, so that no load may be folded."""
    return s.register_or_memory(operand) if type(operand) is Const else s.register(operand)


def _mask(s: X86Selector, type_: Type, condition: Operand) -> Virtual:
    """A bool as a mask that covers a value of `type_`. Among vectors it is one already."""
    if isinstance(type_, Lanes):
        return s.register(condition)
    test = s.comparison(condition)
    if test and (compared := test.args[0].type).is_float and compared.size >= type_.size:
        return compare(s, test.name, compared, s.register(test.args[0]), s.register_or_memory(test.args[1]))
    return s.new("movq x,rm64", s.new("neg rm64", s.materialize(s.flags(condition))))
