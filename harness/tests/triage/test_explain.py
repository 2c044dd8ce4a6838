"""Blame, ids, repeats and reproducers, on faults in the compiler, in wrapped tools, and in the real tools."""

import os
import shlex
import subprocess
import sys
from dataclasses import replace

import pytest
from samebits.compiler.options import Tools
from samebits.generators import inputs_for
from samebits.harness.judge import Judge
from samebits.harness.judge.tasks import Task
from samebits.harness.judge.verdicts import Verdict
from samebits.harness.targets import TargetSettings, make_targets
from samebits.harness.targets.outcomes import Outcome
from samebits.harness.tests.triage import faults
from samebits.harness.triage import Cause, Failure, explain, recognise
from samebits.harness.triage.interpreting.basics import BASICS, broken_basics
from samebits.oracles.reader import read_text

IMPORTS = "from postpyc import guvectorize, vectorize\nfrom postyp import *\n"
MIXED = """
def _blend(x: Int64, y: Int64) -> Int64:
    return x % y + 7 if x > y else x - y

@guvectorize([], "(n),()->(n)")
def kernel(data: Array[Int8], bias: Int64, out: Array[Int64]) -> None:
    for i in range(len(data)):
        square = data[i] * data[i]
        out[i] = _blend(square, bias) ^ i
"""
TOOLS = Tools.from_environment()


def one_liner(expression, dtype="Int64"):
    return f"@vectorize\ndef kernel(x: {dtype}, y: {dtype}) -> {dtype}:\n    return {expression}\n"


def target_named(name, **settings):
    return make_targets([name], TargetSettings(**settings))[0]


def failure_of(judge, source, target):
    task = Task(inputs_for(read_text(IMPORTS + source).program, "kernel", 0, 32))
    verdict = judge.judge([task], [target])[0].verdicts[target.name]
    assert verdict.outcome.failed, verdict
    return Failure(task, target, verdict)


def explained(judge, source, target):
    return explain(judge, failure_of(judge, source, target), seconds=600)


def wrapped(folder, tool, script="", flags=""):
    """`script` runs on each source file, which is in "$file"."""
    path = folder / f"faulty {tool}"
    loop = f'for file; do case "$file" in *.ssa | *.c) {script or ":"} ;; esac; done'
    path.write_text(f'#!/bin/sh\n{loop}\nexec {shlex.join(getattr(TOOLS, tool))} "$@" {flags}\n')
    path.chmod(0o755)
    return replace(TOOLS, **{tool: (str(path),)})


def reproduce(folder, explanation, tools=TOOLS):
    for name, text in {"kernel.py": explanation.source, **explanation.files}.items():
        (folder / name).write_text(text)
    python = [sys.executable, *["-S"] * ("shader.spvasm" in explanation.files), "reproduce.py"]
    command = ["sh", "reproduce.sh"] if "reproduce.sh" in explanation.files else python
    environment = os.environ | {"CC": tools.cc[0], "QBE": tools.qbe[0]}
    return subprocess.run(command, cwd=folder, env=environment, capture_output=True, text=True, timeout=300)


@pytest.mark.parametrize(
    ("fault", "culprit", "meaning", "operation"),
    [
        (faults.greater_is_less, "front end", "gt-as-lt", "a > b"),
        (faults.narrow_product_is_not_wrapped, "pass widen", "unwrapped-narrow-integer", " * "),
        (faults.modulo_is_floor_division, "pass legalize", "mod-as-floordiv", "a % b"),
    ],
)
def test_a_fault_in_a_shared_stage_is_one_cause_on_every_target(fault, culprit, meaning, operation):
    with Judge(worker_hook=fault) as judge:
        # A positive divisor has a quick path that is still right, and with that no one wrong meaning would fit.
        found = explained(judge, MIXED, target_named("c").with_options(passes_off=frozenset(["arithmetic"])))
        assert (found.cause.culprit, found.statements) == (culprit, 1)
        assert found.meaning.startswith(meaning)
        assert operation in found.first_difference
        before, after = found.ir
        assert ("function" in before and "function" in after and before != after) == culprit.startswith("pass ")
        known = [Cause.from_json(found.cause.to_json())]
        assert recognise(judge, failure_of(judge, MIXED, target_named("qbe")), known) == found.cause


