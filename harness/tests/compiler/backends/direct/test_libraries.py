"""The ELF libraries: their C ABI on both machines, their listings, and loading them with no tool."""

import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from click.testing import CliRunner
from samebits.compiler import CompileError, build, load
from samebits.compiler.cli import main
from samebits.harness.targets import TargetSettings, make_targets
from samebits.harness.targets.hosting.library import loader_flags

EXAMPLES = Path(__file__).parents[5] / "examples" / "kernels.py"
SEVEN = ", ".join(f"f{number}: f64" for number in range(7))
# With one register left, a complex goes on the stack. The float after it takes that register on x86-64 alone.
KERNELS = f"""
import math
from postpyc import guvectorize
from postyp import *

def wide({SEVEN}, z: c128, x: f32, w: c64, y: f64) -> c128:
    return z * x + w * y + f6

def narrow({SEVEN}, z: c64, x: f64) -> c64:
    return c64(z * x + f0)

def small(a: i8, b: u8, c: i16, d: u16, e: i32, f: u32, g: Bool, h: f16, i: i8, j: Bool, k: u16, x: f64) -> f64:
    return f64(a) + f64(b) + f64(c) + f64(d) + f64(e) + f64(f) + f64(g) + f64(h) + f64(i) + f64(j) + f64(k) + x

def größer(m: Array[f64, Shape[None, 2]], at: i64) -> f64:
    padding = [1.0] * 9000
    padding[at] = m[at, 1]
    return math.exp(padding[0]) + math.hypot(padding[1], 0.0)

@guvectorize("(n)->(n)")
def inverse(a: Array[f64], out: Array[f64]) -> None:
    for i in range(len(a)):
        out[i] = 1.0 / a[i]
"""
PROGRAM = r"""
#include <complex.h>
#include <fenv.h>
#include <stdio.h>
#include "k.h"

static void handler(int kind, const char *message) { printf("failed %d %s\n", kind, message); }

int main(int count, char **words) {
    double _Complex z = pp_wide(0, 1, 2, 3, 4, 5, 6, 1 + 2 * I, 10, 3 - 4 * I, 100);
    float _Complex w = pp_narrow(7, 1, 2, 3, 4, 5, 6, 1 + 2 * I, 10);
    printf("%g %g %g %g\n", creal(z), cimag(z), crealf(w), cimagf(w));
    /* C leaves the upper bits of a narrow argument unspecified, so these have some set. */
    typedef double Loose(long, long, long, long, long, long, long, long, long, long, long, double);
    long junk = 0x7700000000;
    double sum = ((Loose *)pp_small)(junk + 0x1ff, junk + 0x102, junk + 0x1fffc, junk + 0x10008, junk + 16, junk + 32,
                                     junk + 0x100, junk + 0x15400, junk + 0x180, junk + 0x101, junk + 0x10100, 0.5);
    printf("%.1f\n", sum);

    double data[] = {9, 0, 0, 2, 4, 0}, out[6];
    int64_t shape[] = {2, count > 1 ? 3 : 2}, strides[] = {16, 8};
    __pp_array matrix = {data, 2, shape, strides, 8};
    printf("%g\n", pp_größer(&matrix, 0));
    char *args[] = {(char *)data, (char *)out};
    feclearexcept(FE_ALL_EXCEPT);
    feraiseexcept(FE_INVALID);
    inverse_ufunc_loop(args, (intptr_t[]){1, 5}, (intptr_t[]){0, 0, 8, 8}, 0);
    printf("%g %g %d\n", out[1], out[4], fetestexcept(FE_INVALID | FE_DIVBYZERO) == FE_INVALID);
#ifdef DEBUG
    postc_set_error_handler(handler);
    printf("%g\n", pp_größer(&matrix, 2));
    postc_set_error_handler(0);
    fflush(stdout);
    pp_größer(&matrix, 2);
#endif
}
"""
PRINTED = "316 -380 17 20\n246.5\n2\ninf 0.25 1\n"


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("k.py").write_text(KERNELS, encoding="utf-8")
    Path("main.c").write_text(PROGRAM, encoding="utf-8")


def postc(*arguments):
    return CliRunner().invoke(main, ["build", "k.py", *arguments])


