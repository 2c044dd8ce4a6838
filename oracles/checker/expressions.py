"""The types of expressions."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Protocol

from .. import promotion
from .. import tree as t
from ..dtypes import BOOL, FLOAT16, FLOAT64, INT64, UINT64, ArrayType, DType, Type, array_of
from ..errors import KernelError
from ..folding import folded
from ..gpunames import BITWISE_ATOMICS, FOLDS, GPU_FUNCTIONS, POSITIONS, SHUFFLES, VOTES
from ..mathnames import CONSTANTS, FUNCTIONS, INTRINSICS, INTRINSICS_MODULE
from .instances import Instance, RankError, bind_arguments, receiver_dtype
from .signatures import MAX_RANK

MAX_LOCAL_ARRAY_BYTES = 1 << 20
_NEVER_CONSTANT = (t.Call, t.Walrus, t.Index, t.Slice, t.Extent, t.ArrayDisplay, t.ArrayRepeat)
_NEVER_CONSTANT += (t.GpuCall, t.Atomic, t.Shared)


class Globals(Protocol):
    """What an expression needs to know of the rest of its program."""

    functions: dict[str, t.Function]
    constants: dict[str, t.Constant]
    constant_types: dict[str, Type]

    def instance(self, function: t.Function, params: tuple[Type, ...]) -> Instance: ...
    def declared_params(self, function: t.Function) -> tuple[Type, ...]: ...


class ExpressionChecker:
    def __init__(self, program: Globals, instance: Instance) -> None:
        self.program = program
        self.instance = instance
        self.progress = 0
        self.local_array_bytes = 0

    def expr(self, expr: t.Expr, element: DType | None = None) -> Type | None:
        """Infers and records an expression's type. `element` is the annotated element type for a local array."""
        found = self.instance.types[id(expr)] = self._infer(expr, element)
        self.progress += 1
        return found

    def value(self, expr: t.Expr, element: DType | None = None) -> Type:
        found = self.expr(expr, element)
        if found is None:
            raise KernelError("PP100", "the function that is called here returns no value")
        return found

    def scalar(self, expr: t.Expr) -> DType:
        found = self.value(expr)
        if isinstance(found, ArrayType):
            raise KernelError("PP900", f"a whole {found} cannot be used as a number")
        return found

    def array(self, expr: t.Expr) -> tuple[DType, int]:
        found = self.value(expr)
        if isinstance(found, DType):
            raise RankError("PP300" if isinstance(expr, t.Index) else "PP100", f"an array is needed, not {found}")
        return found.dtype, found.rank or 0

    def truth(self, expr: t.Expr) -> None:
        if isinstance(expr, t.Logical):
            for operand in expr.operands:
                self.truth(operand)
        else:
            self.scalar(expr)

    def convert(self, source: Type, target: Type) -> None:
        if isinstance(source, DType) and isinstance(target, DType):
            if not promotion.converts(source, target):
                raise KernelError("PP101", f"{source} becomes {target} only by a cast")
        elif isinstance(source, DType) or isinstance(target, DType) or source.dtype is not target.dtype:
            raise RankError("PP100", f"{target} is needed, not {source}")
        elif target.rank not in (None, source.rank):
            raise RankError("PP300", f"{target} is needed, not {source}")

    def assign(self, name: str, source: Type) -> Type:
        """Types an assignment to a local, and gives the local's type."""
        known = self.instance.known_type(name)
        if known is not None:
            self.convert(source, known)
        return self.instance.locals.setdefault(name, known if isinstance(known, DType) else source)

    def binary(self, op: str, left: t.Expr, right: t.Expr) -> DType:
        a, b = self.scalar(left), self.scalar(right)
        if op not in t.SHIFTS:
            a, b = _type_next_to(left, a, b), _type_next_to(right, b, a)
        found = promotion.binary_type(op, a, b)
        if found is None:
            raise _refusal(op, a, b)
        return found

    def need_builtin(self, name: str) -> None:
        if name in self.instance.local_names or name in self.program.functions or name in self.program.constants:
            raise KernelError("PP100", f"the builtin {name} is hidden by a name of the program")

    def need_constant(self, expr: t.Expr) -> None:
        for node in t.walk(expr):
            hidden = isinstance(node, t.Name) and node.name in self.instance.local_names
            if hidden or isinstance(node, _NEVER_CONSTANT):
                raise KernelError("PP109", "a constant is needed")

    def _infer(self, expr: t.Expr, element: DType | None) -> Type | None:
        match expr:
            case t.Name(name):
                return self._name(name)
            case t.Binary(op, left, right):
                return self.binary(op, left, right)
            case t.Literal() | t.Unary() if (value := promotion.literal_value(expr)) is not None:
                found = promotion.literal_type(value)
                if found is None:
                    raise KernelError("PP103", "this integer fits neither Int64 nor UInt64")
                return found
            case t.Cast(dtype, operand):
                return self._cast(operand, dtype)
            case t.Index(array, indices) | t.Slice(array, indices):
                return self._index(array, indices)
            case t.Unary("not", operand):
                self.truth(operand)
                return BOOL
            case t.Unary(op, operand):
                return self._unary(op, operand)
            case t.Compare(ops, operands):
                dtypes = [self.scalar(operand) for operand in operands]
                for op, a, b in zip(ops, dtypes, dtypes[1:], strict=False):
                    if not promotion.compare_allowed(op, a, b):
                        raise _refusal(op, a, b)
                return BOOL
            case t.Logical(_, operands):
                return _common(operands, [self.scalar(operand) for operand in operands])
            case t.Conditional(test, then, otherwise):
                self.truth(test)
                first, second = self.value(then, element), self.value(otherwise, element)
                if isinstance(first, DType) and isinstance(second, DType):
                    return _common((then, otherwise), (first, second))
                self.convert(second, first)
                return first
            case t.Builtin(name, args):
                return self._builtin(name, args)
            case t.MathCall():
                return self._math(expr)
            case t.MathConstant(name, module) if name in CONSTANTS[module]:
                return FLOAT64
            case t.Call():
                return self._call(expr)
            case t.Walrus(name, operand):
                return self.assign(name, self.scalar(operand))
            case t.MakeComplex(dtype, real, imag) if dtype.is_complex:
                self._cast(real, dtype.part)
                self._cast(imag, dtype.part)
                return dtype
            case t.Extent(array, axis):
                _, rank = self.array(array)
                if not -rank <= (self._constant_integer(axis) or 0) < rank:
                    raise RankError("PP300", f"an array of rank {rank} has no such axis")
                return INT64
            case t.Attribute(operand, name):
                return self._attribute(operand, name)
            case t.ArrayDisplay(elements):
                return self._local_array(elements, len(elements), element)
            case t.ArrayRepeat(repeated, count):
                return self._local_array((repeated,), self._constant_integer(count) or 0, element)
            case t.GpuCall() | t.Atomic() | t.Shared():
                self.instance.needs_a_launch = True
                return self._of_a_workgroup(expr)
        raise KernelError("PP900", f"this {type(expr).__name__} is not part of the kernel language")

    def _of_a_workgroup(self, expr: t.GpuCall | t.Atomic | t.Shared) -> Type | None:
        match expr:
            case t.GpuCall(name, args):
                return self._gpu_call(name, args)
            case t.Atomic():
                return self._atomic(expr)
            case t.Shared(dtype, shape):
                if not shape or any(size is not None and size < 1 for size in map(self._constant_integer, shape)):
                    raise KernelError("PP107", "a shared array has one or more extents, each at least 1")
                if len(shape) > MAX_RANK:
                    raise KernelError("PP901", f"an array's rank is from 1 to {MAX_RANK}")
                return array_of(dtype, len(shape))

    def _name(self, name: str) -> Type:
        if name in self.instance.local_names:
            if name not in self.instance.locals:
                raise KernelError("PP104", f"{name} is read before any assignment to it")
            return self.instance.locals[name]
        if name not in self.program.constant_types:
            raise KernelError("PP105", f"{name} is not defined")
        return self.program.constant_types[name]

    def _cast(self, operand: t.Expr, dtype: DType) -> DType:
        source = self.scalar(operand)
        if not promotion.casts(source, dtype):
            raise KernelError("PP100", f"{source} cannot be cast to {dtype}")
        return dtype

    def _unary(self, op: str, operand: t.Expr) -> DType:
        dtype = self.scalar(operand)
        found = promotion.unary_type(op, dtype)
        if found is None:
            raise KernelError("PP100", f"{op} does not take {dtype}")
        return found

    def _index(self, array: t.Expr, indices: tuple[t.Expr | t.Span, ...]) -> Type:
        dtype, rank = self.array(array)
        if not 0 < len(indices) <= rank:
            raise RankError("PP300", f"{len(indices)} indices for an array of rank {rank}")
        for index in indices:
            for part in (index.start, index.stop, index.step) if isinstance(index, t.Span) else (index,):
                if part and not promotion.is_whole(found := self.scalar(part)):
                    raise KernelError("PP100", f"an index is an integer, not {found}")
        left = rank - sum(isinstance(index, t.Expr) for index in indices)
        return array_of(dtype, left) if left else dtype

    def _attribute(self, operand: t.Expr, name: str) -> DType:
        if name == "ndim":
            self.array(operand)
            return INT64
        dtype = self.scalar(operand)
        if not dtype.is_complex:
            raise KernelError("PP100", f"{dtype} has no {name}")
        return dtype if name == "conjugate" else dtype.part

    def _builtin(self, name: str, args: tuple[t.Expr, ...]) -> DType:
        self.need_builtin(name)
        if len(args) < 2 if name in ("min", "max") else len(args) != 1:
            raise KernelError("PP108", f"{name} does not take {len(args)} arguments")
        if name == "len":
            self.array(args[0])
            return INT64
        if name == "abs":
            return self._unary(name, args[0])
        common = _common(args, [self.scalar(arg) for arg in args])
        if common.is_complex:
            raise KernelError("PP100", f"{name} does not take {common}")
        return INT64 if name == "round" else common

    def _math(self, call: t.MathCall) -> DType:
        dtypes = [self.scalar(arg) for arg in call.args]
        if call.module == INTRINSICS_MODULE and len(dtypes) == 1:
            param, result = INTRINSICS[call.name]
            self.convert(dtypes[0], param)
            return result
        if call.name not in FUNCTIONS.get(call.module, ()):
            raise KernelError("PP502", f"{call.module} has no function {call.name} of {len(dtypes)} arguments")
        found = promotion.math_type(call.module, call.name, dtypes)
        if found is None:
            code = "PP100" if len(dtypes) == FUNCTIONS[call.module][call.name] else "PP108"
            raise KernelError(code, f"{call.name} does not take ({', '.join(map(str, dtypes))})")
        return found

    def _call(self, call: t.Call) -> DType | None:
        function = self.program.functions.get(call.function)
        if function is None or call.function in self.instance.local_names:
            raise KernelError("PP502", f"{call.function} is not a function")
        params = dict(
            zip((param.name for param in function.params), self.program.declared_params(function), strict=True)
        )
        for param, arg in bind_arguments(call, function):
            given = self.value(arg, receiver_dtype(param.type))
            self.convert(given, params[param.name])
            if isinstance(given, ArrayType):
                params[param.name] = given
        self.instance.callees[id(call)] = self.program.instance(function, tuple(params.values()))
        return function.returns

    def _gpu_call(self, name: str, args: tuple[t.Expr, ...]) -> DType | None:
        if len(args) != GPU_FUNCTIONS.get(name):
            raise KernelError("PP108", f"{name} does not take {len(args)} arguments")
        if name in POSITIONS and self._constant_integer(args[0]) not in (None, 0, 1, 2):
            raise KernelError("PP300", "an axis of the grid is 0, 1 or 2")
        if name in VOTES:
            self.truth(args[0])
            return UINT64 if name == "subgroup_ballot" else BOOL
        if name in SHUFFLES:
            dtype, lane = map(self.scalar, args)
            if not promotion.is_whole(lane):
                raise KernelError("PP100", f"a lane is an integer, not {lane}")
            return dtype
        if name in FOLDS:
            dtype = self.scalar(args[0])
            if dtype.is_complex or dtype is FLOAT16:
                raise KernelError("PP100", f"{name} does not take {dtype}")
            return INT64 if dtype is BOOL and FOLDS[name][1] in ("sum", "product") else dtype
        return None if name == "barrier" else INT64

    def _atomic(self, atomic: t.Atomic) -> DType:
        name = f"atomic_{atomic.op}"
        if len(atomic.args) != 1 + (atomic.op == "compare_exchange"):
            raise KernelError("PP108", f"{name} does not take {2 + len(atomic.args)} arguments")
        dtype = self._index(atomic.array, atomic.indices)
        if isinstance(dtype, ArrayType):
            raise KernelError("PP300", f"{name} needs an index for every axis")
        if not (dtype.is_integer or (dtype.is_float and dtype is not FLOAT16 and atomic.op not in BITWISE_ATOMICS)):
            raise KernelError("PP100", f"{name} does not take an array of {dtype}")
        for arg in atomic.args:
            self.convert(self.value(arg), dtype)
        return dtype

    def _local_array(self, elements: Sequence[t.Expr], length: int, element: DType | None) -> ArrayType:
        dtypes = [self.scalar(item) for item in elements]
        if element is None and not dtypes:
            raise KernelError("PP100", "an empty array needs an annotation")
        element = element or _common(elements, dtypes)
        for dtype in dtypes:
            self.convert(dtype, element)
        self.local_array_bytes += max(length, 0) * element.size
        if self.local_array_bytes > MAX_LOCAL_ARRAY_BYTES:
            raise KernelError("PP901", "the local arrays of this function take more than 1 MiB")
        return array_of(element, 1)

    def _constant_integer(self, expr: t.Expr) -> int | None:
        """The value of an integer constant, or None if that takes more than plain arithmetic."""
        self.need_constant(expr)
        if not promotion.is_whole(dtype := self.scalar(expr)):
            raise KernelError("PP100", f"an integer is needed, not {dtype}")
        program = self.program
        return folded(
            expr, lambda name: program.constants[name].value if program.constant_types[name] is INT64 else None
        )


def _type_next_to(expr: t.Expr, dtype: DType, other: DType) -> DType:
    """The type of an operand that is promoted with `other`: a literal that is not negative follows a UInt64."""
    if other is UINT64 and dtype is INT64 and isinstance(value := promotion.literal_value(expr), int) and value >= 0:
        return UINT64
    return dtype


def _common(exprs: Sequence[t.Expr], dtypes: Sequence[DType]) -> DType:
    if UINT64 in dtypes:
        dtypes = [_type_next_to(expr, dtype, UINT64) for expr, dtype in zip(exprs, dtypes, strict=True)]
    common = dtypes[0]
    for dtype in dtypes[1:]:
        found = promotion.promote(common, dtype)
        if found is None:
            raise _refusal("promotion", common, dtype)
        common = found
    return common


def _refusal(op: str, a: DType, b: DType) -> KernelError:
    if promotion.promote(a, b) is None:
        return KernelError("PP102", f"no type holds both {a} and {b}: cast one of them")
    return KernelError("PP100", f"{op} does not take {a} and {b}")
