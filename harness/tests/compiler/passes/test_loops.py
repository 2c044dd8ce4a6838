"""Each loop pass fires on the code that it is for, and the bits stay those of the unoptimized build."""

import platform
import subprocess
from collections import Counter
from itertools import product
from textwrap import dedent

import numpy as np
import pytest
from samebits.compiler import build, driver
from samebits.compiler.backends import get_backend
from samebits.compiler.ir.nodes import walk
from samebits.compiler.ir.printer import format_module
from samebits.compiler.options import ALL, Options
from samebits.compiler.passes.reciprocals import reciprocal

HEAD = "from postyp import *\nfrom postpyc import vectorize, guvectorize\n"
OVER = "def {}(a: Array[f64], out: Array[f64]) -> None:\n"
LOOPS = {
    "smooth": "for i in range(1, len(a) - 1):\n    out[i] = a[i - 1] + a[i] / 4.0 + a[i + 1]",
    "wrapping": "for i in range(len(a)):\n    out[i] = a[i - 1] - a[len(a) - 1 - i]",
    "decay": "for i in range(1, len(a)):\n    out[i] = 0.9 * out[i - 1] + a[i]",
    "counted": "i = 2\nwhile i < len(a):\n    out[i] = a[i] * 3.0\n    i += 1\nout[0] = i",
    "leaky": "for i in range(len(a)):\n    if a[i] > 0.0:\n        out[i] = a[i]\n    else:\n        out[i] = -a[i]",
    "positives": "s = -0.0\nfor x in a:\n    if x > 0.5:\n        s += x\nout[0] = s",
    "clamped": "for i in range(len(a)):\n    out[i] = min(max(a[i], 0.0), 1.0)",
    "horner": "for i in range(len(a)):\n    s = 0.0\n    for k in range(5):\n        s = s * a[i] + k\n    out[i] = s",
    "window": "n = len(a) // 3\nfor i in range(len(a) - n):\n    s = 0.0\n    for j in range(n):\n"
    "        s += a[i + j]\n    out[i] = s",
    "edges": "for i in range(len(a)):\n    if i == 0 or i == len(a) - 1:\n        out[i] = abs(a[i])\n    else:\n"
    "        out[i] = a[i - 1] - a[i - 2]",
    "near": "for i in range(len(a)):\n    s = 0.0\n    for k in range(i - 2, i + 3):\n"
    "        if k >= 0 and k < len(a):\n            s += a[k]\n    out[i] = s",
    "sorting": "for i in range(len(a)):\n    v = a[i]\n    j = i\n    while j > 0 and out[j - 1] > v:\n"
    "        out[j] = out[j - 1]\n        j -= 1\n    out[j] = v",
    "spread": "low = high = a[0]\nfor x in a:\n    low = min(low, x)\n    high = max(high, x)\nout[0] = high - low",
    "ring": "for i in range(len(a)):\n    out[i] = a[(i + 1) % len(a)] + (i - 2) % (3 - len(a))",
    "tally": "n = 0\nfor x in a:\n    n += x > 0.0\nout[0] = n",
    "seldom": "for i in range(len(a)):\n    y = a[i]\n    if y > 2.0:\n        y = y // 0.3\n    out[i] = y",
}
SOURCES = {
    name: OVER.format(name) + "".join(f"    {line}\n" for line in body.splitlines()) for name, body in LOOPS.items()
}
DIVISORS = (3, 10, 641, 1000003, 2**31 - 1, 2**32 + 1, 2**63 - 1, -1, -2, -7, -(2**62), 1 - 2**63)
SOURCES |= {
    f"by{number}": f"@vectorize\ndef by{number}(a: i64) -> i64:\n    return a // {divisor} * 3 + a % {divisor}\n"
    for number, divisor in enumerate(DIVISORS)
}
# Each is of two operands of the type, and is checked at the type's edges.
EXPRESSIONS = {
    "unsigned": ("u64", "u64", "a // 7 + a // 10 * 3 + a % 100 + b % 1000003 + b // 9223372036854775807"),
    "both": ("i32", "i32", "a // b * 5 + a % b"),
    "negative": ("i32", "i32", "a // i32(-3) + a % i32(-8) + i8(b) // i8(-1) + i8(b) % i8(-127) + i8(b) // i8(-128)"),
    "remainder": ("i64", "i64", "a % b"),
    "chosen": ("i64", "i64", "-5000000000 if a < b else (7 if a == b else a)"),
    "least": ("u32", "u32", "a if a < b else b"),
    "quotient": ("i64", "i64", "a // b * 3 + (a - 1) // 3 % (b + 1)"),
    "converted": ("i64", "f64", "f64(a) + f64(u64(b)) / 3.0 + f64(i32(a)) + f64(u32(b))"),
    "rounded": ("f64", "i64", "round(a) + 3 * int(b)"),
    "narrowed": ("f32", "i64", "round(a) + u8(b) + 5 * i8(b) + 7 * i64(u64(abs(a)))"),
}
SOURCES |= {
    name: f"@vectorize\ndef {name}(a: {type_}, b: {type_}) -> {result}:\n    return {text}\n"
    for name, (type_, result, text) in EXPRESSIONS.items()
}
SOURCES["tiered"] = dedent("""
    @vectorize
    def tiered(x: i64, y: i64) -> i64:
        if x < 0:
            if y < 0:
                return x - y
            x = -x
        return x * 3 + 1 if y % 2 == 0 else x // 2
""")


