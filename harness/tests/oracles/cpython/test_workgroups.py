import itertools
import random
import textwrap

import numpy as np
import pytest
from samebits.oracles.case import Case, Input, Launch, Operand, contiguous_input
from samebits.oracles.casefile import dumps, loads, stored
from samebits.oracles.checker import check
from samebits.oracles.cpython import LibmMath, Oracle
from samebits.oracles.cpython.workgroups.races import EPOCH_SHIFT, GROUP_SHIFT, Cell, Clock, Race, WatchedRow
from samebits.oracles.dtypes import INT8, INT64
from samebits.oracles.errors import CaseError, KernelError
from samebits.oracles.printer import print_program
from samebits.oracles.reader import read_text

HEAD = """\
from postyp import Array, Bool, Float16, Float32, Float64, Int8, Int64
from samebits.compiler import gpu
@gpu.kernel
def k(a: Array[{a}], out: Array[{out}]) -> None:
    me = gpu.local_id(0); g = gpu.global_id(0)
"""


def source(body, helpers="", a="Int64", out="Int64"):
    """A kernel whose `body` starts on line 6."""
    return HEAD.format(a=a, out=out) + textwrap.indent(textwrap.dedent(body).strip("\n"), "    ") + "\n" + helpers


def launch_of(groups, size, subgroup_size=None):
    return Launch(*((*np.atleast_1d(axes).tolist(), 1, 1)[:3] for axes in (groups, size)), subgroup_size)


def run(body, *launch, a=None, helpers=""):
    launch = launch_of(*launch)
    a = np.arange(1, launch.invocations + 1) if a is None else a
    dtype = a.dtype.name.title()
    program = read_text(source(body, helpers, dtype, dtype)).program
    assert read_text(print_program(program)).program == program
    return Oracle(program, "k", LibmMath(), step_limit=5_000).run(
        contiguous_input([a, np.zeros_like(a)], launch=launch)
    )


def out_of(body, *launch, **options):
    verdict = run(body, *launch, **options)
    assert verdict.judged, verdict.reason
    return verdict.results[1].array().tolist()


def test_groups_sum_through_a_shared_array_and_an_atomic():
    body = """
    tile: Array[Int64] = gpu.shared(Int64, 2 * 2)
    tile[me] = a[g]
    gpu.barrier()
    if me == 0:
        for x in tile:
            gpu.atomic_add(out, -1, x)
    """
    assert out_of(body, 2, 4) == [0] * 7 + [36]


def test_positions_in_three_dimensions():
    body = """
    i = g + 4 * (gpu.global_id(1) + 3 * gpu.global_id(2))
    out[i] = gpu.group_id(2) * 1000 + gpu.local_id(1) * 100 + gpu.num_groups(0) * gpu.local_size(1) * 10 + me
    """
    expected = [z * 1000 + y * 100 + 60 + x % 2 for z in range(2) for y in range(3) for x in range(4)]
    assert out_of(body, (2, 1, 2), (2, 3)) == expected


def test_helpers_wait_and_take_rows_and_slices_of_shared_arrays():
    helpers = """
def swap(row: Array[Int64], value: Int64) -> Int64:
    row[gpu.local_id(0)] = value
    gpu.barrier()
    gpu.atomic_add(row[::-1], gpu.local_id(0), 10)
    gpu.barrier()
    return row[::-1][gpu.local_id(0)]
"""
    body = "t = gpu.shared(Int64, (2, 3))\nout[g] = swap(t[0], a[g]) * 100 + swap(t[1, :], value=me)"
    assert out_of(body, 1, 3, helpers=helpers) == [1312, 1211, 1110]
    assert list(read_text(source(body, helpers)).exports) == ["k"]


