"""Ordinary Python on Numba. A jitted function runs as its module defines it, and a plain one under `njit`."""

from __future__ import annotations

import functools
import inspect
import re
import traceback
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager
from typing import Any

from ....oracles.ordinary.decorators import jitted
from ....oracles.ordinary.descriptions import reached_from
from ....oracles.ordinary.effects import describe_error
from ....oracles.ordinary.subjects import Subject, function_of
from ....oracles.ordinary.unjit import JIT
from ..base import Unsupported

# Lines of a typing error that say where, or how Numba searched, and not what is wrong.
_NOISE = re.compile(r"Failed in |During: |File \"|There are \d+ candidate|- Of which|With argument|Overload (of|in) ")


def compile_function(subject: Subject, arguments: Sequence[Any], options: tuple[str, ...]) -> Callable[..., Any]:
    """Returns the function, compiled for these arguments. Each of `options`, such as "parallel", is turned on."""
    from numba.core.dispatcher import Dispatcher

    function = _jitted(subject, options)
    if not isinstance(function, Dispatcher):
        if (parts := jitted(function)) and not parts.signatures:
            return _ufunc_for(function, tuple(str(getattr(each, "dtype", type(each))) for each in arguments))
        return function
    if function._can_compile:  # pyright: ignore[reportAttributeAccessIssue]
        parameters = inspect.signature(function.py_func).parameters.values()
        if len(arguments) == len(parameters) and not any(item.kind is item.VAR_POSITIONAL for item in parameters):
            # So that compiling is not timed as running. Where defaults are left out, the call itself compiles.
            _compile_for(function, arguments)
    return function


@functools.lru_cache(maxsize=64)
def _ufunc_for(ufunc: Any, dtypes: tuple[str, ...]) -> Any:
    """Returns a copy of a ufunc with no signature. One casts to any loop that earlier calls made it compile, and a
    verdict must not depend on those."""
    return _decorated_again(ufunc, ())


def _compile_for(dispatcher: Any, arguments: Sequence[Any]) -> None:
    kinds = tuple(map(dispatcher.typeof_pyval, arguments))
    if (dispatcher, kinds) in _refusals:
        raise _refusals[dispatcher, kinds]
    try:
        if kinds not in dispatcher.overloads:
            dispatcher._compile_for_args(*arguments)
    except Exception as error:
        _refusals[dispatcher, kinds] = error
        raise


_refusals: dict[tuple[Any, ...], Exception] = {}


@functools.lru_cache(maxsize=64)
def _jitted(subject: Subject, options: tuple[str, ...]) -> Any:
    import numba
    from numba.extending import register_jitable

    function: Any = function_of(subject)
    if not inspect.isfunction(function):
        return _decorated_again(function, options) if options else function
    # Numba must be told of the plain functions that it calls.
    for helper in reached_from(function):
        if not hasattr(helper, "_is_jitable"):
            register_jitable(helper)._is_jitable = True
    asked: dict[str, Any] = dict.fromkeys(options, True)
    return numba.njit(**asked)(function)


def _decorated_again(function: Any, options: tuple[str, ...]) -> Any:
    """Returns a jitted function or a ufunc with its own signatures and options, and `options` too."""
    import numba
    from numba.core.typing.templates import signature

    parts = jitted(function)
    if parts is None:
        # Only `target="parallel"` makes a bare ufunc of NumPy's.
        if options == ("parallel",):
            return function
        raise Unsupported("a parallel ufunc keeps no source to compile with other options")
    declared = [signature(result, *given) if result else tuple(given) for given, result in parts.signatures]
    asked: dict[str, Any] = dict.fromkeys(options, True)
    if parts.decorator != JIT and asked.pop("parallel", False):
        if not declared:
            raise Unsupported("a ufunc can be parallel only if it has signatures")
        asked["target"] = "parallel"
    given = ([declared] if declared else []) + ([parts.layout] if parts.layout else [])
    return getattr(numba, parts.decorator)(*given, **parts.options | asked)(parts.python)


def noting_compiles(note: Callable[[bool], None]) -> AbstractContextManager[object]:
    """Notes Numba's passes. Object mode compiles its helpers and its loops only when it reaches them."""
    from numba.core import event

    class Passes(event.Listener):
        depth = 0

        def on_start(self, event: object) -> None:
            self.depth += 1
            note(True)

        def on_end(self, event: object) -> None:
            self.depth -= 1
            note(self.depth > 0)

    return event.install_listener("numba:run_pass", Passes())


def is_refusal(error: Exception) -> bool:
    """Whether an error from a call says that Numba cannot take the function or the arguments."""
    from numba.core import errors

    if isinstance(error, errors.NumbaError | errors.UnsupportedBytecodeError | NotImplementedError):
        return True
    # A ufunc with no signature compiles in the call, and its compiler may raise anything.
    if any(frame.f_code.co_name == "_acquire_compile_lock" for frame, _ in traceback.walk_tb(error.__traceback__)):
        return True
    unmatched = (
        "No matching definition",
        "not supported for the input types",
        "can't unbox",
        "cannot convert native",
        "cannot reflect",
        "Ambiguous overloading",
    )
    return isinstance(error, TypeError) and any(text in str(error) for text in unmatched)


def reason(error: Exception) -> str:
    """Returns the line of a refusal that says most."""
    lines = [line.strip() for line in re.sub(r"\x1b\[\d+m| at 0x[0-9a-f]+", "", str(error)).splitlines()]
    lines = [line for line in lines if line and not _NOISE.match(line)]
    if untyped := next((line for line in lines if "Cannot determine Numba type" in line), None):
        return untyped.removeprefix("- ")
    if len(lines) > 1 and lines[0].startswith("No implementation of function"):
        return f"no implementation of {lines[1].removeprefix('>>> ')}"
    return lines[0] if lines else describe_error(error)
