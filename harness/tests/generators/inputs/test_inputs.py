"""Inputs for users' own functions."""

import numpy as np
import pytest
from samebits.generators import case_features, inputs_for
from samebits.oracles.reader import read_text

HEADER = "from postpyc import guvectorize, vectorize\nfrom postyp import *\n"


def case_for(text, **options):
    return inputs_for(read_text(HEADER + text).program, "f", 5, **options)


def values_of(case, position):
    return np.concatenate([call.arrays()[0][position].ravel() for call in case.inputs])


def test_values_are_both_ordinary_and_extreme():
    case = case_for("@vectorize\ndef f(x: f64, n: i32) -> f64:\n    return x if x < 12.625 else n\n")
    x, n = values_of(case, 0), values_of(case, 1)
    assert np.mean((abs(x) > 0.01) & (abs(x) < 100)) > 0.6
    assert np.isnan(x).any() and np.isinf(x).any() and (np.signbit(x) & (x == 0)).any()
    assert ((x != 0) & (abs(x) < 1e-308)).any() and (abs(x - 12.625) < 1e-14).any()
    assert np.mean(abs(n.astype(int)) < 10) > 0.4 and {-(2**31), 2**31 - 1} <= set(n.tolist())


@pytest.mark.parametrize(
    "text",
    [
        "def f(a: Array[f64]) -> f64:\n    return a[1] + a[3]\n",
        "def f(a: Array[f64]) -> f64:\n    return a[40]\n",
        "def f(a: Array[f64], i: int, j: u8) -> f64:\n    return a[i][j]\n",
        "def f(a: Array[i8], b: Array[i8]) -> None:\n    for i in range(len(a)):\n        b[i] = a[i]\n",
        "def f() -> int:\n    return 1\n",
        '@guvectorize("(m,k),()->(m)")\ndef f(a: Array[f32], s: Array[f32], out: Array[f32]) -> None:\n'
        "    for i in range(len(a)):\n        out[i] = a[i, 2] * s[0]\n",
    ],
)
def test_kernels_that_take_things_for_granted_get_valid_inputs(verdicts_of, text):
    assert sum(verdict.judged for verdict in verdicts_of(case_for(text))) >= 20


def test_annotations_are_honoured_and_other_layouts_vary():
    case = case_for("def f(a: Array[f64, Shape[3, None], FOrder], b: Array[f64]) -> f64:\n    return b[0]\n")
    arrays = [call.arrays()[0][0] for call in case.inputs]
    assert all(len(a) == 3 and a.flags.f_contiguous for a in arrays) and len({a.shape for a in arrays}) > 3
    assert {"layout:reversed", "layout:stepped", "layout:unaligned"} <= case_features(case)


def test_arrays_of_an_undecorated_function_sometimes_alias():
    case = case_for("def f(a: Array[f64], b: Array[f64]) -> None:\n    pass\n")
    pairs = [call.arrays()[0] for call in case.inputs]
    shifts = {b.ctypes.data - a.ctypes.data for a, b in pairs if np.shares_memory(a, b)}
    assert {0, 8, -8} <= shifts
