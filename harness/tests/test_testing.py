"""`assert_same_bits` on ordinary Python."""

import numpy as np
import pytest
from samebits.harness.errors import BadInput
from samebits.harness.testing import assert_same_bits
from samebits.harness.tests.judge.ordinary.editing import Editing

RIGHT = [Editing()]


def doubled(a, by=2):
    return a * by


def test_a_function_of_a_module_takes_each_form_of_arguments():
    assert assert_same_bits(doubled, RIGHT, args=lambda: [(np.ones(3),), {"a": 1.5, "by": 3}], inputs=2) == []
    with pytest.raises(BadInput, match="do not fit doubled"):
        assert_same_bits(doubled, RIGHT, args=(1, 2, 3))


def test_a_closure_is_checked_with_the_values_that_it_holds():
    step = 7

    def shifted(a):
        return a + step

    with pytest.raises(AssertionError, match=r"(?s)shifted on editing: wrong-value.*expected 8, got 9.*a \(int64"):
        assert_same_bits(shifted, [Editing(old="7", new="8")], args=(np.array([1]),), only_given=True)


def test_the_fixture_sees_a_file_as_it_is_now(assert_same_bits, tmp_path):
    file, target = tmp_path / "mine.py", [Editing(old="(a + b) + c", new="a + (b + c)")]
    options = {"args": (0.1, 0.2, 0.3), "only_given": True}
    file.write_text("def f(a, b, c):\n    return (a + b) + c\n")
    assert_same_bits(file, target, allow_ulps=1, **options)
    file.write_text("def f(a, b, c):\n    return (a + b) + c - 0.5\n")
    with pytest.raises(AssertionError, match=r"rounding: .* ULPs"):
        assert_same_bits(file, target, allow_ulps=1, **options)
