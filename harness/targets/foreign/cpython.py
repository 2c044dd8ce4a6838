"""CPython, for benchmarks only. It runs a kernel on lists, where it is fastest. Making the lists is not timed."""

from __future__ import annotations

import math
import platform
import re
import typing
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from ....oracles import promotion
from ....oracles import tree as t
from ....oracles.dtypes import BUILTIN_NAMES, DTYPES, INT64, ArrayType, DType, Type
from ....oracles.mathnames import FUNCTIONS
from ..arm import Arm, Call, Ufunc
from ..base import BaseTarget, Kernel, Unsupported
from ..kit import calls
from ..kit.idiom import Idiom, call
from ..kit.module import write_module
from ..kit.plain import PlainWriter, with_single_indices

# The written code names these bare, since CPython finds a global sooner than an attribute of a module.
_GLOBALS = {name: getattr(math, name) for name in (*FUNCTIONS["math"], "inf", "nan")}
_GLOBALS |= {dtype.numpy_name: np.dtype(dtype.numpy_name).type for dtype in DTYPES if not dtype.is_bool}
_PYTHON_DTYPES = {dtype.numpy_name for dtype in BUILTIN_NAMES}


def _keeps_type(name: str, dtype: DType) -> bool:
    """NumPy's scalars keep their type, but a function of `math` gives a Python float."""
    return name not in FUNCTIONS["math"] or dtype in BUILTIN_NAMES


_IDIOM = Idiom(
    casts={"int64 from float": "int({value})"},
    literals=("bool", "int64", "float64", "complex128"),
    keeps_type=_keeps_type,
    reserved=(*_GLOBALS, "float", "len"),
)


class _ListWriter(PlainWriter):
    def convert(self, written: t.Expr, source: Type, target: Type) -> t.Expr:
        if source is target or not isinstance(target, DType):
            return written
        if target in BUILTIN_NAMES:
            return call(BUILTIN_NAMES[target], written)
        # NumPy wraps its own integers, but refuses one of Python's that does not fit.
        wraps = source is INT64 and target.is_integer
        return _IDIOM.cast(target, _IDIOM.cast(INT64, written) if wraps else written)

    def expr(self, expr: t.Expr) -> t.Expr:
        match expr:
            case t.Slice():
                raise Unsupported("a slice of a list is a copy, not a view")
            case t.Attribute(array, "ndim"):
                return t.Literal(self.rank(array))
            case t.Extent(array, axis) if type(number := promotion.literal_value(axis)) is int:
                return with_single_indices(t.Extent(self.expr(array), t.Literal(number % self.rank(array))))
        return super().expr(expr)

    def math_call(self, name: str, args: Sequence[t.Expr], dtype: DType) -> t.Expr:
        """`math.floor` and `math.ceil` give an integer, which `copysign` turns back into the right float."""
        # Most of NumPy's scalars have no `__trunc__`.
        written = call("int" if name == "trunc" else name, *args)
        is_rounding = name in ("floor", "ceil") and dtype.is_float
        return call("copysign", written, *args) if is_rounding else written

    def cheapened(self, written: t.Expr) -> t.Expr:
        match written:
            case t.Call("np.empty"):
                return t.ArrayDisplay(())
            case t.Call("np.array", (items, _)):
                return items
            case t.Call("np.full", (count, item, _)):
                return t.ArrayRepeat(item, count)
        return with_single_indices(written)


class CPythonArm(Arm[BaseTarget]):
    compiles = False

    def versions(self) -> dict[str, str]:
        return {"python": platform.python_version()}

    def load(self, kernel: Kernel, folder: Path) -> Ufunc:
        np.seterr(all="ignore")
        return calls.execute(source(kernel), **_GLOBALS)["kernel"]

    def bind(self, ufunc: Ufunc, kernel: Kernel, arrays: Sequence[np.ndarray]) -> Call:
        function = kernel.function
        kinds = [*(param.type for param in function.params), *filter(None, [function.returns])]
        lists = [
            _as_list(array[:, None] if isinstance(kind, ArrayType) and array.ndim == 1 else array)
            for kind, array in zip(kinds, arrays, strict=True)
        ]

        def run() -> None:
            try:
                if function.returns:
                    lists[-1] = list(map(ufunc, *lists[:-1]))
                else:
                    list(map(ufunc, *lists))
            except (ArithmeticError, ValueError) as error:
                raise Unsupported(f"Python raises where the kernel language does not: {error}") from None

        def deliver() -> None:
            for number in range(len(function.ufunc_layout.inputs), len(arrays)):
                try:
                    arrays[number][...] = np.array(lists[number], arrays[number].dtype).reshape(arrays[number].shape)
                except OverflowError:
                    raise Unsupported("Python's integers do not wrap") from None

        return Call(run, deliver)


def source(kernel: Kernel) -> str:
    text = write_module(kernel.program, kernel.entry, _IDIOM, _ListWriter).text()
    return re.sub(r"\bnp\.", "", text)


def _as_list(array: np.ndarray) -> list[typing.Any]:
    """Returns the array as nested lists. A type that Python lacks stays a NumPy scalar, which rounds and wraps."""
    if array.dtype.name in _PYTHON_DTYPES:
        return array.tolist()
    return list(array) if array.ndim == 1 else [_as_list(row) for row in array]


def arm(_: object) -> Arm:
    return CPythonArm(BaseTarget("cpython"))
