"""A target that promises to agree with a reference of its own, and not with CPython."""

import numpy as np
import pytest
from samebits.harness.judge.ordinary.verdicts import OTHER_MEANING, FunctionTask, judge_function
from samebits.harness.tests.judge.ordinary.editing import Referring
from samebits.oracles.ordinary.calls import Call
from samebits.oracles.ordinary.subjects import Source, Subject

TEXT = "import numpy as np\ndef kernel(a):\n    return a / 10\n"


@pytest.mark.parametrize(
    ("reference", "compiled", "outcome", "detail"),
    [
        ("a / 7", "a / 7", "agreed", ""),
        ("a / 10", "a / 7", "wrong-value", "expected 0.3,"),
        ("a * 0.1", "a / 7", "wrong-value", "expected 0.30000000000000004,"),
        ("a * 0.1", "a / 10", "rounding", "got 0.3"),
        ("a / 7", "a / 10", "unjudged", OTHER_MEANING),
        ("a[9]", "a / 10", "unjudged", "its reference fails: IndexError"),
    ],
)
def test_the_verdict_is_against_the_reference(runner, reference, compiled, outcome, detail):
    target = Referring(old="a / 10", new=compiled, in_reference=reference)
    task = FunctionTask(Subject(Source.of_text(TEXT), "kernel"), (Call.of((np.array([3.0]),)),), 1)
    verdict = judge_function(runner, task, [target]).verdicts[target.name]
    assert verdict.outcome == outcome
    assert detail in verdict.detail
