"""Rounding is told from a wrong value. With SAMEBITS_ALL_ROUNDING set, all the cases for Numba run, in a minute."""

import operator
import os
from dataclasses import replace

import numpy as np
import pytest
from samebits.harness.judge.ordinary.verdicts import FunctionTask, judge_call, judge_function
from samebits.harness.targets import TargetSettings, make_targets
from samebits.harness.tests.judge.ordinary.editing import Editing
from samebits.harness.tests.judge.ordinary.labelled import (
    FAST,
    IN_ORDER,
    NUMBA,
    PARALLEL,
    ROUNDING,
    SUM,
    TOYS,
    WRONG,
    Case,
    Toy,
)
from samebits.oracles.ordinary.calls import Call
from samebits.oracles.ordinary.precision.arguments import coarse, shortened
from samebits.oracles.ordinary.precision.rounding import UNBOUNDED
from samebits.oracles.ordinary.precision.wide import Wide
from samebits.oracles.ordinary.subjects import Source, Subject


@pytest.mark.parametrize("name", TOYS)
def test_a_difference_of_known_cause(runner, name):
    verdict = TOYS[name].verdict(runner)
    assert verdict.outcome == TOYS[name].label, verdict.detail
    assert (verdict.rounding is None) == (verdict.outcome == WRONG)
    assert "not ruled out" not in verdict.detail


