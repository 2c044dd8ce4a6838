"""Wrong meanings, traces and coverage."""

import math
from dataclasses import replace

import numpy as np
import pytest
from samebits.generators import generate
from samebits.oracles import tree
from samebits.oracles.case import contiguous_input
from samebits.oracles.checker import check
from samebits.oracles.cpython import MEANINGS, Oracle
from samebits.oracles.dtypes import INT64
from samebits.oracles.printer import print_expression

f32, f64, i8, i32, i64, u8 = np.float32, np.float64, np.int8, np.int32, np.int64, np.uint8
NAN, INF = math.nan, math.inf

# The meaning, an expression, its operand, and the wrong value.
SYMPTOMS = [
    ("dropped-identity", "a + Float32(0.0)", f32(-0.0), -0.0),
    ("zero-absorbs", "a * 0.0", f64(INF), 0.0),
    ("self-cancels", "a - a", f64(INF), 0.0),
    ("negation-as-subtraction", "-a", f64(0), 0.0),
    ("lost-sign-of-zero", "a * -1.0", f64(0), 0.0),
    ("flush-to-zero", "a / 2", f32(-2e-38), -0.0),
    ("fused-multiply-add", "(t := a * a) - 1.0", f64(1 + 2**-30), 2**-29 + 2**-60),
    ("fused-multiply-add", "a * a - a * a", f32(1 + 2**-13), 2**-26),
    ("fused-multiply-add-right", "a * a - a * a", f32(1 + 2**-13), -(2**-26)),
    ("reciprocal-division", "a / 49.0", f64(49), 1 - 2**-53),
    ("truncating-division", "a // 2", i32(-7), -3),
    ("truncating-division", "a % 2", f64(-7), -1.0),
    ("masked-shift-count", "a << 9", u8(1), 2),
    ("masked-shift-count-32", "a << 33", u8(1), 2),
    ("non-saturating-cast", "Int8(a)", f64(130), -126),
    ("indefinite-cast", "Int32(a)", f64(1e10), -(2**31)),
    ("rounding-cast", "int(a)", f64(1.75), 2),
    ("round-half-away", "round(a)", f64(-2.5), -3),
    ("double-rounding", "Float32(a)", i64(2**62 + 2**38 + 1), 2.0**62),
    ("nan-comparison-flipped", "a < 1.0", f64(NAN), True),
    ("min-max-ignores-nan", "min(a, 1.0)", f64(NAN), 1.0),
    ("min-max-spreads-nan", "max(1.0, a)", f64(NAN), NAN),
    ("unwrapped-narrow-integer", "int(a * a)", i8(100), 10000),
    ("signed-for-unsigned", "a >> 1", u8(254), 255),
    ("unsigned-for-signed", "int(a)", i8(-1), 255),
    ("float32-in-float64", "a + Float32(1) - a", f32(2**24), 1.0),
    ("float64-in-float32", "a + 1.0", f64(2**24), 2.0**24),
    ("64-bit-in-32", "a + 1", i64(2**32), 1),
    ("reassociation", "a + 1.0 + 1.0", f64(2**53), 2.0**53 + 2),
    ("dropped-conversion", "int(Int8(a))", i32(300), 300),
    ("sub-as-add", "a - 1", i64(5), 6),
    ("lt-as-le", "a < 1", f64(1), True),
    ("swapped-operands-shl", "a << 3", i64(1), 6),
    ("dropped-abs", "abs(a)", i32(-4), -4),
]


@pytest.mark.parametrize(("meaning", "expression", "a", "wrong"), SYMPTOMS)
def test_a_meaning_gives_its_symptom(evaluate, meaning, expression, a, wrong):
    assert repr(evaluate(expression, a, meaning=meaning).item()) == repr(wrong)
    assert repr(evaluate(expression, a).item()) != repr(wrong)


def test_ignored_strides(oracle_of):
    given = contiguous_input([np.arange(6)])
    given = replace(given, arguments=(replace(given.arguments[0], shape=(3,), strides=(16,)),))
    source = "def f(a: IntArray) -> int:\n    return a[2]"
    assert [oracle_of(source, meaning=name).run(given).results[0].array() for name in (None, "ignored-strides")] == [
        4,
        2,
    ]


def test_a_meaning_knows_when_it_changes_nothing(oracle_of):
    source = "def f(a: int) -> int:\n    return a - 1"
    assert [oracle_of(source, meaning=name).affected for name in ("sub-as-add", "flush-to-zero")] == [True, False]


@pytest.mark.parametrize("index", range(12))
def test_no_instrument_breaks_on_a_generated_kernel(libm, index):
    case = next(filter(None, (generate(seed, index).case for seed in range(9))))
    checked = check(case.program)

    def verdicts(**options):
        oracle = Oracle(case.program, case.entry, libm, checked=checked, step_limit=5000, **options)
        return oracle.affected, [oracle.run(given) for given in case.inputs[:3]]

    _, right = verdicts()
    assert verdicts(trace=True, coverage=True)[1] == right
    for name in list(MEANINGS)[index % 3 :: 3]:
        affected, found = verdicts(meaning=name)
        assert affected or found == right


def test_a_trace_has_every_scalar_value_in_order(oracle_of):
    oracle = oracle_of("def f(a: Array[i8], x: f32) -> f32:\n    x *= 2\n    return a[1] + x if x else 0", trace=True)
    events = oracle.trace(contiguous_input([i8([5, 7]), f32(1.5)]))
    shown = [
        (
            event.node.op if isinstance(event.node, tree.Stmt) else print_expression(event.node),
            event.operands,
            event.value,
        )
        for event in events
    ]
    assert shown == [
        *[("x", (), 1.5), ("2", (), 2), ("*", (1.5, 2.0), 3.0), ("x", (), 3.0), ("1", (), 1), ("a[1]", (), 7)],
        *[("x", (), 3.0), ("a[1] + x", (7.0, 3.0), 10.0), ("a[1] + x if x else 0", (), 10.0)],
    ]


def test_coverage_counts_only_what_judged_inputs_ran(oracle_of):
    source = """
        @vectorize
        def f(n: int) -> int:
            if n == 0:
                return -n
            assert n < 5 or n * n < 0
            return n + n if n > 1 else Int8(n)
    """
    oracle = oracle_of(source, coverage=True)
    seen = []
    for n in (0, 9, 2, 1):
        before = oracle.executed()
        oracle.run(contiguous_input([i64(n)], [(INT64, ())]))
        seen.append(oracle.executed() - before)
    assert seen == [
        {("==", "Int64"), ("neg", "Int64")},
        set(),
        {("<", "Int64"), (">", "Int64"), ("conditional", "Int64"), ("+", "Int64")},
        {("cast Int64", "Int8"), ("cast Int8", "Int64")},
    ]
