"""Workgroup kernels on a device give the CPython oracle's bits, with each feature and without it."""

import textwrap
from dataclasses import replace

import numpy as np
import pytest
from samebits.compiler import driver, limits, to_device
from samebits.compiler.backends.vulkan.features import OPTIONAL_FEATURES
from samebits.compiler.backends.vulkan.session import device_info
from samebits.compiler.errors import DeviceLimit, Divergence
from samebits.compiler.options import Options
from samebits.harness.triage.interpreting.stages import BACKEND, Question, interpret_stages
from samebits.oracles import native
from samebits.oracles.case import Launch, contiguous_input
from samebits.oracles.compare import compare
from samebits.oracles.cpython import LibmMath, Oracle
from samebits.oracles.reach import can_print
from samebits.oracles.reader import read_text

IMPORTS = "from postyp import *\nfrom samebits.compiler import gpu\n"
NONE, ALL = frozenset(), OPTIONAL_FEATURES


def load(source, debug=False, **options):
    module = driver.analyze_text(IMPORTS + textwrap.dedent(source), debug=debug)
    return driver.load_module(module, Options("vulkan", verify=True, debug=debug, **options)).f


def check(source, launches, *arguments, interpret=True, **options):
    program, kernel = read_text(IMPORTS + textwrap.dedent(source)).program, load(source, **options)
    oracle = Oracle(program, "f", LibmMath())
    function = next(each for each in program.functions if each.name == "f")
    for groups, size in launches:
        launch = Launch((*groups, 1, 1)[:3], (*size, 1, 1)[:3], kernel.subgroup_size)
        given = contiguous_input(arguments, launch=launch)
        expected = oracle.run(given)
        assert expected.judged, expected.reason
        got = native.call(kernel, function, given, can_print(program, "f"))
        assert compare(expected.results, got).agrees, launch
        if interpret:
            text = IMPORTS + textwrap.dedent(source)
            (found,) = interpret_stages([Question(text, "f", Options("vulkan", **options), given, expected.results)])
            assert (found.stage, found.emitted_is_right) == (BACKEND, True), found.symptom
    return kernel


def numbers(dtype, count):
    rng = np.random.default_rng(16)
    if np.dtype(dtype.lower()).kind in "iu":
        return np.frombuffer(rng.bytes(8 * count), dtype.lower(), count).copy()
    values = (rng.standard_normal(count) * 10.0 ** rng.integers(-3, 4, count)).astype(dtype.lower())
    values[[2, 3, 9, 12]] = -0.0, 0.0, np.nan, np.finfo(values.dtype).smallest_subnormal
    return values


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


@pytest.mark.parametrize("hidden", [NONE, ALL], ids=["native", "emulated"])
def test_shared_arrays_of_every_width_change_hands_at_a_barrier(hidden):
    dtypes = ["Bool", "Int8", "UInt16", "Float16", "Float32", "Int64", "Complex128"]
    lines = [
        *(f"s{n} = gpu.shared({dtype}, 21)" for n, dtype in enumerate(dtypes)),
        "me = gpu.local_id(0)",
        *(f"s{n}[me] = a{n}[gpu.global_id(0)]" for n in range(len(dtypes))),
        "gpu.barrier()",
        *(f"a{n}[gpu.global_id(0)] = s{n}[20 - me]" for n in range(len(dtypes))),
    ]
    parameters = ", ".join(f"a{n}: Array[{dtype}]" for n, dtype in enumerate(dtypes))
    source = f"@gpu.kernel\ndef f({parameters}) -> None:\n" + "".join(f"    {line}\n" for line in lines)
    arrays = [(np.arange(42) % 5 * -30).astype(dtype.lower()) for dtype in dtypes]
    check(source, [((2,), (21,))], *arrays, hidden_features=hidden)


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
    for hidden in (NONE, frozenset({"shaderSharedInt64Atomics"})):
        check(source, [((1,), (20,))], numbers("Int64", 20), np.zeros(20, np.int64), hidden_features=hidden)


