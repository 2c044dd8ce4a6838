"""One call's arguments as plain data, which can cross to another process and be made again any number of times."""

from __future__ import annotations

import pickle
import pkgutil
import sys
from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from .memory import Block, View, spans_of, take
from .subjects import is_script
from .unjit import TypedDict, TypedList

LARGEST_BYTES = 4 << 30
DEEPEST = 32
_ATOMS = (type(None), bool, int, float, complex, str, bytes, slice, range, type(Ellipsis))


class Unrecordable(ValueError):
    """The arguments cannot be kept. The message says why."""


@dataclass(frozen=True, slots=True)
class Built:
    """An object that is made only in a worker: the one called `name`, as "module:attribute", called with `parts`.

    With no `parts` it is that object itself, such as a function that is passed as an argument.
    """

    name: str
    parts: tuple[Any, ...] | None = None


@dataclass(frozen=True, slots=True)
class Pickled:
    """Any other object. Only a worker unpickles it, since that may import a user's code."""

    type_name: str
    data: bytes


def replace_leaves(value: Any, change: Callable[[Any], Any]) -> Any:
    """Rebuilds tuples, lists, dicts and the parts of a Built, with `change(leaf)` in the place of all else."""
    if type(value) in (tuple, list):
        return type(value)([replace_leaves(item, change) for item in value])
    if type(value) is dict:
        return {key: replace_leaves(item, change) for key, item in value.items()}
    if isinstance(value, Built) and value.parts is not None:
        return Built(value.name, replace_leaves(value.parts, change))
    return change(value)


def leaves_of(value: Any) -> Iterator[Any]:
    """Yields what `replace_leaves` would change, in the same order."""
    if type(value) in (tuple, list, dict):
        for item in value.values() if type(value) is dict else value:
            yield from leaves_of(item)
    elif isinstance(value, Built) and value.parts is not None:
        yield from leaves_of(value.parts)
    else:
        yield value


@dataclass(frozen=True, slots=True)
class Call:
    """The arguments, in the order of the parameters, with a View for each array. Views of one block may overlap."""

    arguments: tuple[Any, ...]
    blocks: tuple[Block, ...] = ()

    @staticmethod
    def of(arguments: Sequence[Any], folder: Path | None = None, largest: int = LARGEST_BYTES) -> Call:
        """Copies live arguments, or changed `values()`, with their layouts and aliasing. Raises Unrecordable.

        Large arrays go in files in `folder`, if it is given. The call is then of use only while those exist.
        """
        plain = tuple(_plain(argument, DEEPEST) for argument in arguments)
        arrays = list({id(leaf): leaf for leaf in leaves_of(plain) if isinstance(leaf, np.ndarray)}.values())
        if (size := sum(high - low for low, high in spans_of(arrays)[0])) > largest:
            raise Unrecordable(f"the arrays span {size:,} bytes, and the limit is {largest:,}")
        blocks, views = take(arrays, folder)
        by_id = {id(array): view for array, view in zip(arrays, views, strict=True)}
        return Call(replace_leaves(plain, lambda leaf: by_id.get(id(leaf), leaf)), tuple(blocks))

    @property
    def size(self) -> int:
        """The bytes that its arrays span."""
        return sum(block.size for block in self.blocks)

    @property
    def views(self) -> list[View]:
        return list(dict.fromkeys(leaf for leaf in leaves_of(self.arguments) if isinstance(leaf, View)))

    def discard(self) -> None:
        """Deletes the files of its large blocks."""
        for block in self.blocks:
            if isinstance(block.data, Path):
                block.data.unlink(missing_ok=True)

    def mapped(self) -> list[memoryview]:
        """Returns a private copy of each block, between its guards."""
        return [block.mapped(number) for number, block in enumerate(self.blocks)]

    def values(self, memories: Sequence[memoryview] | None = None) -> tuple[Any, ...]:
        """Returns the arguments with real arrays, in fresh memory. It runs no user's code: Built and Pickled stay."""
        memories = self.mapped() if memories is None else memories
        arrays = {view: view.array(memories) for view in self.views}
        return replace_leaves(self.arguments, lambda leaf: arrays[leaf] if isinstance(leaf, View) else leaf)


