"""A program's parameters, and many inputs for them. All have the same types, so that one compiled function serves."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from enum import Enum, auto
from typing import Any, NamedTuple

import numpy as np

from ...choices import Choices, RandomChoices, Weights
from ...features.steering import Steering, runs_into
from ...features.vocabulary import Layout
from .elements import EDGES, Elements, long_constant, long_periodic, plain
from .features import Feature, Parameter, texts
from .steering import Avoid

_PLAIN_INPUTS, _UNUSUAL_SIZES, _EDGE_INPUTS = 10, 10, 20
_DTYPES = {
    **{"float64": 32, "int64": 16, "float32": 12, "int32": 7, "uint8": 6, "bool": 7, "complex128": 6, "int8": 5},
    **{"int16": 2, "uint16": 1, "uint32": 2, "uint64": 3, "complex64": 1},
}
# Those in which a long sum runs out of bits.
_NARROW_DTYPES = {"float32": 6, "int32": 1, "uint8": 1, "int8": 1, "bool": 1}
_LAYOUTS = {
    **{None: 35, Layout.FORTRAN: 25, Layout.STEPPED: 20, Layout.REVERSED: 13},
    **{Layout.BROADCAST: 4, Layout.UNALIGNED: 3},
}
# An empty array counts as contiguous, so only these programs can be given one.
_CONTIGUOUS_SHARE = 0.5
# Few statements are valid on an empty array, so some programs are held to those.
_EMPTY_SHARE = 0.25
_RANKS = Weights({1: 35, 2: 50, 3: 15}.items())
# Past these, compilers unroll and vectorize, and NumPy adds in pairs.
_UNUSUAL_SIDES = (0, 0, 0, 1, 1, 1, 8, 17, 33, 70, 130)
_LARGEST_SIZE, _LONG_SIDE = 300, 2**17
_ATTEMPTS = 8


class Need(Enum):
    """Whether a statement must be valid on an input. One on which it is not is dropped."""

    ALWAYS = auto()
    MOSTLY = auto()
    OPTIONAL = auto()


class Input(NamedTuple):
    """Only one that `has_edges` may lead to an infinity or a NaN."""

    arguments: tuple[Any, ...]
    need: Need = Need.MOSTLY
    has_edges: bool = False


@dataclass(frozen=True, slots=True)
class ArrayType:
    """`axes` number its sides, so that arrays fit each other whatever their lengths. C order has no `layout`."""

    dtype: np.dtype
    axes: tuple[int, ...]
    layout: Layout | None


@dataclass(frozen=True, slots=True)
class Signature:
    """The arrays are followed by the small integers `i` and `n`, and by a number `s` of the type `scalar`.

    One that `is_long` has vectors, which get so many elements that the way in which they are added up shows.
    """

    arrays: tuple[ArrayType, ...]
    scalar: type
    sides: tuple[int, ...]
    is_long: bool = False
    suffix: str = ""  # of each name

    @property
    def names(self) -> list[str]:
        return [letter + self.suffix for letter in "abc"[: len(self.arrays)] + "ins"]

    @property
    def features(self) -> Iterator[Feature]:
        yield from (Parameter(array.dtype.name) for array in self.arrays)
        yield from (Parameter(f"{len(array.axes)}d") for array in self.arrays)
        yield from (array.layout for array in self.arrays if array.layout)


def choose_signature(choices: Choices, refused: Steering, is_long: bool = False) -> Signature:
    """Returns a signature that is not refused, unless none is found in a few attempts."""
    signature = _signature(choices, refused, is_long)
    for _ in range(_ATTEMPTS):
        if runs_into(texts(signature.features), refused):
            signature = _signature(choices, refused, is_long)
    return signature


def _signature(choices: Choices, refused: Steering, is_long: bool) -> Signature:
    def is_allowed(feature: Feature | None) -> bool:
        return feature is None or not runs_into(texts([feature]), refused)

    table = _NARROW_DTYPES if is_long else _DTYPES
    dtypes = Weights([each for each in table.items() if is_allowed(Parameter(each[0]))] or _DTYPES.items())
    if is_long:
        vectors = tuple(ArrayType(np.dtype(choices.weighted(dtypes)), (0,), None) for _ in range(3))
        return Signature(vectors, float, (4,), is_long)
    is_contiguous = not choices.chance(1 - _CONTIGUOUS_SHARE)
    layouts = Weights(each for each in _LAYOUTS.items() if is_allowed(each[0]))
    rank, common = choices.weighted(_RANKS), choices.weighted(dtypes)
    first = (0,) * rank if choices.chance(0.25) else tuple(range(rank))
    arrays = []
    for number in range(choices.between(2, 3)):
        related = (first[1:] or (1,), first[:1], first[::-1], (2, *first[-1:]))
        axes = choices.pick(related) if number and choices.chance(0.4) else first
        dtype = choices.weighted(dtypes) if number and choices.chance(0.35) else common
        layout = None if is_contiguous else choices.weighted(layouts)
        arrays.append(ArrayType(np.dtype(dtype), axes, None if layout is Layout.FORTRAN and len(axes) < 2 else layout))
    own = arrays[0].dtype
    scalar = own.type if choices.chance(0.3) else float if own.kind in "fc" or choices.chance(0.3) else int
    return Signature(tuple(arrays), scalar, tuple(choices.sample((4, 3, 5, 6), 3)))


def inputs_of(choices: Choices, signature: Signature, avoid: Avoid, may_insist: bool) -> Iterator[Input]:
    """Yields inputs that are all of one type to a compiler. The first is plain.

    If it `may_insist`, the second is at times an empty one that is always needed.
    """
    keeps_empty = may_insist and not avoid.one_shape and choices.chance(_EMPTY_SHARE)
    if signature.is_long:
        inputs = _long_inputs(choices, signature)
    else:
        inputs = _varied_inputs(choices, signature, avoid, keeps_empty)
    yield (first := next(inputs))
    for each in inputs:
        if _contiguity(each) == _contiguity(first):
            pairs = zip(each.arguments, first.arguments, strict=True)
            kept = (old if avoid.one_shape and type(old) in (int, float) else new for new, old in pairs)
            yield each._replace(arguments=tuple(kept))


def _contiguity(given: Input) -> list[tuple[bool, bool]]:
    """An array with a side of 0 or 1 may be contiguous by chance, which makes it another type to a compiler."""
    return [(each.flags.c_contiguous, each.flags.forc) for each in given.arguments if isinstance(each, np.ndarray)]


def _long_inputs(choices: Choices, signature: Signature) -> Iterator[Input]:
    for sides, elements in [(signature.sides, plain), ((_LONG_SIDE,), long_periodic), ((_LONG_SIDE,), long_constant)]:
        yield Input((*(elements(choices, array.dtype, sides[0]) for array in signature.arrays), 1, 2, 0.5), Need.ALWAYS)


def _varied_inputs(choices: Choices, signature: Signature, avoid: Avoid, keeps_empty: bool) -> Iterator[Input]:
    """Yields plain inputs, then some of unusual sizes, and then some that each have one kind of edge value."""
    own, layout_seed = signature.sides, choices.below(2**24)
    if avoid.one_shape and choices.chance(0.4):
        own = tuple(side or 1 for side in _unusual_sides(choices, signature))
    kinds = [plain] * (_PLAIN_INPUTS + _UNUSUAL_SIZES)
    kinds += [choices.weighted(EDGES) for _ in range(0 if avoid.only_exact else _EDGE_INPUTS)]
    for number, elements in enumerate(kinds):
        optional, has_edges = number >= _PLAIN_INPUTS, elements is not plain
        need = Need.OPTIONAL if optional else Need.MOSTLY
        if keeps_empty and number == 1:
            emptied = choices.pick(signature.arrays[0].axes)
            sides, need = [side * (axis != emptied) for axis, side in enumerate(own)], Need.ALWAYS
        elif avoid.one_shape or number < _PLAIN_INPUTS // 2:
            sides = own
        elif optional and not has_edges:
            sides = _unusual_sides(choices, signature)
        else:
            sides = [choices.between(2 if has_edges else 3, 8) for _ in own]
        steps = RandomChoices(layout_seed) if avoid.one_shape else choices
        arrays = _arrays(choices, signature, sides, elements, steps, not avoid.no_aliasing and choices.chance(0.35))
        (scalar,) = elements(choices, np.dtype(signature.scalar), 1)
        is_wide = optional and choices.chance(0.3 if has_edges else 0.6)
        index = choices.between(-7, 7) if is_wide else choices.pick((1, 0, 2, 1, 0, -1))
        count = choices.between(0, 7) if is_wide else choices.pick((2, 1, 3, 2))
        yield Input((*arrays, index, count, signature.scalar(scalar)), need, has_edges)


def _unusual_sides(choices: Choices, signature: Signature) -> list[int]:
    sides = [choices.between(2, 7) for _ in signature.sides]
    unusual = [*sides]
    unusual[choices.pick(choices.pick(signature.arrays).axes)] = choices.pick(_UNUSUAL_SIDES)
    fits = all(math.prod(unusual[axis] for axis in array.axes) <= _LARGEST_SIZE for array in signature.arrays)
    return unusual if fits else sides


def _arrays(
    choices: Choices, signature: Signature, sides: Sequence[int], elements: Elements, steps: Choices, is_shared: bool
) -> Iterator[np.ndarray]:
    """`steps` chooses the strides. If `is_shared`, arrays of one dtype are cut from one buffer, close together."""
    shapes = [tuple(sides[axis] for axis in array.axes) for array in signature.arrays]
    room = 4 + max(math.prod(shape) * 2 ** len(shape) for shape in shapes)
    buffers: dict[object, np.ndarray] = {}
    for number, (array, shape) in enumerate(zip(signature.arrays, shapes, strict=True)):
        skew = int(array.layout is Layout.UNALIGNED)
        key = (array.dtype, skew) if is_shared else number
        if key not in buffers:
            buffers[key] = np.zeros(room * array.dtype.itemsize + skew, np.uint8)[skew:].view(array.dtype)
        view = _laid_out(steps, buffers[key][choices.below(4) :], shape, array.layout)
        view[...] = elements(choices, array.dtype, view.size).reshape(view.shape)
        yield np.broadcast_to(view, shape) if array.layout is Layout.BROADCAST else view


def _laid_out(choices: Choices, buffer: np.ndarray, shape: tuple[int, ...], layout: Layout | None) -> np.ndarray:
    def block(sides: Sequence[int]) -> np.ndarray:
        return buffer[: math.prod(sides)].reshape(sides)

    if layout is Layout.FORTRAN:
        return block(shape[::-1]).T
    if layout is Layout.BROADCAST:
        return block((min(shape[0], 1), *shape[1:]))
    if layout not in (Layout.STEPPED, Layout.REVERSED):
        return block(shape)
    steps = [choices.pick((1, 2)) for _ in shape]
    steps[choices.below(len(shape))] = 2 if layout is Layout.STEPPED else choices.pick((-1, -2))
    whole = block([side * abs(step) for side, step in zip(shape, steps, strict=True)])
    return whole[tuple(slice(None, None, step) for step in steps)]
