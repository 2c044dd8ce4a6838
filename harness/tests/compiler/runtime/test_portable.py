"""Portable math against MPFR, and against itself on every backend."""

import functools
import math
import sys

import gmpy2
import numpy as np
import pytest
from click.testing import CliRunner
from samebits.compiler.runtime import library_sources
from samebits.oracles.case import contiguous_input
from samebits.oracles.cpython import Oracle, PortableMath
from samebits.oracles.dtypes import DType
from samebits.oracles.reader import read_text

NAMES = [
    *("exp", "exp2", "expm1", "log", "log2", "log10", "log1p", "cbrt", "pow", "hypot"),
    *("sin", "cos", "tan", "asin", "acos", "atan", "atan2", "sinh", "cosh", "tanh", "asinh", "acosh", "atanh"),
]
ULP_BOUND = 0.6  # What docs/reference/math.md states.

OVERFLOWS = [709.782712893384, 710.4758600739439, 745.1332191019411, 1024, 1074, 1075, sys.float_info.max]
SWITCHES = [5e-17, 1e-10, 1e-9, 2e-5, math.pi / 4, 20, 40, 1e10, 1e20]
LANDMARKS = [0, 1e-323, sys.float_info.min, 1e-160, 0.5, 1, 2, 3, math.pi / 2, 2.0**52, 2.0**53, math.inf, math.nan]


def edge_arguments(arity):
    centres = np.array(LANDMARKS + OVERFLOWS + (SWITCHES if arity == 1 else []))
    values = np.concatenate([centres, np.nextafter(centres, 0), np.nextafter(centres, np.inf)])
    return [grid.ravel() for grid in np.meshgrid(*[np.concatenate([values, -values])] * arity)]


@pytest.fixture(scope="module")
def accuracy(script):
    return script("measure_accuracy")


@pytest.fixture(scope="module")
def library(accuracy):
    return functools.cache(lambda backend: accuracy.compile_functions(NAMES, backend, "portable"))


@pytest.fixture(scope="module")
def arguments_of(accuracy):
    @functools.cache
    def arguments(name):
        sampled = accuracy.sample(name, 4000, seed=1)
        return [np.concatenate(columns) for columns in zip(sampled, edge_arguments(len(sampled)), strict=True)]

    return arguments


@pytest.fixture(scope="module")
def portable_math():
    return PortableMath(library_sources())


@pytest.mark.parametrize("name", NAMES)
def test_error_and_special_cases_against_mpfr(name, accuracy, library, arguments_of):
    arguments = arguments_of(name)
    errors = accuracy.errors(name, arguments, library("c")[name](*arguments))
    assert errors.max() < ULP_BOUND, [column[errors.argmax()] for column in arguments]


@pytest.mark.parametrize("name", NAMES)
def test_flushing_changes_nothing(name, library, arguments_of, flushing, assert_same_bits):
    function, arguments = library("c")[name], arguments_of(name)
    with flushing():
        flushed = function(*arguments)
    assert_same_bits(flushed, function(*arguments), arguments)


@pytest.mark.parametrize("name", NAMES)
@pytest.mark.parametrize("backend", ["qbe", "direct", "vulkan"])
def test_backends_give_the_same_bits(backend, name, library, arguments_of, assert_same_bits):
    arguments = arguments_of(name)
    assert_same_bits(library(backend)[name](*arguments), library("c")[name](*arguments), arguments)


@pytest.mark.parametrize("name", NAMES)
def test_oracle_gives_the_same_bits(name, accuracy, library, arguments_of, portable_math, assert_same_bits):
    arguments = [np.random.default_rng(0).permutation(column)[:500] for column in arguments_of(name)]
    oracle = Oracle(read_text(accuracy.module_source([name])).program, name, portable_math)
    (result,) = oracle.run(contiguous_input(arguments, [(DType.FLOAT64, (500,))])).results
    assert_same_bits(result.array(), library("c")[name](*arguments), arguments)


EXPONENTS = np.arange(-1074, 1024)
POWERS_OF_TWO = np.ldexp(1.0, EXPONENTS)
POWERS_OF_TEN = [float(10**n) for n in range(23)]
INTEGERS = np.arange(-2000.0, 2000.0)
ASSORTED = np.ldexp(np.random.default_rng(0).uniform(-1, 1, EXPONENTS.size), EXPONENTS)
EXACT = [
    ("exp2", [EXPONENTS], POWERS_OF_TWO),
    ("log2", [POWERS_OF_TWO], EXPONENTS),
    ("log10", [POWERS_OF_TEN], range(23)),
    ("cbrt", [INTEGERS**3], INTEGERS),
    ("cbrt", [POWERS_OF_TWO[::3]], np.ldexp(1.0, EXPONENTS[::3] // 3)),
    ("hypot", [3 * POWERS_OF_TWO[:-2], -4 * POWERS_OF_TWO[:-2]], 5 * POWERS_OF_TWO[:-2]),
    ("hypot", [ASSORTED, 0], abs(ASSORTED)),
    ("pow", [ASSORTED, 1], ASSORTED),
    ("pow", [2, EXPONENTS], POWERS_OF_TWO),
    ("pow", [10, range(23)], POWERS_OF_TEN),
    ("pow", [INTEGERS, 3], INTEGERS * INTEGERS * INTEGERS),
    ("pow", [INTEGERS * INTEGERS, 0.5], abs(INTEGERS)),
    ("pow", [-3, range(34)], [(-3) ** n for n in range(34)]),
]


@pytest.mark.parametrize(("name", "arguments", "expected"), EXACT, ids=[case[0] for case in EXACT])
def test_exact_cases_are_exact(name, arguments, expected, library, assert_same_bits):
    columns = np.broadcast_arrays(*(np.array(argument, np.float64) for argument in arguments))
    assert_same_bits(library("c")[name](*columns), np.array(expected, np.float64), columns)


def test_nearest_float_to_a_multiple_of_a_right_angle(library):
    hardest = math.ldexp(6381956970095103, 797)
    assert library("c").cos(hardest) == float(gmpy2.cos(hardest)) == -4.687165924254628e-19


@pytest.mark.parametrize(
    ("result", "exact", "expected"),
    [
        (1 + 2**-52, "1", 1),
        (1.0, "0x0.fffffffffffffc", 0.5),
        (1e-323, "0x1p-1075", 1.5),
        (0.0, "-0", math.inf),
        (5e-324, "0", math.inf),
        (math.nan, "1", math.inf),
        (1.0, "nan", math.inf),
        (math.inf, "1e308", math.inf),
        (sys.float_info.max, "1e309", math.inf),
        (math.inf, "1e309", 0),
    ],
)
def test_error_measure(result, exact, expected, accuracy):
    assert accuracy.ulp_error(result, gmpy2.mpfr(exact, 128)) == expected


def test_command_prints_a_row_for_each_function(accuracy):
    run = CliRunner().invoke(accuracy.main, ["--samples", "500", "exp", "pow"])
    assert run.exit_code == 0, run.output
    rows = [line.split(" | ") for line in run.output.splitlines()[2:]]
    assert [row[0] for row in rows] == ["| `exp`", "| `pow`"]
    assert all(0.4 < float(row[1]) < ULP_BOUND for row in rows)
