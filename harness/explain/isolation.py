"""Runs IR operations for real, each alone in a function, on the operands that a failing kernel gave them."""

from __future__ import annotations

from collections.abc import Collection, Iterable
from dataclasses import dataclass, replace
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np

from ...compiler.ir import types as ir
from ...compiler.ir.nodes import Module
from ...compiler.options import ALL
from ...oracles.case import Case, Result, contiguous_input
from ...oracles.dtypes import BOOL, DType, dtype_of
from ...oracles.tree import Cast, Function, Literal, Param, Program, Return
from ..judge import Judge
from ..outcomes import Ruling
from ..targets.postc import PostcTarget
from ..tasks import Task
from .instances import FEW_ROWS, MEMORY, Instance, Misstep, Rows, show
from .variants import rulings

EVERYTHING = "every kernel"
_MOST_INSTANCES = 64
# A function that only returns its argument. If that goes wrong, the others say nothing of their operations.
_CONTROL = Instance("identity", (ir.I64,), ir.I64)


@dataclass(frozen=True, slots=True)
class _Transplanting(PostcTarget):
    """Compiles the function `op<n>` with instance number n as its body."""

    instances: tuple[Instance, ...] = ()

    def prepare(self, source: str | Path, export: str | None, memo: dict[Any, Any]) -> Module:
        module = PostcTarget.prepare(self, source, export, memo)
        (only,) = module.exports
        instance = self.instances[int(only.name.removeprefix("op"))]
        return replace(module, functions={only.core: instance.function(only.core)})


def missteps(
    judge: Judge,
    target: PostcTarget,
    rows: Rows,
    families: Collection[str] | None = None,
    most: int | None = _MOST_INSTANCES,
) -> list[Misstep]:
    """The operations that go wrong alone, in an order that does not depend on the kernel. It tries `most` of them."""
    chosen = [each for each in rows if each.params and (families is None or each.family in families)]
    chosen = sorted(chosen, key=lambda each: -len(each.params))[:most]
    chosen.sort(key=lambda each: (each.family != MEMORY, each.family))
    first = {instance: dict(islice(rows[instance].items(), FEW_ROWS)) for instance in chosen}
    wrong = _run_alone(judge, target, first, as_ufuncs=False)
    if wrong is None:
        return [Misstep(EVERYTHING, "even a function that returns its argument goes wrong")]
    # A call for each of thousands of rows would take too long.
    long = {each: rows[each] for each in chosen if len(rows[each]) > FEW_ROWS and each not in wrong}
    wrong |= (long and _run_alone(judge, target, long, as_ufuncs=True)) or {}
    return [wrong[instance] for instance in chosen if instance in wrong]


def _run_alone(judge: Judge, target: PostcTarget, rows: Rows, as_ufuncs: bool) -> dict[Instance, Misstep] | None:
    """None if even the control goes wrong."""
    rows = {_CONTROL: {(5,): 5, (6,): 6}, **rows}
    alone = _Transplanting(target.name, replace(target.options, passes_off=frozenset([ALL])), tuple(rows))
    tasks = [_task(f"op{number}", *pair, as_ufuncs) for number, pair in enumerate(rows.items())]
    found = dict(zip(rows, rulings(judge, tasks, alone), strict=True))
    if found.pop(_CONTROL).outcome.failed:
        return None
    return {
        instance: _misstep(instance, rows[instance], ruling)
        for instance, ruling in found.items()
        if ruling.outcome.failed and ruling.input_index is not None
    }


def _dtype(type_: ir.Type) -> DType:
    return BOOL if type_ is ir.BOOL else dtype_of(type_.name[0], type_.size)


def _array(type_: ir.Type, values: Iterable[int]) -> np.ndarray:
    return np.array(list(values), f"u{type_.size}").view(_dtype(type_).numpy_name)


def _task(name: str, instance: Instance, seen: dict[tuple[int, ...], int], as_ufunc: bool) -> Task:
    params = tuple(Param(f"p{number}", _dtype(type_)) for number, type_ in enumerate(instance.params))
    result = _dtype(instance.result)
    function = Function(name, params, result, (Return(Cast(result, Literal(0))),))
    columns = list(map(_array, instance.params, zip(*seen, strict=True)))
    results = _array(instance.result, seen.values())
    if as_ufunc:
        function = replace(function, kind="vectorize")
        inputs, expected = [contiguous_input(columns, [(result, results.shape)])], [results]
    else:
        inputs, expected = [contiguous_input(row) for row in zip(*columns, strict=True)], results
    return Task(
        Case(Program((function,)), name, tuple(inputs)), expected=tuple((Result.of(each),) for each in expected)
    )


def _misstep(instance: Instance, seen: dict[tuple[int, ...], int], ruling: Ruling) -> Misstep:
    first = ruling.differences[0] if ruling.differences else None
    row, wanted = list(seen.items())[first.index[0] if first and first.index else ruling.input_index or 0]
    got = show(instance.result, int.from_bytes(first.got, "little")) if first else f"a {ruling.outcome}"
    return Misstep(instance.family, f"{instance.describe(row)} gives {got}, not {show(instance.result, wanted)}")
