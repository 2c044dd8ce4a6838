"""Every operator, cast and math function, for every type that takes it."""

from __future__ import annotations

import itertools
import math
from collections.abc import Iterable, Iterator, Sequence
from functools import partial

import numpy as np

from ...oracles import promotion
from ...oracles.dtypes import (
    BOOL,
    COMPLEXES,
    DTYPES,
    FLOAT16,
    FLOAT32,
    FLOAT64,
    FLOATS,
    INT8,
    INT64,
    INTEGERS,
    REALS,
    UINT8,
    UINT64,
    DType,
)
from ...oracles.mathnames import FUNCTIONS, INEXACT, PREDICATES, SYNONYMS
from ...oracles.tree import BINARY_OPERATORS, BITWISE, COMPARISONS, SHIFTS
from .edges import conversion_values, edge_values, math_values
from .rules import Check
from .tables import Filter, Values, stores, table

_WHOLES = (BOOL, *INTEGERS)
# Apart, so that a target which lacks one kind of type is still judged on the others.
_TARGET_GROUPS = {"real": (*_WHOLES, FLOAT32, FLOAT64), "Float16": (FLOAT16,), "complex": COMPLEXES}


def _infix(operators: Iterable[str]) -> list[str]:
    return [f"a {op} b" for op in operators]


_COMPARISONS = _infix(COMPARISONS)
_BRANCHES = [f"3 if not (a {op} b) else 5" for op in COMPARISONS]
_SELECTIONS = ["min(a, b)", "max(a, b)", "a and b", "a or b", "a if b else b"]
_SIGNS = ["-a", "+a", "abs(a)"]
_ARITHMETIC = _infix(("+", "-", "*", "/", "//", "%"))
_ROUNDINGS = ["round(a)", "math.floor(a)", "math.ceil(a)", "math.trunc(a)"]


def operator_checks() -> list[Check]:
    families = (_integers, _floats, _complexes, _pairs, _eight_bit_pairs, _constants, _conversions, _math)
    return [check for family in families for check in family()]


def _check(
    rule: str,
    dtypes: Sequence[DType],
    expressions: Sequence[str],
    values: Values = edge_values,
    keep: Filter | None = None,
    detail: str = "",
) -> Check:
    name = "/".join(filter(None, (rule, detail, ",".join(map(str, dtypes)))))
    return Check(name, rule, partial(table, dtypes, expressions, values, keep))


def _integers() -> Iterator[Check]:
    for dtype in INTEGERS:
        pair = (dtype, dtype)
        yield _check("integer-arithmetic", pair, _ARITHMETIC, keep=partial(_stays_in_range, dtype))
        yield _check("integer-wrapping", pair, _infix("+-*") + _SIGNS + ["(a + b) // 2", "a * b < a"])
        yield _check("integer-division-edges", pair, _infix(("//", "%", "/")))
        yield _check("integer-power", pair, ["a ** b"])
        yield _check("bitwise", pair, [*_infix(BITWISE), "~a", "a >> 1", f"a >> {dtype.bits - 1}"])
    yield _check("bitwise", (BOOL, BOOL), _infix(BITWISE))
    yield _check("promotion", (BOOL, BOOL), [*_ARITHMETIC, "a ** b", "~a", *_SIGNS])


def _floats() -> Iterator[Check]:
    for dtype in FLOATS:
        pair = (dtype, dtype)
        yield _check("float-arithmetic", pair, _infix("+-*/") + _SIGNS + ["a * b + a", "a - a", "(a + b) - b"])
        yield _check("float-floor-division", pair, _infix(("//", "%")))
        yield _check("comparisons", pair, [*_COMPARISONS, *_BRANCHES, "a == a", "a != a"])
        yield _check("nan-sign", pair, ["copysign(a, b)", "copysign(a, -b)", "copysign(1.0, a - b)"])
    for dtype in REALS:
        yield _check("selection", (dtype, dtype), [*_SELECTIONS, "not a", "min(a, b, a)", "b if a < b else a"])


def _complexes() -> Iterator[Check]:
    for dtype in COMPLEXES:
        parts = ["a.real", "a.imag", "a.conjugate()", "not a", "bool(a)"]
        yield _check("complex", (dtype,), _SIGNS + parts, conversion_values)
        for real in REALS:
            yield _check("complex", (real, real), [f"{dtype}(a, b)"], detail=f"make-{dtype}")


def _pairs() -> Iterator[Check]:
    for pair in itertools.product(DTYPES, repeat=2):
        a, b = pair
        if a.is_complex or b.is_complex:
            yield _check("complex", pair, _infix(BINARY_OPERATORS) + _COMPARISONS + _SELECTIONS)
        elif a in _WHOLES and b in _WHOLES:
            yield _check("comparisons", pair, _COMPARISONS + _BRANCHES)
            yield _check("shifts", pair, _infix(SHIFTS))
            if a is not b:
                yield _check("promotion", pair, _ARITHMETIC + _infix(("**", *BITWISE)) + _SELECTIONS)
        elif a is not b:
            yield _check("promotion", pair, _ARITHMETIC + _infix(("**",)) + _COMPARISONS + _SELECTIONS)


