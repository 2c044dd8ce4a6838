"""Other compilers, the sanitizers and another machine: clean on our code, and seen to fail on bad code."""

import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from samebits.compiler.backends.qbe.workarounds import WORKAROUNDS
from samebits.harness.conformance.suite import all_checks, judge_checks, matching
from samebits.harness.judge.tasks import Task
from samebits.harness.targets import TargetSettings, make_targets
from samebits.harness.targets.extras import TEST_TARGETS
from samebits.harness.targets.outcomes import Outcome
from samebits.harness.triage import Failure, explain
from samebits.harness.triage.reproducing import python_reproducer
from samebits.oracles.case import Case, contiguous_input
from samebits.oracles.reader import read_text

HEAD = "from postpyc.math import exp\nfrom postyp import Array, f64, i64\n"
SAMPLE = (
    *("integer-wrapping/Int64,Int64", "shifts/Int32,Int32", "saturation/to-Int32/Float64"),
    *("layouts/*/Float32", "aliasing/*", "overlap/*", "complex/Complex64"),
)


def task(text, *arguments):
    program = read_text(HEAD + text).program
    inputs = (contiguous_input([np.asarray(value) for value in arguments]),)
    return Task(Case(program, program.functions[-1].name, inputs), HEAD + text)


def verdicts(judge, name, tasks, **settings):
    targets = make_targets([name], TargetSettings(**settings))
    return [judgement.verdicts[name] for judgement in judge.judge(tasks, targets)]


@pytest.mark.parametrize("name", TEST_TARGETS)
def test_our_code_is_right_and_clean(judge, name):
    everything = all_checks()
    checks = [
        check
        for pattern in SAMPLE[: -1 if name.startswith("qbe") else None]
        for check in matching(everything, pattern)[:3]
    ]
    marks = judge_checks(judge, checks, make_targets([name], TargetSettings()))
    assert len(marks) >= len(SAMPLE)
    assert [(mark.check, mark.detail) for mark in marks if mark.outcome is not Outcome.AGREED] == []


def test_tcc_passes_and_returns_complex_numbers_though_it_has_no_such_type(judge):
    squares = task("from postyp import Complex128\ndef f(a: Complex128) -> Complex128:\n    return a * a\n", 1 + 2j)
    assert [verdict.outcome for verdict in verdicts(judge, "c:tcc", [squares])] == [Outcome.AGREED]


def test_a_sanitizers_report_is_a_failure_although_the_bits_are_right(project, faulty, judge):
    signed = r"s/\(i64\)\(\(u64\)(\w+) \+ \(u64\)(\w+)\)/\1 + \2/"
    reads_on = r"s/= load_f64\((\w+)\)/= (((volatile char *)\1)[8], load_f64(\1))/"
    faulty("cc", f"{signed};{reads_on}")
    (project / "pyproject.toml").write_text("[tool.samebits.variants.x]\nbase = 'c:sanitize'\ncc = './faulty tool'")
    adds = "def f(a: i64, b: i64) -> i64:\n    return a + b\n"
    tasks = [task(adds, 2**62, 2**62), task("def f(a: Array[f64]) -> f64:\n    return a[0]\n", [1.5]), task(adds, 1, 2)]
    overflow, overread, clean = verdicts(judge, "x", tasks)
    assert overflow.outcome is Outcome.CRASH and "signed integer overflow" in overflow.headline
    assert overread.outcome is Outcome.CRASH and "AddressSanitizer" in overread.headline
    assert clean.outcome is Outcome.AGREED

    # The reproducer fails for as long as the C is at fault.
    (target,) = make_targets(["x"], TargetSettings())
    Path("kernel.py").write_text(tasks[0].source)
    script = python_reproducer(Failure(tasks[0], target, overflow), target.options)["reproduce.py"]
    Path("reproduce.py").write_text(script)
    assert b"signed integer overflow" in subprocess.run([sys.executable, "reproduce.py"], capture_output=True).stderr
    faulty("cc", "")
    assert subprocess.run([sys.executable, "reproduce.py"], capture_output=True).returncode == 0


def test_under_an_emulator_a_bad_kernel_costs_its_batch_nothing(project, faulty, judge):
    edits = (
        r"s/^\tstorel 111, (%\w+)/&\n\t%far =l add \1, 8\n\tstoreb 0, %far/",
        r"s/^\tstorel 222, .*/\tstorel 222, 8/",
        r"s/^\tstorel 333, .*/@spin\n\tjmp @spin\n@after/",
        r"s/^\tstorel 444,/\tstorel 445,/",
    )
    faulty("qbe", ";".join(edits))
    (project / "pyproject.toml").write_text("[tool.samebits.variants.x]\nbase = 'qbe:arm64'\nqbe = './faulty tool'")
    tasks = [task(f"def f(a: Array[i64]) -> None:\n    a[0] = {value}\n", [0]) for value in (111, 222, 333, 444, 555)]
    found = verdicts(judge, "x", tasks)
    assert [each.outcome.value for each in found] == ["stray-write", "crash", "hang", "wrong-value", "agreed"]
    assert "byte 0 past the end" in found[0].detail and "SIGSEGV" in found[1].detail


def test_another_machines_libm_is_not_held_to_this_ones_bits(project, judge):
    (project / "pyproject.toml").write_text("[tool.samebits.variants.x]\nbase = 'qbe'\nemulator = 'env'")
    tasks = [task(f"def f(a: f64) -> f64:\n    return {body}\n", 0.3) for body in ("exp(a)", "a ** a", "a % 0.2")]
    found = verdicts(judge, "x", tasks, math="libm")
    assert [each.outcome.value for each in found] == ["unsupported", "unsupported", "agreed"]
    assert verdicts(judge, "x", tasks[:1])[0].outcome is Outcome.AGREED


def test_the_nan_loop_of_arm64_is_blamed_on_qbe_with_a_reproducer_that_stands_alone(judge, tmp_path):
    (target,) = make_targets(["qbe:arm64"], TargetSettings())
    exposed = target.with_options(workarounds_off=frozenset(["qbe-arm64-nan-branch"]))
    probe = next(each.probe for each in WORKAROUNDS if each.name == "qbe-arm64-nan-branch")
    loop = task(probe.source.replace("@vectorize\n", ""), *probe.arguments)
    guarded, verdict = (judge.judge([loop], [each])[0].verdicts["qbe:arm64"] for each in (target, exposed))
    assert guarded.outcome is Outcome.AGREED
    if verdict.outcome is Outcome.AGREED:
        assert not target.versions()["qbe"].startswith("qbe 1.2")
        return
    explanation = explain(judge, Failure(loop, exposed, verdict), seconds=0)
    assert (explanation.cause.culprit, explanation.cause.key) == ("qbe", "qbe-arm64-nan-branch")
    for name, text in explanation.files.items():
        (tmp_path / name).write_text(text)
    # CC names a compiler for this machine, and must not be taken for the cross compiler.
    done = subprocess.run(["sh", tmp_path / "reproduce.sh"], env=os.environ | {"CC": "false"}, capture_output=True)
    assert (done.returncode, done.stdout.split()[-1]) == (1, b"wrong")
