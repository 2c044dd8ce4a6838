"""Runs IR operations for real, each alone in a function, on the operands that a failing kernel gave them."""

from __future__ import annotations

from collections.abc import Collection
from dataclasses import dataclass, replace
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
from .instances import MEMORY, Instance, Misstep, Rows, show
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


def missteps(judge: Judge, target: PostcTarget, rows: Rows, families: Collection[str] | None = None) -> list[Misstep]:
    """The operations that go wrong alone, in an order that does not depend on the kernel."""
    chosen = [each for each in rows if each.params and (families is None or each.family in families)]
    chosen = sorted(chosen, key=lambda each: -len(each.params))[:_MOST_INSTANCES]
    instances = (_CONTROL, *sorted(chosen, key=lambda each: (each.family != MEMORY, each.family)))
    rows = {**rows, _CONTROL: {(5,): 5}}
    alone = _Transplanting(target.name, replace(target.options, passes_off=frozenset([ALL])), instances)
    tasks = [_task(f"op{number}", instance, rows[instance]) for number, instance in enumerate(instances)]
    control, *others = rulings(judge, tasks, alone)
    if control.outcome.failed:
        return [Misstep(EVERYTHING, "even a function that returns its argument goes wrong")]
    return [
        _misstep(instance, rows[instance], ruling)
        for instance, ruling in zip(instances[1:], others, strict=True)
        if ruling.outcome.failed and ruling.input_index is not None
    ]


def _dtype(type_: ir.Type) -> DType:
    return BOOL if type_ is ir.BOOL else dtype_of(type_.name[0], type_.size)


def _scalar(type_: ir.Type, bits: int) -> np.ndarray:
    return np.frombuffer(bits.to_bytes(type_.size, "little"), _dtype(type_).numpy_name).reshape(())


def _task(name: str, instance: Instance, seen: dict[tuple[int, ...], int]) -> Task:
    params = tuple(Param(f"p{number}", _dtype(type_)) for number, type_ in enumerate(instance.params))
    result = _dtype(instance.result)
    program = Program((Function(name, params, result, (Return(Cast(result, Literal(0))),)),))
    inputs = tuple(contiguous_input(list(map(_scalar, instance.params, row))) for row in seen)
    expected = tuple((Result.of(_scalar(instance.result, bits)),) for bits in seen.values())
    return Task(Case(program, name, inputs), expected=expected)


def _misstep(instance: Instance, seen: dict[tuple[int, ...], int], ruling: Ruling) -> Misstep:
    row, wanted = list(seen.items())[ruling.input_index or 0]
    got = show(instance.result, int.from_bytes(ruling.got[0].data, "little")) if ruling.got else f"a {ruling.outcome}"
    return Misstep(instance.family, f"{instance.describe(row)} gives {got}, not {show(instance.result, wanted)}")
