"""Kernels that are one tight loop and nothing else, on arrays long enough to fill vectors.

Only such loops are unrolled, jammed or vectorized, and statements chosen one at a time seldom leave one so bare.
"""

from __future__ import annotations

import re
from typing import NamedTuple

from ...oracles.dtypes import FLOAT32, FLOAT64, INT32, INT64, INTEGERS, DType
from ...oracles.reader import read_text
from ..choices import Choices, Weights
from ..inputs.calls import FEWEST_POINTS, Signature, Slot
from .kernels import ENTRY, Kernel


class _Shape(NamedTuple):
    """A loop's template: `F(x, y)` is some expression of the two, and `T` the type. The last operand is stored."""

    operands: str
    body: str
    floats_only: bool = False


_ELEMENTWISE = (
    "return F(a, b)",
    "return F(b, a) if a < b else F(a, b)",
    "if a < T(3):\n if b > a:\n  return F(a, b)\n a = b\nif a == b:\n return a\nreturn F(b, a)",
    "s = a\nfor k in range(1, 4):\n s = T(s * T(k) + b)\nreturn s",
    "s = F(a, b)\nreturn F(s, a)",
    # Too long to be written out.
    "s = a\nfor k in range(LONG):\n if s < b:\n  s = F(s, a)\n else:\n  a = T(a - T(k))\nreturn F(a, s)",
    "k = 0\nwhile k < 5 and T(a * T(k)) < b:\n b = T(b - T(a * T(k)))\n k += 1\nreturn F(b, T(k))",
)
_ON_BITS = tuple(
    f"k = 0\nwhile a {test}:\n a = T(a & (a - 1))\n k += 1\nreturn T(F(a, b) + T(k))" for test in ("!= 0", "> 0", "> 1")
)
# What is left of a function that counts `n` down. In most, the last call can become a jump.
_RECURSIONS = (
    "return _down(T(n - T(1)), F(a, b), a)",
    "return T(_down(T(n - T(1)), b, a) * F(a, n))",
    "return T(_down(T(n - T(1)), b, a) + _down(T(n - T(1)), F(a, b), b))",
    "if a < b:\n return T(a + _down(T(n - T(1)), b, a))\nreturn T(b * _down(T(n - T(1)), F(b, a), b))",
    "return T(F(a, b) - _down(T(n - T(1)), b, n))",
)
_EACH = "for i in range(len(a)):\n"
_FROM_1 = "out[0] = a[0]\nfor i in range(1, len(a)):\n"
_INNER = " for j in range(len(b)):\n"
_CELL = "  s = T(0)\n  for p in range(len(b)):\n   s += a[i][p] * b[p][j]\n  out[i][j] = s"
_WINDOW = f" s = T(0)\n{_INNER}  s = T(s + a[i + j] * b[j])\n out[i] = s"
_SHAPES = (
    _Shape("a:n b:n out:n", f"{_EACH} out[i] = F(a[i], b[i])"),
    _Shape("a:n b:n out:n", f"{_EACH} out[i] = F(a[i], b[0])"),
    # With two arrays, any overlap is with the one that is stored.
    *[_Shape("a:n out:n", f"{_EACH} s = F(a[i], a[i])\n out[i] = s + a[i] if s < a[i] else s - T(1)", True)] * 3,
    _Shape("a:n b:n out:n", f"{_EACH} if a[i] < b[i]:\n  out[i] = a[i]\n else:\n  out[i] = F(b[i], b[i])"),
    _Shape("a:n b:n out:n", "i = 1\nwhile i < len(a) - 1:\n out[i] = F(a[i], b[i])\n i += 1\nout[0] = T(i)"),
    _Shape("a:n out:n", "for i in range(1, len(a) - 1):\n out[i] = F(a[i - 1], a[i + 1])"),
    _Shape("a:n out:n", f"{_EACH} out[i] = F(a[i - 1], a[i])"),
    _Shape("a:n out:n", f"{_EACH} out[i] = F(a[len(a) - 1 - i], a[-i])"),
    _Shape("a:n out:n", "for i in range(len(a) - 1, -1, -1):\n out[i] = F(a[i], a[i - 1])"),
    _Shape("a:n out:n", "for i in range(len(a) // 2):\n out[i] = F(a[2 * i], a[1 - 2 * i])"),
    _Shape("a:n out:n", f"{_FROM_1} out[i] = F(out[i - 1], a[i])"),
    _Shape("a:n b:n out:n", f"{_FROM_1} out[i] = a[i]\n out[i] = F(out[i - 1], b[i])"),
    _Shape("a:n out:n", f"{_FROM_1} s = out[i - 1]\n out[i] = F(s, a[i])\n if s < a[i]:\n  out[i] = s"),
    _Shape("a:n b:n out:", f"s = a[0]\n{_EACH} s = T(s + F(a[i], b[i]))\nout[0] = s"),
    _Shape("a:n b:n out:", f"s = T(-0.0)\n{_EACH} if a[i] < b[i]:\n  s = T(s + a[i])\nout[0] = s"),
    _Shape("a:n out:", "s = t = a[0]\nfor x in a:\n s = max(s, x)\n t = T(t + x)\nout[0] = T(s - t)"),
    _Shape("a:n out:", f"out[0] = T(1)\n{_EACH} out[0] = T(out[0] + a[i])"),
    _Shape("a:n out:n", f"out[0] = T(1)\n{_EACH} out[0] = T(out[0] + a[i])\n out[i] = F(a[i], a[0])"),
    _Shape("a:n out:", f"k = 0\n{_EACH} if a[i] > a[k]:\n  k = i\nout[0] = T(k)"),
    _Shape("a:m b:k out:m", f"for i in range(len(a) - len(b)):\n{_WINDOW}"),
    _Shape("a:mk b:k out:m", f"{_EACH} s = T(0)\n{_INNER}  s += a[i][j] * b[j]\n out[i] = s", True),
    _Shape("a:mk b:k out:m", f"{_EACH} out[i] = T(0)\n{_INNER}  out[i] += a[i][j] * b[j]", True),
    _Shape("a:mk b:kn out:mn", f"{_EACH} for j in range(len(b[0])):\n{_CELL}", True),
)

