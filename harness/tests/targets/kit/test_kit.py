"""The public kit, with CPython and NumPy standing in for a compiler."""

import ast
import importlib.util
import re
from pathlib import Path

import numpy as np
import pytest
from samebits.harness.errors import BadInput
from samebits.harness.targets import kit
from samebits.harness.targets.base import Unsupported
from samebits.harness.targets.foreign import cython, warp
from samebits.harness.targets.kit import Idiom, built_together, imported, launched, looped, print_kernel, source_file
from samebits.harness.targets.kit.calls import execute
from samebits.oracles.reader import read_text

API = Path(__file__).parents[4] / "docs/reference/api.md"
HEAD = "from postpyc import guvectorize, vectorize\nfrom postyp import *\n"
SUMS = """
@guvectorize("(n),()->(n),()")
def f(a: Array[int], b: int, out: Array[int], total: Array[int]) -> None:
    total[0] = 0
    for i in range(len(a)):
        out[i] = a[-1 - i] + b
        total[0] += a[i]
"""
OUTER_LOOP = "{definition}\n\n\ndef launch({outer_params}):\n    for i in range(len(a0)):\n        {outer_call}"


def printed(source, idiom):
    return print_kernel(read_text(HEAD + source).program, "f", idiom)


@pytest.mark.parametrize("adapter", [cython, warp], ids=["cython", "warp"])
def test_an_adapter_is_one_short_file_of_public_names(adapter):
    rows = dict(re.findall(r"^\| `(samebits\.[\w.]+)` \|([^|]*)", API.read_text(), re.M))
    text = Path(adapter.__file__).read_text()
    imports = [node for node in ast.walk(ast.parse(text)) if isinstance(node, ast.ImportFrom) and node.level]
    assert imports and "samebits" not in text and len(text.splitlines()) <= 155
    for node in imports:
        module = importlib.util.resolve_name("." * node.level + node.module, adapter.__package__)
        for name in (alias.name for alias in node.names):
            assert f"{module}.{name}" in rows or f"`{name}`" in rows.get(module, ""), f"{module}.{name}"


def test_every_name_of_the_kit_is_listed():
    (row,) = re.findall(r"^\| `samebits\.harness\.targets\.kit` \|([^|]*)", API.read_text(), re.M)
    assert sorted(re.findall(r"`(\w+)`", row)) == sorted(kit.__all__)


def test_a_table_prints_a_syntax_that_is_not_pythons():
    idiom = Idiom(
        imports="# a directive\ncimport stdint",
        types={"*": "{name}_t", "float64": "double"},
        casts={"*": "(<{type}>({value}))"},
        functions={"*": "c_{name}"},
        header="cdef {returns} {name}({params}):",
        param="{type} {name}",
        local="cdef {type} {name}",
        constant="cdef {type} {name} = {value}",
        keeps_type=lambda name, dtype: dtype.size == 8,
    )
    source = "import math\nK: Int8 = 3\ndef f(a: Array[Int8]) -> float:\n    b = a[0] + K\n    return math.sin(b)\n"
    assert printed(source, idiom).splitlines() == [
        "# a directive",
        "cimport stdint",
        "",
        "cdef int8_t K = (<int8_t>(3))",
        "",
        "",
        "cdef double kernel(int8_t[:] a):",
        "    cdef int8_t b",
        "    b = (<int8_t>(a[0] + K))",
        "    return c_sin((<double>(b)))",
    ]


@pytest.mark.parametrize(
    ("fields", "complaint"),
    [
        ({"types": {"float46": "double"}}, "no row 'float46' .did you mean 'float64'"),
        ({"casts": {"*": "{typ}({value})"}}, "no placeholder 'typ'"),
        ({"casts": "{type}({value})"}, "must be a dict"),
        ({"entries": {"plain": "@jit({'a': 1})"}}, "no placeholder"),
        ({"header": "def {name"}, "'header' is not a template"),
        ({"counts": "int"}, "no type 'int'"),
    ],
)
def test_a_mistake_in_a_table_is_named(fields, complaint):
    with pytest.raises(BadInput, match=complaint):
        Idiom(**fields)


@pytest.mark.parametrize(
    ("bound", "fits"),
    [
        ("len(x) - 1", True),
        ("a % 8 * 3", True),
        ("n", True),
        ("UInt8(a)", True),
        ("a", False),
        ("min(a, 3)", False),
        ("UInt32(Int8(a))", False),
        ("grown", False),
        ("len(x) * len(x)", False),
    ],
)
def test_a_range_of_32_bits_is_given_only_what_fits(bound, fits):
    source = "def f(x: Array[int], a: int) -> None:\n    n = a & 7\n    grown = 1\n    grown *= a\n"
    source += f"    for i in range({bound}):\n        x[0] = i\n"
    if fits:
        assert "i = wp.int64(t1)" in printed(source, warp.IDIOM)
    else:
        with pytest.raises(Unsupported, match="may not fit in Int32"):
            printed(source, warp.IDIOM)


@pytest.mark.parametrize(("caller", "export"), [(looped, "kernel"), (launched, "launch")])
def test_a_caller_broadcasts_keeps_strides_and_copies_an_input_that_is_overwritten(caller, export):
    def compiled(*arrays):
        strides.append(arrays[0].strides[-1])
        execute(printed(SUMS, Idiom(entries={"*": OUTER_LOOP})))[export](*arrays)

    function, strides = read_text(HEAD + SUMS).program.function("f"), []
    kernel = execute(caller(function), np=np, compiled=compiled)["kernel"]
    a, out, total = np.arange(12).reshape(2, 6)[:, ::-2], np.zeros((3, 2), int).T, np.zeros(2, int)
    kernel(a, np.array(10), out, total)
    assert (out.tolist(), total.tolist(), strides[0]) == ([[11, 13, 15], [17, 19, 21]], [9, 27], -16)
    kernel(out, np.array([1, 2]), out, total)
    assert (out.tolist(), total.tolist()) == ([[16, 14, 12], [23, 21, 19]], [39, 57])


def test_a_plain_function_is_launched_once_on_its_own_arrays():
    source = "def f(a: Array[Int8], *, b: Int8) -> Int8:\n    a[1] += b\n    return a[0]\n"
    launch = execute(printed(source, Idiom(entries={"*": OUTER_LOOP})))["launch"]
    kernel = execute(launched(read_text(HEAD + source).program.function("f")), np=np, compiled=launch)["kernel"]
    a = np.array([1, 2, 3], np.int8)
    assert (repr(kernel(a[::-2], b=np.int8(4))), a.tolist()) == ("np.int8(3)", [5, 2, 3])


def test_texts_that_are_built_together_keep_their_own_names_and_errors():
    def build(text):
        built.append(text)
        return imported(source_file(text))

    good = "import math\nK = {}\ndef floor(a):\n    return math.floor(a) + K\ndef kernel(a):\n    return floor(a)\n"
    built, texts = [], [good.format(number) for number in range(4)]
    assert ([kernel(0.5) for kernel in built_together(build, texts)], len(built)) == ([0, 1, 2, 3], 1)
    first, broken, *rest = built_together(build, [texts[0], good.format("1 / 0"), *texts[2:]])
    assert isinstance(broken, ZeroDivisionError) and [kernel(1.5) for kernel in (first, *rest)] == [1, 3, 4]
