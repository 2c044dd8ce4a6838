"""A fixed list of basic things that any backend must get right.

A broadly broken tool fails kernels of every shape. The first check that it fails names the fault, whichever kernel
happened to show it. Checks are named as IR operations are, and one that needs few others comes before one that needs
many.
"""

from __future__ import annotations

import re
from collections.abc import Iterable, Sequence
from dataclasses import replace
from itertools import product
from math import inf, nan
from textwrap import indent
from typing import NamedTuple

import numpy as np

from ....oracles.case import Case, Operand, contiguous_input
from ....oracles.dtypes import FLOAT32, FLOAT64, INT8, INT16, INT32, INT64, UINT8, UINT16, UINT32, UINT64, DType
from ....oracles.reader import read_text
from ...judge import Judge
from ...judge.tasks import Task
from ...targets import Target
from ..running import verdicts


class Basic(NamedTuple):
    """One basic check. `body` is an expression or statements over `a` and `b`, with `T` each of `dtypes` in turn."""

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
_NOT_IN_LOOPS = ("xor", "narrow", "quot", "integer to float")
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
# These copy arrays, so they show a broken vector body, unrolled loop or tail whatever arithmetic is broken too.
# They name no fault, and serve only to tell a new one from one that is listed.
ARRAY_LOOPS = (
    Basic("outer loop", "@vectorize\ndef check(a: T) -> T:\n    return a", (FLOAT64, INT32)),
    Basic(
        "core loop",
        '@guvectorize([], "(n)->(n)")\ndef check(a: Array[T], out: Array[T]) -> None:\n'
        "    for i in range(len(a)):\n        out[i] = a[i]",
        (FLOAT64, INT32),
    ),
)
_LENGTHS = (3, *(2**power + extra for power in range(3, 13) for extra in (0, 7)))
TYPED = {f"{basic.name}:{dtype}": (basic, dtype) for basic in BASICS + ARRAY_LOOPS for dtype in basic.dtypes}


def broken_basics(judge: Judge, target: Target) -> tuple[str, ...]:
    """The names of the checks that the target fails, in order."""
    failed = (TYPED[name][0] for name in failed_basics(judge, target))
    return tuple(dict.fromkeys(basic.name for basic in failed if basic not in ARRAY_LOOPS))


def failed_basics(judge: Judge, target: Target) -> tuple[str, ...]:
    """Returns the checks that the target fails, named with their types as in `sub:Int32`, array loops included."""
    found = verdicts(judge, list(map(basic_task, TYPED)), target)
    return tuple(name for name, verdict in zip(TYPED, found, strict=True) if verdict.outcome.failed)


def shows_liberties(failed: Iterable[str]) -> bool:
    """Whether these failed checks show fast-math behaviour. `(a + b) - b` shows none if `-` is plainly wrong."""
    basics = [BY_NAME[name] for name in failed if name in BY_NAME]
    signs = [basic.body.strip("ab") for basic in basics if not basic.complaint and basic.body.startswith("a ")]
    return any(basic.complaint and not any(sign in basic.body for sign in signs) for basic in basics)


def reach_any_code(failed: Iterable[str]) -> bool:
    """Whether one of these typed checks is of an operation that addresses, counters or branches need."""
    return any(
        basic.name == "load or store" or not (dtype.is_float or basic in ARRAY_LOOPS or basic.name in _NOT_IN_LOOPS)
        for basic, dtype in (TYPED[name] for name in failed if name in TYPED)
    )


def basic_task(name: str) -> Task:
    basic, dtype = TYPED[name]
    return _array_task(basic, dtype) if basic in ARRAY_LOOPS else _scalar_task(basic, dtype)


def _array_task(basic: Basic, dtype: DType) -> Task:
    source = f"{_IMPORTS}from postpyc import guvectorize, vectorize\n{basic.body.replace('T', str(dtype))}\n"
    inputs = [contiguous_input([np.arange(1, n + 1).astype(dtype.numpy_name)], [(dtype, (n,))]) for n in _LENGTHS]
    strided = [replace(each, arguments=_halved(each.arguments), outputs=_halved(each.outputs)) for each in inputs[::4]]
    return Task(Case(read_text(source).program, "check", (*inputs, *strided)))


def _halved(operands: Sequence[Operand]) -> tuple[Operand, ...]:
    """Returns a strided view of every second element of each operand."""
    return tuple(replace(each, shape=(each.size // 2,), strides=(2 * each.dtype.size,)) for each in operands)


def _scalar_task(basic: Basic, dtype: DType) -> Task:
    """Returns the check as an undecorated function on scalars, which needs no loop and no memory to be called."""
    body = (basic.body if "\n" in basic.body else f"return {basic.body}").replace("T(", f"{dtype}(")
    cast = re.match(r"return (Int64|Float64)\(", body)
    result = cast[1] if cast else "Bool" if basic.name in _PREDICATES else dtype
    source = f"{_IMPORTS}def check(a: {dtype}, b: {dtype}) -> {result}:\n{indent(body, '    ')}\n"
    values = np.array(basic.values).astype(dtype.numpy_name)
    inputs = tuple(contiguous_input(pair) for pair in product(values, repeat=2))
    return Task(Case(read_text(source).program, "check", inputs))