def signature_of(value: Any, with_shapes: bool = False) -> Hashable:
    """Returns what a compiler specialises on in live arguments. Some do so on shapes and Python's integers too."""
    if isinstance(value, np.ndarray):
        flags = value.flags
        layout = "C" if flags.c_contiguous else "F" if flags.f_contiguous else tuple(np.sign(value.strides))
        return value.dtype, value.shape if with_shapes else value.ndim, layout, flags.writeable
    if isinstance(value, tuple | list):
        items = value if isinstance(value, tuple) else value[:1]
        return type(value), *(signature_of(each, with_shapes) for each in items)
    return value if with_shapes and type(value) is int else type(value)


def built(value: Any) -> Any:
    """Makes the objects that each Built and Pickled in `value` stands for. Only a worker may call this."""
    if type(value) in (tuple, list):
        return type(value)([built(item) for item in value])
    if type(value) is dict:
        return {key: built(item) for key, item in value.items()}
    if isinstance(value, Built):
        maker = pkgutil.resolve_name(value.name)
        return maker if value.parts is None else maker(*built(value.parts))
    if isinstance(value, Pickled):
        return pickle.loads(value.data)
    return set(value) if type(value) is set else value


def _plain(value: Any, depth: int) -> Any:
    if not depth:
        raise Unrecordable(f"the arguments are nested more than {DEEPEST} deep")
    kind = type(value)
    if kind in _ATOMS or isinstance(value, Built | Pickled | np.dtype | np.number | np.bool | np.datetime64):
        return value
    if kind in (np.ndarray, np.memmap) and not value.dtype.hasobject:
        return value
    if kind in (tuple, list):
        return kind([_plain(item, depth - 1) for item in value])
    if kind is dict and all(map(_is_atomic, value)):
        return {key: _plain(item, depth - 1) for key, item in value.items()}
    if kind in (set, frozenset) and all(map(_is_atomic, value)):
        return kind(value)
    if kind in (TypedList, TypedDict) or (
        kind.__module__.startswith("numba.typed.") and kind.__name__ in ("List", "Dict")
    ):
        return _typed_container(value, depth - 1)
    if isinstance(value, tuple) and hasattr(kind, "_fields") and (name := name_of(kind)):
        return Built(name, _plain(tuple(value), depth))
    if callable(value) and (name := name_of(value)):
        return Built(name)
    try:
        return Pickled(kind.__qualname__, pickle.dumps(value))
    except Exception as error:
        raise Unrecordable(f"an argument of the type {kind.__qualname__} cannot be pickled: {error}") from None


def _is_atomic(key: Any) -> bool:
    return all(type(leaf) in _ATOMS or isinstance(leaf, np.generic) for leaf in leaves_of(key))


def name_of(value: Any) -> str | None:
    """Returns the name by which another process can import a function or a class, if it has one."""
    module, name = getattr(value, "__module__", None), getattr(value, "__name__", "")
    is_there = module and not is_script(module) and getattr(sys.modules.get(module), name, None) is value
    return f"{module}:{name}" if is_there else None


def _typed_container(value: Any, depth: int) -> Built:
    """Returns Numba's typed List or Dict as a call that makes one of the same types."""
    own = value if type(value) in (TypedList, TypedDict) else value._numba_type_ if value._typed else None
    is_dict = isinstance(value, Mapping)
    name, maker, fields = (
        ("Dict", "empty", ("key_type", "value_type")) if is_dict else ("List", "empty_list", ("item_type",))
    )
    declared = [getattr(own, field, None) for field in fields]
    if not len(value):
        return (
            Built(f"numba.typed:{name}.{maker}", _plain(tuple(declared), depth))
            if all(declared)
            else Built(f"numba.typed:{name}", ())
        )
    if is_dict:
        items = [(_as_declared(key, declared[0]), _as_declared(item, declared[1])) for key, item in value.items()]
    else:
        items = [_as_declared(item, declared[0]) for item in value]
    return Built(f"numba.typed:{name}", _plain((items,), depth))


def _as_declared(item: Any, numba_type: Any) -> Any:
    # Numba hands out its numbers as Python's, which would make a container of 64-bit ones.
    if type(item) not in (int, float, complex) or (name := str(numba_type)) not in np.sctypeDict:
        return item
    number = np.dtype(name).type(item)
    return number.item() if name in ("int64", "float64", "complex128") else number
