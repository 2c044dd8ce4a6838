import json
import runpy

import pytest
from samebits import corpus
from samebits.harness.campaign.replaying import Replay
from samebits.harness.judge.ordinary.verdicts import settled
from samebits.harness.targets import TargetSettings
from samebits.harness.triage.findings import read_folder
from samebits.oracles.ordinary.effects import Effect

FOLDERS = corpus.numpy_fault_folders()


def notes_of(folder):
    return json.loads((folder / "case.json").read_text())["notes"]


def test_the_table_of_faults_is_that_of_the_corpus():
    script = runpy.run_path(str(corpus.ROOT.resolve().parent / "scripts/list_faults.py"))
    assert script["PAGE"].read_text() == script["page"](), "run scripts/list_faults.py"


def test_each_program_has_one_right_result(judge):
    for folder in FOLDERS:
        task = read_folder(folder)[1].with_calls(judge.runner)
        assert task.calls and not task.private, folder
        assert isinstance(settled(judge.runner, task.subject, task.calls[0], 10), Effect), folder


def test_a_program_is_replayed_on_its_own_target(judge):
    numba = pytest.importorskip("numba")
    folder = corpus.ROOT / "faults/numpy/numba/integer_to_a_negative_power"
    replay, notes = Replay.of(folder, (), TargetSettings()), notes_of(folder)
    assert [target.name for target in replay.targets] == ["numba"]
    verdict = judge.judge([replay.task], replay.targets)[0].verdicts["numba"]
    assert verdict.outcome == notes["kind"] if f"numba: {numba.__version__};" in notes["versions"] else verdict.judged
