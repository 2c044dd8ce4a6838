"""All that one call did: what it returned or raised, its arguments afterwards, and the bytes round them."""

from __future__ import annotations

import contextlib
import hashlib
import inspect
import itertools
import tempfile
import time
import warnings
from collections.abc import Callable, Iterator, Mapping, MutableSequence, Sequence, Set
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from .calls import DEEPEST, Call, built, replace_leaves
from .memory import LARGE_BYTES, View, first_change

RESULT = "result"
ARRAY, SCALAR, OPAQUE = "array", "scalar", "opaque"
_NUMBERS = (bool, int, float, complex, np.number, np.bool)
# A longer list of numbers is kept as one array.
_LONGEST_UNPACKED = 16
_YIELDS_COMPARED = 10_000


@dataclass(frozen=True, slots=True)
class Leaf:
    """One part of a value. Its `form` is ARRAY, SCALAR, OPAQUE for what cannot be compared, or else a description.

    A description, such as "list of 3" or "'text'", must be the same on both sides. Numbers are in `data`: an array, the
    file that a large one was saved in, or the view of an argument that was not changed.
    """

    form: str
    data: np.ndarray | Path | View | None = None


@dataclass(frozen=True, slots=True)
class Effect:
    """`leaves` are by path, such as "result[0]" or a parameter's name. There are none if the call `raised`.

    `stray` describes a write to a byte that is no element of a writable argument. `warnings` are NumPy's, such as
    "overflow encountered in scalar add".
    """

    leaves: Mapping[str, Leaf] = field(default_factory=dict)
    raised: str = ""
    stray: str = ""
    warnings: tuple[str, ...] = ()
    seconds: float = 0.0

    def arrays(self, call: Call) -> dict[str, np.ndarray]:
        """Returns the numbers of each leaf that has any. A scalar's array has no dimensions."""
        memories = call.mapped() if any(isinstance(leaf.data, View) for leaf in self.leaves.values()) else []
        return {path: _array(leaf.data, memories) for path, leaf in self.leaves.items() if leaf.data is not None}

    def digest(self, call: Call) -> str:
        """Returns a hash of its leaves, which is the same in every run."""
        arrays, hashed = self.arrays(call), hashlib.sha256()
        for path, leaf in self.leaves.items():
            hashed.update(f"{path} {leaf.form}".encode())
            if (array := arrays.get(path)) is not None:
                # Objects are addresses, and records and long doubles have padding.
                is_raw = array.dtype.kind not in "OV" and array.dtype.char not in "gG"
                hashed.update(
                    np.ascontiguousarray(array).reshape(-1).view(np.uint8).data
                    if is_raw
                    else repr(array.tolist()).encode()
                )
        return hashed.hexdigest()

    def discard(self) -> None:
        """Deletes the files of its large arrays."""
        for leaf in self.leaves.values():
            if isinstance(leaf.data, Path):
                leaf.data.unlink(missing_ok=True)


def _array(data: np.ndarray | Path | View, memories: Sequence[memoryview]) -> np.ndarray:
    if isinstance(data, View):
        return data.array(memories)
    return np.load(data, mmap_mode="r") if isinstance(data, Path) else data


def effect_of(function: Callable[..., Any], call: Call, names: Sequence[str], folder: Path | None = None) -> Effect:
    """Calls a function on fresh arguments. `names` are its parameters'. Large arrays are saved in `folder`."""
    memories = call.mapped()
    arguments = built(call.values(memories))
    started = time.process_time()
    with warnings.catch_warnings(record=True) as warned:
        warnings.simplefilter("ignore")
        warnings.simplefilter("default", RuntimeWarning)
        try:
            result = function(*arguments)
            if isinstance(result, Iterator):
                result = yielded(result)
        except (Exception, SystemExit) as error:
            return Effect(raised=describe_error(error), seconds=time.process_time() - started)
    seconds = time.process_time() - started
    pristine = call.mapped()
    changed = {
        number for number, pair in enumerate(zip(pristine, memories, strict=True)) if first_change(*pair) is not None
    }
    unchanged = {_identity(view.array(memories)): view for view in call.views if view.block not in changed}

    def keep(array: np.ndarray) -> np.ndarray | Path | View:
        if view := unchanged.get(_identity(array)):
            return view
        if folder is None or array.nbytes < LARGE_BYTES or array.dtype.hasobject:
            return array.copy()
        with tempfile.NamedTemporaryFile(dir=folder, suffix=".npy", delete=False) as file:
            np.save(file.file, array)
        return Path(file.name)

    labels = itertools.chain(names, (f"argument {number}" for number in itertools.count(len(names) + 1)))
    leaves = dict(_leaves(RESULT, result, keep, DEEPEST))
    for label, argument in zip(labels, arguments, strict=False):
        # An argument that cannot change would only swell the count of what was compared.
        if not isinstance(argument, _NUMBERS) and not callable(argument):
            leaves |= _leaves(f"argument {label}" if label == RESULT else label, argument, keep, DEEPEST)
    stray = _stray_write(call, pristine, memories, changed)
    return Effect(leaves, "", stray, tuple(dict.fromkeys(str(item.message) for item in warned)), seconds)


