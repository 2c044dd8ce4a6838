"""Makes a real `numpy.ufunc` from the address of an inner loop, through NumPy's C API and with no C compiler."""

import ctypes
from ctypes import c_char_p, c_int, c_ssize_t, c_uint32, c_void_p, py_object
from functools import cache
from importlib import import_module
from typing import Any

import numpy as np

from .ir.exports import Export

_FROM_FUNC_AND_DATA_AND_SIGNATURE = 31  # the function's index in the API table
_NO_IDENTITY = -1
_CORE_DIM_SIZE_INFERRED = 0x0002

# NPY_ITER_READWRITE, ALIGNED, UPDATEIFCOPY, ALLOCATE, NO_SUBTYPE and NO_BROADCAST. NumPy's default also has
# OVERLAP_ASSUME_ELEMENTWISE, under which an output that is the very same array as an input is not copied.
_CORE_OUTPUT_FLAGS = 0x00010000 | 0x00100000 | 0x00800000 | 0x01000000 | 0x02000000 | 0x08000000


class _UfuncFields(ctypes.Structure):
    """The start of `PyUFuncObject`, after the object header. NumPy 2 keeps this layout."""

    _fields_ = (
        ("counts", c_int * 4),
        ("loops", c_void_p * 2),
        ("ntypes", c_int * 2),
        ("texts", c_void_p * 4),
        ("obj", c_void_p),  # a reference that the ufunc drops when it dies
        ("userloops", c_void_p),
        ("core_counts", c_int * 2),
        ("core_and_dispatch", c_void_p * 8),
        ("op_flags", ctypes.POINTER(c_uint32)),
        ("iter_flags", c_uint32),
        ("core_dim_sizes", ctypes.POINTER(c_ssize_t)),
        ("core_dim_flags", ctypes.POINTER(c_uint32)),
    )


def make_ufunc(export: Export, loop_address: int, keep_alive: object) -> np.ufunc:
    """A ufunc with one loop. `keep_alive` is whatever owns the loop's code, and lives as long as the ufunc does."""
    layout = export.layout
    assert layout is not None
    has_cores = any(layout.cores)
    # NumPy keeps these pointers, and does not copy what they point to.
    loops, data = (c_void_p * 1)(loop_address), (c_void_p * 1)()
    types = bytes(np.dtype(dtype.numpy_name).num for dtype in export.operand_dtypes)
    name, doc = export.name.encode(), (export.doc or "").encode(errors="replace")
    signature = str(layout).encode() if has_cores else None
    inputs, outputs = map(len, layout)
    ufunc = _constructor()(loops, data, types, 1, inputs, outputs, _NO_IDENTITY, name, doc, 0, signature)
    fields = _UfuncFields.from_address(id(ufunc) + object.__basicsize__)
    owned = (keep_alive, loops, data, types, name, doc)
    ctypes.pythonapi.Py_IncRef(py_object(owned))
    fields.obj = id(owned)
    if has_cores:
        for index in range(inputs, inputs + outputs):
            fields.op_flags[index] = _CORE_OUTPUT_FLAGS
    # NumPy checks a frozen dimension, and allocates outputs by it. Written in the signature, as "(3)", it could not
    # be 0, and two of one size would become one entry of the loop's `dimensions`.
    for index, size in enumerate(export.core_sizes):
        if size is not None:
            fields.core_dim_sizes[index] = size
            fields.core_dim_flags[index] &= ~_CORE_DIM_SIZE_INFERRED
    return ufunc


@cache
def _constructor() -> Any:
    capsule = import_module("numpy._core._multiarray_umath")._UFUNC_API
    get_pointer = ctypes.PYFUNCTYPE(ctypes.POINTER(c_ssize_t), py_object, c_char_p)
    table = get_pointer(("PyCapsule_GetPointer", ctypes.pythonapi))(capsule, None)
    counts = (c_int,) * 4
    prototype = ctypes.PYFUNCTYPE(py_object, c_void_p, c_void_p, c_char_p, *counts, c_char_p, c_char_p, c_int, c_char_p)
    return prototype(table[_FROM_FUNC_AND_DATA_AND_SIGNATURE])
