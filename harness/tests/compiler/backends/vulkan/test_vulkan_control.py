"""Recursion, run-time failures, and loops that the driver may cut short."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from samebits.compiler.backends.vulkan.recursion import MAX_DEPTH
from samebits.compiler.errors import DeviceLimit

CUT_SHORT = "the driver cut a loop short"
RECURSIVE = """
@vectorize
def fib(n: Int64) -> Int64:
    return n if n < 2 else fib(n - 1) + fib(n - 2)

@vectorize
def depth(n: Int64) -> Int64:
    if n <= 1:
        return 1
    return 1 + depth(n - 1)

def _odd(n: Int32, scale: Float32) -> Float32:
    return -scale if n == 0 else Float32(even(n - 1)) * scale

@vectorize
def even(n: Int32) -> Float64:
    return 1.0 if n == 0 else _odd(n - 1, Float32(2.0)) + 1.0

def _search(a: Array[Int64], level: Int64) -> Int64:
    own = [level, a[0] + level]
    total = 0
    for i in range(level):
        if i == 1:
            continue
        if i == 4:
            break
        total += _search(own, level - 1) * (i + 1)
        if total > 5000:
            return total - own[1]
    a[1] += 1
    return total + own[0] + own[1]

@vectorize
def search(level: Int64) -> Int64:
    return _search([3, 4], level)
"""
LOOPS = """
@vectorize
def count(first: Int64, second: Int64) -> Int64:
    h = 0
    for i in range(first):
        h = (h * 3 + i) & 1023
    for i in range(second):
        h = (h * 3 + i) & 1023
    return h
"""


def in_python(source):
    names = {"vectorize": lambda function: function, "Array": list, "Float32": float}
    exec("from __future__ import annotations\n" + source, names)
    return names


def outcome_of(kernel, *args):
    try:
        return kernel(*args)
    except DeviceLimit as error:
        return str(error).partition(":")[0]


def test_recursion_matches_python(vulkan):
    library, python = vulkan(RECURSIVE), in_python(RECURSIVE)
    for name, count in (("fib", 14), ("even", 12), ("search", 7)):
        assert library[name](np.arange(count, dtype=np.int32)).tolist() == [python[name](n) for n in range(count)]


def test_recursion_reaches_its_stated_depth_and_no_further(vulkan):
    depth = vulkan(RECURSIVE).depth
    assert_array_equal(depth([3, MAX_DEPTH]), [3, MAX_DEPTH])
    with pytest.raises(DeviceLimit, match=f"recursion went deeper than .* {MAX_DEPTH} calls"):
        depth([3, MAX_DEPTH + 1])
    assert depth(5) == 5


def test_a_debug_build_reports_the_first_element_that_fails(vulkan):
    pick = vulkan(
        """
        def _at(a: Array[Int64], i: Int64) -> Int64:
            assert i != 1, "not one"
            return a[i] if i < 5 else _at(a, i - 5)

        @vectorize
        def pick(i: Int64) -> Int64:
            return _at([10, 20, 30], i)
        """,
        debug=True,
    ).pick
    assert_array_equal(pick([0, 7, -3]), [10, 30, 10])
    with pytest.raises(AssertionError, match="not one"):
        pick([0, 6, 3])
    with pytest.raises(IndexError):
        pick([0, 3, 6])


def test_an_index_out_of_range_stays_inside_the_buffer(vulkan):
    poke = vulkan("def poke(a: Array[Int64], i: Int64) -> None:\n    a[i] = 1\n").poke
    a = np.zeros(2, np.int64)
    poke(a, 1 << 27)
    assert not a.any()


@pytest.mark.parametrize("passes", [(65530, 0), (65534, 0), (65535, 0), (40000, 40000), (200000, 5)])
def test_a_long_loop_is_right_or_an_error(vulkan, passes):
    assert outcome_of(vulkan(LOOPS).count, *passes) in (in_python(LOOPS)["count"](*passes), CUT_SHORT)


@pytest.mark.parametrize(
    "body",
    [
        "while True:\n        n -= 1\n        if n * n < 50:\n            return n",
        "while n > 7:\n        n -= 1\n    assert n == 7\n    return n",
        "while n > 7:\n        n -= 1\n    return [1, 2, 3, 4, 5, 6, 7][n * n * n - 337]",
        "for i in range(n // 300):\n        for j in range(300):\n            n -= j & 1\n    return n - 44993",
        "return 7 if n < 5 else kernel(n // 2) + kernel(n // 2) * kernel(n // 8 - 9) * 0",
    ],
    ids=["no break", "assert", "index", "nested", "recursion"],
)
@pytest.mark.parametrize("debug", [False, True])
def test_a_cut_loop_leads_to_no_other_error(vulkan, body, debug):
    kernel = vulkan(f"def kernel(n: Int64) -> Int64:\n    {body}\n", debug=debug).kernel
    assert outcome_of(kernel, 90000) in (7, CUT_SHORT)


def test_a_loop_with_no_way_out_is_an_error(vulkan):
    spin = vulkan("def spin(n: Int64) -> Int64:\n    while n > 0:\n        while True: n += 1\n    return n\n").spin
    assert spin(0) == 0
    with pytest.raises(DeviceLimit, match="no way out"):
        spin(1)


def test_an_element_does_not_pay_for_the_loops_of_its_neighbours(vulkan):
    first, second = np.array([40000, 0, *range(70)]), np.array([0, 40000, *range(70)])
    expected = list(map(in_python(LOOPS)["count"], first.tolist(), second.tolist()))
    assert_array_equal(vulkan(LOOPS).count(first, second, out=first), expected)


def test_an_array_that_calls_the_kernel_later_gets_its_errors(vulkan):
    dask_array = pytest.importorskip("dask.array")
    depth = vulkan(RECURSIVE).depth
    assert_array_equal(depth(dask_array.arange(1, 6, chunks=2)).compute(scheduler="sync"), [1, 2, 3, 4, 5])
    lazy = depth(dask_array.from_array(np.array([3, MAX_DEPTH + 1])))
    with pytest.raises(DeviceLimit, match="recursion went deeper"):
        lazy.compute(scheduler="sync")


def test_overrides_are_asked_in_numpys_order(vulkan):
    asked = []

    class Base:
        def __array_ufunc__(self, ufunc, method, *args, **kwargs):
            asked.append((type(self), method, args, kwargs))
            return NotImplemented if type(self) is Derived else ufunc

    class Derived(Base):
        pass

    count, base, derived = vulkan(LOOPS).count, Base(), Derived()
    assert count(base, 1, derived) is count
    assert asked == [(each, "__call__", (base, 1), {"out": (derived,)}) for each in (Derived, Base)]
