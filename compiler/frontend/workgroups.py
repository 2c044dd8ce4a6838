"""Lowers calls of the `gpu` functions and of `print`."""

import ast
import math
from collections.abc import Sequence
from typing import Any, get_args

from .. import limits
from ..ir import dtypes
from ..ir.dtypes import Dtype, Order
from ..ir.types import BOOL, I32, I64, PTR, U32, U64, UNSIGNED_OF_WIDTH, Operand, Type, const, zero
from ..ir.workgroups import Atomic, AtomicKind, Barrier, Id, IdName, Line, Shared, Subgroup
from .conversions import cast, cast_operand
from .expressions import Expressions
from .frame import Context
from .names import Annotations, Scope
from .operators import arithmetic_type
from .refusal import Refusal, unsupported
from .symbols import GPU_FUNCTIONS, Builtin
from .values import Scalar, View, scalar

_BITWISE = ("and", "or", "xor")
_ATOMICS: dict[str, AtomicKind] = {f"atomic_{kind}": kind for kind in get_args(AtomicKind)}
_IDS: dict[str, IdName] = {name: name for name in get_args(IdName)}


def gpu_function(symbol: object) -> str:
    """The function's name in the `gpu` module, or "" if `symbol` is anything else."""
    return symbol.name.removeprefix("gpu.") if isinstance(symbol, Builtin) and symbol.name.startswith("gpu.") else ""


def atomic_element(symbol: object, call: ast.Call) -> ast.Subscript | None:
    """`array[index]`, if this is a call of an atomic function."""
    if gpu_function(symbol) not in _ATOMICS or len(call.args) < 2:
        return None
    return ast.copy_location(ast.Subscript(call.args[0], call.args[1], ast.Load()), call.args[1])


