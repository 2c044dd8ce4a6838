"""Every row for vectors is reached by a kernel here, and gives the bits that unoptimized C does."""

import platform
from functools import cache
from itertools import product

import numpy as np
import pytest
from samebits.compiler import driver
from samebits.compiler.backends.direct.backend import SSE2
from samebits.compiler.backends.direct.vectors import Lanes, is_vector_copy, vectorized
from samebits.compiler.backends.direct.x86.packed import packed_rows
from samebits.compiler.backends.native.cpu import cpu_features
from samebits.compiler.backends.selection import key_of
from samebits.compiler.ir.nodes import walk
from samebits.compiler.options import ALL, Options
from samebits.generators.edges import edge_values
from samebits.oracles.dtypes import DType

pytestmark = pytest.mark.skipif(platform.machine() != "x86_64", reason="these rows are for x86-64")

HEAD = "from postyp import *\nfrom postpyc.math import ceil, floor, sqrt\nfrom math import trunc\n"
WIDE, NARROW = ("Int32", "UInt32", "Int64", "UInt64"), ("Int8", "UInt8", "Int16", "UInt16")
FLOATS = ("Float32", "Float64")
ON_ALL = ("a + b", "a - b", "a * b", "a if a < b else b", "b if a <= b else {t}(0)", "a if a == b else {t}(5)")
ON_INTEGERS = ("(a & b) ^ (a | {t}(77))", "a << {t}(3)", "a >> {t}(5)", "a << b", "a >> b", "{t}(a != b)")
ON_FLOATS = ("a / b", "-a", "abs(a)", "sqrt(a)", "max(a, b)", "{t}(0) if a != b else a")
ON_FLOATS += ("floor(a)", "ceil(a)", "b if a != a else a")
# Each is a loop's body, with the type of its inputs and that of its output.
BODIES = [
    *((t, t, f"out[i] = {each.format(t=t)}") for t in WIDE for each in ON_ALL + ON_INTEGERS),
    *((t, t, f"out[i] = {each.format(t=t)}") for t in FLOATS for each in ON_ALL + ON_FLOATS),
    *((t, t, "out[i] = a + b if a < b else a") for t in NARROW),
    *((t, t, "if a < b:\n            out[i] = z[i]") for t in WIDE + FLOATS),
    *((t, t, "out[i] = a if first else a + k") for t in WIDE + FLOATS),
    *((s, t, f"out[i] = {t}(a)") for s, t in product(WIDE + FLOATS, repeat=2) if s != t),
    # Alone, these conversions stay scalar.
    *((s, t, f"out[i] = {t}(a) + {t}(a < b) + {t}(a == b) + {t}(b < a)") for s in FLOATS for t in WIDE[2:]),
    *((t, "Int64", "out[i] = Int64(a) * Int64(b) + Int64(a) * 77 + i") for t in ("Int32", "UInt32")),
    *((t, "Int64", f"out[i] = {name}(a) + (a < b) + (a == b)") for t in FLOATS for name in ("round", "trunc")),
    ("Int64", "Int64", "out[i] = a * 4000000007"),
    ("Bool", "Bool", "out[i] = a != b and not first"),
    ("Float64", "Float32", "out[i] = Float32(1) if a < b else Float32(2)"),
    ("Float32", "Float64", "out[i] = 1.0 if a < b else 2.0"),
]
# Each is a sum of some kind, and whether its order is free.
REDUCTIONS = {
    "s += a": True,
    "s -= a * b": True,
    "s ^= a": True,
    "s &= a | b": True,
    "s |= a & b & 0x1248": True,
    "s = min(s, a - b)": True,
    "s = max(a + b, s)": True,
    "s = s + a if a < b else s - 3": True,
    "s = max(s, a) if b > 9 else s": True,
    "s = a - s": False,
    "s = s * 3 + a": False,
    "s = s + s + a": False,
    "s = (s + a) ^ b": False,
    "s = a if b > 9 else s": False,
    "s = max(s + a, 0)": False,
    "s += s < a": False,
}


