"""Inputs for a function: shapes, values and layouts, put together as calls."""

from __future__ import annotations

import math
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from ...oracles.case import Input, Operand
from ...oracles.dtypes import DType
from ..choices import Choices, RandomChoices, Weights
from ..edges import Number
from ..features import vocabulary as feat
from ..features.steering import NO_BANS, Bans
from .layouts import LAYOUTS, Overlap, arrange, filled, is_aligned, overlap, overlap_as, poisoned
from .values import Mix, Values

# A point is one set of arguments of the kernel. One call of a ufunc runs it on many.
FEWEST_POINTS = 32

_MIXES = (Mix.ORDINARY, Mix.CRITICAL, Mix.EDGES, Mix.SMALL, Mix.WIDE, Mix.VARIED, Mix.ORDINARY, Mix.VARIED)


@dataclass(frozen=True, slots=True)
class Slot:
    """A parameter, with the names of its core dimensions. `layout` is the one that its annotation asks for.

    The elements of one that `is_disjoint` never share memory, since different invocations store to them.
    """

    dtype: DType
    dims: tuple[str, ...] = ()
    writable: bool = False
    layout: str | None = None
    is_disjoint: bool = False


@dataclass(frozen=True, slots=True)
class Signature:
    """What a function takes. `lengths` has the lengths that each dimension may be given."""

    is_ufunc: bool
    arguments: tuple[Slot, ...]
    outputs: tuple[Slot, ...]
    lengths: Mapping[str, Sequence[int]]

    @property
    def open_dims(self) -> tuple[str, ...]:
        """The dimensions whose length is not fixed."""
        return tuple(dim for dim, options in self.lengths.items() if len(set(options)) > 1)

    def short_lengths(self) -> dict[str, int]:
        """For each dimension, the length nearest 3 that it may have."""
        return {dim: min(options, key=lambda length: abs(length - 3)) for dim, options in self.lengths.items()}

    def elements(self, outer: tuple[int, ...], lengths: Mapping[str, int]) -> int:
        """How many elements all the operands of such a call have."""
        cores = (math.prod(lengths[dim] for dim in slot.dims) for slot in self.arguments + self.outputs)
        return math.prod(outer) * sum(cores)


@dataclass(frozen=True, slots=True)
class Draw:
    """The values of a call's arguments, before they are laid out in memory. Their outer shapes broadcast to `outer`."""

    mix: Mix
    outer: tuple[int, ...]
    lengths: Mapping[str, int]
    arrays: tuple[np.ndarray, ...]

    @staticmethod
    def of_call(signature: Signature, call: Input, mix: Mix) -> Draw:
        outer, lengths = (), {}
        for slot, operand in zip(signature.arguments + signature.outputs, call.operands, strict=True):
            rank = len(operand.shape) - len(slot.dims)
            outer = operand.shape[:rank]
            lengths.update(zip(slot.dims, operand.shape[rank:], strict=True))
        return Draw(mix, outer, lengths, tuple(operand.view(call.buffers) for operand in call.arguments))

    @staticmethod
    def of_points(points: Sequence[Draw], outer: tuple[int, ...]) -> Draw:
        columns = zip(*(point.arrays for point in points), strict=True)
        arrays = tuple(np.stack(column).reshape(outer + column[0].shape) for column in columns)
        return Draw(points[0].mix, outer, points[0].lengths, arrays)

    def points(self, signature: Signature) -> Iterator[Draw]:
        """Each outer element, as a draw with no outer dimensions."""
        cores = [tuple(self.lengths[dim] for dim in slot.dims) for slot in signature.arguments]
        whole = [np.broadcast_to(array, self.outer + core) for array, core in zip(self.arrays, cores, strict=True)]
        for index in np.ndindex(self.outer):
            yield Draw(self.mix, (), self.lengths, tuple(np.array(array[index]) for array in whole))


