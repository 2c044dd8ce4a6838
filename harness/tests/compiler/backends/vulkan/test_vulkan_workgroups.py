"""Workgroup kernels on a device give the CPython oracle's bits, with each feature and without it."""

from dataclasses import replace

import numpy as np
import pytest
from samebits.compiler import limits, to_device
from samebits.compiler.backends.vulkan.cutoff import CUT_SHORT
from samebits.compiler.backends.vulkan.device.subgroups import SubgroupControl
from samebits.compiler.backends.vulkan.features import OPTIONAL_FEATURES
from samebits.compiler.backends.vulkan.groups.kernel import ControlBlock
from samebits.compiler.backends.vulkan.session import device_info
from samebits.compiler.errors import DeviceLimit, Divergence
from samebits.compiler.options import Options
from samebits.harness.mutation.edits import written_mutants
from samebits.harness.targets.backends.adapter import EMITTER
from samebits.harness.targets.backends.vulkan import ADAPTER
from samebits.harness.tests.compiler.backends.vulkan.launches import (
    IMPORTS,
    check,
    check_atomics,
    check_shared,
    check_subgroups,
    load,
    numbers,
)
from samebits.harness.triage.interpreting.stages import Question, interpret_stages
from samebits.harness.triage.reproducing import reproduces
from samebits.oracles.case import Launch, contiguous_input
from samebits.oracles.cpython import LibmMath, Oracle
from samebits.oracles.reader import read_text

IDS = """
    @gpu.kernel
    def f(out: Array[Int64]) -> None:
        own = [gpu.subgroup_lane(), gpu.local_id(0)]
        cell = out[gpu.global_id(2)][gpu.global_id(1)][gpu.global_id(0)]
        cell[0] = own[gpu.group_id(0) % 2] + 100 * gpu.local_id(1) + 10_000 * gpu.local_id(2)
        cell[1] = gpu.num_groups(0) + 10 * gpu.num_groups(1) + 100 * gpu.num_groups(2) + 1000 * gpu.subgroup_size()
        gpu.atomic_add(out, (0, 0, 0, 2), 1)
"""


def test_one_module_serves_every_shape_of_group_and_grid():
    check(IDS, [((2, 3, 2), (3, 2, 2)), ((1, 2), (5, 3)), ((0,), (1,))], np.zeros((4, 6, 6, 3), np.int64))


@pytest.mark.parametrize(
    ("invocations", "required", "is_full"), [(64, 32, True), (40, 32, False), (96, None, True), (65, None, False)]
)
def test_a_pipeline_asks_for_whole_subgroups_only_where_vulkan_allows(invocations, required, is_full):
    fields = SubgroupControl(32, 2, True).stage_fields(invocations)
    assert (getattr(fields["pNext"], "size", None), bool(fields["flags"])) == (required, is_full)
    assert SubgroupControl(32, 0, False).stage_fields(invocations) == {"pNext": None, "flags": 0}


def test_only_a_kernel_with_subgroups_holds_the_driver_to_their_size(monkeypatch):
    asked, stage_fields = [], SubgroupControl.stage_fields
    monkeypatch.setattr(SubgroupControl, "stage_fields", lambda own, n: asked.append(n) or stage_fields(own, n))
    for position in ("local_id(0)", "subgroup_lane()"):
        kernel = load(f"@gpu.kernel\ndef f(a: Array[Int64]) -> None:\n    a[gpu.local_id(0)] = gpu.{position}\n")
        kernel[1, 16](np.zeros(16, np.int64))
    assert asked == [16] * bool(kernel.shader.device._physical.subgroup_control)


def test_a_grid_past_the_devices_limits_is_split():
    kernel, whole, split = load(IDS), *np.zeros((2, 3, 6, 10, 3), np.int64)
    kernel[(5, 3, 3), (2, 2)](whole)
    device = kernel.shader.device
    with pytest.MonkeyPatch.context() as patch, kernel.shader.recording() as dispatches:
        patch.setattr(device, "info", replace(device.info, max_groups=(2, 2, 2), kind="discrete GPU"))
        kernel[(5, 3, 3), (2, 2)](split)
    assert len(dispatches) == 12
    assert (split == whole).all()


def test_more_groups_than_one_dispatch_takes_and_more_scratch():
    source = """
        @gpu.kernel
        def f(out: Array[Int32]) -> None:
            own = [Int32(0)] * 64
            own[gpu.group_id(0) % 64] = Int32(gpu.group_id(0))
            out[gpu.group_id(0)] = own[gpu.group_id(0) % 64]
    """
    out = np.zeros(70_000, np.int32)
    load(source)[len(out), 1](out)
    assert (out == np.arange(len(out))).all()


def test_shared_arrays():
    check_shared()


@pytest.mark.parametrize("dtype", ["Int8", "Int64", "Float32"])
def test_atomics(dtype):
    check_atomics(dtype)


@pytest.mark.parametrize(("dtype", "hidden"), [("Int64", ()), ("Float64", ()), ("Int32", OPTIONAL_FEATURES)])
def test_subgroup_operations(dtype, hidden):
    check_subgroups(dtype, hidden_features=frozenset(hidden))