def changes(name, backend):
    """The module after each pass that changed it."""
    module, changed = driver.analyze_text(HEAD + SOURCES[name]), {}
    texts = [format_module(module)]

    def observe(step, after, _):
        texts.append(format_module(after))
        if texts[-1] != texts[-2]:
            changed[step] = after

    driver.lower(module, Options(backend, verify=True), observe)
    return changed


@pytest.mark.parametrize(
    ("name", "backend", "passes"),
    [
        ("smooth", "qbe", "arithmetic strength unroll rotate"),
        ("smooth", "c", "vectorize"),
        ("wrapping", "qbe", "unguard strength"),
        ("decay", "c", "carry"),
        ("counted", "c", "count vectorize"),
        ("leaky", "qbe", "branchless"),
        ("horner", "c", "flatten vectorize"),
        ("window", "qbe", "unguard jam strength unroll"),
        ("tally", "c", "unroll"),
        ("near", "c", "flatten unguard"),
        ("tiered", "c", "fuse vectorize"),
        ("tiered", "direct", "fuse vectorize"),
        ("leaky", "direct", "vectorize strength branchless"),
        ("sorting", "direct", "cold-guards"),
        ("window", "direct", "unguard jam strength unroll"),
    ],
)
def test_a_pass_fires_on_what_it_is_for(name, backend, passes):
    assert set(passes.split()) <= changes(name, backend).keys()


@pytest.mark.parametrize("name", ["decay", "positives"])
def test_a_loop_that_carries_a_float_is_not_vectorized(name):
    assert "vectorize" not in changes(name, "c")


def operations(module):
    return Counter(op.name for function in module.functions.values() for op in walk(function.body))


def test_a_guard_goes_only_where_a_branch_has_settled_it():
    # What is left is that of `out[j]` after the loop.
    assert operations(changes("sorting", "qbe")["unguard"])["select"] == 1


