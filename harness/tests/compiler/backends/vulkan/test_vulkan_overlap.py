"""Overlapping operands give what the C backend gives, and nothing but a kernel's stores is written back."""

import itertools

import numpy as np
import pytest
from numpy.lib.stride_tricks import as_strided
from numpy.testing import assert_array_equal
from samebits.compiler import driver
from samebits.compiler.backends.vulkan.device.logical import Device
from samebits.compiler.backends.vulkan.shader import Shader
from samebits.compiler.options import Options

KERNELS = """
from postpyc import guvectorize, vectorize
from postyp import *

@vectorize
def mix(a: Int64, b: Int64) -> Int64:
    assert a != -1
    return (3 * a + b) % 1009

@guvectorize([], "(),()->(),()")
def both(a: Array[Int64], b: Int64, first: Array[Int64], second: Array[Int64]) -> None:
    assert b != -1
    first[0] = b + 100
    second[0] = 2 * a[0]

@guvectorize([], "(n)->(n)")
def reverse(a: Array[Int64], out: Array[Int64]) -> None:
    for i in range(len(a)):
        out[i] = a[-1 - i] + 1

@guvectorize([], "(n)->(n)")
def first_only(a: Array[Complex128], out: Array[Complex128]) -> None:
    out[0] = a[0]

def shift(source: Array[Int64], target: Array[Int64], count: Int64) -> None:
    for i in range(count):
        assert source[i] != -1
        target[i] = source[i] + 1

def dot(a: Array[Int32], b: Array[Int32]) -> Int64:
    return a[0] * b[0] + a[1] * b[1]
"""
VIEWS = [slice(0, 6), slice(1, 7), slice(3, 9), slice(5, None, -1), slice(6, 0, -1), slice(0, 12, 2), slice(11, 0, -2)]
MASK = np.array([True, True, False, True, True, True])
INDICES = [0, 1, 1, 4, 0, 5]
CALLS = {
    "ufunc": lambda k, a, out: k.mix(a, 5, out=out),
    "in place": lambda k, a, out: k.mix(out, a, out=out),
    "broadcast": lambda k, a, out: k.mix(a[2:3], a, out=out),
    "where": lambda k, a, out: k.mix(a, out, out=out, where=MASK),
    "two outputs": lambda k, a, out: k.both(a, a, out=(out, np.empty(6, np.int64))),
    "gufunc": lambda k, a, out: k.reverse(a.reshape(3, 2), out=out.reshape(3, 2)),
    "reduce": lambda k, a, out: k.mix.reduce(a, out=out[2:3].reshape(())),
    "reduce rows": lambda k, a, out: k.mix.reduce(a.reshape(2, 3), out=out[:3]),
    "accumulate": lambda k, a, out: k.mix.accumulate(a, out=out),
    "reduceat": lambda k, a, out: k.mix.reduceat(a, [0, 3], out=out[1:3]),
    "outer": lambda k, a, out: k.mix.outer(a[:2], a[3:], out=out.reshape(2, 3)),
    "at": lambda k, a, out: k.mix.at(out, INDICES, a),
    "repeated output": lambda k, a, out: k.mix(a, a, out=as_strided(out, strides=(0,))),
    "undecorated": lambda k, a, out: k.shift(a, out, 6),
}


@pytest.fixture(scope="module")
def libraries():
    module = driver.analyze_text(KERNELS, debug=True)
    return [driver.load_module(module, Options(backend, debug=True)) for backend in ("c", "vulkan")]


@pytest.fixture(params=["whole", "split", "retried", "split and retried"])
def dispatching(request, libraries, monkeypatch):
    """Splits each call over several dispatches, or has every other element fail unless it runs alone."""
    run = Shader.run

    def failing_in_company(self, count, *args, **named):
        done = run(self, count, *args, **named)
        return done._replace(statuses=1 - np.arange(count) % 2) if count > 1 else done

    if "retried" in request.param:
        monkeypatch.setattr(Shader, "run", failing_in_company)
    for name in libraries[1] if "split" in request.param else ():
        monkeypatch.setattr(libraries[1][name].shader, "max_count", 4 if name != "reverse" else 2)


@pytest.mark.parametrize("call", CALLS)
def test_every_overlap_gives_what_c_gives(libraries, dispatching, call):
    for source, target in itertools.product(VIEWS, repeat=2):
        on_c, on_vulkan = memories = [np.arange(12) ** 2 + 7 for _ in libraries]
        for library, memory in zip(libraries, memories, strict=True):
            CALLS[call](library, memory[source], memory[target])
        assert on_vulkan.tolist() == on_c.tolist(), (source, target)


def test_an_element_whose_loop_was_cut_is_retried_on_its_own_input(vulkan):
    kernel = vulkan("""
        @vectorize
        def kernel(n: Int64) -> Int64:
            total = 0
            if n % 2:
                for i in range(n):
                    total += 1
            else:
                for i in range(n):
                    total += 2
            return total
    """).kernel
    a = np.array([0, 1, 2, 3, 4, 5, 6, 40000, 40001, 12, 13])
    kernel(a[1:], out=a[:-1])
    assert a.tolist() == [1, 4, 3, 8, 5, 12, 80000, 40001, 24, 13, 13]


@pytest.mark.parametrize("call", ["ufunc", "undecorated"])
def test_a_failed_check_keeps_the_stores_before_it_and_makes_none_after(libraries, call):
    results = []
    for library in libraries:
        results.append(np.zeros(6, np.int64))
        with pytest.raises(AssertionError):
            CALLS[call](library, np.array([1, 2, -1, 4, 5, 6]), results[-1])
    assert results[1].tolist() == results[0].tolist()
    assert results[1].astype(bool).tolist() == [True, True, False, False, False, False]


@pytest.fixture
def meanwhile(monkeypatch):
    """Stores to an array while the device runs, as another thread might."""
    dispatch = Device.dispatch

    def arrange(array, value):
        def interrupted(*args):
            dispatch(*args)
            array[...] = value

        monkeypatch.setattr(Device, "dispatch", interrupted)

    return arrange


def test_a_function_does_not_write_back_what_it_only_read(libraries, meanwhile):
    source, target = np.arange(4), np.zeros(4, np.int64)
    meanwhile(source, 50)
    libraries[1].shift(source, target, 4)
    assert (source.tolist(), target.tolist()) == ([50] * 4, [1, 2, 3, 4])


def test_a_function_writes_back_no_gap_and_no_element_that_it_left_alone(libraries, meanwhile):
    memory = np.zeros(8, np.int64)
    meanwhile(memory, 50)
    libraries[1].shift(memory[1::2], memory[::2], 2)
    assert memory.tolist() == [1, 50, 1, 50, 50, 50, 50, 50]


def test_a_gufunc_writes_back_no_element_that_it_left_alone(libraries, meanwhile):
    out = np.zeros((2, 3), complex)
    meanwhile(out, 50)
    libraries[1].first_only(np.array([[1j] * 3, [-0.0] * 3]), out=out)
    assert out.tobytes() == np.array([[1j, 50, 50], [-0.0, 50, 50]]).tobytes()


def test_arrays_that_are_only_read_may_overlap_in_any_way(libraries):
    memory = bytearray(range(16))
    a, b = (np.ndarray(2, np.int32, memory, offset) for offset in (0, 1))
    assert_array_equal(libraries[1].dot(a, b), libraries[0].dot(a, b))
