"""Reproducers, run as a user would run them."""

import subprocess
import sys

import pytest
from samebits.harness.judge.tasks import Task
from samebits.harness.judge.verdicts import Verdict
from samebits.harness.targets import TargetSettings, make_targets
from samebits.harness.targets.base import BaseTarget
from samebits.harness.targets.memory import stage
from samebits.harness.targets.outcomes import Outcome
from samebits.harness.triage import Failure
from samebits.harness.triage.reproducing import doubt_about, foreign_script, python_reproducer, tried_script
from samebits.harness.userfiles import tasks_for
from samebits.oracles.case import Case, Input, Operand
from samebits.oracles.dtypes import UINT8
from samebits.oracles.reader import read_text


def crash_without_results(folder, target, source="def kernel(a: int) -> None:\n    pass\n"):
    (folder / "k.py").write_text(source)
    [task] = tasks_for(folder / "k.py").values()
    return Failure(task, target, Verdict(Outcome.CRASH, input_index=0)).on_one_input()


@pytest.mark.parametrize(("body", "doubt"), [("1 // 0", ""), ("None", "exits with status 0")])
def test_a_kernel_that_has_no_results_is_still_called(tmp_path, body, doubt):
    class Scripted(BaseTarget):
        def script(self, kernel):
            return f"kernel = lambda a: {body}"

    failure = crash_without_results(tmp_path, target := Scripted("scripted"))
    assert doubt_about(foreign_script(failure, target), failure) == doubt


@pytest.mark.parametrize(("body", "doubt"), [("1 // 0", ""), ("a", "exits with status 0")])
def test_a_crash_needs_no_expected_values(tmp_path, body, doubt):
    class Scripted(BaseTarget):
        def script(self, kernel):
            return f"kernel = lambda a: {body}"

    failure = crash_without_results(
        tmp_path, target := Scripted("scripted"), "def kernel(a: int) -> int:\n    return a\n"
    )
    assert doubt_about(foreign_script(failure, target), failure) == doubt


def test_our_own_reproducer_calls_it_too(tmp_path):
    [target] = make_targets(["c"], TargetSettings())
    [script] = python_reproducer(crash_without_results(tmp_path, target), target.options).values()
    assert "returned = kernel(x0[()])" in script


EVERY_OTHER = Input((bytes([1, 7, 2]),), (Operand(UINT8, (2,), (2,), 0),), ())
TAKES_AN_ARRAY = "from postyp import Array, UInt8\ndef kernel(a: Array[UInt8]) -> None:\n    pass\n"


def crash_on_every_other(target):
    case = Case(read_text(TAKES_AN_ARRAY).program, "kernel", (EVERY_OTHER,))
    return Failure(Task(case), target, Verdict(Outcome.CRASH, input_index=0))


@pytest.mark.parametrize(("offset", "is_long"), [(0, False), (1, True), (-1, True), (3, True)])
def test_a_reproducer_is_given_the_bytes_that_a_stray_read_met(offset, is_long):
    image, [(_, _, start, _)], *_ = stage(EVERY_OTHER)

    class Straying(BaseTarget):
        def script(self, kernel):
            read = f"ctypes.string_at(a.ctypes.data + {offset}, 1)[0]"
            return f"import ctypes\nkernel = lambda a: 1 // ({read} - {image[start + offset]})"

    failure = crash_on_every_other(target := Straying("straying"))
    script, doubt = tried_script(failure, target)
    assert (doubt, "fromhex" in script) == ("", is_long)


def test_our_own_reproducer_has_the_bytes_between_elements(tmp_path):
    [target] = make_targets(["c"], TargetSettings())
    [script] = python_reproducer(crash_on_every_other(target), target.options).values()
    (tmp_path / "kernel.py").write_text(TAKES_AN_ARRAY)
    (tmp_path / "reproduce.py").write_text(script.replace("\nreturned =", "assert buffer0[33] == 7\nreturned ="))
    assert subprocess.run([sys.executable, "reproduce.py"], cwd=tmp_path).returncode == 0
