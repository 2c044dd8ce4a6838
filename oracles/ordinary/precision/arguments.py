"""Calls like a given one, with other floats: their shapes, layouts and aliasing stay."""

from __future__ import annotations

import functools
import math
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

from ..calls import Call, leaves_of, replace_leaves
from ..memory import View

_CHUNK_ELEMENTS = 1 << 16
_LARGEST_SCALE = 16
# The longest vector, in elements, whose remainder `shortened` keeps.
_STEP = 8


def is_float(value: Any) -> bool:
    """Whether it is a real or complex float, or an array or a View of them."""
    if isinstance(value, np.ndarray | np.generic | View):
        return value.dtype.kind in "fc"
    return type(value) in (float, complex)


def has_floats(call: Call) -> bool:
    return any(map(is_float, leaves_of(call.arguments)))


def update(array: np.ndarray, change: Callable[..., Any], *operands: Any) -> None:
    """Sets `array` to `change(array, *operands)` a chunk at a time, so that no temporary is large."""
    if array.size <= _CHUNK_ELEMENTS:
        array[...] = change(array, *operands)
        return
    modes: Any = [["readwrite"], *[["readonly"]] * len(operands)]
    chunks: Any = np.nditer([array, *operands], ["external_loop", "buffered"], modes, buffersize=_CHUNK_ELEMENTS)
    with chunks:
        for chunk in chunks:
            parts = chunk if operands else (chunk,)
            parts[0][...] = change(*parts)


def components(array: np.ndarray) -> tuple[np.ndarray, ...]:
    return (np.real(array), np.imag(array)) if array.dtype.kind == "c" else (array,)


def changed(
    call: Call,
    change: Callable[[np.ndarray], None],
    folder: Path | None,
    retype: Callable[[np.dtype], np.dtype] = lambda dtype: dtype,
) -> Call:
    """Returns a call whose floats have the dtypes that `retype` gives, and then were changed in place.

    `change` gets each real component of each array, and each scalar as an array of no dimensions. Memory that is seen
    through several dtypes is left alone.
    """
    memories = call.mapped()
    arrays = {view: view.array(memories) for view in call.views}
    for number, block in enumerate(call.blocks):
        views = [view for view in call.views if view.block == number]
        old = views[0].dtype
        steps = [step for view in views for step in (view.offset - block.start, *view.strides)]
        if old.kind not in "fc" or any(view.dtype != old for view in views) or any(n % old.itemsize for n in steps):
            continue
        memory = np.zeros(block.size // old.itemsize, new := retype(old))
        for view in views:
            offset, *strides = (n // old.itemsize * new.itemsize for n in (view.offset - block.start, *view.strides))
            array = np.ndarray(view.shape, new, memory, offset, strides)
            array[...] = arrays[view]
            array.flags.writeable = view.writeable
            arrays[view] = array
        for component in components(memory):
            change(component)

    def leaf(value: Any) -> Any:
        if isinstance(value, View) or not is_float(value):
            return arrays[value] if isinstance(value, View) else value
        array = np.array(value, retype(np.result_type(value)))
        for component in components(array):
            change(component)
        return array[()] if isinstance(value, np.generic) else array.item()

    with np.errstate(all="ignore"):
        return Call.of(replace_leaves(call.arguments, leaf), folder)


def coarse(call: Call, folder: Path | None) -> Call:
    """Returns a call whose floats have so few bits that their sums and products are mostly exact.

    They are rounded away from zero, so signs, zeros, order and symmetry stay, and every element still counts.
    """
    return changed(call, _coarsen, folder)


def shortened(call: Call) -> Call | None:
    """Returns a call with short arrays and small integers, or None if it has no others.

    Lengths and integers that were equal, or a little apart, still are, and they keep their remainders by 8.
    """
    memories = call.mapped()
    integers = {int(x) for x in leaves_of(call.arguments) if isinstance(x, int | np.integer) and x > 0}
    sizes, last = {0: 0}, 0
    for size in sorted(integers | {length for view in call.views for length in view.shape}):
        sizes[size], last = sizes[last] + min(size - last, _STEP + (size - last) % _STEP), size
    if sizes[last] == last:
        return None
    blocks = [view.block for view in call.views]
    has_aliases = len(set(blocks)) < len(blocks)

    @functools.cache
    def cut(view: View) -> np.ndarray:
        whole = view.array(memories)
        array = whole[(..., *(slice(sizes[length]) for length in view.shape))]
        if whole.flags.forc and not has_aliases:
            array = array.copy("K")
            array.flags.writeable = view.writeable
        return array

    def leaf(value: Any) -> Any:
        if isinstance(value, int | np.integer):
            return type(value)(sizes.get(int(value), value))
        return cut(value) if isinstance(value, View) else value

    return Call.of(replace_leaves(call.arguments, leaf))


def _coarsen(array: np.ndarray) -> None:
    update(array, lambda x: np.where(np.isfinite(x), x, 1))
    if largest := max(float(array.max(initial=0)), -float(array.min(initial=0))):
        # A sum of all their squares must fit in the significand.
        levels = 2 ** min(max((np.finfo(array.dtype).nmant - array.size.bit_length()) // 2, 1), 8)
        exponent = math.frexp(largest)[1]
        step = min(2 ** max(exponent, 0), _LARGEST_SCALE) / levels
        update(array, lambda x: np.sign(x) * np.maximum(np.ceil(np.ldexp(abs(x), -exponent) * levels), 1) * step)
