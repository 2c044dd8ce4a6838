"""The meaning of each operation, as a template of Python code.

A template uses each operand once and in order, so side effects keep their order, and it needs no parentheses round it.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping
from functools import cache
from types import CodeType
from typing import Any, NamedTuple

from ..dtypes import FLOAT16, FLOAT32, INT64, DType
from ..mathnames import EXACT, INEXACT, INTRINSICS, PREDICATES
from ..tree import COMPARISONS, SHIFTS
from . import arithmetic

Number = bool | int | float | complex
PYTHON_TYPES = {"b": bool, "i": int, "u": int, "f": float, "c": complex}
Compute = Callable[..., Any]
# The inexact functions on Float64 by name, and `powf`.
MathMode = Mapping[str, Compute]


class Operation(NamedTuple):
    """An operation at its types, with the operands already promoted. Unary ones are named neg, pos, invert and not."""

    name: str
    operands: tuple[DType, ...]
    result: DType

    @property
    def label(self) -> tuple[str, str]:
        """Its row and column in a table of coverage."""
        if self.name == "cast":
            return f"cast {self.operands[0]}", str(self.result)
        if self.name in COMPARISONS:
            return self.name, ",".join(map(str, dict.fromkeys(self.operands)))
        by_result = not self.operands or (self.name in EXACT + INEXACT and self.result.is_float)
        return self.name, str(self.result if by_result else self.operands[0])

    @property
    def is_inexact(self) -> bool:
        """Whether its result depends on the math mode."""
        if self.name == "abs":
            return self.operands[0].is_complex
        return self.name in INEXACT or (self.name == "**" and self.result.is_float)


def helpers(mode: MathMode) -> dict[str, Any]:
    """The names that templates use."""
    return vars(arithmetic) | {name: getattr(math, name) for name in PREDICATES} | {"inexact": mode}


def is_harmless(op: Operation, right: Number | None) -> bool:
    """Whether a constant right operand lets Python's own operator stand in for a helper."""
    if op.name in SHIFTS:
        return isinstance(right, int) and 0 <= right < op.result.bits
    return op.name in ("/", "//", "%") and bool(right)


@cache
def template(op: Operation, harmless: bool = False) -> str:
    name, operands, result = op
    if name == "cast":
        return _cast(operands[0], result)
    if name in COMPARISONS:
        return f"({{0}} {name} {{1}})"
    if name in ("min", "max"):
        return f"{name}({{0}}, {{1}})"
    if name in PREDICATES or name in INTRINSICS:
        return f"{name}({{0}})"
    if name in _SAME_FOR_ALL_TYPES:
        return _SAME_FOR_ALL_TYPES[name]
    if operands[0].is_complex:
        return _complex(name, operands[0].part)
    if result.is_float:
        return _float(op, harmless)
    if operands[0].is_float:
        whole = {"round": "nearest", "trunc": ""}.get(name, name)
        return f"truncate({whole}({{0}}), {INT64.min}, {INT64.max})"
    return _integer(name, result, harmless)


def computation(op: Operation, names: dict[str, Any]) -> Compute:
    """The operation as a function. `names` has the helpers."""
    return eval(_as_lambda(template(op), len(op.operands)), names)


_SAME_FOR_ALL_TYPES = {
    "not": "(not {0})",
    "pos": "{0}",
    "store": "{0}",
    "complex": "complex({0}, {1})",
    "real": "{0}.real",
    "imag": "{0}.imag",
    "conjugate": "{0}.conjugate()",
}


@cache
def _as_lambda(text: str, arity: int) -> CodeType:
    names = "ab"[:arity]
    return compile(f"lambda {', '.join(names)}: {text.format(*names)}", "<operation>", "eval")


def _wrapped(text: str, dtype: DType) -> str:
    mask = (1 << dtype.bits) - 1
    return f"(({text}) + {-dtype.min} & {mask}) - {-dtype.min}" if dtype.is_signed else f"({text}) & {mask}"


def _rounded(text: str, dtype: DType) -> str:
    return {FLOAT32: "c_float({}).value", FLOAT16: "round16({})"}.get(dtype, "({})").format(text)


def _cast(source: DType, target: DType) -> str:
    if target.is_bool:
        return "({0} != 0)"
    if target.is_complex:
        if source.is_complex:
            return "round_parts({0}, round32)" if target.size < source.size else "{0}"
        return f"complex({_cast(source, target.part)}, 0.0)"
    if target.is_float:
        if source.is_float:
            return _rounded("{0}", target) if target.size < source.size else "{0}"
        return _rounded("sticky_float({0})" if source.size == 8 > target.size else "float({0})", target)
    if source.is_float:
        return f"truncate({{0}}, {target.min}, {target.max})"
    return "{0}" if target.min <= source.min and source.max <= target.max else f"({_wrapped('{0}', target)})"


def _integer(name: str, dtype: DType, harmless: bool) -> str:
    direct = f"{{0}} {name} {{1}}"
    bits = dtype.bits
    never_overflow = {
        **dict.fromkeys("&|^", direct),
        "%": direct if harmless else "modulo({0}, {1})",
        ">>": direct if harmless else f"shift_right({{0}}, {{1}}, {bits})",
        "invert": f"{-1 if dtype.is_signed else dtype.max} - {{0}}",
    }
    may_overflow = {
        **dict.fromkeys("+-*", direct),
        "//": direct if harmless else "floor_divide({0}, {1})",
        "<<": direct if harmless else f"shift_left({{0}}, {{1}}, {bits})",
        "**": f"integer_power({{0}}, {{1}}, {bits})",
        "neg": "-{0}",
        "abs": "abs({0})",
    }
    return f"({never_overflow.get(name) or _wrapped(may_overflow[name], dtype)})"


def _float(op: Operation, harmless: bool) -> str:
    name, dtype = op.name, op.result
    arguments = ", ".join(["{0}", "{1}"][: len(op.operands)])
    if name in ("neg", "abs", "fabs"):
        return "(-{0})" if name == "neg" else "abs({0})"
    if name in EXACT + INEXACT:
        return _rounded(f"{name if name in EXACT else f'inexact[{name!r}]'}({arguments})", dtype)
    if dtype is FLOAT16:
        return _rounded(_float(op._replace(result=FLOAT32), harmless), FLOAT16)
    if name in ("//", "%"):
        return f"{'float_modulo' if name == '%' else 'float_floor_divide'}({arguments}, round{dtype.bits})"
    if name == "**":
        return _rounded(f"inexact['{'powf' if dtype is FLOAT32 else 'pow'}']({arguments})", dtype)
    return _rounded(f"divide({arguments})" if name == "/" and not harmless else f"{{0}} {name} {{1}}", dtype)


def _complex(name: str, part: DType) -> str:
    if name == "neg":
        return "(-{0})"
    if name == "abs":
        return _rounded("complex_abs({0}, inexact['hypot'])", part)
    if name in ("+", "-"):
        return f"round_parts({{0}} {name} {{1}}, round{part.bits})"
    helper = {"*": "complex_multiply", "/": "complex_divide", "**": "complex_power"}[name]
    return f"{helper}({{0}}, {{1}}, round{part.bits})"
