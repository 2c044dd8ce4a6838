import pytest
from samebits.harness.conformance.suite import judge_checks
from samebits.harness.targets import TargetSettings, make_targets
from samebits.harness.triage.known import load_known, review


@pytest.fixture(scope="module")
def marks_of(judge):
    """Judges checks on a backend as `samebits conform` does, with the checkout's known faults."""

    def marks(checks, name):
        targets, faults = make_targets([name], TargetSettings()), load_known().faults
        return judge_checks(judge, checks, targets, faults, review(judge, faults, targets).causes)

    return marks
