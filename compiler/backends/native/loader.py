"""Loads a shared library, and calls it through its public C ABI."""

import _ctypes
import ctypes
import weakref
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from ...arguments import bind_arguments
from ...errors import ToolFailed
from ...ir.dtypes import COMPLEX64, COMPLEX128, FLOAT16, Dtype
from ...ir.exports import Export
from ...library import Kernel, Library
from ...ufunc import make_ufunc
from .wrapper import PYTHON_HANDLER_SYMBOL, SET_HANDLER_SYMBOL


class _View(ctypes.Structure):
    _fields_ = (
        ("data", ctypes.c_void_p),
        ("ndim", ctypes.c_int64),
        ("shape", ctypes.POINTER(ctypes.c_int64)),
        ("strides", ctypes.POINTER(ctypes.c_int64)),
        ("offset_bytes", ctypes.c_int64),
    )


# On x86-64, AArch64 and RISC-V, a C complex is passed just as a struct of its two parts is.
class _Complex64(ctypes.Structure):
    _fields_ = (("real", ctypes.c_float), ("imag", ctypes.c_float))


class _Complex128(ctypes.Structure):
    _fields_ = (("real", ctypes.c_double), ("imag", ctypes.c_double))


_WITHOUT_NUMPY_EQUIVALENT = {FLOAT16: ctypes.c_uint16, COMPLEX64: _Complex64, COMPLEX128: _Complex128}


class _Mapping:
    """Keeps a library's code in memory. Every kernel holds it, so the code is unloaded with the last of them.

    The `CDLL` cannot serve, because ctypes puts it in reference cycles, where it would wait for the collector.
    """

    def __init__(self, library: ctypes.CDLL) -> None:
        self.library = library
        # At exit, another thread may still be inside a kernel.
        weakref.finalize(self, _ctypes.dlclose, library._handle).atexit = False


def open_library(path: Path, exports: Sequence[Export], debug: bool) -> Library:
    try:
        # PyDLL raises the exception that a failed check leaves behind; CDLL lets other threads run instead.
        library = (ctypes.PyDLL if debug else ctypes.CDLL)(str(path.resolve()))
        mapping = _Mapping(library)
        if debug:
            library[SET_HANDLER_SYMBOL](library[PYTHON_HANDLER_SYMBOL])
        kernels = {export.name: _kernel(mapping, export) for export in exports}
    except (OSError, AttributeError) as error:
        raise ToolFailed("the dynamic loader", str(error)) from None
    return Library({export.name: export for export in exports}, kernels)


def _kernel(mapping: _Mapping, export: Export) -> Kernel:
    library = mapping.library
    if export.layout:
        return make_ufunc(export, ctypes.cast(library[export.loop_symbol], ctypes.c_void_p).value or 0, mapping)
    function = library[export.symbol]
    function.restype = _c_type(export.result) if export.result else None
    types = [None if each.shape else _c_type(each.dtype) for each in export.parameters]

    def call(*args: Any, **kwargs: Any) -> Any:
        values = bind_arguments(export, args, kwargs)
        pairs = zip(types, values, strict=True)
        result = function(
            *(type_.from_buffer_copy(value.tobytes()) if type_ else _view(value) for type_, value in pairs)
        )
        if export.result is None:
            return None
        stored = result if isinstance(result, ctypes.Structure) else _c_type(export.result)(result)
        return np.frombuffer(bytes(stored), export.result.numpy_name)[0]

    call.__name__, call.__doc__ = export.name, export.doc
    vars(call)["_keep_alive"] = mapping
    return call


def _c_type(dtype: Dtype) -> Any:
    return _WITHOUT_NUMPY_EQUIVALENT.get(dtype) or np.ctypeslib.as_ctypes_type(dtype.numpy_name)


def _view(array: np.ndarray) -> Any:
    vector = ctypes.c_int64 * array.ndim
    return ctypes.byref(_View(array.ctypes.data, array.ndim, vector(*array.shape), vector(*array.strides), 0))
