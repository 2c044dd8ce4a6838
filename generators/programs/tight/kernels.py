"""Fills in a template, and makes a kernel of it, for arrays long enough to fill vectors.

Only a bare loop is unrolled, jammed or vectorized, and statements chosen one at a time seldom leave one so bare.
"""

from __future__ import annotations

import re
from collections.abc import Mapping
from textwrap import indent

from ....oracles.dtypes import (
    COMPLEX64,
    COMPLEX128,
    FLOAT16,
    FLOAT32,
    FLOAT64,
    INT32,
    INT64,
    INTEGERS,
    UINT32,
    UINT64,
    DType,
)
from ....oracles.reader import read_text
from ...choices import Choices, Weights
from ...inputs.calls import FEWEST_POINTS, Signature, Slot
from ..kernels import ENTRY, Kernel
from . import shapes

_DIVISORS = (3, 7, 10, 60, 100, 641, 1000003, 2**31 - 1, 2**32 + 1, 2**40 + 1, 2**63 - 1)
_TYPES = Weights([(FLOAT64, 5), (FLOAT32, 3), (INT64, 4), (INT32, 1.5), *((each, 0.4) for each in INTEGERS)])
# How often a hole gets a near miss: by kernel, and in a term.
_RATES, _RATE_IN_A_TERM = (0, 0.15, 0.15, 0.3, 0.45), 0.35
_VECTOR_BYTES = 64
_TABLE_HEAD = "s, x, y = T(0), a, b"
_CALLS = 48  # of an undecorated function, so that a few are long, contiguous and overlapping at once
_RANGE_LOOP = re.compile(r"^for i in range\((.+), (.+)\):\n( .*(?:\n .*)*)", re.MULTILINE)
_READS_OUT = re.compile(r"\S *out\[|\] \+=")
_TERM = re.compile(r"F\(([^,]+), ((?:[^()]|\([^()]*\))+)\)")
_HOLE = re.compile(r"\{([^{}]*)\}")


def write_tight_kernel(choices: Choices) -> Kernel:
    rate = choices.pick(_RATES)
    if choices.chance(0.025):
        return _crossing(choices)
    if choices.chance(0.33):
        return _elementwise(choices, rate)
    operands, template, floats_only, is_ufunc = choices.pick(shapes.SHAPES)
    dtype = choices.pick((FLOAT64, FLOAT32)) if floats_only else choices.weighted(_TYPES)
    types, divisor = {"T": dtype, "U": choices.weighted(_TYPES)}, choices.pick(_DIVISORS)
    arrays = [(*operand.split(":"), "T")[:3] for operand in operands.split()]
    cores = {name: tuple(dims) for name, dims, _ in arrays}
    words = shapes.WORDS | _elements(cores)
    body = _disturbed(
        choices, _filled(choices, _with_terms(choices, template, dtype, divisor), rate, words), rate, words
    )
    # The arrays of an undecorated function may alias, and it may read what it has not stored.
    is_plain = choices.chance(0.6) and not is_ufunc
    is_plain |= bool(_READS_OUT.search(body) and (rate or not template.startswith("out[0] =")))
    if cores["a"] == cores["out"] == ("n",) and "U" not in operands and choices.chance(0.2):
        views = choices.pick(shapes.OVERLAPPING_SLICES if is_plain else shapes.SLICES)
        body = f"if len(a) > 5:\n a, out = {views}\n{body}"
    params = [f"{name}: Array[{type_}{', Shape[None, None]' * (len(dims) == 2)}]" for name, dims, type_ in arrays]
    *inputs, output = (f"({','.join(dims)})" for dims in cores.values())
    decorator = "" if is_plain else f'@guvectorize([], "{",".join(inputs)}->{output}")'
    text = f"{decorator}\ndef {ENTRY}({', '.join(params)}) -> None:\n{indent(body, ' ')}"
    slots = [Slot(types[type_], tuple(dims) or ("one",) * is_plain, name == "out") for name, dims, type_ in arrays]
    points = _CALLS if is_plain else FEWEST_POINTS
    helpers = [helper for name, helper in shapes.HELPERS.items() if name in body]
    return _kernel("\n".join([text, *helpers]), types, _signature(slots, is_plain), divisor, points)


def _elements(cores: Mapping[str, tuple[str, ...]]) -> dict[str, str]:
    """The words by which an intruder reaches an element of `a` and one of `out`, whatever their ranks."""
    return {
        "ITEM": f"T(a[AT]{'[0]' * (len(cores['a']) - 1)})",
        "ROW": "out[0]" if len(cores["out"]) == 2 else "out",
        "TO": "AT" if len(cores["out"]) == 1 else "0",
    }


def _signature(slots: list[Slot], is_plain: bool) -> Signature:
    lanes = _VECTOR_BYTES // slots[-1].dtype.size
    long = (3, 4, 5, 7, lanes, lanes + 1, lanes + 2, lanes + 7, 2 * lanes + 3)
    allowed = {"n": long, "m": (3, 4, 5, 9), "p": (1, 4, 5, 9), "k": (1, 2, 3, 5), "one": (1,)}
    split = len(slots) if is_plain else -1
    lengths = {dim: allowed[dim] for slot in slots for dim in slot.dims}
    return Signature(not is_plain, tuple(slots[:split]), tuple(slots[split:]), lengths)