@pytest.mark.parametrize("name", NUMBA if os.environ.get("SAMEBITS_ALL_ROUNDING") else ["drift"])
def test_on_numba(runner, name):
    verdict = NUMBA[name].verdict(runner, *make_targets(["numba"], TargetSettings()))
    assert verdict.outcome == NUMBA[name].label, verdict.detail
    if name == "drift":
        assert (verdict.rounding.nearer, verdict.rounding.ulps // 10_000) == ("python", 4)


@pytest.mark.parametrize(
    ("name", "ulps", "nearer", "detail"),
    [
        ("sum of tenths", 5179, "python", "up to 5,179 ULPs, and the Python is nearer"),
        ("wider accumulator", 17, "compiled", "the compiled function is nearer"),
        ("flipped length", UNBOUNDED, "unknown", "more than ULPs can measure"),
        ("wider array", 1, "compiled", "float64 with the shape (20,); the values differ only as a matter of precision"),
    ],
)
def test_the_size_and_the_nearer_side(runner, name, ulps, nearer, detail):
    verdict = TOYS[name].verdict(runner)
    assert (verdict.rounding.ulps, verdict.rounding.nearer) == (ulps, nearer)
    assert detail in verdict.detail


def test_the_fault_is_shown_and_not_the_rounding_beside_it(runner):
    assert [each.path for each in TOYS["fault beside rounding"].verdict(runner).mismatches] == ["result[1]"]


def summed(runner, case, *arrays, given=1):
    task = FunctionTask(case.subject(), tuple(Call.of([array]) for array in arrays), given)
    return judge_function(runner, task, [case.toy]).verdicts[case.toy.name]


def test_the_largest_rounding_is_shown_unless_there_is_a_fault(runner):
    case = Case("", SUM, "", ("a.sum()", "np.cumsum(a)[-1] + (len(a) == 3)"))
    arrays = [np.full(length, 0.1) for length in (200, 5000, 500)]
    verdict = summed(runner, case, *arrays)
    assert (verdict.outcome, verdict.input_index, verdict.failed) == (ROUNDING, 1, 3)
    verdict = summed(runner, case, *arrays, np.ones(3))
    assert (verdict.outcome, verdict.input_index) == (WRONG, 3)


@pytest.mark.parametrize(
    ("python", "compiled", "value", "outcome"),
    [
        ("a.sum()", "np.nansum(a)", np.nan, WRONG),
        ("1 / np.sqrt(a[1])", "1 / math.sqrt(a[1])", -1, "crash"),
        ("1 / np.exp(a[1])", "1 / np.exp(min(a[1], 700))", 800, WRONG),
    ],
)
def test_under_fastmath_a_nan_or_infinity_counts_only_on_a_given_input(runner, python, compiled, value, outcome):
    case, arrays = Case("", f"(a): return {python}", "", (python, compiled), FAST), (np.ones(2), np.array([1.0, value]))
    assert summed(runner, case, *arrays, given=2).outcome == outcome
    verdict = summed(runner, case, *arrays)
    assert (verdict.outcome, verdict.judged, sum(verdict.unjudged.values())) == ("agreed", 1, 1)


@pytest.mark.parametrize(
    ("body", "options", "given", "outcome"),
    [
        ("return a[1:] + a[:3]", PARALLEL, 1, "agreed"),
        ("a[:3] = a[1:].copy()", PARALLEL, 1, "agreed"),
        ("return a[1:] + a[:3]", PARALLEL, 2, "crash"),
        ("return a[1:] + a[:3]", FAST, 1, "crash"),
        ("return a[1:] + a[:-1] + np.outer(a, a[1:])", PARALLEL, 1, "crash"),
    ],
)
def test_under_parallel_broadcasting_counts_only_on_a_given_input(runner, body, options, given, outcome):
    case = Case("", f"(a): {body}", "", (body, f"assert len(a) == 4; {body}"), options)
    assert summed(runner, case, np.ones(4), np.ones(2), given=given).outcome == outcome


@pytest.mark.parametrize("name", ["another BLAS", "off by 1e-9", "only integers", "series cut short"])
def test_a_slow_call_is_sampled_more_coarsely(runner, name):
    subject, call = TOYS[name].subject(), TOYS[name].call()
    expected = replace(runner.expected(subject, call, 60), seconds=60)
    verdict = judge_call(runner, Toy("toy"), subject, call, expected)
    assert verdict.outcome == TOYS[name].label
    assert name != "another BLAS" or "of its arguments" in verdict.rounding.evidence[0]


def test_without_evidence_it_does_not_pass(runner):
    # Under any other arithmetic, this raises.
    text = "(a):\n assert (a * 0.1).tobytes() == a.__mul__(0.1).tobytes()\n return a.sum()"
    verdict = Case("", text, "u(1000)", IN_ORDER).verdict(runner)
    assert verdict.outcome == WRONG
    assert "rounding is not ruled out" in verdict.detail


def test_sampling_leaves_the_function_as_it_was(runner):
    case = TOYS["loop backwards"]
    before = runner.expected(case.subject(), case.call(), 60).leaves["result"].data
    case.verdict(runner)
    assert runner.expected(case.subject(), case.call(), 60).leaves["result"].data == before


def test_other_inputs_keep_types_layouts_and_aliasing():
    a = np.asfortranarray(np.random.default_rng(0).normal(size=(100, 101)).astype("f4"))
    x, y, z, n = coarse(Call.of([a, a[::-2], 0.1, 100]), None).values()
    assert (x.dtype, x.strides, type(z), n) == (a.dtype, a.strides, float, 100)
    assert np.shares_memory(x, y) and (x[::-2] == y).all()
    assert (np.sign(x) == np.sign(a)).all() and x.sum() == np.cumsum(x)[-1]
    x, n = shortened(Call.of([a, 100])).values()
    assert (x.shape, x.flags.f_contiguous, n) == ((12, 13), True, 12)


@pytest.mark.parametrize("unit", [1, 1 + 0.7j])
def test_a_long_product_of_matrices_keeps_its_higher_precision(unit):
    generator, wide = np.random.default_rng(0), Wide(np.longdouble)
    a, b = (generator.normal(size=(170, 170)).astype(np.longdouble) / 3 * unit for _ in range(2))
    a *= np.logspace(-30, 30, 170)[:, None]
    right, bound = a[::40] @ b, 8 * np.finfo(np.longdouble).eps * (abs(a[::40]) @ abs(b))
    for product in (wide.binary(operator.matmul, a, b), wide.library(np.dot)(a, b), wide.library(a.dot)(b)):
        assert (abs(product[::40] - right) <= bound).all()


def test_a_wrong_last_place_is_not_explained_by_that_of_a_wider_float(runner):
    source = Source.of_text("import numpy as np\n\n\ndef kernel(a):\n    return np.spacing(a)\n")
    subject, call = Subject(source, "kernel"), Call.of([np.array([0.0, 1.0])])
    target = Editing(old="np.spacing(a)", new="np.spacing(a) * (a == 0)")
    assert judge_call(runner, target, subject, call, runner.expected(subject, call, 10)).outcome == WRONG
