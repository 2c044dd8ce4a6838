"""Timing is real, but the limits are set so that no verdict depends on how long anything takes."""

from dataclasses import replace

import numpy as np
from samebits.harness.judge.tasks import Race, Task
from samebits.harness.targets import TargetSettings, make_targets
from samebits.harness.targets.outcomes import Outcome
from samebits.harness.triage import steps
from samebits.harness.triage.stored import stored_task
from samebits.oracles.case import Case, contiguous_input
from samebits.oracles.dtypes import INT64
from samebits.oracles.reader import read_text

HEAD = "from postpyc import vectorize\nfrom postyp import Int64\n"
ALWAYS, NEVER = 1e9, 1e-9
(TARGET,) = make_targets(["qbe"], TargetSettings())


def task_of(body, ratio, decorator="@vectorize\n", rival="baseline"):
    program = read_text(f"{HEAD}{decorator}def kernel(a: Int64) -> Int64:\n    return {body}\n").program
    given = contiguous_input([np.array([0, 5])], [(INT64, (2,))]) if decorator else contiguous_input([np.int64(5)])
    return Task(Case(program, "kernel", (given,)), race=Race((rival,), ratio))


def test_a_slow_kernel_is_reduced_stored_with_its_rival_and_recognised(judge):
    failure = steps.judge_alone(judge, task_of("a", ALWAYS, rival="qbe/no-unroll"), TARGET)
    assert (failure.verdict.outcome, failure.verdict.rival) == (Outcome.SLOW, "qbe/no-unroll")
    found = steps.discover(judge, failure, (), 60)
    assert (found.bundle.finding.kind, found.bundle.finding.statements) == ("slow", 1)
    stored = stored_task(found.bundle.files["kernel.py"], found.bundle.files["case.json"])
    again = steps.judge_alone(judge, stored, TARGET)
    assert again.verdict.outcome is Outcome.SLOW
    assert steps.recognise(judge, again, [found.cause]) == found.cause
    other = steps.judge_alone(judge, task_of("a * a", ALWAYS, rival="qbe/no-unroll"), TARGET)
    assert steps.recognise(judge, other, [found.cause]) is None


def test_plain_c_is_timed_even_where_its_first_form_traps(judge):
    assert steps.judge_alone(judge, task_of("7 // a", NEVER), TARGET).verdict.outcome is Outcome.AGREED


def test_an_oracle_is_neither_timed_nor_a_rival(judge):
    task = replace(task_of("a", ALWAYS), race=Race(("baseline",), ALWAYS, ("c",)))
    verdicts = judge.judge([task], make_targets(["c", "qbe"], TargetSettings()))[0].verdicts
    assert (verdicts["c"].outcome, verdicts["qbe"].outcome) == (Outcome.AGREED, Outcome.SLOW)
    assert " c " not in verdicts["qbe"].detail


def test_a_kernel_that_was_not_timed_has_not_passed(judge):
    verdict = steps.judge_alone(judge, task_of("a", NEVER, decorator=""), TARGET).verdict
    assert (verdict.outcome, "only a ufunc is timed" in verdict.detail) == (Outcome.UNJUDGED, True)
