import platform

import numpy as np
import pytest
from samebits.harness.judge.ordinary.verdicts import FunctionTask, judge_function
from samebits.harness.targets import TargetSettings, make_targets
from samebits.harness.tests.judge.ordinary.editing import Editing
from samebits.oracles.ordinary.calls import Built, Call
from samebits.oracles.ordinary.subjects import Source, Subject
from samebits.oracles.ordinary.unspecified import noticing

A = np.arange(1.0, 5.0)


def verdict_of(runner, body, old="", new="", calls=((A,),)):
    text = f"import ctypes, os, random\nimport numpy as np\ncount = []\ndef kernel(a):\n    {body}\n"
    task = FunctionTask(Subject(Source.of_text(text), "kernel"), tuple(map(Call.of, calls)), len(calls))
    return judge_function(runner, task, [Editing(old=old, new=new)]).verdicts["editing"]


@pytest.mark.parametrize(
    ("body", "old", "new", "outcome", "detail"),
    [
        ("return {'x': (a, [1, 2])}", "", "", "agreed", ""),
        ("return {'x': (a, [1, 2])}", "2]", "3]", "wrong-value", "result['x'][1][1]: expected 2, got 3"),
        ("return list(range(40))", "40)", "39)", "wrong-value", "expected list of 40, got list of 39"),
        ("a[2] = 7", "7", "8", "wrong-value", "a[2]: expected 7.0, got 8.0"),
        ("return 0.0", "0.0", "-0.0", "wrong-value", "expected 0.0, got -0.0"),
        ("return 2**64", "2**64", "0", "wrong-value", "got 0"),
        ("return 2**53 + 1", "2**53 + 1", "2.0**53", "wrong-value", "expected 9007199254740993"),
        ("return np.float32(0.5)", "np.float32(0.5)", "0.5", "agreed", ""),
        ("return a.astype('i4')", "i4", "i8", "wrong-type", "got an array of int64"),
        ("return a[:]", "[:]", "[None]", "wrong-type", "(1, 4)"),
        ("return (1, 2)", "(1, 2)", "[1, 2]", "wrong-type", "list of 2"),
        ("return 1", "1", "1 // 0", "crash", "it raised ZeroDivisionError"),
        ("pass", "pass", "ctypes.memset(a.ctypes.data + 40, 0, 8)", "stray-write", "8 bytes past the end"),
        ("return 1 // 0", "", "", "unjudged", "the Python raises ZeroDivisionError"),
        ("return np.empty(3)", "", "", "unjudged", "never wrote"),
        ("return np.ndarray(3, 'i8').max() > 5", "> 5", "< 5", "unjudged", "never wrote"),
        ("return random.random() > 2", "", "", "unjudged", "not deterministic"),
        ("count.append(1); return len(count)", "", "", "unjudged", "not deterministic"),
        ("np.random.seed(3); return np.random.rand(2)", "", "", "agreed", ""),
        ("return (a * 0).argsort()", "t()", "t()[::-1]", "unjudged", "ties in `argsort`"),
        ("return np.argsort(a * 0, kind='mergesort')", "t')", "t')[::-1]", "wrong-value", "expected 0, got 3"),
        ("return np.partition(a, 1)", "1)", "1)[::-1]", "unjudged", "parts of `partition`"),
        ("return np.median(a)", "n(a)", "n(a) + 1", "wrong-value", "result"),
        ("return list(set(a))", "a))", "a))[::-1]", "unjudged", "the order of a set"),
        ("s = t = {1, 2}\n    t.add(3)\n    return s.pop()", "s.pop()", "2", "unjudged", "the order of a set"),
        ("s = t = {1, 2}\n    t.add(3)\n    return sorted(s)", "(3)", "(4)", "wrong-value", "expected 3, got 4"),
        ("return [*{x for x in a}]", "a}]", "a}][::-1]", "unjudged", "the order of a set"),
        ("yield from sorted({1, 2} | {3})", "3", "4", "wrong-value", "expected 3, got 4"),
        ("return hash('text')", "", "", "agreed", ""),
        ("for a[0] in (5, 6): yield a", "5", "7", "wrong-value", "result[0][0]: expected 5.0, got 7.0"),
        ("return object()", "", "", "unjudged", "cannot be compared"),
    ],
)
def test_the_verdict_on_one_call(runner, body, old, new, outcome, detail):
    verdict = verdict_of(runner, body, old, new)
    assert verdict.outcome == outcome
    assert detail in verdict.detail


@pytest.mark.parametrize(("fault", "outcome"), [("os.abort()", "crash"), ("any(iter(int, 1))", "hang")])
def test_a_death_of_the_target_costs_one_input(runner, fault, outcome):
    verdict = verdict_of(runner, "return a or 0", "or 0", f"or {fault}", [(1,), (0,), (2,)])
    assert (verdict.outcome, verdict.input_index, verdict.judged, verdict.failed) == (outcome, 1, 3, 1)


