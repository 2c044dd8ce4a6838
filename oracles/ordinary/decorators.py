"""Writes the decorator that made one of Numba's functions, from the live object. It never imports Numba."""

from __future__ import annotations

import ast
import sys
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

from .unjit import GUVECTORIZE, JIT, VECTORIZE, Unjitted

# `cache` changes no result, and the others are what `njit` does anyway.
_DEFAULTS = {"cache": True, "nopython": True, "target": "cpu", "boundscheck": None, "identity": None}


@dataclass(frozen=True, slots=True)
class Jitted:
    """A Python function and how it was decorated. A signature is its parameters' types, and its result's or None."""

    python: Any
    decorator: str
    signatures: Sequence[tuple[Sequence[Any], Any]]
    options: dict[str, Any]
    layout: str = ""


def jitted(value: Any) -> Jitted | None:
    """Takes apart a dispatcher, a ufunc of Numba's, a parallel one's builder or an Unjitted, or returns None."""
    if isinstance(value, Unjitted):
        return Jitted(value.py_func, value.decorator, value.declared, value.targetoptions, value.layout)
    kind = type(value).__name__ if type(value).__module__.startswith("numba.") else ""
    if kind == "CPUDispatcher":
        declared = [] if value._can_compile else [(each.args, each.return_type) for each in value.nopython_signatures]
        # Compiling adds a name such as "x.1" for each assignment.
        typed = {name: each for name, each in value.locals.items() if name.isidentifier()}
        return Jitted(value.py_func, JIT, declared, value.targetoptions | {"locals": typed})
    if kind == "DUFunc":
        inner = value._dispatcher
        declared = [(each.signature.args, each.signature.return_type) for each in inner.overloads.values()]
        return Jitted(inner.py_func, VECTORIZE, declared if value._frozen else [], dict(inner.targetoptions))
    if kind == "ParallelUFuncBuilder":
        declared = [(each.args, each.return_type) for each in value._sigs]
        return Jitted(value.py_func, VECTORIZE, declared, value.nb_func.targetoptions | {"target": "parallel"})
    if kind == "ParallelGUFuncBuilder":
        options = value.targetoptions | {"target": "parallel", "writable_args": value.writable_args}
        return Jitted(value.py_func, GUVECTORIZE, [(each.args, None) for each in value._sigs], options, value.signature)
    if kind == "GUFunc":
        builder = value.gufunc_builder
        declared = [] if value.is_dynamic else [(each.args, None) for each in builder._sigs]
        options = builder.targetoptions | {"writable_args": builder.writable_args}
        return Jitted(builder.py_func, GUVECTORIZE, declared, options, builder.signature)
    return None


def overloads() -> list[tuple[Any, Any, dict[str, Any]]]:
    """Returns each function that an `@overload` from outside Numba is for, the function under that, and its options."""
    registered = getattr(
        getattr(sys.modules.get("numba.core.typing.templates"), "builtin_registry", None), "globals", ()
    )
    return [
        (
            function,
            chooser,
            {"jit_options": each._jit_options, "strict": each._strict, "prefer_literal": each.prefer_literal},
        )
        for function, kind in registered
        for each in getattr(kind, "templates", ())
        if (chooser := getattr(each, "_overload_func", None)) and not (chooser.__module__ or "").startswith("numba.")
    ]


def decorator_source(function: Jitted, written: Sequence[ast.expr], expression: Callable[[Any], str]) -> str:
    """Returns a decorator that needs `numba`. `written` are those in the source, and `expression` writes an option."""
    # A dispatcher does not remember whether the type of its result was declared or inferred.
    has_results = not any(map(_declares_only_parameters, written))
    texts = [_signature(given, result if has_results else None) for given, result in function.signatures]
    arguments = [repr(texts[0] if function.decorator == JIT and len(texts) == 1 else texts)] if texts else []
    arguments += [repr(function.layout)] if function.layout else []
    for name, value in function.options.items():
        is_default = _DEFAULTS.get(name, ...) == value or name in ("cache", "nopython") or value in ({}, ())
        if not is_default:
            arguments.append(f"{name}={expression(value)}")
    name = function.decorator
    if name == JIT and not function.options.get("forceobj"):
        name = "njit"
    return f"numba.{name}({', '.join(arguments)})" if arguments else f"numba.{name}"


def type_source(kind: Any) -> str:
    """Returns one of Numba's types as an expression in the names of `numba.types`."""
    if type(kind).__name__ == "Array" and kind.mutable and kind.aligned and kind.ndim:
        axes = [":"] * kind.ndim
        if kind.layout in "CF":
            axes[-1 if kind.layout == "C" else 0] = "::1"
        return f"{type_source(kind.dtype)}[{', '.join(axes)}]"
    if type(kind).__name__ == "Tuple":
        return f"Tuple(({''.join(f'{type_source(each)}, ' for each in kind.types)}))"
    return {"bool": "boolean", "none": "void"}.get(repr(kind), repr(kind))


def _signature(parameters: Sequence[Any], result: Any) -> str:
    listed = ", ".join(map(type_source, parameters))
    return f"({listed}{',' * (len(parameters) == 1)})" if result is None else f"{type_source(result)}({listed})"


def _declares_only_parameters(decorator: ast.expr) -> bool:
    match decorator:
        case ast.Call(args=[ast.List([first, *_]), *_]) | ast.Call(args=[first, *_]):
            is_text = isinstance(first, ast.Constant) and str(first.value).lstrip().startswith("(")
            return is_text or (isinstance(first, ast.Tuple) and "jit" in ast.unparse(decorator.func))
    return False
