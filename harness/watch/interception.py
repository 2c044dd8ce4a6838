"""Shows a Recorder each call from Python to one of Numba's functions, and leaves the functions the objects they were.

Calls from one compiled function to another do not come this way.
"""

from __future__ import annotations

import functools
import inspect
from collections.abc import Callable
from pathlib import Path
from typing import Any

from numba.core.dispatcher import OmittedArg
from numba.core.registry import CPUDispatcher
from numba.np.ufunc.dufunc import DUFunc
from numba.np.ufunc.gufunc import GUFunc
from numba.np.ufunc.parallel import ParallelGUFuncBuilder, ParallelUFuncBuilder
from numba.np.ufunc.ufuncbuilder import UFuncDispatcher

from .recorder import Recorder
from .recording import Recording
from .vectorcall import observe

# Functions whose samples are full are kept alive, up to this many.
_MOST_FULL = 4096


def start(folder: str) -> Callable[[], None]:
    """Records this process's calls in a folder. Returns what stops that."""
    recorder = Recorder(Recording(Path(folder)))
    undo: list[Callable[[], None]] = []

    def replace(owner: type, name: str, value: Any) -> None:
        own = vars(owner).get(name)
        undo.append(lambda: setattr(owner, name, own) if own else delattr(owner, name))
        setattr(owner, name, value)

    def wrap(owner: type, name: str, **hooks: Callable[..., None]) -> None:
        replace(owner, name, _wrapped(getattr(owner, name), **hooks))

    def before_compiling(function: Any, arguments: tuple[Any, ...], keywords: dict[str, Any]) -> None:
        recorder.will_compile(function, _unfolded(function, arguments), keywords)

    def after_building(builder: Any, ufunc: Any) -> None:
        undo.append(observe(ufunc, lambda *arguments, **keywords: recorder.called(builder, arguments, keywords)))

    for kind in (CPUDispatcher, DUFunc, GUFunc):
        replace(kind, "__call__", _Call(_Callees(kind.__call__, recorder).__getitem__))
    for kind in (CPUDispatcher, DUFunc):
        wrap(kind, "_compile_for_args", before=before_compiling)
    wrap(CPUDispatcher, "add_overload", after=lambda function, _: recorder.compiled(function))
    wrap(UFuncDispatcher, "compile", after=lambda function, _: recorder.compiled(function))
    for kind in (ParallelUFuncBuilder, ParallelGUFuncBuilder):
        wrap(kind, "build_ufunc", after=after_building)

    def stop() -> None:
        while undo:
            undo.pop()()

    return stop


class _Call(property):
    """A `__call__` that looks up what to call. Once a function's sample is full, no Python runs on the way to it."""

    def __call__(self, function: Any, /, *arguments: Any, **keywords: Any) -> Any:
        return self.__get__(function)(*arguments, **keywords)


class _Callees(dict):
    """Holds the real `__call__` of each function whose sample is full, and gives a watching one for the others."""

    def __init__(self, real: Any, recorder: Recorder) -> None:
        self._real, self._recorder = real, recorder

    def __missing__(self, function: Any) -> Callable[..., Any]:
        return functools.partial(self._watch, function)

    def _watch(self, function: Any, /, *arguments: Any, **keywords: Any) -> Any:
        real = self._real.__get__(function)
        if not self._recorder.called(function, arguments, keywords) and len(self) < _MOST_FULL:
            self[function] = real
        try:
            return real(*arguments, **keywords)
        except BaseException as error:
            _hide_frame(error)
            raise


def _wrapped(
    method: Callable[..., Any], before: Callable[..., None] | None = None, after: Callable[..., None] | None = None
) -> Callable[..., Any]:
    @functools.wraps(method)
    def wrapper(self: Any, /, *arguments: Any, **keywords: Any) -> Any:
        if before:
            before(self, arguments, keywords)
        try:
            result = method(self, *arguments, **keywords)
        except BaseException as error:
            _hide_frame(error)
            raise
        if after:
            after(self, result)
        return result

    return wrapper


def _hide_frame(error: BaseException) -> None:
    """Takes the frame that caught an error out of its traceback. A bare `raise` does not put it back."""
    error.__traceback__ = error.__traceback__ and error.__traceback__.tb_next


def _unfolded(function: Any, arguments: tuple[Any, ...]) -> tuple[Any, ...]:
    """Undoes a dispatcher's folding of arguments, which marks the defaults and packs `*args`."""
    values = list(arguments)
    if isinstance(function, CPUDispatcher) and function.py_func.__code__.co_flags & inspect.CO_VARARGS and values:
        values += values.pop()
    while values and isinstance(values[-1], OmittedArg):
        values.pop()
    return tuple(value.value if isinstance(value, OmittedArg) else value for value in values)
