import sys

import numpy as np
import pytest
from samebits.oracles.ordinary.literals import Unwritable
from samebits.oracles.ordinary.standalone import Place, standalone
from samebits.oracles.ordinary.subjects import Source, import_source

TOOLS = """\
from math import sqrt
SCALE = 3

def sum(x):
    return sqrt(x) * SCALE
"""
MAIN = '''\
import collections, enum
import numpy
from . import tools

SCALE = numpy.array([0.5, -0.0], "f4")
Pair = collections.namedtuple("Pair", "a b")
Mode = enum.IntEnum("Mode", "ON")

#pythran export other(int), entry(float or int,
#                                 (int, int) list)
def entry(x: float, pairs=(), *, more=SCALE) -> float:
    """Says nothing."""
    kernel: float = tools.sum(
        x
    )
    return Pair(kernel + sum([SCALE for SCALE in SCALE]), more[0])

def make(step):
    def count(n):
        return step + count(n - 1) if n else 0
    return count

twice = lambda x: 2 * x

def moded(x):
    return x + Mode.ON
'''
JITTED = """\
import numba as nb
from numba import float32, prange
from numba.extending import register_jitable

@register_jitable
def plain(x):
    return float32(x)

@nb.vectorize(["f8(f8)"])
def double(x):
    return 2 * x

@nb.guvectorize(["(f8[:], f8[:])"], "(n)->()")
def first(a, out):
    out[0] = a[0]

@nb.njit("(f8[::1],)", fastmath={"nsz"}, locals={"t": float32})
def total(a):
    t = 0
    for i in prange(len(a)):
        t += plain(double(a[i]))
    return t
"""


@pytest.fixture(scope="module")
def main(tmp_path_factory):
    package = tmp_path_factory.mktemp("user") / "written_out"
    package.mkdir()
    for name, text in {"__init__": "", "tools": TOOLS, "main": MAIN}.items():
        (package / f"{name}.py").write_text(text)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(sys, "path", list(sys.path))
        patch.setattr(sys, "dont_write_bytecode", True)
        yield import_source(Source.of_file(package / "main.py"))


def kernel_of(written):
    namespace = {}
    exec(written.text, namespace)
    return namespace["kernel"]


def test_helpers_and_constants_of_other_modules_keep_their_meanings(main):
    written = standalone(main.entry)
    assert kernel_of(written)(4.0) == main.entry(4.0) == (6.5, 0.5)
    assert "written_out" not in written.text
    assert not written.imported


def test_each_statement_has_its_place(main):
    written = standalone(main.entry)
    places = {written.text.splitlines()[line - 1].strip(): place for line, place in written.places.items()}
    assert places["kernel = sum_2(x)"] == Place(main.__file__, 13)
    assert places["return sqrt(x) * SCALE"] == Place(main.tools.__file__, 5)


def test_only_its_own_export_is_carried_over(main):
    comments = [line for line in standalone(main.entry).text.splitlines() if line.startswith("#")]
    assert comments == ["# pythran export kernel(float or int, (int, int) list)"]


def test_closures_recursion_and_lambdas(main):
    assert kernel_of(standalone(main.make(5)))(3) == 15
    assert kernel_of(standalone(main.twice))(3) == 6


def test_what_has_no_literal_is_imported_and_listed(main):
    written = standalone(main.moded)
    assert written.imported == ("written_out.main.Mode",)
    assert main.__file__ == f"{written.roots[0]}/written_out/main.py"
    assert kernel_of(written)(1) == 2


def test_what_cannot_be_written_is_refused(main):
    with pytest.raises(Unwritable, match="step can be neither written out nor imported"):
        standalone(main.make(object()))
    with pytest.raises(Unwritable, match="source of <lambda> cannot be found"):
        standalone(eval("lambda: 0"))


def test_numbas_own_objects_give_back_their_decorators(tmp_path, monkeypatch):
    pytest.importorskip("numba")
    monkeypatch.setattr(sys, "path", list(sys.path))
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    (path := tmp_path / "really_jitted.py").write_text(JITTED)
    module = import_source(Source.of_file(path))
    written = standalone(module.total)
    assert [line for line in written.text.splitlines() if line.startswith("@")] == [
        "@numba.extending.register_jitable",
        "@numba.vectorize(['float64(float64)'])",
        "@numba.njit('(float64[::1],)', fastmath=set(['nsz']), locals={'t': numba.types.float32})",
    ]
    assert kernel_of(written)(np.array([0.1])) == module.total(np.array([0.1]))
    assert "@numba.guvectorize(['(float64[:], float64[:])'], '(n)->()')" in standalone(module.first).text
