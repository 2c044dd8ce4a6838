"""Generated workgroup kernels have one right result, reach all of `gpu`, and reduce to a few lines."""

import math
from dataclasses import replace

import pytest
from samebits.compiler import CompileError
from samebits.compiler.driver import analyze_text
from samebits.generators import Constraints, case_features, generate, generate_from
from samebits.generators.choices import ByteChoices
from samebits.generators.features.vocabulary import Gpu, Launch, all_features, needs_workgroups
from samebits.generators.programs import invalid
from samebits.generators.reduction import Budget, reduce_case
from samebits.oracles import tree as t
from samebits.oracles.checker import check
from samebits.oracles.cpython import LibmMath, judge
from samebits.oracles.errors import KernelError
from samebits.oracles.gpunames import ATOMICS, SUBGROUP_OPERATIONS
from samebits.oracles.printer import print_program
from samebits.oracles.reader import read_text

MATH = LibmMath()
MIXED = Constraints(subgroup_sizes=(8,))
ALONE = MIXED.only_workgroups()
BARRIER = t.Evaluate(t.GpuCall("barrier"))


@pytest.fixture(scope="module")
def cases():
    return [trial.case for index in range(100) if (trial := generate(1, index, ALONE)).case]


@pytest.fixture(scope="module")
def found(cases):
    return [case_features(case) for case in cases]


def with_one_call(case, position=1):
    return replace(case, inputs=case.inputs[position : position + 1])


def rewritten(case, change):
    return replace(case, program=t.transform(case.program, change))


def test_no_input_has_a_race_or_depends_on_the_order(cases):
    for case in cases[:20]:
        assert [verdict.reason for verdict in judge(case, MATH) if not verdict.judged] == [], print_program(
            case.program
        )


@pytest.mark.parametrize("size", [1, 4, 64])
def test_they_are_valid_at_other_subgroup_sizes(size):
    avoid = Constraints(subgroup_sizes=(size,)).only_workgroups()
    made = (generate(size, index, avoid).case for index in range(20))
    case = next(case for case in made if case and case.inputs[0].launch.subgroup_size)
    assert {call.launch.subgroup_size for call in case.inputs} == {size}
    assert all(verdict.judged for verdict in judge(case, MATH))


def test_any_bytes_are_a_valid_kernel():
    for data in (b"", b"\xff" * 400, bytes(range(256)) * 3):
        trial = generate_from(ByteChoices(data), ALONE, largest=60)
        assert trial.refusal or judge(with_one_call(trial.case), MATH)[0].judged


def test_their_barriers_are_needed(cases):
    bare = [rewritten(case, lost_barrier) for case in cases[:12]]
    assert sum(not judge(with_one_call(case, 0), MATH)[0].judged for case in bare) >= 6


def test_all_that_a_workgroup_kernel_can_do_turns_up(cases, found):
    seen = frozenset().union(*found)
    assert seen <= all_features()
    assert {each.text for each in (*Gpu, *Launch)} - seen == set()
    stems = {feature.rpartition(":")[0].replace("-", "_").replace(":", "_") for feature in seen}
    assert {*SUBGROUP_OPERATIONS, *(f"atomic_{op}" for op in ATOMICS)} - stems == set()
    assert {"layout:stepped", "layout:unaligned", "layout:overlap", "array:slice", "flow:break"} <= seen
    assert all("kind:workgroup" in each for each in found)
    sizes = [{math.prod(call.launch.size) for call in case.inputs} for case in cases]
    assert sum(len(each) > 1 for each in sizes) > 20 and {1, 7, 9, 64} <= set().union(*sizes)


def test_they_take_a_small_share_and_leave_the_other_kernels_alone():
    changed = [new for index in range(40) if (new := generate(1, index, MIXED)) != generate(1, index)]
    assert 1 <= len(changed) <= 4 and all("@gpu.kernel" in trial.source for trial in changed)


@pytest.mark.parametrize(
    "fault", ["atomic:*", "gpu:barrier-in-loop", "gpu:atomic-result", "shared:*", "launch:partial-subgroup"]
)
def test_they_are_steered_round_a_fault(fault):
    avoid = ALONE | frozenset([frozenset([fault])])
    for case in filter(None, (generate(2, index, avoid).case for index in range(5))):
        assert not any(feature.startswith(fault.rstrip("*")) for feature in case_features(case))
    assert needs_workgroups(fault) and not needs_workgroups("kind:*")


@pytest.mark.parametrize(("number", "entry"), [*enumerate(invalid.WORKGROUP_FAULTS)])
def test_an_invalid_one_is_refused_with_its_code(cases, number, entry):
    code, fault = entry
    source = invalid.with_workgroup_fault(cases[number].program, fault)
    with pytest.raises(CompileError) as refusal:
        analyze_text(source)
    assert code in {diagnostic.code for diagnostic in refusal.value.diagnostics}
    with pytest.raises(KernelError, match=code):
        check(read_text(source).program)


def wrong_scan(node):
    is_hit = isinstance(node, t.GpuCall) and node.name == "subgroup_exclusive_sum"
    return replace(node, name="subgroup_inclusive_sum") if is_hit else node


def wrong_atomic(node):
    return replace(node, op="or") if isinstance(node, t.Atomic) and node.op == "xor" else node


def wrong_id(node):
    return t.Literal(0) if node == t.GpuCall("group_id", (t.Literal(1),)) else node


def lost_barrier(node):
    return t.Pass() if node == BARRIER else node


@pytest.mark.parametrize(("mistake", "lines"), [(wrong_scan, 1), (wrong_atomic, 1), (wrong_id, 1), (lost_barrier, 4)])
def test_a_wrong_result_reduces_to_a_few_lines_and_invocations(cases, mistake, lines):
    """The faulty compiler is the oracle, on a program that the `mistake` has rewritten."""

    def fails(case):
        wrong = rewritten(case, mistake)
        if wrong.program is case.program:
            return False
        (right,), (other,) = judge(case, MATH), judge(wrong, MATH, step_limit=2000)
        return right.judged and other.status != "unjudged" and right.results != other.results

    def first_failing(candidates):
        assert all(judge(each, MATH)[0].judged for each in candidates[:1])
        return next((position for position, each in enumerate(candidates) if fails(each)), None)

    start = next(filter(fails, map(with_one_call, cases)))
    best = reduce_case(start, first_failing, MATH, Budget(seconds=600)).best
    assert fails(best) and t.count_statements(best.program) <= lines, print_program(best.program)
    assert best.inputs[0].launch.invocations <= 2
