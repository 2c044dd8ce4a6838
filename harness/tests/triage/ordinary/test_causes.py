import os
import runpy
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest
from samebits.harness.judge.ordinary.verdicts import FunctionTask
from samebits.harness.targets import TargetSettings, make_targets
from samebits.harness.targets.outcomes import Outcome
from samebits.harness.tests.triage.ordinary.faulty import Faulty
from samebits.harness.triage import Cause
from samebits.harness.triage.ordinary import steps as ordinary
from samebits.harness.triage.ordinary.accounting import account
from samebits.harness.triage.ordinary.cases import Case
from samebits.harness.triage.ordinary.patterns import Basis, Pattern, departure_cause, pattern_cause
from samebits.harness.triage.ordinary.reproducing import SHOWN, reproducer
from samebits.harness.triage.steps import discover, judge_alone, trace, trace_to_listed
from samebits.oracles.ordinary.calls import Call
from samebits.oracles.ordinary.literals import inputs_source
from samebits.oracles.ordinary.operations import Operation
from samebits.oracles.ordinary.subjects import Source, Subject

A = np.array
NOISE = np.full(10, 0.1)
POWER = "length, digits: return length * 10 ** (-digits)", (250.0, 2)
REBINDING = "a: v = a[1:]; v = v[1:]; return np.sum(v)", (np.arange(1.0, 6),)


@pytest.fixture(autouse=True)
def same_workers(monkeypatch, request, judge):
    """Most of these tests' time would go in starting fresh workers to confirm a failure."""
    if "fresh" not in request.node.name:
        monkeypatch.setattr(ordinary, "_confirmed", lambda case, _: [case.judged()])


def text_of(function):
    parameters, _, body = function.partition(": ")
    return f"import numpy as np\n\n\ndef f({parameters}):\n" + "".join(f"    {line}\n" for line in body.split("; "))


def failure(judge, faults, function, *calls, source=None):
    target = Faulty(faults=tuple(faults.split())) if isinstance(faults, str) else faults
    subject = Subject(source or Source.of_text(text_of(function)), "f")
    found = judge_alone(judge, FunctionTask(subject, tuple(map(Call.of, calls)), len(calls)), target)
    assert found.verdict.fails
    return found


def findings(judge, failed, known=(), most=4):
    """Returns a discovery for each cause, as a campaign finds them."""
    found = []
    while trace(judge, failed, causes := [*known, *(each.cause for each in found)]).rest:
        assert len(found) < most
        found.append(discover(judge, failed, causes, 60))
    return found


def listed(judge, *failing):
    (found,) = findings(judge, failure(judge, *failing))
    return replace(Cause.from_json(found.bundle.finding.recognition), listed=True)


def test_one_cause_has_one_id_whatever_is_round_it(judge):
    first = listed(judge, "power", *POWER)
    other = listed(judge, "power", "a, k: s = a.sum(); return [s + i ** k for i in range(3, 6)]", (NOISE, -7))
    assert first.id == other.id
    assert first.summary == "faulty gives a wrong value for `**` on integer values, given a negative exponent"


def test_an_id_has_only_the_dtype_and_the_values_that_the_fault_needs(judge):
    narrow = listed(judge, "remainder", "a, b: return a % b", (A([-5, 0], np.int8), A([3, 3], np.int8)))
    wide = listed(judge, "remainder", "x, y: return 2 * (x % y)", (A([[1e300, -7.5]]).T, A([4.0])))
    nan = listed(judge, "maximum", "a: return np.maximum(a, 0)", (A([-1, np.nan], np.float32),))
    assert narrow.id == wide.id != nan.id
    assert nan.summary.endswith("`np.maximum` on float values, given a NaN")


def test_an_id_owes_nothing_to_a_literal_that_the_fault_does_not_need(judge):
    one, other = (listed(judge, "fused", f"a: return (a + {n}) // 2", (A([8, 9]),)) for n in ("0", "-1"))
    assert one.id == other.id and "given" not in one.summary


