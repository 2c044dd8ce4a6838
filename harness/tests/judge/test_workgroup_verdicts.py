import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest
from samebits.harness.judge.tasks import Task
from samebits.harness.targets import TargetSettings, make_targets
from samebits.harness.targets.outcomes import Outcome
from samebits.harness.tests.judge.fakes import Launching
from samebits.harness.triage.interpreting.blame import find_wrong_stage
from samebits.harness.triage.records import failure_of
from samebits.harness.triage.reproducing import python_reproducer, reproduces, toolchain_reproducer
from samebits.oracles.case import Case, Launch, contiguous_input
from samebits.oracles.reader import read_text

SOURCE = """\
from postyp import Array, Int32
from samebits.compiler import gpu

@gpu.kernel
def total(a: Array[Int32], out: Array[Int32], *, scale: Int32) -> None:
    tile: Array[Int32] = gpu.shared(Int32, 16)
    me = gpu.local_id(0)
    tile[me] = gpu.subgroup_inclusive_sum(a[gpu.global_id(0)]) * scale
    gpu.barrier()
    gpu.atomic_add(out, me % 2, tile[15 - me])
    if me == 1:
        print("group", gpu.group_id(0), tile[3] / 8)
"""
ARGUMENTS = [np.arange(32, dtype=np.int32), np.zeros(2, np.int32), np.int32(3)]
INPUTS = tuple(contiguous_input(ARGUMENTS, launch=Launch((2, 1, 1), (16, 1, 1), size)) for size in (8, 4))
CASE = Case(read_text(SOURCE).program, "total", INPUTS)


def target(name):
    (made,) = make_targets([name], TargetSettings())
    if remedy := made.missing():
        pytest.skip(remedy)
    return made


@pytest.mark.parametrize("name", ["direct", "c:ubsan"])
def test_our_targets_launch_and_print(judge, name):
    verdict = judge.judge([CASE], [target(name)])[0].verdicts[name]
    assert (verdict.outcome, verdict.judged) == (Outcome.AGREED, 2), verdict.detail


def test_a_wrong_launch_is_told_and_its_script_fails_until_it_is_right(judge, tmp_path):
    direct, case = target("direct"), replace(CASE, inputs=INPUTS[:1])
    misprint = SOURCE.replace("/ 8", "/ 16")
    task, both = Task(case, misprint), Task(case, misprint.replace("me % 2", "0"))
    verdict, worse = (judgement.verdicts["direct"] for judgement in judge.judge([task, both], [direct]))
    assert verdict.outcome is worse.outcome is Outcome.WRONG_VALUE
    assert verdict.headline == "printed line 1: expected 'group 0 2.25\\n', got 'group 0 1.125\\n'"
    assert worse.headline.startswith("result 1[0]: expected")
    script = tmp_path / "reproduce.py"
    script.write_text(python_reproducer(failure_of(task, direct, verdict), direct.options)["reproduce.py"])
    for source, status in ((task.source, 1), (SOURCE, 0)):
        (tmp_path / "kernel.py").write_text(source)
        done = subprocess.run([sys.executable, script], capture_output=True, text=True, check=False)
        assert (done.returncode, done.stderr) == (status, "")


def test_the_c_driver_of_a_launch_checks_its_arrays(judge):
    c, task = target("c"), Task(replace(CASE, inputs=INPUTS[:1]))
    (judgement,) = judge.judge([task], [c])
    right = replace(judgement.verdicts["c"], outcome=Outcome.WRONG_VALUE, input_index=0, expected=judgement.results)
    failure = failure_of(task, c, right)
    files = toolchain_reproducer(judge, failure, c, find_wrong_stage(judge, failure))
    assert not reproduces(files, c.options)
    # Subgroups of 4 give other sums.
    assert reproduces(files | {"driver.c": files["driver.c"].replace("16, 1, 1, 8, 0}", "16, 1, 1, 4, 0}")}, c.options)


def test_what_a_target_cannot_launch_is_counted(judge):
    targets = [Launching("narrow", (4,)), Launching("other")]
    verdicts = judge.judge([CASE], targets)[0].verdicts
    assert (verdicts["narrow"].judged, verdicts["narrow"].unjudged) == (1, {"it has no subgroups of 8": 1})
    assert (verdicts["other"].outcome, verdicts["other"].detail) == (Outcome.UNSUPPORTED, "it has no workgroup kernels")
    assert judge.subgroup_sizes([target("c"), *targets]) == (4,)
    assert judge.subgroup_sizes([target("c")]) == (8,)
