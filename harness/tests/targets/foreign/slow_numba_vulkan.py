"""The real numba-vulkan. It is slow, so pytest takes this file only by name: `tox -e numba-vulkan`."""

from dataclasses import replace

import numpy as np
from samebits import corpus
from samebits.harness.judge import Judge
from samebits.harness.judge.tasks import Task
from samebits.harness.targets.foreign import numba_vulkan
from samebits.harness.targets.kit.calls import execute
from samebits.harness.targets.outcomes import Outcome
from samebits.harness.tests.bench.test_workgroup_benchmarks import CASES, case_of
from samebits.harness.tests.targets.foreign import inferring
from samebits.harness.triage import Failure
from samebits.harness.triage.probing.diagnosis import diagnose
from samebits.harness.triage.probing.witnesses import find_culprit
from samebits.oracles.casefile import read_case

TARGET = numba_vulkan.target(None)


def test_what_it_does_by_design_raises_no_alarm():
    inferring.check_that_its_design_raises_no_alarm("numba-vulkan")


def test_the_corpus_shows_its_faults():
    inferring.check_that_the_corpus_shows_its_faults("numba-vulkan")


def test_faults_of_the_driver_are_told_apart():
    faults = ("abs_of_a_root", "division_by_constant_zero", "plus_zero", "times_zero", "variable_after_break")
    inferring.check_that_faults_are_told_apart("numba-vulkan", faults)


def test_a_short_campaign_finds_a_fault_that_its_reproducer_shows(tmp_path):
    inferring.check_a_short_campaign("numba-vulkan", tmp_path, seed=301, kernels=16, others=("Vulkan driver", "numba"))


def test_a_choice_between_arrays_is_unsupported():
    source = "def kernel(a: Array[int], b: Array[int], c: Bool) -> None:\n    x = a if c else b\n    x[0] = 1\n"
    (verdict,) = inferring.verdicts(TARGET.name, [inferring.task(source)])
    assert verdict.outcome is Outcome.UNSUPPORTED, verdict.headline


def test_the_interpreter_gives_its_shaders_the_meaning_of_the_oracle():
    sources = (inferring.BY_DESIGN, inferring.PLAIN, inferring.STRIDED)
    with Judge() as judge:
        for judgement in judge.judge([*map(inferring.task, sources)], [TARGET.witnesses()[0].target]):
            verdict = judgement.verdicts[TARGET.name]
            assert verdict.outcome is Outcome.AGREED, verdict.headline
            assert not [reason for reason in verdict.unjudged if "interpret" in reason]


def test_the_corpus_workgroup_kernels_agree_on_the_driver_and_on_the_interpreter():
    with Judge() as judge:
        for target in (TARGET, TARGET.witnesses()[0].target):
            for judgement in judge.judge([Task(case_of(name)) for name in CASES], [target]):
                verdict = judgement.verdicts[TARGET.name]
                assert (verdict.outcome, verdict.unjudged) == (Outcome.AGREED, {}), verdict.headline


def test_the_script_of_a_workgroup_kernel_launches_it():
    arrays, launch, expected = CASES["bitonic_sort"]
    kernel = replace(TARGET.kernel(case_of("bitonic_sort").program, "bitonic_sort"), in_c_order=True)
    out = np.zeros_like(expected)
    execute(TARGET.script(kernel), np=np)["kernel"][launch.subscript](arrays[0], out)
    assert (out == expected).all()


def test_each_fault_in_the_corpus_is_laid_to_its_culprit():
    """A driver or a version that lacks a fault has nothing to explain."""
    culprits = {}
    with Judge() as judge:
        for folder in corpus.fault_folders(TARGET.name):
            case = read_case(folder)
            task = Task.of_stored(case)
            verdict = judge.judge([task], [TARGET])[0].verdicts[TARGET.name]
            if verdict.outcome.failed:
                failure = Failure(task, TARGET, verdict)
                found = find_culprit(judge, failure, TARGET, diagnose(frozenset(), failure.at_run_time))
                culprits[folder.name] = found.name, case.notes["culprit"]
    assert culprits
    assert not {name: pair for name, pair in culprits.items() if pair[0] != pair[1]}
