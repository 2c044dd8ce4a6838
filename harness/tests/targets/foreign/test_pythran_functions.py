"""What Pythran is given of ordinary Python. The tests that run it are in slow_pythran.py."""

import numpy as np
import pytest
from samebits.harness.targets.base import Unsupported
from samebits.harness.targets.foreign import pythran_functions
from samebits.harness.targets.foreign.pythran_exports import as_slice, type_of
from samebits.harness.targets.foreign.pythran_sources import reached, reached_modules
from samebits.oracles.ordinary.exports import exported_parameters
from samebits.oracles.ordinary.subjects import Source

CUBE = np.arange(60.0).reshape(3, 4, 5)
MODULE = """\
import numpy as np, matplotlib
from numba import njit
from numpy.typing import NDArray
N = 3; a = "é"; M = N + 1
#pythran export kernel(int)
@njit(
    cache=True)
def kernel(a: NDArray,
           n: int = M) -> float:
    #omp parallel
    return helper(a)  *  n
def helper(b: "é"): return np.abs(b)
def inputs():
    return matplotlib.data
if __name__ == "__main__":
    N = 4
"""
REACHED = """\
import numpy as np


N = 3; M = N + 1



def kernel(a, n=M):

    #omp parallel
    return helper(a)  *  n
def helper(b): return np.abs(b)
"""


def test_only_what_the_function_reaches_is_kept_on_its_lines():
    assert reached(Source.of_text(MODULE), ["kernel"]).text == REACHED


@pytest.mark.parametrize(
    "text",
    [
        "from numpy import *\ndef kernel(a):\n    return sum(a)\n",
        "from tools import *\ndef kernel(a):\n    return scaled(a)\n",
        "import functools\n@functools.cache\ndef kernel(a):\n    return a\n",
        "N = 1\nfor i in (1, 2):\n    N += i\ndef kernel(a):\n    return N\n",
    ],
)
def test_what_may_change_the_meaning_is_kept(text):
    assert reached(Source.of_text(text), ["kernel"]).text == text


def test_local_modules_are_cut_down_too(tmp_path):
    files = {
        "main": "import one as o\nfrom two import f\ndef kernel(a):\n    return o.g(a) + f(a)\n",
        "one": "from two import h\nimport scipy\ndef g(a):\n    return h(a)\n",
        "two": "f = abs\nh = min\nunused = max\n",
    }
    for name, text in files.items():
        (tmp_path / f"{name}.py").write_text(text)
    found = reached_modules(Source.of_file(tmp_path / "main.py"), "kernel")
    assert {place: part.text for place, part in found.items()} == {
        "": files["main"],
        "one.py": files["one"].replace("import scipy", ""),
        "two.py": "f = abs\nh = min\n",
    }


def test_one_function_gets_its_own_exports():
    text = "#pythran export N, f(int), g((int, str) list,\n#  float[:, :] order(F)), f() and so on\n"
    text += "#pythran export ufunc f(bool)"
    assert exported_parameters(Source.of_text(text), "f") == ["int", ""]
    assert exported_parameters(Source.of_text(text), "g") == ["(int, str) list, float[:, :] order(F)"]


@pytest.mark.parametrize(
    ("value", "spelt"),
    [
        ((True, 1, np.float32(1), None), "(bool, int, float32, None)"),
        ([[], [1]], "int list list"),
        ({"a": {1.5}}, "str:[float set] dict"),
        (CUBE, "float64[:, :, :]"),
        (CUBE[0], "float64[:, :] order(C)"),
        (CUBE[0].T, "float64[:, :] order(F)"),
        (CUBE[0, :, 1], "float64[::]"),
    ],
)
def test_an_export_is_derived_from_types_and_layouts(value, spelt):
    assert type_of(value) == spelt


@pytest.mark.parametrize(
    "value", [[1, 2.5], CUBE.T, CUBE[::-1], CUBE.astype(">f8"), np.float16(1), np.array(1), np.broadcast_to(1, 3), len]
)
def test_what_it_has_no_type_for_is_unsupported(value):
    with pytest.raises(Unsupported):
        type_of(value)


@pytest.mark.parametrize("view", [CUBE[1, 2, ::2], CUBE[:, 1], CUBE[..., 3], CUBE[::2, 1:, 1::3], CUBE[:, :, :4]])
def test_a_strided_array_becomes_a_slice_of_the_same_memory(view):
    sliced = as_slice(view)
    assert sliced.__array_interface__ == view.__array_interface__
    assert sliced.base.flags.c_contiguous and sliced.base.ndim == view.ndim
    assert sliced.base.ctypes.data == view.ctypes.data


def test_a_script_needs_no_numba_and_no_samebits():
    script = pythran_functions.function_script(MODULE.replace("(int)", "(int[::])"), "kernel", (CUBE,))
    compile(script, "script", "exec")
    assert "#pythran export kernel(int[::])" in script and "def as_slice(value):" in script
    assert not any(word in script for word in ("numba", "njit", "samebits", "matplotlib"))
