"""Runs IR operations for real, each alone in a function, on the operands that a failing kernel gave them."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from ....compiler.ir import types as ir
from ....compiler.ir.nodes import Module
from ....compiler.options import ALL
from ....oracles.case import Case, Result, contiguous_input
from ....oracles.compare import differing_positions
from ....oracles.dtypes import BOOL, DType, dtype_of
from ....oracles.tree import Cast, Function, Literal, Param, Program, Return
from ...judge import Judge
from ...judge.tasks import Task
from ...judge.verdicts import Verdict
from ...targets.outcomes import Outcome
from ...targets.postc import PostcTarget
from ..running import verdicts
from .instances import FEW_ROWS, MEMORY, Instance, Rows, WrongOp, show

Row = tuple[int, ...]
# For each instance: the arguments on which it goes wrong, and what it gives.
WrongRows = dict[Instance, dict[Row, str]]

EVERYTHING = "every kernel"
# A function that only returns its argument. If that goes wrong, the others say nothing of their operations.
_CONTROL = Instance("identity", (ir.I64,), ir.I64)


@dataclass(frozen=True, slots=True)
class _OneOperationTarget(PostcTarget):
    """Compiles the function `op<n>` with instance number n as its body."""

    instances: tuple[Instance, ...] = ()

    def prepare(self, source: str | Path, export: str | None, memo: dict[Any, Any]) -> Module:
        module = PostcTarget.prepare(self, source, export, memo)
        (only,) = module.exports
        instance = self.instances[int(only.name.removeprefix("op"))]
        return replace(module, functions={only.core: instance.function(only.core)})


def wrong_ops(judge: Judge, target: PostcTarget, rows: Rows) -> list[WrongOp]:
    """The operations that go wrong alone, in an order that does not depend on the kernel."""
    return wrong_ops_among(rows, wrong_rows(judge, target, [rows]))


def wrong_ops_among(rows: Rows, wrong: WrongRows | None) -> list[WrongOp]:
    """Returns the operations in `rows` that go wrong alone, given a result of `wrong_rows` that covers them."""
    if wrong is None:
        return [WrongOp(EVERYTHING, "even a function that returns its argument goes wrong")]
    found = []
    for instance in sorted(rows, key=lambda each: (each.family != MEMORY, each.family, -len(each.params))):
        if row := next((row for row in rows[instance] if row in wrong.get(instance, ())), None):
            wanted = show(instance.result, rows[instance][row])
            found.append(
                WrongOp(instance.family, f"{instance.describe(row)} gives {wrong[instance][row]}, not {wanted}")
            )
    return found


def wrong_rows(judge: Judge, target: PostcTarget, runs: Iterable[Rows]) -> WrongRows | None:
    """Returns the operands on which each operation, compiled once and alone, is wrong. None if `_CONTROL` fails."""
    rows: Rows = {}
    for run in runs:
        for instance in filter(lambda each: each.params, run):
            rows.setdefault(instance, {}).update(run[instance])
    # A call for each of thousands of rows takes long, but needs no loop or memory, which may be what is broken.
    if (
        any(len(seen) > FEW_ROWS for seen in rows.values())
        and (wrong := _run_alone(judge, target, rows, True)) is not None
    ):
        return wrong
    return _run_alone(judge, target, rows, False)


def _run_alone(judge: Judge, target: PostcTarget, rows: Rows, as_ufuncs: bool) -> WrongRows | None:
    rows = {_CONTROL: {(value,): value for value in range(5, 24 if as_ufuncs else 6)}, **rows}
    alone = _OneOperationTarget(target.name, replace(target.options, passes_off=frozenset([ALL])), tuple(rows))
    tasks = [_task(f"op{number}", *pair, as_ufuncs) for number, pair in enumerate(rows.items())]
    found = dict(zip(rows, verdicts(judge, tasks, alone), strict=True))
    if found.pop(_CONTROL).outcome.failed:
        return None
    return {instance: _wrong_in(instance, list(rows[instance]), verdict) for instance, verdict in found.items()}


def _dtype(type_: ir.Type) -> DType:
    return BOOL if type_ is ir.BOOL else dtype_of("f" if type_.is_float else "i" if type_.signed else "u", type_.size)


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


def _wrong_in(instance: Instance, rows: list[Row], verdict: Verdict) -> dict[Row, str]:
    if not verdict.outcome.failed or verdict.input_index is None:
        return {}
    if verdict.outcome is not Outcome.WRONG_VALUE or not verdict.got:
        # The run ended early, so any row from that one on may be wrong.
        return dict.fromkeys(rows[verdict.input_index :], f"a {verdict.outcome}")
    wrong = {}
    for call in (each for each in (verdict, *verdict.others) if each.got):
        got = np.frombuffer(call.got[0].data, f"u{instance.result.size}")
        for position in differing_positions(call.expected[0], call.got[0]).tolist():
            wrong[rows[(call.input_index or 0) + position]] = show(instance.result, int(got[position]))
    return wrong
