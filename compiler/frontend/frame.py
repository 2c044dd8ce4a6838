"""The state of lowering one function: its builder, its locals and its local arrays."""

import ast
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Protocol

from .. import limits
from ..ir.builder import Builder
from ..ir.dtypes import Dtype
from ..ir.nodes import Failure, Op, Region
from ..ir.types import PTR, Operand, Value
from . import arrays
from .conversions import convert
from .names import Scope
from .refusal import AlreadyReported, Refusal
from .signatures import Signature
from .ssa import Variable, promote_variables
from .symbols import ArrayType, Definition, Unit
from .values import Scalar, View, describe, from_parts, part_types


class Context(Protocol):
    """What one function needs of the program round it."""

    debug: bool

    def signature(self, definition: Definition) -> Signature | None: ...

    def specialize(self, definition: Definition, ranks: tuple[int, ...]) -> str:
        """The name of the IR function for parameters of these ranks, 0 for a scalar."""
        ...

    def integer(self, scope: Scope, node: ast.expr) -> int:
        """The value of a constant expression."""
        ...

    def note_dtype(self, dtype: Dtype, unit: Unit, node: ast.AST) -> None: ...

    def note_print(self, unit: Unit, node: ast.AST) -> None: ...


@dataclass(frozen=True)
class _Local:
    dtype: Dtype
    rank: int
    variables: tuple[Variable, ...]
    base: Variable | None  # for an array of rank 1, as it may be a view of a local array


class Frame:
    def __init__(self, context: Context, scope: Scope) -> None:
        self.context = context
        self.scope = scope
        self.unit = scope.unit
        self.builder = Builder()
        self.declared: dict[str, Dtype | ArrayType] = {}  # by annotation
        self.broken: set[str] = set()  # locals whose type an error has left unknown
        self.loop_depth = 0
        self.iterated: list[View] = []  # by the enclosing loops
        self._locals: dict[str, _Local] = {}
        self.allocations: list[Op] = []
        self._allocated_bytes = 0

    def finish(self, params: Sequence[Value]) -> Region:
        return promote_variables(Region(tuple(params), (*self.allocations, *self.builder.ops)))

    @contextmanager
    def into(self, ops: list[Op]) -> Iterator[list[Op]]:
        """Emit into `ops` for a while."""
        outer, self.builder.ops = self.builder.ops, ops
        try:
            yield ops
        finally:
            self.builder.ops = outer

    def failure(self, kind: str, problem: str, node: ast.AST) -> Failure | None:
        """What a debug build reports if the check at `node` fails; None in a release build."""
        if not self.context.debug or self.unit.is_runtime:
            return None
        return Failure(kind, f"{self.where(node)}: {problem}")

    def where(self, node: ast.AST) -> str:
        location = self.unit.source.locate(node)
        return f"{location.file}:{location.line}:{location.column}"

    def type_of(self, name: str) -> Dtype | ArrayType | None:
        if local := self._locals.get(name):
            return ArrayType(local.dtype, (None,) * local.rank) if local.rank else local.dtype
        return self.declared.get(name)

    def read(self, name: str) -> Scalar | View:
        local = self._locals.get(name)
        if local is None:
            if name in self.broken:
                raise AlreadyReported
            raise maybe_unbound(name)
        parts = [self.builder.op("get", variable.type, attr=variable) for variable in local.variables]
        if local.base:
            return View(local.dtype, tuple(parts), self.builder.op("get", PTR, attr=local.base))
        return from_parts(local.dtype, local.rank, parts)

    def write(self, name: str, value: Scalar | View) -> None:
        if name in self.broken and name not in self._locals and name not in self.declared:
            raise AlreadyReported
        if wanted := self.type_of(name):
            value = self.coerce(value, wanted)
        if name not in self._locals:
            rank = value.rank if isinstance(value, View) else 0
            variables = tuple(map(Variable, part_types(value.dtype, rank)))
            self._locals[name] = _Local(value.dtype, rank, variables, Variable(PTR) if rank == 1 else None)
        local = self._locals[name]
        for variable, part in zip(local.variables, value.parts, strict=True):
            self.builder.effect("set", part, attr=variable)
        if local.base and isinstance(value, View):
            self.builder.effect("set", value.base, attr=local.base)

    def coerce(self, value: Scalar | View, wanted: Dtype | ArrayType) -> Scalar | View:
        if isinstance(wanted, Dtype):
            return convert(self.builder, as_scalar(value), wanted)
        if not isinstance(value, View) or value.dtype is not wanted.dtype:
            raise Refusal("PP100", f"expected an array of {wanted.dtype}, not {describe(value)}")
        if wanted.shape and len(wanted.shape) != value.rank:
            raise Refusal("PP300", f"expected an array of rank {len(wanted.shape)}, not {value.rank}")
        return value

    def storage(self, dtype: Dtype, length: int, may_be_kept: bool) -> Operand:
        """Memory for a new local array.

        Each evaluation makes a new array, and in a loop a view of an earlier one may still be kept. Only a variable or
        an enclosing `for` can keep one, so one slot more than there are of those always leaves a free slot.
        """
        held: list[Operand] = []
        if may_be_kept and self.loop_depth:
            holders = [each for each in self._locals.values() if each.dtype is dtype and each.rank == 1]
            held += [self.builder.op("get", PTR, attr=holder.base) for holder in holders]
            held += [view.base for view in self.iterated if view.dtype is dtype and view.rank == 1]
        size = max(length * dtype.size, 1)
        self._allocated_bytes += size * (len(held) + 1)
        if self._allocated_bytes > limits.LOCAL_ARRAY_BYTES:
            raise Refusal("PP901", f"local arrays are limited to {limits.LOCAL_ARRAY_BYTES >> 20} MiB a function")
        with self.into(self.allocations):
            slots = [self.builder.op("alloc", PTR, attr=size) for _ in range(len(held) + 1)]
        return arrays.free_slot(self.builder, slots, held)


def maybe_unbound(name: str, node: ast.AST | None = None) -> Refusal:
    return Refusal("PP104", f"`{name}` may be unbound here", node)


def as_scalar(value: Scalar | View) -> Scalar:
    if isinstance(value, View):
        raise Refusal("PP100", f"expected a scalar, not {describe(value)}")
    return value