def describe_error(error: BaseException) -> str:
    """Returns an exception's type and the first line of its message."""
    message = str(error).strip().partition("\n")[0]
    return f"{type(error).__name__}: {message}" if message else type(error).__name__


def yielded(generator: Iterator[Any]) -> list[Any]:
    """Returns its first items. Arrays are copied, since it may yield one again with other values in it."""
    return [replace_leaves(item, _snapshot) for item in itertools.islice(generator, _YIELDS_COMPARED)]


def _snapshot(value: Any) -> Any:
    return value.copy() if isinstance(value, np.ndarray) else value


def _identity(array: np.ndarray) -> tuple[object, ...]:
    return array.ctypes.data, array.dtype, array.shape, array.strides


def _leaves(path: str, value: Any, keep: Callable[[np.ndarray], Any], depth: int) -> Iterator[tuple[str, Leaf]]:
    parts: Iterator[tuple[str, Any]] | list[tuple[str, Any]] = []
    if not depth:
        yield path, Leaf(OPAQUE)
    elif isinstance(value, np.ndarray) and not value.dtype.hasobject:
        yield path, Leaf(ARRAY if value.ndim else SCALAR, keep(np.asarray(value)))
    elif value is None or isinstance(value, str | bytes | slice | range | np.dtype):
        yield path, Leaf(repr(value.item() if isinstance(value, np.generic) else value))
    elif isinstance(value, (*_NUMBERS, np.generic)):
        yield path, Leaf(SCALAR, np.array(value))
    elif isinstance(value, Mapping):
        # As with `==`, the order of the keys does not count.
        parts = sorted(((f"{path}[{_key(key)}]", item) for key, item in value.items()), key=lambda pair: pair[0])
        yield path, Leaf(f"dict of {len(parts)}")
    elif isinstance(value, Set):
        yield path, Leaf(f"{{{', '.join(sorted(map(_key, value)))}}}")
    elif isinstance(value, tuple | MutableSequence | np.ndarray):
        items = list(value.flat if isinstance(value, np.ndarray) else value)
        packed = _packed(items)
        yield path, Leaf(f"{'tuple' if isinstance(value, tuple) else 'list'} of {len(items)}", packed)
        parts = ((f"{path}[{index}]", item) for index, item in enumerate(items if packed is None else ()))
    elif isinstance(value, np.random.Generator):
        yield path, Leaf(repr(value.bit_generator.state))
    elif fields := _fields(value):
        yield path, Leaf("object")
        parts = [(f"{path}.{name}", item) for name, item in sorted(fields.items())]
    else:
        yield path, Leaf(OPAQUE)
    for inner, item in parts:
        yield from _leaves(inner, item, keep, depth - 1)


def _packed(items: list[Any]) -> np.ndarray | None:
    if len(items) <= _LONGEST_UNPACKED or not all(isinstance(item, _NUMBERS) for item in items):
        return None
    packed = np.array(items)
    is_exact = packed.dtype.kind not in "fc" or not any(
        isinstance(x, int | np.integer) and abs(int(x)) > 2**53 for x in items
    )
    return packed if is_exact else np.array(items, object)


def _key(key: Any) -> str:
    """Returns a text that is the same for keys that are equal, whatever their types."""
    if isinstance(key, tuple):
        return f"({', '.join(map(_key, key))})"
    key = key.item() if isinstance(key, np.generic) else key
    return repr(int(key) if isinstance(key, bool) or (isinstance(key, float) and key.is_integer()) else key)


def _fields(value: Any) -> dict[str, Any]:
    """Returns the attributes that hold an object's state. An instance of a jitclass lists them in its type."""
    if callable(value) or inspect.ismodule(value):
        return {}
    fields = {}
    for name in getattr(getattr(value, "_numba_type_", None), "struct", None) or getattr(value, "__dict__", {}):
        with contextlib.suppress(AttributeError):
            fields[name] = getattr(value, name)
    return fields


def _stray_write(call: Call, pristine: list[memoryview], memories: list[memoryview], changed: set[int]) -> str:
    """Undoes the writes to the arguments' elements, and describes the first change that is left, if any."""
    for view in call.views:
        if view.block in changed and view.writeable:
            raw = np.dtype((np.void, view.dtype.itemsize))
            view.array(memories, raw)[...] = view.array(pristine, raw)
    for number in sorted(changed):
        if (offset := first_change(pristine[number], memories[number])) is not None:
            block = call.blocks[number]
            if offset < block.start:
                return f"wrote {block.start - offset} bytes before an argument"
            if offset >= block.start + block.size:
                return f"wrote {offset - block.start - block.size} bytes past the end of an argument"
            return "wrote between the elements of an argument, or to one that is read-only"
    return ""
