"""The real Numba."""

from samebits.harness.targets.outcomes import Outcome
from samebits.harness.tests.targets.foreign import inferring


def test_what_it_does_by_design_raises_no_alarm():
    inferring.check_that_its_design_raises_no_alarm("numba")


def test_the_corpus_shows_its_faults():
    inferring.check_that_the_corpus_shows_its_faults("numba")


def test_a_short_campaign_finds_a_fault_that_its_reproducer_shows(tmp_path):
    inferring.check_a_short_campaign("numba", tmp_path, seed=1, kernels=16)


def test_a_recursive_function_runs_as_it_would_from_a_file():
    source = "def kernel(n: UInt8) -> int:\n    return 1 if n < 2 else 1 + kernel(n >> 1)\n"
    (verdict,) = inferring.verdicts("numba", [inferring.task(source)])
    assert verdict.outcome is Outcome.AGREED, verdict.headline