@pytest.mark.parametrize(
    ("expression", "expected"),
    [
        ("gpu.subgroup_sum(a[g])", [10, 10, 10, 10, 11, 11]),
        ("gpu.subgroup_sum(a[g] > 2)", [2, 2, 2, 2, 2, 2]),
        ("gpu.subgroup_product(Int8(a[g] * 5))", [-104] * 4 + [-18] * 2),
        ("gpu.subgroup_inclusive_max(a[g] % 3)", [1, 2, 2, 2, 2, 2]),
        ("gpu.subgroup_exclusive_sum(a[g])", [0, 1, 3, 6, 0, 5]),
        ("gpu.subgroup_exclusive_min(Int8(a[g]))", [127, 1, 1, 1, 127, 5]),
        ("Int64(gpu.subgroup_ballot(a[g] % 2 == 0 or me == 0))", [11] * 4 + [2] * 2),
        ("gpu.subgroup_any(a[g] == 6) + 2 * gpu.subgroup_all(a[g] < 6)", [2] * 4 + [1] * 2),
        ("gpu.subgroup_broadcast(a[g], 1)", [2] * 4 + [6] * 2),
        ("gpu.subgroup_shuffle(a[g], gpu.subgroup_lane() ^ 1) * gpu.subgroup_size()", [8, 4, 16, 12, 24, 20]),
    ],
)
def test_subgroup_operations_with_a_partial_last_subgroup(expression, expected):
    assert out_of(f"out[g] = {expression}", 1, 6, 4) == expected


def test_a_subgroup_folds_floats_from_lane_0():
    a = np.array([2**24, 1, 1, -0.0], np.float32)
    assert out_of("out[g] = gpu.subgroup_sum(a[g])", 1, 4, 4, a=a) == [2**24] * 4


def test_text_is_printed_in_the_order_of_invocations():
    body = 'print("é", g, a[g] > 1, Float32(0.1), sep="|")\ngpu.barrier()\nreturn print(Int8(me > 0), 1j, end=";")'
    text = run(body, 1, 2).results[2].data.decode()
    assert text == "é|0|False|0.10000000149011612\n0 1j;é|1|True|0.10000000149011612\n1 1j;"


TILE = "t = gpu.shared(Int64, 4)\n"


@pytest.mark.parametrize(
    ("body", "groups", "reason"),
    [
        (TILE + "t[me] = a[g]\nout[g] = t[3 - me]", 1, "race: line 8 reads `t` and line 7 stores to it, with no"),
        (TILE + "t[me] = me\nout[g] = a[t[3 - me] - 7]", 1, "race: line 8 reads `t` and line 7 stores"),
        ("x = a[0]\nif me == 0:\n    gpu.barrier()\n    a[0] = x", 1, "divergent barrier"),
        (
            "x = a[0]\nif me == 3:\n    pass\nelif a[1]:\n    pass\nif me == 3:\n    a[1] = x",
            1,
            "line 9 reads `a` and line 12",
        ),
        ("out[0] = 1", 1, "line 6 stores to `out` and line 6 stores to it"),
        ("gpu.atomic_add(out, 0, 1)\na[g] = out[0]", 1, "line 6 has an atomic on it"),
        (
            "out[g] = 1\ngpu.barrier()\na[g] = out[7 - g]",
            2,
            "line 8 reads `out` and line 6 stores to it, in another group",
        ),
        ("out[g] = 1\ngpu.subgroup_any(True)\na[g] = out[g ^ 1]", 1, "line 6 stores to `out` and line 8 reads it"),
        (TILE + "t[me] = 1\ngpu.barrier()\nu = gpu.shared(Int8, 1)\nout[g] = u[0]", 1, "line 10 reads a"),
        (TILE + "gpu.atomic_add(t, 0, 1)", 1, "line 7 reads a cell of the shared array `t` that has not been written"),
        ("if me == 2:\n    return\ngpu.barrier()", 1, "reach the barrier on line 8"),
        ("if me:\n    gpu.barrier()\nelse:\n    gpu.barrier()", 1, "reach the barrier on line 9"),
        ("for i in range(2):\n    if i == me % 2:\n        gpu.barrier()", 1, "reach the barrier on line 8"),
        ("if me:\n    wait()\nelse:\n    wait()", 1, "reach the barrier on line 11"),
        ("if me:\n    out[g] = gpu.subgroup_sum(1)\ngpu.barrier()", 1, "divergent subgroup operation"),
        ("out[g] = gpu.subgroup_shuffle(1, 2)", 1, "a lane that does not exist"),
        ("out[g] = gpu.subgroup_broadcast(1, me % 2)", 1, "different lanes"),
        ("out[g + 1] = 1", 1, "an index is out of range"),
    ],
)
def test_invalid_launches(body, groups, reason):
    verdict = run(body, groups, 4, 2, helpers="def wait() -> None:\n    gpu.barrier()")
    assert verdict.status == "invalid"
    assert reason in verdict.reason


