"""The real Cython. It is slow, so pytest takes this file only by name: `tox -e cython`."""

import pytest
from samebits.harness.targets.base import Unsupported
from samebits.harness.targets.foreign import cython
from samebits.harness.tests.targets.foreign import inferring

# Printed as they stand, these would show C's rules and no fault.
C_RULES = """
import math
from postyp import Int32, UInt32

def kernel(a: Array[Int8], b: Int32, c: UInt32, x: float) -> int:
    shifted = (1 << (b & 31) + 8) >> 8
    return shifted + (b < c) + math.isinf(x) + a.shape[-1] + math.floor(4611686018427387905) % 8 + len(a[1:])
"""
UFUNCS = (
    "@vectorize\ndef kernel(a: Float32, b: Int8) -> float:\n    return a * b + 0.1\n",
    "@vectorize\ndef kernel(a: Bool, b: Int8) -> Bool:\n    return a != (b < 0)\n",
)


def test_what_it_does_by_design_raises_no_alarm():
    inferring.check_that_its_design_raises_no_alarm("cython")


def test_the_rules_of_c_and_both_kinds_of_ufunc_raise_no_alarm():
    for verdict in inferring.verdicts("cython", [inferring.task(source) for source in (C_RULES, *UFUNCS)]):
        assert verdict.outcome == "agreed", verdict.headline


def test_the_corpus_shows_its_faults():
    inferring.check_that_the_corpus_shows_its_faults("cython")


def test_a_short_campaign_finds_a_fault_that_its_reproducer_shows(tmp_path):
    inferring.check_a_short_campaign("cython", tmp_path, seed=1, kernels=48)


def test_a_module_that_it_refuses_costs_its_batch_nothing():
    head = f"{cython.IDIOM.imports}\ndef kernel(a: cython.int[:]):\n    return "
    first, refused, last = cython.target(None).build_batch(
        [f"{head}{body}\n" for body in ("a[0]", "a[0, 0]", "len(a)")]
    )
    assert isinstance(refused, Unsupported)
    assert (first(view := memoryview(bytearray([7, 0, 0, 0])).cast("i")), last(view)) == (7, 1)
    with pytest.raises(TypeError):
        first(3)
