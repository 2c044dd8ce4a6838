"""Generated programs, whose faults are found by running expressions alone."""

from dataclasses import replace

import numpy as np
import pytest
from samebits.harness.judge.ordinary.verdicts import FunctionTask
from samebits.harness.tests.triage.ordinary.faulty import Counting, Faulty
from samebits.harness.tests.triage.ordinary.test_causes import findings, text_of
from samebits.harness.triage.ordinary import steps
from samebits.harness.triage.ordinary.patterns import compiler_of
from samebits.harness.triage.steps import judge_alone, trace
from samebits.oracles.ordinary.calls import Call
from samebits.oracles.ordinary.operations import OVERFLOW, operation_of
from samebits.oracles.ordinary.subjects import Source, Subject

A = np.array
GRID = np.arange(-6.0, 6).reshape(3, 4)
FILLER = "v0 = np.abs(a) + 1; v1 = v0[1:] * 2; a[0] = a[1]; v2 = np.cumsum(v1)"


@pytest.fixture(autouse=True)
def no_new_processes(monkeypatch, request):
    if "reproducer" not in request.node.name:
        monkeypatch.setattr(steps, "doubt_about", lambda *_: "")


def generated(judge, faults, function, *arguments):
    target = Faulty(faults=tuple(faults.split())) if isinstance(faults, str) else faults
    subject = Subject(Source.of_text(text_of(function).replace("def f", "def kernel")), "kernel")
    failure = judge_alone(judge, FunctionTask(subject, (Call.of(arguments),), 1, private=False), target)
    assert failure.verdict.fails
    return failure


def cause(judge, *failing):
    (found,) = findings(judge, generated(judge, *failing))
    return found.cause


def test_a_new_cause_takes_a_few_compiles_and_a_repeat_one(judge, tmp_path):
    target = Counting(faults=("remainder",), log=str(log := tmp_path / "log"))

    def compiles():
        return len(set(log.read_text().splitlines()))

    failure = generated(judge, target, f"a, b: {FILLER}; v3 = a % b + 1; v4 = v3.T; return v1, v2, v3, v4", GRID, 4.0)
    (found,) = findings(judge, failure)
    assert found.bundle.finding.source.endswith("return x0 % x1\n") and compiles() - 1 <= 6
    repeat = generated(judge, target, f"a: {FILLER}; a %= 5; return v2", GRID.astype(np.int8))
    before = compiles()
    assert trace(judge, repeat, [found.cause]) == ([found.cause], None) and compiles() - before == 1


def test_no_cause_of_a_program_is_lost(judge):
    function = "a, k: v0 = np.maximum(a, np.nan); v1 = np.sort(a); v2 = 3 ** k % -2; a[1:] += a[:-1]; return v0, v1, v2"
    found = findings(judge, generated(judge, "maximum sort power overlap", function, A([1.0, 2, 4]), -1), most=5)
    bodies = sorted(each.bundle.finding.source.splitlines()[-1].strip() for each in found)
    assert bodies == ["return 3 ** x0", "return np.maximum(x0, np.nan)", "return np.sort(x0)", "x0[1:] += x0[:-1]"]


def test_spellings_and_dtypes_of_one_fault_have_one_id(judge):
    forms = [
        ("a, b: v = a % b; return v", A([-5, 0], np.int8), A([3, 3], np.uint8)),
        ("a: a[1:] %= a[:-1]", A([4.0, -7.5, 9])),
        ("a, s: v = np.remainder(a.T, s); return v", GRID.astype(np.float32), 4),
        ("a, s: v = a[0] % s; return v", A([-7]), 4),
    ]
    assert len({(x.id, x.summary) for x in (cause(judge, "remainder", *each) for each in forms)}) == 1


def test_a_fault_that_all_ufuncs_share_has_one_id_and_hides_no_other(judge):
    narrow = A([200, 100], np.uint8)
    forms = ["a, b: v = (a + b) // 2; return v", "a, b: v = a * b > a; return v", "a, b: v = (b - a) / 2; return v"]
    causes = [cause(judge, "widening", each, narrow, narrow[::-1] + 28) for each in forms]
    assert len({each.id for each in causes}) == 1
    other = generated(judge, "widening remainder", "a: v = (a - 9) % 4; return v", A([1, 2], np.int8))
    assert ["`%`" in each.cause.summary for each in findings(judge, other, causes[:1])] == [True]