class WorkgroupCalls(Expressions):
    def __init__(self, context: Context, scope: Scope) -> None:
        super().__init__(context, scope)
        self.may_be_shared: set[ast.expr] = set()  # the places where a call of `gpu.shared` is allowed
        self._shared_bytes = 0

    def call(self, node: ast.Call) -> Scalar | View | None:
        symbol = None if node in self.unit.rejected else self.scope.callee(node.func)
        if symbol == Builtin("print"):
            return self._print(node)
        name = gpu_function(symbol)
        if name not in GPU_FUNCTIONS:
            return super().call(node)
        if node.keywords or len(node.args) != len(GPU_FUNCTIONS[name]):
            raise Refusal("PP108", f"expected `gpu.{name}({', '.join(GPU_FUNCTIONS[name])})`, with no keywords", node)
        if element := atomic_element(symbol, node):
            return self._atomic(_ATOMICS[name], element, node.args[2:])
        match name.split("_"):
            case ["shared"]:
                return self._shared(node, *node.args)
            case ["barrier"]:
                return self.builder.effect("barrier", attr=Barrier(self.where(node)))
            case ["global", "id"]:
                axis = self._axis(node.args[0])
                first = self.builder.binary("mul", self._id("group_id", axis), self._id("local_size", axis))
                return scalar(dtypes.INT64, self.builder.binary("add", first, self._id("local_id", axis)))
            case _ if name in _IDS:
                return scalar(dtypes.INT64, self._id(_IDS[name], *map(self._axis, node.args)))
            case [_, "any" | "all" | "ballot" as kind]:
                dtype = dtypes.UINT64 if kind == "ballot" else dtypes.BOOL
                return scalar(dtype, self._subgroup(node, kind, "", dtype.type, self.test(node.args[0])))
            case [_, "broadcast" | "shuffle" as kind]:
                return self._shuffle(node, is_broadcast=kind == "broadcast")
            case words:
                return self._fold(node, words[-1], "".join(words[1:-1]))

    def _id(self, name: IdName, axis: int = 0) -> Operand:
        return self.builder.op("invocation", I64, attr=Id(name, axis))

    def _axis(self, node: ast.expr) -> int:
        axis = self.context.integer(self.scope, node)
        if not 0 <= axis <= 2:
            raise Refusal("PP300", f"a grid has the axes 0, 1 and 2, and no axis {axis}", node)
        return axis

    def _shared(self, node: ast.Call, element: ast.expr, size: ast.expr) -> View:
        if node not in self.may_be_shared:
            message = "write `name = gpu.shared(…)` in a `@gpu.kernel` itself, outside every `if` and loop"
            raise Refusal("PP302", message, node)
        dtype = Annotations(self.scope, lambda each: self.context.integer(self.scope, each)).resolve(element)
        if not isinstance(dtype, Dtype):
            raise Refusal("PP107", "the first argument of `gpu.shared` must be a scalar dtype", element)
        extents = size.elts if isinstance(size, ast.Tuple) else [size]
        shape = [self.context.integer(self.scope, each) for each in extents]
        if not shape or min(shape) < 1:
            raise Refusal("PP107", "a shared array has one or more extents, and each is at least 1", size)
        if len(shape) > limits.RANK:
            raise Refusal("PP901", f"the rank is past the limit of {limits.RANK}", size)
        shared = Shared(dtype, math.prod(shape))
        if self._shared_bytes + shared.size > limits.SHARED_BYTES:
            total, most = self._shared_bytes + shared.size, limits.SHARED_BYTES
            raise Refusal("PP901", f"{total:,} bytes of shared memory are past the limit of {most:,}", size)
        self._shared_bytes += shared.size
        strides = [dtype.size * math.prod(shape[axis + 1 :]) for axis in range(len(shape))]
        with self.into(self.allocations):
            address = self.builder.op("shared", PTR, attr=shared)
        return View(dtype, (address, *(const(I64, each) for each in (*shape, *strides))))

    def _atomic(self, kind: AtomicKind, element: ast.Subscript, operands: Sequence[ast.expr]) -> Scalar:
        place = self.place(element)
        dtype = place.dtype
        if place.rank:
            raise Refusal("PP300", "an atomic needs an index for each axis, and this names a row", element)
        if dtype.order is not Order.INTEGER and (kind in _BITWISE or dtype not in (dtypes.FLOAT32, dtypes.FLOAT64)):
            allowed = "integers" if kind in _BITWISE else "integers, Float32 or Float64"
            raise Refusal("PP100", f"`gpu.atomic_{kind}` takes an array of {allowed}, not of {dtype}", element.value)
        values = [self.converted(each, dtype).parts[0] for each in operands]
        old = self.builder.op("atomic", dtype.type, place.address, *values, attr=Atomic(kind, dtype.type))
        return scalar(dtype, old)

    def _subgroup(self, node: ast.Call, kind: Any, scan: Any, type_: Type, *args: Operand) -> Operand:
        return self.builder.op("subgroup", type_, *args, attr=Subgroup(kind, scan, self.where(node)))

    def _to_lane(self, operand: Operand) -> Operand:
        """The operand in at least 32 bits, as subgroup operations take it."""
        type_ = operand.type
        return operand if type_.bits >= 32 else cast_operand(self.builder, operand, I32 if type_.signed else U32)

    def _from_lane(self, operand: Operand, type_: Type) -> Operand:
        return self.builder.binary("ne", operand, 0) if type_ is BOOL else cast_operand(self.builder, operand, type_)

    def _fold(self, node: ast.Call, kind: str, scan: str) -> Scalar:
        builder, value = self.builder, self.scalar(node.args[0])
        if value.dtype is dtypes.FLOAT16 or value.dtype.order is Order.COMPLEX:
            message = f"a subgroup's {kind} is of Bool, an integer, Float32 or Float64, not of {value.dtype}"
            raise Refusal("PP100", message, node.args[0])
        if kind in ("sum", "product"):
            value = cast(builder, value, arithmetic_type(value.dtype))
        type_, wide = value.dtype.type, self._to_lane(value.operand)
        result = self._subgroup(node, kind, scan, wide.type, wide)
        if scan == "exclusive" and kind in ("min", "max") and type_.signed and wide.type is not type_:
            # Lane 0 has the wide type's identity.
            identity = const(I32, type_.max if kind == "min" else type_.min)
            result = builder.select(builder.binary("eq", self._id("subgroup_lane"), 0), identity, result)
        return scalar(value.dtype, self._from_lane(result, type_))

    def _shuffle(self, node: ast.Call, is_broadcast: bool) -> Scalar:
        builder, value, given = self.builder, self.scalar(node.args[0]), self.scalar(node.args[1])
        if given.dtype.order > Order.INTEGER:
            raise Refusal("PP100", f"a lane must be an integer, not {given.dtype}", node.args[1])
        lane = cast_operand(builder, given.operand, U32)
        if failure := self.failure("index", "the subgroup has no such lane", node.args[1]):
            lanes = self._subgroup(node, "sum", "", U32, const(U32, 1))
            outside = builder.binary("le", *(cast_operand(builder, each, U64) for each in (lanes, given.operand)))
            builder.exit_if(outside, "fail", attr=failure)
        if is_broadcast and (failure := self.failure("index", "a broadcast's lane must be the same for all", node)):
            first = self._subgroup(node, "shuffle", "", U32, lane, zero(U32))
            builder.exit_if(builder.binary("ne", first, lane), "fail", attr=failure)
        parts = []
        for part in value.parts:
            wide = self._to_lane(part)
            parts.append(self._from_lane(self._subgroup(node, "shuffle", "", wide.type, wide, lane), part.type))
        return Scalar(value.dtype, tuple(parts))

    def _print(self, node: ast.Call) -> None:
        options = {"sep": " ", "end": "\n"}
        for keyword in node.keywords:
            text = _string(keyword.value)
            if keyword.arg not in options or text is None:
                raise unsupported(keyword, "a keyword of `print`, other than a string literal for `sep` or `end`,")
            options[keyword.arg] = text
        pieces: list[str | Dtype] = []
        words: list[Operand] = []
        for argument in node.args:
            if isinstance(argument, ast.JoinedStr):
                raise Refusal("PP900", "postc prints no f-string: give the text and the values as arguments", argument)
            if pieces:
                pieces.append(options["sep"])
            if (text := _string(argument)) is not None:
                pieces.append(text)
                continue
            value = self.value(argument)
            if isinstance(value, View):
                raise unsupported(argument, "printing a whole array")
            pieces.append(value.dtype)
            words += [word for part in value.parts for word in self._words(part)]
        self.context.note_print(self.unit, node)
        self.builder.effect("print", *words, attr=Line((*pieces, options["end"])))

    def _words(self, part: Operand) -> list[Operand]:
        builder = self.builder
        if part.type.is_float:
            part = builder.op("bitcast", UNSIGNED_OF_WIDTH[part.type.bits], part)
        halves = [part, builder.binary("rshift", part, 32)] if part.type.bits == 64 else [part]
        return [cast_operand(builder, half, U32) for half in halves]


def _string(node: ast.expr) -> str | None:
    if not (isinstance(node, ast.Constant) and isinstance(node.value, str)):
        return None
    if any("\ud800" <= character <= "\udfff" for character in node.value):
        raise unsupported(node, "printing a surrogate, which UTF-8 cannot encode,")
    return node.value
