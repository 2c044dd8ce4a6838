"""The printer that the adapters share. No compiler is run here."""

import re
from contextlib import nullcontext
from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest
from samebits.generators import generate
from samebits.harness.targets.base import Unsupported
from samebits.harness.targets.foreign import numba, numba_vulkan, pythran, warp
from samebits.harness.targets.foreign.pythran_build import suspected
from samebits.harness.targets.kit import Idiom, calls
from samebits.harness.targets.kit.module import write_module
from samebits.oracles.case import Result
from samebits.oracles.compare import compare
from samebits.oracles.cpython import Oracle
from samebits.oracles.cpython.mathmodes import LibmMath
from samebits.oracles.cpython.operations import Operation
from samebits.oracles.cpython.runtime import Unpromised
from samebits.oracles.dtypes import DType
from samebits.oracles.reader import read_text

HEAD = "import math\nfrom postpyc import *\nfrom postyp import Array, Bool, Float32, Int8, Int32, UInt32, UInt64\n"
UNDECORATED = {"imports": "", "helper": "{definition}", "entries": {}}


def module_of(source, idiom=numba.IDIOM):
    unit = read_text(HEAD.replace("*", "guvectorize, vectorize") + source)
    return write_module(unit.program, unit.exports["f"], idiom)


def body(source, idiom=numba.IDIOM):
    return "; ".join(line.strip() for line in module_of(source, idiom).entry.splitlines()[1:])


@pytest.mark.parametrize(
    ("params", "returns", "statements", "printed"),
    [
        ("a: int, b: int", "int", "return a // b % 3 << b", "return a // b % 3 << b"),
        ("a: Int8, b: Int8", "Int8", "return a * b // a", "return np.int8(np.int8(a * b) // a)"),
        ("a: Int32, b: UInt64", "Bool", "return a < b", "return a < b"),
        ("a: Float32", "float", "return a * 2 + 0.1", "return np.float64(a * np.float32(2.0)) + 0.1"),
        ("a: UInt64", "int", "return round(a)", "return np.int64(round(np.int64(a)))"),
        ("a: Bool", "int", "return ~a", "return ~np.int64(a)"),
        ("a: int", "Int8", "return Int8(300)", "return np.int8(44)"),
        ("a: int", "int", "return a + (1 << 70)", "return a + (np.int64(1) << 70)"),
        ("a: int, b: int", "int", "a %= b; return a", "a %= b; return a"),
        ("a: Int8, b: int", "Int8", "a += b; return a", "a = np.int8(np.int64(a) + b); return a"),
        ("a: int, b: float", "Bool", "return 0 < a < b", "return 0 < a and np.float64(a) < b"),
        (
            "a: int, b: Int8",
            "int",
            "a = b = a + 1; return b",
            "t1 = a + 1; a = t1; b = np.int8(t1); return np.int64(b)",
        ),
        ("np: int, np_1: int", "int", "return np - np_1", "return np_2 - np_1"),
        ("a: Float32", "Float32", "return math.sin(a)", "return np.float32(math.sin(np.float64(a)))"),
    ],
)
def test_only_casts_are_added(params, returns, statements, printed):
    assert body(f"def f({params}) -> {returns}:\n    {statements}\n") == printed


def test_pythran_gets_no_literal_that_a_long_cannot_hold():
    source = "def f(a: UInt64, b: int) -> Bool:\n    return a == 18446744073709551614 or b == -9223372036854775808\n"
    assert body(source, pythran.IDIOM) == "return a == ~np.uint64(1) or b == -9223372036854775807 - 1"


def test_the_default_idiom_leaves_no_literal_or_cast_to_pythons_own_integers():
    source = "def f(a: float, b: UInt64, c: Bool) -> int:\n    t = 128\n    b <<= c\n    return int(a)\n"
    printed = "t = np.int64(128); b = np.uint64(b << np.uint64(c)); return np.int64(int(a))"
    assert body(source, Idiom()) == printed


def test_an_index_with_side_effects_is_evaluated_once():
    source = "def f(a: Array[Int8], i: int) -> None:\n    a[(i := i + 1)] += i\n"
    assert body(source) == "t1 = a; t2 = (i := i + 1); t1[t2] = np.int8(np.int64(t1[t2]) + i)"


def test_a_default_that_cannot_stay_is_passed():
    source = "def g(*, a: Int8 = 3, b: int, c: int = 2 * 4) -> int:\n    return c\ndef f() -> int:\n    return g(b=1)\n"
    assert body(source) == "return g(b=1, a=np.int8(3))"
    assert module_of(source).helpers[0].startswith("def g(a, b, c=8):")


def test_what_cannot_be_printed_is_unsupported():
    with pytest.raises(Unsupported, match="two types"):
        body("def f(a: int, b: float) -> Bool:\n    return 0 < (a := a + 1) < b\n")


@pytest.mark.parametrize(
    ("first", "second", "is_printed"),
    [
        ("return h(a)", "return g(a)", False),
        ("t = h(a); return 1", "return g(a)", False),
        ("return h(a)", "return a and g(a - 1)", False),
        ("return a and h(a)", "return g(a - 1)", True),
        ("return h(a) if a else 0", "return g(a - 1)", True),
        ("if a:\n        return h(a)\n    return 0", "return g(a - 1)", True),
        ("if a:\n        return h(a)\n    return h(1)", "return g(a - 1)", False),
        ("return h(a)", "return a", True),
    ],
)
def test_a_recursion_needs_a_base_case_where_it_is_entered(first, second, is_printed):
    bodies = {"g": first, "h": second, "f": "return g(a)"}
    source = "".join(f"def {name}(a: int) -> int:\n    {text}\n" for name, text in bodies.items())
    with nullcontext() if is_printed else pytest.raises(Unsupported, match="recursive"):
        assert body(source) == "return g(a)"