def _eight_bit_pairs() -> Iterator[Check]:
    for pair in itertools.product((INT8, UINT8), repeat=2):
        yield _check("8-bit-pairs", pair, _infix(BINARY_OPERATORS), _all_values, detail="operators")
        yield _check("8-bit-pairs", pair, _COMPARISONS + _SELECTIONS[:2], _all_values, detail="order")


def _constants() -> Iterator[Check]:
    """Checks of operators on constants: one constant operand invites a shortcut, and two invite folding."""
    for dtype in INTEGERS + FLOATS:
        if dtype.is_float:
            least = float(np.finfo(dtype.numpy_name).smallest_subnormal)
            numbers = ["0.0", "-0.0", "1.0", "-1.0", "2.0", "3.0", repr(least), "INF", "NAN"]
            rule, groups = "float-constants", (("+", "-"), ("*", "/"), ("<", "=="))
        else:
            numbers = list(dict.fromkeys((0, 1, 2, 7, 8, -1 if dtype.is_signed else 3, dtype.min, dtype.max)))
            rule, groups = "integer-constants", (("+", "-"), ("*", "&"), ("//", "%"), SHIFTS, ("<", ">="))
        constants = [f"{dtype}({number})" for number in numbers]
        for number, operators in enumerate(groups):
            forms = [f"a {op} {k}" for op in operators for k in constants]
            forms += [f"{k} {op} a" for op in operators for k in constants[:2] + constants[-2:]]
            forms += [
                f"{k} {op} {other}" for op in operators for k, other in zip(constants[-3:], constants, strict=False)
            ]
            yield _check(rule, (dtype,), forms, conversion_values, detail=str(number + 1))


def _conversions() -> Iterator[Check]:
    for source, (group, targets) in itertools.product(DTYPES, _TARGET_GROUPS.items()):
        is_complex = source.is_complex or group == "complex"
        casts = [
            f"{to}(a)" for to in targets if promotion.casts(source, to) and not (source.is_float and to.is_integer)
        ]
        if casts:
            yield _check(
                "complex" if is_complex else "casts", (source,), casts, conversion_values, detail=f"to-{group}"
            )
        if allowed := [to for to in targets if promotion.converts(source, to)]:
            rule = "complex" if is_complex else "conversions"
            yield Check(f"{rule}/store-{group}/{source}", rule, partial(stores, source, allowed, conversion_values))
    for source in FLOATS:
        yield _check("saturation", (source,), [f"{to}(a)" for to in INTEGERS] + _ROUNDINGS, conversion_values)
        yield _check("rounding", (source,), _ROUNDINGS, conversion_values, partial(_fits, INT64))
        for to in INTEGERS:
            yield _check("casts", (source,), [f"{to}(a)"], conversion_values, partial(_fits, to), f"to-{to}")
    for source in _WHOLES:
        yield _check("rounding", (source,), _ROUNDINGS, conversion_values, partial(_fits, INT64))


def _math() -> Iterator[Check]:
    exact = [f"{name}(a)" for name in ("sqrt", "floor", "ceil", "fabs", *PREDICATES)]
    for dtype in REALS:
        yield _check("exact-math", (dtype,), exact, conversion_values)
    for pair in (*itertools.product(FLOATS, repeat=2), (INT64, FLOAT32), (FLOAT32, UINT64), (INT8, INT8)):
        yield _check("exact-math", pair, ["copysign(a, b)", "fmod(a, b)"], keep=_second_is_a_number)
    for name in (*INEXACT, *SYNONYMS):
        arity = FUNCTIONS["postpyc.math"][name]
        for dtype in (*FLOATS, INT64):
            values = math_values if dtype.is_float and arity == 1 else edge_values
            yield _check("math-library", (dtype,) * arity, [f"{name}({', '.join('ab'[:arity])})"], values, detail=name)
    for dtype in FLOATS:
        yield _check("math-library", (dtype, dtype), ["a ** b"], detail="power")
        exponents = [f"a ** {dtype}({exponent})" for exponent in (2.0, 0.5, -1.0)]
        yield _check("math-library", (dtype,), exponents, math_values, detail="constant-power")


def _all_values(dtype: DType) -> np.ndarray:
    return np.arange(dtype.min, dtype.max + 1, dtype=dtype.numpy_name)


def _stays_in_range(dtype: DType, a: int, b: int) -> bool:
    return b != 0 and all(dtype.min <= value <= dtype.max for value in (a + b, a - b, a * b, a // b))


def _fits(dtype: DType, x: float) -> bool:
    return math.isfinite(x) and dtype.min <= int(x) <= dtype.max


def _second_is_a_number(_: float, b: float) -> bool:
    return b == b
