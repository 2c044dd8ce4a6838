"""Calls on long arrays: equal outer elements are evaluated once, and the step limit grows with the operands."""

import numpy as np
from samebits.oracles.case import contiguous_input
from samebits.oracles.cpython import LibmMath, Oracle
from samebits.oracles.cpython.gaps import ZERO_DIVISOR
from samebits.oracles.dtypes import FLOAT64, INT64
from samebits.oracles.reader import read_text

HEADER = "from postpyc import guvectorize, vectorize\nfrom postyp import *\n"


def oracle_for(text, **options):
    return Oracle(read_text(HEADER + text).program, "f", LibmMath(), **options)


def test_equal_elements_are_told_by_their_bits_and_evaluated_once():
    x = np.random.default_rng(0).choice([0.0, -0.0, 2.0], (3, 100))
    y = np.array([[1.0], [1.0], [-4.0]])
    oracle = oracle_for("@vectorize\ndef f(x: f64, y: f64) -> f64:\n    return x * y\n")
    verdict = oracle.run(contiguous_input([x, y], [(FLOAT64, x.shape)]))
    assert verdict.results[0].data == (x * y).tobytes() and verdict.results[0].shape == x.shape
    assert (verdict.steps, verdict.reuse) == (6, 50)


def test_unwritten_and_unpromised_elements_keep_their_places():
    text = '@guvectorize("(n)->(n)")\ndef f(a: Array[i64], out: Array[i64]) -> None:\n    out[a[0]] = 6 // a[1]\n'
    a = np.random.default_rng(0).integers(0, 2, (200, 2))
    verdict = oracle_for(text, gaps=[ZERO_DIVISOR]).run(contiguous_input([a], [(INT64, a.shape)]))
    assert [position for position, _ in verdict.unpromised] == np.flatnonzero(a[:, 1] == 0).tolist()
    written = (a[:, :1] == [0, 1]) & (a[:, 1:] != 0)
    assert verdict.results[0].written == written.tobytes()
    assert (verdict.results[0].array()[written] == 6).all()


def test_the_step_limit_grows_with_the_largest_operand():
    oracle = oracle_for("def f(a: Array[i8], n: int) -> None:\n    for i in range(n):\n        pass\n", step_limit=100)

    def is_judged(length, steps, **options):
        return oracle.run(contiguous_input([np.zeros(length, np.int8), np.int64(steps)]), **options).judged

    assert is_judged(128, 99) and not is_judged(128, 101)
    assert is_judged(1280, 999) and not is_judged(1280, 1001) and not is_judged(1280, 999, most_steps=500)