def test_a_view_may_be_of_either_memory_and_a_barrier_orders_both():
    source = """
        def total(cells: Array[Int64], n: Int64) -> Int64:
            return cells[n] + total(cells, n - 1) if n else cells[0]

        @gpu.kernel
        def f(a: Array[Int64], out: Array[Int64]) -> None:
            tile = gpu.shared(Int64, (2, 20))
            me = gpu.local_id(0)
            tile[1][me] = me * me
            a[me] += me
            gpu.barrier()
            cells = tile[1]
            if me % 3 == 0:
                cells = a
            out[me] = cells[19 - me] + total(cells[1:], me % 4)
            gpu.barrier()
            gpu.atomic_add(cells, 0, 1)
            gpu.barrier()
            out[me] += tile[1][0]
    """
    hidden = frozenset({"shaderSharedInt64Atomics"})
    check(source, [((1,), (20,))], numbers("Int64", 20), np.zeros(20, np.int64), hidden_features=hidden, interpret=True)


CHECKED = """
    @gpu.kernel
    def f(rounds: Array[Int32], out: Array[Int32]) -> None:
        tile = gpu.shared(Int32, 24)
        me = gpu.local_id(0)
        x = Int32(me)
        for _ in range(rounds[me]):
            tile[me] = x
            gpu.barrier()
            x += tile[23 - me]
            gpu.barrier()
        if me < rounds[24]:
            x = gpu.subgroup_sum(x)
        out[gpu.global_id(0)] = x
"""


def test_convergence_that_cannot_be_proved_is_checked_at_run_time():
    lanes, out = device_info(Options("vulkan")).subgroup_size, np.zeros(48, np.int32)
    kernel = check(CHECKED, [((2,), (24,))], np.array([3] * 24 + [lanes], np.int32), out, interpret=True)
    with pytest.raises(Divergence, match=r":11:.*this barrier"):
        kernel[2, 24](np.array([3] * 23 + [2, lanes], np.int32), out)
    with pytest.raises(Divergence, match=r":15:.*this subgroup operation"):
        kernel[2, 24](np.array([3] * 24 + [1], np.int32), out)


def test_an_invocation_that_fails_leaves_none_waiting_and_its_error_wins():
    source = """
        def depth(n: Int64) -> Int64:
            return depth(n - 1) + 1 if n else 0

        def fetch(a: Array[Int64], i: Int64) -> Int64:
            return a[i]

        @gpu.kernel
        def f(a: Array[Int64], i: Int64, n: Int64) -> None:
            flag = gpu.shared(Int64, 1)
            me = gpu.local_id(0)
            if me == 0:
                flag[0] = 0
            gpu.barrier()
            while flag[0] == 0:
                gpu.barrier()
                if me == 11:
                    assert n >= 0
                    flag[0] = fetch(a, i) + depth(n)
                gpu.barrier()
            a[me + 1] = flag[0]
    """
    launch, a = load(source, debug=True)[1, 20], np.ones(21, np.int64)
    for i, n, error, message in [
        (99, 1, IndexError, ":8:"),
        (0, -1, AssertionError, ":20:"),
        (0, 2000, DeviceLimit, "deeper"),
    ]:
        with pytest.raises(error, match=message):
            launch(a, i, n)
    launch(a, 0, 5)
    assert a.tolist() == [1] + [6] * 20


def test_a_loop_that_the_driver_cuts_short_in_one_subgroup_is_never_a_wrong_result():
    source = """
        @gpu.kernel
        def f(counts: Array[Int32]) -> None:
            me, x = gpu.local_id(0), Int32(0)
            for _ in range(3):
                for i in range(counts[me]):
                    x += Int32(i & 1)
                gpu.barrier()
            counts[me] = x
    """
    launch = load(source)[1, 24]
    for busy in (0, 23):
        counts = np.zeros(24, np.int32)
        counts[busy] = 40_000
        try:
            launch(counts)
        except DeviceLimit as error:
            assert "cut a loop short" in str(error) and counts[busy] == 40_000
        else:
            assert counts.sum() == counts[busy] == 60_000


def test_iterations_spent_waiting_for_another_group_do_not_fail_a_launch():
    source = """
        @gpu.kernel
        def f(cells: Array[Int32], n: Int64) -> None:
            if gpu.group_id(0) == 0:
                for i in range(n):
                    gpu.atomic_add(cells, 1, 1)
                gpu.atomic_add(cells, 0, 1)
            while gpu.local_id(0) == 0 and gpu.group_id(0) and gpu.atomic_or(cells, 0, 0) == 0:
                pass
    """
    if device_info(Options()).kind != "CPU":
        pytest.skip("only a CPU starts groups in order")
    load(source)[2, 8](cells := np.zeros(2, np.int32), 50_000)
    assert cells.tolist() == [8, 400_000]


