"""The campaign's order, budgets and checkpoints, on an executor whose jobs are simulated and end in a random order."""

import itertools
import math
import random
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from types import SimpleNamespace

import pytest
from samebits.harness.campaign import work
from samebits.harness.campaign.budget import Budget
from samebits.harness.campaign.driver import Campaign
from samebits.harness.campaign.journal import Journal
from samebits.harness.campaign.ledger import Prior
from samebits.harness.campaign.plan import generated_rounds
from samebits.harness.campaign.work import Hit, JobResult, PendingFailure
from samebits.harness.errors import Unavailable
from samebits.harness.judge import Judge
from samebits.harness.judge.tasks import Task
from samebits.harness.judge.verdicts import Verdict
from samebits.harness.targets import TargetSettings, make_targets
from samebits.harness.targets.outcomes import Outcome
from samebits.harness.triage import Cause, Failure, steps
from samebits.harness.triage.findings import FindingBundle
from samebits.harness.workers.process import WorkerDied
from samebits.reports.findings import Finding, folder_of, read_finding
from samebits.reports.store import open_store, read_store

[TARGET] = make_targets(["qbe"], TargetSettings())


class Killed(BaseException):
    pass


def listener(**methods):
    return SimpleNamespace(**dict.fromkeys(["judged", "found", "tick"], lambda _: None) | methods)


class Simulation(ThreadPoolExecutor):
    """Kernel `index` has the fault `fault_of(index)`, if any, unless the chunk steers round it.

    A fault `name.face` is recognised as any other face of that name, but reducing it gives an id of its own.
    """

    def __init__(self, jobs, fault_of):
        super().__init__(jobs)
        self.jobs, self.fault_of = jobs, fault_of
        self.reductions, self.sizes = 0, {}
        self.delays = random.Random(jobs)

    def submit(self, function, *args):
        simulated = self.judge if function is work.judge_chunk else self.investigate
        delay = self.delays.random() / 300
        return super().submit(lambda: time.sleep(delay) or simulated(*args))

    def judge(self, chunk, targets, known, seconds):
        result = JobResult()
        result.tally.kernels = self.sizes[chunk.start] = chunk.count
        for index in range(chunk.start, chunk.start + chunk.count):
            if (fault := self.fault_of(index)) and fault not in [cause.id for cause in known]:
                failure = Failure(Task(None, fault, refusal="PP100"), TARGET, Verdict(Outcome.CRASH, fault))
                result.failures.append(PendingFailure(str(index), failure))
                result.tally.targets["qbe"].kernels["failed"] += 1
                result.tally.targets["qbe"].coverage["+", fault] += 1
        return result

    def investigate(self, failures, known, reducible, seconds):
        result, names = JobResult(), {cause.id.partition(".")[0]: cause.id for cause in known}
        for pending in failures:
            if cause := names.get(pending.failure.task.source.partition(".")[0]):
                result.hits.append(Hit(cause, pending.origin, "qbe"))
            else:
                result.failures.append(replace(pending, ruled_out=len(known)))
        if result.failures and reducible:
            self.reductions += 1
            first = result.failures[0]
            fault = first.failure.task.source
            finding = Finding(fault, "qbe", "crash", fault, targets=["qbe"], origin=first.origin)
            result.discovery = steps.Discovery(Cause(fault, fault, "qbe"), FindingBundle(finding, {}))
        return result


@pytest.fixture
def store(tmp_path):
    with read_store(tmp_path) as in_memory:
        yield in_memory


def run(simulation, store, kernels=None, given=None, resumed=None, listen=lambda _: listener(), **budget):
    campaign = Campaign(generated_rounds(None, 0, kernels), None, Budget(**budget), given)
    journal = Journal(store, resumed or store.start_run("fuzz"))
    journal.restore(campaign)
    shown = listen(campaign)
    campaign.on_judged = shown.judged
    with simulation:
        campaign.run(simulation, shown, journal)
    return campaign


def results(campaign):
    findings = [(finding.id, finding.origin, finding.hits) for finding in campaign.ledger.findings]
    return findings, campaign.tally, campaign.ledger.unexamined, campaign.ending


def three_faults(index):
    return "common" if index % 5 == 3 else "rare" if index % 150 == 149 else "late" if index in (700, 701) else None


def many_faults(index):
    return f"fault{index * index % 23}" if index % 7 == 0 else three_faults(index)


