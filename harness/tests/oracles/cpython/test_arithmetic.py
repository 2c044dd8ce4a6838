"""The oracle's arithmetic against NumPy, MPFR, and values worked out from the language page."""

import itertools
import math
import operator

import gmpy2
import numpy as np
import pytest
from samebits.compiler.runtime import library_sources
from samebits.generators.conformance.edges import conversion_values, edge_values
from samebits.oracles.case import Result
from samebits.oracles.compare import compare
from samebits.oracles.cpython import PortableMath
from samebits.oracles.dtypes import COMPLEXES, FLOAT64, FLOATS, INTEGERS, REALS, UINT64
from samebits.oracles.mathnames import FUNCTIONS, INEXACT
from samebits.oracles.promotion import promote

UFUNCS = {
    **{"+": np.add, "-": np.subtract, "*": np.multiply, "//": np.floor_divide, "%": np.remainder},
    **{"==": np.equal, "!=": np.not_equal, "<": np.less, "<=": np.less_equal, ">": np.greater, ">=": np.greater_equal},
}
BIT_UFUNCS = {"&": np.bitwise_and, "|": np.bitwise_or, "^": np.bitwise_xor, "<<": np.left_shift, ">>": np.right_shift}
NAN, INF = math.nan, math.inf


@pytest.fixture(autouse=True)
def _quiet_numpy():
    with np.errstate(all="ignore"):
        yield


def assert_same(got, expected, what=""):
    comparison = compare([Result.of(np.asarray(expected))], [Result.of(got)])
    assert comparison.agrees, f"{what}: {comparison.differences[0]}"


def pairs(a, b):
    """Every pair of edge values, and some random bits."""
    chance = np.random.default_rng(1)
    grids = np.meshgrid(edge_values(a), edge_values(b))
    noise = [np.frombuffer(chance.bytes(300 * dtype.size), dtype.numpy_name) for dtype in (a, b)]
    return [np.concatenate([grid.ravel(), extra]) for grid, extra in zip(grids, noise, strict=True)]


def rounded(dtype, compute):
    with gmpy2.context(gmpy2.ieee(dtype.bits)):
        return float(compute())


@pytest.mark.parametrize("dtype", INTEGERS + FLOATS, ids=str)
def test_operators_on_one_type_match_numpy(evaluate, dtype):
    a, b = pairs(dtype, dtype)
    for op, ufunc in (UFUNCS | ({"/": np.divide} if dtype.is_float else BIT_UFUNCS)).items():
        assert_same(evaluate(f"a {op} b", a, b), ufunc(a, b), op)
    for expression, ufunc in {"-a": np.negative, "abs(a)": np.abs, "not a": np.logical_not}.items():
        assert_same(evaluate(expression, a), ufunc(a), expression)
    if dtype.is_integer:
        assert_same(evaluate("~a", a), ~a)
        assert_same(evaluate("a / b", a, b), a.astype(float) / b.astype(float))
        assert_same(evaluate("a ** b", a[b >= 0], b[b >= 0]), a[b >= 0] ** b[b >= 0])


@pytest.mark.parametrize("dtype", INTEGERS + FLOATS, ids=str)
def test_a_constant_operand_changes_nothing(evaluate, dtype):
    a = edge_values(dtype)
    for op, constant in itertools.product(["/", "//", "%"] + ["<<", ">>"] * dtype.is_integer, (0, 3, -1, 64)):
        b = np.array(constant).astype(dtype.numpy_name)
        assert_same(evaluate(f"a {op} {dtype}({constant})", a), evaluate(f"a {op} b", a, b), f"{op} {constant}")


def test_mixed_integers_promote_and_compare_as_in_numpy(evaluate):
    for x, y in itertools.permutations(INTEGERS, 2):
        a, b = (grid.ravel() for grid in np.meshgrid(edge_values(x), edge_values(y)))
        assert evaluate("a < b", a, b).tolist() == list(map(operator.lt, a.tolist(), b.tolist()))
        if UINT64 in (x, y) and x.kind != y.kind:
            assert promote(x, y) is None
        else:
            assert_same(evaluate("a * b", a, b), a * b, (x, y))


@pytest.mark.parametrize("source", REALS, ids=str)
def test_casts_round_once_wrap_or_saturate(evaluate, source):
    a = conversion_values(source)
    exact = [gmpy2.mpfr(x + 0 if source.level < 2 else x, 100) for x in a.tolist()]
    for target in FLOATS:
        expected = [rounded(target, lambda x=x: +x) for x in exact]
        assert_same(evaluate(f"{target}(a)", a), np.array(expected, target.numpy_name), target)
    for target in INTEGERS:
        if source.is_float:
            expected = [0 if x != x else int(min(max(x, target.min), target.max)) for x in a.tolist()]
            assert evaluate(f"{target}(a)", a).tolist() == expected
        else:
            assert_same(evaluate(f"{target}(a)", a), a.astype(target.numpy_name), target)
    assert_same(evaluate("bool(a)", a), a.astype(bool))


@pytest.mark.parametrize("dtype", FLOATS, ids=str)
def test_float_operators_match_mpfr(evaluate, dtype):
    a, b = pairs(dtype, dtype)
    exact = [(gmpy2.mpfr(x), gmpy2.mpfr(y)) for x, y in zip(a.tolist(), b.tolist(), strict=True)]
    functions = {"a + b": gmpy2.add, "a * b": gmpy2.mul, "a / b": gmpy2.div, "fmod(a, b)": gmpy2.fmod}
    for expression, function in (functions | {"sqrt(a)": lambda x, _: gmpy2.sqrt(x)}).items():
        expected = [rounded(dtype, lambda pair=pair, function=function: function(*pair)) for pair in exact]
        assert_same(evaluate(expression, a, b), np.array(expected, dtype.numpy_name), expression)


