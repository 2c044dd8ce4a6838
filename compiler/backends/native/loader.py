"""Loads a shared library, and calls it through its public C ABI."""

import _ctypes
import ctypes
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from ...arguments import bind_arguments
from ...dtypes import COMPLEX64, COMPLEX128, FLOAT16, Dtype
from ...errors import ToolFailed
from ...exports import Export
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


def open_library(path: Path, exports: Sequence[Export], debug: bool) -> Library:
    try:
        # PyDLL raises the exception that a failed check leaves behind; CDLL lets other threads run instead.
        library = (ctypes.PyDLL if debug else ctypes.CDLL)(str(path.resolve()))
        if debug:
            library[SET_HANDLER_SYMBOL](library[PYTHON_HANDLER_SYMBOL])
        kernels = {export.name: _kernel(library, export) for export in exports}
    except (OSError, AttributeError) as error:
        raise ToolFailed("the dynamic loader", str(error)) from None
    return Library({export.name: export for export in exports}, kernels, lambda: _ctypes.dlclose(library._handle))


def _kernel(library: ctypes.CDLL, export: Export) -> Kernel:
    if export.layout:
        return make_ufunc(export, ctypes.cast(library[export.loop_symbol], ctypes.c_void_p).value or 0, library)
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
    return call


def _c_type(dtype: Dtype) -> Any:
    return _WITHOUT_NUMPY_EQUIVALENT.get(dtype) or np.ctypeslib.as_ctypes_type(dtype.numpy_name)


def _view(array: np.ndarray) -> Any:
    vector = ctypes.c_int64 * array.ndim
    return ctypes.byref(_View(array.ctypes.data, array.ndim, vector(*array.shape), vector(*array.strides), 0))
