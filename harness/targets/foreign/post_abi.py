"""Calls a shared library through the C ABI of the POST Python specification (§8.5, §9.1.1 and §9.2)."""

from __future__ import annotations

import _ctypes
import ctypes
from collections.abc import Callable
from typing import Any

from ....compiler.errors import Location
from ....compiler.ir import dtypes as postc_dtypes
from ....compiler.ir.exports import Export, Layout, Parameter
from ....compiler.ufunc import make_ufunc
from ....oracles.dtypes import FLOAT16, ArrayType, DType, Type
from ....oracles.tree import Function

_VIEW = """

class Array(ctypes.Structure):
    _fields_ = [
        ("data", ctypes.c_void_p),
        ("ndim", ctypes.c_int64),
        ("shape", ctypes.POINTER(ctypes.c_ssize_t)),
        ("strides", ctypes.POINTER(ctypes.c_ssize_t)),
        ("offset_bytes", ctypes.c_int64),
    ]


def view(array):
    return ctypes.byref(Array(array.ctypes.data, array.ndim, array.ctypes.shape, array.ctypes.strides, 0))
"""
# On x86-64, AArch64 and RISC-V, a C complex is passed just as a struct of its two parts is.
_COMPLEX = """

class {name}(ctypes.Structure):
    _fields_ = [("real", {part}), ("imag", {part})]
"""


class Library(ctypes.CDLL):
    """A shared library that is unloaded once nothing refers to it, since a campaign loads thousands."""

    def __del__(self) -> None:
        if handle := self.__dict__.get("_handle"):
            _ctypes.dlclose(handle)


def function_in(library: Library, function: Function, export: str) -> Callable[..., Any]:
    if function.kind == "plain":
        # The very code that a reproducer has, so that the two cannot disagree.
        names: dict[str, Any] = {"library": library}
        exec(f"import ctypes\nimport numpy as np\n{calling_script(function, export)}", names)
        return names["kernel"]
    return ufunc_in(library, f"{function.name}_ufunc_loop", function)


def ufunc_in(library: Library, symbol: str, function: Function) -> Callable[..., Any]:
    """Returns a loop of NumPy's ABI as a real ufunc, so that a call costs what it does on our own backends."""

    def dtype(kind: Type) -> Any:
        return getattr(postc_dtypes, (kind.dtype if isinstance(kind, ArrayType) else kind).name)

    layout = Layout(function.ufunc_layout.inputs, function.ufunc_layout.outputs)
    parameters = tuple(Parameter(param.name, dtype(param.type)) for param in function.params)
    result = function.returns and dtype(function.returns)
    export = Export(function.name, function.name, parameters, result, layout, Location("", 0, 0))
    return make_ufunc(export, ctypes.cast(library[symbol], ctypes.c_void_p).value or 0, library)


def calling_script(function: Function, export: str = "") -> str:
    """Python that binds `kernel` to an undecorated function of `library`."""
    kinds = [param.type for param in function.params]
    arguments = ", ".join(f"x{number}" for number in range(len(kinds)))
    passed = ", ".join(_passed(f"x{number}", kind) for number, kind in enumerate(kinds))
    lines = [f"function = library[{'pp_' + (export or function.name)!r}]"]
    if function.returns:
        c_type, dtype = _c_type(function.returns), function.returns.numpy_name
        lines += [f"function.restype = {c_type}"]
        stored = "result" if function.returns.is_complex else f"{c_type}(result)"
        body = [f"result = function({passed})", f"return np.frombuffer(bytes({stored}), {dtype!r})[0]"]
    else:
        body = [f"function({passed})"]
    lines += ["", "", f"def kernel({arguments}):", *(f"    {line}" for line in body)]
    scalars = {kind for kind in (*kinds, function.returns) if isinstance(kind, DType)}
    helpers = [_VIEW] * any(isinstance(kind, ArrayType) for kind in kinds)
    helpers += [
        _COMPLEX.format(name=kind, part=_c_type(kind.part)) for kind in DType if kind in scalars and kind.is_complex
    ]
    return "".join(helpers) + "\n\n" * bool(helpers) + "\n".join(lines) + "\n"


def _passed(name: str, kind: Type) -> str:
    return f"view({name})" if isinstance(kind, ArrayType) else f"{_c_type(kind)}.from_buffer_copy({name}.tobytes())"


def _c_type(dtype: DType) -> str:
    if dtype.is_complex:
        return str(dtype)
    # The header that the specification asks for declares a Float16 as its bits.
    name = "uint16" if dtype is FLOAT16 else {"float32": "float", "float64": "double"}.get(dtype.numpy_name)
    return f"ctypes.c_{name or dtype.numpy_name}"