def test_a_barrier_may_depend_on_memory_and_a_subgroup_may_go_its_own_way():
    body = """
    for i in range(me + 1):
        pass
    else:
        if a[0]:
            gpu.barrier()
    if me >= 2:
        out[g] = gpu.subgroup_sum(me)
    """
    assert out_of(body, 1, 4, 2) == [0, 0, 5, 5]


ONE_DIFFERS = np.array([7] * 21 + [8] + [7] * 42)


@pytest.mark.parametrize(
    ("body", "launch", "a"),
    [
        ("out[g] = gpu.atomic_add(a, 0, 1)", (1, 3), None),
        ("gpu.atomic_exchange(out, 0, a[g])", (2, 32), ONE_DIFFERS),
        ("gpu.atomic_compare_exchange(out, 0, 0, a[g])", (2, 32), ONE_DIFFERS),
        ("gpu.atomic_add(out, 0, a[g])", (3, 1), np.array([1, 2**24, 1], np.float32)),
        ("gpu.atomic_add(out, 0, a[g])", (1, 64), np.random.default_rng(0).random(64, np.float32)),
        ("gpu.atomic_min(a, 0, -0.0 if me == 3 else 0.0)", (1, 8), np.ones(8)),
        ("gpu.atomic_exchange(out, 0, gpu.atomic_add(out, 0, 0) + 1)", (1, 4), None),
        ("gpu.atomic_exchange(out, 0, gpu.atomic_add(out, 0, 0) + 1)", (4, 1), None),
        ("gpu.atomic_add(out, 0, 3)\ngpu.atomic_xor(out, 0, me)", (1, 6), None),
        ("print(gpu.atomic_add(out, 0, 1))", (1, 2), None),
    ],
)
def test_order_dependence_is_found(body, launch, a):
    verdict = run(body, *launch, a=a)
    assert (verdict.status, verdict.hazard and verdict.hazard.kind) == ("invalid", "order")
    assert "line 6" in verdict.reason


CAS_LOOP = """
old = gpu.atomic_add(out, 0, 0)
while (seen := gpu.atomic_compare_exchange(out, 0, old, old + a[g])) != old:
    old = seen
"""


@pytest.mark.parametrize(
    ("body", "a", "first", "is_run_once"),
    [
        ("gpu.atomic_max(out, 0, a[g])", None, 8, True),
        ("gpu.atomic_exchange(out, 0, 5)", None, 5, True),
        ("gpu.atomic_add(out, 0, a[g])", np.arange(8) / 4, 7, True),
        ("gpu.atomic_add(out, 0, a[g])", np.full(8, 0.1), 0.7999999999999999, True),
        ("if me == 0:\n    gpu.atomic_add(out, 0, a[g])", np.arange(1, 9) / 10, 0.6, True),
        ("out[g] = gpu.atomic_add(a, g, 1) + gpu.atomic_or(a, g, 0)", None, 3, True),
        ("if gpu.atomic_add(a, 0, 1) == 8:\n    out[0] = 9", None, 9, False),
        (CAS_LOOP, None, 36, False),
    ],
)
def test_results_that_do_not_depend_on_the_order_are_judged(body, a, first, is_run_once):
    verdict = run(body, 2, 4, a=a)
    assert verdict.results[1].array()[0] == first
    assert (verdict.steps == 8) == is_run_once


def test_a_rounded_sum_is_never_judged_by_luck():
    a = np.array([2**30, *np.arange(1, 64) / 2**20], np.float32)
    verdict = run("gpu.atomic_add(out, 0, a[g])", 1, 64, a=a)
    assert verdict.status == "unjudged"
    assert "may depend on the order" in verdict.reason


def test_a_kernel_that_waits_for_a_lock_is_not_judged():
    body = "while gpu.atomic_exchange(out, 0, 1):\n    pass\ngpu.atomic_exchange(out, 0, 0)"
    assert run(body, 1, 4).status == "unjudged"


