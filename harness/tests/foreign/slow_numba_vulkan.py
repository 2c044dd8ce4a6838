"""The real numba-vulkan. It is slow, so pytest takes this file only by name: `tox -e numba-vulkan`."""

from samebits.harness.tests.foreign import inferring


def test_what_it_does_by_design_raises_no_alarm():
    inferring.check_that_its_design_raises_no_alarm("numba-vulkan")


def test_the_corpus_shows_its_faults():
    inferring.check_that_the_corpus_shows_its_faults("numba-vulkan")


def test_a_short_campaign_finds_a_fault_that_its_reproducer_shows(tmp_path):
    inferring.check_a_short_campaign("numba-vulkan", tmp_path, seed=301, kernels=16)
