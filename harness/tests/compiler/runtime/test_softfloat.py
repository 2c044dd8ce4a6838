"""Soft-float and fmod against NumPy, on hardware that keeps subnormals and on hardware that flushes them."""

import contextlib
import functools

import numpy as np
import pytest
from samebits.compiler.driver import analyze_text, load_module
from samebits.compiler.options import Options

# The expression, its result type if that is not the operands', and NumPy's answer.
OPERATIONS = {
    "add": ("a + b", None, np.add),
    "subtract": ("a - b", None, np.subtract),
    "multiply": ("a * b", None, np.multiply),
    "divide": ("a / b", None, np.divide),
    "fmod": ("math.fmod(a, b)", None, np.fmod),
    "equal": ("a == b", "Bool", np.equal),
    "less": ("a < b", "Bool", np.less),
    "less_equal": ("a <= b", "Bool", np.less_equal),
    "sqrt": ("math.sqrt(a)", None, lambda a, b: np.sqrt(a)),
    "floor": ("math.floor(a)", None, lambda a, b: np.floor(a)),
    "ceil": ("math.ceil(a)", None, lambda a, b: np.ceil(a)),
    "to_single": ("Float32(a)", "Float32", lambda a, b: a.astype(np.float32)),
    "to_double": ("Float64(a)", "Float64", lambda a, b: a.astype(np.float64)),
}
COUNT = 40_000


@functools.cache
def library(backend, width, soft_float=True):
    kernels = [
        f"@vectorize\ndef {name}(a: Float{width}, b: Float{width}) -> {result or f'Float{width}'}:\n"
        f"    return {expression}\n"
        for name, (expression, result, _) in OPERATIONS.items()
    ]
    header = "from postpyc import math, vectorize\nfrom postyp import Bool, Float32, Float64\n"
    options = Options(backend=backend, math="portable", soft_float=soft_float)
    return load_module(analyze_text("\n".join([header, *kernels])), options)


def edges(dtype):
    info = np.finfo(dtype)
    single = np.finfo(np.float32)
    centres = [0, 0.5, 1, 1.5, 2, 3, 4, info.smallest_normal, np.sqrt(info.smallest_normal), info.max, np.inf, np.nan]
    centres += [info.smallest_normal * 2.0**63, 3 * info.smallest_subnormal, 1 / info.eps, single.max]
    centres += [single.smallest_normal, *(float(single.smallest_subnormal) * k for k in (0.5, 1.5))]
    values = np.array(centres, dtype)
    values = np.concatenate([values, np.nextafter(values, dtype.type(0)), np.nextafter(values, dtype.type(np.inf))])
    return np.concatenate([values, -values])


def patterned(rng, dtype):
    """Random bits, with the runs of zeros and ones that make ties, and many exponents near either end."""
    info = np.finfo(dtype)
    top, ones = 2**info.nexp - 1, 2**info.nmant - 1
    bits, run = rng.integers(0, ones + 1, COUNT), rng.integers(0, info.nmant + 1, COUNT)
    fractions = [bits, bits >> run << run, bits >> run, ones ^ (bits >> run), bits | ((1 << run) - 1)]
    ranges = [(0, top), (0, 0), (0, 70), (top // 2 - info.nmant, top // 2 + 2), (top - 3, top)]
    exponents = [rng.integers(low, high + 1, COUNT) for low, high in ranges]
    fraction, exponent = (np.choose(rng.integers(0, 5, COUNT), choices) for choices in (fractions, exponents))
    sign = rng.integers(0, 2, COUNT)
    return (sign << (info.bits - 1) | exponent << info.nmant | fraction).astype(f"u{dtype.itemsize}").view(dtype)


@functools.cache
def operands(width):
    dtype = np.dtype(f"float{width}")
    rng = np.random.default_rng(width)
    a, b = patterned(rng, dtype), patterned(rng, dtype)
    # Halfway between two subnormals, times or over a factor: so a result lies on such a tie or just beside it.
    odd = (rng.integers(0, 2 ** np.finfo(dtype).nmant, COUNT) >> rng.integers(0, np.finfo(dtype).nmant, COUNT)) | 1
    factor = rng.uniform(1, 2, COUNT).astype(dtype)
    lifted_tie = odd.astype(dtype) * (np.finfo(dtype).smallest_subnormal * dtype.type(2.0**59))
    pairs = [
        [grid.ravel() for grid in np.meshgrid(edges(dtype), edges(dtype))],
        (a, b),
        (a, -np.nextafter(a, b)),
        (lifted_tie / factor, factor * dtype.type(2.0**-60)),
        (lifted_tie * factor, factor * dtype.type(2.0**60)),
        (factor * np.nextafter(factor, b), factor),  # Its root is next to a tie.
    ]
    return tuple(np.concatenate(column) for column in zip(*pairs, strict=True))


@pytest.mark.parametrize("name", OPERATIONS)
@pytest.mark.parametrize("width", [32, 64])
@pytest.mark.parametrize(("backend", "flush"), [("c", False), ("c", True), ("qbe", True), ("vulkan", False)])
def test_matches_numpy(backend, flush, width, name, flushing, assert_same_bits):
    arguments = operands(width)
    kernel = library(backend, width)[name]
    with flushing() if flush else contextlib.nullcontext():
        got = kernel(*arguments)
    assert_same_bits(got, OPERATIONS[name][2](*arguments), arguments)


@pytest.mark.parametrize("width", [32, 64])
def test_hardware_alone_goes_wrong_when_it_flushes(width, flushing):
    tiny = np.array([np.finfo(f"float{width}").smallest_subnormal])
    add = library("c", width, soft_float=False).add
    with flushing():
        flushed = add(tiny, tiny)
    assert flushed[0] == 0
    assert add(tiny, tiny)[0] == 2 * tiny[0]
