"""The real Pythran. It is slow, so pytest takes this file only by name: `tox -e pythran`."""

from samebits.harness.targets.base import InvalidOutput, Unanswered, Unsupported
from samebits.harness.targets.foreign import pythran_build
from samebits.harness.targets.foreign.pythran_build import build
from samebits.harness.tests.targets.foreign import inferring


def test_what_it_does_by_design_raises_no_alarm():
    inferring.check_that_its_design_raises_no_alarm("pythran")


def test_the_corpus_shows_its_faults():
    inferring.check_that_the_corpus_shows_its_faults("pythran")


def test_faults_of_one_construct_are_told_apart():
    indices = ("store_through_a_tuple_index", "tuple_index_of_a_slice")
    local_arrays = ("array_rebound_in_its_loop", "store_to_a_temporary", "update_of_a_temporary", "chained_assignment")
    for faults in (indices, local_arrays, ("name_of_a_keyword", "name_of_a_macro")):
        inferring.check_that_faults_are_told_apart("pythran", faults)


def test_a_short_campaign_finds_a_fault_that_its_reproducer_shows(tmp_path):
    inferring.check_a_short_campaign("pythran", tmp_path, seed=102, kernels=16)


def test_a_module_that_does_not_compile_costs_its_batch_nothing():
    export = "#pythran export kernel(int)\n"
    bodies = ("return a + 1", "return a + [a]", "return (b := a)", "return a * 3")
    first, ill_typed, refused, last = build([f"{export}def kernel(a):\n    {body}\n" for body in bodies])
    assert (first(4), last(4)) == (5, 12)
    assert isinstance(ill_typed, InvalidOutput)
    assert isinstance(refused, Unsupported)


def test_a_module_that_exhausts_the_compiler_is_unjudged(monkeypatch):
    # Pythran's headers alone take over a second when they are not precompiled.
    monkeypatch.setattr(pythran_build, "_precompiled", lambda command: None)
    monkeypatch.setattr(pythran_build, "_SECONDS_FOR_A_LIBRARY", 0)
    (slow,) = build(
        ["import numpy as np\n#pythran export kernel(float[:, :])\ndef kernel(a):\n    return np.sort(a + a)\n"]
    )
    assert isinstance(slow, Unanswered)