def test_in_place_operators_share_an_id_if_they_need_an_overlap(judge):
    adding = listed(judge, "overlap", "a: a[1:] += a[:-1]", (A([1.0, 2, 3]),))
    assert adding.summary.endswith("or a ufunc with an output, given operands that overlap in memory")
    multiplying = failure(judge, "overlap", "a: a *= a[::-1]", (A([2, 3, 5]),))
    assert trace(judge, multiplying, [adding]) == ([adding], None)


def test_each_fault_of_a_function_is_found_the_given_input_first(judge):
    function = "a, k: p = 2 ** k; m = np.maximum(a, 0); return p + m[0] + k % 3"
    failed = failure(judge, "power maximum remainder", function, (A([1.0]), -1), (A([np.nan]), 1))
    *on_first, last = (each.cause.summary.split("`")[1] for each in findings(judge, failed))
    assert (sorted(on_first), last) == (["%", "**"], "np.maximum")


def test_a_listed_fault_excuses_its_own_failures_and_no_other(judge):
    known = [listed(judge, "power", *POWER)]
    edited = "x, n, m: t = 0.0; for i in range(2, 5): t += x * i ** n; return t + m % 7"
    assert trace(judge, failure(judge, "power", edited, (1.5, -3, -2), (2.0, -1, 4)), known) == (known, None)
    (other,) = findings(judge, failure(judge, "power remainder", edited, (1.5, -3, -2)), known)
    assert "`%`" in other.cause.summary and "**" not in other.bundle.finding.source


def test_an_entry_with_only_an_id_hides_no_other_fault(judge):
    entry = replace(listed(judge, "power", *POWER), basis="", key="")
    function = "n, m: return 3 ** n + m % 7"
    assert not trace_to_listed(judge, failure(judge, "power", function, (-3, -2)), [entry]).rest
    assert trace_to_listed(judge, failure(judge, "power remainder", function, (-3, -2)), [entry]).rest


def test_listed_rounding_hides_no_wrong_value(judge):
    (found,) = findings(judge, failure(judge, "sum", "a: return np.sum(a)", (NOISE,)))
    finding, known = found.bundle.finding, [replace(found.cause, listed=True)]
    assert (finding.kind, finding.documented.partition("#")[2]) == ("rounding", "precision-and-accuracy")
    assert finding.ulps >= 1 and any("nearer the true value" in line for line in finding.evidence)
    function = "a, k: return np.sum(a), 2 ** k"
    assert not trace(judge, failure(judge, "sum", function, (np.full(20, 0.3), 1)), known).rest
    assert trace(judge, failure(judge, "sum power", function, (NOISE, -1)), known).rest
    assert trace(judge, failure(judge, "dropped", function, (NOISE * 10_001, 1)), known).rest


def test_a_fault_of_nested_operations_is_blamed_on_them_together(judge):
    known = [listed(judge, "fused", "a, b: return (a + b) // b", (A([8, 9]), A([2, 3])))]
    assert "an operator or a ufunc and `//`" in known[0].summary
    function = "a, k: c = (a + 3) // 2; return c * 2 ** k"
    assert not trace(judge, failure(judge, "fused", function, (A([1, 2]), 1)), known).rest
    assert trace(judge, failure(judge, "fused power", function, (A([1, 2]), -1)), known).rest


def test_a_fault_that_needs_several_statements_is_rewritten_away(judge):
    known = [listed(judge, "rebinding", *REBINDING)]
    assert "assigned in several places" in known[0].summary
    function = "b, k: w = b[::2]; n = 2 ** k; w = w[:-1]; return np.sum(w) + n"
    assert not trace(judge, failure(judge, "rebinding", function, (np.arange(9.0), -1)), known).rest
    (other,) = findings(judge, failure(judge, "rebinding power", function, (np.arange(9.0), -1)), known)
    assert "`**`" in other.cause.summary


