"""Has `__array_ufunc__` see our wrapper, and not the ufunc inside it.

Only the wrapper can raise what went wrong on the device. A lazy array, such as Dask's, keeps the ufunc that it is given
and calls it later, and from the bare ufunc it would get an unwritten output and no error.
"""

from collections.abc import Callable
from functools import cache
from typing import Any

import numpy as np

Arguments = tuple[tuple[Any, ...], dict[str, Any]]


class _StandIn:
    """Takes the place of an operand that overrides ufuncs, so that NumPy still does the dispatching."""

    def __init__(self, operand: Any, wrapper: object) -> None:
        self.operand = operand
        self._wrapper = wrapper

    def __array_ufunc__(self, _ufunc: np.ufunc, method: str, *args: Any, **kwargs: Any) -> Any:
        args, kwargs = _map(lambda value: value.operand if isinstance(value, _StandIn) else value, args, kwargs)
        return self.operand.__array_ufunc__(self._wrapper, method, *args, **kwargs)


def with_stand_ins(wrapper: object, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Arguments:
    """The arguments of a ufunc's call, changed so that each override among them is given `wrapper`."""
    return _map(
        lambda value: _stand_in(type(value))(value, wrapper) if _overrides(type(value)) else value, args, kwargs
    )


def _overrides(type_: type) -> bool:
    return getattr(type_, "__array_ufunc__", None) not in (None, np.ndarray.__array_ufunc__)


@cache
def _stand_in(type_: type) -> type:
    """A stand-in class for an operand's, with the same inheritance, since NumPy asks subclasses first."""
    return type(type_.__name__, tuple(map(_stand_in, filter(_overrides, type_.__bases__))) or (_StandIn,), {})


def _map(change: Callable[[Any], Any], args: tuple[Any, ...], kwargs: dict[str, Any]) -> Arguments:
    def each(name: str, value: Any) -> Any:
        return tuple(map(change, value)) if name == "out" and type(value) is tuple else change(value)

    operands = {name: each(name, value) for name, value in kwargs.items() if name in ("out", "where")}
    return tuple(map(change, args)), kwargs | operands
