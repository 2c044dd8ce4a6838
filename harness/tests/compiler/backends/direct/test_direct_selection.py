"""What x86-64 selection folds and refuses, and a library that needs no tool."""

import platform
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from samebits.compiler import driver
from samebits.compiler.backends import get_backend
from samebits.compiler.backends.direct.x86.machine import SELECTION
from samebits.compiler.ir.operations import MACHINE, MACHINE_TYPES, NATIVE, OPTIONAL
from samebits.compiler.ir.types import F64, I64
from samebits.compiler.options import Options
from samebits.corpus import ROOT

X86 = Options("direct", math="libm", architecture="amd64", check_allocation=True)
runs_here = pytest.mark.skipif(platform.machine() not in ("x86_64", "aarch64"), reason="no code for this machine")


@pytest.fixture
def dumped(analyzed):
    return lambda text, stage: get_backend("direct").dump(stage, driver.lower(analyzed(text), X86), X86)


@pytest.fixture
def mnemonics(dumped):
    def of_first_function(parameters, result, expression):
        text = dumped(f"def f({parameters}) -> {result}:\n    return {expression}", "select").split("\nfunction")[0]
        return [
            each for each in re.findall(r"^ +\d+ {5}(?:.* = )?(\w+)", text, re.M) if each not in ("entry", "return")
        ]

    return of_first_function


@pytest.mark.parametrize(
    ("parameters", "result", "expression", "expected"),
    [
        ("a: i64, b: i64", "i64", "a + b * 8", ["lea"]),
        ("a: i64", "i64", "a * 5", ["lea"]),
        ("a: i64", "i64", "(a + 2147483647) ^ -2147483648", ["add", "xor"]),
        ("a: i64, b: i64", "i64", "a if a < b else b", ["cmp", "cmovl"]),
        ("a: i64", "i64", "a if a & 4 == 0 else -a", ["neg", "test", "cmove"]),
        ("a: u64", "u64", "a // 10", ["mul", "shr"]),
        ("a: f64, b: f64", "f64", "min(a, b)", ["minsd"]),
        ("a: f64, b: f64, c: f64", "f64", "a * b + c", ["mulsd", "addsd"]),
        ("a: Array[f64], b: f64", "f64", "b * a[0] + 1.5", ["mulsd", "addsd"]),
    ],
)
def test_operands_are_folded(mnemonics, parameters, result, expression, expected):
    assert [re.sub(r"cmov\w+", "cmov", each) for each in mnemonics(parameters, result, expression)] == [
        re.sub(r"cmov\w+", "cmov", each) for each in expected
    ]


def test_a_branch_tests_the_flags_of_its_comparison(dumped):
    text = dumped("def f(n: i64) -> i64:\n    while n > 9 and n != 77:\n        n -= 7\n    return n", "select")
    assert re.findall(r"(cmp|test|set\w+|if) ", text) == ["cmp", "if", "cmp", "if"]


def test_every_legal_operation_has_a_row():
    opcodes = {key[0].partition(".")[0] for key in SELECTION}
    with_types = {name for name, row in (MACHINE | OPTIONAL | NATIVE).items() if row.signatures}
    assert with_types - opcodes == {"opaque", "libm", "lookup", "alloc"}
    for name in with_types & opcodes - {"convert", "bitcast", "narrow", "load"}:
        legal = [each for each in (MACHINE | OPTIONAL | NATIVE)[name].signatures if MACHINE_TYPES.issuperset(each)]
        assert all((name, each[0]) in SELECTION or (name, each[-1]) in SELECTION for each in legal), name


def test_a_missing_row_or_a_wrong_arity_raises(mnemonics, monkeypatch):
    monkeypatch.delitem(SELECTION, ("sub", I64))
    with pytest.raises(NotImplementedError, match="no instruction is selected for sub on i64"):
        mnemonics("a: i64, b: i64", "i64", "a - b")
    monkeypatch.setitem(SELECTION, ("sub", F64), SELECTION["neg", F64])
    with pytest.raises(NotImplementedError, match="the row for sub on f64 does not take 2 operands"):
        mnemonics("a: f64, b: f64", "f64", "a - b")


def test_intervals_and_allocation_have_dumps(dumped):
    text = "def f(a: i64, b: i64) -> i64:\n    return a - b"
    assert "g0: 1..2, uses [2], hint rax\ng1: 1..2, uses [2]\n" in dumped(text, "intervals")
    assert "g2:rdi = sub r64,rm64 (g2, g1) <- g0:rdi, g1:rsi\n    move rax <- rdi\n" in dumped(text, "allocate")


@runs_here
def test_a_load_is_not_moved_past_a_store(compiled):
    text = "def f(a: Array[i64], b: Array[i64], k: i64) -> i64:\n    old = a[0]\n    b[0] = 9\n    return k + old"
    array = np.array([5])
    assert compiled(text, "direct").f(array, array, 100) == 105


@runs_here
@pytest.mark.parametrize("passes_off", [(), ("arithmetic",)])
def test_division_by_a_constant_is_exact(compiled, passes_off):
    divisors = (3, 7, 10, 641, 1000003, 2**32 + 1, 2**63 - 1, 2**63 + 1, 2**64 - 1)
    text = "".join(f"@vectorize\ndef by{each}(a: u64) -> u64:\n    return a // {each}\n" for each in divisors)
    library = compiled(text, "direct", passes_off=frozenset(passes_off))
    for divisor in divisors:
        multiples = (divisor, (2**63 // divisor) * divisor, (2**64 - 1) // divisor * divisor, 2**64 - 1)
        values = [(each + step) % 2**64 for each in multiples for step in (-1, 0, 1)]
        assert library[f"by{divisor}"](np.array(values, np.uint64)).tolist() == [each // divisor for each in values]


@runs_here
def test_unfolded_recursion_gives_the_same_results(compiled, analyzed):
    text = "def fib(n: i64) -> i64:\n    if n < 2:\n        return n\n    return fib(n - 1) + fib(n - 2)"
    (function,) = driver.lower(analyzed(text), X86).functions.values()
    assert str(function.body).count("'loop'") == 8  # one call is a loop, and the other is inlined seven deep
    assert list(map(compiled(text, "direct").fib, range(12))) == [0, 1, 1, 2, 3, 5, 8, 13, 21, 34, 55, 89]


SCRIPT = """
import sys
import numpy as np
from samebits.compiler import load

started = []
sys.addaudithook(lambda event, _: event in ("subprocess.Popen", "os.exec", "os.posix_spawn") and started.append(event))
kernels = load(sys.argv[1], backend="direct", check_allocation=True)
assert type(kernels.dot) is np.ufunc and not started
assert not [line for line in open("/proc/self/maps") if "wx" in line.split()[1]]
print(kernels.dot(np.ones((2, 3)), np.arange(3.0)))
"""


@runs_here
def test_it_loads_with_no_tool_and_no_memory_is_writable_and_executable(monkeypatch):
    monkeypatch.setenv("PATH", "")
    monkeypatch.setenv("CC", "/nowhere/cc")
    example = Path(ROOT).parent / "examples" / "kernels.py"
    done = subprocess.run([sys.executable, "-c", SCRIPT, example], capture_output=True, text=True)
    assert (done.stdout, done.stderr) == ("[3. 3.]\n", "")
