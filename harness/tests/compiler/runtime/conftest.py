import contextlib
import ctypes
import functools
import runpy
import subprocess
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
from samebits.compiler.options import Tools

SCRIPTS = Path(__file__).resolve().parents[4] / "scripts"

FLUSH_SWITCH = """
#if defined(__x86_64__)
#include <xmmintrin.h>
void set_flushing(int on) { _mm_setcsr((_mm_getcsr() & ~0x8040u) | (on ? 0x8040u : 0)); }
#elif defined(__aarch64__)
void set_flushing(int on) {
    unsigned long control;
    __asm__ volatile("mrs %0, fpcr" : "=r"(control));
    __asm__ volatile("msr fpcr, %0" : : "r"((control & ~(1ul << 24)) | ((unsigned long)on << 24)));
}
#else
#error "these tests do not know how to make this processor flush subnormals"
#endif
"""


@pytest.fixture(scope="session")
def script():
    """Gives the names that a file of scripts/ defines."""
    return functools.cache(lambda name: SimpleNamespace(**runpy.run_path(str(SCRIPTS / f"{name}.py"))))


@pytest.fixture(scope="session")
def flushing(tmp_path_factory):
    """A context in which this thread's hardware takes subnormal operands and results as zero."""
    folder = tmp_path_factory.mktemp("flush")
    (folder / "switch.c").write_text(FLUSH_SWITCH)
    compiler = Tools.from_environment().cc
    subprocess.run([*compiler, "-shared", "-fPIC", "switch.c", "-o", "switch.so"], cwd=folder, check=True)
    switch = ctypes.CDLL(str(folder / "switch.so"))

    @contextlib.contextmanager
    def context():
        switch.set_flushing(1)
        try:
            yield
        finally:
            switch.set_flushing(0)

    return context


@pytest.fixture(scope="session")
def assert_same_bits():
    def check(got, expected, arguments):
        assert got.dtype == expected.dtype
        unsigned = f"u{got.itemsize}"
        differs = (got.view(unsigned) != expected.view(unsigned)) & ~(np.isnan(got) & np.isnan(expected))
        rows = [
            [float(column[at]).hex() for column in (*arguments, got, expected)] for at in np.flatnonzero(differs)[:5]
        ]
        assert not rows, f"{differs.sum()} differ; arguments, result and expected: {rows}"

    return check


@pytest.fixture(autouse=True)
def ignore_float_exceptions():
    with np.errstate(all="ignore"):
        yield
