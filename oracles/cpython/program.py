"""Translates a program to Python: its constants at once, and its functions when they are first asked for."""

from __future__ import annotations

import bisect
import math
import sys
from collections.abc import Iterator
from functools import partial
from typing import cast

from .. import tree as t
from ..case import Place
from ..checker import Checked, Instance
from ..checker.workgroups import shared_arrays
from ..dtypes import INT64, ArrayType, Type
from ..errors import KernelError
from ..gpunames import MAX_SHARED_BYTES
from ..nesting import deep_recursion
from ..reach import is_collective, reaching
from .emitter import FILE_NAME, Emitter
from .expressions import ExpressionTranslator
from .operations import Compute
from .statements import STEP, FunctionTranslator
from .workgroups.running import SharedArray
from .workgroups.translating import WorkgroupTranslator

_PROLOGUE = ("global fuel", *STEP, "if depth > deepest: descend(depth)")
_WRONG_SHAPE = "an array does not fit its Shape"


class ProgramTranslator:
    """A metered function takes the depth of its call first. `launched` names the workgroup kernel, if one will run."""

    @deep_recursion()
    def __init__(self, checked: Checked, emit: Emitter, metered: bool, launched: str | None = None) -> None:
        self.checked = checked
        self.emit = emit
        self._names: dict[Instance, str] = {}
        self._pending: list[Instance] = []
        self._top_level = ExpressionTranslator(checked, checked.top_level, emit, self._refer)
        for constant in checked.program.constants:
            emit.names[f"c_{constant.name}"] = self._evaluate(constant.value, checked.constant_types[constant.name])
        self._defaults = {
            (function.name, param.name): emit.bind(self._evaluate(param.default, param.type))
            for function in checked.program.functions
            for param in function.params
            if param.default
        }
        self._kernel = checked.functions[launched] if launched else None
        self._generators = reaching(checked.program, _may_stop) | {launched} if launched else set()
        self._starts: list[tuple[int, Place]] = []
        self.shared = list(self._shared_arrays(self._kernel)) if self._kernel else []
        emit.metered = metered

    @deep_recursion()
    def function(self, name: str) -> Compute:
        wanted = self._refer(self.checked.entries[name])
        lines: list[str] = []
        while self._pending:
            lines += self._definition(self._pending.pop(), len(lines) + 1)
        self.emit.execute(lines)
        return self.emit.names[wanted]

    def running_place(self) -> Place:
        """The line of the statement that a workgroup kernel is running."""
        frame = sys._getframe(1)
        while frame.f_code.co_filename != FILE_NAME and frame.f_back:
            frame = frame.f_back
        return self._starts[bisect.bisect(self._starts, frame.f_lineno, key=lambda start: start[0]) - 1][1]

    def _place(self, function: t.Function, line: int) -> Place:
        return Place(function.file, line, bool(self._kernel and function.file != self._kernel.file))

    def _shared_arrays(self, kernel: t.Function) -> Iterator[SharedArray]:
        scope = ExpressionTranslator(self.checked, self.checked.entries[kernel.name], self.emit, self._refer)
        needed = 0
        for name, array in shared_arrays(kernel):
            shape = tuple(cast(int, self._evaluate(extent, INT64, scope)) for extent in array.shape)
            if min(shape) < 1:
                raise KernelError("PP107", f"an extent of the shared array {name} is below 1", kernel.file, kernel.line)
            needed += math.prod(shape) * array.dtype.size
            if needed > MAX_SHARED_BYTES:
                message = f"{needed:,} bytes of shared memory are past the limit of {MAX_SHARED_BYTES:,}"
                raise KernelError("PP901", message, kernel.file, kernel.line)
            yield SharedArray(name, shape)

    def _evaluate(self, expr: t.Expr, target: Type, scope: ExpressionTranslator | None = None) -> object:
        code = (scope or self._top_level).converted(expr, target)
        if code.constant is not None:
            return code.constant
        self.emit.execute([f"evaluated = {code.text}"])
        return self.emit.names["evaluated"]

    def _refer(self, instance: Instance) -> str:
        if instance not in self._names:
            self._names[instance] = f"f{len(self._names)}"
            self._pending.append(instance)
        return self._names[instance]

    def _definition(self, instance: Instance, first_line: int) -> list[str]:
        function = cast(t.Function, instance.function)
        self.emit.function = function.name
        params = ["depth"] if self.emit.metered else []
        params += ["path"] if function.name in self._generators else []
        # Calls have been checked already, so None can stand for the default of a parameter that has none.
        params += [f"v_{param.name}={self._defaults.get((function.name, param.name))}" for param in function.params]
        context, place = (self.checked, instance, self.emit, self._refer), partial(self._place, function)
        body = WorkgroupTranslator(*context, self._generators, place) if self._kernel else FunctionTranslator(*context)
        body.block(function.body, " ", (*(_PROLOGUE if self.emit.metered else ()), *_shape_checks(function)))
        if self._kernel:
            self._starts += [(first_line + 1 + position, place(line)) for position, line in body.starts]
            body.lines += [" yield from ()"] * (function is self._kernel)
        return [f"def {self._names[instance]}({', '.join(params)}):", *body.lines]


def _may_stop(node: t.Node) -> bool:
    """Whether another invocation may run next, at this node."""
    return isinstance(node, t.Atomic) or is_collective(node)


def _shape_checks(function: t.Function) -> Iterator[str]:
    """Yields code that checks each parameter's `Shape` on every call. A core of `()` promises nothing, so has none."""
    cores = function.layout.cores if function.layout else None
    for position, param in enumerate(function.params):
        if isinstance(param.type, ArrayType) and (cores is None or cores[position]):
            for axis, size in enumerate(param.type.shape or ()):
                if size is not None:
                    yield f"if extent(v_{param.name}, {axis}) != {size}: raise Invalid({_WRONG_SHAPE!a})"
