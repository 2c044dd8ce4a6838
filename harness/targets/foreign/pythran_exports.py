"""Arguments as Pythran takes them: their types in an export, and strided arrays as slices."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

import numpy as np

from ..base import Unsupported

_PYTHON_TYPES = {bool: "bool", int: "int", float: "float", complex: "complex", str: "str", slice: "slice"}


def type_of(value: Any) -> str:
    """Returns a value's type as an export spells it. Raises Unsupported if Pythran has none for it."""
    if value is None:
        return "None"
    if type(value) in _PYTHON_TYPES:
        return _PYTHON_TYPES[type(value)]
    if isinstance(value, np.generic):
        return _dtype(value.dtype)
    if isinstance(value, np.ndarray):
        return _array(value)
    if isinstance(value, tuple) and value:
        return f"({', '.join(map(type_of, value))})"
    if type(value) in (list, set):
        return f"{_one_type(value)} {type(value).__name__}"
    if type(value) is dict:
        return f"{_one_type(value)}:[{_one_type(value.values())}] dict"
    raise Unsupported(f"Pythran takes no argument of the type {type(value).__name__}")


def _one_type(items: Iterable[Any]) -> str:
    # An empty container fits the type of any other. If there is no other, NumPy too would take it for floats.
    items = sorted(items, key=_is_empty)
    types = {type_of(item) for item in items if not _is_empty(item)} or {type_of(items[0] if items else 0.0)}
    if len(types) > 1:
        raise Unsupported(f"Pythran takes no container of both {' and '.join(sorted(types)[:2])}")
    return types.pop()


def _is_empty(value: Any) -> bool:
    return type(value) in (list, set, dict) and not value


def _dtype(dtype: np.dtype) -> str:
    if dtype.kind not in "biufc" or dtype == np.float16 or not dtype.isnative:
        raise Unsupported(f"Pythran has no dtype {dtype}")
    return dtype.name


def _array(array: np.ndarray) -> str:
    if not array.ndim:
        raise Unsupported("Pythran takes no array of 0 dimensions")
    if array.flags.c_contiguous:
        axis, order = ":", " order(C)" * (array.ndim == 2)
    elif array.flags.f_contiguous and array.ndim == 2:
        axis, order = ":", " order(F)"
    elif as_slice(array) is not array:
        axis, order = "::", ""
    else:
        raise Unsupported("Pythran takes only arrays in C order, slices of those with positive steps, and transposes")
    return f"{_dtype(array.dtype)}[{', '.join([axis] * array.ndim)}]{order}"


def as_slice(value: Any) -> Any:
    """Returns a strided array as a slice, in the same memory, of one in C order. Pythran takes no other view."""
    if type(value) is tuple:
        return tuple(map(as_slice, value))
    if not isinstance(value, np.ndarray) or value.flags.forc or min(value.strides) <= 0:
        return value
    step, strides = value.strides[-1] // value.itemsize, (*value.strides[:-1], value.itemsize)
    inner = [strides[axis - 1] // strides[axis] for axis in range(1, value.ndim)]
    base = np.lib.stride_tricks.as_strided(value, (len(value) * (1 if inner else step), *inner), strides)
    view = base[(*map(slice, value.shape[:-1]), slice(0, value.shape[-1] * step, step or 1))]
    return view if base.flags.c_contiguous and (view.shape, view.strides) == (value.shape, value.strides) else value
