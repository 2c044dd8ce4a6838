"""What may close a finding, and what may reopen one."""

from dataclasses import replace
from types import SimpleNamespace

import pytest
from samebits.harness.judge.verdicts import Verdict
from samebits.harness.targets import TargetSettings, make_targets
from samebits.harness.targets.outcomes import Outcome
from samebits.harness.tests.judge.fakes import task
from samebits.harness.triage import Cause, Failure, replays
from samebits.harness.triage.findings import unreduced_bundle
from samebits.harness.triage.replays import reproducer_of, try_again
from samebits.oracles.case import Result
from samebits.oracles.dtypes import INT64
from samebits.reports.store import read_store

[TARGET] = make_targets(["qbe"], TargetSettings())
CRASH = Verdict(Outcome.CRASH, input_index=2, expected=(Result(INT64, (3,), bytes(24)),))
BUNDLE = unreduced_bundle(Failure(task("kernel"), TARGET, CRASH), "")


def test_only_the_input_that_failed_is_run_again():
    assert reproducer_of(BUNDLE.files).case.inputs == task("kernel").case.inputs[2:3]


@pytest.mark.parametrize(
    ("before", "outcomes", "recognised", "after"),
    [
        ("new", "agreed agreed agreed", False, "fixed"),
        ("new", "agreed agreed crash", False, "known"),
        ("new", "agreed unjudged", False, "new"),
        ("new", "unsupported", False, "new"),
        ("new", "compiler-crash", False, "new"),
        ("fixed", "crash", True, "regressed"),
        ("fixed", "crash", False, "fixed"),
        ("fixed", "compiler-crash", True, "fixed"),
    ],
)
def test_a_replay_changes_the_state_only_on_real_evidence(tmp_path, monkeypatch, before, outcomes, recognised, after):
    verdicts = iter(Verdict(Outcome(word)) for word in outcomes.split())
    judge = SimpleNamespace(judge=lambda *_: [SimpleNamespace(verdicts={"qbe": next(verdicts)})])
    monkeypatch.setattr(replays, "recognise", lambda judge, failure, known: known[0] if recognised else None)
    finding = replace(BUNDLE.finding, recognition=Cause("id", "", "qbe").to_json())
    with read_store(tmp_path) as store:
        store.save_finding(store.start_run("fuzz"), finding, BUNDLE.files)
        if before == "fixed":
            store.record_replay(store.start_run("replay"), finding.id, failed=False)
        result = try_again(judge, store.finding(finding.id), reproducer_of(BUNDLE.files), TARGET)
        result.record(store, store.start_run("replay"), finding.id)
        assert store.finding(finding.id).state == after
