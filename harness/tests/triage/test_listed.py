"""What a listed fault of postc accounts for, and which symptom of a fault is kept."""

from dataclasses import replace

import numpy as np
import pytest
from samebits.harness.judge import Judge
from samebits.harness.judge.tasks import Task
from samebits.harness.judge.verdicts import Verdict
from samebits.harness.targets.outcomes import Outcome
from samebits.harness.tests.triage import faults
from samebits.harness.tests.triage.test_explain import IMPORTS, failure_of, one_liner, target_named, wrapped
from samebits.harness.triage import Cause, Failure, explain, recognise
from samebits.harness.triage.interpreting.listed import basics_of, unexpected_basics
from samebits.harness.triage.messages import is_same_message, message_key
from samebits.oracles.case import Case, contiguous_input
from samebits.oracles.dtypes import FLOAT64
from samebits.oracles.reader import read_text

QBE = target_named("qbe")


def failure_on(judge, expression, target, x, y):
    """Of a Float64 ufunc, called once on these values."""
    given = contiguous_input([np.array(x, float), np.array(y, float)], [(FLOAT64, (len(x),))])
    task = Task(Case(read_text(IMPORTS + one_liner(expression, "Float64")).program, "kernel", (given,)))
    verdict = judge.judge([task], [target])[0].verdicts[target.name]
    assert verdict.outcome.failed
    return Failure(task, target, verdict)


@pytest.mark.parametrize(
    ("planted", "known", "both"),
    [
        (faults.modulo_and_subtraction_are_wrong, "x % y", "x % y - y"),  # a pass, and the backend after it
        (faults.modulo_and_shift_are_wrong, "x % y", "(x % y) ^ (x >> 3)"),  # two routines of one pass
        (faults.greater_and_truth_are_wrong, "Int64(x > y)", "1 if x else 2"),  # two of the front end
    ],
)
def test_a_listed_stage_does_not_account_for_another_fault(planted, known, both):
    with Judge(worker_hook=planted) as judge:
        first = failure_of(judge, one_liner(known), QBE)
        listed = replace(explain(judge, first).cause, listed=True)
        if listed.stage.startswith("pass"):  # its code ends, so a crash is something else
            crashed = replace(first, verdict=replace(first.verdict, outcome=Outcome.CRASH)).on_one_input()
            assert recognise(judge, crashed, [listed]) is None
        second = failure_of(judge, one_liner(both), QBE)
        assert recognise(judge, second, [listed]) is None
        assert explain(judge, second, [listed]).cause.id != listed.id


def test_every_element_of_a_long_call_is_accounted_for(tmp_path):
    target = target_named(
        "qbe", tools=wrapped(tmp_path, "qbe", 'sed -i "s/=d sub /=d add /; s/=d div /=d mul /" "$file"')
    )
    with Judge() as judge:
        listed = replace(explain(judge, failure_on(judge, "x - y", target, [1], [2])).cause, listed=True)
        # Subtracting 0 and dividing by 1 are right, so only the late elements are wrong.
        x, y, kernel = np.arange(1.0, 301.0), np.zeros(300), "(x - y) / max(y, 1.0)"
        y[200] = 1
        assert recognise(judge, failure_on(judge, kernel, target, x, y), [listed]) == listed
        y[299] = 10
        assert recognise(judge, failure_on(judge, kernel, target, x, y), [listed]) is None


def test_a_wrong_value_comes_before_a_wrong_sign_of_zero(tmp_path):
    target = target_named("qbe", tools=wrapped(tmp_path, "qbe", 'sed -i "s/=d neg /=d copy /" "$file"'))
    with Judge() as judge:
        mild = explain(judge, failure_on(judge, "-x", target, [0], [0]))
        worse = failure_on(judge, "-x", target, [0] * 20 + [3], [0] * 21)
        assert (worse.verdict.failed, worse.verdict.differences[0].index) == (21, (20,))
        assert mild.cause.only_zero_sign and recognise(judge, worse, [mild.cause]) is None
        found = explain(judge, worse, [mild.cause])
        assert found.cause.id == mild.cause.id and not found.verdict.only_zero_sign