def _disturbed(choices: Choices, body: str, rate: float, words: Mapping[str, str]) -> str:
    """At times puts a statement among those of the loop over `i`, and at times writes that loop in another way."""
    if not (loop := _RANGE_LOOP.search(body)):
        return body
    start, stop, lines = loop[1], loop[2], loop[3].splitlines()
    if rate and choices.chance(0.45):
        # In an inner `while`, a `continue` would skip the step.
        barred = "  | *else" if "while" in loop[3] else " *else"
        place = choices.pick([at for at, line in enumerate([*lines, ""]) if not re.match(barred, line)])
        margin = " " * (len(lines[place]) - len(lines[place].lstrip()) if place < len(lines) else 1)
        lines.insert(place, indent(_filled(choices, choices.pick(shapes.INTRUDERS), 0.5, words), margin))
    inside, ends = "\n".join(lines), (f"for i in range({start}, {stop}):", "pass")
    if choices.chance(0.3):
        forms = shapes.WHILE_LOOPS * 2 * ("continue" not in inside) + shapes.OTHER_LOOPS * bool(rate)
        ends = choices.pick(forms) if forms else ends
    head, tail = (_filled(choices, each, rate, {**words, "START": start, "STOP": stop}) for each in ends)
    before = "u = T(0)\n" * ("u = " in inside) + body[: loop.start()]
    return re.sub(r"\n *pass$", "", f"{before}{head}\n{inside}\n{tail}{body[loop.end() :]}", flags=re.MULTILINE)


def _elementwise(choices: Choices, rate: float) -> Kernel:
    dtype = choices.weighted(_TYPES)
    heading, divisor = f"@vectorize\ndef {ENTRY}(a: T, b: T) -> T:", choices.pick(_DIVISORS)
    if choices.chance(0.35):
        dtype = choices.pick((INT64, INT64, INT32, UINT64, UINT32, choices.pick(INTEGERS), choices.pick(INTEGERS)))
        rows = [choices.pick(shapes.ROWS) for _ in range(choices.between(4, 10))]
        template = "\n".join([_TABLE_HEAD, *rows, shapes.LAST_ROW])
    elif choices.chance(0.25):
        # There are few enough for the kernel to be copied into its loop.
        rows = [shapes.PARITY_ROW if dtype.is_integer and choices.chance(0.5) else shapes.CHOICE_ROW for _ in range(5)]
        template = "\n".join([_TABLE_HEAD, *rows, "return s"])
    elif choices.chance(0.3):
        heading += "\n return _down(T(3), a, b)\ndef _down(n: T, a: T, b: T) -> T:"
        template = f"if n < T(1):\n return {{a;F(a, b)}}\n{choices.pick(shapes.RECURSIONS)}"
    else:
        template = choices.pick(shapes.ELEMENTWISE)
    words = shapes.WORDS | {"WIDTH": str(dtype.bits)}
    body = _filled(choices, _with_terms(choices, template, dtype, divisor), rate, words)
    signature = Signature(True, (Slot(dtype), Slot(dtype)), (Slot(dtype),), {})
    # They are shared among six calls, each of which is to fill a vector.
    points = 6 * max(_VECTOR_BYTES // dtype.size + 3, 20)
    return _kernel(f"{heading}\n{indent(body, ' ')}", {"T": dtype}, signature, divisor, points)


def _crossing(choices: Choices) -> Kernel:
    """The types that take two registers, or that change their form at the edge of a library."""
    types = {"T": choices.pick((FLOAT16, COMPLEX64, COMPLEX128)), "U": choices.weighted(_TYPES)}
    signature = Signature(False, tuple(Slot(types[name]) for name in "TUTU"), (), {})
    return _kernel(shapes.CROSSING, types, signature, 1, FEWEST_POINTS)


def _with_terms(choices: Choices, template: str, dtype: DType, divisor: int) -> str:
    def term(call: re.Match[str]) -> str:
        forms = shapes.ANY_TERMS + (shapes.FLOAT_TERMS if dtype.is_float else shapes.INTEGER_TERMS)
        form = _filled(choices, choices.pick(forms), _RATE_IN_A_TERM, {})
        return f"T({_spelt(form, {'x': call[1], 'y': call[2], 'D': divisor})})"

    return _TERM.sub(term, template)


def _filled(choices: Choices, text: str, rate: float, words: Mapping[str, str]) -> str:
    """The text with its words spelt out and its holes filled. Each hole gets a near miss with the chance `rate`."""

    def filling(hole: re.Match[str]) -> str:
        if hole[1].startswith("?"):
            return choices.pick(hole[1][1:].split(";"))
        usual, *misses = hole[1].split(";")
        return choices.pick(misses) if choices.chance(rate) else usual

    while (fuller := _spelt(_HOLE.sub(filling, text), words)) != text:
        text = fuller
    return text


def _spelt(text: str, words: Mapping[str, object]) -> str:
    return re.sub(r"\w+", lambda word: str(words.get(word[0], word[0])), text)


def _kernel(text: str, types: Mapping[str, DType], signature: Signature, divisor: int, points: int) -> Kernel:
    names = ", ".join(map(str, (*INTEGERS, FLOAT16, FLOAT32, FLOAT64, COMPLEX64, COMPLEX128)))
    head = f"from postpyc import guvectorize, vectorize\nfrom postyp import Array, Shape, {names}\n"
    head += "from postpyc.math import atan, cos, exp, fabs, floor, log, sin, sqrt, tanh\n"
    program = read_text(f"{head}{_spelt(text, types)}\n").program
    return Kernel(program, signature, (0, 2, 3, divisor, -divisor, 2**31), points)