@pytest.mark.skipif(platform.libc_ver()[0] != "glibc", reason="it damages a cache of glibc's")
def test_damage_to_the_heap_is_blamed_on_the_function_that_did_it(runner):
    body = """c = ctypes.CDLL(None); c.malloc.restype = ctypes.c_void_p
    blocks = [ctypes.c_void_p(c.malloc(1000)) for _ in range(7)]
    [c.free(block) for block in blocks]; pass"""
    assert verdict_of(runner, body, "pass", "ctypes.memset(blocks[3], 1, 8)").outcome == "crash"


def test_an_overflow_on_an_input_of_our_own_is_no_evidence_against_rounding(runner):
    body, calls = "return a / 3 + np.isinf(a**2e6)", [(1 + np.arange(1, 9) * 1e-5,)]
    assert verdict_of(runner, body, "/ 3 + np.isinf(a**2e6)", "* (1 / 3)", calls).outcome == "rounding"


def test_a_crash_of_the_python_costs_one_input(runner):
    verdict = verdict_of(runner, "return a or os.abort()", calls=[(0,), (1,)])
    assert (verdict.outcome, verdict.judged, verdict.unjudged) == ("agreed", 1, {"the Python crashed": 1})


@pytest.mark.parametrize(
    ("value", "sign", "outcome"),
    [
        ("random.random() + np.random.rand() + np.random.default_rng().random()", "+", "agreed"),
        ("np.random.rand()", "-", "wrong-value"),
        ("os.getpid()", "+", "unjudged"),
    ],
)
def test_a_global_that_changes_with_each_import_is_no_fault(runner, tmp_path, value, sign, outcome):
    path = tmp_path / "tables.py"
    path.write_text(f"import os, random\nimport numpy as np\nW = {value}\ndef kernel(x):\n    return x + W\n")
    task = FunctionTask(Subject(Source.of_file(path), "kernel"), (Call((1,)),), 1)
    assert judge_function(runner, task, [Editing(old="x +", new=f"x {sign}")]).verdicts["editing"].outcome == outcome


def test_large_arguments_are_in_a_file_which_no_call_changes(runner):
    call = Call.of([np.ones(1 << 18)], runner.folder)
    subject = Subject(Source.of_text("def kernel(a):\n    a[-1] += 1\n    return a + 0\n"), "kernel")
    verdict = judge_function(runner, FunctionTask(subject, (call, call), 2), [Editing(old="+= 1", new="+= 2")])
    assert [str(each) for each in verdict.verdicts["editing"].mismatches] == [
        "result[262143]: expected 2.0, got 3.0",
        "a[262143]: expected 2.0, got 3.0",
    ]
    assert call.values()[0][-1] == 1
    assert [path.suffix for path in runner.folder.iterdir() if path.is_file()] == [".block"]


JITTED = """
import numpy as np
from numba import float32, guvectorize, int32, njit, vectorize
from numba.extending import overload

@njit
def shift(a, row, first):
    a[row, first + 1 : first + 4] = a[row, first : first + 3]

@njit
def through_a_helper(a):
    shift(a, 0, 1)

def half(x): return x / 2
def plain(x): return half(x)

@njit("f4(f4, i4)")
def declared(x, n): return x * n

@njit(locals={"total": float32, "whole": int32})
def typed_locals(x):
    total = x
    whole = 25 * x
    return total, whole

@vectorize(["f4(f4, f4)"])
def scaled(a, b): return a * b

@guvectorize(["void(f8[:], f8, f8[:])"], "(n),()->()")
def last(a, b, out): out[0] = a[-1] + b

@guvectorize("(n)->(n)")
def undeclared(a, out): out[0] = a[0]

@guvectorize(["void(f8[:])"], "(n)")
def in_place(a): a[0] = 7

def twice(x): pass

@overload(twice)
def _(x): return lambda x: 2 * x

@njit
def overloaded(x): return twice(x)

@njit
def looked_up(table): return table[1]

def unboxable(n): return range(n)

def refused(a): return np.einsum("i->", a)
"""


@pytest.mark.parametrize(
    ("name", "arguments", "outcome", "detail"),
    [
        ("through_a_helper", [np.arange(5)[None]], "wrong-value", "a[0, 3]: expected 2, got 1"),
        ("plain", [3], "agreed", ""),
        ("declared", [0.1, 1], "agreed", ""),
        ("typed_locals", [0.1], "agreed", ""),
        ("scaled", [A.astype("f4"), 0.1], "agreed", ""),
        ("last", [A.reshape(2, 2), 1], "agreed", ""),
        ("undeclared", [A, A.copy()], "agreed", ""),
        ("in_place", [A], "agreed", ""),
        ("overloaded", [4], "agreed", ""),
        ("looked_up", [Built("numba.typed:Dict", ([(1, 2.5)],))], "agreed", ""),
        ("looked_up", [{1: 2.5}], "unsupported", "argument 0: Cannot determine Numba type of <class 'dict'>"),
        ("unboxable", [2], "unsupported", "cannot convert native"),
        ("refused", [A], "unsupported", "numpy.einsum"),
    ],
)
def test_numba_is_judged_against_python_that_is_not_jitted(runner, monkeypatch, name, arguments, outcome, detail):
    monkeypatch.setenv("NUMBA_DISABLE_JIT", "1")
    task = FunctionTask(Subject(Source.of_text(JITTED), name), (Call.of(arguments),), 1)
    verdict = judge_function(runner, task, make_targets(["numba"], TargetSettings())).verdicts["numba"]
    assert verdict.outcome == outcome
    assert detail in verdict.detail and (outcome != "unsupported" or "\n" not in verdict.detail)