# Slices to put in place of `a` and `out`, of which the first is never the longer. Only an undecorated function may
# read `out`, and so have the two overlap.
_SLICES = ("a[1:], out[:-1]", "a[::-1], out[:]", "a[::2], out[::-1]", "a[:-2], out[2:]")
_OVERLAPPING_SLICES = (
    *("out[1:], out[:-1]", "out[:-1], out[1:]", "out[:-3], out[3:]", "out[:], out[:]", "out[::-1], out[:]"),
    *("out[1::2], out[::2]", "out[: len(out) // 2], out[len(out) // 2 :]"),
)

_ANY_TERMS = ("x + y", "x - y", "x * y", "min(x, y)", "max(x, y)", "abs(x) - y", "x if x < T(2) else y", "x + (x < y)")
_FLOAT_TERMS = ("x / T(4.0) + y", "x / T(-0.5)", "x / T(3.0)", "max(x, T(0.0))", "min(T(1.0), x)", "T(int(x)) + y")
_INTEGER_TERMS = (
    *("x // D + y", "x % D ^ y", "x // D + x % D", "(x & 2147483647) // D", "x // y", "x % y", "x ** 5 - y ** 2"),
    *("x * 9 + y * 4", "x // 2 if x % 2 == 0 else 3 * y + 1", "x if y & 1 != 0 else y", "x + y if x < 0 else x"),
    *("x if x % D == 0 else y", "x + (y % D != 0)", "x // -D + y % -D", "x + (x == 2 or x == 0 or x == 3 or x == 63)"),
    *("(77 * x + 150 * y) >> 7", "min(x + 2 * y, 255)", "x << 5 | x >> (W - 5)", "x << 5 | y >> (W - 5)"),
)
_DIVISORS = (3, 7, 10, 60, 100, 641, 1000003, 2**31 - 1, 2**32 + 1, 2**40 + 1, 2**63 - 1)
_TYPES = Weights([(FLOAT64, 5), (FLOAT32, 3), (INT64, 4), (INT32, 1.5), *((each, 0.4) for each in INTEGERS)])
_VECTOR_BYTES = 64
_CALLS = 64  # of an undecorated function, so that a few are long, contiguous and overlapping at once
_HEAD = "from postpyc import guvectorize, vectorize\nfrom postyp import Array, Shape, {}\n"
_RANGE_LOOP = re.compile(r"for i in range\((?:(1), )?len\(a\)\):\n( .*(?:\n .*)*)")
_PART = re.compile(r"\b[xyDW]\b")
_HOLE = re.compile(r"F\(([^,]+), ((?:[^()]|\([^()]*\))+)\)")


