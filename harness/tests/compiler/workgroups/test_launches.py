"""Workgroup kernels on the CPU backends. The expected values come from NumPy and from Python's `print`."""

import ctypes
import inspect
import json
import runpy
from functools import reduce
from itertools import accumulate
from textwrap import dedent

import numpy as np
import pytest
from samebits.compiler import CompileError, build, driver, gpu, load
from samebits.compiler.errors import DeviceLimit, Divergence
from samebits.compiler.frontend.symbols import GPU_FUNCTIONS
from samebits.compiler.options import Options
from samebits.harness.triage.interpreting.stages import BACKEND, FRONT_END, Question, interpret_stages
from samebits.oracles.case import Launch, Result, contiguous_input

IMPORTS = "from postyp import *\nfrom samebits.compiler import gpu\n"
TOTAL = f"""{IMPORTS}
@gpu.kernel
def total(a: Array[Int64], out: Array[Int64], *, scale: Float32 = 1.0) -> None:
    tile: Array[Int64] = gpu.shared(Int64, 64)
    me = gpu.local_id(0)
    tile[me] = a[gpu.global_id(0)]
    gpu.barrier()
    if me == 0:
        for i in range(gpu.local_size(0)):
            gpu.atomic_add(out, 0, tile[i] * int(scale))
"""
MANY = f"""{TOTAL}
def place(axis_of: Array[i64], depth: i64) -> i64:
    if depth:
        return place(axis_of, depth - 1)
    gpu.atomic_add(axis_of, -1, 1)
    return gpu.global_id(0) + 100 * gpu.global_id(1) + 10000 * gpu.global_id(2)

@gpu.kernel
def ids(out: Array[i64], calls: Array[i64]) -> None:
    own = [place(calls, 2), 0]
    gpu.barrier()
    out[gpu.global_id(2), gpu.global_id(1), gpu.global_id(0)] = own[0]

@gpu.kernel
def transpose(a: Array[c64], out: Array[c64], scale: f16) -> None:
    tile = gpu.shared(c64, (2, 3))
    x, y = gpu.local_id(0), gpu.local_id(1)
    tile[y, x] = a[y, x]
    gpu.barrier()
    out[x, y] = tile[::-1][y][x] * scale

def say(x: f32) -> None:
    print("x is", x, gpu.local_id(0), sep=": ")

@gpu.kernel
def talk(x: f32, times: i64) -> None:
    for _ in range(times):
        say(x)
    gpu.barrier()
    print(gpu.group_id(1), i8(-3), True, u64(-1), f16(0.1), -1e300, c64(1.5 - 2j), "100%s é")

@gpu.kernel
def some(flags: Array[Bool]) -> None:
    if flags[gpu.global_id(0)]:
        gpu.barrier()

@gpu.kernel
def some_lanes(flags: Array[Bool], out: Array[i64]) -> None:
    if flags[gpu.global_id(0)]:
        out[gpu.global_id(0)] = gpu.subgroup_sum(True)

@gpu.kernel
def greedy() -> None:
    tile = gpu.shared(f64, 8193)
"""
FOLDS = {"sum": np.add, "product": np.multiply, "min": min, "max": max}


def library(source, backend="direct", **options):
    options = Options(backend, verify=True, **options)
    return driver.load_module(driver.analyze_text(dedent(source), options.debug), options)


@pytest.fixture(scope="module")
def many():
    return library(MANY)


def line_of(text):
    return MANY[: MANY.index(text)].count("\n") + 1


@pytest.mark.parametrize("backend", ["c", "qbe", "direct"])
def test_a_kernel_loads_and_launches_on_each_cpu_backend(written, backend):
    total, a, out = load(written({"total.py": TOTAL}), backend).total, np.arange(2048), np.zeros(1, np.int64)
    total[16, 64](a[::2], out)
    total[np.int32(2), (3,)](out=out, a=a, scale=2)
    total[(4, 0), 64](a, out)
    assert out[0] == a[::2].sum() + 30


@pytest.mark.parametrize("backend", ["c", "qbe", "direct"])
def test_values_of_each_kind_live_across_a_barrier(backend):
    source = f"""{IMPORTS}
@gpu.kernel
def f(a: Array[i64], out: Array[f64]) -> None:
    x = a[gpu.local_id(0)]
    view, flag, byte, single = a[x:], x > 1, i8(-x), f32(x) / f32(4)
    gpu.barrier()
    out[gpu.local_id(0)] = view[0] * 100 + flag * 10 + byte + single
"""
    a, out = np.array([2, 0, 1]), np.zeros(3)
    library(source, backend).f[1, 3](a, out)
    assert out.tolist() == (a[a] * 100 + (a > 1) * 10 - a + a / 4).tolist()


def test_ids_reach_a_recursive_helper_and_each_invocation_has_its_own_arrays(many):
    out, calls = np.zeros((4, 6, 10), np.int64), np.zeros(2, np.int64)
    many.ids[(2, 3, 2), (5, 2, 2)](out, calls)
    z, y, x = np.indices(out.shape)
    assert (out == x + 100 * y + 10000 * z).all()
    assert calls.tolist() == [0, out.size]


