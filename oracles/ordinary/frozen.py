"""The values that Numba freezes into a function when it compiles it, whatever the program does to them later."""

from __future__ import annotations

import contextlib
from collections.abc import Mapping
from types import FunctionType, ModuleType
from typing import Any

import numpy as np

from .descriptions import names_in

# Numba copies a global array of up to this size into the code. Of a larger one it keeps the address.
_COPIED_BYTES = 10**6

# The `constants_of` each function when it was compiled.
Frozen = Mapping[FunctionType, Mapping[str, Any]]


def constants_of(function: FunctionType) -> dict[str, Any]:
    """Returns the globals and closure variables that a function names, and as "module.name" those of modules."""
    names = set(names_in(function.__code__))
    found = {name: function.__globals__[name] for name in names & function.__globals__.keys()}
    for name, cell in zip(function.__code__.co_freevars, function.__closure__ or (), strict=True):
        found.pop(name, None)
        with contextlib.suppress(ValueError):
            found[name] = cell.cell_contents
    for name, value in list(found.items()):
        if isinstance(value, ModuleType):
            found |= {f"{name}.{inner}": vars(value)[inner] for inner in names & vars(value).keys()}
    return {
        name: value.copy("A") if type(value) is np.ndarray and value.nbytes <= _COPIED_BYTES else value
        for name, value in found.items()
    }