def write_tight_kernel(choices: Choices) -> Kernel:
    if choices.chance(0.25):
        return _elementwise(choices, choices.weighted(_TYPES))
    operands, body, floats_only = choices.pick(_SHAPES)
    dtype = choices.pick((FLOAT64, FLOAT32)) if floats_only else choices.weighted(_TYPES)
    if choices.chance(0.25):
        body = _RANGE_LOOP.sub(lambda loop: f"i = {loop[1] or 0}\nwhile i < len(a):\n{loop[2]}\n i += 1", body)
    # The arrays of an undecorated function may alias.
    is_plain = choices.chance(0.6)
    cores = {name: tuple(dims) for name, _, dims in (operand.partition(":") for operand in operands.split())}
    slots = [Slot(dtype, dims or ("one",) * is_plain, name == "out") for name, dims in cores.items()]
    params = [f"{name}: Array[T{', Shape[None, None]' * (len(dims) == 2)}]" for name, dims in cores.items()]
    *inputs, output = (f"({','.join(dims)})" for dims in cores.values())
    decorator = "" if is_plain else f'@guvectorize([], "{",".join(inputs)}->{output}")'
    lanes = _VECTOR_BYTES // dtype.size
    long = (1, 2, 3, 4, 7, lanes, lanes + 1, lanes + 2, lanes + 7, 2 * lanes + 3)
    allowed = {"n": (1, 4, 5, 9) if "m" in operands else long, "m": (1, 4, 5, 9), "k": (1, 2, 3, 5), "one": (1,)}
    lengths = {dim: allowed[dim] for slot in slots for dim in slot.dims}
    split = len(slots) if is_plain else -1
    signature = Signature(not is_plain, tuple(slots[:split]), tuple(slots[split:]), lengths)
    heading = f"{decorator}\ndef {ENTRY}({', '.join(params)}) -> None:"
    views = (_OVERLAPPING_SLICES if is_plain else _SLICES) if cores["a"] == cores["out"] else ()
    return _kernel(choices, dtype, heading, body, signature, _CALLS if is_plain else FEWEST_POINTS, views)


def _elementwise(choices: Choices, dtype: DType) -> Kernel:
    signature = Signature(True, (Slot(dtype), Slot(dtype)), (Slot(dtype),), {})
    # They are shared among six calls, each of which is to fill a vector.
    points = 6 * max(_VECTOR_BYTES // dtype.size + 3, 20)
    heading = f"@vectorize\ndef {ENTRY}(a: T, b: T) -> T:"
    if choices.chance(0.2):
        heading += "\n return _down(T(3), a, b)\ndef _down(n: T, a: T, b: T) -> T:"
        body = f"if n < T(1):\n return a\n{choices.pick(_RECURSIONS)}"
    else:
        body = choices.pick(_ON_BITS if dtype.is_integer and choices.chance(0.2) else _ELEMENTWISE)
    return _kernel(choices, dtype, heading, body.replace("LONG", str(choices.between(12, 20))), signature, points)


def _kernel(
    choices: Choices,
    dtype: DType,
    heading: str,
    body: str,
    signature: Signature,
    points: int,
    views: tuple[str, ...] = (),
) -> Kernel:
    divisor = choices.pick(_DIVISORS)

    def term(hole: re.Match[str]) -> str:
        form = choices.pick(choices.pick((_ANY_TERMS, _FLOAT_TERMS if dtype.is_float else _INTEGER_TERMS)))
        parts = {"x": hole[1], "y": hole[2], "D": str(divisor), "W": str(dtype.bits)}
        return f"T({_PART.sub(lambda name: parts[name[0]], form)})"

    body = _HOLE.sub(term, body)
    if views and choices.chance(0.3):
        body = f"if len(a) > 3:\n a, out = {choices.pick(views)}\n{body}"
    lines = [heading, *(f" {line}" for line in body.splitlines())]
    text = _HEAD.format(dtype) + re.sub(r"\bT\b", str(dtype), "\n".join(lines))
    return Kernel(read_text(text + "\n").program, signature, (0, 2, 3, divisor, -divisor, 2**31), points)
