import numpy as np
import pytest
from samebits.generators import Constraints, case_features, generate_from
from samebits.generators.mutating import MutatedChoices
from samebits.harness.campaign.focus import Focus
from samebits.harness.judge.tasks import Task
from samebits.harness.targets import TargetSettings, make_targets
from samebits.oracles.case import Case, contiguous_input
from samebits.oracles.dtypes import FLOAT64
from samebits.oracles.reader import read_text

DOUBLE = """
from postpyc import vectorize
from postyp import Float64
@vectorize
def kernel(a: Float64) -> Float64:
    return a + a
"""


def test_a_fast_version_counts_as_run_only_on_an_input_that_allows_it(judge):
    (target,) = make_targets(["c"], TargetSettings())
    inputs = [contiguous_input([np.ones(length)], [(FLOAT64, (length,))]) for length in (2, 64)]
    tasks = [Task(Case(read_text(DOUBLE).program, "kernel", (each,))) for each in inputs]
    short, long = (each.passes for each in judge.judge_each([(task, [target]) for task in tasks], coverage=True))
    if not long.changed.get("vectorize"):
        pytest.skip("this CPU has no vector version")
    assert (short.ran, long.ran) == ({"vectorize": False}, {"vectorize": True})
    assert (long.changed["inline"], long.changed["jam"]) == (True, False)


def test_a_campaign_with_a_focus_gets_kernels_that_the_pass_changes(samebits):
    status, data = samebits(
        "fuzz", "--targets", "direct", "--focus", "pass:unguard", "--kernels", 8, "--seed", 3, "--jobs", 1
    )
    assert (status, data["kernels"]) == (0, 8)
    assert data["passes"]["unguard"] >= 6
    assert data["passes"]["legalize"] == 8


def test_a_feature_is_a_focus_too(judge):
    trials = Focus.parse("flow:if").trials(judge, [], 1, 0, 6, Constraints())
    assert len({each.source for each in trials}) == 6
    assert all("flow:if" in case_features(each.case) for each in trials)


def test_choices_are_repeated_unless_they_are_mutated():
    first = MutatedChoices("a")
    source = generate_from(first).source
    assert generate_from(MutatedChoices("b", first.recording)).source == source
    assert generate_from(MutatedChoices("b", first.recording, 0.5)).source != source


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (("--focus", "pass:jamm"), "they have"),
        (("--focus", "flow:whlie"), "did you mean 'flow:while'"),
        (("--focus", "flow:while", "--engine", "atheris"), "--engine"),
        (("--hunt", "slow", "--targets", "vulkan"), "cannot take vulkan"),
    ],
)
def test_a_focus_or_a_hunt_that_cannot_work_is_refused(samebits, arguments, words):
    status, data = samebits("fuzz", "--targets", "qbe", *arguments)
    assert (status, words in data["error"]) == (2, True), data
