"""What the rest of the harness needs to know of a function, as plain data. It is read in the oracle's worker."""

from __future__ import annotations

import inspect
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from types import CodeType, ModuleType
from typing import Any

from .unjit import VECTORIZE, Unjitted

# With these options a user asks for floats to be computed in another order.
_REORDERING = ("fastmath", "parallel")


@dataclass(frozen=True, slots=True)
class Description:
    """`decorator` is "jit", "vectorize", "guvectorize", or "" for a plain function.

    `reordering` has "fastmath" or "parallel" if it, or a function that it reaches, asks for that. It is `typed` unless
    it is a ufunc with no signature, whose dtype Python does not decide. It `reads_data` if it names a global or a
    closure variable that is not code.
    """

    parameters: tuple[str, ...]
    decorator: str = ""
    reordering: frozenset[str] = frozenset()
    typed: bool = True
    reads_data: bool = False


def python_of(function: Any) -> Any:
    """Returns the Python function under a decorator of Numba's, or else what it was given."""
    return function.py_func if isinstance(function, Unjitted) else function


def describe(function: Any) -> Description:
    parameters = inspect.signature(python_of(function)).parameters.values()
    reached = reached_from(function)
    named = (value for each in reached for value in _named_by(python_of(each)))
    jitted = [each for each in reached if isinstance(each, Unjitted)]
    asked = {name for each in jitted for name in _REORDERING if each.targetoptions.get(name)}
    decorator = function.decorator if isinstance(function, Unjitted) else ""
    return Description(
        tuple(item.name for item in parameters if item.kind not in (item.VAR_POSITIONAL, item.VAR_KEYWORD)),
        decorator,
        frozenset(asked | {"parallel" for each in jitted if each.targetoptions.get("target") == "parallel"}),
        typed=decorator != VECTORIZE or bool(function.declared),
        reads_data=any(not callable(value) and not isinstance(value, ModuleType) for value in named),
    )


def reached_from(function: Any) -> list[Any]:
    """Returns a function, and all that it may call which are jitted or in its own package, however indirectly."""
    package = (python_of(function).__module__ or "").partition(".")[0]
    found = [function]
    for each in found:
        for value in _named_by(python_of(each)):
            is_own = inspect.isfunction(value) and (value.__module__ or "").partition(".")[0] == package
            if (is_own or isinstance(value, Unjitted)) and not any(value is known for known in found):
                found.append(value)
    return found


def _named_by(function: Callable[..., Any]) -> Iterator[Any]:
    if not inspect.isfunction(function):
        return
    names = set(names_in(function.__code__))
    values = [function.__globals__[name] for name in sorted(names) if name in function.__globals__]
    values += inspect.getclosurevars(function).nonlocals.values()
    for value in values:
        if isinstance(value, ModuleType):
            inner = (vars(value)[name] for name in sorted(names) if name in vars(value))
            values += [each for each in inner if not any(each is known for known in values)]
        yield value


def names_in(code: CodeType) -> Iterator[str]:
    yield from code.co_names
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from names_in(constant)