@pytest.fixture(params=[("x86-64", "direct:amd64"), ("aarch64", "direct:arm64")], ids=lambda each: each[0])
def machine(request):
    """Builds k.py for one machine, and gives a function that links main.c and runs it there."""
    arch, name = request.param
    (target,) = make_targets([name], TargetSettings())
    tools = target.options.tools

    def run(options, inputs, *arguments):
        assert postc("--backend", "direct", "--arch", arch, "--emit-header", "--verify", *options).exit_code == 0
        flags = ["-w", *loader_flags(target.options, Path())]
        subprocess.run([*tools.cc, *flags, "main.c", *inputs, "-lm", "-o", "main"], check=True)
        return lambda *words: subprocess.run([*tools.emulator, "./main", *words], capture_output=True, text=True)

    return run


def test_a_c_program_calls_the_library(machine):
    program = machine([], ["./libk.so"])
    assert program().stdout == PRINTED
    wrong = program("with a wrong extent")
    assert wrong.returncode and "argument 'm' of größer() must have extent 2 on axis 1\n" in wrong.stderr

    described = subprocess.run(["readelf", "-aW", "libk.so"], capture_output=True, errors="replace", check=True)
    segments = [line.split() for line in described.stdout.splitlines() if line.split()[:1] in (["LOAD"], ["GNU_STACK"])]
    assert ["".join(words[6:-1]) for words in segments] == ["R", "RW", "RE", "RW"]
    assert not described.stderr and "TEXTREL" not in described.stdout


def test_a_failed_check_reaches_the_handler_or_aborts(machine):
    done = machine(["--debug"], ["-DDEBUG", "./libk.so"])()
    assert done.stdout.startswith(f"{PRINTED}failed 0 ") and done.stdout.endswith("index out of range\n0\n")
    assert done.returncode and "k.py:17:" in done.stderr


def test_the_listing_builds_the_same_library(machine):
    assert machine(["--emit-asm"], ["k.s"])().stdout == PRINTED


def test_a_listing_replaces_only_its_own_and_never_goes_stale():
    Path("k.py").write_text("def one() -> int: return 1")
    Path("k.s").write_text("mine")
    with pytest.raises(ValueError, match=r"k\.s, which postc did not write"):
        build("k.py", backend="direct", emit_asm=True)
    build("k.py", backend="direct")
    assert Path("k.s").read_text() == "mine"
    Path("k.s").unlink()
    build("k.py", backend="direct", emit_asm=True, emit_manifest=True)
    Path("k.py").write_text("def other() -> int: return 2")
    build("k.py", backend="direct")
    assert all("pp_other" in Path(name).read_text() for name in ("k.s", "k.json"))
    build("k.py", backend="c")
    assert not Path("k.s").exists()


def test_what_only_direct_can_do_is_refused_elsewhere():
    with pytest.raises(CompileError, match="writes no assembly; use --backend direct"):
        build("k.py", backend="c", emit_asm=True)
    result = postc("--arch", "aarch64")
    assert result.exit_code == 2 and "--arch needs --backend direct" in result.output
    with pytest.raises(ValueError, match="can be built here, but not loaded"):
        load("k.py", "direct", architecture="arm64" if os.uname().machine == "x86_64" else "amd64")


def test_a_library_may_export_nothing():
    Path("k.py").write_text("")
    assert list(load("k.py", "direct")) == []


def test_the_math_library_gives_the_bits_that_c_gets(compiled):
    names = ("exp(x)", "exp2(x)", "log(x)", "log2(x)", "pow(x, y)", "hypot(x, y)", "fmod(x, y)")
    text = "".join(f"@vectorize\ndef f{n}(x: f64, y: f64) -> f64: return math.{each}\n" for n, each in enumerate(names))
    x = np.array([0.0, -0.0, -1.0, 0.3, 710.0, -750.0, 1e308, np.inf, -np.inf, np.nan])
    ours, theirs = compiled(text, "direct"), compiled(text, "c")
    for name in ours:
        assert ours[name](x, x[:, None]).tobytes() == theirs[name](x, x[:, None]).tobytes(), name


WITH_NO_TOOLS = """
import sys
import numpy as np
from samebits.compiler import load

def writable_code():
    return [line for line in open("/proc/self/maps") if "wx" in line.split()[1]]

sys.addaudithook(lambda event, _: event.startswith(("subprocess", "os.exec", "os.posix_spawn")) and sys.exit(event))
before = writable_code()
kernels = load(sys.argv[1], backend="direct")
assert isinstance(kernels.dot, np.ufunc) and kernels.dot([1.0, 2.0], [3.0, 4.0]) == 11.0
assert writable_code() == before
"""


def test_kernels_load_with_no_tool_and_no_writable_code():
    subprocess.run([sys.executable, "-c", WITH_NO_TOOLS, EXAMPLES], env=os.environ | {"PATH": ""}, check=True)
