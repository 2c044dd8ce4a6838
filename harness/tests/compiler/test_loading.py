"""What `load` returns."""

import subprocess
import sys

import numpy as np
import pytest
from samebits.compiler import load

pytestmark = pytest.mark.filterwarnings("error")
every_backend = pytest.mark.parametrize("backend", ["c", "qbe", "direct", "vulkan"])


@pytest.mark.parametrize("backend", ["c", "qbe", "direct"])
def test_kernels_are_real_ufuncs_that_do_not_warn(compiled, backend):
    divide = compiled('@vectorize\ndef divide(a: f64, b: f64) -> f64:\n    "Doc."\n    return a / b', backend).divide
    assert isinstance(divide, np.ufunc)
    assert "Doc." in divide.__doc__
    assert divide(1.0, 0.0) == np.inf
    assert divide.reduce([8.0, 2.0, 2.0]) == 2.0


@every_backend
def test_an_input_with_a_scalar_core_is_copied_before_the_output_is_written(compiled, backend):
    text = "@guvectorize('()->()')\ndef f(x: Array[i32], out: Array[i32]) -> None:\n    out[0] = 1\n    out[0] += x[0]"
    data = np.arange(4, dtype=np.int32)
    compiled(text, backend).f(data, out=data)
    assert data.tolist() == [1, 2, 3, 4]


@every_backend
def test_each_evaluation_of_a_list_makes_a_new_array(compiled, backend):
    text = """
        @vectorize
        def fib(n: i64) -> i64:
            older = [0]
            old = [1]
            for _ in range(n):
                new = [0]
                new[0] = older[0] + old[0]
                older, old = old, new
            return older[0]
    """
    assert compiled(text, backend).fib(np.arange(8)).tolist() == [0, 1, 1, 2, 3, 5, 8, 13]


@every_backend
def test_ranks_come_from_the_body_or_the_caller(compiled, backend):
    text = """
        def _count(a: Array[f32]) -> i64:
            return len(a) * 10 + a.ndim
        def _last(row: Array[f32]) -> f32:
            return row[-1]
        def total(m: Array[f32]) -> f32:
            s = f32(_count(m) + _count(m[0]))
            for row in m:
                s += _last(row)
            return s
    """
    assert compiled(text, backend).total(np.arange(6, dtype=np.float32).reshape(2, 3)) == 22 + 31 + 2 + 5


def test_an_undecorated_function_checks_its_arguments(compiled):
    text = """
        def _put(to: Array[f64], x: f64) -> None:
            to[0] = x
        def copy(source: Array[f64], to: Array[f64, Shape[2]]) -> None:
            _put(to, source[0])
    """
    copy, frozen, out = compiled(text).copy, np.broadcast_to(7.0, 2), np.zeros(2)
    copy(frozen, to=out)
    assert out.tolist() == [7.0, 0.0]
    for error, args in [
        (ValueError, (out, frozen)),
        (ValueError, (out, np.zeros(3))),
        (ValueError, (np.zeros((1, 1)), out)),
        (TypeError, (out.astype(np.float32), out)),
        (TypeError, (out,)),
    ]:
        with pytest.raises(error):
            copy(*args)


@every_backend
def test_a_debug_build_reports_failed_checks_and_stays_usable(compiled, backend):
    text = """
        @guvectorize('(n),(),()->()')
        def f(a: Array[i64], index: i64, step: i64, out: Array[i64]) -> None:
            assert index != 1, "not \\"one\\" %s"
            for _ in range(0, 1, step):
                out[0] = a[index]
    """
    kernel, a = compiled(text, backend, debug=True).f, np.array([5, 6, 7])
    for error, message, args in [
        (IndexError, r"kernel.py:9:20: index out of range", (3, 1)),
        (IndexError, "index out of range", (-4, 1)),
        (ValueError, "step of `range` is 0", (0, 0)),
        (AssertionError, 'not "one" %s', (1, 1)),
    ]:
        with pytest.raises(error, match=message):
            kernel(a, *args)
    assert kernel(a, -3, 1) == 5


@pytest.mark.parametrize("backend", ["c", "vulkan"])
def test_complex_and_half_pass_by_value(compiled, backend):
    text = """
        def narrow(z: c64, h: f16) -> c64:
            return z * h
        def wide(z: c128) -> c128:
            return z.conjugate() ** 2
        def half(h: f16) -> f16:
            return h + f16(1.0)
    """
    kernels = compiled(text, backend)
    assert (kernels.narrow(1 + 2j, 0.5), kernels.wide(1 + 2j), kernels.half(2048.0)) == (0.5 + 1j, -3 - 4j, 2048.0)


def test_float16_conversions_match_numpy_on_every_value_and_tie(compiled):
    kernels = compiled("@vectorize\ndef up(h: f16) -> f64: return h\n@vectorize\ndef down(x: f64) -> f16: return x")
    halves = np.arange(1 << 16, dtype=np.uint16).view(np.float16)
    with np.errstate(all="ignore"):
        exact = halves.astype(np.float64)
        ties = np.append((exact[:-1] + exact[1:]) / 2, [65520.0, 1e300, 5e-324])
        inputs = np.concatenate([exact, ties, np.nextafter(ties, np.inf), np.nextafter(ties, -np.inf)])
        for got, expected in ((kernels.up(halves), exact), (kernels.down(inputs), inputs.astype(np.float16))):
            numbers = ~np.isnan(expected)
            assert np.isnan(got[~numbers]).all()
            assert got[numbers].tobytes() == expected[numbers].tobytes()


COMPUTED_DEFAULT = """
    import math
    ROOT = math.exp(0.0) * 4.0 ** 0.5
    def scale(x: float, by: float = ROOT, *, plus: int = round(math.cos(0.0))) -> float:
        return x * by + plus
"""


@every_backend
def test_a_default_may_need_a_math_function(written, backend):
    kernels = load(written({"kernels.py": COMPUTED_DEFAULT}), backend)
    assert list(kernels) == ["scale"]
    assert (kernels.scale(3.0), kernels.scale(3.0, 1.0, plus=0)) == (7.0, 3.0)


KEPT = """
import gc, sys
import numpy as np
from samebits.compiler import load

def mapped():
    return sum("kernels.so" in line for line in open("/proc/self/maps"))

gc.disable()
for backend in ("c", "qbe", "direct", "vulkan"):
    for take, args in [(lambda k: k.add, (1, 2)), (lambda k: k.add.reduce, ([1, 2],)), (lambda k: k.plain, (3,))]:
        library = load(sys.argv[1], backend)
        kept = take(library)
        assert kept(*args) == 3
        library.close()
        assert kept(*args) == 3
        del library
        gc.collect(0)
        assert kept(*args) == 3
        del kept
        assert not mapped()
    with load(sys.argv[1], backend) as library:
        kept = library.add
    assert (list(library), kept(1, 2)) == ([], 3)
    kept = load(sys.argv[1], backend).add
    assert kept(1, 2) == 3
    del kept
    assert not mapped()
"""


def test_a_kernel_outlives_its_library_and_its_code_goes_with_it(written):
    text = "from postpyc import vectorize\n@vectorize\ndef add(a: int, b: int) -> int: return a + b\n"
    source = written({"k.py": text + "def plain(a: int) -> int: return a"})
    subprocess.run([sys.executable, "-c", KEPT, source], check=True)
