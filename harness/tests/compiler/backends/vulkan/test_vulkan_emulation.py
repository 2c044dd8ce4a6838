"""A device that lacks a type, or narrow storage, gives the same bits on 32-bit words."""

import itertools

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from samebits.compiler import CompileError
from samebits.compiler.backends.vulkan.features import OPTIONAL_FEATURES
from samebits.harness.judge import Judge
from samebits.harness.judge.tasks import Task
from samebits.harness.targets import TargetSettings, make_targets
from samebits.harness.targets.outcomes import Outcome
from samebits.harness.triage.interpreting.stages import Question, interpret_stages
from samebits.oracles.case import Case, Result, contiguous_input
from samebits.oracles.reader import read_text

COUNT = 20_000
ON_FLOATS = {
    "a + b": np.add,
    "a - b": np.subtract,
    "a * b": np.multiply,
    "a / b": np.divide,
    "sqrt(a)": lambda a, b: np.sqrt(a),
    "-a": lambda a, b: -a,
    "a == b": np.equal,
    "a != b": np.not_equal,
    "a < b": np.less,
    "a <= b": np.less_equal,
    "Float32(a)": lambda a, b: a.astype(np.float32),
    "floor(a)": lambda a, b: np.floor(a),
    "ceil(a)": lambda a, b: np.ceil(a),
}
ON_INTEGERS = {
    "a + b": np.add,
    "a - b": np.subtract,
    "a * b": np.multiply,
    "a // b": np.floor_divide,
    "a % b": np.remainder,
    "a ^ b": np.bitwise_xor,
    "a << (b & 63)": lambda a, b: a << (b & 63),
    "a >> (b & 63)": lambda a, b: a >> (b & 63),
    "(a << 7) + (a >> 32) + (b >> 45)": lambda a, b: (a << 7) + (a >> 32) + (b >> 45),
    "a < b": np.less,
    "a <= b": np.less_equal,
    "a != b": np.not_equal,
    "Int32(a)": lambda a, b: a.astype(np.int32),
}


def integers(dtype):
    """Every pair of edge values, then numbers of every length, with runs of equal bits that make ties and carries."""
    chance = np.random.default_rng(0)
    bits = chance.integers(0, 2**64, (3, 2, COUNT), np.uint64)
    down, up = chance.integers(0, 64, (2, 2, COUNT), np.uint64)
    sparse = np.where(up < 32, bits[0], bits[0] & bits[1] & bits[2]) >> down << (up % 32 * (bits[1] & 1))
    edges = np.array([(2**n + near) % 2**64 for n in (0, 31, 32, 63, 64) for near in (-1, 0, 1)], np.uint64)
    pairs = np.array(list(itertools.product(edges, repeat=2))).T
    return np.hstack([pairs, np.where(bits[2] & 1, sparse, ~sparse)]).astype(dtype)