def atomics(dtype):
    """Each invocation uses every atomic on cells of its own, and then all use those that commute on the same ones."""
    is_float = dtype.startswith("Float")
    kinds = ["add", "min", "max"] + ([] if is_float else ["and", "or", "xor"])
    lines = [f"tile = gpu.shared({dtype}, 32)", "me = gpu.local_id(0)", "cell = gpu.global_id(0)"]
    lines += ["tile[me] = a[cell]", "if me < 8:", "    tile[24 + me] = a[me]", "gpu.barrier()"]
    for n, kind in enumerate([*kinds, "exchange"]):
        array, index = ("tile", "me") if n % 2 else ("own", "cell")
        lines.append(f"old[cell][{n}] = gpu.atomic_{kind}({array}, {index}, a[(cell + {n}) % 16])")
    lines.append("old[cell][7] = gpu.atomic_compare_exchange(tile, me, tile[me] if tile[me] > a[1] else a[0], a[5])")
    value = f"{dtype}(me + 1)" if is_float else "a[cell]"
    for n, kind in enumerate(kinds):
        array, index = ("common", n) if n % 2 == 0 else ("tile", 24 + n)
        lines.append(f"gpu.atomic_{kind}({array}, {index}, {value})")
    lines += ["gpu.barrier()", "old[cell][8] = tile[me]", "old[cell][9] = tile[24 + me % 8]"]
    parameters = ", ".join(f"{name}: Array[{dtype}]" for name in ("a", "own", "common", "old"))
    return f"@gpu.kernel\ndef f({parameters}) -> None:\n" + "".join(f"    {line}\n" for line in lines)


@pytest.mark.parametrize(
    ("dtype", "hidden"),
    [
        ("Int8", NONE),
        ("UInt16", ALL),
        ("UInt32", NONE),
        ("Int64", NONE),
        ("UInt64", {"shaderBufferInt64Atomics"}),
        ("Int64", ALL),
        ("Float32", NONE),
        ("Float64", NONE),
        ("Float64", {"shaderSharedInt64Atomics"}),
    ],
    ids=lambda value: value if isinstance(value, str) else "all" if value is ALL else "".join(value),
)
def test_atomics(dtype, hidden):
    a = numbers(dtype, 26)
    arguments = a, a[::-1].copy(), np.arange(6).astype(a.dtype), np.zeros((26, 10), a.dtype)
    check(atomics(dtype), [((2,), (13,))], *arguments, hidden_features=frozenset(hidden))


@pytest.mark.parametrize(
    ("dtype", "hidden"),
    [("Int32", NONE), ("UInt32", ALL), ("UInt64", NONE), ("Int64", NONE), ("Int64", ALL), ("Float64", NONE)],
    ids=lambda value: value if isinstance(value, str) else "all" * bool(value),
)
def test_subgroup_operations_with_a_partial_subgroup(dtype, hidden):
    folds = [
        f"{scan}{kind}(x)" for scan in ("", "inclusive_", "exclusive_") for kind in ("sum", "product", "min", "max")
    ]
    calls = [*folds, "broadcast(x, 0)", "shuffle(x, gpu.subgroup_lane() // 2)"]
    source = f"""
        @gpu.kernel
        def f(a: Array[{dtype}], out: Array[{dtype}], votes: Array[UInt64]) -> None:
            me = gpu.local_id(0) + 7 * gpu.local_id(1)
            x = a[me]
            {"; ".join(f"out[me][{n}] = gpu.subgroup_{call}" for n, call in enumerate(calls))}
            votes[me][0] = gpu.subgroup_ballot(x > a[0])
            votes[me][1] = UInt64(gpu.subgroup_any(me == 9)) + UInt64(2) * UInt64(gpu.subgroup_all(me != 3))
    """
    a = numbers(dtype, 21)
    arguments = a, np.zeros((21, len(calls)), a.dtype), np.zeros((21, 2), np.uint64)
    check(source, [((1,), (7, 3))], *arguments, hidden_features=frozenset(hidden))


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
    kernel = check(CHECKED, [((2,), (24,))], np.array([3] * 24 + [lanes], np.int32), out)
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
    kernel = check(source, [((2, 3), (5, 2))], np.int64(2))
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
    check(source, [((1,), (12,))], np.arange(76, 88, dtype=np.int32), debug=debug)
