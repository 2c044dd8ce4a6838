"""What a function says of its arguments, in a Numba signature or in annotations, as plain data."""

from __future__ import annotations

import collections.abc
import inspect
import itertools
import types
import typing
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from .descriptions import python_of
from .ufuncs import core_dimensions
from .unjit import JIT, Unjitted

MOST_SIGNATURES = 16


@dataclass(frozen=True, slots=True)
class Scalar:
    """A number of a Python type or a NumPy one, or a `str`."""

    type: type


@dataclass(frozen=True, slots=True)
class Array:
    """An extent in `shape` is a number, a name that equal extents share, or "". With no shape, any rank may do."""

    dtype: np.dtype
    shape: tuple[int | str, ...] | None = None
    fortran: bool = False


@dataclass(frozen=True, slots=True)
class Container:
    """A tuple of exactly `parts`; a list or a set of `parts[0]`; or a dict. A `typed` one is Numba's."""

    type: type
    parts: tuple[Spec, ...]
    typed: bool = False


@dataclass(frozen=True, slots=True)
class Choice:
    options: tuple[Spec, ...]


@dataclass(frozen=True, slots=True)
class Constant:
    value: Any


Spec = Scalar | Array | Container | Choice | Constant
Signature = tuple[Spec, ...]


class UnknownType(Exception):
    """No value can be made for a type."""


def alternatives(signature: Signature) -> list[Signature]:
    """Returns the first few signatures with each parameter's Choice made."""
    options = (spec.options if isinstance(spec, Choice) else (spec,) for spec in signature)
    return list(itertools.islice(itertools.product(*options), MOST_SIGNATURES))


def declared_signatures(function: Any) -> list[Signature]:
    """Returns a function's Numba signatures, or else the one that its annotations and defaults make, if they do."""
    signatures = []
    for parameters, _ in function.declared if isinstance(function, Unjitted) else ():
        try:
            specs = tuple(map(_of_numba, parameters))
            signatures.append(specs if function.decorator == JIT else _as_operands(specs, function.layout))
        except UnknownType:
            continue
    if signatures:
        return signatures
    try:
        specs = _annotated(python_of(function))
    except UnknownType:
        return []
    is_ufunc = isinstance(function, Unjitted) and function.decorator != JIT
    return alternatives(_as_operands(specs, function.layout, with_outputs=True) if is_ufunc else specs)


def _as_operands(specs: Signature, layout: str, with_outputs: bool = False) -> Signature:
    """Returns the arrays that a ufunc takes, from the types of its body's parameters."""
    inputs, outputs = core_dimensions(layout) if layout else ([[]] * len(specs), [])
    # NumPy cannot allocate an output that has a dimension of its own.
    is_sized = {name for core in outputs for name in core} <= {name for core in inputs for name in core}
    cores = inputs + outputs * (with_outputs or not is_sized)
    if not all(isinstance(spec, Array | Scalar) for spec in specs):
        raise UnknownType
    dtypes = (spec.dtype if isinstance(spec, Array) else np.dtype(getattr(spec, "type", float)) for spec in specs)
    return tuple(Array(dtype, ("outer loop", *core)) for dtype, core in zip(dtypes, cores, strict=False))


def _annotated(function: Any) -> Signature:
    specs: list[Spec] = []
    for parameter in inspect.signature(function).parameters.values():
        if parameter.kind in (parameter.VAR_POSITIONAL, parameter.VAR_KEYWORD):
            continue
        try:
            specs.append(_of_annotation(_evaluated(parameter.annotation, function)))
        except UnknownType:
            if parameter.default is parameter.empty:
                raise
            specs.append(Constant(parameter.default))
    return tuple(specs)


def _evaluated(annotation: Any, function: Any) -> Any:
    try:
        holder = types.SimpleNamespace(__annotations__={"it": annotation})
        return typing.get_type_hints(holder, getattr(function, "__globals__", {}))["it"]
    except Exception:
        raise UnknownType from None


def _of_annotation(hint: Any) -> Spec:
    hint = getattr(hint, "__value__", hint) if not typing.get_args(hint) else hint
    origin, parts = typing.get_origin(hint) or hint, typing.get_args(hint)
    if type(hint).__module__.startswith("numba."):
        return _of_numba(hint)
    if hint is type(None):
        return Constant(None)
    if origin is np.ndarray or getattr(origin, "__name__", "") == "NDArray":
        return _array_of(parts)
    if origin in (typing.Union, types.UnionType):
        return Choice(tuple(map(_of_annotation, parts)))
    if origin is typing.Literal:
        return Choice(tuple(map(Constant, parts)))
    if origin is tuple and parts:
        return Container(tuple, tuple(map(_of_annotation, [parts[0]] * 3 if parts[-1] is ... else parts)))
    if origin in (list, set, dict, collections.abc.Sequence) and parts:
        return Container(list if origin is collections.abc.Sequence else origin, tuple(map(_of_annotation, parts)))
    return Scalar(_number_type(hint))


_ABSTRACT = {
    **dict.fromkeys((np.floating, np.inexact, np.number, np.generic, typing.Any), np.float64),
    **dict.fromkeys((np.integer, np.signedinteger), np.int64),
    np.unsignedinteger: np.uint64,
    np.complexfloating: np.complex128,
}


def _number_type(hint: Any) -> type:
    hint = typing.get_origin(hint) or hint
    if not isinstance(hint, type) or hint is typing.Any:
        raise UnknownType
    if hint in (bool, int, float, complex, str) or hint in _ABSTRACT or issubclass(hint, np.number | np.bool):
        return _ABSTRACT.get(hint, hint)
    raise UnknownType


def _array_of(parts: tuple[Any, ...]) -> Array:
    """Returns the spec of `np.ndarray[SHAPE, np.dtype[TYPE]]`, `NDArray[TYPE]`, or either one bare."""
    element = parts[-1] if parts else typing.Any
    element = next(iter(typing.get_args(element)), typing.Any) if typing.get_origin(element) is np.dtype else element
    is_open = element is typing.Any or isinstance(element, typing.TypeVar)
    array = Array(np.dtype(np.float64 if is_open else _number_type(element)))
    extents = typing.get_args(parts[0]) if len(parts) == 2 and typing.get_origin(parts[0]) is tuple else (...,)
    if ... in extents:
        return array
    return replace(array, shape=tuple(next(iter(typing.get_args(extent)), "") for extent in extents))


def _of_numba(kind: Any) -> Spec:
    from numba.core import types as nb
    from numba.np.numpy_support import as_dtype

    match kind:
        case nb.Array() if isinstance(kind.dtype, nb.Number | nb.Boolean):
            return Array(as_dtype(kind.dtype), ("",) * kind.ndim, kind.layout == "F")
        case nb.Number() | nb.Boolean():
            plain = {"int64": int, "float64": float, "complex128": complex, "bool": bool}
            return Scalar(plain.get(kind.name, as_dtype(kind).type))
        case nb.UnicodeType():
            return Scalar(str)
        case nb.NoneType():
            return Constant(None)
        case nb.Omitted():
            return Constant(kind.value)
        case nb.Optional():
            return Choice((_of_numba(kind.type), Constant(None)))
        case nb.Tuple() | nb.UniTuple():
            return Container(tuple, tuple(map(_of_numba, kind.types)))
        case nb.List() | nb.ListType():
            return Container(list, (_of_numba(kind.dtype),), isinstance(kind, nb.ListType))
        case nb.DictType():
            return Container(dict, (_of_numba(kind.key_type), _of_numba(kind.value_type)), typed=True)
    raise UnknownType
