"""A program's parameters, and many inputs for them. All have the same types, so that one compiled function serves."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from ....oracles.dtypes import BY_NUMPY_NAME
from ...choices import Choices, RandomChoices, Weights
from ...edges import critical_values, edge_values
from ...features.steering import Steering, runs_into
from ...features.vocabulary import Layout
from .features import Feature, Parameter, texts

INPUTS = 24
_DTYPES = {
    **{"float64": 36, "int64": 22, "float32": 10, "int32": 8, "uint8": 4, "bool": 4, "complex128": 4, "int8": 3},
    **{"int16": 2, "uint16": 1, "uint32": 2, "uint64": 2, "complex64": 1},
}
_LAYOUTS = {
    **{None: 56, Layout.FORTRAN: 15, Layout.STEPPED: 15, Layout.REVERSED: 9},
    **{Layout.BROADCAST: 3, Layout.UNALIGNED: 2},
}
_RANKS = Weights({1: 35, 2: 50, 3: 15}.items())
_SPECIAL = (math.nan, math.inf, -math.inf, -0.0, 0.0)
# Past these, compilers unroll and vectorize, and NumPy adds in pairs.
_LONG_SIDES = (8, 17, 33, 70, 130)
_LARGEST_SIZE = 300
_ATTEMPTS = 8


@dataclass(frozen=True, slots=True)
class ArrayType:
    """`axes` number its sides, so that arrays fit each other whatever their lengths. C order has no `layout`."""

    dtype: np.dtype
    axes: tuple[int, ...]
    layout: Layout | None


@dataclass(frozen=True, slots=True)
class Signature:
    """The arrays are followed by the small integers `i` and `n`, and by a number `s` of the type `scalar`."""

    arrays: tuple[ArrayType, ...]
    scalar: type
    sides: tuple[int, ...]

    @property
    def names(self) -> list[str]:
        return [*"abc"[: len(self.arrays)], "i", "n", "s"]

    @property
    def features(self) -> Iterator[Feature]:
        yield from (Parameter(array.dtype.name) for array in self.arrays)
        yield from (Parameter(f"{len(array.axes)}d") for array in self.arrays)
        yield from (array.layout for array in self.arrays if array.layout)


def choose_signature(choices: Choices, refused: Steering) -> Signature:
    """Returns a signature that is not refused, unless none is found in a few attempts."""
    signature = _signature(choices, refused)
    for _ in range(_ATTEMPTS):
        if runs_into(texts(signature.features), refused):
            signature = _signature(choices, refused)
    return signature


def _signature(choices: Choices, refused: Steering) -> Signature:
    def is_allowed(feature: Feature | None) -> bool:
        return feature is None or not runs_into(texts([feature]), refused)

    dtypes = Weights([each for each in _DTYPES.items() if is_allowed(Parameter(each[0]))] or _DTYPES.items())
    layouts = Weights(each for each in _LAYOUTS.items() if is_allowed(each[0]))
    rank, common = choices.weighted(_RANKS), choices.weighted(dtypes)
    first = (0,) * rank if choices.chance(0.25) else tuple(range(rank))
    arrays = []
    for number in range(choices.between(2, 3)):
        related = (first[1:] or (1,), first[:1], first[::-1], (2, *first[-1:]))
        axes = choices.pick(related) if number and choices.chance(0.4) else first
        dtype = choices.weighted(dtypes) if number and choices.chance(0.3) else common
        layout = choices.weighted(layouts)
        arrays.append(ArrayType(np.dtype(dtype), axes, None if layout is Layout.FORTRAN and len(axes) < 2 else layout))
    own = arrays[0].dtype
    scalar = own.type if choices.chance(0.3) else float if own.kind in "fc" or choices.chance(0.3) else int
    return Signature(tuple(arrays), scalar, tuple(choices.sample((4, 3, 5, 6), 3)))


def inputs_of(choices: Choices, signature: Signature, has_edges: bool) -> Iterator[tuple[Any, ...]]:
    """Yields inputs, the first few with the signature's own sides. With `has_edges`, some values are not exact."""
    first = None
    for number in range(INPUTS):
        sides = _other_sides(choices, signature) if number >= INPUTS // 2 else signature.sides
        arguments = _arguments(choices, signature, sides, has_edges and number > 0)
        # An array with a side of 1 may be contiguous by chance, which makes it another type to a compiler.
        classes = [(each.flags.c_contiguous, each.flags.forc) for each in arguments[: len(signature.arrays)]]
        if classes == (first := first or classes):
            yield arguments