def run_in_numpy(module, given):
    function = module.function
    compiled = calls.execute(module.text())["kernel"]
    arguments, outputs = given.arrays()
    if function.kind == "plain":
        is_scalar = [isinstance(param.type, DType) for param in function.params]
        returned = compiled(*(a[()] if scalar else a for a, scalar in zip(arguments, is_scalar, strict=True)))
        arrays = [a for a, scalar in zip(arguments, is_scalar, strict=True) if not scalar]
        return [np.asarray(returned, function.returns.numpy_name), *arrays] if function.returns else arrays
    script = calls.looped(function)
    calls.execute(script, np=np, compiled=compiled)["kernel"](*arguments, *outputs)
    return outputs


EXPLICIT = SimpleNamespace(IDIOM=Idiom(explicit=True, counts="int32", literals=()), DIALECT=warp.DIALECT)


@pytest.mark.parametrize("tool", [numba, pythran, EXPLICIT], ids=["numba", "pythran", "explicit"])
def test_cpython_and_numpy_give_printed_kernels_the_meaning_of_the_oracle(tool):
    # NumPy's own functions and CPython's `hypot` are not libm's.
    others = ("math:cbrt:*", "math:log2:*", "math:hypot:*", "op:pow:Float*", "type:Complex*")
    # Nor does `math` round NumPy's scalars as it does Python's.
    others += ("math:trunc:*", "math:floor:*Int*", "math:ceil:*Int*")
    avoid = tool.DIALECT.steering | {frozenset([feature]) for feature in others}
    compared = 0
    for case in filter(None, (generate(5, index, avoid).case for index in range(80))):
        try:
            module = write_module(case.program, case.entry, replace(tool.IDIOM, **UNDECORATED))
            oracle = Oracle(case.program, case.entry, LibmMath(), gaps=tool.DIALECT.gaps)
        except (Unpromised, Unsupported):
            continue
        for given in case.inputs[:6]:
            verdict = oracle.run(given)
            if not verdict.judged or verdict.unpromised:
                continue
            try:
                with np.errstate(all="ignore"):
                    results = run_in_numpy(module, given)
            except (OverflowError, ValueError, ZeroDivisionError):  # Python raises where a kernel goes on.
                continue
            comparison = compare(verdict.results, [Result.of(result) for result in results])
            assert comparison.agrees, (module.text(), comparison.differences[0])
            compared += comparison.compared
    assert compared > 5000


class OnDevice(np.ndarray):
    def copy_to_host(self):
        return np.array(self)


@pytest.mark.parametrize(("tool", "strides"), [(numba_vulkan, (-16, 96)), (pythran, (64, 16))])
def test_a_strided_array_reaches_compiled_code_as_a_view(tool, strides):
    def compiled(a):
        seen.append(a.strides)
        a[0, 1] = -1

    target, seen = tool.target(None), []
    script = target.script(
        target.kernel(read_text(HEAD + "def f(a: Array[int]) -> None:\n    a[0, 1] = -1\n").program, "f")
    )
    device = SimpleNamespace(to_device=lambda array: array.view(OnDevice))
    calling = script[re.search("def (on_device|laid_out)", script).start() :]
    kernel = calls.execute(calling, np=np, nv=device, compiled=compiled)["kernel"]
    plain, strided = np.arange(6).reshape(3, 2), np.arange(6).reshape(2, 3).T[::-1]
    kernel(plain)
    kernel(strided)
    assert seen == [(16, 8), strides]
    assert (plain.tolist(), strided.tolist()) == ([[0, -1], [2, 3], [4, 5]], [[2, -1], [1, 4], [0, 3]])


@pytest.mark.parametrize(
    ("tool", "kernel", "promised", "open_"),
    [
        (numba, "def f(a: int, b: UInt64) -> Bool:\n    return a < b\n", (-1, 2**63), (2**62 - 1, 2**62)),
        (pythran, "def f(a: int, b: int) -> int:\n    return a ** b\n", (-1, 2**53), (-1, 2**53 + 1)),
    ],
)
def test_integers_that_a_compiler_takes_as_floats_are_judged_while_floats_hold_them(tool, kernel, promised, open_):
    types = tuple(param.type for param in module_of(kernel).function.params)
    op = Operation("**" if "**" in kernel else "<", types, module_of(kernel).function.returns)
    met = [any(gap.applies(op) and gap.holds(op, *pair) for gap in tool.DIALECT.gaps) for pair in (promised, open_)]
    assert met == [False, True]


def test_an_error_in_a_header_is_laid_at_the_module_that_led_there():
    log = (
        "In file included from m_0.cpp:62,\n"
        "                 from all.cc:1:\n"
        "pythonic/imod.hpp: In instantiation of 'imod':\n"
        "m_1.cpp:40:7:   required from here\n"
        "pythonic/imod.hpp:9:3: error: invalid operands\n"
        "m_0.cpp:3:1: note: candidate\n"
        "m_2.cpp:7:1: error: expected ')'\n"
    )
    assert suspected(log, ["m_0", "m_1", "m_2"]) == ["m_1", "m_2"]
