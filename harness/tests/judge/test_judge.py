"""Whatever one kernel does, it is blamed alone and the rest of its batch is judged."""

import os
import sys
import time
from dataclasses import replace

import psutil
import pytest
from samebits.harness.judge import Judge, Limits
from samebits.harness.judge.pool import JudgePool
from samebits.harness.judge.tasks import Task
from samebits.harness.targets.outcomes import Outcome
from samebits.harness.tests.judge import fakes
from samebits.harness.tests.judge.fakes import Fake, task
from samebits.harness.workers.process import WorkerDied
from samebits.oracles.printer import print_program
from samebits.oracles.reader import read_text


def verdict_among_good_kernels(judge, name, target):
    tasks = [task("good"), task("fine"), task(name), task("sound")]
    verdicts = [judgement.verdicts[target.name] for judgement in judge.judge(tasks, [target])]
    culprit = verdicts.pop(2)
    assert [(verdict.outcome, verdict.judged, verdict.comparisons) for verdict in verdicts] == [
        (Outcome.AGREED, 12, 12)
    ] * 3
    return culprit


@pytest.mark.parametrize(
    ("name", "outcome", "words"),
    [
        ("wrong", Outcome.WRONG_VALUE, "1 of 3 elements"),
        ("segfault", Outcome.CRASH, "SIGSEGV"),
        ("exits", Outcome.CRASH, "status 0"),
        ("hoards", Outcome.CRASH, "MemoryError"),
        ("spins", Outcome.HANG, "CPU time"),
        ("past_the_end", Outcome.STRAY_WRITE, "byte 0 past the end of output 0"),
        ("before_the_start", Outcome.STRAY_WRITE, "before the start of argument 0"),
        ("between", Outcome.STRAY_WRITE, "between the elements of output 0"),
        ("into_input", Outcome.STRAY_WRITE, "changed the memory of argument 0"),
        ("far_away", Outcome.STRAY_WRITE, "far outside"),
        ("very_far_away", Outcome.CRASH, "SIGSEGV"),
    ],
)
def test_a_fault_at_run_time_names_its_kernel_and_input(judge, name, outcome, words):
    verdict = verdict_among_good_kernels(judge, name, Fake())
    assert (verdict.outcome, verdict.input_index) == (outcome, 2)
    assert words in verdict.detail


@pytest.mark.parametrize(("name", "outcome"), [("segfault", Outcome.CRASH), ("sleeps", Outcome.HANG)])
def test_a_target_that_cannot_fork_costs_only_its_worker(judge, name, outcome):
    verdict = verdict_among_good_kernels(judge, name, Fake(forks=False))
    assert (verdict.outcome, verdict.input_index) == (outcome, 2)


@pytest.mark.parametrize(
    ("name", "words"),
    [
        ("compiler_raises", "ZeroDivisionError"),
        ("front_end_dies", "SIGABRT"),
        ("compiler_dies", "SIGKILL"),
        ("tool_sleeps", "no CPU"),
        ("tool_spins", "limit of CPU time"),
    ],
)
def test_a_fault_of_the_compiler_is_bisected_to_its_kernel(name, words):
    with Judge(Limits(patience=0.25)) as judge:
        verdict = verdict_among_good_kernels(judge, name, Fake(run_seconds=4, compile_scale=0.1))
    assert verdict.outcome is Outcome.COMPILER_CRASH
    assert words in verdict.detail


def test_a_fault_of_a_whole_batch_is_noted(judge):
    judgements = judge.judge([task("clashes"), task("clashes")], [Fake()])
    assert not any(judgement.failures for judgement in judgements)
    assert "two of one name" in next(iter(judge.take_notes()))


def test_an_input_that_the_device_declines_is_counted(judge):
    verdict = verdict_among_good_kernels(judge, "declines", Fake())
    assert (verdict.outcome, verdict.judged, sum(verdict.unjudged.values())) == (Outcome.AGREED, 9, 3)


@pytest.mark.parametrize(
    ("source", "code", "outcome"),
    [
        ("refuse", "PP104", Outcome.AGREED),
        ("refuse", "PP100", Outcome.WRONGLY_REFUSED),
        ("accept", "PP104", Outcome.WRONGLY_ACCEPTED),
    ],
)
def test_an_invalid_program_must_be_refused_with_its_code(judge, source, code, outcome):
    assert judge.judge([Task(None, source, refusal=code)], [Fake()])[0].verdicts["fake"].outcome is outcome