def test_a_launch_that_is_run_again_stores_and_prints_once(monkeypatch, capsys):
    source = """
        @gpu.kernel
        def f(cells: Array[Int32]) -> None:
            gpu.atomic_add(cells, 0, 1)
            print(gpu.global_id(0), end="")
    """
    kernel, cells, causes = load(source), np.zeros(1, np.int32), [CUT_SHORT, None, CUT_SHORT]
    monkeypatch.setattr(ControlBlock, "first_cause", lambda _: causes.pop(0))
    with kernel.shader.recording() as dispatches:
        kernel[3, 2](cells)
    assert ([each.groups for each in dispatches], cells[0], capsys.readouterr().out) == ([3, 1, 1, 1], 6, "012345")
    # The first attempt's stores to an array on the device cannot be taken back.
    with pytest.raises(DeviceLimit, match="cut a loop short"):
        kernel[3, 2](to_device(cells))


def test_print_is_in_order_and_has_a_limit():
    source = """
        def show(n: Int64, x: Float32) -> None:
            print("at", n, x, n > 2)

        @gpu.kernel
        def f(times: Int64) -> None:
            for n in range(times):
                show(gpu.global_id(0) - 9 * gpu.global_id(1), Float32(n) / Float32(3))
                print(Int8(-n))
    """
    kernel = check(source, [((2, 3), (5, 2))], np.int64(2), interpret=True)
    with pytest.raises(DeviceLimit, match=f"{limits.PRINTED_LINES:,}"):
        kernel[64, 64](9)


def test_arrays_on_the_device_and_an_argument_passed_twice():
    source = """
        @gpu.kernel
        def f(a: Array[Int32], b: Array[Int32], out: Array[Int32]) -> None:
            me = gpu.local_id(0)
            b[me] = Int32(me)
            gpu.barrier()
            out[me] = a[15 - me]
    """
    launch, zeros = load(source)[1, 16], np.zeros(16, np.int32)
    for twice in (zeros.copy(), to_device(zeros)):
        out = to_device(zeros)
        launch(twice, twice, out)
        assert np.asarray(out).tolist() == list(range(15, -1, -1))


def test_the_devices_limits_are_named():
    device = device_info(Options("vulkan"))
    source = """
        @gpu.kernel
        def f(a: Array[Int8]) -> None:
            s = gpu.shared(Int8, {})
            s[-1] = a[0]
            a[1] = s[-1]
    """
    kernel, a = load(source.format(device.max_shared_bytes)), np.array([5, 0], np.int8)
    kernel[1, 1](a)
    assert a[1] == 5
    with pytest.raises(DeviceLimit, match=f"{device.max_shared_bytes + 8:,} bytes.*{device.max_shared_bytes:,}"):
        load(source.format(device.max_shared_bytes + 1))[1, 1](a)
    with pytest.raises(DeviceLimit, match=f"invocations in a group.*{device.max_workgroup_size:,}"):
        kernel[1, (device.max_workgroup_size, 2)](a)
    with pytest.raises(DeviceLimit, match=f"subgroups of 1, .* has {device.subgroup_size}"):
        kernel[1, 1, 1](a)


EXCHANGE = """
@gpu.kernel
def f(a: Array[Int32], total: Array[Float32]) -> None:
    tile = gpu.shared(Int32, 4)
    me, first = gpu.local_id(0), 4 * gpu.group_id(0)
    tile[me] = a[first + me]
    a[first + me] = 0
    gpu.barrier()
    gpu.atomic_add(total, 0, Float32(tile[3 - me] + a[first + 3 - me]))
"""


def exchange():
    given = contiguous_input(
        [np.arange(8, dtype=np.int32), np.ones(1, np.float32)], launch=Launch((2, 1, 1), (4, 1, 1), None)
    )
    expected = Oracle(read_text(IMPORTS + EXCHANGE).program, "f", LibmMath()).run(given).results
    return Question(IMPORTS + EXCHANGE, "f", Options("vulkan"), given, expected)


@pytest.mark.parametrize(
    "name",
    [
        "barrier-dropped",
        "barrier-of-a-subgroup",
        "barrier-orders-no-shared-memory",
        "barrier-orders-no-buffer",
        "buffer-not-coherent",
        "atomic-of-a-group",
        "swap-tried-twice",
    ],
)
def test_the_interpreters_blame_postc_for_what_only_a_gpu_may_show(name):
    (mutant,) = [each for each in written_mutants() if each.name == f"vulkan-workgroups/{name}"]
    mutant.apply()
    try:
        (found,) = interpret_stages([exchange()])
    finally:
        mutant.revert()
    assert found.stage == {"vulkan emitter": EMITTER}.get(mutant.stage, mutant.stage)


def test_a_stand_alone_reproducer_passes_exactly_when_the_bits_are_right():
    question = exchange()
    (found,) = interpret_stages([question])
    assert found.emitted_is_right
    wrong = (question.expected[0], replace(question.expected[1], data=bytes(4)))
    for expected, fails in ((question.expected, False), (wrong, True)):
        files = ADAPTER.reproducer(question.options, found.files, found.staged, expected)
        assert reproduces(files, question.options) is fails