@pytest.mark.parametrize("dtype", FLOATS, ids=str)
def test_exact_functions_match_numpy(evaluate, dtype):
    a = conversion_values(dtype)
    for name in ("floor", "ceil", "fabs", "isnan", "isinf", "isfinite"):
        assert_same(evaluate(f"{name}(a)", a), getattr(np, name)(a), name)
    small = a[np.abs(a.astype(float)) < 2.0**63]
    for name, ufunc in {"round": np.rint, "math.floor": np.floor, "math.ceil": np.ceil, "math.trunc": np.trunc}.items():
        assert_same(evaluate(f"{name}(a)", small), ufunc(small).astype(np.int64), name)


def test_float_floor_division_matches_python(evaluate):
    a, b = pairs(FLOAT64, FLOAT64)
    a, b = a[b != 0], b[b != 0]
    for op, function in (("//", operator.floordiv), ("%", operator.mod)):
        assert_same(evaluate(f"a {op} b", a, b), list(map(function, a.tolist(), b.tolist())), op)


@pytest.mark.parametrize("mode", ["libm", "portable"])
def test_each_math_function_is_the_one_that_it_names(evaluate, libm, mode):
    functions = libm if mode == "libm" else PortableMath(library_sources())
    for name in INEXACT:
        operands = np.random.default_rng(2).uniform(0.1, 0.9, (FUNCTIONS["math"][name], 20)) + (name == "acosh")
        reference = operator.pow if name == "pow" else getattr(gmpy2, name)
        expected = np.array([float(reference(*map(gmpy2.mpfr, row))) for row in operands.T.tolist()])
        got = evaluate(f"{name}({', '.join('ab'[: len(operands)])})", *operands, math=functions)
        np.testing.assert_array_max_ulp(got, expected, 1 if mode == "portable" else 4)


@pytest.mark.parametrize("dtype", COMPLEXES, ids=str)
def test_complex_arithmetic_rounds_every_step(evaluate, dtype):
    def joined(real, imag):
        return np.stack([real, imag], axis=1).view(dtype.numpy_name).ravel()

    x, y = pairs(dtype, dtype)
    a, b, c, d = x.real, x.imag, y.real, y.imag
    assert_same(evaluate("a - b", x, y), joined(a - c, b - d))
    assert_same(evaluate("a * b", x, y), joined(a * c - b * d, a * d + b * c))
    r, q = d / c, c / d
    wide = joined((a + b * r) / (c + d * r), (b - a * r) / (c + d * r))
    tall = joined((a * q + b) / (c * q + d), (b * q - a) / (c * q + d))
    assert_same(evaluate("a / b", x, y), np.where(abs(c) >= abs(d), wide, tall))
    assert_same(evaluate("a ** -5", x), evaluate(f"(one := {dtype}(1)) / (one * a * ((s := a * a) * s))", x))
    assert_same(evaluate("abs(a)", x), np.hypot(a.astype(float), b.astype(float)).astype(a.dtype))


@pytest.mark.parametrize(
    ("expression", "a", "expected"),
    [
        ("a ** -3", np.int8(-1), np.int64(-1)),
        ("a ** -2", np.int8(-1), np.int64(1)),
        ("a ** -1", np.int8(2), np.int64(0)),
        ("a << -1", np.uint8(1), np.uint8(0)),
        ("a >> 18446744073709551615", np.int16(-5), np.int16(-1)),
        ("1 << a", np.uint64(63), np.int64(-(2**63))),
        ("a + 1", np.uint64(2**64 - 1), np.uint64(0)),
        ("max(1, a)", np.uint64(2**63), np.uint64(2**63)),
        ("max(1, 2, a)", np.uint64(0), np.uint64(2)),
        ("a / -2", np.uint64(3), np.float64(-1.5)),
        ("a + a", np.True_, np.int64(2)),
        ("~a", np.True_, np.int64(-2)),
        ("a & a", np.True_, np.True_),
        ("a * 0.1", np.float32(1), np.float64(0.1)),
        ("a == 16777217", np.float32(2**24), np.True_),
        ("16777217 > a < 16777217.0", np.float32(2**24), np.False_),
        ("min(16777217, a, 1e9)", np.float32(INF), np.float64(2**24 + 1)),
        ("min(a, 1.0)", np.float64(NAN), np.float64(NAN)),
        ("min(1.0, a)", np.float64(NAN), np.float64(1)),
        ("max(a, 0.0)", np.float64(-0.0), np.float64(-0.0)),
        ("a or 2", np.float32(NAN), np.float32(NAN)),
        ("a and 2", np.float32(-0.0), np.float32(-0.0)),
        ("copysign(-2.0, -a)", np.float64(NAN), np.float64(2)),
        ("round(a)", np.float32(-INF), np.int64(-(2**63))),
        ("round(a)", np.uint64(2**64 - 1), np.int64(-1)),
        ("floor(a)", np.int8(3), np.float64(3)),
        ("hypot(a, 4)", np.float16(3), np.float16(5)),
        ("a ** Float32(-1)", np.float32(-0.0), np.float32(-INF)),
        ("log(a)", np.float64(-1), np.float64(NAN)),
        ("a * 1j", np.float32(INF), np.complex128(complex(NAN, INF))),
        ("a + 1", np.complex64(complex(1, -0.0)), np.complex64(2)),
        ("a ** 0", np.complex64(NAN), np.complex64(1)),
    ],
)
def test_results_that_the_language_page_closes(evaluate, expression, a, expected):
    assert_same(evaluate(expression, a), expected)
