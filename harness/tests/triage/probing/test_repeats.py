"""One fault that shows through other operations is still one cause."""

from pathlib import Path

from samebits.generators.features.steering import runs_into
from samebits.harness.triage.probing.diagnosis import diagnose

NEGATES_BY_SUBTRACTING = """
import re
from samebits.harness.targets.kit import Idiom, TypedTarget, imported, source_file

class Mine(TypedTarget):
    def build(self, text):
        return imported(source_file(re.sub(r"-([a-z]\\b)", r"(0 - \\1)", text)))
"""


def test_a_wrong_sign_of_zero_is_blamed_on_what_made_it_and_not_on_what_read_it(samebits):
    Path("mine.py").write_text(NEGATES_BY_SUBTRACTING)
    kernel = "import math\nfrom postpyc import vectorize\n@vectorize\ndef kernel(a: float) -> float:\n"
    Path("kernels.py").write_text(f"{kernel}    return math.atan2(-a, -1.0)\n")
    _, reply = samebits("reduce", "kernels.py", "--targets", "mine:Mine")
    (finding,) = reply["findings"]
    assert "miscompiles negation" in finding["cause"]


def test_an_assignment_that_is_wrong_only_in_a_loop_is_one_cause_in_any_loop():
    found = diagnose(frozenset(["flow:tuple-assignment", "flow:for-range", "flow:range-step", "op:sub:Int64"]), True)
    assert runs_into(frozenset(["flow:tuple-assignment", "flow:while"]), found.signs)
    assert not runs_into(frozenset(["flow:tuple-assignment", "op:sub:Int64"]), found.signs)
