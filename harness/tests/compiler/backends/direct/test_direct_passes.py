"""The passes that only `direct` has fire on what they are for, and keep the bits of the build with no passes."""

from itertools import product

import numpy as np
import pytest
from samebits.compiler import driver
from samebits.compiler.ir.nodes import walk
from samebits.compiler.options import ALL, Options

INTEGERS = ("i8", "u8", "i16", "u16", "i32", "u32", "i64", "u64")
SIGNED = INTEGERS[::2]
CLEARING = "n = 5\nwhile {test}:\n    a {update}\n    n += {step}\nreturn n * 1000 + i64(a) % 1000"


def elementwise(source, result, body):
    lines = "".join(f"    {line}\n" for line in body.splitlines())
    return f"@vectorize\ndef NAME(a: {source}, b: {source}) -> {result}:\n{lines}"


def clearing(source, test="a != 0", update="&= a - 1", step=1):
    return elementwise(source, "i64", CLEARING.format(test=test, update=update, step=step))


def recursive(body, result="i64"):
    helper = f"def _NAME(n: i64, b: i64) -> {result}:\n    if n <= 0:\n        return b\n    {body}\n"
    return helper + elementwise("i64", result, "return _NAME(a % 7, b)")


def divisible(source):
    divisors = [each for each in (3, 6, 100, 641, 2**31 + 2, 3 * 2**40) if each < 2 ** (int(source[1:]) - 1)]
    tests = [f"{1 << bit} * (a % {source}({each}) {'=!'[bit % 2]}= 0)" for bit, each in enumerate(divisors)]
    return elementwise(source, "i64", f"return {' + '.join(tests)}")


# Each kernel, a pass, and whether that is to change it.
KERNELS = [
    *((divisible(each), "idioms", True) for each in INTEGERS),
    *((clearing(each), "idioms", True) for each in ("i8", "u32", "i64", "u64")),
    (clearing("i32", test="a > 0"), "idioms", True),
    (clearing("u64", test="a > 1"), "idioms", False),
    (clearing("u64", test="u32(a) != 0"), "idioms", False),
    (clearing("u64", update="&= u64(u32(a - 1))"), "idioms", False),
    (clearing("u32", step=2), "idioms", False),
    (elementwise("u64", "f32", "return f32(a >> 1)"), "idioms", True),
    (elementwise("u64", "f32", "return f32(a | 1)"), "idioms", False),
    *((elementwise(each, "bool", "return a == -2 or a == 1 or a == 0 or a == 61"), "members", True) for each in SIGNED),
    (elementwise("u64", "bool", "return a == 255 or a == 256 or a == 200 or a == 1 or b == 2"), "members", True),
    (elementwise("i64", "bool", "return a == -63 or a == 1 or a == 0"), "members", False),
    (elementwise("i64", "bool", "return a == 1 or b == 2 or a == 0"), "members", False),
    (recursive("return _NAME(n - 1, b * 3 + n)"), "tails", True),
    (recursive("return _NAME(n - 1, b + 1) * (b - n)"), "tails", True),
    (recursive("return _NAME(n - 1, b) + _NAME(n - 2, b ^ n)"), "tails", True),
    (recursive("return n + _NAME(n - 1, b) if b & n else 3 * _NAME(n - 2, b + 1)"), "tails", True),
    (recursive("return n - _NAME(n - 1, b)"), "tails", False),
    (recursive("r = _NAME(n - 1, b)\n    return r + (r >> 3)"), "tails", False),
    (recursive("return 0.1 * n + _NAME(n - 1, b)", "f64"), "tails", False),
    (elementwise("u8", "u8", "return u8(min((77 * a + 150 * b) >> 7, 255))"), "narrow", True),
    (elementwise("u32", "u32", "return u32((a + 0) >> 3) + u32(b * 5 + 4000000000)"), "narrow", True),
    (elementwise("i32", "i32", "return i32((a + 0) >> 3) if a + 0 < b else i32(b * 3 << 31)"), "narrow", True),
    (elementwise("i32", "i32", "return i32((a * 3) >> 4) if a + 1 < b else i32((b + 0) >> 32)"), "narrow", False),
    (elementwise("u16", "f32", "return f32(a * 65537) + f32(b * 3 - 70000)"), "narrow", True),
    (elementwise("i16", "i16", "return (a * b + a) ^ b"), "narrow", True),
    (elementwise("i16", "i16", "return (a * b) // i16(4) if a + b < 0 else a"), "vectorize", True),
    (
        elementwise("u32", "u32", "return (a << 5 | a >> 27) ^ (a << 5 | b >> 27) ^ (b >> 26 | b << 5)"),
        "vectorize",
        True,
    ),
    *((elementwise("f64", each, f"return {each}(a)"), "arithmetic", True) for each in ("i8", "i32", "i64", "u64")),
    (elementwise("f64", "f64", "for k in range(40):\n    a = a * 0.5 + k if a < b else b - a\nreturn a"), "jam", True),
    (
        elementwise("u32", "u32", "on = a < b\nfor _ in range(70):\n    on = on != (a > b)\n    a += b\nreturn a + on"),
        "vectorize",
        True,
    ),
    (elementwise("u8", "u8", "for _ in range(b):\n    a = a * a + b\nreturn a"), "vectorize", False),
]
HEAD = "from postyp import *\nfrom postpyc import guvectorize, vectorize\n"
MATMUL = """
@guvectorize([], "(m,k),(k,n)->(m,n)")
def matmul(a: Array[f64], b: Array[f64], out: Array[f64]) -> None:
    for i in range(len(a)):
        for j in range(len(b[0])):
            out[i][j] = 0.0
            for k in range(len(b)):
                out[i][j] += a[i][k] * b[k - 1][j]
"""
# What indexes `a`, and whether it can be shown never to be negative.
INDICES = {
    "j = 0\n    while j < n:\n        s += a[j]\n        j += 2": True,
    "j = 0\n    for i in range(n):\n        s += a[j]\n        if s > 9:\n            j = i": True,
    "for i in range(n):\n        s += a[max(0, i - 2)]": True,
    "for i in range(n):\n        s += a[min(0, i - 2)]": False,
    "j = -1\n    while j < n:\n        s += a[j]\n        j += 2": False,
    "j = 0\n    for i in range(n):\n        s += a[j]\n        if s > 9:\n            j = i - n": False,
    "j = k = 0\n    for i in range(n):\n        s += a[j]\n        j = k\n        k -= 1": False,
    "j = 1\n    for i in range(n):\n        s += a[j]\n        if i == 2:\n            j = -2\n            break\n"
    "    s += a[j]": False,
}
INDEXING = [f"def NAME(a: Array[i64], n: i64) -> i64:\n    s = 0\n    {each}\n    return s\n" for each in INDICES]


