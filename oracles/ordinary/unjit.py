"""Makes Numba's decorators give Python, so that in the oracle's process nothing is compiled.

A signature or `locals=` is the user's own request for conversions, so those are made. Nothing else is changed.
"""

from __future__ import annotations

import ast
import functools
import inspect
import itertools
import os
import sys
import textwrap
import types
from collections.abc import Callable, Mapping, MutableMapping, Sequence
from typing import Any

import numpy as np

from .hooks import when_imported
from .ufuncs import run_gufunc, run_ufunc
from .variables import changing

JIT, VECTORIZE, GUVECTORIZE = "jit", "vectorize", "guvectorize"


class NoPython(Exception):
    """The function uses something that has a meaning only when it is compiled."""


class Unjitted:
    """What a decorator gives in the oracle's process. `declared` are its signatures, as Numba's objects."""

    def __init__(
        self,
        py_func: Callable[..., Any],
        decorator: str,
        declared: Sequence[Any],
        options: Mapping[str, Any],
        layout: str = "",
    ) -> None:
        functools.update_wrapper(self, py_func)
        self.py_func, self.decorator, self.targetoptions, self.layout = py_func, decorator, dict(options), layout
        self.declared = [_parsed(signature) for signature in declared]
        self._chosen: dict[tuple[object, ...], Any] = {}

    def __get__(self, instance: object, _: type | None = None) -> Any:
        return self if instance is None else types.MethodType(self, instance)

    def __reduce__(self) -> str:
        return self.py_func.__qualname__

    def __call__(self, *arguments: Any, **keywords: Any) -> Any:
        if not self.targetoptions.get("locals"):
            return self._call(*arguments, **keywords)
        with changing(lambda frame: frame.f_code is self.py_func.__code__, self._convert_locals):
            return self._call(*arguments, **keywords)

    def _convert_locals(self, variables: MutableMapping[str, Any]) -> None:
        for name, declared in self.targetoptions["locals"].items():
            if name in variables:
                variables[name] = _converted(variables[name], declared)

    def _call(self, /, *arguments: Any, **keywords: Any) -> Any:
        if self.decorator == VECTORIZE:
            return run_ufunc(self.py_func, self.loops, arguments, **keywords)
        if self.decorator == GUVECTORIZE:
            return run_gufunc(self.py_func, self.layout, self.loops, arguments, **keywords)
        if not self.declared:
            return self.py_func(*arguments, **keywords)
        if keywords:
            bound = inspect.signature(self.py_func).bind(*arguments, **keywords)
            arguments, keywords = bound.args, bound.kwargs
        parameters, returned = self._signature_for(arguments)
        converted = [
            _converted(*pair)
            for pair in zip(arguments, itertools.chain(parameters, itertools.repeat(None)), strict=False)
        ]
        return _converted(self.py_func(*converted, **keywords), returned)

    @functools.cached_property
    def loops(self) -> list[tuple[list[tuple[np.dtype, bool]], np.dtype | None]]:
        """A ufunc's signatures: each parameter's dtype and whether it is an array, and the result's dtype."""
        from numba.np.numpy_support import as_dtype

        def parameter(kind: Any) -> tuple[np.dtype, bool]:
            return as_dtype(kind.dtype if hasattr(kind, "ndim") else kind), hasattr(kind, "ndim")

        has_result = self.decorator == VECTORIZE
        return [
            ([*map(parameter, given)], as_dtype(out) if has_result and out else None) for given, out in self.declared
        ]

    def _signature_for(self, arguments: Sequence[Any]) -> tuple[Sequence[Any], Any]:
        """Returns the declared signature that Numba would choose. If none fits, there is no conversion."""
        if len(self.declared) == 1:
            return self.declared[0]
        key = tuple((type(item), getattr(item, "dtype", None), getattr(item, "ndim", 0)) for item in arguments)
        if key not in self._chosen:
            import numba
            from numba.core.typing.context import Context
            from numba.core.typing.templates import signature

            cases = [signature(returned, *parameters) for parameters, returned in self.declared]
            try:
                best = Context().resolve_overload(self, cases, tuple(map(numba.typeof, arguments)), {})
            except ValueError:
                best = None
            self._chosen[key] = (best.args, best.return_type) if best else ((), None)
        return self._chosen[key]


def _parsed(signature: Any) -> tuple[Sequence[Any], Any]:
    from numba.core import sigutils

    return sigutils.normalize_signature(signature)


def _converted(value: Any, declared: Any) -> Any:
    """Converts a number to a declared type. One that the type holds stays the Python object that it was."""
    if type(value) is tuple and len(getattr(declared, "types", ())) == len(value):
        return tuple(map(_converted, value, declared.types))
    name = getattr(declared, "name", "")
    if name not in np.sctypeDict or not isinstance(value, int | float | complex | np.number | np.bool):
        return value
    wanted = np.dtype(name)
    if isinstance(value, np.generic):
        return value if value.dtype == wanted else value.astype(wanted)
    with np.errstate(all="ignore"):
        converted = np.array(value).astype(wanted)[()]
    return converted if wanted.name in ("float32", "complex64") else converted.item()