def test_related_operations_share_an_id_only_if_both_fail(judge):
    def id_of(faults, name):
        return cause(judge, faults, f"a: v = np.{name}(a, a[::-1]); return v", A([1, np.nan])).id

    assert id_of("maximum minimum", "maximum") == id_of("maximum minimum", "minimum") != id_of("maximum", "maximum")


def test_a_sum_and_a_mean_that_drift_have_one_id(judge):
    tenths = np.full(10, 0.1)
    total, mean = (cause(judge, name, f"a: v = np.{name}(a); return v", tenths) for name in ("sum", "mean"))
    assert total.id == mean.id and "rounds differently" in mean.summary


def test_a_wrong_dtype_and_the_wrong_values_that_follow_from_it_have_one_id(judge):
    values = findings(judge, generated(judge, "sort", "a: v = np.sort(a); return v", A([2**40 + 1, 3])))[0]
    assert values.bundle.finding.kind == "wrong-value"
    assert values.cause.id == cause(judge, "sort", "a: v = np.sort(a); return v", A([0.5, 3])).id


def test_a_fault_that_needs_several_statements_is_left_to_the_reducer(judge):
    function = f"a, k: {FILLER}; w = a[1:]; if k: w = w[1:]; return v2, w"
    (found,) = findings(judge, generated(judge, "rebinding", function, GRID, 1))
    assert "assigned in several places" in found.cause.summary and found.bundle.finding.statements == 3


def test_a_listed_fault_is_not_taken_to_explain_what_only_follows_it(judge):
    known = [replace(cause(judge, "power", "k: v = 3 ** k; return v", -1), listed=True)]
    failure = generated(
        judge, "power rebinding", "a, k: w = a[1:]; w = w[1:]; v = w.sum() + 3 ** k; return v", GRID, -1
    )
    assert trace(judge, failure, known).rest


def test_a_fault_that_its_reproducer_does_not_show_is_flaky(judge, monkeypatch):
    failure = generated(judge, "power", "k: v = 3 ** k; return v", -1)
    assert not steps.discover(judge, failure, [], 60, "").bundle.finding.flaky
    monkeypatch.setenv("MENDED", "1")
    finding = steps.discover(judge, failure, [], 60, "").bundle.finding
    assert finding.flaky and "exits with the status 0" in finding.evidence[0]


@pytest.mark.parametrize(
    ("name", "operands", "wraps"),
    [
        ("power", (np.int64(2**22), 3), True),
        ("power", (np.int64(2**20), 3), False),
        ("left_shift", (A([1, 64], np.int8), 1), True),
        ("subtract", (A([2**62 + 1]), A([2**62])), False),
        ("subtract", (np.uint64(1), np.uint64(2)), True),
        ("add", (A([True]), A([True])), True),
        ("invert", (A([True]),), False),
        ("add", (A([1e308]), A([1e308])), False),
    ],
)
def test_a_result_that_wraps_round_is_noticed_in_every_width(name, operands, wraps):
    assert (OVERFLOW in operation_of(name, operands).values) == wraps


def test_a_fault_of_an_update_owes_nothing_to_its_slice(judge):
    whole, part = (cause(judge, "update", each, A([1.0, 2, 4])) for each in ("a: a -= 1", "a: a[::-2] -= 1"))
    assert whole.id == part.id and "`-=`" in part.summary


def test_a_store_that_needs_an_overlap_has_one_id_for_any_indices(judge):
    forms = "a: a[1:] = a[:-1]", "a: a[-2::-1] = a[:0:-1]"
    assert len({cause(judge, "shift", each, np.arange(4.0)).id for each in forms}) == 1


def test_a_formula_that_is_wrong_on_inexact_numbers_too_needs_no_infinity(judge):
    found = cause(judge, "floor", "a, b: return np.floor_divide(a, b)", A([np.inf]), A([2.0]))
    assert "`//`" in found.summary and "given" not in found.summary


def test_two_targets_of_one_module_are_two_compilers():
    assert [compiler_of(name) for name in ("numba:parallel", "mine:Old", "mine:New")] == [
        "numba",
        "mine:Old",
        "mine:New",
    ]