def test_what_a_test_shows_of_a_sign_holds_only_where_it_has_passed(compiled):
    tests = [f"i {comparison} {bound}" for comparison in ("<", "<=", ">", ">=", "==", "!=") for bound in (-1, 0, 1)]
    tests += ["i >= 0 and i != 0", "i < 0 or i == 0", "not 0 < i", "0 <= j < i", "j < i", "j > 0 or i > 0"]
    tests += ["i > 0 and a[j] > 8", "i < 0 or a[j] > 8", "i - 1 >= 0", "0 <= j <= i", "j >= 0 and not i < j"]
    use = "a[i] + 16 * a[i - 1] + 256 * (i // 3) + 4096 * ((i - 1) % 3) + 16384 * ((i - j - 1) // 3)"
    forms = ["if {0}:\n        return {1}\n    return -({1})", "return ({1} if {0} else -({1})) + a[i]"]
    bodies = [form.format(test, use) for test in tests for form in forms]
    text = "".join(f"def f{n}(a: Array[i64], i: i64, j: i64) -> i64:\n    {body}\n" for n, body in enumerate(bodies))
    library, plain, memory = compiled(text, "qbe"), {}, np.arange(16)
    exec(f"from __future__ import annotations\n{text}", plain)
    for number, i, j in product(range(len(bodies)), range(-3, 4), range(-2, 3)):
        arguments = memory[6:12], i, j
        assert library[f"f{number}"](*arguments) == plain[f"f{number}"](*arguments), (bodies[number], i, j)


def test_a_float_floor_division_stays_under_its_branch():
    assert "branchless" not in changes("seldom", "c")


def test_a_loop_with_many_loads_of_moving_addresses_gets_no_barriers():
    text = f"@guvectorize([], '(n)->(n)')\n{OVER.format('f')}    for i in range(len(a) - 40):\n"
    module = driver.analyze_text(f"{HEAD}{text}        out[i] = {' + '.join(f'a[i + {k}]' for k in range(40))}")
    assert not operations(driver.lower(module, Options("qbe", architecture="amd64")))["alloc"]


def test_an_unrolled_stencil_multiplies_no_index():
    function = changes("smooth", "qbe")["late-dce"].functions["kernel.smooth[1,1]"]
    unrolled = next(op for op in function.body.ops if op.name == "loop")
    found = Counter((op.name, op.args[0].type.name) for op in walk(unrolled.regions[0]) if op.args)
    assert (found["store", "ptr"], found["mul", "i64"], found["div", "f64"]) == (4, 0, 0)


@pytest.fixture(scope="module")
def built():
    module = driver.analyze_text(HEAD + "\n".join(SOURCES.values()))
    settings = {name: Options(name, check_allocation=True) for name in ("c", "qbe", "direct")}
    settings["plain"] = Options("qbe", passes_off=frozenset([ALL]))
    return {name: driver.load_module(module, options) for name, options in settings.items()}


@pytest.mark.parametrize("name", LOOPS)
def test_every_length_stride_and_overlap_gives_the_unoptimized_bits(built, name):
    values = np.random.default_rng(1).standard_normal(200)
    values[[5, 11, 12, 30]] = -0.0, 0.0, np.inf, 1.0
    layouts = [(1, 100), (1, 0), (1, 1), (1, -1), (1, 7), (2, 100), (2, 1), (-1, 100), (-1, 2)]
    for length, (step, shift) in product([1, 2, 3, 4, 5, 7, 8, 9, 10, 17, 19, 35], layouts):
        results = set()
        for library in built.values():
            memory = values.copy()
            library[name](*(memory[start:][: abs(step) * length][::step] for start in (3, 3 + shift)))
            results.add(np.where(np.isnan(memory), np.nan, memory).tobytes())
        assert len(results) == 1, (length, step, shift)


@pytest.mark.parametrize("name", EXPRESSIONS)
def test_a_cheaper_operation_gives_the_unoptimized_bits_at_every_edge(built, name):
    dtype = np.dtype(f"{EXPRESSIONS[name][0][0]}{int(EXPRESSIONS[name][0][1:]) // 8}")
    nears = (-1, -0.5, 0, 0.5, 1) if dtype.kind == "f" else (-1, 0, 1)
    powers = (0, 7, 8, 31, 32, 50, 51, 52, 53, 54, 63, 64)
    edges = [sign * (2**power + near) for power in powers for sign in (1, -1) for near in nears]
    if dtype.kind == "f":
        edges = np.array([*edges, np.nan, np.inf, -np.inf, -0.0], dtype)
    else:
        edges = np.array([wrapped(each) for each in edges]).astype(dtype)
    assert len({library[name](edges[:, None], edges).tobytes() for library in built.values()}) == 1