def kernel(number, source, result, body, is_mixed):
    """With `is_mixed`, the loop also has 64-bit values, so the others fill half a register."""
    arrays = "".join(f"{name}: Array[{source}], " for name in "xyz")
    return (
        f"def k{number}({arrays}k: {source}, first: Bool, out: Array[{result}], wide: Array[Float64]) -> None:\n"
        f"    for i in range(len(x)):\n        a = x[i]\n        b = y[i]\n        {body}\n"
        + "        wide[i] = 1.0\n"
        * is_mixed
    )


KERNELS = [(*each, is_mixed) for each in BODIES for is_mixed in {False, "64" not in "".join(each)}]
SOURCE = HEAD + "".join(kernel(number, *each) for number, each in enumerate(KERNELS))
SOURCE += "".join(
    f"def r{number}(x: Array[Int64], y: Array[Int64], s: Int64) -> Int64:\n    for i in range(len(x)):\n"
    f"        a = x[i]\n        b = y[i]\n        {text}\n    return s\n"
    for number, text in enumerate(REDUCTIONS)
)


@cache
def module():
    return driver.analyze_text(SOURCE, False)


@cache
def reference():
    return driver.load_module(module(), Options("c", passes_off=frozenset({ALL}), cflags=("-O0",)))


@cache
def pairs(name):
    """Each edge value beside each of a few others, in a length that leaves some for the scalar loop."""
    with np.errstate(all="ignore"):
        values = np.array(edge_values(DType[name.upper()]), name.lower())
    others = np.resize(values[:: max(len(values) // 8, 1)], 9)
    firsts = np.resize(np.repeat(values, 10), 10 * len(values) + 131)
    seconds = np.resize(np.column_stack([values, np.tile(others, (len(values), 1))]), len(firsts))
    return firsts, seconds


def bits(array):
    return (np.where(np.isnan(array), np.nan, array) if array.dtype.kind == "f" else array).tobytes()


@pytest.fixture(scope="module", params=[32, 16], ids=["avx2", "sse2"])
def built(request):
    if request.param == 32 and "avx2" not in cpu_features():
        pytest.skip("this CPU has no AVX2")
    options = Options(
        "direct",
        architecture=SSE2 if request.param == 16 else None,
        check_allocation=True,
        # Three are for the scalar loops, and take time. `arithmetic` tests a float's bits, which SSE2 cannot.
        passes_off=frozenset({"strength", "unroll", "branchless", *["arithmetic"] * (request.param == 16)}),
    )
    lowered = driver.lower(module(), options)
    return request.param, lowered, driver.load_lowered(lowered, options)


def test_each_operation_gives_the_bits_of_c(built):
    for number, (source, result, body, _) in enumerate(KERNELS):
        x, y = pairs(source)
        for first in {False, "first" in body}:
            outputs = [np.ones(len(x), result.lower()) for _ in range(2)]
            for library, out in zip((built[2], reference()), outputs, strict=True):
                library[f"k{number}"](x, y, y[::-1].copy(), x[35], first, out, np.zeros(len(x)))
            assert bits(outputs[0]) == bits(outputs[1]), (source, result, body)


def test_every_row_is_reached(built):
    vector_bytes, lowered, _ = built
    table, reached = packed_rows(vector_bytes), set()
    for function in (each for each in lowered.functions.values() if each.vector):
        for op in walk(vectorized(function, vector_bytes, table).body):
            is_on_lanes = any(isinstance(each.type, Lanes) for each in (*op.args, *op.results))
            if is_on_lanes and op.name not in ("loop", "break", "continue") and not is_vector_copy(op):
                reached.add(key_of(op))
    assert not table.keys() - reached, sorted(map(str, table.keys() - reached))


def test_only_a_reduction_whose_order_is_free_is_vectorized(built):
    vector_bytes, lowered, library = built
    x, y = np.random.default_rng(0).integers(-(2**40), 2**40, (2, 203))
    for number, (text, is_free) in enumerate(REDUCTIONS.items()):
        has_version = any(each.vector and f".r{number}[" in name for name, each in lowered.functions.items())
        assert has_version == is_free or (is_free and vector_bytes == 16), text
        assert library[f"r{number}"](x, y, -12345) == reference()[f"r{number}"](x, y, -12345), text
