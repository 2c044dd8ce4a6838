"""The wrong arithmetic behind the named meanings. Each takes a site, and gives a function for it or None."""

from __future__ import annotations

import math
from collections.abc import Callable
from fractions import Fraction
from typing import Any, NamedTuple

from ..dtypes import FLOAT16, FLOAT32, FLOAT64, SMALLEST_NORMAL, DType, dtype_of
from ..tree import ARITHMETIC, BINARY_OPERATORS, COMPARISONS, SHIFTS
from . import arithmetic
from .operations import Compute, Number, Operation

_ROUNDINGS = {FLOAT16: arithmetic.round16, FLOAT32: arithmetic.round32, FLOAT64: arithmetic.round64}


class Site(NamedTuple):
    """One operation of a kernel, with its constant operands. `build` gives the right meaning of any operation."""

    op: Operation
    constants: tuple[Number | None, ...]
    build: Callable[[Operation], Compute]

    def right(self, **changes: Any) -> Compute:
        return self.build(self.op._replace(**changes))

    def on_floats(self, *names: str) -> bool:
        return self.op.name in names and self.op.operands[0].is_float

    def is_float_to_integer(self) -> bool:
        return self.on_floats("cast") and self.op.result.is_integer


Mistake = Callable[[Site], Compute | None]


class _Made(float):
    """A float that remembers the operation that made it, so that a later one can merge with it."""

    op: Operation
    operands: tuple[float, float]


def _remembering(site: Site, compute: Compute) -> Compute:
    def remember(a: float, b: float) -> float:
        made = _Made(compute(a, b))
        made.op, made.operands = site.op, (float(a), float(b))
        return made

    return remember


def _round_exact(exact: Fraction, dtype: DType) -> float:
    nearest = float(exact)
    if dtype is not FLOAT64 and nearest != exact and not arithmetic.f64_bits(nearest) & 1:
        nearest = math.nextafter(nearest, math.inf if exact > nearest else -math.inf)
    return _ROUNDINGS[dtype](nearest)


def no_identity(site: Site) -> Compute | None:
    if not site.on_floats("+", "-", "*", "/"):
        return None
    identity = 0 if site.op.name in "+-" else 1
    if site.constants[1] == identity:
        return lambda a, b: a
    return (lambda a, b: b) if site.constants[0] == identity and site.op.name in "+*" else None


def zero_absorbs(site: Site) -> Compute | None:
    absorbed = (site.on_floats("*") and 0 in site.constants) or (site.on_floats("/") and site.constants[0] == 0)
    return (lambda a, b: 0.0) if absorbed else None


def self_cancels(site: Site) -> Compute | None:
    if not site.on_floats("-", "/", *COMPARISONS):
        return None
    right = site.right()
    return lambda a, b: right(1.0, 1.0) if repr(a) == repr(b) else right(a, b)


def zero_minus(site: Site) -> Compute | None:
    return (lambda a: 0.0 - a) if site.on_floats("neg") else None


def unsigned_zero(site: Site) -> Compute | None:
    if not site.op.result.is_float or site.op.name == "store":
        return None
    right = site.right()
    return lambda *operands: right(*operands) + 0.0


def flush(site: Site) -> Compute | None:
    op = site.op
    if op.name in ("store", "neg", "pos", "abs", "fabs", "copysign") or not op.operands[0].is_float:
        return None
    right = site.right()

    def flushed(x: Any, dtype: DType) -> Any:
        return math.copysign(0.0, x) if dtype.is_float and abs(x) < SMALLEST_NORMAL[dtype] else x

    return lambda *operands: flushed(right(*map(flushed, operands, op.operands)), op.result)


def fused(preferred_side: int) -> Mistake:
    def mistake(site: Site) -> Compute | None:
        if not site.on_floats("+", "-", "*"):
            return None
        right, product = site.right(), site.op._replace(name="*")

        def add(*terms: float) -> float:
            for side in (preferred_side, 1 - preferred_side):
                made = terms[side]
                if isinstance(made, _Made) and made.op == product:
                    try:
                        exact = [Fraction(terms[1 - side])] * 2
                        exact[side] = Fraction(made.operands[0]) * Fraction(made.operands[1])
                        total = exact[0] + exact[1] if site.op.name == "+" else exact[0] - exact[1]
                        return _round_exact(total, site.op.result) if total else right(*terms)
                    except (OverflowError, ValueError):  # Something is not finite.
                        break
            return right(*terms)

        return _remembering(site, right) if site.op.name == "*" else add

    return mistake


def reassociated(site: Site) -> Compute | None:
    if not site.on_floats("+", "*"):
        return None
    right = site.right()
    remembered = _remembering(site, right)

    def regrouped(a: float, b: float) -> float:
        if isinstance(a, _Made) and a.op == site.op:
            return remembered(a.operands[0], right(a.operands[1], b))
        if isinstance(b, _Made) and b.op == site.op:
            return remembered(right(a, b.operands[0]), b.operands[1])
        return remembered(a, b)

    return regrouped


def reciprocal(site: Site) -> Compute | None:
    if not site.on_floats("/"):
        return None
    divide, multiply = site.right(), site.right(name="*")
    return lambda a, b: multiply(a, divide(1.0, b))