def test_a_fault_that_reaches_the_runtime_library_is_a_repeat():
    with Judge(worker_hook=faults.greater_is_less) as judge:
        cause = explained(judge, one_liner("x > y"), target_named("qbe")).cause
        assert recognise(judge, failure_of(judge, one_liner("x // y", "Float64"), target_named("qbe")), [cause])


def test_a_fault_of_the_front_end_is_a_repeat_through_another_construct():
    with Judge(worker_hook=faults.negative_is_false) as judge:
        cause = explained(judge, one_liner("not x"), target_named("qbe")).cause
        assert cause.culprit == "front end"
        assert recognise(judge, failure_of(judge, one_liner("1 if x else 2"), target_named("qbe")), [cause]) == cause


def test_an_emitter_is_told_from_its_toolchain():
    with Judge(worker_hook=faults.emitters_add_for_sub) as judge:
        causes = [explained(judge, one_liner("x - y"), target_named(name)).cause for name in ("c", "qbe", "vulkan")]
    assert [cause.culprit for cause in causes] == ["c emitter", "qbe emitter", "vulkan emitter"]
    assert len({cause.id for cause in causes}) == 3


@pytest.mark.parametrize(
    ("fault", "outcome", "culprit"),
    [
        (faults.legalize_raises, Outcome.COMPILER_CRASH, "pass legalize"),
        (faults.modulo_is_refused, Outcome.WRONGLY_REFUSED, "front end"),
    ],
)
def test_a_failure_to_compile_is_reduced(fault, outcome, culprit, tmp_path):
    with Judge(worker_hook=fault) as judge:
        found = explained(judge, MIXED, target_named("qbe"))
        assert recognise(judge, failure_of(judge, one_liner("y % x"), target_named("c")), [found.cause])
    assert (found.verdict.outcome, found.cause.culprit, found.statements) == (outcome, culprit, 1)
    assert reproduce(tmp_path, found).returncode == 0


def test_a_wrongly_accepted_program_is_reduced(tmp_path):
    task, target = Task(None, IMPORTS + MIXED.replace("^ i", "+ 0.5"), refusal="PP101"), target_named("qbe")
    with Judge(worker_hook=faults.errors_are_swallowed) as judge:
        found = explain(judge, Failure(task, target, judge.judge([task], [target])[0].verdicts["qbe"]), seconds=600)
    assert (found.verdict.outcome, found.cause.culprit) == (Outcome.WRONGLY_ACCEPTED, "front end")
    assert found.statements <= 2
    assert reproduce(tmp_path, found).returncode == 0


def test_a_broad_fault_of_qbe_has_one_id_whatever_shows_it(judge, tmp_path):
    tools = wrapped(tmp_path, "qbe", """sed -i 's/ sub / add /; s/ sar / shr /' "$file" """)
    target = target_named("qbe", tools=tools)
    found = explained(judge, one_liner("x - y", "Float32"), target)
    assert (found.cause.culprit, found.meaning.partition(":")[0]) == ("qbe", "sub-as-add")
    assert explained(judge, one_liner("-x"), target).cause.id == found.cause.id
    assert recognise(judge, failure_of(judge, one_liner("x % y", "UInt16"), target), [found.cause]) == found.cause
    assert recognise(judge, failure_of(judge, one_liner("x >> 3"), target), [found.cause]) is None
    assert set(found.files) == {"reproduce.sh", "kernels.ssa", "driver.c"}
    assert "expected -1.0" in (run := reproduce(tmp_path, found, tools)).stdout
    assert (run.returncode, reproduce(tmp_path, found).returncode) == (1, 0)


