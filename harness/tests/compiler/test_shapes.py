"""A `Shape` with extents is checked wherever arrays come in."""

import os
import signal
import subprocess
import sys

import numpy as np
import pytest
from samebits.compiler import build
from samebits.compiler.options import Tools
from samebits.oracles.case import contiguous_input
from samebits.oracles.checker import check
from samebits.oracles.cpython import LibmMath, Oracle
from samebits.oracles.dtypes import FLOAT64
from samebits.oracles.errors import KernelError
from samebits.oracles.reader import read_text

KERNELS = """
from postpyc import guvectorize
from postyp import *

@guvectorize("(n)->(n)")
def third(a: Array[f64], out: Array[f64, Strides[8], Shape[3]]) -> None:
    out[2] = a[2]

@guvectorize("(m,k),(j)->()")
def corner(a: Array[f64, Shape[None, 2]], b: Array[f64, Shape[2]], out: Array[f64]) -> None:
    out[0] = a[-1][1] + b[1] + len(a)

@guvectorize("()->(n)")
def pair(x: f64, out: Array[f64, Shape[2]]) -> None:
    out[0], out[1] = x, -x

@guvectorize("(n)->()")
def empty(a: Array[f64, Shape[0]], out: Array[f64]) -> None:
    out[0] = len(a)

def _first(a: Array[f64, Shape[2]]) -> f64:
    return a[0]

def through_helper(a: Array[f64]) -> f64:
    return _first(a)
"""


def use(kernels):
    memory = np.zeros(4)
    for name, args in [
        ("third", (np.ones(2), memory[:2])),
        ("third", (np.ones(4),)),
        ("third", (np.ones((0, 2)),)),
        ("corner", (np.ones((2, 1)), np.ones(2))),
        ("corner", (np.ones((2, 2)), np.ones(1))),
        ("pair", (1.0, memory[:1])),
        ("empty", (np.ones(1),)),
    ]:
        with pytest.raises(ValueError, match="core dimension"):
            getattr(kernels, name)(*args)
    assert not memory.any()
    assert kernels.third(np.arange(6.0).reshape(2, 3))[:, 2].tolist() == [2, 5]
    assert kernels.corner(np.arange(10.0).reshape(5, 2), [0.0, 100.0]) == 114
    assert kernels.pair([1.0, 2.0]).tolist() == [[1, -1], [2, -2]]
    assert kernels.empty(np.ones(0)) == 0


@pytest.mark.parametrize("backend", ["c", "qbe", "direct", "vulkan"])
def test_a_gufunc_takes_only_arrays_of_its_shapes(compiled, backend):
    use(compiled(KERNELS, backend))


def test_an_extension_module_takes_only_arrays_of_its_shapes(written, tmp_path):
    build(written({"k.py": KERNELS}), tmp_path, ext_module=True)
    script = "import k_native; from samebits.harness.tests.compiler.test_shapes import use; use(k_native)"
    subprocess.run([sys.executable, "-c", script], cwd=tmp_path, check=True)


@pytest.mark.parametrize("backend", ["c", "qbe", "direct", "vulkan"])
def test_a_debug_build_checks_what_a_helper_is_given(compiled, backend):
    kernel = compiled(KERNELS, backend, debug=True).through_helper
    assert kernel(np.ones(2)) == 1
    with pytest.raises(ValueError, match=r"argument 'a' of _first\(\) must have extent 2 on axis 0"):
        kernel(np.ones(3))


def test_the_oracle_judges_no_call_that_breaks_a_shape():
    oracle = Oracle(read_text(KERNELS).program, "through_helper", LibmMath())
    assert [oracle.run(contiguous_input([np.ones(n)], [])).status for n in (2, 3)] == ["judged", "invalid"]
    oracle = Oracle(read_text(KERNELS).program, "third", LibmMath())
    verdicts = [oracle.run(contiguous_input([np.ones(n)], [(FLOAT64, (n,))])) for n in (3, 4)]
    assert [each.status for each in verdicts] == ["judged", "invalid"]


C_PROGRAM = """
#include <stdlib.h>
#include "k.h"
int main(int count, char **words) {
    double data[4] = {0};
    int64_t extent = atoi(words[2]), stride = 8;
    __pp_array view = {data, 1, &extent, &stride, 0};
    char *args[] = {(char *)data, (char *)data};
    intptr_t dimensions[] = {1, extent}, steps[] = {0, 0, 8, 8};
    if (*words[1] == 'l') third_ufunc_loop(args, dimensions, steps, 0);
    else pp_third(&view, &view);
}
"""


@pytest.mark.parametrize(("backend", "debug"), [("c", False), ("qbe", False), ("direct", False), ("c", True)])
def test_the_c_abi_stops_at_a_wrong_shape(written, tmp_path, backend, debug):
    build(written({"k.py": KERNELS, "main.c": C_PROGRAM}), tmp_path, backend=backend, debug=debug, emit_header=True)
    subprocess.run([*Tools.from_environment().cc, "main.c", "-L.", "-lk", "-o", "main"], cwd=tmp_path, check=True)
    environment = os.environ | {"LD_LIBRARY_PATH": "."}
    for entry in ("loop", "function"):
        right, wrong = (
            subprocess.run(["./main", entry, extent], cwd=tmp_path, env=environment, capture_output=True, text=True)
            for extent in "32"
        )
        assert (right.returncode, wrong.returncode) == (0, -signal.SIGABRT)
        assert "argument 'out' of third() must have extent 3" in wrong.stderr


@pytest.mark.parametrize(
    "definition",
    [
        "@guvectorize('(n)->(n)')\ndef f(a: Array[f64, Shape[3]], out: Array[f64, Shape[4]]) -> None: pass",
        "@guvectorize('(n,n)->()')\ndef f(a: Array[f64, Shape[3, 4]], out: Array[f64]) -> None: pass",
        "@guvectorize('(n)->()')\ndef f(a: Array[f64], out: Array[f64, Shape[3]]) -> None: pass",
    ],
)
def test_shapes_that_the_layout_rules_out_are_refused(analyzed, refusal, definition):
    assert [each.code for each in refusal(analyzed, definition)] == ["PP301"]
    with pytest.raises(KernelError, match="Shape"):
        check(read_text(KERNELS + definition).program)
