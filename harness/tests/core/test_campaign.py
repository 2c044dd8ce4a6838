"""The campaign's order and budgets, on an executor whose jobs are simulated and end in a random order."""

import random
import time
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import pytest
from samebits.harness.campaign import work
from samebits.harness.campaign.driver import Budget, Campaign
from samebits.harness.campaign.plan import index_rounds
from samebits.harness.campaign.work import Harvest, Hit, Suspect
from samebits.harness.explain import Failure
from samebits.harness.findings import Dossier
from samebits.harness.outcomes import Outcome, Ruling
from samebits.harness.targets import TargetSettings, make_targets
from samebits.harness.tasks import Task
from samebits.reports.findings import Finding, folder_of, read_finding

[TARGET] = make_targets(["qbe"], TargetSettings())
QUIET = SimpleNamespace(harvested=lambda _: None, found=lambda _: None, tick=lambda _: None)


class Simulation(ThreadPoolExecutor):
    """Kernel `index` has the fault `fault_of(index)`, if any, unless the chunk steers round it."""

    def __init__(self, jobs, fault_of):
        super().__init__(jobs)
        self.jobs, self.fault_of = jobs, fault_of
        self.reductions = 0
        self.delays = random.Random(jobs)

    def submit(self, function, *args):
        simulated = self.judge if function is work.judge_chunk else self.investigate
        delay = self.delays.random() / 100
        return super().submit(lambda: time.sleep(delay) or simulated(*args))

    def judge(self, indices, panel, known, seconds):
        harvest = Harvest()
        harvest.tally.kernels = len(indices)
        for index in indices:
            if (fault := self.fault_of(index)) and fault not in [cause.id for cause in known]:
                failure = Failure(Task(None, fault, refusal="PP100"), TARGET, Ruling(Outcome.CRASH, fault))
                harvest.suspects.append(Suspect(str(index), failure, len(known)))
        return harvest

    def investigate(self, suspects, known, reducible, seconds):
        harvest = Harvest()
        for suspect in suspects:
            if (fault := suspect.failure.task.source) in [cause.id for cause in known]:
                harvest.hits.append(Hit(fault, suspect.origin, "qbe"))
            else:
                harvest.suspects.append(Suspect(suspect.origin, suspect.failure, len(known)))
        if harvest.suspects and reducible:
            self.reductions += 1
            first = harvest.suspects[0]
            fault = first.failure.task.source
            finding = Finding(fault, "qbe", "crash", fault, targets=["qbe"], origin=first.origin)
            harvest.discovery = SimpleNamespace(id=fault), Dossier(finding, {})
        return harvest


def run(simulation, out, kernels=None, **budget):
    campaign = Campaign(index_rounds(kernels), None, Budget(**budget), out)
    with simulation:
        campaign.run(simulation, simulation.jobs, QUIET)
    return campaign


def three_faults(index):
    return "common" if index % 5 == 3 else "rare" if index % 150 == 149 else "late" if index in (700, 701) else None


def test_findings_and_hits_do_not_depend_on_the_number_of_jobs(tmp_path):
    for jobs in (1, 2, 7, 40):
        simulation = Simulation(jobs, three_faults)
        campaign = run(simulation, tmp_path, 2000)
        # The first three rounds end at kernels 64, 192 and 448. A cause is steered round from two rounds on.
        summary = [(finding.id, finding.origin, finding.hits) for finding in campaign.ledger.findings]
        assert summary == [("common", "3", 38), ("rare", "149", 2), ("late", "700", 2)]
        assert (campaign.tally.kernels, campaign.ending, simulation.reductions) == (2000, "finished", 3)
        assert read_finding(folder_of(tmp_path, "common")).hits == 38


def test_stop_after_stops_an_endless_campaign(tmp_path):
    campaign = run(Simulation(4, three_faults), tmp_path, findings=2)
    assert ([finding.id for finding in campaign.ledger.findings], campaign.ending) == (["common", "rare"], "stop-after")


def test_time_stops_an_endless_campaign(tmp_path):
    assert run(Simulation(2, lambda _: None), tmp_path, seconds=0.2).ending == "time"


def test_a_compiler_that_fails_everywhere_in_new_ways_gets_few_reductions(tmp_path):
    simulation = Simulation(2, lambda index: f"fault{index}")
    campaign = run(simulation, tmp_path, 600)
    assert simulation.reductions == len(campaign.ledger.findings) == 18
    assert campaign.ledger.unexamined == {"qbe crash": 600 - 18}


def test_an_interrupt_keeps_a_failure_that_was_not_yet_reduced(tmp_path):
    simulation = Simulation(1, three_faults)
    campaign = Campaign(index_rounds(None), None, Budget(), tmp_path)
    listener = SimpleNamespace(**vars(QUIET) | {"harvested": lambda _: campaign.interrupt.set()})
    campaign.run(simulation, 1, listener)
    [finding] = campaign.ledger.findings
    assert (campaign.ending, finding.reduced) == ("interrupted", False)
    assert (folder_of(tmp_path, finding.id) / "kernel.py").read_text() == "common"


@pytest.mark.parametrize(("broken", "ending"), [({100}, "finished"), (range(10**9), "error")])
def test_a_fault_of_the_harness_is_recorded_and_costs_only_its_chunk(tmp_path, broken, ending):
    campaign = run(Simulation(2, lambda index: 1 // (index not in broken) and None), tmp_path, 500)
    assert campaign.ending == ending
    assert "ZeroDivisionError" in campaign.errors[0]
    assert campaign.tally.kernels == (484 if ending == "finished" else 0)
