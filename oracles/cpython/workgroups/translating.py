"""Translates the functions of a workgroup kernel. One in which an invocation may stop becomes a generator."""

from __future__ import annotations

import itertools
from collections.abc import Callable
from functools import partial

from ... import tree as t
from ...case import Place
from ...checker import Checked, Instance
from ...dtypes import BOOL, DType
from ...gpunames import SHUFFLES, VOTES
from ..emitter import Code, Emitter
from ..operations import PYTHON_TYPES, Operation, computation
from ..statements import FunctionTranslator
from .atomics import AtomicSite, atomic_meaning
from .running import Collective
from .subgroups import subgroup_meaning

_QUERIES = {
    "local_id": "me.local_id[{0}]",
    "local_size": "run.launch.size[{0}]",
    "group_id": "me.group.id[{0}]",
    "num_groups": "run.launch.groups[{0}]",
    "global_id": "(me.group.id[{0}] * run.launch.size[{0}] + me.local_id[{0}])",
    "subgroup_size": "run.subgroup_size",
    "subgroup_lane": "(me.index % run.subgroup_size)",
}


class WorkgroupTranslator(FunctionTranslator):
    """`generators` are the functions that may stop. Each takes the `path` of calls and iterations that led to it."""

    def __init__(
        self,
        checked: Checked,
        instance: Instance,
        emit: Emitter,
        refer: Callable[[Instance], str],
        generators: set[str],
        place: Callable[[int], Place],
    ) -> None:
        super().__init__(checked, instance, emit, refer)
        self._generators = generators
        self._place = place
        self._build = partial(computation, names=emit.names)
        self._sites, self._shared_arrays = itertools.count(), itertools.count()
        self._discarded: t.Expr | None = None

    def open_loop(self, indent: str) -> tuple[str, ...]:
        if self.function.name not in self._generators:
            return super().open_loop(indent)
        self.iterations.append(counter := self.temporary())
        self.lines.append(f"{indent}{counter} = 0")
        return (*super().open_loop(indent), f"{counter} += 1")

    def simple(self, statement: t.Stmt) -> list[str]:
        if not isinstance(statement, t.Print):
            self._discarded = statement.value if isinstance(statement, t.Evaluate) else None
            return super().simple(statement)
        texts = [ascii(arg.value) if isinstance(arg, t.Text) else self._printed(arg) for arg in statement.args]
        return [f"run.printed[me.number].append({statement.sep!a}.join([{', '.join(texts)}]) + {statement.end!a})"]

    def call_text(self, call: t.Call, callee: str, arguments: list[str]) -> str:
        if call.function not in self._generators:
            return super().call_text(call, callee, arguments)
        depth, *rest = arguments
        return (
            f"(yield from {super().call_text(call, callee, [depth, f'({self._path()}, {next(self._sites)})', *rest])})"
        )

    def workgroup_expr(self, expr: t.Expr) -> Code:
        match expr:
            case t.GpuCall(name, args) if name in _QUERIES:
                return Code(_QUERIES[name].format(*(self.expr(axis).text for axis in args)), is_input=True)
            case t.GpuCall("barrier"):
                return self._wait(Collective("barrier", self._place(self.line)))
            case t.GpuCall(name, args):
                return self._subgroup_operation(name, args, self.dtype(expr))
            case t.Atomic():
                return self._atomic(expr, self.dtype(expr))
        return Code(f"me.group.shared[{next(self._shared_arrays)}]")

    def _printed(self, expr: t.Expr) -> str:
        return f"str({PYTHON_TYPES[self.dtype(expr).kind].__name__}({self.expr(expr).text}))"

    def _path(self) -> str:
        return f"({', '.join(['path', *self.iterations])})"

    def _wait(self, collective: Collective, *operands: Code) -> Code:
        texts = [self.emit.bind(collective), self._path(), *(operand.text for operand in operands)]
        return self.emit.code(f"(yield {', '.join(texts)})")

    def _subgroup_operation(self, name: str, args: tuple[t.Expr, ...], dtype: DType) -> Code:
        self.emit.note(Operation(name, (), BOOL if name in VOTES else dtype))
        operands = [self.truth(args[0]) if name in VOTES else self.converted(args[0], dtype)]
        operands += [self.expr(args[1])] if name in SHUFFLES else []
        exchange = subgroup_meaning(name, dtype, self._build)
        return self._wait(Collective(name, self._place(self.line), exchange), *operands)

    def _atomic(self, atomic: t.Atomic, dtype: DType) -> Code:
        self.emit.note(Operation(f"atomic_{atomic.op}", (), dtype))
        apply = atomic_meaning(atomic.op, dtype, self._build)
        site = AtomicSite(atomic.op, dtype, apply, atomic is not self._discarded, self._place(self.line))
        texts = [self.emit.bind(site), *self.row_and_index(atomic.array, atomic.indices)]
        texts += [self.converted(arg, dtype).text for arg in atomic.args]
        return self.emit.code(f"(run.atomic({', '.join(texts)}), preempts and (yield))[0]")
