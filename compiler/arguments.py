"""Binds a Python call to the parameters of an undecorated function, in the same way for every backend."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from .ir.dtypes import Order
from .ir.exports import Export, Parameter

_ORDERS = {"b": Order.BOOL, "i": Order.INTEGER, "u": Order.INTEGER, "f": Order.FLOAT, "c": Order.COMPLEX}


def bind_arguments(export: Export, args: Sequence[Any], kwargs: Mapping[str, Any]) -> list[np.ndarray]:
    """An array for each parameter: the caller's own for an `Array`, and a new one of rank 0 for a scalar."""
    positional = [parameter.name for parameter in export.parameters if not parameter.keyword_only]
    if len(args) > len(positional):
        raise TypeError(f"{export.name}() takes {len(positional)} positional arguments, but {len(args)} were given")
    given = dict(zip(positional, args, strict=False))
    for name, value in kwargs.items():
        if name in given:
            raise TypeError(f"{export.name}() got two values for argument {name!r}")
        if all(parameter.name != name for parameter in export.parameters):
            raise TypeError(f"{export.name}() has no parameter {name!r}")
        given[name] = value
    bound = []
    for parameter in export.parameters:
        what = f"argument {parameter.name!r} of {export.name}()"
        if parameter.name not in given and parameter.default is None:
            raise TypeError(f"{what} is missing")
        value = given.get(parameter.name, parameter.default)
        bound.append(_scalar(parameter, value, what) if parameter.shape is None else _array(parameter, value, what))
    return bound


def _scalar(parameter: Parameter, value: Any, what: str) -> np.ndarray:
    """Convert a scalar argument as a call inside a kernel does. A Python integer must fit, as in NumPy."""
    dtype = np.dtype(parameter.dtype.numpy_name)
    if type(value) is int and dtype.kind in "iu":
        if not parameter.dtype.type.min <= value <= parameter.dtype.type.max:
            raise OverflowError(f"{what} is {value}, which does not fit {parameter.dtype}")
        return np.array(value, dtype)
    is_huge = type(value) is int and not -(2**63) <= value < 2**64
    source = np.asarray(float(value) if is_huge else value)
    order = _ORDERS.get(source.dtype.kind)
    if source.ndim or order is None or order > parameter.dtype.order:
        raise TypeError(f"{what} must be a scalar that converts to {parameter.dtype}, not {_describe(value)}")
    with np.errstate(all="ignore"):
        return source.astype(dtype)


def _array(parameter: Parameter, value: Any, what: str) -> np.ndarray:
    """Check an array argument and return it. It is never converted, since the function may store to it."""
    shape = parameter.shape or ()
    if not isinstance(value, np.ndarray) or value.dtype != parameter.dtype.numpy_name:
        raise TypeError(f"{what} must be a NumPy array of {parameter.dtype.numpy_name}, not {_describe(value)}")
    if value.ndim != len(shape):
        raise ValueError(f"{what} must have rank {len(shape)}, not {value.ndim}")
    if any(wanted not in (None, extent) for wanted, extent in zip(shape, value.shape, strict=True)):
        raise ValueError(f"{what} must have shape {shape}, not {value.shape}")
    if parameter.is_stored_to and not value.flags.writeable:
        raise ValueError(f"{what} is read-only, and the function stores to it")
    return value


def _describe(value: Any) -> str:
    return f"an array of {value.dtype}" if isinstance(value, np.ndarray) else type(value).__name__