def test_a_sample_gets_little_time_once_one_call_is_judged(runner, monkeypatch):
    monkeypatch.setattr("samebits.harness.judge.ordinary.verdicts._ALL_SAMPLED_SECONDS", 0.0)
    subject = Subject(Source.of_text("def kernel(x):\n    return 1 // x\n"), "kernel")
    task = FunctionTask(subject, tuple(Call((x,)) for x in (0, 1, 2)), 3, sample=True)
    verdict = judge_function(runner, task, [Editing()]).verdicts["editing"]
    assert (verdict.outcome, verdict.judged) == ("agreed", 1)
    assert verdict.unjudged == {"the Python raises ZeroDivisionError": 1, "the time for recorded calls ran out": 1}


def test_the_search_for_evidence_counts_against_the_time_for_variations(runner, monkeypatch):
    monkeypatch.setattr("samebits.harness.judge.ordinary.verdicts._RUNS_A_VARIED_FAILURE", 1e12)
    subject = Subject(Source.of_text("def kernel(x):\n    return sum(range(10_000)) + abs(x)\n"), "kernel")
    task = FunctionTask(subject, tuple(Call((x,)) for x in (0, 1, -1, 2)), 1)
    verdict = judge_function(runner, task, [Editing(old="abs(x)", new="x")]).verdicts["editing"]
    assert (verdict.outcome, verdict.judged) == ("wrong-value", 3)
    assert verdict.unjudged == {"the time for variations ran out": 1}


COMPILED_LATE = """
import time, numba, numba.extending
def slow(): pass

@numba.extending.overload(slow)
def _():
    end = time.process_time() + 1
    while time.process_time() < end: pass
    return lambda: 0

helper = numba.njit(lambda: slow())

@numba.jit(forceobj=True, looplift=False)
def kernel(forever):
    helper()
    while forever: pass
"""


def test_compiling_within_a_call_is_no_hang(runner):
    pytest.importorskip("numba")
    subject, (numba,) = Subject(Source.of_text(COMPILED_LATE), "kernel"), make_targets(["numba"], TargetSettings())
    assert runner.compiled(numba, subject, Call((False,)), 0.5).raised == ""
    assert runner.compiled(numba, subject, Call((True,)), 0.5).outcome == "hang"


def test_an_intrinsic_is_said_to_have_no_python(runner):
    pytest.importorskip("numba")
    verdict = verdict_of(runner, "from numba.cpython.unsafe.numbers import leading_zeros; return leading_zeros(1)")
    assert (verdict.outcome, verdict.detail) == ("unjudged", "the intrinsic leading_zeros has no meaning in Python")


def test_a_ufunc_with_no_signature_does_not_remember_earlier_inputs(runner):
    text = "import numba\n@numba.vectorize\ndef kernel(a, b):\n    return a * b\n"
    calls = tuple(Call.of([np.full(2, 0.1, dtype)] * 2) for dtype in ("f8", "f4"))
    task = FunctionTask(Subject(Source.of_text(text), "kernel"), calls, 2)
    verdict = judge_function(runner, task, make_targets(["numba"], TargetSettings())).verdicts["numba"]
    assert (verdict.outcome, verdict.judged) == ("agreed", 2)


@pytest.mark.parametrize(("function", "is_open"), [(np.median, False), (lambda a: np.partition(a, 1), True)])
def test_a_partition_is_left_open_only_where_its_order_can_show(function, is_open):
    with noticing() as noticed:
        function(np.arange(4.0))
    assert bool(noticed) == is_open


def test_wrong_types_do_not_hide_a_wrong_value_on_a_later_input(runner):
    subject, target = (
        Subject(Source.of_text("def kernel(a):\n    return a + 0\n"), "kernel"),
        Editing(old="+ 0", new=".astype(int)"),
    )

    def told(*arrays):
        task = FunctionTask(subject, tuple(Call.of([each]) for each in arrays), 1, most_failures=2)
        verdict = judge_function(runner, task, [target]).verdicts["editing"]
        return [each.outcome for each in (verdict, *verdict.others)]

    assert told(A, A, A) == ["wrong-type"]
    assert told(A, A, A, A / 4, A / 8, A / 16) == ["wrong-value"] * 2