def stand_in(kind: str) -> Callable[..., Any]:
    """Returns a decorator that is called as Numba's of this kind is, and gives an Unjitted."""

    def decorate(*given: Any, **options: Any) -> Any:
        given = given or tuple(
            options.pop(key) for key in ("signature_or_function", "ftylist_or_function") if key in options
        )
        if given and inspect.isfunction(given[0]):
            return Unjitted(given[0], kind, (), options)
        layout = given[-1] if kind == GUVECTORIZE else ""
        declared = given[0] if len(given) > (kind == GUVECTORIZE) and given[0] is not None else []
        # To `jit`, a tuple of types is one signature.
        is_many = isinstance(declared, list) or (kind != JIT and isinstance(declared, tuple))
        return lambda function: Unjitted(function, kind, declared if is_many else [declared], options, layout)

    return decorate


def _stencil(*given: Any, **_: Any) -> Any:
    def refuse(*_: Any, **__: Any) -> None:
        raise NoPython("a stencil has no meaning in Python")

    return refuse if given and inspect.isfunction(given[0]) else lambda _: refuse


def _call_intrinsic(intrinsic: Any, *_: Any, **__: Any) -> None:
    raise NoPython(f"the intrinsic {intrinsic.__name__} has no meaning in Python")


def _overload(real: Callable[..., Any]) -> Callable[..., Any]:
    """Returns an `overload` that gives an empty function the body which Numba would compile for it."""

    def overload(function: Any, *given: Any, **options: Any) -> Any:
        def register(chooser: Callable[..., Any]) -> Any:
            if inspect.isfunction(function) and _is_empty(function):
                function.__globals__[function.__name__] = _by_types(
                    chooser, function.__globals__.get(function.__name__)
                )
            return real(function, *given, **options)(chooser)

        return register

    return lambda function, *given, **options: overload(getattr(function, "_empty", function), *given, **options)


def _by_types(chooser: Callable[..., Any], earlier: Any) -> Callable[..., Any]:
    def call(*arguments: Any, **keywords: Any) -> Any:
        from numba import typeof

        body = chooser(*map(typeof, arguments), **{name: typeof(value) for name, value in keywords.items()})
        if body is None and not hasattr(earlier, "_empty"):
            raise NoPython("no overload takes these arguments")
        return (body or earlier)(*arguments, **keywords)

    call._empty = getattr(earlier, "_empty", earlier)  # pyright: ignore[reportFunctionMemberAccess]
    return call


def _is_empty(function: Callable[..., Any]) -> bool:
    try:
        (definition,) = ast.parse(textwrap.dedent(inspect.getsource(function))).body
    except (OSError, SyntaxError, ValueError):
        return False

    def is_idle(node: ast.stmt) -> bool:
        value = getattr(node, "value", None)
        is_none = value is None or (isinstance(value, ast.Constant) and value.value is None)
        is_text = isinstance(node, ast.Expr) and isinstance(value, ast.Constant)
        return isinstance(node, ast.Pass | ast.Raise) or is_text or (isinstance(node, ast.Return) and is_none)

    return isinstance(definition, ast.FunctionDef) and all(map(is_idle, definition.body))


def _replace_decorators(numba: types.ModuleType) -> None:
    import numba.extending

    jit = stand_in(JIT)
    stand_ins = {
        numba.jit: jit,
        numba.njit: jit,
        numba.vectorize: stand_in(VECTORIZE),
        numba.guvectorize: stand_in(GUVECTORIZE),
        numba.stencil: _stencil,
    }
    homes = ("numba", "numba.core.decorators", "numba.np.ufunc", "numba.np.ufunc.decorators")
    for home in filter(None, map(sys.modules.get, homes)):
        vars(home).update(
            {key: stand_ins[real] for key, real in vars(home).items() if inspect.isfunction(real) and real in stand_ins}
        )
    numba.extending.overload = _overload(numba.extending.overload)
    sys.modules["numba.core.extending"]._Intrinsic.__call__ = _call_intrinsic


class TypedList(list):
    """Numba's typed List in the oracle's process. It keeps its type, so that it can be made again as an argument."""

    item_type: Any = None


class TypedDict(dict):
    key_type: Any = None
    value_type: Any = None


def _replace_containers(typed: types.ModuleType) -> None:
    def empty(container: Any, **declared: Any) -> Any:
        vars(container).update(declared)
        return container

    typed.List.__new__ = lambda _, *items, **__: TypedList(*items)
    typed.Dict.__new__ = lambda _, *items, **__: TypedDict(*items)
    typed.List.empty_list = lambda item_type, allocated=0: empty(TypedList(), item_type=item_type)
    typed.Dict.empty = lambda key_type, value_type, n_keys=0: empty(
        TypedDict(), key_type=key_type, value_type=value_type
    )


def install() -> None:
    """Has Numba, if it is ever imported in this process, compile nothing."""
    # This makes typed containers and jitclasses Python's own.
    os.environ["NUMBA_DISABLE_JIT"] = "1"
    when_imported("numba", _replace_decorators)
    when_imported("numba.typed", _replace_containers)
