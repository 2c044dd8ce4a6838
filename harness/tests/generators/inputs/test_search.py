"""The search for inputs on which a user's function can be judged, short and long."""

import math
from collections import Counter

import numpy as np
import pytest
from samebits.generators import inputs_for
from samebits.generators.features import layout_features
from samebits.generators.inputs import search
from samebits.generators.inputs.search import search_inputs
from samebits.harness.targets.foreign.numba import DIALECT
from samebits.oracles.case import Case
from samebits.oracles.reader import read_text

HEADER = "from postpyc import guvectorize, vectorize\nfrom postyp import *\n"
ROUND_POWERS = {2**power + step for power in range(4, 13) for step in (-1, 0, 1)}


def searched(text, count=32, gaps=()):
    drawn = inputs_for(read_text(HEADER + text).program, "f", 0, count)
    found = search_inputs(drawn, 0, gaps)
    return found, Case(drawn.program, "f", tuple(call for call, _ in found.calls))


def distinct(found):
    return sum(points for _, points in found.calls)


@pytest.fixture
def short_only(monkeypatch):
    monkeypatch.setattr(search._Search, "add_long", lambda *_, **__: None)


@pytest.mark.parametrize(
    ("text", "axes"),
    [
        ("@vectorize\ndef f(a: f32) -> f32:\n    return a\n", [0]),
        ('@guvectorize("(n)->()")\ndef f(a: Array[i64], out: Array[i64]) -> None:\n    out[0] = a[-1]\n', [0, -1]),
        ("def f(a: Array[f64], b: Array[f64]) -> f64:\n    assert len(a) == len(b)\n    return a[-1]\n", [0]),
        ("def f(a: Array[f64, Shape[None, None]]) -> int:\n    return len(a)\n", [0, 1]),
    ],
)
def test_every_axis_gets_the_lengths_round_each_power_of_two(text, axes):
    _, case = searched(text)
    core = len(case.function.layout.inputs[0]) if case.function.layout else 0
    for axis in axes:
        calls = [call for call in case.inputs if len(call.arguments[0].shape) > core * (axis >= 0)]
        lengths = [(call.arguments[0].shape[axis], layout_features(call, case.function)) for call in calls]
        contiguous = {length for length, layouts in lengths if not layouts}
        assert contiguous >= ROUND_POWERS and max(contiguous) > 4097
        layouts = set().union(*(layouts for length, layouts in lengths if length > 2049))
        assert layouts >= {"layout:reversed", "layout:stepped", "layout:unaligned"}


def test_the_last_of_many_elements_can_decide_a_maximum_a_search_or_a_product():
    _, case = searched("def f(a: Array[f64], wanted: f64) -> f64:\n    return a[0] + wanted\n")
    long = [call.arrays()[0] for call in case.inputs if call.arguments[0].size > 2049]
    assert any(a[-1] > a[:-1].max() for a, _ in long) and any(a[-1] < a[:-1].min() for a, _ in long)
    assert any(a[-1] == wanted and wanted not in a[:-1] for a, wanted in long)
    with np.errstate(all="ignore"):
        assert any(0 < abs(a.prod()) < math.inf for a, _ in long)


def test_an_integer_argument_gets_to_bound_a_long_loop():
    _, case = searched("def f(a: Array[i8], n: int) -> None:\n    for i in range(n):\n        a[i] = 0\n")
    assert any(len(a) == n > 4096 for a, n in (call.arrays()[0] for call in case.inputs))


def test_a_quadratic_function_is_judged_past_a_thousand_elements(verdicts_of):
    text = "def f(a: Array[f64]) -> None:\n    for x in a:\n        for y in a:\n            pass\n"
    found, case = searched(text)
    longest = max(case.inputs, key=lambda call: call.arguments[0].size)
    assert longest.arguments[0].size > 1024 and not found.rejected
    assert verdicts_of(Case(case.program, "f", (longest,)))[0].judged


@pytest.mark.parametrize(
    ("params", "body"),
    [
        ("a: Array[f64]", "assert len(a) >= 32"),
        ("a: Array[f64]", "assert len(a) == 10 * 10"),
        ("a: Array[f64], b: Array[f64]", "assert len(b) == len(a) + 1 and len(a) > 20"),
        ("a: Array[f64], n: int", "assert n == len(a) and n % 8 == 0 and n > 0"),
        ("x: f64, y: f32", "assert 100.0 < x < 100.5 and -0.001 < y < 0"),
        ("x: f64, n: i32", "assert n % 8 == 3 and n > 1000"),
        ("a: Array[f64], k: Array[i32]", "assert len(k) > 9\n    for i in k:\n        assert i >= 0\n        a[i] = 0"),
        ("a: Array[f64]", "assert len(a) > 9\n    for i in range(1, len(a)):\n        assert a[i - 1] < a[i]"),
    ],
)
def test_preconditions_are_met_by_as_many_different_inputs_as_were_asked_for(short_only, verdicts_of, params, body):
    found, case = searched(f"def f({params}) -> None:\n    {body}\n", 24)
    assert all(verdict.judged for verdict in verdicts_of(case))
    assert distinct(found) >= 22 and not found.doubt
    assert found.rejected["an assert failed"] > 12


def test_long_calls_meet_preconditions_too_and_come_out_the_same_again(verdicts_of):
    text = "@vectorize\ndef f(x: f64) -> f64:\n    assert 0 < x < 1\n    return x\n"
    found, case = searched(text)
    assert {call.arguments[0].size for call in case.inputs} >= ROUND_POWERS
    assert all(verdict.judged for verdict in verdicts_of(case))
    assert searched(text)[0] == found


def test_a_repair_leaves_the_edge_values_of_other_arguments(short_only):
    _, case = searched("def f(x: f64, n: int) -> None:\n    assert n > 1000000 and n < 1000100\n", 64)
    drawn = inputs_for(case.program, "f", 0, 64)
    before, after = (Counter(call.arrays()[0][0].tobytes() for call in each.inputs) for each in (drawn, case))
    assert before == after


def test_a_loop_that_only_ever_runs_past_the_step_limit_leaves_a_doubt(monkeypatch):
    monkeypatch.setattr(search, "_FIRST_EFFORT", 0)
    found, _ = searched("def f(n: int) -> int:\n    for i in range(n * 1000000):\n        n = -i\n    return n\n", 8)
    assert distinct(found) and found.doubt.endswith("step limit")


@pytest.mark.parametrize(
    ("params", "value", "doubt"),
    [
        ("x: f64", "x ** 3", "100% of ordinary inputs: a power"),
        ("x: f64", "max(x, 0.0) ** 3", "of ordinary inputs: a power"),
        ("x: f64", "x ** 3 if x > 500.0 else x", "of ordinary inputs: a power"),
        ("x: int, y: int", "x * 6364136223846793005 + y", "of ordinary inputs: a signed integer overflows"),
        ("x: int", "x * 6364136223846793005 if x > 50 else x", "part of it runs only"),
        ("x: f64, y: f64", "abs(x) ** y", ""),
        ("x: int, y: int", "x << y", ""),
        ("x: int, y: int", "x ** y", ""),
    ],
)
def test_gaps_are_searched_round_unless_they_cover_ordinary_use(params, value, doubt):
    found, _ = searched(f"def f({params}) -> f64:\n    return {value}\n", gaps=DIALECT.gaps)
    assert doubt in found.doubt and bool(doubt) == bool(found.doubt)
    assert doubt or len(found.calls) == 32