def test_a_hang_is_reduced(judge, tmp_path):
    tools = wrapped(tmp_path, "qbe", """sed -i 's/ sar / or /' "$file" """)
    source = (
        "def kernel(x: Int64) -> Int64:\n    n = 0\n    while x > 0:\n        x >>= 1\n        n += 1\n    return n\n"
    )
    found = explained(judge, source, target_named("qbe", tools=tools))
    assert (found.verdict.outcome, found.cause.summary) == (Outcome.HANG, "qbe gets `shr` wrong")
    assert found.statements <= 3


def test_a_tool_that_crashes_is_blamed(judge, tmp_path):
    tools = wrapped(tmp_path, "qbe", 'grep -q " udiv " "$file" && kill -SEGV $$')
    found = explained(judge, MIXED.replace("x % y", "Int64(UInt64(x) // UInt64(y))"), target_named("qbe", tools=tools))
    assert (found.verdict.outcome, found.cause.culprit, found.statements) == (Outcome.COMPILER_CRASH, "qbe", 1)
    assert reproduce(tmp_path, found, tools).returncode != 0
    assert reproduce(tmp_path, found).returncode == 0


def test_fast_math_is_one_cause(judge, tmp_path):
    tools = wrapped(tmp_path, "cc", flags="-ffast-math")
    target = target_named("c", tools=tools)
    found = explained(judge, "def kernel(x: Float64) -> Float64:\n    return x / 3.0\n", target)
    assert found.cause.culprit == "C compiler"
    assert recognise(judge, failure_of(judge, one_liner("x != x", "Float32"), target), [found.cause]) == found.cause
    assert (reproduce(tmp_path, found, tools).returncode, reproduce(tmp_path, found).returncode) == (1, 0)


def test_a_c_compiler_that_spoils_qbes_output_is_blamed(judge, tmp_path):
    target = target_named("qbe", tools=wrapped(tmp_path, "cc", "sed -i s/subsd/addsd/ kernels.s"))
    assert explained(judge, one_liner("x - y", "Float64"), target).cause.culprit == "C compiler"


def test_qbe_drops_an_added_zero(judge, tmp_path):
    found = explained(judge, one_liner("(x + Float32(0.0)) * y", "Float32"), target_named("qbe", no_workarounds=True))
    assert found.source.endswith("def kernel(a: Float64) -> Float64:\n    return a + 0.0\n")
    assert "+ 0.0" in found.cause.summary
    assert found.meaning.startswith("dropped-identity")
    assert reproduce(tmp_path, found).returncode == 1


def test_faults_of_the_vulkan_driver_stay_distinct(judge, tmp_path):
    """Both are in every lavapipe from 22 to 26."""
    target = target_named("vulkan", no_workarounds=True)
    found = explained(judge, one_liner("0.0 / x", "Float64"), target)
    assert (found.cause.culprit, found.cause.key) == ("Vulkan driver", "lavapipe-zero-dividend")
    assert recognise(judge, failure_of(judge, one_liner("0.0 / (x + y)", "Float64"), target), [found.cause])
    assert not recognise(judge, failure_of(judge, one_liner("x / 0.0", "Float64"), target), [found.cause])
    run = reproduce(tmp_path, found)
    assert (run.returncode, run.stdout.splitlines()[-1]) == (1, "wrong")


def test_what_does_not_fail_again_is_flaky(judge):
    task = Task(inputs_for(read_text(IMPORTS + MIXED).program, "kernel", 0, 2))
    found = explain(judge, Failure(task, target_named("qbe"), Verdict(Outcome.CRASH, "once", input_index=1)))
    assert (found.flaky, found.cause.culprit, found.tests) == (True, "undetermined", 0)


def test_every_basic_check_is_judged_and_a_sound_tool_passes_them(judge, tmp_path):
    assert broken_basics(judge, target_named("qbe")) == ()
    nothing_works = wrapped(tmp_path, "qbe", """sed -i 's/^\\tret .*/\\thlt/' "$file" """)
    assert broken_basics(judge, target_named("qbe", tools=nothing_works)) == tuple(basic.name for basic in BASICS)
