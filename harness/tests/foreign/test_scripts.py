"""Reproducers, run as a user would run them."""

import pytest
from samebits.harness.explain import Failure
from samebits.harness.explain.blackbox.scripts import doubt_about, reproducer
from samebits.harness.explain.reproducers.python import python_reproducer
from samebits.harness.outcomes import Outcome, Ruling
from samebits.harness.targets import TargetSettings, make_targets
from samebits.harness.targets.base import BaseTarget
from samebits.harness.userfiles import tasks_for


def crash_without_results(folder, target, source="def kernel(a: int) -> None:\n    pass\n"):
    (folder / "k.py").write_text(source)
    [task] = tasks_for(folder / "k.py").values()
    return Failure(task, target, Ruling(Outcome.CRASH, input_index=0)).on_one_input()


@pytest.mark.parametrize(("body", "doubt"), [("1 // 0", ""), ("None", "exits with status 0")])
def test_a_kernel_that_has_no_results_is_still_called(tmp_path, body, doubt):
    class Scripted(BaseTarget):
        def script(self, kernel):
            return f"kernel = lambda a: {body}"

    failure = crash_without_results(tmp_path, target := Scripted("scripted"))
    assert doubt_about(reproducer(failure, target), failure) == doubt


@pytest.mark.parametrize(("body", "doubt"), [("1 // 0", ""), ("a", "exits with status 0")])
def test_a_crash_needs_no_expected_values(tmp_path, body, doubt):
    class Scripted(BaseTarget):
        def script(self, kernel):
            return f"kernel = lambda a: {body}"

    failure = crash_without_results(
        tmp_path, target := Scripted("scripted"), "def kernel(a: int) -> int:\n    return a\n"
    )
    assert doubt_about(reproducer(failure, target), failure) == doubt


def test_our_own_reproducer_calls_it_too(tmp_path):
    [target] = make_targets(["c"], TargetSettings())
    [script] = python_reproducer(crash_without_results(tmp_path, target), target.options).values()
    assert "returned = kernel(x0[()])" in script
