"""The direct backend's selection, allocation and encoding are told apart."""

import pytest
from samebits.harness.mutation.catalogue import all_mutants
from samebits.harness.mutation.edits import Edit
from samebits.harness.mutation.running import MutantJudge, target_named
from samebits.harness.tests.triage.test_blame import blame_of, case_of

MUTANTS = {mutant.name: mutant for mutant in all_mutants()}
KERNEL = """
def kernel(a: Array[Float64], out: Array[Float64]) -> None:
    x, y = a[0], a[1]
    for i in range(len(a)):
        x, y = y, x
        out[i] = x * Float64(Int64(a[i]) ^ 128)
"""


@pytest.fixture(scope="module")
def judge():
    with MutantJudge() as judge:
        yield judge


def edit(target, file, old, new):
    return Edit("test/edit", "", target, "", f"backends/direct/{file}", old, new)


@pytest.mark.parametrize(
    ("mutant", "culprit", "evidence"),
    [
        (MUTANTS["direct-table/mul:f64"], "selection", "They fail too through an outside assembler"),
        (MUTANTS["direct-allocation/cycle-not-broken"], "allocation", "which may not hold its operand"),
        (MUTANTS["direct-encoding/immediate-of-128"], "encoding", "the same instructions give the right answer"),
        (edit("direct", "moves.py", "    moves: list[Move] = []", "    moves = 0"), "allocation", "AttributeError"),
        (edit("direct", "assembly.py", 'b"".join(content)', '"".join(content)'), "encoding", "TypeError"),
        (
            edit(
                "direct:arm64", "arm64/encoder.py", "mask_field(value, bits), 10)", "mask_field(value * 2, bits), 10)"
            ),
            "encoding",
            "the same instructions give the right answer",
        ),
    ],
    ids=lambda each: getattr(each, "name", ""),
)
def test_the_part_at_fault_is_named(judge, mutant, culprit, evidence):
    with judge.applied(mutant):
        blame = blame_of(judge, case_of(KERNEL), target_named(mutant.target))
    assert blame.culprit == f"direct {culprit}"
    assert evidence in " ".join(blame.evidence)
