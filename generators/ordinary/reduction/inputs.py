"""Smaller and plainer arguments for a call. Most need no compiling, so they are cheap to try."""

from __future__ import annotations

import contextlib
import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from ....oracles.ordinary.calls import Built, Call, Unrecordable, leaves_of, replace_leaves
from ....oracles.ordinary.memory import View
from ....oracles.ordinary.tracing import LARGEST_BYTES
from ...reduction.numbers import cost, simpler

# The elements of a larger array are changed only all at once.
_FEW = 32
_SMALL_EXTENTS = (1, 2, 3, 4, 6, 8, 16, 64, 256)
# Extents that are this close, such as n and n + 2, are taken to depend on each other.
_NEAR = 4


def input_simplicity(call: Call) -> tuple[int, int, int]:
    """A sort key: the number of elements, then how unusual the layouts are, then the values."""
    leaves, views = list(leaves_of(call.arguments)), call.views
    memories = call.mapped()
    arrays = [view.array(memories) for view in views]
    shared = sum(isinstance(leaf, View) for leaf in leaves) - len(call.blocks)
    unusual = sum(
        2 - a.flags.c_contiguous - a.flags.forc + (not a.flags.writeable) + (not a.flags.aligned) for a in arrays
    )
    # A new array with no elements has strides of 0.
    unusual += sum(any(a.strides) for a in arrays if not a.size)
    return (
        len(leaves) + sum(array.size + sum(array.shape) for array in arrays),
        (shared + unusual << 48) + call.size,
        sum(map(_cost, arrays)) + sum(_cost(np.array(leaf)) for leaf in leaves if _is_number(leaf)),
    )


def _is_number(value: Any) -> bool:
    return isinstance(value, int | float | complex | np.number | np.bool)


def _cost(array: np.ndarray) -> int:
    if array.dtype.kind not in "biufcO" or not array.size:
        return 0
    if array.size > _FEW:
        is_constant = array.flat[0] == array.flat[-1] and bool((array == array.flat[0]).all())
        return _cost(np.array(array.flat[0])) if is_constant else 1 << 20
    return sum(cost(_python(value)) for value in array.flat)


def _python(value: Any) -> Any:
    if isinstance(value, np.inexact):
        return complex(value) if isinstance(value, np.complexfloating) else float(value)
    return value.item() if isinstance(value, np.generic) else value


def _calls(values: Sequence[Any]) -> Iterator[Call]:
    with contextlib.suppress(Unrecordable):
        yield Call.of(values, largest=LARGEST_BYTES)


def _changed(
    call: Call, change: Callable[[np.ndarray, View], np.ndarray], number: Callable[[Any], Any] = lambda x: x
) -> Iterator[Call]:
    """Yields the call with `change` put to each array, and `number` to each other leaf, if that is not too large."""
    memories = call.mapped()
    arrays = {view: change(view.array(memories), view) for view in call.views}
    return _calls(replace_leaves(call.arguments, lambda leaf: arrays[leaf] if isinstance(leaf, View) else number(leaf)))