def floats(dtype):
    """Every pair of edge values, and then pairs of any size, of nearly the same size, and near whole numbers."""
    limits, unsigned = np.finfo(dtype), f"u{np.dtype(dtype).itemsize}"
    edges = [
        0,
        limits.smallest_subnormal,
        limits.tiny * 0.75,
        limits.tiny,
        0.5,
        1,
        1.5,
        2.5,
        limits.max,
        np.inf,
        np.nan,
    ]
    pairs = np.array(list(itertools.product([*edges, *np.negative(edges)], repeat=2)), dtype).T
    chance = np.random.default_rng(1)
    whole = integers(np.int64).astype(dtype)
    anywhere = chance.integers(0, 2**64, (2, COUNT), np.uint64).astype(unsigned).view(dtype)
    scales = chance.integers(limits.minexp - 90, limits.maxexp - 40, whole.shape[1])
    scaled = [np.ldexp(whole, each) for each in (scales, scales // 2, scales % 64 - 64, [scales, -scales % 64])]
    return np.hstack([pairs, anywhere, integers(unsigned).view(dtype), *scaled])


def results(vulkan, hidden, given, returned, expressions, operands):
    """The value of each expression, from one shader, since compiling it is most of the time."""
    stores = "".join(f"    out[{n}] = {returned}({each})\n" for n, each in enumerate(expressions))
    source = f"@guvectorize([], '(),()->(n)')\ndef f(a: {given}, b: {given}, out: Array[{returned}]) -> None:\n{stores}"
    out = np.zeros((len(operands[0]), len(expressions)), returned.lower())
    kernel = vulkan(source, hidden_features=hidden).f
    assert not hidden & {*kernel.shader.layout.features}
    return kernel(*operands, out).T


def assert_same_bits(got, expected, name):
    assert_array_equal(got, expected, name)
    assert_array_equal(np.signbit(got) | np.isnan(got), np.signbit(expected) | np.isnan(got), name)


@pytest.mark.parametrize(
    ("dtype", "hidden"),
    [("Float64", OPTIONAL_FEATURES), ("Float32", OPTIONAL_FEATURES), ("Float64", frozenset({"shaderFloat64"}))],
    ids=["Float64", "Float32", "Float64 on Int64"],
)
@np.errstate(all="ignore")
def test_floats_are_ieee_754(vulkan, dtype, hidden):
    operands = floats(dtype.lower())
    got = results(vulkan, hidden, dtype, "Float64", ON_FLOATS, operands)
    for row, (name, function) in zip(got, ON_FLOATS.items(), strict=True):
        assert_same_bits(row, function(*operands).astype(np.float64), name)


@pytest.mark.parametrize("dtype", ["Int64", "UInt64"])
@np.errstate(all="ignore")
def test_integers_are_exact(vulkan, dtype):
    operands = integers(dtype.lower())
    got = results(vulkan, frozenset({"shaderInt64"}), dtype, dtype, ON_INTEGERS, operands)
    for row, (name, function) in zip(got, ON_INTEGERS.items(), strict=True):
        assert_array_equal(row, function(*operands).astype(dtype.lower()), name)


@pytest.mark.parametrize("hidden", [OPTIONAL_FEATURES, frozenset({"shaderInt64"})], ids=["all", "Int64"])
@np.errstate(all="ignore")
def test_integers_and_floats_convert(vulkan, hidden):
    a, b = integers(np.int64)
    spelt = ["Float32(a)", "Float64(a)", "Float32(UInt64(a))", "Float64(UInt64(a))", "Int8(a)"]
    expected = [a.astype("f4"), a.astype("f8"), a.view("u8").astype("f4"), a.view("u8").astype("f8"), a.astype("i1")]
    assert_array_equal(results(vulkan, hidden, "Int64", "Float64", spelt, (a, b)), expected)
    x = floats(np.float64)[0]
    x = x[abs(x) < 2.0**62]
    spelt = ["Int64(a)", "round(a)", "Int64(Float32(a))", "UInt64(abs(a) * 4.0)"]
    expected = [
        x.astype("i8"),
        np.rint(x).astype("i8"),
        x.astype("f4").astype("i8"),
        (abs(x) * 4).astype("u8").view("i8"),
    ]
    assert_array_equal(results(vulkan, hidden, "Float64", "Int64", spelt, (x, x)), expected)


@pytest.mark.parametrize("dtype", ["Bool", "Int8", "Int16", "UInt16"])
def test_narrow_elements_that_share_a_word_are_all_kept(vulkan, dtype):
    source = f"@vectorize\ndef f(a: {dtype}, b: {dtype}) -> {dtype}:\n    return min(a, b)\n"
    a, b = np.random.default_rng(2).integers(-(2**15), 2**15, (2, 3000)).astype(dtype.lower())
    out = np.ones(3000, a.dtype)
    vulkan(source, hidden_features=OPTIONAL_FEATURES).f(a[:0:-1], b[1:], out=out[1:])
    assert_array_equal(out, [1, *np.minimum(a[:0:-1], b[1:])])


def test_only_what_can_be_emulated_can_be_hidden(vulkan):
    with pytest.raises(ValueError, match=r"'geometryShader' is no feature that can be hidden: choose .*shaderInt64"):
        vulkan("def f(a: Int64) -> Int64:\n    return a\n", hidden_features=frozenset({"geometryShader"}))


def test_a_kernel_that_would_exhaust_a_driver_is_refused(vulkan):
    with pytest.raises(CompileError, match="over 100,000 operations"):
        vulkan("def f(a: Float64) -> Float64:\n    return a**a**a\n", hidden_features=OPTIONAL_FEATURES)


def test_the_harness_judges_emulated_code_and_can_interpret_it():
    source = (
        "from postyp import *\n\n"
        "def kernel(a: Int8, b: Float64) -> Int16:\n"
        "    table = [a, 3, 4]\n"
        "    return Int16(Int64(b * 0.75) // table[a - a])\n"
    )
    given = contiguous_input([np.array(-3, np.int8), np.array(1000.0)])
    (target,) = make_targets(["vulkan:emulated"], TargetSettings())
    with Judge() as judge:
        (judged,) = judge.judge([Task(Case(read_text(source).program, "kernel", (given,)))], [target])
    assert judged.verdicts[target.name].outcome is Outcome.AGREED
    expected = (Result.of(np.array(-250, np.int16)),)
    (located,) = interpret_stages([Question(source, "kernel", target.options, given, expected)])
    assert located.emitted_is_right, located
