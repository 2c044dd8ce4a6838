"""Which passes change each kernel of a batch, and whether the fast versions of loops that they add really run."""

from __future__ import annotations

import ctypes
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

from ...compiler.ir.builder import Builder
from ...compiler.ir.nodes import Function, Module, Op, reachable
from ...compiler.ir.rewrite import rewrite
from ...compiler.ir.types import PTR, TRUE, Const, Operand
from ...compiler.passes.loops.shapes import FAST


class PassActivity(NamedTuple):
    """For one kernel, by pass: whether it `changed` the code; and if it added a fast version, whether that `ran`."""

    changed: Mapping[str, bool] = {}
    ran: Mapping[str, bool] = {}


NO_ACTIVITY = PassActivity()


def on_any_target(activities: Sequence[PassActivity]) -> PassActivity:
    """One kernel's activity on several targets: a pass counts if it did on any."""

    def merged(tables: Sequence[Mapping[str, bool]]) -> dict[str, bool]:
        return {name: False for table in tables for name in table} | {
            name: True for table in tables for name, did in table.items() if did
        }

    return PassActivity(*map(merged, zip(*activities, strict=True)))


def changed_functions(before: Mapping[str, Function], after: Module) -> Iterator[Function]:
    return (each for name, each in after.functions.items() if name not in before or before[name].body != each.body)


class PassCounter:
    """An observer of the pipeline, for a batch that starts as `module`.

    With `instruments` it makes each fast version set a flag in this process, so the code must run here or in a fork.
    """

    def __init__(self, module: Module, instruments: bool) -> None:
        self._before = module.functions
        self._instruments = instruments
        self._changed: dict[str, set[int]] = {}
        self._flags: dict[tuple[int, str], ctypes.c_bool] = {}

    def __call__(self, name: str, module: Module, _: float) -> Module | None:
        kernels, instrumented, routines = self._changed.setdefault(name, set()), {}, set[str]()
        for function in changed_functions(self._before, module):
            if (kernel := _owner(function.name)) is None:
                routines.add(function.name)
                continue
            kernels.add(kernel)
            if self._instruments and "for" in function.operation_names:
                instrumented[function.name] = self._instrumented(function, kernel, name)
        for caller in module.functions if routines else ():
            kernel = _owner(caller)
            if kernel is not None and kernel not in kernels and routines & reachable(module.functions, [caller]).keys():
                kernels.add(kernel)
        self._before = {**module.functions, **instrumented}
        return replace(module, functions=self._before) if instrumented else None

    def activity(self, kernel: int) -> PassActivity:
        """Call it after the kernel has run."""
        return PassActivity(
            {name: kernel in kernels for name, kernels in self._changed.items()},
            {name: flag.value for (number, name), flag in self._flags.items() if number == kernel},
        )

    def _instrumented(self, function: Function, kernel: int, name: str) -> Function:
        def rule(builder: Builder, op: Op) -> Sequence[Operand] | None:
            if op.attr != FAST:
                return None
            flag = Const(PTR, ctypes.addressof(self._flags.setdefault((kernel, name), ctypes.c_bool())))
            # The store stays outside the fast code, so that later passes find that as they would without it.
            runs = builder.binary("lt", *op.args[:2]) if op.name == "for" else op.args[0]
            builder.if_(runs, lambda: builder.store(flag, TRUE))
            return builder.append(op._replace(attr=None))

        return rewrite(function, rule, frozenset({"for", "if"}))


def _owner(function: str) -> int | None:
    """In a batch, kernel 3 has the functions `k3/...` and the entry points `k3_...`. The rest are the runtime's."""
    found = re.match(r"k(\d+)[/_]", function)
    return int(found[1]) if found else None