def test_findings_and_hits_do_not_depend_on_the_number_of_jobs(tmp_path):
    for jobs in (1, 2, 7, 40):
        simulation = Simulation(jobs, three_faults)
        with open_store(tmp_path / str(jobs)) as store:
            findings, tally, _, ending = results(run(simulation, store, 2000))
        # The first three rounds end at kernels 64, 192 and 320. A cause is steered round from two rounds on.
        assert findings == [("common", "3", 38), ("rare", "149", 2), ("late", "700", 2)]
        assert (tally.kernels, ending, simulation.reductions) == (2000, "finished", 3)
        assert read_finding(folder_of(store.out, "common")).hits == 38


def test_rounds_are_small_only_while_they_find_causes(store):
    simulation = Simulation(2, lambda index: "fault" if index == 700 else None)
    run(simulation, store, 3000)
    sizes = [size for _, size in sorted(simulation.sizes.items())]
    runs = [(size, len(list(alike))) for size, alike in itertools.groupby(sizes)]
    assert runs[:5] == [(8, 8), (16, 8), (32, 8), (48, 16), (16, 16)] and sizes[-2] == 48


@pytest.mark.parametrize("jobs", [1, 5])
def test_a_campaign_that_is_killed_again_and_again_has_the_results_of_an_unbroken_one(store, tmp_path, jobs):
    with read_store(tmp_path) as other:
        unbroken = results(run(Simulation(3, many_faults), other, 1500))
    chance, begun, shown, kills = random.Random(jobs), store.start_run("fuzz"), set(), 0

    def maybe_kill(_):
        if chance.random() < 0.15:
            raise Killed

    def listen(campaign):
        found = lambda finding: shown.add(finding.id) or maybe_kill(None)  # noqa: E731
        return listener(judged=maybe_kill, found=found if kills < 25 else lambda _: None, tick=lambda _: None)

    while True:
        try:
            campaign = run(Simulation(jobs, many_faults), store, 1500, resumed=begun, listen=listen)
            break
        except Killed:
            kills += 1
            assert shown <= {entry.finding.id for entry in store.findings()}
    assert kills >= 20 and results(campaign) == unbroken
    assert [(entry.finding.id, entry.finding.origin, entry.finding.hits) for entry in store.findings()] == unbroken[0]


def test_an_interrupt_keeps_a_failure_that_was_not_yet_reduced_until_it_is(tmp_path):
    with open_store(tmp_path) as store:
        listen = lambda campaign: listener(judged=lambda _: campaign.interrupt.set())  # noqa: E731
        campaign = run(Simulation(1, three_faults), store, 100, listen=listen)
        [finding] = campaign.ledger.findings
        assert (campaign.ending, finding.reduced) == ("interrupted", False)
        assert (folder_of(tmp_path, finding.id) / "kernel.py").read_text() == "common"
        findings, *_ = results(run(Simulation(1, three_faults), store, 100, resumed=store.runs()[0]))
        assert findings == [("common", "3", 20)]
        assert [entry.finding.id for entry in store.findings()] == ["common"]
        assert [path.name for path in (tmp_path / "findings").iterdir()] == ["common"]


def test_stop_after_stops_an_endless_campaign(store):
    campaign = run(Simulation(4, three_faults), store, findings=2)
    assert ([finding.id for finding in campaign.ledger.findings], campaign.ending) == (["common", "rare"], "stop-after")


def test_time_stops_an_endless_campaign_and_is_not_given_again_on_resuming(store):
    first = run(Simulation(2, lambda _: None), store, seconds=0.2)
    second = run(Simulation(2, lambda _: None), store, resumed=store.runs()[0], seconds=0.2)
    assert (first.ending, second.ending, second.tally.kernels) == ("time", "time", first.tally.kernels)


def test_a_given_cause_is_steered_round_from_the_start_and_is_no_finding(store):
    given = Prior((Cause("common", "", ""), Cause("rare.listed", "", "")))
    campaign = run(Simulation(2, three_faults), store, 600, given, findings=1)
    assert (campaign.ledger.findings, campaign.ledger.hits, campaign.ending) == ([], {"rare.listed": 4}, "finished")


