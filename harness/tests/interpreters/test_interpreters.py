"""The interpreters must clear every stage of a sound compiler, or they would blame the innocent."""

import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest
from samebits.compiler.ir.types import F32, F64, I32, I64, U64
from samebits.compiler.options import Options
from samebits.generators import generate
from samebits.harness.interpreters.arithmetic import bits_of, compute
from samebits.harness.interpreters.machine import Fault
from samebits.harness.judge.tasks import Task
from samebits.harness.judge.verdicts import Verdict
from samebits.harness.targets.outcomes import Outcome
from samebits.harness.targets.postc import PostcTarget
from samebits.harness.triage import Failure
from samebits.harness.triage.interpreting.stages import BACKEND, FRONT_END, Question, interpret_stages
from samebits.harness.triage.reproducing import python_reproducer, reproduces, toolchain_reproducer
from samebits.harness.triage.running import math_named
from samebits.oracles.cpython import Oracle

WHAT_QBE_LACKS = frozenset({frozenset({"type:Float16"}), frozenset({"type:Complex*"})})


def sound_runs(backend, count):
    """Each is dressed as a failure, which is what the ladder and the reproducers take."""
    target = PostcTarget(backend, Options(backend))
    for index in range(count):
        if case := generate(11, index, WHAT_QBE_LACKS if backend == "qbe" else frozenset()).case:
            oracle = Oracle(case.program, case.entry, math_named(target.math))
            for given in case.inputs[index % len(case.inputs) :] + case.inputs:
                if any(result.data and any(result.written or b"\1") for result in oracle.run(given).results):
                    verdict = Verdict(Outcome.WRONG_VALUE, input_index=0, expected=oracle.run(given).results)
                    yield Failure(Task(replace(case, inputs=(given,))), target, verdict)
                    break


def located_in(judge, run):
    question = Question(run.source, run.export, run.target.options, run.task.case.inputs[0], run.verdict.expected)
    return judge.call(interpret_stages, [question], worker=run.target.worker)[0]


def spoilt(run):
    """The same run, expecting other bits."""
    expected = tuple(
        replace(result, data=np.where(result.array() == 1, 0, 1).astype(result.dtype.numpy_name).tobytes())
        for result in run.verdict.expected
    )
    return replace(run, verdict=replace(run.verdict, expected=expected))


@pytest.mark.parametrize("backend", ["c", "qbe", "vulkan"])
def test_every_stage_gives_the_oracles_answer(judge, backend):
    runs = list(sound_runs(backend, 9))
    assert len(runs) > 6
    for run in runs:
        located = located_in(judge, run)
        assert (located.stage, located.emitted_is_right) == (BACKEND, backend != "c"), (located.symptom, run.source)
    assert located_in(judge, spoilt(runs[0])).stage == FRONT_END


@pytest.mark.parametrize("backend", ["c", "qbe", "vulkan"])
def test_a_toolchain_reproducer_passes_exactly_when_the_bits_are_right(judge, backend):
    for run in sound_runs(backend, 2):
        located, options = located_in(judge, run), run.target.options
        assert not reproduces(toolchain_reproducer(judge, run, run.target, located), options), run.source
    assert reproduces(toolchain_reproducer(judge, spoilt(run), run.target, located), options)


def test_a_python_reproducer_passes_exactly_when_the_bits_are_right(tmp_path):
    def status(run):
        (tmp_path / "kernel.py").write_text(run.source)
        (tmp_path / "reproduce.py").write_text(python_reproducer(run, run.target.options)["reproduce.py"])
        done = subprocess.run([sys.executable, tmp_path / "reproduce.py"], capture_output=True, text=True)
        assert "Traceback" not in done.stderr
        return done.returncode

    runs = {run.task.case.function.kind: run for run in sound_runs("c", 24)}
    assert [status(run) for run in runs.values()] == [0, 0, 0]
    assert status(spoilt(runs["vectorize"])) == 1


def test_an_integer_is_rounded_to_float32_once():
    just_over_halfway = 2**60 + 2**36 + 1
    assert compute("convert", [U64], F32, [just_over_halfway]) == bits_of(F32, 2.0**60 + 2.0**37)


@pytest.mark.parametrize(
    ("name", "types", "result", "values"),
    [("quot", [I64, I64], I64, [1, 0]), ("shl", [I32, I32], I32, [1, 32]), ("convert", [F64], I32, [2.0**31])],
)
def test_a_broken_precondition_is_a_fault(name, types, result, values):
    with pytest.raises(Fault):
        compute(name, types, result, list(map(bits_of, types, values)))
