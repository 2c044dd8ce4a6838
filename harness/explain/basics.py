"""A fixed list of basic things that any backend must get right.

A broadly broken tool fails kernels of every shape. The first check that it fails names the fault, whichever kernel
happened to show it. Checks are named as IR operations are, and one that needs few others comes before one that needs
many.
"""

from __future__ import annotations

import re
from collections.abc import Sequence
from itertools import product
from math import inf, nan
from textwrap import indent
from typing import NamedTuple

import numpy as np

from ...oracles.case import Case, contiguous_input
from ...oracles.dtypes import FLOAT32, FLOAT64, INT8, INT16, INT32, INT64, UINT8, UINT16, UINT32, UINT64, DType
from ...oracles.reader import read_text
from ..judge import Judge
from ..targets import Target
from ..tasks import Task
from .variants import rulings


class Basic(NamedTuple):
    """`body` is an expression or statements over `a` and `b`, in which `T` is each of `dtypes` in turn."""

    name: str
    body: str
    dtypes: Sequence[DType]
    values: Sequence[int | float] = (-7, -2, 1, 3, 100)
    complaint: str = ""

    @property
    def summary(self) -> str:
        return self.complaint or f"gets `{self.name}` wrong"


_IMPORTS = "from postyp import *\nfrom postpyc.math import INF, ceil, floor, sqrt\n"
_PREDICATES = ("eq", "ne", "lt", "le")
_WIDE = (INT64, INT32, UINT64, UINT32)
_FLOATS = (FLOAT64, FLOAT32)
_NUMBERS = _WIDE + _FLOATS
_FRACTIONS = (-2.5, -1.75, 1.1, 1.5, 7.3)
_AWKWARD = (0.1, 1.1, 2.3, 5.7, 1e7 / 3, 1e17)

BASICS = (
    *(Basic(name, f"a {sign} b", _NUMBERS) for name, sign in (("add", "+"), ("sub", "-"), ("mul", "*"))),
    *(Basic(name, f"a {sign} b", _WIDE) for name, sign in (("and", "&"), ("or", "|"), ("xor", "^"))),
    *(Basic(name, f"a {sign} b", _NUMBERS) for name, sign in (("eq", "=="), ("ne", "!="), ("lt", "<"), ("le", "<="))),
    Basic("div", "a / b", _FLOATS, (-8, 1, 2)),
    Basic("neg", "-a", _FLOATS),
    Basic("integer to integer", "Int64(a)", (INT32, UINT32)),
    Basic("narrow", "a + b", (INT8, UINT8, INT16, UINT16), (-1, 100, 30_000)),
    Basic("shl", "a << 3", _WIDE),
    Basic("shr", "a >> 3", _WIDE),
    Basic("integer to float", "Float64(a)", _WIDE),
    Basic("float to float", "Float32(a)", (FLOAT64,), _FRACTIONS),
    Basic("branch", "if a < b:\n    return a + a\nreturn b", (INT64,)),
    Basic("loop", "for i in range(a):\n    a, b = b + i, a\nreturn b", (INT64,)),
    Basic("quot", "a // b", _WIDE),
    Basic("float to integer", "Int64(a)", _FLOATS, _FRACTIONS),
    *(Basic(name, f"{name}(a)", _FLOATS, _FRACTIONS) for name in ("abs", "floor", "ceil")),
    Basic("sqrt", "sqrt(a)", _FLOATS, (2, 9)),
    Basic("rint", "round(a)", _FLOATS, _FRACTIONS),
    Basic("load or store", "t = [a] * 4\nt[Int64(b) & 3] = b\nreturn t[1]", (INT8, UINT8, INT16, UINT16, *_NUMBERS)),
    Basic("finite math", "a != a or a == T(INF)", _FLOATS, (nan, inf), "assumes that no float is NaN or infinite"),
    Basic("signed zero", "a + T(0.0)", _FLOATS, (-0.0,), "ignores the sign of zero"),
    Basic("reassociation", "(a + b) - b", _FLOATS, _AWKWARD, "reorders float arithmetic"),
    Basic("reciprocal", "a / T(7.0)", _FLOATS, _AWKWARD, "divides by multiplying with a reciprocal"),
    Basic("subnormals", "a * b", (FLOAT64,), (1e-310, 0.5), "flushes subnormal numbers to zero"),
    Basic("constants", "a * 0.1", (FLOAT64,), _AWKWARD, "changes a float constant"),
    Basic("contraction", "a * b - a", _FLOATS, _AWKWARD, "fuses a multiplication with an addition"),
    Basic("unordered", "(a < b) + 2 * (a <= b) + 4 * (a == b)", _FLOATS, (nan, 1), "compares with NaN wrongly"),
)
BY_NAME = {basic.name: basic for basic in BASICS}
TYPED = {f"{basic.name}:{dtype}": (basic, dtype) for basic in BASICS for dtype in basic.dtypes}


def broken_basics(judge: Judge, target: Target) -> tuple[str, ...]:
    """The names of the checks that the target fails, in order."""
    return tuple(dict.fromkeys(TYPED[name][0].name for name in failed_basics(judge, target)))


def failed_basics(judge: Judge, target: Target) -> tuple[str, ...]:
    """The same at each type, as in `sub:Int32`."""
    found = rulings(judge, list(map(basic_task, TYPED)), target)
    return tuple(name for name, ruling in zip(TYPED, found, strict=True) if ruling.outcome.failed)


def basic_task(name: str) -> Task:
    """An undecorated function on scalars, which needs no loop and no memory to be called."""
    basic, dtype = TYPED[name]
    body = (basic.body if "\n" in basic.body else f"return {basic.body}").replace("T(", f"{dtype}(")
    cast = re.match(r"return (Int64|Float64)\(", body)
    result = cast[1] if cast else "Bool" if basic.name in _PREDICATES else dtype
    source = f"{_IMPORTS}def check(a: {dtype}, b: {dtype}) -> {result}:\n{indent(body, '    ')}\n"
    values = np.array(basic.values).astype(dtype.numpy_name)
    inputs = tuple(contiguous_input(pair) for pair in product(values, repeat=2))
    return Task(Case(read_text(source).program, "check", inputs))
