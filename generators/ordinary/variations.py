"""Variations of a call: other layouts, aliasing, lengths and values. Dtypes and ranks stay as they are."""

from __future__ import annotations

import itertools
import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from ...oracles.ordinary.calls import Call, leaves_of, replace_leaves
from ...oracles.ordinary.memory import LARGE_BYTES
from .values import exact_values

Values = tuple[Any, ...]

# A larger call is varied on a corner of its arrays, so that it is never copied.
_SMALL_ELEMENTS = 4096
_LONGEST_LIST = 256
# Round the widths of vector registers, and of unrolled loops.
_LENGTHS = (1, 0, 2, 17, 3, 33, 8, 65)


@dataclass(frozen=True, slots=True)
class Promises:
    """What a function's options promise of its arguments: `fastmath` finite values, and `parallel` no aliasing."""

    finite: bool = False
    distinct: bool = False


def variations(calls: Sequence[Call], count: int, rng: np.random.Generator, promises: Promises) -> list[Call]:
    """Returns up to `count` calls that differ from those given, and from each other. Each kind gets its turn."""
    streams: list[Iterator[Values]] = []
    for call in calls:
        small = _corner(call.values())
        if small is None:
            continue
        base = Call.of(small)
        whole = call if call.size < LARGE_BYTES else base
        streams += [
            itertools.chain([small], _layouts(whole.values())),
            _revalued(base, rng, promises),
            _resized(small),
            _rescalared(small, promises),
            iter(()) if promises.distinct else _aliased(small),
        ]
    found = {repr(call): call for call in calls if call.size < LARGE_BYTES}
    given = len(found)
    # The stream of values has no end, and may give nothing new.
    for values in itertools.islice(_in_turn(streams), 4 * count + len(streams)):
        if len(found) - given < count:
            call = Call.of(values)
            found.setdefault(repr(call), call)
    return list(found.values())[given:]


def _in_turn(streams: Sequence[Iterator[Values]]) -> Iterator[Values]:
    return (values for row in itertools.zip_longest(*streams) for values in row if values is not None)


def _arrays(values: Values) -> list[np.ndarray]:
    return list({id(leaf): leaf for leaf in leaves_of(values) if isinstance(leaf, np.ndarray)}.values())


def _with_arrays(values: Values, change: Callable[[np.ndarray], np.ndarray]) -> Values:
    """Changes each array. One that is passed twice is still one array."""
    changed = {id(array): change(array) for array in _arrays(values)}
    return replace_leaves(values, lambda leaf: changed.get(id(leaf), leaf))


def _is_integer(value: Any) -> bool:
    return isinstance(value, int | np.integer) and not isinstance(value, bool)


def _extents(values: Values) -> list[int]:
    lists = [len(value) for value in values if type(value) is list]
    return sorted({*lists, *(extent for array in _arrays(values) for extent in array.shape)})


def _shape(array: np.ndarray, new: dict[int, int]) -> list[int]:
    return [new.get(int(extent), int(extent)) for extent in array.shape]


def _with_extents(values: Values, new: dict[int, int]) -> Values:
    """Crops or repeats arrays and lists to new extents. An integer that equals an extent changes with it."""

    def resized(array: np.ndarray) -> np.ndarray:
        indices = [
            np.arange(wanted) % max(extent, 1) for extent, wanted in zip(array.shape, _shape(array, new), strict=True)
        ]
        order = "F" if np.isfortran(array) else "C"
        return np.array(array[np.ix_(*indices)], order=order) if array.ndim else array

    def scalar(value: Any) -> Any:
        if isinstance(value, list):
            return list(itertools.islice(itertools.cycle(value), new.get(len(value), len(value))))
        return type(value)(new[int(value)]) if _is_integer(value) and int(value) in new else value

    return tuple(map(scalar, _with_arrays(values, resized)))


def _corner(values: Values) -> Values | None:
    """Returns the arguments with a few thousand elements at most, or None if they cannot be cut down so far."""

    def elements(extent: Callable[[int], int]) -> int:
        return sum(int(np.prod([extent(side) for side in array.shape])) for array in _arrays(values))

    extents = _extents(values)
    is_short = all(len(value) <= _LONGEST_LIST for value in values if type(value) is list)
    if is_short and elements(int) <= _SMALL_ELEMENTS:
        # A few elements may still lie far apart.
        return (
            values
            if sum(np.abs(a.strides) @ a.shape for a in _arrays(values) if a.ndim) < LARGE_BYTES
            else _with_extents(values, {})
        )
    new, last, last_new = {}, 0, 0
    for extent in extents:
        # Their order is kept, and so are small differences such as that of N and N + 1.
        new[extent] = last_new = extent if extent <= 5 else max(last_new + min(extent - last, 3), 6)
        last = extent
    return _with_extents(values, new) if elements(new.__getitem__) <= 64 * _SMALL_ELEMENTS else None


def _resized(values: Values) -> Iterator[Values]:
    extents = [extent for extent in _extents(values) if extent]
    arrays = _arrays(values)
    for length in _LENGTHS:
        changes = [{extent: length} for extent in extents]
        if len(extents) > 1:
            changes.insert(
                0, {extent: length + min(extent - extents[0], 2 * number) for number, extent in enumerate(extents)}
            )
        for new in changes:
            if sum(math.prod(_shape(array, new)) for array in arrays) <= 4 * _SMALL_ELEMENTS:
                yield _with_extents(values, new)


