"""The benchmark's ufuncs under pytest-benchmark. They are timed only on request, and no time is ever asserted.

pytest harness/tests/bench/test_corpus_kernels.py --benchmark-only -k 'dot or cumsum'
"""

import functools
import os

import pytest
from samebits.harness.bench import data
from samebits.harness.bench.workloads import find_workloads
from samebits.harness.targets import TargetSettings
from samebits.harness.targets.arm_registry import make_arm, reference_arm
from samebits.harness.workers import timing
from samebits.oracles.reach import calls_math

ALWAYS = ("baseline", "c", "qbe", "direct", "vulkan", "cpython")
WHEN_TIMED = ("numba", "postpyc")


def is_timed(config):
    return config.getoption("benchmark_only") or config.getoption("benchmark_enable")


@functools.cache
def workloads(timed):
    return {each.name: each for each in find_workloads(scale=1.0 if timed else 0.05)[0] if not each.launch}


def pytest_generate_tests(metafunc):
    if "arm_name" in metafunc.fixturenames:
        timed = is_timed(metafunc.config)
        metafunc.parametrize("arm_name", ALWAYS + WHEN_TIMED * timed)
        metafunc.parametrize("workload", workloads(timed).values(), ids=list(workloads(timed)))


@pytest.fixture(scope="module")
def call_of(tmp_path_factory, pytestconfig):
    """The call of a workload in an arm, and the checksum of what it gave."""
    folders = {}

    @functools.cache
    def make(arm, workload):
        arrays = data.make_arrays(workload.operands)
        if (key := (arm, workload.code)) not in folders:
            arm.build(workload.kernel, folder := tmp_path_factory.mktemp("build"))
            folders[key] = folder
            if is_timed(pytestconfig):
                arm.tune(
                    workload.kernel,
                    folder,
                    lambda ufuncs: timing.fastest([functools.partial(each, *arrays) for each in ufuncs]),
                )
        call = arm.bind(arm.load(workload.kernel, folders[key]), workload.kernel, arrays)
        call.run()
        call.deliver()
        return call, data.checksum(
            [array for array, each in zip(arrays, workload.operands, strict=True) if each.is_output]
        )

    return make


def test_kernel(benchmark, request, call_of, workload, arm_name):
    settings = TargetSettings()
    arm = make_arm(arm_name, settings)
    if remedy := arm.missing():
        (pytest.fail if os.environ.get("CI") else pytest.skip)(f"{arm_name}: {remedy}")
    try:
        call, checksum = call_of(arm, workload)
    except Exception as error:
        if arm_name in WHEN_TIMED and (why := arm.refusal(error)):
            pytest.skip(f"{arm_name}: {why}")
        raise
    assert (
        checksum
        == call_of(
            reference_arm(arm.target.math if calls_math(workload.kernel.program) else "libm", settings), workload
        )[1]
    )
    benchmark.group = workload.name
    benchmark.disabled |= not is_timed(request.config)
    benchmark(call.run)


def test_the_corpus_has_every_kind_on_both_layouts():
    layouts = {}
    for each in workloads(False).values():
        layouts.setdefault(each.kind, set()).add(each.operands[0].layout == data.CONTIGUOUS)
    kinds = ["branchy", "elementwise", "integer", "mathematical", "matmul", "reductions", "scans", "stencils"]
    assert layouts == {kind: {True, False} for kind in kinds}
    assert len({each.code for each in workloads(False).values()}) >= 16