def inputs_of_one_shape(choices: Choices, signature: Signature, has_edges: bool) -> Iterator[tuple[Any, ...]]:
    """Yields inputs that all have the same shapes, strides and Python numbers, for a compiler that builds those in."""
    sides = _other_sides(choices, signature) if choices.chance(0.5) else signature.sides
    sides = sides if all(sides) else signature.sides
    seed, first = choices.below(2**24), None
    for number in range(INPUTS):
        arguments = _arguments(choices, signature, sides, has_edges and number > 0, RandomChoices(seed))
        first = first or arguments
        yield tuple(new if hasattr(new, "dtype") else old for new, old in zip(arguments, first, strict=True))


def _other_sides(choices: Choices, signature: Signature) -> list[int]:
    sides = [choices.between(2, 7) for _ in signature.sides]
    if choices.chance(0.6):
        unusual = [*sides]
        unusual[choices.pick(signature.arrays[0].axes)] = choices.pick((0, 1, 1, *_LONG_SIDES))
        if all(math.prod(unusual[axis] for axis in array.axes) <= _LARGEST_SIZE for array in signature.arrays):
            return unusual
    return sides


def _arguments(
    choices: Choices, signature: Signature, sides: Sequence[int], has_edges: bool, steps: Choices | None = None
) -> tuple[Any, ...]:
    shapes = [tuple(sides[axis] for axis in array.axes) for array in signature.arrays]
    room = 4 + max(math.prod(shape) * 2 ** len(shape) for shape in shapes)
    # Arrays of one dtype may be cut from one buffer, a few elements apart.
    is_shared = choices.chance(0.35)
    buffers: dict[object, np.ndarray] = {}
    arrays = []
    for number, (array, shape) in enumerate(zip(signature.arrays, shapes, strict=True)):
        skew = int(array.layout is Layout.UNALIGNED)
        key = (array.dtype, skew) if is_shared else number
        if key not in buffers:
            buffers[key] = np.zeros(room * array.dtype.itemsize + skew, np.uint8)[skew:].view(array.dtype)
        view = _laid_out(steps or choices, buffers[key][choices.below(4) :], shape, array.layout)
        view[...] = _elements(choices, array.dtype, view.size, has_edges).reshape(view.shape)
        arrays.append(np.broadcast_to(view, shape) if array.layout is Layout.BROADCAST else view)
    (number,) = _elements(choices, np.dtype(signature.scalar), 1, has_edges)
    return (*arrays, choices.pick((1, 0, 2, 1, 0, -1)), choices.pick((2, 1, 3, 2)), signature.scalar(number))


def _laid_out(choices: Choices, buffer: np.ndarray, shape: tuple[int, ...], layout: Layout | None) -> np.ndarray:
    def block(sides: Sequence[int]) -> np.ndarray:
        return buffer[: math.prod(sides)].reshape(sides)

    if layout is Layout.FORTRAN:
        return block(shape[::-1]).T
    if layout is Layout.BROADCAST:
        return block((1, *shape[1:]))
    if layout not in (Layout.STEPPED, Layout.REVERSED):
        return block(shape)
    steps = [choices.pick((1, 2)) for _ in shape]
    steps[choices.below(len(shape))] = 2 if layout is Layout.STEPPED else choices.pick((-1, -2))
    whole = block([side * abs(step) for side, step in zip(shape, steps, strict=True)])
    return whole[tuple(slice(None, None, step) for step in steps)]


def _elements(choices: Choices, dtype: np.dtype, count: int, has_edges: bool) -> np.ndarray:
    """Returns small integers, or quarters up to 4. Few inputs have zeros, since they are no use as divisors."""
    if dtype.kind == "b":
        return np.array([choices.chance(0.5) for _ in range(count)], dtype)
    if dtype.kind == "c":
        real, imaginary = (_elements(choices, np.dtype(float), count, False) for _ in range(2))
        return (real + 1j * imaginary).astype(dtype)
    largest = choices.pick((16, 16, 4) if dtype.kind == "f" else (9, 9, 3))
    lowest = 0 if dtype.kind == "u" or choices.chance(0.25) else -largest
    has_zeros = choices.chance(0.2)
    pool = [each / 4 if dtype.kind == "f" else each for each in range(lowest, largest + 1) if each or has_zeros]
    if not has_edges:
        return np.array([choices.pick(pool) for _ in range(count)], dtype)
    own = BY_NUMPY_NAME[dtype.name]
    special = _SPECIAL if dtype.kind == "f" else (0, 1)
    edges = choices.pick((special, special, critical_values(own), edge_values(own)))
    return np.array([choices.pick(edges if choices.chance(0.2) else pool) for _ in range(count)], dtype)
