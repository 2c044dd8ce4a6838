"""Named wrong meanings. Running the oracle under the one that gives a compiler's wrong bits explains its fault."""

from __future__ import annotations

import itertools
from collections.abc import Callable
from dataclasses import dataclass, replace

from ..case import Input, c_strides
from ..tree import COMPARISONS, OPERATION_NAMES
from . import mistakes
from .mistakes import Site
from .operations import Compute


@dataclass(frozen=True)
class Meaning:
    """A wrong semantics. `compute` gives an operation's wrong function, or None to leave it; `misread` alters input."""

    name: str
    description: str
    compute: Callable[[Site], Compute | None] = lambda site: None
    misread: Callable[[Input], Input] | None = None


def _as_if_contiguous(given: Input) -> Input:
    arguments = tuple(replace(item, strides=c_strides(item.dtype, item.shape)) for item in given.arguments)
    padding = bytes(max((item.size * item.dtype.size for item in arguments), default=0))
    return replace(given, buffers=tuple(buffer + padding for buffer in given.buffers), arguments=arguments)


_CONFUSED = (
    ("+", "-", "*"),
    ("*", "/"),
    ("//", "%"),
    ("&", "|", "^"),
    ("<<", ">>"),
    COMPARISONS,
    ("min", "max"),
    ("floor", "ceil"),
    ("neg", "invert", "abs"),
    ("sin", "cos"),
)


def _word(name: str) -> str:
    return OPERATION_NAMES.get(name, name)


_SPECIFIC = (
    Meaning("dropped-identity", "an operation with a constant like + 0.0 or * 1.0 is dropped", mistakes.no_identity),
    Meaning("zero-absorbs", "x * 0.0 and 0.0 / x are folded to zero", mistakes.zero_absorbs),
    Meaning("self-cancels", "x - x, x / x or x == x is folded as if x were an ordinary number", mistakes.self_cancels),
    Meaning("negation-as-subtraction", "-x is computed as 0 - x, which loses a zero's sign", mistakes.zero_minus),
    Meaning("lost-sign-of-zero", "a result of -0.0 comes out as +0.0", mistakes.unsigned_zero),
    Meaning("flush-to-zero", "subnormal operands and results are flushed to zero", mistakes.flush),
    Meaning("fused-multiply-add", "a * b + c is rounded once, not twice", mistakes.fused(0)),
    Meaning("fused-multiply-add-right", "a * b + c * d is fused on its second product", mistakes.fused(1)),
    Meaning("reciprocal-division", "a / b is computed as a * (1 / b)", mistakes.reciprocal),
    Meaning("truncating-division", "// and % round toward zero as in C, and do not floor", mistakes.truncating),
    Meaning("masked-shift-count", "a shift's count is taken modulo the type's width", mistakes.masked_count(8)),
    Meaning("masked-shift-count-32", "a shift's count is taken modulo the register's width", mistakes.masked_count(32)),
    Meaning("non-saturating-cast", "a float out of an integer's range wraps", mistakes.wrapping_cast),
    Meaning("indefinite-cast", "a float out of an integer's range gives its lowest value", mistakes.indefinite_cast),
    Meaning("rounding-cast", "a cast from float to integer rounds, and does not truncate", mistakes.rounding_cast),
    Meaning("round-half-away", "round() takes halves away from zero, not to even", mistakes.half_away),
    Meaning("double-rounding", "a conversion is rounded twice, by way of a wider float", mistakes.rounded_twice),
    Meaning("nan-comparison-flipped", "a comparison with NaN gives the opposite answer", mistakes.unordered_flipped),
    Meaning("min-max-ignores-nan", "min and max pass over NaN, as fmin and fmax do", mistakes.nan_in_extreme(False)),
    Meaning("min-max-spreads-nan", "min and max give NaN if either operand is NaN", mistakes.nan_in_extreme(True)),
    Meaning("unwrapped-narrow-integer", "a narrow integer is not wrapped at its width", mistakes.unwrapped),
    Meaning("signed-for-unsigned", "an unsigned operand is read as signed", mistakes.other_signedness("u", "i")),
    Meaning("unsigned-for-signed", "a signed operand is read as unsigned", mistakes.other_signedness("i", "u")),
    Meaning("float32-in-float64", "narrow floats are computed in Float64, and rounded late", mistakes.excess_precision),
    Meaning("float64-in-float32", "Float64 arithmetic is done in Float32", mistakes.narrowed("f")),
    Meaning("64-bit-in-32", "64-bit integer arithmetic is done in 32 bits", mistakes.narrowed("iu")),
    Meaning("reassociation", "(a + b) + c is computed as a + (b + c), or the reverse", mistakes.reassociated),
    Meaning("dropped-conversion", "a conversion that narrows is left out", mistakes.no_conversion),
    Meaning("ignored-strides", "arguments are read as if they were contiguous", misread=_as_if_contiguous),
)
_REPLACED = tuple(
    Meaning(f"{_word(right)}-as-{_word(wrong)}", f"{right} is computed as {wrong}", mistakes.replaced(right, wrong))
    for group in _CONFUSED
    for right, wrong in itertools.permutations(group, 2)
)
_SWAPPED = tuple(
    Meaning(f"swapped-operands-{_word(name)}", f"the operands of {name} are swapped", mistakes.swapped(name))
    for name in ("-", "/", "//", "%", "<<", ">>", "min", "max", "pow", "atan2", "copysign", "fmod")
)
_DROPPED = tuple(
    Meaning(f"dropped-{name}", f"{name} is left out", mistakes.dropped(name))
    for name in ("neg", "invert", "not", "abs", "fabs", "sqrt", "floor", "ceil")
)

# These take one operation for another, which has nothing to do with its type.
MIX_UPS = frozenset(meaning.name for meaning in _REPLACED + _SWAPPED + _DROPPED)
# The most specific come first, since a general one may fit the same few bits by chance.
MEANINGS = {meaning.name: meaning for meaning in _SPECIFIC + _REPLACED + _SWAPPED + _DROPPED}