def test_a_timed_campaign_reduces_several_at_once_and_files_each_cause_once(store):
    at_once = []
    listen = lambda _: listener(tick=lambda campaign: at_once.append(campaign.reductions))  # noqa: E731
    simulation = Simulation(6, lambda index: f"fault{index // 24}.{index}")
    campaign = run(simulation, store, 480, listen=listen, seconds=3600)
    names = [finding.id.partition(".")[0] for finding in campaign.ledger.findings]
    assert sorted(names) == sorted(f"fault{number}" for number in range(20))
    assert max(at_once) > 2 and campaign.ledger.hits.total() == 480


def test_a_compiler_that_fails_everywhere_in_new_ways_gets_a_bounded_number_of_reductions(store):
    simulation = Simulation(2, lambda index: f"fault{index}")
    campaign = run(simulation, store, 240)
    assert simulation.reductions == len(campaign.ledger.findings) == 8 + 2 * 48 + 240 // 60
    assert campaign.ledger.unexamined == {"qbe crash": 240 - 108}


@pytest.mark.parametrize(("broken", "ending"), [({100}, "finished"), (range(10**9), "error")])
def test_a_fault_of_the_harness_is_recorded_and_costs_only_its_chunk(store, broken, ending):
    campaign = run(Simulation(2, lambda index: 1 // (index not in broken) and None), store, 500)
    assert campaign.ending == ending
    assert "ZeroDivisionError" in campaign.errors[0]
    assert campaign.tally.kernels == (484 if ending == "finished" else 0)


def test_a_process_that_is_killed_costs_nothing(store):
    deaths = [WorkerDied("was killed by SIGKILL")]

    def fault_of(index):
        if index == 100 and deaths:
            raise deaths.pop()

    campaign = run(Simulation(2, fault_of), store, 200)
    assert (campaign.errors, campaign.tally.kernels, deaths) == ([], 200, [])


def test_a_full_disk_is_not_the_compilers_fault(store):
    with pytest.raises(Unavailable, match="disk for temporary files is full"):
        run(Simulation(2, lambda index: "as: No space left on device" * (index == 100)), store, 200)
    assert store.findings() == []
    assert run(Simulation(2, lambda _: None), store, 200, resumed=store.runs()[0]).tally.kernels == 200


def test_a_failure_that_there_was_no_time_for_is_a_finding_whatever_is_listed(store):
    listen = lambda campaign: listener(judged=lambda _: campaign.interrupt.set())  # noqa: E731
    given = Prior((Cause("other", "", "", listed=True),))
    campaign = run(Simulation(1, three_faults), store, 100, given, listen=listen)
    assert [finding.reduced for finding in campaign.ledger.findings] == [False]


def test_a_failure_that_no_finding_shows_is_reduced_after_the_time_is_up(store, monkeypatch):
    monkeypatch.setattr(Budget, "grace", 0.0)
    listen = lambda _: listener(judged=lambda _: time.sleep(0.3))  # noqa: E731
    campaign = run(Simulation(1, three_faults), store, listen=listen, seconds=0.2)
    assert [(finding.id, finding.reduced) for finding in campaign.ledger.findings] == [("common", True)]


def test_reductions_that_end_at_listed_faults_do_not_use_up_the_credit(store):
    given = Prior(tuple(Cause(f"fault{index}", "", "", listed=True) for index in range(40)))
    simulation = Simulation(2, lambda index: f"fault{index}" if index <= 40 else None)
    # Nothing is steered round or recognised, as with entries that have only an id.
    judge, investigate = simulation.judge, simulation.investigate
    simulation.judge = lambda chunk, targets, known, seconds: judge(chunk, targets, (), seconds)
    simulation.investigate = lambda failures, known, *rest: investigate(failures, (), *rest)
    campaign = run(simulation, store, 64, given)
    assert ([finding.id for finding in campaign.ledger.findings], campaign.ledger.unexamined) == (["fault40"], {})


def test_no_clock_cuts_a_reduction_in_a_campaign_of_so_many_kernels(monkeypatch):
    """The reduced kernel steers later rounds, so a busy machine would change the counts."""
    limits = []

    def explain(judge, failure, known, seconds):
        limits.append(seconds)
        raise Killed

    monkeypatch.setattr(steps.pipeline, "explain", explain)
    pending = PendingFailure("0", Failure(Task(None, "", refusal="PP100"), TARGET, Verdict(Outcome.CRASH)))
    for seconds in (None, 60):
        with Judge() as judge, pytest.raises(Killed):
            work.investigate(judge, [pending], [], frozenset(["qbe crash"]), seconds)
    assert limits == [math.inf, 30]