@pytest.mark.parametrize(
    ("dtype", "offset", "races"), [(INT64, 0, False), (INT64, 8, True), (INT8, 7, False), (INT8, 9, True)]
)
def test_races_between_arrays_that_overlap(dtype, offset, races):
    program = read_text(source("out[g] = a[g]", out=dtype)).program
    operands = Operand(INT64, (4,), (8,), 0), Operand(dtype, (4,), (8,), 0, offset)
    verdict = Oracle(program, "k", LibmMath()).run(Input((bytes(48),), operands, launch=launch_of(1, 4)))
    assert ("data race" in verdict.reason, verdict.judged) == (races, not races)


def test_a_cell_reports_the_first_race_of_any_history_and_no_other():
    rng = random.Random(0)
    for _ in range(3_000):
        clock, epochs, history = Clock(), [0, 0], []
        row = WatchedRow([0], Cell("a", ()), clock)
        actions = {
            "read": row.__getitem__,
            "atomic": row.begin_atomic,
            "store": lambda n, row=row: row.__setitem__(n, 0),
        }
        usual = rng.choice(list(actions))
        for _ in range(8):
            group, index = int(rng.random() < 0.2), rng.randrange(3)
            epochs[group] += rng.random() < 0.4
            kind = usual if rng.random() < 0.8 else rng.choice(list(actions))
            clock.group_start = group << GROUP_SHIFT
            clock.epoch_start = clock.group_start + (epochs[group] << EPOCH_SHIFT)
            clock.stamp = clock.epoch_start + index
            if any(
                (g != group or (epoch == epochs[group] and i != index)) and (other != kind or kind == "store")
                for g, epoch, i, other in history
            ):
                with pytest.raises(Race):
                    actions[kind](0)
                break
            actions[kind](0)
            history.append((group, epochs[group], index, kind))


@pytest.mark.parametrize(
    ("body", "helpers"),
    [
        ("if me:\n    t = gpu.shared(Int64, 4)", ""),
        ("t = gpu.shared(Int64, me)", ""),
        ("t = gpu.shared(Int64, 0)", ""),
        ("gpu.local_id(3)", ""),
        ("out[0] = gpu.barrier()", ""),
        ("gpu.atomic_add(out, 0, 1.5)", ""),
        ("gpu.atomic_add([1], (0, 0), 1)", ""),
        ("gpu.atomic_or([1.0], 0, 1)", ""),
        ("gpu.subgroup_sum(Float16(1))", ""),
        ("print(a)", ""),
        ("k(a, out)", ""),
        ("f()", "def f() -> None:\n    t = gpu.shared(Int64, 4)"),
        ("f(1)", "def f(n: int) -> None:\n    gpu.barrier()\n    f(n)"),
        ("pass", "from postpyc import vectorize\n@vectorize\ndef f(n: int) -> int:\n    return gpu.local_id(0)"),
    ],
)
def test_misuses_are_refused(body, helpers):
    with pytest.raises(KernelError):
        check(read_text(source(body, helpers)).program)


@pytest.mark.parametrize(
    ("imports", "prefix"),
    [
        ("import samebits.compiler.gpu", "samebits.compiler.gpu."),
        ("import samebits.compiler.gpu as g", "g."),
        ("from samebits import compiler", "compiler.gpu."),
        ("from samebits.compiler.gpu import kernel, barrier", ""),
        ("from samebits.compiler.gpu import *", ""),
    ],
)
def test_the_spellings_of_the_import_and_a_variable_named_gpu(imports, prefix):
    name = "x" if "gpu." in prefix else "gpu"
    program = read_text(f"{imports}\n@{prefix}kernel\ndef k({name}: int) -> None:\n    {prefix}barrier()").program
    assert program.function("k").kind == "workgroup"
    assert read_text(print_program(program)).program == program


def test_a_launch_is_stored_with_its_case():
    launches = itertools.starmap(launch_of, [((2, 3), 4), (1, (1, 2, 3), 8)])
    inputs = tuple(contiguous_input([np.arange(2)] * 2, launch=launch) for launch in launches)
    case = stored(Case(read_text(source("pass")).program, "k", inputs), [None, None])
    assert loads(dumps(case), case.source) == case
    assert [str(given.launch) for given in inputs] == ["[(2, 3), 4]", "[1, (1, 2, 3), 8]"]
    with pytest.raises(CaseError, match="impossible launch"):
        loads(dumps(case).replace('"subgroup_size": 8', '"subgroup_size": 3'), case.source)
