"""The two math modes. Each maps a function's name to the function, and makes it when it is first asked for."""

from __future__ import annotations

import ctypes
import ctypes.util
from collections.abc import Mapping
from functools import cache, cached_property

from ..checker import check
from ..mathnames import FUNCTIONS
from ..reach import prune
from ..reader import Unit, read_library
from .emitter import Emitter
from .operations import Compute
from .program import ProgramTranslator


@cache
def _libm() -> ctypes.CDLL:
    return ctypes.CDLL(ctypes.util.find_library("m"))


class LibmMath(dict[str, Compute]):
    """The platform's C library. Python's `math` would not do: some of its functions are other algorithms."""

    def __missing__(self, name: str) -> Compute:
        function = self[name] = getattr(_libm(), name)
        function.restype = ctypes.c_float if name == "powf" else ctypes.c_double
        function.argtypes = [function.restype] * (2 if name == "powf" else FUNCTIONS["math"][name])
        return function


class PortableMath(dict[str, Compute]):
    """The project's own functions, run from the runtime library's source: a mapping from module name to text."""

    def __init__(self, sources: Mapping[str, str], module: str = "postc.portable") -> None:
        super().__init__()
        self.sources = sources
        self.module = module

    @cached_property
    def _unit(self) -> Unit:
        return read_library(self.sources, self.module)

    def __missing__(self, name: str) -> Compute:
        entry = self._unit.exports["pow" if name == "powf" else name]
        # The library calls exact functions only, so it needs no math mode of its own.
        translator = ProgramTranslator(check(prune(self._unit.program, entry)), Emitter({}), metered=False)
        function = self[name] = translator.function(entry)
        return function
