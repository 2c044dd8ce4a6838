"""Loads a shared library, and calls it through its public C ABI."""

import _ctypes
import ctypes
import weakref
from collections.abc import Sequence
from pathlib import Path

from ...errors import ToolFailed
from ...ir.exports import Export
from ...library import Kernel, Library
from ...ufunc import make_ufunc
from .functions import make_function
from .workgroups import make_workgroup_kernel
from .wrapper import PYTHON_HANDLER_SYMBOL, SET_HANDLER_SYMBOL, packed_symbol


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
    function = make_function(export.as_function, library[packed_symbol(export)], mapping)
    return make_workgroup_kernel(export, function) if export.workgroup else function