def test_the_inputs_after_a_listed_crash_are_still_judged(tmp_path):
    source = IMPORTS + "def kernel(x: Int64, y: Int64) -> Int64:\n    return x // y if x > 0 else x ^ y\n"
    program = read_text(source).program

    def failure(script, *pairs):
        target = target_named("qbe", tools=wrapped(tmp_path, "qbe", f'sed -i -E "{script}" "$file"'))
        target = target.with_options(passes_off=frozenset(["arithmetic"]))  # which would divide these as floats
        task = Task(Case(program, "kernel", tuple(contiguous_input(np.array(pair)) for pair in pairs)))
        return Failure(task, target, judge.judge([task], [target])[0].verdicts["qbe"])

    by_zero, calls = r"s/(=l u?div [^,]*),.*/\\1, 0/", [(7, 2), (8, 3), (9, 4), (-1, 5)]
    with Judge() as judge:
        first = failure(by_zero, *calls)
        listed = replace(explain(judge, first).cause, listed=True)
        assert first.verdict.outcome == "crash" and recognise(judge, first, [listed]) == listed
        assert recognise(judge, failure(f"{by_zero}; s/=l xor /=l or /", *calls), [listed]) is None


SUBTRACTION = replace(
    Cause("sub", "", "C compiler", stage="c backend", basis="operation", key="sub", listed=True),
    broken=("sub", "reassociation", "contraction"),
    failed_basics=("sub:Float64", "reassociation:Float64", "contraction:Float64"),
)


def c_with(folder, *edits):
    folder.mkdir()
    return target_named("c", tools=wrapped(folder, "cc", f"sed -i -E '{'; '.join(edits)}' \"$file\""))


def test_a_wrong_subtraction_excuses_no_other_float_code_and_no_broken_vector_body(tmp_path):
    subtraction = r"s/(f64 v[0-9]+ = v[0-9]+) - /\1 + /"
    large_products = r"s/(f64 v[0-9]+) = (v[0-9]+) \* /\1 = \2 == 77 ? 0 : \2 * /"
    last_element = r"s/INDEPENDENT while \((v[0-9]+) < (v[0-9]+)/INDEPENDENT while (\1 + (\2 > 60) < \2/"
    before = c_with(tmp_path / "before", subtraction)
    after = c_with(tmp_path / "after", subtraction, large_products, last_element)
    with Judge() as judge:
        assert recognise(judge, failure_on(judge, "x - y", after, [1], [2]), [SUBTRACTION]) == SUBTRACTION
        assert recognise(judge, failure_on(judge, "x * y", after, [77], [2]), [SUBTRACTION]) is None
        assert recognise(judge, failure_on(judge, "x + y", after, [1] * 64, [2] * 64), [SUBTRACTION]) is None
        # Where the listed fault spoils every element, only another kernel can show the new one.
        released = replace(SUBTRACTION, failed_basics=None)
        assert unexpected_basics(judge, before, [released]) == ()
        assert "core loop:Int32" in unexpected_basics(judge, after, [released])


def test_a_long_call_outside_the_sample_is_traced_if_optimizing_changes_it(tmp_path):
    subtraction = r"s/(f64 v[0-9]+ = v[0-9]+) - /\1 + /"
    one_length = r"s/INDEPENDENT while \((v[0-9]+) < (v[0-9]+)/INDEPENDENT while (\1 + (\2 == 56) < \2/"
    target = c_with(tmp_path / "cc", subtraction, one_length)
    program = read_text(IMPORTS + one_liner("x - y", "Float64")).program

    def failure(*calls):
        inputs = (contiguous_input([np.ones(n), np.full(n, float(y))], [(FLOAT64, (n,))]) for n, y in calls)
        task = Task(Case(program, "kernel", tuple(inputs)))
        return Failure(task, target, judge.judge([task], [target])[0].verdicts["c"])

    with Judge() as judge:
        assert recognise(judge, failure((1, 2), (40, 2), (48, 2)), [SUBTRACTION]) == SUBTRACTION
        assert recognise(judge, failure((1, 2), (40, 2), (56, 0)), [SUBTRACTION]) is None


def test_a_message_that_quoted_a_path_from_env_is_still_the_same():
    old, new = (
        message_key(Verdict(Outcome.COMPILER_CRASH, f"no licence in {place} today"))
        for place in ("/opt/key.lic", "[LICENCE]")
    )
    assert old != new and is_same_message(old, new) and not is_same_message(old, "no licence in time today")


def test_a_listed_operation_explains_the_copies_into_which_a_workaround_puts_it(tmp_path):
    tools = wrapped(tmp_path, "qbe", "sed -i 's/=w xor /=w or /' \"$file\"")
    xor = Cause("xor", "", "qbe", stage="qbe backend", basis="operation", key="xor", listed=True)
    with Judge() as judge:
        target = target_named("qbe", tools=tools)
        loops = [name for name in basics_of(judge, target) if " loop:" in name]
        assert loops and all(name.endswith(":Int32") for name in loops)
        assert unexpected_basics(judge, target, [xor]) == ()