def crops(call: Call) -> Iterator[tuple[Call, Mapping[int, int]]]:
    """Yields calls with shorter arrays, each with the new value of each extent. Equal extents shrink together."""
    extents = sorted({extent for view in call.views for extent in view.shape if extent > 1}, reverse=True)
    for most in _SMALL_EXTENTS:
        if len(longer := [extent for extent in extents if extent > most]) > 1:
            yield from _cropped(call, {n: most + n - min(m for m in longer if n - m <= _NEAR) for n in longer})
    for extent in extents:
        half = (extent + 1) // 2
        for length in sorted({*_SMALL_EXTENTS, half, *([extent - 1] if extent <= _FEW else [extent * 3 // 4])}):
            if length < extent:
                near = {n: n - extent + length for n in extents if abs(n - extent) <= _NEAR and n > extent - length}
                for lengths in [near, {extent: length}][len(near) == 1 :]:
                    yield from _cropped(call, lengths)
                    yield from _cropped(call, lengths, lambda _: True)
    # The element that matters may be anywhere, so each axis is also halved from its own end.
    for extent in extents:
        for axis in range(max(len(view.shape) for view in call.views)):
            yield from _cropped(call, {extent: (extent + 1) // 2}, lambda own, axis=axis: own == axis)
            for from_end in (False, True):
                for length in dict.fromkeys([(extent + 1) // 2, extent - 1][: 1 + (extent <= _FEW)]):
                    yield from _cropped(call, {extent: length}, lambda _, end=from_end: end, axis)


def _cropped(
    call: Call, lengths: Mapping[int, int], from_end: Callable[[int], bool] = lambda _: False, only: int | None = None
) -> Iterator[tuple[Call, Mapping[int, int]]]:
    """Crops each axis, or `only` one. Integers that equal an extent follow it, or stay, or are brought within it."""

    def shape_of(view: View) -> list[int]:
        return [lengths.get(n, n) if only in (None, axis) else n for axis, n in enumerate(view.shape)]

    def crop(array: np.ndarray, view: View) -> np.ndarray:
        parts = [slice(-n, None) if from_end(axis) else slice(n) for axis, n in enumerate(shape_of(view))]
        part = array[(*parts, ...)]
        return part if sum(each.block == view.block for each in call.views) > 1 else _packed(part, array)

    def following(leaf: Any) -> Any:
        return type(leaf)(lengths.get(int(leaf), leaf)) if _is_integer(leaf) else leaf

    def within(leaf: Any) -> Any:
        extent = min((n for n in lengths if n > leaf), default=0) if _is_integer(leaf) and leaf not in lengths else 0
        return type(leaf)(min(leaf, max(lengths[extent] // 2, 1))) if extent and leaf > 0 else following(leaf)

    if sum(math.prod(shape_of(view)) * view.dtype.itemsize for view in call.views) > LARGEST_BYTES:
        return
    seen = []
    for number in (following, lambda leaf: leaf, within):
        if (integers := [number(leaf) for leaf in leaves_of(call.arguments) if _is_integer(leaf)]) not in seen:
            seen.append(integers)
            yield from ((each, lengths) for each in _changed(call, crop, number))


def _is_integer(value: Any) -> bool:
    return type(value) is int or isinstance(value, np.integer)


def _packed(part: np.ndarray, whole: np.ndarray) -> np.ndarray:
    """Copies a part of an array into little memory, with the kind of layout that the whole has."""
    if not part.size or not whole.flags.aligned or 0 in whole.strides:
        return part
    if whole.flags.forc:
        copy = part.copy("C" if whole.flags.c_contiguous else "F")
    else:
        order = sorted(range(part.ndim), key=lambda axis: -abs(whole.strides[axis]))
        step = 1 if abs(whole.strides[order[-1]]) == whole.itemsize else 2
        shape = [part.shape[axis] for axis in order]
        wider = np.zeros([*shape[:-1], shape[-1] * step + 1], part.dtype)
        copy = wider[..., :-1:step].transpose(np.argsort(order))
        copy = copy[tuple(slice(None, None, -1 if stride < 0 else 1) for stride in whole.strides)]
        copy[...] = part
    copy.flags.writeable = whole.flags.writeable
    return copy


def shorter_lists(call: Call) -> Iterator[Call]:
    """Yields calls with a part of a list or a dict. None is made empty, since that would lose its type."""

    def shorter(value: Any) -> Iterator[Any]:
        if isinstance(value, Built):
            yield from (Built(value.name, parts) for parts in shorter(value.parts))
        elif isinstance(value, tuple | list | dict):
            make: Any = type(value)
            items = list(value.items() if isinstance(value, dict) else value)
            if not isinstance(value, tuple) and len(items) > 1:
                half = len(items) // 2
                yield from (make(part) for part in (items[:1], items[:half], items[half:], items[:-1], items[1:]))
            for index, item in enumerate(items if len(items) <= _FEW else ()):
                yield from (make([*items[:index], each, *items[index + 1 :]]) for each in shorter(item))

    for values in shorter(call.values()):
        yield from _calls(values)


def plainer_layouts(call: Call) -> Iterator[Call]:
    """Yields calls with arrays that are fresh copies in C order, or that lack an axis of one element."""
    if call.size > LARGEST_BYTES:
        return
    yield from _calls(replace_leaves(call.values(), lambda leaf: leaf.copy() if isinstance(leaf, np.ndarray) else leaf))
    for chosen in call.views:
        yield from _changed(call, lambda array, view, chosen=chosen: array.copy() if view == chosen else array)
    for axis in (0, -1):
        yield from _changed(call, lambda a, _, axis=axis: a.squeeze(axis) if a.ndim > 1 and a.shape[axis] == 1 else a)


def simpler_numbers(call: Call) -> Iterator[Call]:
    """Yields calls with a simpler number for one that is in no array, or for all the integers equal to it."""
    leaves = list(leaves_of(call.arguments))
    for index, leaf in enumerate(leaves[:_FEW]):
        for value in _simpler(leaf) if _is_number(leaf) else ():
            equal = {
                n for n, other in enumerate(leaves) if _is_integer(leaf) and type(other) is type(leaf) and other == leaf
            }
            for chosen in [equal, {index}][len(equal) < 2 :]:
                new = iter([value if n in chosen else other for n, other in enumerate(leaves)])
                yield Call(replace_leaves(call.arguments, lambda _, new=new: next(new)), call.blocks)


def _simpler(value: Any) -> Iterator[Any]:
    """Yields simpler numbers of the same type, the simplest first."""
    plain = _python(value)
    for other in simpler(plain):
        # An integer keeps its sign: a negative index or exponent means something else.
        if type(plain) is not int or other.real * plain >= 0:
            with np.errstate(all="ignore"):
                converted = np.array(other).astype(value.dtype)[()] if isinstance(value, np.generic) else other
            yield converted


def simpler_elements(call: Call) -> Iterator[Call]:
    """Yields calls with simpler values in an array: in all of it, and then in one element."""
    for view in call.views if call.size <= LARGEST_BYTES else ():
        array = view.array(call.mapped())
        if array.dtype.kind not in "biufc" or not array.size:
            continue
        count = np.arange(1, array.size + 1).reshape(array.shape)
        edits: list[tuple[Any, Any]] = [(..., each) for each in (0, 1, count, array.flat[0])]
        edits += [(..., np.round(array))] if array.dtype.kind == "f" else []
        if array.size <= _FEW:
            edits += [(index, value) for index in np.ndindex(array.shape) for value in _simpler(array[index])]
        for index, value in edits:
            memories = call.mapped()
            np.ndarray(view.shape, view.dtype, memories[view.block], view.offset, view.strides)[index] = value
            yield from _calls(call.values(memories))
