"""Fills the memory that NumPy hands out unwritten, so that a function that reads it gives itself away.

It goes through NumPy's memory handlers (NEP 49), so it covers `np.empty`, `np.ndarray` and a ufunc's `where` alike.
"""

from __future__ import annotations

import contextlib
import ctypes
import functools
from collections.abc import Iterator

import numpy as np

# Places in NumPy's table of C functions, which never change.
_SET_HANDLER, _GET_HANDLER = 304, 305
_CAPSULE = b"mem_handler"
_MALLOC = ctypes.CFUNCTYPE(ctypes.c_void_p, ctypes.c_void_p, ctypes.c_size_t)
_pointer_in = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p)(
    ("PyCapsule_GetPointer", ctypes.pythonapi)
)
_capsule_of = ctypes.PYFUNCTYPE(ctypes.py_object, ctypes.c_void_p, ctypes.c_char_p, ctypes.c_void_p)(
    ("PyCapsule_New", ctypes.pythonapi)
)
_API = ctypes.cast(_pointer_in(np._core._multiarray_umath._ARRAY_API, None), ctypes.POINTER(ctypes.c_void_p))  # pyright: ignore[reportAttributeAccessIssue]
_set_handler = ctypes.PYFUNCTYPE(ctypes.py_object, ctypes.py_object)(_API[_SET_HANDLER])
_get_handler = ctypes.PYFUNCTYPE(ctypes.py_object)(_API[_GET_HANDLER])

# What glibc keeps for each thread.
_CACHED_SIZES, _CACHED_BLOCKS = range(24, 1033, 16), 7
_libc = ctypes.PyDLL(None)
_libc.malloc.argtypes, _libc.malloc.restype = [ctypes.c_size_t], ctypes.c_void_p
_libc.free.argtypes, _libc.free.restype = [ctypes.c_void_p], None


class _Handler(ctypes.Structure):
    _fields_ = (
        ("name", ctypes.c_char * 127),
        ("version", ctypes.c_uint8),
        *((name, ctypes.c_void_p) for name in ("context", "malloc", "calloc", "realloc", "free")),
    )


@contextlib.contextmanager
def filling(byte: int) -> Iterator[None]:
    """Fills each array that is allocated in the block with `byte`."""
    previous = _set_handler(_handler(byte)[0])
    try:
        yield
    finally:
        _set_handler(previous)


def stir_heap() -> None:
    """Takes and frees each small block that malloc has cached, so that damage to those ends the process now.

    It would otherwise do so during some later function, which would get the blame.
    """
    for block in [_libc.malloc(size) for size in _CACHED_SIZES for _ in range(_CACHED_BLOCKS + 1)]:
        _libc.free(block)


@functools.cache
def _handler(byte: int) -> tuple[object, ...]:
    """Returns a handler's capsule, and what must live as long as any array that it made."""
    handler = _Handler.from_buffer_copy(_Handler.from_address(_pointer_in(_get_handler(), _CAPSULE)))
    # NumPy's own keeps a cache that the interpreter's lock guards, so the lock is not let go.
    allocate = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.c_void_p, ctypes.c_size_t)(handler.malloc)

    @_MALLOC
    def malloc(context: int | None, size: int) -> int | None:
        if address := allocate(context, size):
            ctypes.memset(address, byte, size)
        return address

    handler.malloc = ctypes.cast(malloc, ctypes.c_void_p)
    return _capsule_of(ctypes.addressof(handler), _CAPSULE, None), handler, malloc