def truncating(site: Site) -> Compute | None:
    name, dtype = site.op.name, site.op.result
    if site.on_floats("%"):
        return arithmetic.fmod
    if name not in ("//", "%") or not dtype.is_signed:
        return None

    def toward_zero(a: int, b: int) -> int:
        quotient = int(Fraction(a, b)) if b else 0
        return dtype.wrap(quotient) if name == "//" or not b else a - quotient * b

    return toward_zero


def masked_count(least_width: int) -> Mistake:
    def mistake(site: Site) -> Compute | None:
        if site.op.name not in SHIFTS:
            return None
        right, width = site.right(), max(least_width, site.op.result.bits)
        return lambda a, count: right(a, count % width)

    return mistake


def wrapping_cast(site: Site) -> Compute | None:
    return (lambda x: site.op.result.wrap(int(x)) if math.isfinite(x) else 0) if site.is_float_to_integer() else None


def indefinite_cast(site: Site) -> Compute | None:
    if not site.is_float_to_integer():
        return None
    # As on x86, which converts to a signed register of 32 or 64 bits.
    register = dtype_of("i", 4 if site.op.result.max < 2**31 else 8)
    return lambda x: site.op.result.wrap(int(x) if register.min <= x <= register.max else register.min)


def rounding_cast(site: Site) -> Compute | None:
    if not site.is_float_to_integer():
        return None
    right = site.right()
    return lambda x: right(arithmetic.nearest(x))


def half_away(site: Site) -> Compute | None:
    if not site.on_floats("round"):
        return None
    right = site.right()
    return lambda x: right(x + math.copysign(0.5, x) if abs(x) % 1 == 0.5 else x)


def rounded_twice(site: Site) -> Compute | None:
    source, target = site.op.operands[0], site.op.result
    if site.op.name != "cast" or not target.is_float or source.is_complex or source.size != 8 or target.size == 8:
        return None
    between = dtype_of("f", 2 * target.size)
    first, second = site.right(result=between), site.right(operands=(between,))
    return lambda x: second(first(x))


def unordered_flipped(site: Site) -> Compute | None:
    if not site.on_floats(*COMPARISONS):
        return None
    right = site.right()
    return lambda a, b: right(a, b) != (a != a or b != b)


def nan_in_extreme(spreads: bool) -> Mistake:
    def mistake(site: Site) -> Compute | None:
        if not site.on_floats("min", "max"):
            return None
        right = site.right()
        if spreads:
            return lambda a, b: b if b != b else right(a, b)
        return lambda a, b: b if a != a else right(a, b)

    return mistake


def unwrapped(site: Site) -> Compute | None:
    name, dtype = site.op.name, site.op.result
    if not dtype.is_integer or dtype.size > 2:
        return None
    if name == "store":
        return lambda x: dtype.wrap(x)
    if name not in (*BINARY_OPERATORS, "neg", "abs", "invert"):
        return None
    return site.right(result=dtype_of("i", 4))


def other_signedness(kind: str, taken_for: str) -> Mistake:
    def mistake(site: Site) -> Compute | None:
        op = site.op
        sensitive = (*COMPARISONS, "//", "%", ">>", "min", "max", "abs", "cast")
        if op.name not in sensitive or not any(dtype.kind == kind for dtype in (*op.operands, op.result)):
            return None
        *operands, result = (
            dtype_of(taken_for, dtype.size) if dtype.kind == kind else dtype for dtype in (*op.operands, op.result)
        )
        compute = site.right(operands=tuple(operands), result=result)

        def read_as(x: Any, dtype: DType) -> Any:
            return dtype.wrap(x) if dtype.is_integer else x

        return lambda *values: read_as(compute(*map(read_as, values, operands)), op.result)

    return mistake


def excess_precision(site: Site) -> Compute | None:
    dtype = site.op.result
    if dtype not in (FLOAT16, FLOAT32):
        return None
    if site.op.name == "store":
        return _ROUNDINGS[dtype]
    return site.right(result=FLOAT64) if site.op.name in (*ARITHMETIC, "sqrt") else None


def narrowed(kinds: str) -> Mistake:
    def mistake(site: Site) -> Compute | None:
        dtype = site.op.result
        if dtype.kind not in kinds or dtype.size != 8 or site.op.name not in (*BINARY_OPERATORS, "neg", "sqrt"):
            return None
        narrow = dtype_of(dtype.kind, 4)
        cut, compute = site.build(Operation("cast", (dtype,), narrow)), site.right(result=narrow)
        return lambda *operands: compute(*map(cut, operands))

    return mistake


def no_conversion(site: Site) -> Compute | None:
    source, target = site.op.operands[0], site.op.result
    narrows = site.op.name == "cast" and source.level == target.level and target.size <= source.size
    return (lambda x: x) if narrows and site.constants[0] is None else None


def replaced(name: str, by: str) -> Mistake:
    def mistake(site: Site) -> Compute | None:
        op = site.op
        if op.name != name or op.operands[0].is_complex:
            return None
        absent = by == ("invert" if op.result.is_float else "/")
        return None if absent else site.right(name=by)

    return mistake


def swapped(name: str) -> Mistake:
    def mistake(site: Site) -> Compute | None:
        if site.op.name != name:
            return None
        right = site.right()
        return lambda a, b: right(b, a)

    return mistake


def dropped(name: str) -> Mistake:
    return lambda site: (lambda x: x) if site.op.name == name and site.op.operands[0] is site.op.result else None
