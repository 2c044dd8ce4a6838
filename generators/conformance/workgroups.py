"""Every atomic, subgroup operation, shared array and printed value of a workgroup kernel, at every type."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Iterator, Sequence
from functools import partial

import numpy as np

from ...oracles.case import Input, Launch, contiguous_input
from ...oracles.casefile import StoredCase
from ...oracles.dtypes import BOOL, COMPLEXES, DTYPES, FLOAT16, FLOAT32, FLOAT64, INT64, INTEGERS, UINT64, DType
from ...oracles.gpunames import ATOMICS, BITWISE_ATOMICS, DEFAULT_SUBGROUP_SIZE, FOLDS, SUBGROUP_SIZES
from .edges import edge_values
from .rules import Check

_HEAD = "from postyp import *\nfrom samebits.compiler import gpu\n\n\n@gpu.kernel\n"
_PLACE = ("me = gpu.local_id(0)", "g = gpu.global_id(0)")
# Whole subgroups and then a partial one, at every subgroup size but 1.
_SIZE = 67
_CONTENDED_CELLS = 3
_EXCHANGES = (("b", "5"), ("a", "b[g]"))

# A parameter, with its type and its number of axes.
_Params = Sequence[tuple[str, DType, int]]


def workgroup_checks() -> Iterator[Check]:
    def check(name: str, make: Callable[..., StoredCase], *args: object) -> Check:
        return Check(name, name.partition("/")[0], partial(make, *args))

    for dtype in DTYPES:
        yield check(f"shared-memory/{dtype}", _shared_memory, dtype)
        yield check(f"subgroup-shuffles/{dtype}", _shuffles, dtype)
        yield check(f"subgroup-votes/{dtype}", _votes, dtype)
        yield check(f"print/{dtype}", _printed, dtype)
        if dtype not in (FLOAT16, *COMPLEXES):
            yield check(f"subgroup-folds/{dtype}", _folds, dtype, (DEFAULT_SUBGROUP_SIZE,))
    yield check("subgroup-folds/every-size", _folds, FLOAT32, SUBGROUP_SIZES)
    for dtype, memory in itertools.product((*INTEGERS, FLOAT32, FLOAT64), ("shared", "device")):
        yield check(f"atomics/owned/{memory}/{dtype}", _owned_atomics, dtype, memory == "shared")
        yield check(f"atomics/contended/{memory}/{dtype}", _contended_atomics, dtype, memory == "shared")


def _stored(params: _Params, lines: Sequence[str], inputs: Sequence[Input]) -> StoredCase:
    listed = ", ".join(f"{name}: Array[{dtype}, Shape[{', '.join(['None'] * rank)}]]" for name, dtype, rank in params)
    body = "".join(f"    {line}\n" for line in (*_PLACE, *lines))
    return StoredCase(f"{_HEAD}def kernel({listed}) -> None:\n{body}", "kernel", tuple(inputs), ())


def _call(
    columns: Sequence[np.ndarray], outputs: Sequence[tuple[DType, int]], subgroup_size: int | None = None
) -> Input:
    """A launch with an invocation for each row of the columns, which are repeated to fill the last group."""
    groups = -(-len(columns[0]) // _SIZE)
    arrays = [np.resize(column, groups * _SIZE) for column in columns]
    arrays += [np.zeros((groups * _SIZE, width), dtype.numpy_name) for dtype, width in outputs]
    return contiguous_input(arrays, launch=Launch((groups, 1, 1), (_SIZE, 1, 1), subgroup_size))


def _pairs(dtype: DType) -> list[np.ndarray]:
    return [grid.ravel() for grid in np.meshgrid(edge_values(dtype), edge_values(dtype), indexing="ij")]


def _shared_memory(dtype: DType) -> StoredCase:
    """Neighbouring cells are stored by different invocations, so a store of more than its own bytes shows."""
    lines = [
        "odd = gpu.shared(Int8, 3)",
        f"line = gpu.shared({dtype}, {_SIZE})",
        f"table = gpu.shared({dtype}, (2, {_SIZE}))",
        "if me < 3:",
        "    odd[me] = Int8(me)",
        "line[me] = a[g]",
        "table[0, me] = a[-1 - g]",
        "table[1][-1 - me] = a[g]",
        "gpu.barrier()",
        "out[g, 0] = line[me - 1 - odd[2]]",
        "out[g, 1] = table[me % 2, -1 - me]",
        "out[g, 2] = line[::-2][me // 2]",
    ]
    return _stored([("a", dtype, 1), ("out", dtype, 2)], lines, [_call([edge_values(dtype)], [(dtype, 3)])])


def _atomics_of(dtype: DType) -> list[str]:
    return [op for op in ATOMICS if dtype.is_integer or op not in BITWISE_ATOMICS]


def _owned_atomics(dtype: DType, is_shared: bool) -> StoredCase:
    """Each atomic on every pair of edge values, in a cell of the invocation's own: its old value, and the new one."""
    ops = _atomics_of(dtype)
    calls = [(op, "b[g]") for op in ops if op != "compare_exchange"]
    # Whether two NaNs have the same bits is open, so no NaN is expected.
    calls += [("compare_exchange", f"{x}[g] if {x}[g] == {x}[g] else {dtype}(1), {y}") for x, y in _EXCHANGES]
    array, row = ("tile", "me") if is_shared else ("new", "g")
    lines = [f"tile = gpu.shared({dtype}, ({_SIZE}, {len(calls)}))"] * is_shared
    for column, (op, operands) in enumerate(calls):
        lines.append(f"{array}[{row}, {column}] = a[g]")
        lines.append(f"old[g, {column}] = gpu.atomic_{op}({array}, ({row}, {column}), {operands})")
        lines += [f"new[g, {column}] = tile[me, {column}]"] * is_shared
    params = [("a", dtype, 1), ("b", dtype, 1), ("old", dtype, 2), ("new", dtype, 2)]
    return _stored(params, lines, [_call(_pairs(dtype), [(dtype, len(calls))] * 2)])