class Caller:
    """Makes calls of one function."""

    def __init__(self, signature: Signature, seed: int, constants: Iterable[Number], bans: Bans = NO_BANS) -> None:
        self._signature = signature
        self._choices = RandomChoices(seed)
        self.values = Values(seed, constants)
        self._may_overlap = bans.allows(feat.Layout.OVERLAP)
        self._may_be_empty = bans.allows(feat.Layout.EMPTY)
        self._may_broadcast = bans.allows(feat.Layout.BROADCAST)
        self._layouts = _layout_weights(bans, self._may_broadcast)
        self._own_layouts = _layout_weights(bans, False)

    def calls(self, points: int) -> tuple[Input, ...]:
        """Random calls that have at least `points` sets of kernel arguments between them."""
        choices = self._choices
        if not self._signature.is_ufunc:
            return tuple(self.call(_MIXES[number % len(_MIXES)], ()) for number in range(points))
        # Lengths differ only from call to call, so a kernel that has them gets more calls.
        mixes = _MIXES if self._signature.lengths else _MIXES[:6]
        share = -(-points // len(mixes))
        # A fault in a single operation may need one particular pair of critical values.
        counts = [share + choices.below(3) + (share // 2 + 4) * (mix is Mix.CRITICAL) for mix in mixes]
        calls = [self.call(mix, self.outer_shape(count)) for mix, count in zip(mixes, counts, strict=True)]
        if choices.chance(0.4):
            shapes = ((), (1,), (2,), (3,), (0,), (0,), (2, 0)) if self._may_be_empty else ((), (1,), (2,), (3,))
            calls.append(self.call(Mix.VARIED, choices.pick(shapes)))
        if choices.chance(0.2) and points > FEWEST_POINTS:
            # Long enough to enter a loop that a C compiler has vectorized and unrolled.
            calls.append(self.call(Mix.VARIED, (choices.between(33, 72),), plain=True))
        return tuple(calls)

    def outer_shape(self, points: int) -> tuple[int, ...]:
        leading = self._choices.pick(((), (), (), (), (), (2,), (3,), (2, 2)))
        return (*leading, -(-points // math.prod(leading)))

    def call(self, mix: Mix, outer: tuple[int, ...], plain: bool = False) -> Input:
        """One call. A plain one has every operand contiguous, which is the case that compilers specialize."""
        plain = plain or self._choices.chance(0.3)
        draw = self.draw(mix, outer, self.some_lengths(), may_broadcast=not plain)
        return self.lay_out(draw, "contiguous" if plain else None)

    def draw(self, mix: Mix, outer: tuple[int, ...], lengths: Mapping[str, int], may_broadcast: bool = False) -> Draw:
        slots = self._signature.arguments
        whole = self._choices.below(len(slots)) if slots else 0
        shapes = [
            (self._narrowed(outer) if may_broadcast and number != whole else outer)
            + tuple(lengths[dim] for dim in slot.dims)
            for number, slot in enumerate(slots)
        ]
        arrays = tuple(map(np.reshape, self._logical_values(mix, shapes), shapes))
        return Draw(mix, outer, lengths, arrays)

    def lay_out(self, draw: Draw, layout: str | None, may_overlap: bool = True, plan: Overlap | None = None) -> Input:
        """The draw as a call, with operands in `layout` where they may have it. With None, each gets a random one."""
        signature = self._signature
        operands, buffers = [], []
        for slot, values in zip(signature.arguments, draw.arrays, strict=True):
            own = layout if values.shape else "contiguous"
            layouts = self._own_layouts if slot.is_disjoint else self._layouts
            operands.append(self._operand(slot, values.shape, len(buffers), own or layouts))
            buffers.append(filled(operands[-1], values))
        for slot in signature.outputs:
            shape = draw.outer + tuple(draw.lengths[dim] for dim in slot.dims)
            own = "contiguous" if layout == "broadcast" else layout
            operands.append(self._operand(slot, shape, len(buffers), own or self._own_layouts))
            buffers.append(poisoned(operands[-1]))
        if plan or (may_overlap and self._may_overlap and self._choices.chance(0.2 if signature.is_ufunc else 0.5)):
            self._overlap_two(operands, buffers, plan)
        count = len(draw.arrays)
        return Input(tuple(buffers), tuple(operands[:count]), tuple(operands[count:]))

    def some_lengths(self) -> dict[str, int]:
        choices, allowed = self._choices, self._signature.lengths
        # With several dimensions, most calls would otherwise have one that is empty.
        least = 0 if len(allowed) == 1 or choices.chance(0.3) else 2
        lengths = {dim: choices.pick([n for n in options if n >= least] or options) for dim, options in allowed.items()}
        if len(lengths) > 1 and choices.chance(0.4):
            common = choices.pick([*lengths.values()])
            lengths = {dim: common if common in allowed[dim] else length for dim, length in lengths.items()}
        return lengths if self._may_be_empty else {dim: length or 1 for dim, length in lengths.items()}

    def _narrowed(self, outer: tuple[int, ...]) -> tuple[int, ...]:
        """A shape that broadcasts to `outer`."""
        choices = self._choices
        if not (outer and self._may_broadcast and choices.chance(0.12)):
            return outer
        return tuple(1 if choices.chance(0.5) else extent for extent in outer[choices.below(len(outer) + 1) :])

    def _logical_values(self, mix: Mix, shapes: Sequence[tuple[int, ...]]) -> list[np.ndarray]:
        tied = self._choices.chance(0.25)
        latest: dict[DType, np.ndarray] = {}
        arrays = []
        for slot, shape in zip(self._signature.arguments, shapes, strict=True):
            values = self.values.take(slot.dtype, mix, math.prod(shape))
            if tied and values.size:
                if slot.dtype in latest:
                    values = self.values.tie(values, latest[slot.dtype])
                latest[slot.dtype] = values
            arrays.append(values)
        return arrays

    def _operand(self, slot: Slot, shape: tuple[int, ...], buffer: int, layouts: Weights[str] | str) -> Operand:
        layout = slot.layout or (layouts if isinstance(layouts, str) else self._choices.weighted(layouts))
        return arrange(self._choices, layout, slot.dtype, shape, buffer)

    def _overlap_two(self, operands: list[Operand], buffers: list[bytes], plan: Overlap | None) -> None:
        signature = self._signature
        slots = signature.arguments + signature.outputs
        movable = [
            number
            for number, (slot, operand) in enumerate(zip(slots, operands, strict=True))
            if operand.shape and 0 not in operand.shape and not slot.layout and is_aligned(operand)
        ]
        first_output = len(signature.arguments)
        pairs = [
            (guest, host)
            for guest in movable
            for host in movable
            if (host < first_output <= guest if signature.is_ufunc else host != guest)
            and _may_share(slots[guest], slots[host])
        ]
        if pairs:
            guest, host = pairs[plan.pair % len(pairs)] if plan else self._choices.pick(pairs)
            move = partial(overlap_as, plan) if plan else partial(overlap, self._choices)
            operands[guest], buffers[host] = move(operands[guest], operands[host], buffers[host])
            buffers[guest] = b""


def _may_share(first: Slot, second: Slot) -> bool:
    """Whether two operands may overlap: not if a stored NaN could be read as an integer, or any byte as a Bool."""
    if first.dtype is second.dtype:
        return True
    if first.dtype.is_integer and second.dtype.is_integer:
        return True
    integer, other = (first, second) if first.dtype.is_integer else (second, first)
    return integer.dtype.is_integer and integer.writable and other.dtype.is_float and not other.writable


def _layout_weights(bans: Bans, may_broadcast: bool) -> Weights[str]:
    shows = {"packed": ("unaligned", "stepped"), "scrambled": ("reversed", "stepped", "fortran"), "contiguous": ()}
    return Weights(
        (layout, weight)
        for layout, weight in LAYOUTS.items()
        if (may_broadcast or layout != "broadcast")
        and all(bans.allows(feat.Layout(feature)) for feature in shows.get(layout, (layout,)))
    )


def laid_out_anew(choices: Choices, signature: Signature, call: Input, bans: Bans) -> Input:
    """A call with the same values, and so the same results, in other layouts."""
    operands = call.operands
    shares_memory = len({item.buffer for item in operands}) < len(operands) or any(0 in x.strides for x in operands)
    if shares_memory and not signature.is_ufunc:
        return call
    layouts = _layout_weights(bans, False)
    moved = [
        arrange(choices, slot.layout or choices.weighted(layouts), old.dtype, old.shape, number)
        if old.shape
        else Operand(old.dtype, (), (), number)
        for number, (slot, old) in enumerate(zip(signature.arguments + signature.outputs, operands, strict=True))
    ]
    arguments, outputs = tuple(moved[: len(call.arguments)]), tuple(moved[len(call.arguments) :])
    buffers = [filled(new, old.view(call.buffers)) for new, old in zip(arguments, call.arguments, strict=True)]
    return Input((*buffers, *map(poisoned, outputs)), arguments, outputs, call.launch)