def test_a_valid_program_must_not_be_refused(judge):
    assert verdict_among_good_kernels(judge, "refuse", Fake()).outcome is Outcome.WRONGLY_REFUSED


def test_stored_results_take_the_place_of_the_oracle_in_their_own_mode(judge):
    good = task("good")
    first_result = judge.judge([good], [Fake()])[0].results[:1]
    stored = replace(good, expected=(first_result,) * 4, math="libm")
    verdicts = judge.judge([stored], [Fake(), Fake("other", math="portable")])[0].verdicts
    assert (verdicts["fake"].outcome, verdicts["fake"].input_index) == (Outcome.WRONG_VALUE, 1)
    assert verdicts["other"].outcome is Outcome.AGREED


def test_what_is_left_at_the_deadline_is_unjudged(judge):
    with judge.within(0.5):
        judgements = judge.judge([task("tool_sleeps")], [Fake()])
    assert judgements[0].verdicts["fake"].outcome is Outcome.UNJUDGED


def test_the_hook_runs_again_in_a_restarted_worker():
    with Judge(worker_hook=fakes.plant) as judge:
        with pytest.raises(WorkerDied, match="SIGABRT"):
            judge.call(os.abort)
        assert judge.call(os.getenv, "PLANTED") == "yes"
    assert "PLANTED" not in os.environ


def test_a_worker_has_the_variables_and_folder_of_its_start_and_nothing_of_an_earlier_one(tmp_path, monkeypatch):
    monkeypatch.setenv("EARLIER", "yes")
    with Judge(worker_hook=fakes.plant) as judge:
        assert judge.call(os.getenv, "EARLIER") == "yes"
    monkeypatch.delenv("EARLIER")
    monkeypatch.setenv("LATER", "yes")
    monkeypatch.chdir(tmp_path)
    with Judge() as judge:
        assert [judge.call(os.getenv, name) for name in ("EARLIER", "PLANTED", "LATER")] == [None, None, "yes"]
        assert judge.call(os.getcwd) == str(tmp_path)


def test_a_variable_that_python_reads_as_it_starts_reaches_a_worker_whose_server_may_be_killed(monkeypatch):
    monkeypatch.setenv("PYTHONINTMAXSTRDIGITS", "5000")
    with Judge() as judge:
        server = psutil.Process(judge.call(os.getppid)).parent()
        server.kill()
        assert not fakes.still_running([server])
        assert judge.call(sys.get_int_max_str_digits) == 5000
    with Judge() as judge:
        assert judge.call(sys.get_int_max_str_digits) == 5000


def test_the_pool_outlives_a_process():
    with JudgePool(1) as pool:
        before = pool.submit(fakes.pid_of_job).result()
        with pytest.raises(WorkerDied):
            pool.submit(fakes.die).result()
        assert pool.submit(fakes.pid_of_job).result() != before


def test_a_very_deep_tree_crosses_to_a_job_and_back():
    program = read_text("def k(x: int) -> int:\n    return x" + " + x" * 900).program
    with JudgePool(1) as pool:
        assert print_program(pool.submit(fakes.copied, program).result()) == print_program(program)


def test_killing_the_owner_leaves_no_process_and_no_file(tmp_path):
    script = (
        "from samebits.harness.judge import Judge; from samebits.harness.judge.pool import JudgePool;"
        "from samebits.harness.tests.judge.fakes import Fake, task;"
        "JudgePool(1).submit(Judge.judge, [task('tool_sleeps')], [Fake()]).result()"
    )
    owner = psutil.Popen([sys.executable, "-c", script], env=os.environ | {"TMPDIR": str(tmp_path)})
    try:
        while not any(child.name() == "sleep" for child in owner.children(recursive=True)):
            assert owner.poll() is None
            time.sleep(0.1)
        family = owner.children(recursive=True)
        assert list(tmp_path.iterdir())
    finally:
        owner.kill()
        owner.wait()
    assert not fakes.still_running(family)
    assert not list(tmp_path.iterdir())


def test_a_worker_leaves_lavapipes_optimizer_on(monkeypatch):
    monkeypatch.delenv("GALLIVM_PERF", raising=False)
    with Judge() as fresh:
        assert fresh.call(os.getenv, "GALLIVM_PERF", worker="vulkan") is None