def _contended_atomics(dtype: DType, is_shared: bool) -> StoredCase:
    """All invocations update a few neighbouring cells, by each atomic that commutes and by a loop of the last."""
    ops = _atomics_of(dtype)[:-1]
    width = _CONTENDED_CELLS * (len(ops) + 1)
    cells = "tile" if is_shared else "out[0]"
    starting = [
        f"tile = gpu.shared({dtype}, {width})",
        f"if me < {width}:",
        "    tile[me] = out[0, me]",
        "gpu.barrier()",
    ]
    lines = starting * is_shared
    # Each bit is set or cleared by few invocations, so that a lost update shows.
    bit = f"{dtype}(1) << {dtype}(me % {dtype.bits - 1})"
    operands = {"and": f"~({bit})", "or": bit, "exchange": f"{dtype}(9)"}
    for number, op in enumerate(ops):
        index = f"{_CONTENDED_CELLS * number} + me % {_CONTENDED_CELLS}"
        lines.append(f"gpu.atomic_{op}({cells}, {index}, {operands.get(op, 'a[g]')})")
    lines += [
        f"old = {dtype}(0)",
        f"while (seen := gpu.atomic_compare_exchange({cells}, -1 - me % 2, old, old + a[g])) != old:",
        "    old = seen",
    ]
    lines += ["gpu.barrier()", f"if me < {width}:", "    out[1 + gpu.group_id(0), me] = tile[me]"] * is_shared
    # Small whole numbers, so that float sums are exact in any order.
    values = (np.arange(2 * _SIZE) * 37 % 101 - 45).astype(dtype.numpy_name)
    starts = np.zeros((3, width), dtype.numpy_name)
    for number, op in enumerate(ops):
        start = {"min": 40, "and": -1}.get(op, 0)
        starts[0, _CONTENDED_CELLS * number :][:_CONTENDED_CELLS] = np.array(start).astype(dtype.numpy_name)
    given = contiguous_input([values, starts], launch=Launch((2, 1, 1), (_SIZE, 1, 1)))
    return _stored([("a", dtype, 1), ("out", dtype, 2)], lines, [given])


def _folds(dtype: DType, subgroup_sizes: Sequence[int]) -> StoredCase:
    """Each reduction and scan. The wide output shows a result that was not wrapped or rounded."""
    wide = FLOAT64 if dtype.is_float else UINT64 if dtype is UINT64 else INT64
    lines = [f"out[g, {column}] = gpu.{name}(a[g])" for column, name in enumerate(FOLDS)]
    edges = edge_values(dtype)
    # Past the first NaN or 0 a fold says little, so there are runs of each edge value, and of ordinary ones.
    ordinary = (np.arange(_SIZE) * 37 % 101 - 45) * (0.1 if dtype.is_float else 2) + 1
    mixed = edges[np.arange(_SIZE) * 7 % len(edges)] if dtype is not BOOL else np.arange(_SIZE) % 11 > 2
    values = np.concatenate([ordinary.astype(dtype.numpy_name), mixed, np.repeat(edges, 4), edges[::-1]])
    inputs = [_call([values], [(wide, len(FOLDS))], size) for size in subgroup_sizes]
    return _stored([("a", dtype, 1), ("out", wide, 2)], lines, inputs)


def _shuffles(dtype: DType) -> StoredCase:
    lines = [
        "lane = gpu.subgroup_lane()",
        "lanes = min(gpu.subgroup_size(), gpu.local_size(0) - (me - lane))",
        "out[g, 0] = gpu.subgroup_broadcast(a[g], 0)",
        "out[g, 1] = gpu.subgroup_broadcast(a[g], lanes - 1)",
        "out[g, 2] = gpu.subgroup_broadcast(a[g], (me - lane) // 3 % lanes)",
        "out[g, 3] = gpu.subgroup_shuffle(a[g], (lane + 1) % lanes)",
        "out[g, 4] = gpu.subgroup_shuffle(a[g], UInt8(lanes - 1 - lane))",
        "out[g, 5] = gpu.subgroup_shuffle(a[g], lane * lane % lanes)",
    ]
    given = _call([edge_values(dtype)], [(dtype, 6)], DEFAULT_SUBGROUP_SIZE)
    return _stored([("a", dtype, 1), ("out", dtype, 2)], lines, [given])


def _votes(dtype: DType) -> StoredCase:
    """The first group is all false, the second all true, and the third mixed."""
    lines = [f"out[g, {n}] = gpu.subgroup_{name}(a[g])" for n, name in enumerate(("any", "all", "ballot"))]
    edges = edge_values(dtype)
    false, true = edges[edges == 0], edges[edges != 0]
    mixed = np.where(np.arange(_SIZE) % 5 % 3 == 0, np.resize(false, _SIZE), np.resize(true, _SIZE))
    values = np.concatenate([np.resize(false, _SIZE), np.resize(true, _SIZE), mixed])
    given = _call([values], [(UINT64, 3)], DEFAULT_SUBGROUP_SIZE)
    return _stored([("a", dtype, 1), ("out", UINT64, 2)], lines, [given])


def _printed(dtype: DType) -> StoredCase:
    return _stored([("a", dtype, 1)], ['print(g, "has", a[g])'], [_call([edge_values(dtype)], [])])