def test_a_listed_fault_that_cannot_be_shown_to_be_all_excuses_nothing(judge):
    known = [listed(judge, "rebinding", *REBINDING)]
    # A copy of a view that is written through would change what the Python does.
    failed = failure(judge, "rebinding", "a: v = a[1:]; v = v[1:]; v[0] = v[0] * 2", (np.arange(1.0, 6),))
    (found,) = findings(judge, failed, known)
    assert found.cause.id != known[0].id and known[0].id in found.bundle.finding.evidence[0]


def test_a_listed_function_excuses_only_the_wrong_bits_that_were_seen(judge):
    function, first, second = "a, k: v = a[1:]; v = v[1:]; v[0] = v[0] * 2 + k % 7", (NOISE, -1), (NOISE, 2)
    failed = failure(judge, "rebinding", function, first, second)
    # With no time to reduce it, no narrower cause is found.
    found = discover(judge, failed, [], 0)
    known = [replace(Cause.from_json(found.bundle.finding.recognition), listed=True)]
    assert known[0].basis == Basis.FUNCTION and not trace(judge, failed, known).rest
    assert trace(judge, failure(judge, "rebinding", function, (NOISE * 3, 2)), known).rest
    worse = failure(judge, "rebinding remainder", function, first)
    assert trace(judge, worse, known).rest and discover(judge, worse, known, 0).cause.id != known[0].id


def test_a_departure_is_documented_only_where_its_rule_gives_the_bits(judge):
    narrow = A([0.3, 0.7], np.float32)
    (found,) = findings(judge, failure(judge, "strong", "a: return a * 0.1", (narrow,)))
    assert found.bundle.finding.documented.endswith("0.60.0-notes.html")
    assert not trace(judge, failure(judge, "strong", "x: return int(x[0] / 0.1 + 1e8)", (narrow,)), [found.cause]).rest
    mixed = failure(judge, "strong remainder", "a: return (a - 0.5) % 0.25", (narrow,))
    (other,) = findings(judge, mixed, [found.cause])
    assert other.bundle.finding.documented is None and "`%`" in other.cause.summary


NUMBA = {
    "integer typing": ("a: return (a[0] + a[1]) // 2", (A([200, 100], np.uint8),)),
    "strong scalars": ("a: s = 0.0; for x in a: s += x; return s", (NOISE.astype(np.float32),)),
    "mixed types": ("a, b: return a * b", (A([0.1], np.float32), A([3]))),
    "integer width": ("n, m: return n * m % 1000003", (3**30, 5**20)),
    "boolean inversion": ("x: return ~(x > 0) + 1", (3,)),
    "error model": ("a: return a[0] / a[1]", (A([1.0, 0.0]),)),
}


@pytest.mark.parametrize("name", NUMBA)
def test_each_model_and_no_other_gives_numbas_bits(judge, name):
    pytest.importorskip("numba")
    (numba,) = make_targets(["numba"], TargetSettings())
    failed = failure(judge, numba, *NUMBA[name])
    case = Case(judge.runner, numba, failed.task.subject, failed.call)
    causes = [departure_cause(numba, each) for each in numba.departures if each.is_modelled]
    assert [each.key for each in causes if account(case, failed.verdict, [each]).complete] == [name]


def test_a_finding_in_a_fresh_worker_has_the_users_line_and_none_of_the_values(judge, tmp_path):
    (path := tmp_path / "prices.py").write_text(text_of("x, k: y = x + 1; z = 2 ** k; return y * z"))
    (found,) = findings(judge, failure(judge, "power", "", (4711.5, -3), source=Source.of_file(path)))
    finding, folder = found.bundle.finding, found.bundle.save(tmp_path)
    assert (finding.line, finding.private, finding.statements) == (f"{path}:6", False, 1)
    assert (finding.differences[0]["Expected"], finding.differences[0]["Got"]) == ("0.5", "0")
    module = runpy.run_path(str(folder / "kernel.py"))
    assert module["kernel"](*module["inputs"]()) == 0.5 and "Right: result is 0.5." in module["__doc__"]
    assert not any("4711" in text or str(tmp_path) in text for text in found.bundle.files.values())