def _layouts(values: Values) -> Iterator[Values]:
    """Yields all the arrays in each other layout. Each mixture would cost a compiler another compilation."""

    def spaced(array: np.ndarray) -> np.ndarray:
        view = np.zeros((*array.shape, 2), array.dtype)[..., 0]
        view[...] = array
        return view

    def reversed_(array: np.ndarray) -> np.ndarray:
        return np.flip(np.flip(array).copy())

    for layout in (spaced, reversed_, np.asfortranarray, np.ascontiguousarray):
        yield _with_arrays(values, lambda array, layout=layout: layout(array) if array.ndim else array)


def _aliased(values: Values) -> Iterator[Values]:
    """Yields the arguments with two arrays that are one, that overlap, or that are each other's reverse."""
    pairs = [(a, b) for a, b in itertools.combinations(_arrays(values), 2) if a.dtype == b.dtype and a.size and b.size]

    def placed(a: np.ndarray, b: np.ndarray, way: str) -> tuple[np.ndarray, np.ndarray]:
        memory = np.resize(np.concatenate([a.ravel(), b.ravel()]), max(a.size, b.size) + 1)
        first = memory[way == "behind" :][: a.size].reshape(a.shape)
        second = memory[way == "ahead" :][: b.size].reshape(b.shape)
        if way == "same" and a.shape == b.shape:
            return first, first
        return first, np.flip(second) if way == "reversed" and b.ndim else second

    for way, (a, b) in itertools.product(("same", "ahead", "behind", "reversed"), pairs[:6]):
        new = dict(zip((id(a), id(b)), placed(a, b, way), strict=True))
        yield _with_arrays(values, lambda array, new=new: new.get(id(array), array))


def _float_edges(dtype: np.dtype, promises: Promises) -> list[list[float]]:
    """Returns groups of edge values. They are tried apart, or a NaN would hide what the others do."""
    limits = np.finfo(dtype)
    finite = [[0.0, -0.0], [-1.0, 1.0, 0.5, -0.5, 1.5, -2.5]]
    extreme = [[np.nan], [np.inf, -np.inf], [float(limits.smallest_subnormal), float(limits.max), -float(limits.max)]]
    return finite if promises.finite else finite + extreme


def _rescalared(values: Values, promises: Promises) -> Iterator[Values]:
    """Yields the arguments with one number changed."""

    def others(value: Any) -> list[Any]:
        if isinstance(value, bool | np.bool):
            return [not value]
        if _is_integer(value):
            # A huge one is most often a count of iterations, and would only run out of time.
            near = [0, int(value) + 1, 1, int(value) - 1, -1, -int(value), 2 * int(value), 3]
            limits = np.iinfo(value.dtype if isinstance(value, np.integer) else np.int64)
            return [number for number in near if limits.min <= number <= limits.max]
        if isinstance(value, float | complex | np.inexact):
            edges = _float_edges(np.result_type(value), promises)
            return [
                -value,
                *(edge for row in itertools.zip_longest(*edges) for edge in row if edge is not None),
                value / 3,
            ]
        return []

    def changed(number: int) -> Iterator[Values]:
        for other in others(values[number]):
            yield (*values[:number], type(values[number])(other), *values[number + 1 :])

    return _in_turn([changed(number) for number in range(len(values))])


def _revalued(call: Call, rng: np.random.Generator, promises: Promises) -> Iterator[Values]:
    """Yields the arguments with other elements, in the same layouts, without end."""
    for turn in itertools.count() if call.views or any(type(value) is list for value in call.arguments) else ():
        values = call.values()
        arrays = [array for array in _arrays(values) if array.size and array.flags.writeable]
        # Every other turn changes one array only, since the others may have to stay as they are, as indices do.
        for array in [arrays[rng.integers(len(arrays))]] if arrays and turn % 2 else arrays:
            array[...] = _new_elements(array, turn // 2, rng, promises)
        yield tuple(_new_list(value, turn, rng, promises) for value in values)


def _new_list(value: Any, turn: int, rng: np.random.Generator, promises: Promises) -> Any:
    if (
        type(value) is not list
        or {*map(type, value)} not in ({float}, {bool}, {int})
        or np.array(value).dtype == object
    ):
        return value
    return _new_elements(np.array(value), turn, rng, promises).tolist()


def _new_elements(array: np.ndarray, turn: int, rng: np.random.Generator, promises: Promises) -> np.ndarray:
    shuffled = rng.permutation(array.ravel()).reshape(array.shape)
    if array.dtype.kind in "fc":
        edges = _float_edges(array.dtype, promises)
        fresh = [exact_values(rng, array.dtype, array.shape), exact_values(rng, array.dtype, array.shape, 1, 3)]
        fresh.append((rng.standard_normal(array.shape) * 3).astype(array.dtype))
    elif array.dtype.kind == "b":
        edges, fresh = [[True], [False]], [rng.random(array.shape) < 0.5]
    elif array.dtype.kind in "iu" and not promises.distinct:
        limits = np.iinfo(array.dtype)
        edges = [[0, 1], [-1, -2] if limits.min else [2], [limits.min, limits.max]]
        # Sums of 64-bit extremes only overflow, and so tell nothing.
        edges = edges[:2] if array.itemsize == 8 else edges
        fresh = [rng.choice(array.ravel(), array.shape)]
    else:
        # In a parallel loop, integers may be indices that must not repeat.
        return shuffled
    turn %= 1 + len(fresh) + len(edges)
    if turn <= len(edges) and turn:
        places = rng.random(array.shape) < 0.3
        places = places | (np.arange(array.size) == rng.integers(array.size)).reshape(array.shape)
        return np.where(places, rng.choice(np.array(edges[turn - 1], array.dtype), array.shape), array)
    return [*fresh, shuffled][max(0, turn - len(edges))]