def test_a_shared_array_has_axes_and_slices(many):
    a, out = (np.arange(6) * (1 + 2j)).astype(np.complex64).reshape(2, 3), np.zeros((3, 2), np.complex64)
    many.transpose[1, (3, 2)](a, out, 0.5)
    assert (out == a[::-1].T / 2).all()


def test_helpers_that_need_a_launch_are_not_exported(many):
    assert list(many) == ["total", "ids", "transpose", "talk", "some", "some_lanes", "greedy"]


def talked(groups):
    last = f"-3 True {2**64 - 1} {float(np.float16(0.1))} -1e+300 (1.5-2j) 100%s é\n"
    return "".join(f"x is: {float(np.float32(0.1))}: {me}\n{group} {last}" for group in range(groups) for me in (0, 1))


def test_lines_come_in_order_of_group_and_then_of_invocation(many, capsys):
    many.talk[(1, 3), 2](0.1, 1)
    assert capsys.readouterr().out == talked(3)
    with pytest.raises(DeviceLimit, match="65,536"):
        many.talk[1, 1](0.0, 65_536)


def test_a_barrier_that_only_some_reach_is_named(many):
    many.some[2, 2](np.array([True, True, False, False]))
    with pytest.raises(Divergence, match=f"kernel.py:{line_of('        gpu.barrier()')}:9: .* barrier"):
        many.some[2, 2](np.array([True, True, False, True]))


def test_subgroups_diverge_from_each_other_but_not_within(many):
    flags, out = np.array([1, 1, 0, 0, 1], bool), np.zeros(5, np.int64)
    many.some_lanes[1, 5, 2](flags, out)
    assert out.tolist() == [2, 2, 0, 0, 1]
    with pytest.raises(Divergence, match=f"kernel.py:{line_of('gpu.subgroup_sum')}:"):
        many.some_lanes[1, 5](flags, out)


@pytest.mark.parametrize(
    ("launch", "error", "message"),
    [
        (4, TypeError, r"some\[groups, size\]"),
        ((1, 2, 4, 8), TypeError, r"some\[groups, size\]"),
        ((1.0, 2), TypeError, "number of groups must be an integer"),
        ((1, True), TypeError, "size of a group must be an integer"),
        ((-1, 2), ValueError, "at least 0"),
        ((1, (2, 0)), ValueError, "at least 1"),
        (((1, 1, 1, 1), 2), ValueError, "one to three"),
        ((1, 2, 3), ValueError, "power of two"),
        ((1, (33, 32)), DeviceLimit, "1,056 invocations in a group, and a CPU allows 1,024"),
        ((2**31, 1), DeviceLimit, "2,147,483,648 groups"),
    ],
)
def test_a_bad_launch_is_refused(many, launch, error, message):
    with pytest.raises(error, match=message):
        many.some[launch]


def test_other_mistakes_at_the_call_are_refused(many):
    a, fixed = np.zeros(4, np.int64), np.zeros(1, np.int64)
    fixed.flags.writeable = False
    with pytest.raises(DeviceLimit, match="65,544 bytes of shared memory, and a CPU allows 65,536"):
        many.greedy[1, 1]()
    with pytest.raises(TypeError, match="needs a launch"):
        many.total(a, a)
    with pytest.raises(TypeError, match=r"argument 'out' of total\(\) is missing"):
        many.total[1, 1](a)
    with pytest.raises(TypeError, match=r"total\(\) takes 2 positional arguments, but 3 were given"):
        many.total[1, 1](a, a, a)
    with pytest.raises(ValueError, match="read-only"):
        many.total[0, 1](a, fixed)


@pytest.mark.parametrize(
    ("dtype", "values"),
    [("int8", [100, 100, -128, 3, -7, 127]), ("float32", [-0.0, 0.0, 1e8, 1.0, np.nan, 2.0])],
)
def test_folds_go_left_from_lane_0(dtype, values):
    names = [f"{scan}{kind}" for kind in FOLDS for scan in ("", "inclusive_", "exclusive_")]
    body = "".join(f"    out[{row}, me] = gpu.subgroup_{name}(a[me])\n" for row, name in enumerate(names))
    type_ = f"Array[{dtype.capitalize()}]"
    source = f"{IMPORTS}@gpu.kernel\ndef f(a: {type_}, out: {type_}) -> None:\n    me = gpu.local_id(0)\n{body}"
    a, out = np.array(values, dtype), np.zeros((12, 6), dtype)
    library(source, "qbe").f[1, 6, 4](a, out)
    rows = []
    for fold, identity in zip(
        FOLDS.values(), (0, 1, *((127, -128) if dtype == "int8" else (np.inf, -np.inf))), strict=True
    ):
        scans = [list(accumulate(lanes, fold)) for lanes in (a[:4], a[4:])]
        rows += [[each[-1] for each in scans for _ in each], [*scans[0], *scans[1]]]
        rows += [[value for each in scans for value in (identity, *each[:-1])]]
    assert repr(out.tolist()) == repr(np.array(rows, dtype).tolist())


