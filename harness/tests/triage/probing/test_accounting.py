"""A listed fault of another compiler excuses its own failures, and no others."""

import itertools
import json
import random
from dataclasses import replace
from functools import cache

import numpy as np
import pytest
from samebits.harness.judge import Judge
from samebits.harness.judge.tasks import Task
from samebits.harness.tests.triage.probing.injecting import Injected, Undecorated
from samebits.harness.triage import Cause, Failure, explain, recognise, reproducing
from samebits.harness.triage.probing import blame
from samebits.harness.triage.probing.matching import trace_elements
from samebits.harness.triage.probing.signs import with_symptoms
from samebits.oracles.case import Case, contiguous_input
from samebits.oracles.dtypes import FLOAT64
from samebits.oracles.reader import read_text

# Statements that change `s` by way of each fault.
SHOWS = {
    "sub": "s = s - b",
    "sub of a large number": "s = s + (a - b)",
    "div": "s = s / c",
    "div by a negative number": "s = s / c",
    "product of a difference": "s = s + (a - b) * c",
    "min": "s = s + min(a, b)",
    "min of a NaN": "s = min(a, b) + s",
    "ge": "s = s + (c if a >= b else b)",
    "eq": "s = s + (c if a == b else a)",
    "continue": "for i in range(2):\n  s = s + c\n  continue",
    "loop else": "for j in range(1):\n  pass\n else:\n  s = s + b",
    "walrus of a name": "s = s + (t := a)",
    "walrus of a sum": "s = s + (u := a + b)",
    "assert": "assert c",
}
STOPS_THE_COMPILER = ("walrus of a name", "walrus of a sum", "assert")
# The second of each pair is wrong only where the first is, and needs its construct: nothing tells it from the first.
HIDDEN = [
    *itertools.permutations(("sub", "sub of a large number")),
    ("sub", "product of a difference"),
    ("div", "div by a negative number"),
    ("min", "min of a NaN"),
    ("walrus of a name", "walrus of a sum"),
]
ROWS = [(7.0, 3.0, 2.0), (60.0, 5.0, -4.0), (3.0, 3.0, 8.0), (1.0, 9.0, 4.0), (np.nan, 2.0, 1.0), (90.0, 90.0, -2.0)]


@pytest.fixture(scope="module")
def judge():
    with Judge() as judge, pytest.MonkeyPatch.context() as patch:
        # Each would take a process of its own, and test_postpyc.py has them.
        patch.setattr(reproducing, "doubt_about", lambda *_: "")
        patch.setattr(blame, "_second_opinion", lambda *_: "")
        yield judge


def failure_of(judge, faults, *statements, rows=ROWS, compiler=Injected):
    body = "".join(f" {statement}\n" for statement in ("s = a", *statements, "return s"))
    head = "from postpyc import vectorize\n@vectorize\n" * (compiler is Injected)
    program = read_text(f"{head}def kernel(a: float, b: float, c: float) -> float:\n{body}").program
    inputs = [contiguous_input(list(np.array(rows).T.copy()), [(FLOAT64, (len(rows),))])]
    task = Task(Case(program, "kernel", tuple(inputs if head else map(contiguous_input, np.array(rows)))))
    target = compiler("toy", tuple(faults))
    return Failure(task, target, judge.judge([task], [target])[0].verdicts["toy"])


@cache
def listed(judge, fault, compiler=Injected):
    cause = explain(judge, failure_of(judge, [fault], SHOWS[fault], compiler=compiler)).cause
    return replace(Cause.from_json(json.loads(json.dumps(cause.to_json()))), listed=True)