def test_a_finding_that_keeps_a_users_value_is_private(judge):
    (found,) = findings(judge, failure(judge, "dropped", "a: return np.sum(a)", (A([4711.5]),)))
    assert found.bundle.finding.private


def test_a_run_that_happens_to_be_right_is_not_taken_for_a_known_departure(judge, tmp_path):
    failed = failure(judge, f"once {tmp_path / 'mark'}", "a: return np.exp(a)", (NOISE,))
    assert trace(judge, failed, [departure_cause(failed.target, each) for each in failed.target.departures]).rest


def test_a_failure_that_does_not_repeat_in_a_fresh_worker_is_flaky(judge, tmp_path):
    failed = failure(judge, f"once {tmp_path / 'mark'}", "a: return np.exp(a)", (NOISE,))
    finding = discover(judge, failed, [], 60).bundle.finding
    assert finding.flaky and not finding.reduced


@pytest.mark.parametrize(
    ("fault", "function", "kind"),
    [
        ("maximum", "a: a[:] = np.maximum(a, np.nan)", "wrong-value"),
        ("sort", "a: return np.sort(a)", "wrong-type"),
        ("raise", "a: return np.flip(a)", "crash"),
        ("abort", "a: return np.cumsum(a)", "crash"),
        ("stray", "a: return np.ravel(a)", "stray-write"),
        ("hang", "a: return np.cumprod(a)", "hang"),
        ("fatal", "a: return np.tile(a, 2)", "compiler-crash"),
    ],
)
def test_a_reproducer_exits_with_1_until_the_fault_is_mended(tmp_path, fault, function, kind):
    text, call = text_of(function).replace("def f", "def kernel"), Call.of((A([0.0]),))
    text = reproducer(Faulty(faults=(fault,)), "", text, call, inputs_source(call), Outcome(kind), True, False)
    (script := tmp_path / "reproduce.py").write_text(text.replace("ITIMER_PROF, 15", "ITIMER_PROF, 0.3"))
    runs = [
        subprocess.run([sys.executable, script], env=os.environ | {"MENDED": mended}, capture_output=True, text=True)
        for mended in ("", "1")
    ]
    assert [run.returncode for run in runs] == [1, 0] and "samebits" not in text
    assert SHOWN.search(runs[0].stdout) and "Traceback" not in runs[0].stderr


@pytest.mark.parametrize(
    ("fault", "name", "symptom"),
    [("abort", "cumsum", "crash"), ("stray", "ravel", "stray-write"), ("raise", "flip", "raises IndexError")],
)
def test_a_listed_crash_excuses_only_a_crash_in_its_own_operation(judge, fault, name, symptom):
    failed = failure(judge, fault, f"a: return np.{name}(a)[0] + np.abs(a)", (NOISE,))
    for operation in (name, "absolute"):
        cause = pattern_cause(failed.target, Pattern(symptom, (Operation(operation),)), Basis.OPERATIONS)
        assert (trace(judge, failed, [cause]).rest is None) == (operation == name)


@pytest.mark.parametrize(
    ("statement", "races"),
    [("a[i] = a[i - 1]", True), ("a[0] += i", True), ("a[:2] = i", True), ("a[i] += a[0]", False)],
)
def test_a_race_is_seen_only_where_iterations_share_an_element_that_one_writes(judge, statement, races):
    pytest.importorskip("numba")
    text = "import numba\n" + text_of(f"a: for i in numba.prange(1, 5): {statement}")
    case = Case(judge.runner, Faulty(), Subject(Source.of_text(text), "f"), Call.of((NOISE,)))
    assert bool(case.observation.race) == races