def wrapped(number):
    return (number + 2**63) % 2**64 - 2**63


@pytest.mark.parametrize("backend", ["c", "qbe", "direct"])
def test_division_by_a_constant_floors_at_every_edge(built, backend):
    for number, divisor in enumerate(DIVISORS):
        centres = [0, 2**31, 2**32, 2**63, *(limit // divisor * divisor for limit in (2**31, 2**32, 2**63))]
        edges = [wrapped(sign * centre + near) for centre in centres for sign in (1, -1) for near in range(-2, 3)]
        expected = [wrapped(a // divisor * 3 + a % divisor) for a in edges]
        assert built[backend][f"by{number}"](np.array(edges)).tolist() == expected


def test_a_reciprocal_is_exact_over_its_whole_range():
    dividends = np.arange(1 << 12)
    for divisor in range(3, 300):
        factor, shift = reciprocal(divisor, int(dividends[-1]))
        assert (dividends * factor >> shift == dividends // divisor).all()


@pytest.mark.parametrize("backend", ["c", "qbe", "direct"])
def test_a_fused_kernel_takes_each_way_out(built, backend):
    x, y = np.array(list(product(range(-3, 4), repeat=2))).T.copy()
    expected = np.where((x < 0) & (y < 0), x - y, np.where(y % 2 == 0, abs(x) * 3 + 1, abs(x) // 2))
    assert (built[backend]["tiered"](x, y) == expected).all()


@pytest.mark.parametrize("flags", [(), ("-O3",)])
def test_a_vector_of_small_negatives_rounds_to_plus_zero(compiled, flags):
    library = compiled("@vectorize\ndef f(x: f64) -> f64:\n    return round(x)", cflags=flags)
    assert library.f(np.full(35, -0.3)).tobytes() == bytes(35 * 8)


def test_the_assembly_is_what_qbe_wrote(tmp_path):
    options, backend = Options("qbe"), get_backend("qbe")
    source = HEAD + "def f(a: i64, x: f64) -> f64:\n    return a // 7 + max(abs(x), 2.0)\n"
    (tmp_path / "k.ssa").write_text(backend.emit_kernels(driver.lower(driver.analyze_text(source), options), options))
    plain = subprocess.run([*options.tools.qbe, "k.ssa"], cwd=tmp_path, check=True, capture_output=True).stdout
    assert (tmp_path / backend.compile_object("k.ssa", tmp_path, options)).read_bytes() == plain


MAIN = """\
#include "kernels.h"
int main(void) {
    double in[40], out[40] = {0};
    int64_t length = 40, stride = 8;
    for (int i = 0; i < 40; i++) in[i] = 4 * i;
    pp_smooth(&(__pp_array){in, 1, &length, &stride, 0}, &(__pp_array){out, 1, &length, &stride, 0});
    for (int i = 1; i < 39; i++) if (out[i] != 9 * i) return 1;
    return 0;
}
"""


@pytest.mark.skipif(platform.machine() != "x86_64", reason="only x86-64 has more than one set of vector instructions")
@pytest.mark.parametrize(("backend", "flags"), [("c", ()), ("c", ("-UPOSTC_AVX512",)), ("direct", ())])
def test_a_vectorized_library_runs_on_an_older_cpu(tmp_path, written, backend, flags):
    source = written({"kernels.py": HEAD + SOURCES["smooth"], "main.c": MAIN})
    library = build(source, tmp_path, backend=backend, emit_header=True, cflags=flags)
    subprocess.run([*Options().tools.cc, "main.c", str(library), "-o", "main"], cwd=tmp_path, check=True)
    for cpu in ("qemu64", "Nehalem", "Haswell"):
        assert subprocess.run(["qemu-x86_64", "-cpu", cpu, "./main"], cwd=tmp_path, capture_output=True).returncode == 0
