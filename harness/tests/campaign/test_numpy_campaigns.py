"""Campaigns of NumPy programs: on CPython with a fault and a refusal put in, and briefly on Numba."""

import msgspec
import numpy as np
import pytest
from samebits.generators.ordinary.programs.programs import Program
from samebits.generators.ordinary.programs.statements import Statement
from samebits.generators.ordinary.programs.steering import Avoid, Lesson
from samebits.harness.campaign.plan import TargetSet
from samebits.harness.campaign.programs import program_rounds, studied
from samebits.harness.campaign.schedule import SavedSchedule, Schedule
from samebits.harness.engines import open_engine
from samebits.harness.judge.verdicts import Judgement, Verdict
from samebits.harness.targets.outcomes import Outcome
from samebits.harness.tests.judge.ordinary.editing import Editing, Picky
from samebits.oracles.ordinary.calls import Call
from samebits.reports.findings import Language

picky, faulty = (
    Picky("picky"),
    Editing("faulty", "abs(", "(lambda x: abs(x) * (x > 0))(", also=("np.abs(", "np.absolute(")),
)
PICKY, FAULTY = (f"samebits.harness.tests.campaign.test_numpy_campaigns:{name}" for name in ("picky", "faulty"))
FUZZ = ("fuzz", "--language", "numpy", "--jobs", 1, "--seed", 1)


@pytest.mark.slow
def test_a_refusal_is_learned_and_counted(project, samebits):
    status, data = samebits(*FUZZ, "--targets", PICKY, "--kernels", 60)
    counts, refusals = data["targets"][PICKY], data["refusals"][PICKY]
    assert status == 0 and counts["agreed"] + counts["unsupported"] == 60
    assert data["kernel_reasons"][PICKY] == {"no transposes": counts["unsupported"]}
    assert all("op:T" in features.split() for features in refusals)
    # Unsteered, more than a quarter would be refused.
    assert 0 < sum(refusals.values()) == counts["unsupported"] < 15
    assert data["inputs"][PICKY]["judged"] > 10 * counts["agreed"]


def test_a_fault_is_found_and_reduced(project, samebits):
    status, data = samebits(*FUZZ, "--targets", FAULTY, "--kernels", 40, "--stop-after", 1)
    (finding,) = data["findings"]
    assert status == 1 and finding["kind"] == "wrong-value" and finding["statements"] <= 2
    assert "abs(" in (project / ".samebits/findings" / finding["id"] / "kernel.py").read_text()


def test_the_part_of_a_refused_program_that_compiles_is_judged(judge):
    statements = Statement("v0 = a + 1", ("v0",)), Statement("v1 = a.T", ("v1",)), Statement("v2 = -a", ("v2",))
    program = Program(("a",), statements, tuple(map(frozenset, "pxyz")), (Call.of([np.ones(2)]),))
    target, refusal = Picky("picky", "+ 1", "+ 2"), Verdict(Outcome.UNSUPPORTED)
    (lesson,), (failure,) = studied(judge, program, Judgement({"picky": refusal}, {"picky": target}))
    assert lesson == Lesson("picky", frozenset("px"), frozenset("y")) and failure.verdict.outcome is Outcome.WRONG_VALUE


def test_a_resumed_campaign_has_the_same_lessons():
    def opened():
        return Schedule(program_rounds(None, 0, 200, TargetSet((picky,), ())), 0)

    def close(schedule, chunks):
        for _ in range(chunks):
            schedule.open_rounds()
            for slot in schedule.open:
                slot.kernels, slot.lessons = 2, [Lesson("picky", frozenset("a"), frozenset([str(slot.chunk.start)]))]
            schedule.close_first(0)
        schedule.open_rounds()

    whole, resumed = opened(), opened()
    close(whole, 21)
    resumed.restore(msgspec.json.decode(msgspec.json.encode(whole.to_json()), type=SavedSchedule))
    assert list(resumed.open) == list(whole.open)
    # The open rounds are the third and the fourth, which know of the first and of the first two.
    assert {len(slot.chunk.lessons) for slot in whole.open} == {8, 16}


@pytest.mark.parametrize("name", ["hypothesis", "atheris"])
def test_the_other_engines_drive_the_generator(name, tmp_path):
    pytest.importorskip(name)
    programs = open_engine(name, tmp_path, Language.NUMPY).programs(1, 0, 3, Avoid())
    assert len({program.source for program in programs}) == 3 and all(program.calls for program in programs)


def test_a_night(project, samebits):
    options = "--targets", PICKY, "--engine", "random", "--time", "1s", "--no-bench", "--jobs", 1, "--seed", 1
    status, data = samebits("nightly", "--language", "numpy", *options)
    assert status == 0 and data["campaigns"][-1]["targets"][PICKY]["agreed"]


def test_a_target_must_take_ordinary_python(project, samebits):
    status, data = samebits(*FUZZ, "--targets", "c")
    assert status == 2 and "not c" in data["error"]


def test_numba_is_the_default_target(project, samebits):
    pytest.importorskip("numba")
    status, data = samebits(*FUZZ, "--kernels", 1)
    assert status == 0 and data["targets"]["numba"]["agreed"] == 1
    assert data["compiler_share"] > 0.5