def test_votes_and_shuffles():
    source = f"""{IMPORTS}
@gpu.kernel
def f(out: Array[u64], z: Array[c128]) -> None:
    me, lane = gpu.local_id(0), gpu.subgroup_lane()
    out[0, me] = gpu.subgroup_ballot(me % 3)
    out[1, me] = gpu.subgroup_any(me == 65) + 2 * gpu.subgroup_all(me < 65) + gpu.subgroup_size()
    z[me] = gpu.subgroup_shuffle(me * 1j, lane ^ 1) + gpu.subgroup_broadcast(i8(me), 1)
"""
    out, z, me = np.zeros((2, 66), np.uint64), np.zeros(66, complex), np.arange(66)
    library(source).f[1, 66, 64](out, z)
    assert out[0].tolist() == [sum(1 << lane for lane in range(64) if lane % 3)] * 64 + [3, 3]
    assert out[1].tolist() == [66] * 64 + [65, 65]
    assert (z == (me ^ 1) * 1j + me // 64 * 64 + 1).all()


def test_atomics_return_the_old_value():
    steps = {"add": np.add, "min": min, "max": max, "and": np.bitwise_and, "or": np.bitwise_or, "xor": np.bitwise_xor}
    steps["exchange"] = lambda _, new: new
    body = "".join(f"    old[{at}] = gpu.atomic_{name}(a, (0, {at}), 200)\n" for at, name in enumerate(steps))
    body += "    gpu.atomic_compare_exchange(x, 0, 0.0, 5)\n    gpu.atomic_compare_exchange(x, 1, x[1], 5)\n"
    source = f"{IMPORTS}@gpu.kernel\ndef f(a: Array[i8], old: Array[i8], x: Array[f64]) -> None:\n{body}"
    a, old, x = np.full((1, 7), -100, np.int8), np.zeros(7, np.int8), np.array([-0.0, np.nan])
    library(source).f[1, 1](a, old, x)
    assert a[0].tolist() == [reduce(step, np.array([-100, -56], np.int8)) for step in steps.values()]
    assert (old.tolist(), repr(x.tolist())) == ([-100] * 7, "[-0.0, 5.0]")


@pytest.mark.parametrize("backend", ["c", "direct"])
def test_a_debug_build_checks_shared_indices_and_lanes(backend):
    source = f"""{IMPORTS}
@gpu.kernel
def f(cell: i64, lane: i64, step: i64) -> None:
    tile = gpu.shared(i64, 4)
    gpu.atomic_exchange(tile, cell, 1)
    gpu.barrier()
    gpu.subgroup_broadcast(1, lane + step * gpu.local_id(0))
"""
    launch = library(source, backend, debug=True).f[1, 3]
    launch(-4, 2, 0)
    for args, message in [((4, 0, 0), "7:31: index out"), ((0, 3, 0), "no such lane"), ((0, 0, 1), "same for all")]:
        with pytest.raises(IndexError, match=message):
            launch(*args)


def test_c_can_launch_a_kernel(written, tmp_path):
    path = written({"count.py": f"{IMPORTS}@gpu.kernel\ndef count(n: i64) -> None:\n    gpu.subgroup_sum(n)\n"})
    built = build(path, tmp_path / "libcount.so", backend="direct", emit_header=True, emit_manifest=True)
    (entry,) = json.loads(next(tmp_path.glob("*.json")).read_text())["exports"]
    assert (entry["kind"], entry["params"][-1]["name"]) == ("workgroup", "gpu.launch")
    assert "int64_t pp_count(int64_t a0, __pp_array *a1);" in next(tmp_path.glob("*.h")).read_text()
    function = ctypes.CDLL(str(built)).pp_count
    function.restype = ctypes.c_int64

    def status(size, length):
        block = np.resize(np.array([1, 1, 1, size, 1, 1, 8, 0]), length)
        shape, strides = np.array([length]), np.array([8])
        array = np.array([block.ctypes.data, 1, shape.ctypes.data, strides.ctypes.data, 0])
        return function(ctypes.c_int64(1), ctypes.c_void_p(array.ctypes.data))

    needed = -status(4, 8)
    assert [status(4, needed - 1), status(4, needed), status(1025, needed)] == [-needed, 0, -(2**63)]
    with pytest.raises(CompileError, match="PP902 an extension module cannot launch"):
        build(path, tmp_path, ext_module=True)


def test_the_module_has_what_the_compiler_knows_and_runs_nothing(written):
    for name, parameters in GPU_FUNCTIONS.items():
        assert tuple(inspect.signature(getattr(gpu, name)).parameters) == parameters
    with pytest.raises(RuntimeError, match="only when compiled"):
        runpy.run_path(str(written({"total.py": TOTAL})))["total"][1, 1]


def test_every_stage_of_a_launch_is_interpreted():
    given = contiguous_input([np.float32(0.1), np.int64(1)], launch=Launch((1, 2, 1), (2, 1, 1)))
    questions = [Question(MANY, "talk", Options("qbe"), given, (Result.of_text(talked(n)),)) for n in (2, 1)]
    right, wrong = interpret_stages(questions)
    assert (right.stage, right.emitted_is_right, wrong.stage) == (BACKEND, True, FRONT_END)
