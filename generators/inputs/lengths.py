"""Long arrays: the lengths at which vector bodies, unrolled loops and their tails run, and values to fill them."""

from __future__ import annotations

from collections.abc import Callable, Collection
from dataclasses import replace

import numpy as np

from ..choices import Choices
from .calls import Draw, Signature

POWERS = range(4, 13)
# Elements in all the operands of one call.
MOST_ELEMENTS = 80_000

Profile = Callable[[np.ndarray], np.ndarray]


def tail(choices: Choices, power: int) -> int:
    """A random offset to add to `2 ** power`, for a length that is next to no power of two."""
    return choices.between(2, min(2**power - 2, 900))


def repeated(choices: Choices, draw: Draw, outer: tuple[int, ...]) -> Draw:
    """A call of this outer shape, made of the points of a one-dimensional `draw` in random order.

    The oracle evaluates equal points once, so such a call costs it little however long it is.
    """
    raw = np.random.PCG64(choices.below(2**32)).random_raw(outer)
    picks = (raw % draw.outer[0]).astype(np.intp)
    return replace(draw, outer=outer, arrays=tuple(array[picks] for array in draw.arrays))


def _ends_in_extreme(array: np.ndarray, is_largest: bool) -> np.ndarray:
    array = array.copy()
    if array.dtype.kind == "b":
        array[...] = not is_largest
        array.flat[-1] = is_largest
    elif array.dtype.kind != "c":
        least, most = _limits(array.dtype)
        array.flat[-1] = min(array.max().item() + 1, most) if is_largest else max(array.min().item() - 1, least)
    return array


def _limits(dtype: np.dtype) -> tuple[float, float]:
    return (np.iinfo(dtype).min, np.iinfo(dtype).max) if dtype.kind in "iu" else (-np.inf, np.inf)


def _near_one(array: np.ndarray) -> np.ndarray:
    return array | np.ones((), array.dtype) if array.dtype.kind in "biu" else 1 + (array - 4) / 256


# A sum shows each of its terms. A maximum or a search shows its last element only if that stands out, and a long
# product is 0 or infinite unless its factors are near 1, or odd. These change ordinary values to suit.
PROFILES: tuple[Profile, ...] = (
    lambda array: _ends_in_extreme(array, is_largest=True),
    lambda array: _ends_in_extreme(array, is_largest=False),
    _near_one,
)


def with_profile(
    signature: Signature, draw: Draw, dims: Collection[str], profile: Profile, is_search_key: bool
) -> Draw:
    """Applies `profile` to each array that has one of `dims`. If `is_search_key`, scalars equal its last element."""
    arrays, last = list(draw.arrays), {}
    for number, slot in enumerate(signature.arguments):
        if any(dim in dims for dim in slot.dims) and arrays[number].size:
            arrays[number] = profile(arrays[number])
            last[slot.dtype] = arrays[number].flat[-1]
    for number, slot in enumerate(signature.arguments):
        if is_search_key and not slot.dims and slot.dtype in last:
            arrays[number] = np.full_like(arrays[number], last[slot.dtype])
    return replace(draw, arrays=tuple(arrays))
