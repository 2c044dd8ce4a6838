"""Unusual spellings, which the compiler and the oracle must read alike or `samebits check` cannot run."""

import pytest
from samebits.compiler import driver
from samebits.oracles.checker import check
from samebits.oracles.reader import read_path

IMPORTS = "from postyp import *\nfrom postpyc import guvectorize\n"
F = "def f() -> int:\n    return 1\n"
GUFUNC = "def f(a: Array[int], out: Array[int]) -> None:\n    out[0] = a[0]\n"


def exports_of_both(path):
    unit = read_path(path)
    check(unit.program)
    return sorted(export.name for export in driver.analyze(path).exports), sorted(unit.exports)


@pytest.mark.parametrize(
    "text",
    [
        "A, (B, C) = 1, (2, 3)\ndef f() -> int:\n    return A + B + C",
        f"__all__ = []\n__all__ += ['f']\n{F}g = f",
        f"__version__: str = '1.0'\n{F}",
        f"@guvectorize('(N)->()')\n{GUFUNC}",
        f"@guvectorize([], signature='(n)->()')\n{GUFUNC}",
        f"@guvectorize(layout='(n)->()', target='cpu')\n{GUFUNC}",
    ],
)
def test_one_file(written, text):
    assert exports_of_both(written({"kernels.py": IMPORTS + text})) == (["f"], ["f"])


@pytest.mark.parametrize(
    "files",
    [
        {"pkg/__init__.py": "from pkg.lib import f, f as g, f as h\n__all__ = ['g']\n__all__ += ['f']"},
        {"pkg/__post__.py": "from pkg import f, g", "pkg/__init__.py": "from pkg.lib import f, f as g"},
        {"pkg/__post__.py": "from pkg import *", "pkg/__init__.py": "from pkg.lib import f, f as g"},
        {"pkg/__post__.py": "from pkg import lib\nf = g = lib.f", "pkg/__init__.py": "from .lib import f"},
        {"main.py": "import pkg.lib\nf = g = pkg.lib.f", "pkg/__init__.py": "from .lib import f"},
    ],
)
def test_packages(written, files):
    assert exports_of_both(written(files | {"pkg/lib.py": F})) == (["f", "g"], ["f", "g"])


def test_extents_may_be_named_and_computed(written):
    text = "N = 2\nM = N * 2\nS = Shape[M + 1, None, 7 // N]\ndef f(a: Array[int, S]) -> None:\n    pass"
    path = written({"kernels.py": IMPORTS + text})
    assert driver.analyze(path).exports[0].parameters[0].shape == (5, None, 3)
    assert read_path(path).program.functions[0].params[0].type.shape == (5, None, 3)
