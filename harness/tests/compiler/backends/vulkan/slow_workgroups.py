"""Workgroup kernels without each feature. pytest takes this slow file only by name: `tox -e vulkan-workgroups`."""

import numpy as np
import pytest
from samebits.compiler.backends.vulkan.features import OPTIONAL_FEATURES
from samebits.harness.tests.compiler.backends.vulkan.launches import (
    check,
    check_atomics,
    check_shared,
    check_subgroups,
)

HIDDEN = {
    "native": (),
    "emulated": OPTIONAL_FEATURES,
    "buffer-locks": ["shaderBufferInt64Atomics"],
    "shared-locks": ["shaderSharedInt64Atomics"],
    "words": ["shaderSubgroupExtendedTypes"],
}


def options(name):
    return {"hidden_features": frozenset(HIDDEN[name]), "interpret": True}


@pytest.mark.parametrize("hidden", ["native", "emulated"])
def test_shared_arrays(hidden):
    check_shared(**options(hidden))


@pytest.mark.parametrize(
    ("dtype", "hidden"),
    [
        *((dtype, "native") for dtype in ("UInt8", "Int16", "Int32", "UInt32", "UInt64", "Float64")),
        *((dtype, "emulated") for dtype in ("UInt16", "Int64", "Float32", "Float64")),
        ("UInt64", "buffer-locks"),
        ("Float64", "shared-locks"),
    ],
)
def test_atomics(dtype, hidden):
    check_atomics(dtype, **options(hidden))


@pytest.mark.parametrize(
    ("dtype", "hidden"),
    [
        *((dtype, "native") for dtype in ("Int32", "UInt32", "UInt64", "Float32")),
        ("Int64", "emulated"),
        ("Float32", "emulated"),
        ("UInt64", "words"),
    ],
)
def test_subgroup_operations(dtype, hidden):
    check_subgroups(dtype, **options(hidden))


@pytest.mark.parametrize("debug", [False, True], ids=["branches", "checks"])
def test_deep_nesting_between_barriers_is_flattened(debug):
    chain = "".join(f"            {'el' * bool(n)}if x == {n}:\n                x = {n * n}\n" for n in range(86))
    checks = "".join(f"            x += a[(me + {n}) & 7]\n" for n in range(86))
    source = f"""
    @gpu.kernel
    def f(a: Array[Int32]) -> None:
        tile = gpu.shared(Int32, 12)
        me = gpu.local_id(0)
        for _ in range(2):
            tile[me] = a[me]
            gpu.barrier()
            x = tile[11 - me]
{checks if debug else chain}
            for i in range(me):
                x += Int32(1)
            gpu.barrier()
            if me == 3:
                continue
            a[me] = x
    """
    check(source, [((1,), (12,))], np.arange(76, 88, dtype=np.int32), debug=debug, interpret=True)


def test_a_campaign_agrees(samebits):
    arguments = "--focus", "kind:workgroup", "--seed", 1, "--kernels", 60
    status, data = samebits("fuzz", "--targets", "vulkan,vulkan:emulated", *arguments)
    assert status == 0 and data["targets"]["vulkan"]["agreed"] >= 54
