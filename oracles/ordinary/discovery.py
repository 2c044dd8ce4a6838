"""Finds a module's functions, and reads the arguments that a user gives for them. Only a worker may call this."""

from __future__ import annotations

import inspect
import zipfile
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from .calls import LARGEST_BYTES, Call, Unrecordable
from .descriptions import python_of, reached_from
from .exports import exported_signatures
from .specs import Signature, declared_signatures
from .subjects import Source, Subject, function_of, import_source
from .unjit import GUVECTORIZE, VECTORIZE, Unjitted

MOST_GIVEN = 1000


class Misfit(ValueError):
    """The arguments are not ones that the function takes."""


@dataclass(frozen=True, slots=True)
class Found:
    """A function of a module. It is `jitted` or `exported` if it is marked for Numba or for Pythran.

    `calls` are the module's other functions that it may reach. It `needs_arguments` unless it can be called with none,
    and `has_signature` if something tells their types.
    """

    name: str
    parameters: tuple[str, ...]
    jitted: bool
    exported: bool
    needs_arguments: bool
    has_signature: bool
    calls: frozenset[str]


def functions_in(source: Source) -> list[Found]:
    """Returns the functions that a module defines itself, private ones too, and the jitted ones of its classes."""
    module, exported = import_source(source), exported_signatures(source)
    members = dict(vars(module))
    for name, value in vars(module).items():
        if inspect.isclass(value) and value.__module__ == module.__name__:
            static = {key: item.__func__ for key, item in vars(value).items() if isinstance(item, staticmethod)}
            members |= {f"{name}.{key}": item for key, item in static.items() if isinstance(item, Unjitted)}
    own: dict[int, tuple[str, Any]] = {}
    for name, value in members.items():
        if inspect.isfunction(python := python_of(value)) and python.__module__ == module.__name__:
            own.setdefault(id(value), (name, value))
    return [
        Found(
            name,
            tuple(inspect.signature(python_of(value)).parameters),
            isinstance(value, Unjitted),
            name in exported,
            not _binds(inspect.signature(python_of(value))),
            bool(exported.get(name) or declared_signatures(value)),
            frozenset(own[id(other)][0] for other in reached_from(value)[1:] if id(other) in own),
        )
        for name, value in own.values()
    ]


def signatures_of(subject: Subject) -> list[Signature]:
    return exported_signatures(subject.source).get(subject.name) or declared_signatures(function_of(subject))


def returned_calls(returned: Any, subject: Subject, folder: Path) -> list[Call]:
    """Returns the calls in what a user's function `returned`: a tuple or dict of arguments, or a list of those."""
    items = returned if isinstance(returned, list | Iterator) else [returned]
    calls: list[Call] = []
    for item in items:
        if not isinstance(item, tuple | Mapping):
            raise Unrecordable(
                f"it gave a {type(item).__name__}, not a tuple of arguments, such as `(a,)`, or a list of them"
            )
        if len(calls) == MOST_GIVEN:
            raise Unrecordable(f"it gives more than the limit of {MOST_GIVEN} calls")
        calls.append(
            Call.of(in_order(function_of(subject), *((item, {}) if isinstance(item, tuple) else ((), item))), folder)
        )
    if not calls:
        raise Unrecordable("it gave no arguments")
    return calls


def saved_call(path: Path, subject: Subject, folder: Path) -> Call:
    """Returns the call in an `.npz` file, whose arrays are matched by name, or else by position."""
    with zipfile.ZipFile(path) as archive:
        # The slack is for the headers.
        if (size := sum(member.file_size for member in archive.infolist())) > LARGEST_BYTES + (1 << 16):
            raise Unrecordable(f"it holds {size:,} bytes, and the limit is {LARGEST_BYTES:,}")
    function = function_of(subject)
    signature = inspect.signature(python_of(function))
    with np.load(path, allow_pickle=False) as saved:
        named = [name for name in saved.files if name in signature.parameters]
        unnamed = [name for name in saved.files if name not in named]
        if named and _binds(signature, **dict.fromkeys(named)):
            return Call.of(in_order(function, (), {name: _unboxed(saved[name]) for name in named}), folder)
        if all(name.startswith("arr_") for name in unnamed):
            first, rest = unnamed, named
        elif any(dict(zip(signature.parameters, saved.files, strict=False)).get(name) != name for name in named):
            raise Misfit(f"it has {', '.join(saved.files)}, and the parameters are {', '.join(signature.parameters)}")
        else:
            first, rest = saved.files, []
        values = tuple(_unboxed(saved[name]) for name in first)
        return Call.of(in_order(function, values, {name: _unboxed(saved[name]) for name in rest}), folder)


def in_order(function: Any, arguments: tuple[Any, ...], keywords: Mapping[str, Any]) -> tuple[Any, ...]:
    """Returns the arguments in the order of the parameters, with a default for each one skipped. Raises Misfit."""
    signature = inspect.signature(python_of(function))
    decorator = getattr(function, "decorator", "")
    names = list(signature.parameters)
    # A ufunc's outputs may be given or not.
    if decorator == VECTORIZE and not keywords and len(arguments) == len(names) + 1:
        return arguments
    by_keyword = [name for name, item in signature.parameters.items() if item.kind is item.KEYWORD_ONLY]
    has_star = any(item.kind is item.VAR_POSITIONAL for item in signature.parameters.values())
    if by_keyword and not has_star:
        first = names.index(by_keyword[0])
        if len(arguments) <= first + len(by_keyword):
            arguments, keywords = (
                arguments[:first],
                {**dict(zip(by_keyword, arguments[first:], strict=False)), **keywords},
            )
    try:
        bound = (signature.bind_partial if decorator == GUVECTORIZE else signature.bind)(*arguments, **keywords)
    except TypeError as error:
        raise Misfit(f"{error}; the parameters are ({', '.join(names)})") from None
    if not bound.kwargs:
        return bound.args
    if has_star or set(bound.kwargs) - set(names):
        raise Misfit("keywords that go to `**` or follow `*args` cannot be given")
    last = max(map(names.index, bound.arguments))
    bound.apply_defaults()
    return tuple(bound.arguments.values())[: last + 1]


def _binds(signature: inspect.Signature, **keywords: Any) -> bool:
    try:
        signature.bind(**keywords)
    except TypeError:
        return False
    return True


def _unboxed(array: np.ndarray) -> Any:
    """Returns a saved scalar as the Python number or string that it most likely was."""
    if array.ndim:
        return array
    return (
        array.item()
        if array.dtype.name in ("int64", "float64", "complex128") or array.dtype.kind in "bSU"
        else array[()]
    )
