"""A target that `forks_each_call` keeps its worker, and no call meets what another left."""

import pytest
from samebits.harness.tests.judge.ordinary.damaging import Damaging
from samebits.harness.workers.clock import RUN, TOOLS, Clock
from samebits.oracles.ordinary.calls import Call
from samebits.oracles.ordinary.subjects import Source, Subject

SUBJECT = Subject(Source.of_text("def kernel(what):\n    return 0\n"), "kernel")


def run(runner, what):
    return runner.compiled(Damaging(), SUBJECT, Call.of((what,)), 5)


def worker_and_calls_seen(runner):
    return [int(each) for each in run(runner, "").arrays(Call.of(("",))).values()]


@pytest.mark.parametrize(
    ("what", "outcome", "detail"),
    [
        ("abort", "crash", "was killed by SIGABRT\ncorrupted size"),
        ("exit", "crash", "exited with status 0"),
        ("refuse", "unsupported", "no such export"),
    ],
)
def test_a_call_takes_its_damage_with_it(runner, what, outcome, detail):
    worker, _ = worker_and_calls_seen(runner)
    trouble = run(runner, what)
    assert trouble.outcome == outcome and trouble.detail.endswith(detail)
    runner.restart(Damaging())
    assert worker_and_calls_seen(runner) == [worker, 1]


def test_the_worker_is_still_renewed_after_many_functions(runner):
    worker, _ = worker_and_calls_seen(runner)
    runner.renew(Damaging(), 1)
    assert worker_and_calls_seen(runner)[0] != worker


def test_the_time_of_a_child_is_charged_once(monkeypatch):
    readings = iter([0, 2, 3, 7])
    monkeypatch.setattr("samebits.harness.workers.clock._children_seconds", lambda: next(readings))
    monkeypatch.setattr("time.process_time", lambda: 0)
    clock = Clock()
    with clock.timing(TOOLS, children=TOOLS), clock.timing(RUN, children=RUN):
        pass
    assert clock.take() == {RUN: 1, TOOLS: 6}
