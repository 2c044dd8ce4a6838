"""The corpus's workgroup kernels, and how a benchmark launches those of a user."""

import json

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from samebits.harness.bench import running
from samebits.harness.bench.workloads import CORPUS, find_workloads
from samebits.harness.commands.output.bench import run_json
from samebits.harness.errors import BadInput
from samebits.harness.judge import Judge
from samebits.harness.judge.tasks import Task
from samebits.harness.targets import TargetSettings, make_targets
from samebits.harness.targets.base import Unsupported
from samebits.harness.targets.foreign import numba_vulkan
from samebits.harness.targets.outcomes import Outcome
from samebits.oracles.case import Case, Launch, contiguous_input
from samebits.oracles.cpython import LibmMath, Oracle
from samebits.oracles.reach import prune
from samebits.oracles.reader import read_path, read_text

PROGRAM = read_path(CORPUS / "workgroups.py").program
RANDOM = np.random.default_rng(0)
A, B = (RANDOM.uniform(-1, 1, shape).astype(np.float32) for shape in ((19, 21), (21, 5)))
X = RANDOM.integers(-(2**31), 2**31, (3, 32), np.int32)
# No extent but the sort's is a multiple of its group's size.
CASES = {
    "tiled_matmul": ([A, B, np.zeros((19, 5), np.float32)], Launch((1, 2, 1), (16, 16, 1)), A @ B),
    "prefix_sum": ([X, np.zeros_like(X)], Launch((3, 1, 1), (12, 1, 1)), X.cumsum(1, np.int32)),
    "histogram": (
        [X.ravel(), np.ones(64, np.int32)],
        Launch((2, 1, 1), (20, 1, 1)),
        1 + np.bincount(X.ravel() & 63, minlength=64),
    ),
    "bitonic_sort": ([X.ravel(), np.zeros(96, np.int32)], Launch((3, 1, 1), (32, 1, 1)), np.sort(X).ravel()),
}
IMPORTS = "from postyp import *\nfrom samebits.compiler import gpu\n"
OWN = f"""{IMPORTS}
@gpu.kernel
def flip(a: Array[Int32], *, step: Int32) -> None:
    tile = gpu.shared(Int32, 32)
    tile[gpu.local_id(0)] = a[gpu.global_id(0)]
    gpu.barrier()
    a[gpu.global_id(0)] = tile[31 - gpu.local_id(0)] + step

@gpu.kernel
def racy(a: Array[Int32], out: Array[Int32]) -> None:
    out[gpu.global_id(0)] = a[gpu.global_id(0)] + out[max(gpu.global_id(0) - 1, 0)]

@gpu.kernel
def talks(out: Array[Int32]) -> None:
    print(gpu.global_id(0))
"""


def case_of(name):
    arrays, launch, _ = CASES[name]
    return Case(prune(PROGRAM, name), name, (contiguous_input(arrays, launch=launch),))


@pytest.mark.parametrize("name", CASES)
def test_a_corpus_kernel_does_what_its_name_says(name):
    case, expected = case_of(name), CASES[name][2]
    verdict = Oracle(case.program, name, LibmMath()).run(*case.inputs)
    assert verdict.judged, verdict.reason
    got = np.frombuffer(verdict.results[-1].data, CASES[name][0][-1].dtype).reshape(expected.shape)
    assert_allclose(got, expected, atol=1e-5) if got.dtype.kind == "f" else assert_array_equal(got, expected)


def test_the_corpus_kernels_give_the_oracles_bits_on_vulkan_and_c():
    targets = make_targets(["c", "vulkan"], TargetSettings())
    with Judge() as judge:
        judged = judge.judge([Task(case_of(name)) for name in CASES], targets)
    verdicts = [verdict for each in judged for verdict in each.verdicts.values()]
    assert [(verdict.outcome, verdict.unjudged) for verdict in verdicts] == [(Outcome.AGREED, {})] * 8


def test_scale_multiplies_the_groups_and_the_arrays_that_follow_them():
    workloads, _ = find_workloads(only=["workgroups"], scale=2)
    assert [each.name for each in workloads] == list(CASES)
    assert str(workloads[0].launch) == "[(10, 5), (16, 16)]"
    assert [each.shape for each in workloads[0].operands] == [(80, 80), (80, 160), (80, 160)]


def own_file(tmp_path, recipe):
    (tmp_path / "own.bench.toml").write_text(recipe)
    (tmp_path / "own.py").write_text(OWN)
    return tmp_path / "own.py"


def test_a_users_kernels_are_timed_unless_they_have_no_one_result(tmp_path):
    path = own_file(tmp_path, "[flip]\nvalues = { a = [0, 99] }\n\n[racy]\ngroups = 1\n")
    run = running.run_benchmarks(running.Plan(["vulkan"], TargetSettings(), *find_workloads([path]), rounds=1))
    assert {each.name: each.launch or each.skipped for each in run.kernels} == {
        "flip": "[256, 32]",
        "racy": "[1, 64]",
        "talks": "it prints",
    }
    assert run.times("flip", "vulkan")
    assert "race" in run.measurement("racy", "vulkan").detail
    assert run.measurement("flip", "baseline").detail == "it has no workgroup kernels"
    assert (run.findings(), running.gaps(run)) == ([], [])
    assert "workgroups" in json.loads(json.dumps(run_json(run)))["ratios"][0]


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("loop = 3", "loop is not for workgroup kernels"),
        ("size = [1, 2, 3, 4]", "size must be a positive integer, or a list of up to three"),
        ("subgroup_size = 3", "subgroup_size must be a power of two"),
        ("shapes = { a = ['n'] }", "shapes must be a table of lists"),
        ("shapes = { step = [3] }", "there is no array 'step'"),
        ("shapes = { a = [3, 4] }", "the shape of a must have as many extents as it has axes: 1"),
    ],
)
def test_a_wrong_recipe_is_refused(tmp_path, line, message):
    with pytest.raises(BadInput, match=message):
        find_workloads([own_file(tmp_path, f"[flip]\n{line}\n")])


def in_numba_vulkan(statement):
    source = f"{IMPORTS}@gpu.kernel\ndef f(a: Array[Int32], x: Array[Float32]) -> None:\n    {statement}\n"
    return numba_vulkan.target(None).translate(read_text(source).program, "f")


def test_numba_vulkan_gets_its_own_spellings():
    text = in_numba_vulkan("a[0] = gpu.atomic_or(a, gpu.local_id(0), gpu.subgroup_inclusive_product(a[1]))")
    assert "nv.atomic.or_(a, np.int64(nv.local_id(0)), nv.subgroup.inclusive_prod(a[1]))" in text


@pytest.mark.parametrize("statement", ["x[0] = gpu.subgroup_sum(x[1])", "gpu.atomic_min(x, 0, x[1])", "print(a[0])"])
def test_what_numba_vulkan_does_not_promise_is_unsupported(statement):
    with pytest.raises(Unsupported):
        in_numba_vulkan(statement)