@pytest.mark.parametrize("known", SHOWS)
def test_with_one_fault_listed_any_other_fails_and_that_one_alone_passes(judge, known):
    choices, cause, tried = random.Random(known), listed(judge, known), 0
    for other in SHOWS:
        if other == known or (known, other) in HIDDEN:
            continue
        statements = [SHOWS[known], SHOWS[other], SHOWS[choices.choice(["sub", "div", "ge", "continue"])]]
        choices.shuffle(statements)
        rows = [*ROWS, *(tuple(float(choices.randint(1, 99)) for _ in "abc") for _ in range(4))]
        alone = failure_of(judge, [known], *statements, rows=rows)
        if alone.verdict.outcome.failed:
            assert recognise(judge, alone, [cause]) == cause, statements
        both = failure_of(judge, [known, other], *statements, rows=rows)
        # A fault at run time cannot show in a kernel that does not compile.
        if both.verdict != alone.verdict or (known in STOPS_THE_COMPILER and other in STOPS_THE_COMPILER):
            assert recognise(judge, both, [cause]) is None, (other, statements)
            tried += 1
    assert tried >= (1 if known in STOPS_THE_COMPILER else 9)


@pytest.mark.parametrize("compiler", [Injected, Undecorated])
def test_the_fault_that_a_listed_one_hid_is_the_one_that_is_reduced(judge, compiler):
    sub, div = listed(judge, "sub", compiler), listed(judge, "div", compiler)
    failure = failure_of(judge, ["sub", "div"], "s = (a - b) / c", compiler=compiler)
    assert explain(judge, failure, [sub]).cause.id == div.id
    assert explain(judge, failure, [div]).cause.id == sub.id
    assert recognise(judge, failure, [sub, div])


def test_a_listed_operation_that_is_right_on_these_operands_excuses_nothing(judge):
    # Routing round the subtraction would take the other fault away too.
    faults = ["sub of a large number", "product of a difference"]
    failure = failure_of(judge, faults, "s = (a - b) * c", rows=[(7.0, 3.0, 2.0)])
    assert failure.verdict.outcome.failed
    assert recognise(judge, failure, [listed(judge, faults[0])]) is None


def test_every_wrong_element_is_looked_at(judge):
    rows = [(a, 1.0, 2.0) for a in range(300)]
    cause, body = listed(judge, "sub"), "s = (a - b) / c"
    faults = ["sub", "div by a negative number"]
    assert recognise(judge, failure_of(judge, faults, body, rows=rows), [cause]) == cause
    assert recognise(judge, failure_of(judge, faults, body, rows=[*rows, (5.0, 1.0, -2.0)]), [cause]) is None


def test_a_fault_of_negative_operands_is_the_same_fault_at_minus_infinity(judge):
    fault = "div by a negative number"
    assert recognise(
        judge, failure_of(judge, [fault], SHOWS[fault], rows=[(1.0, 1.0, -np.inf)]), [listed(judge, fault)]
    )


def test_many_inputs_take_no_more_batches_than_one(judge, monkeypatch):
    cause = listed(judge, "sub", Undecorated)
    failure = failure_of(judge, ["sub"], "s = (a - b) / c", compiler=Undecorated)
    batches, judge_each = [], judge.judge_each
    monkeypatch.setattr(judge, "judge_each", lambda assignments: batches.append(assignments) or judge_each(assignments))
    assert trace_elements(judge, failure, [cause]).causes == [cause]
    assert (len(failure.verdict.others), len(batches)) == (4, 2)


@pytest.mark.parametrize("faults", [("walrus of a name", "walrus of a sum"), ("ge", "eq")])
def test_two_faults_of_one_construct_get_two_ids_in_one_run(judge, faults):
    first = replace(listed(judge, faults[0]), listed=False)
    assert listed(judge, faults[1]).key == first.key
    second = explain(judge, failure_of(judge, faults[1:], SHOWS[faults[1]]), [first]).cause
    assert second.id != first.id
    assert explain(judge, failure_of(judge, faults[:1], SHOWS[faults[0]]), [second, first]).cause.id == first.id


def test_an_entry_that_names_only_its_construct_is_narrowed_to_its_reproducer(judge):
    own, other = (failure_of(judge, [fault], SHOWS[fault]) for fault in ("walrus of a name", "walrus of a sum"))
    cause = listed(judge, "walrus of a name")
    old = with_symptoms(replace(cause, signs=cause.avoid), own.task.case, "compiler-crash", own.verdict.headline)
    assert (recognise(judge, own, [old]), recognise(judge, other, [old])) == (old, None)
