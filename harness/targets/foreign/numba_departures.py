"""Where Numba's documents say that it departs from Python and NumPy.

They also own to unchecked indices and to unassigned variables that read as zero. On those the Python raises, so the
input is not judged. Frozen globals show only if one changes between calls, which a check never does.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from ....oracles.ordinary.emulating import Symptom
from ....oracles.ordinary.intercepting import calls_a_ufunc
from ....oracles.ordinary.operations import BROADCAST, IN_PLACE, INFINITY, NAN, STORE, SYMBOLS
from ..departures import Departure, Facts, has_big_integers, wrapping_integers

_DOCS = "https://numba.readthedocs.io/en/stable"
_DEVIATIONS, _PITFALLS = f"{_DOCS}/reference/pysemantics.html", f"{_DOCS}/reference/fpsemantics.html"
# It promises that differences of precision are small, so it does not cover a larger one.
_SMALL_ULPS = 1024
_STRONG = {int: np.int64, float: np.float64, complex: np.complex128}
_COMPARISONS = ("equal", "not_equal", "less", "less_equal", "greater", "greater_equal")
_CHOICES = ("builtins.min", "builtins.max")

Apply = Callable[..., Any]


def _is_elementwise(name: str) -> bool:
    return name != "matmul" and isinstance(getattr(np, name.removesuffix(IN_PLACE), None), np.ufunc)


def _is_typed_as_ufunc(operands: Sequence[Any], apply: Apply) -> bool:
    """Numba has rules for ufuncs, and others for operators on scalars."""
    return calls_a_ufunc(apply) or any(isinstance(each, np.ndarray) for each in operands)


def _kind(value: Any) -> str:
    return (
        value.dtype.kind if isinstance(value, np.ndarray | np.generic) else {int: "i", float: "f"}.get(type(value), "?")
    )


def _on(name: str, operands: Sequence[Any], converted: Sequence[Any], apply: Apply) -> Any:
    """Does an operation on converted operands. One in place casts its result back, whatever its type."""
    if not name.endswith(IN_PLACE):
        return apply(*converted)
    operands[0][...] = getattr(np, name.removesuffix(IN_PLACE))(*converted)
    return operands[0]


def _wide_integers(name: str, operands: Sequence[Any], apply: Apply) -> Any:
    if name == STORE and isinstance(operands[2], np.integer) and _kind(operands[0]) in "iu":
        return apply(*operands[:2], operands[2].astype(operands[0].dtype))
    is_arithmetic = name in SYMBOLS and name not in (*_COMPARISONS, "divide", "invert", "positive")
    is_scalar = all(isinstance(each, int | np.integer) for each in operands) and not calls_a_ufunc(apply)
    if not (is_arithmetic and is_scalar and any(isinstance(each, np.integer) for each in operands)):
        return apply(*operands)
    signed_by = operands[:1] if name.endswith("shift") else operands
    wide = np.uint64 if all(_kind(each) == "u" for each in signed_by) else np.int64
    return apply(*(np.asarray(each).astype(wide)[()] for each in operands))


def _strong_scalars(name: str, operands: Sequence[Any], apply: Apply) -> Any:
    if name == "select":
        return apply(*(_STRONG[type(x)](x) if type(x) in _STRONG else x for x in operands))
    typed = [each for each in operands if isinstance(each, np.ndarray | np.generic)]
    typed = typed[1:] if name == "where" and typed and typed[0] is operands[0] else typed
    is_promoted = _is_elementwise(name) or name in (*_CHOICES, "where", "clip")
    if not is_promoted or not typed or not any(type(each) in _STRONG for each in operands):
        return apply(*operands)
    # Beside floats, an integer widens nothing in a ufunc or as an exponent.
    is_ufunc = _is_typed_as_ufunc(typed, apply)
    stays = (is_ufunc or name == "power") and any(_kind(each) in "fc" for each in typed) and name != "where"
    strong = [x if type(x) not in _STRONG or (stays and type(x) is int) else _STRONG[type(x)](x) for x in operands]
    result = _on(name, operands, strong, apply)
    return np.result_type(*strong).type(result) if name in _CHOICES else result


def _narrow_floats(name: str, operands: Sequence[Any], apply: Apply) -> Any:
    floats = [each.dtype for each in operands if _kind(each) in "fc" and type(each) is not float]
    is_ufunc = _is_elementwise(name) and (name == "power" or _is_typed_as_ufunc(operands, apply))
    if not (is_ufunc and floats and any(_kind(each) in "iu" for each in operands)):
        return apply(*operands)
    dtype = np.result_type(*floats)
    return _on(name, operands, [np.asarray(x).astype(dtype)[()] if _kind(x) in "iu" else x for x in operands], apply)


def _logical_inversion(name: str, operands: Sequence[Any], apply: Apply) -> Any:
    return not operands[0] if name == "invert" and type(operands[0]) is bool else apply(*operands)


def _raising_division(name: str, operands: Sequence[Any], apply: Apply) -> Any:
    is_division = name in ("divide", "floor_divide", "remainder", "divmod")
    if not _is_typed_as_ufunc(operands, apply):
        # A negative integer power is one over the positive one.
        is_reciprocal = name == "power" and _kind(operands[1]) == "i" and operands[1] < 0
        if (is_division and operands[1] == 0) or (is_reciprocal and operands[0] == 0):
            raise ZeroDivisionError
    return apply(*operands)


def _needs_strict_floats(facts: Facts) -> bool:
    values = {value for site in facts.observation.operations.values() for each in site for value in each.values}
    return facts.symptom == Symptom.ZERO_SIGN or bool(values & {NAN, INFINITY})


def _refuses_to_broadcast(facts: Facts) -> bool:
    operations = (each for site in facts.observation.operations.values() for each in site)
    return facts.symptom == "raises AssertionError" and any(BROADCAST in each.layout for each in operations)


DEPARTURES = (
    Departure(
        "integer typing",
        "does arithmetic on integer scalars in 64 bits, where NumPy keeps their own type",
        f"{_DOCS}/proposals/integer-typing.html",
        _wide_integers,
    ),
    Departure(
        "strong scalars",
        "types a Python number as 64 bits wide, where NumPy 2 gives it the type of the other operand",
        f"{_DOCS}/release/0.60.0-notes.html",
        _strong_scalars,
    ),
    Departure(
        "mixed types",
        "computes in float32 where a float32 meets an integer, and NumPy in float64",
        f"{_PITFALLS}#mixed-types-operations",
        _narrow_floats,
    ),
    Departure(
        "integer width",
        "keeps a Python integer in 64 bits, so one that needs more wraps round",
        f"{_DEVIATIONS}#integer-width",
        wrapping_integers,
        sign=has_big_integers,
    ),
    Departure(
        "boolean inversion",
        "takes `~` of a Python bool as `not`, where Python gives -1 or -2",
        f"{_DEVIATIONS}#boolean-inversion",
        _logical_inversion,
    ),
    Departure(
        "error model",
        "raises ZeroDivisionError on dividing a NumPy scalar by zero, where NumPy only warns",
        f"{_DOCS}/reference/jit-compilation.html#numba.jit",
        _raising_division,
    ),
    Departure(
        "race",
        "runs a `prange` in parallel although its iterations use the same elements: this is a race",
        f"{_DOCS}/user/parallel.html#explicit-parallel-loops",
        sign=lambda facts: bool(facts.observation.race),
        option="parallel",
    ),
    Departure(
        "parallel broadcast",
        "under `parallel` raises where an axis of length 1 is broadcast",
        f"{_DOCS}/user/parallel.html#supported-operations",
        sign=_refuses_to_broadcast,
        option="parallel",
    ),
    Departure(
        "fastmath",
        "under `fastmath` takes no care of NaNs, infinities and the signs of zeros",
        f"{_DOCS}/user/performance-tips.html#fastmath",
        sign=_needs_strict_floats,
        option="fastmath",
    ),
    Departure(
        "precision",
        "may use another algorithm than NumPy, which rounds differently",
        f"{_PITFALLS}#precision-and-accuracy",
        sign=lambda facts: facts.symptom == Symptom.ROUNDING and facts.ulps <= _SMALL_ULPS,
        by_operation=True,
    ),
)