def stages(text):
    """The module that each pass gives, and the names of those that changed it."""
    modules = {"": driver.analyze_text(HEAD + text)}
    driver.lower(modules[""], Options("direct", verify=True), lambda name, module, _: modules.update({name: module}))
    pairs = zip(list(modules.items())[1:], modules.values(), strict=False)
    changed = {name for (name, module), before in pairs if module is not before}
    has_version = any(function.vector for function in modules["vectorize"].functions.values())
    return modules, changed if has_version else changed - {"vectorize"}


@pytest.fixture(scope="module")
def built():
    texts = [*(text for text, _, _ in KERNELS), *INDEXING]
    module = driver.analyze_text(HEAD + MATMUL + "".join(t.replace("NAME", f"k{n}") for n, t in enumerate(texts)))
    settings = Options("direct", check_allocation=True), Options("direct", passes_off=frozenset([ALL]))
    return [driver.load_module(module, options) for options in settings]


def operands(dtype):
    powers = [sign * 2**power for power in (0, 7, 8, 15, 16, 31, 32, 52, 63, 64) for sign in (1, -1)]
    if dtype.kind == "f":
        near = [each + offset for each in powers for offset in (-1, -0.5, 0, 0.5)]
        return np.array([*near, *np.nextafter(np.array(powers, dtype), 0), np.nan, np.inf, -np.inf, -0.0], dtype)
    multiples = [int(each / divisor) * divisor for each in powers for divisor in (3, 100, 641, 2**31 + 2, 3 * 2**40)]
    extremes = [(limit // divisor + step) * divisor for limit in powers for divisor in (3, 25) for step in (0, 1)]
    numbers = {(each + offset) % 2**64 for each in (*powers, *multiples, *extremes) for offset in (-1, 0, 1)}
    return np.unique(np.array(sorted(numbers), np.uint64).astype(dtype))


@pytest.mark.parametrize("number", range(len(KERNELS)))
def test_a_pass_fires_only_where_it_may_and_keeps_the_bits(built, number):
    text, name, fires = KERNELS[number]
    assert (name in stages(text)[1]) == fires, text
    values = operands(np.dtype(built[0][f"k{number}"].types[0][0]))
    a, b = (each.ravel() for each in np.meshgrid(values, values[:: len(values) // 20]))
    for step in (1, 3):  # in vectors, and one at a time
        results = [library[f"k{number}"](a[::step], b[::step]) for library in built]
        assert np.array_equal(*results, equal_nan=True), text


@pytest.mark.parametrize("number", range(len(INDICES)))
def test_an_index_loses_its_guard_only_if_it_is_never_negative(built, number):
    functions = stages(INDEXING[number])[0]["cold-guards"].functions.values()
    tests = [
        op for each in functions for op in walk(each.body) if op.name == "lt" and op.args[1] == (op.args[1].type, 0)
    ]
    assert (not tests) == list(INDICES.values())[number]
    array = (2 ** np.arange(24))[8:16]
    assert len({library[f"k{len(KERNELS) + number}"](array, 7) for library in built}) == 1


def test_short_and_long_cores_give_the_same_bits(built):
    assert "short" in stages(MATMUL)[1]
    random = np.random.default_rng(0)
    for m, k, n in product((1, 7, 8), (1, 3, 9), (0, 4, 17)):
        a, b = random.standard_normal((3, m, k)), random.standard_normal((3, k, n))
        assert len({library.matmul(a, b).tobytes() for library in built}) == 1
