"""`postc`, its products and its cache."""

import json
import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from click.testing import CliRunner
from samebits.compiler import build, load
from samebits.compiler.cli import main
from samebits.compiler.options import Tools

KERNELS = """
    from postpyc import guvectorize, vectorize
    from postyp import Array, Complex128, Float64, Int8

    @guvectorize([], "(n)->(n)")
    def flip(a: Array[Float64], out: Array[Float64]) -> None:
        for i in range(len(a)):
            out[i] = a[-1 - i]

    @vectorize(["int8(int8)"], target="cpu", nopython=True)
    def gamma(x: Int8) -> Int8:
        return x * x

    def at(a: Array[Float64], index: int = 1) -> Float64:
        return a[index]

    square = gamma
"""
COMPLEX = "from postyp import Complex128\ndef f(z: Complex128) -> Complex128:\n    return z * z\n"

C_PROGRAM = """
#include <stdio.h>
#include "libk.h"
int main(void) {
    double data[] = {1, 2, 3, 4}, out[2];
    int64_t shape = 2, stride = -16;
    __pp_array view = {data, 1, &shape, &stride, 24};
    char *args[] = {(char *)data, (char *)out};
    intptr_t dimensions[] = {1, 2}, steps[] = {0, 0, 8, 8};
    flip_ufunc_loop(args, dimensions, steps, 0);
    printf("%g %d %d %g", pp_at(&view, 1), pp_gamma(-12), pp_square(3), out[0]);
}
"""


@pytest.fixture
def postc(written, tmp_path, monkeypatch):
    written({"k.py": KERNELS, "z.py": COMPLEX, "bad.py": "def f() -> int:\n    return 0.5\n"})
    monkeypatch.chdir(tmp_path)
    return lambda line, **environment: CliRunner(env=environment).invoke(main, line, catch_exceptions=False)


def run(*command, **environment):
    return subprocess.run(command, capture_output=True, text=True, check=True, env=os.environ | environment).stdout


@pytest.mark.parametrize("flags", ["--backend c", "--backend qbe", "--debug"])
def test_a_plain_c_program_links_with_the_library(postc, tmp_path, flags):
    assert postc(f"build k.py {flags} -o libk.so --emit-header").exit_code == 0
    (tmp_path / "main.c").write_text(C_PROGRAM)
    run(*Tools.from_environment().cc, "-std=c99", "-Wall", "-Werror", "main.c", "-L.", "-lk", "-o", "main")
    assert run("./main", LD_LIBRARY_PATH=".") == "2 -112 9 2"


def test_the_manifest_describes_every_export(postc, tmp_path):
    postc("build k.py --emit-manifest")
    manifest = json.loads((tmp_path / "k.json").read_text())
    assert manifest["post_abi"] == 1
    kinds = {each["c_symbol"]: each["kind"] for each in manifest["exports"]}
    assert kinds == {"pp_flip": "ufunc", "pp_gamma": "ufunc", "pp_at": "function", "pp_square": "alias"}
    assert manifest["exports"][0]["ufunc"] == {"loop_symbol": "flip_ufunc_loop", "signature": "(n)->(n)"}


def test_an_extension_module_imports(postc):
    assert postc("build k.py --ext-module --debug -o fast.so").exit_code == 0
    script = """
import fast, numpy as np
a = np.array([1.0, 2.0, 3.0])
print(type(fast.square).__name__, fast.flip(a, out=a).tolist(), fast.at(a), fast.at(index=0, a=a))
for args in [(a, 3), (a, 0.5), ([1.0],), (a, 1, 1)]:
    try:
        fast.at(*args)
    except Exception as error:
        print(type(error).__name__)
"""
    assert run(sys.executable, "-c", script).split("\n")[:-1] == [
        "ufunc [3.0, 2.0, 1.0] 2.0 3.0",
        "IndexError",
        *["TypeError"] * 3,
    ]


@pytest.mark.parametrize(
    ("line", "status", "words"),
    [
        ("build z.py --backend qbe", 1, "dtype Complex128 not supported by the QBE backend; use the C backend"),
        (
            "build k.py --backend qbe --ext-module",
            1,
            "the 'qbe' backend does not build CPython extension modules; use the C",
        ),
        ("build bad.py", 1, "bad.py:2:12: error: PP101"),
        ("check k.py bad.py", 1, "bad.py:2:12: error: PP101"),
        ("check k.py z.py", 0, ""),
        ("build absent.py", 2, "does not exist"),
        ("build k.py -o k.py", 2, "refusing"),
        ("build k.py -o k.so", 2, "Python would import k.so in place of k.py"),
        ("build k.py --backend vulkan --math libm", 2, "only 'portable'"),
        ("build k.py --dump-after nothing", 2, "legalize"),
        ("build k.py --dump-after frontend", 0, "for 0:i64"),
        ("build k.py --backend qbe --dump-after all", 0, "export function w $postc_k_gamma"),
        ("build k.py --backend vulkan --dump-after emit", 0, " bytes\n"),
        ("build k.py --time-passes", 0, "legalize"),
    ],
)
def test_exit_statuses_and_messages(postc, line, status, words):
    result = postc(line)
    assert (result.exit_code, words in result.output) == (status, True), result.output


def test_the_environment_names_the_backend_and_the_tools(postc):
    result = postc("build k.py", POSTC_BACKEND="qbe", QBE="/no/such/qbe")
    assert (result.exit_code, "samebits setup" in result.output) == (3, True)


def test_the_cache_is_keyed_on_source_options_and_tools(written, tmp_path):
    log, wrapper = tmp_path / "log", tmp_path / "my cc"
    wrapper.write_text(f'#!/bin/sh\ncase "$*" in *" -c "*) echo >> "{log}";; esac\nexec cc "$@"\n')
    wrapper.chmod(0o755)
    entry = written({"main.py": "from other import N\ndef f() -> int: return N", "other.py": "N = 1"})

    def value_and_compilations(**options):
        return load(entry, tools=Tools.from_environment({**os.environ, "CC": str(wrapper)}), **options).f(), len(
            log.read_text()
        )

    assert [value_and_compilations(), value_and_compilations()] == [(1, 1), (1, 1)]
    assert value_and_compilations(debug=True) == (1, 2)
    written({"other.py": "N = 2"})
    assert value_and_compilations() == (2, 3)
    wrapper.write_text(wrapper.read_text() + "# edited\n")
    assert value_and_compilations() == (2, 4)
    for cached in (tmp_path / "cache").iterdir():
        cached.write_bytes(cached.read_bytes()[:-200])
    assert [value_and_compilations(), value_and_compilations()] == [(2, 5), (2, 5)]


def test_writers_may_race_for_one_entry(written, tmp_path):
    entry = written({"k.py": KERNELS})
    with ThreadPoolExecutor(4) as pool:
        built = list(pool.map(lambda n: build(entry, tmp_path / f"{n}.so", backend="qbe").read_bytes(), range(4)))
    assert len(set(built)) == 1
    assert len(list((tmp_path / "cache").iterdir())) == 1
    assert load(entry, backend="qbe").gamma(np.int8(3)) == 9
