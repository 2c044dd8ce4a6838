"""Fixed inputs for a function, from its signature: small values in every layout."""

from __future__ import annotations

import itertools
import math
import random
from collections.abc import Sequence

import numpy as np

from ...oracles.case import POISON, Input, Launch, Operand, c_strides
from ...oracles.dtypes import ArrayType, DType, Type, element_type
from ...oracles.tree import Function

LAYOUTS = ("C", "Fortran", "reversed", "stepped", "zero-stride", "offset", "unaligned", "odd-strides")
_EXTENTS = (3, 0, 5, 1, 2, 8, 4)
_FLOATS = (0.0, -0.0, 0.1, 0.5, 1.0, -1.5, 2.0, 3.25, -7.0, 100.0)
_OVERLAPS = ("same", "ahead", "reversed")
# Groups, and their size. A driver compiles anew for each size, so there are few.
_LAUNCHES = (
    *(((3, 1, 1), (1, 1, 1)), ((1, 1, 1), (70, 1, 1)), ((2, 3, 1), (5, 3, 1)), ((2, 1, 2), (2, 3, 4))),
    *(((1, 2, 3), (1, 1, 1)), ((0, 1, 1), (5, 3, 1)), ((4, 1, 1), (5, 3, 1))),
)

Shape = tuple[int, ...]


def inputs_in_every_layout(function: Function, params: Sequence[Type], overlapping: bool = False) -> tuple[Input, ...]:
    """Inputs of each extent and layout. If `overlapping`, each operand overlaps the first argument of its dtype."""
    rng = random.Random(0)
    inputs = []
    for turn, layout in itertools.product(range(len(_EXTENTS)), _OVERLAPS if overlapping else LAYOUTS):
        arguments, outputs = _forms(function, params, turn)
        memory = _Memory(rng)
        place = memory.overlaid if overlapping else memory.laid_out
        operands = [place(dtype, shape, layout, is_output=False) for dtype, shape in arguments]
        results = [place(dtype, shape, layout, is_output=True) for dtype, shape in outputs]
        inputs.append(Input(tuple(map(bytes, memory.buffers)), tuple(operands), tuple(results)))
    return tuple(inputs)


def inputs_at_every_launch(params: Sequence[Type], subgroup_size: int | None) -> tuple[Input, ...]:
    """Inputs of a workgroup kernel, in each layout with no zero stride. An array has a row for each invocation."""
    rng, inputs = random.Random(0), []
    for (groups, size), layout in zip(_LAUNCHES, (each for each in LAYOUTS if each != "zero-stride"), strict=True):
        memory, launch = _Memory(rng), Launch(groups, size, subgroup_size)
        ranks = [kind.rank or 0 if isinstance(kind, ArrayType) else 0 for kind in params]
        operands = [
            memory.laid_out(element_type(kind), (launch.invocations, 3)[:rank], layout, is_output=False)
            for kind, rank in zip(params, ranks, strict=True)
        ]
        inputs.append(Input(tuple(map(bytes, memory.buffers)), tuple(operands), launch=launch))
    return tuple(inputs)


def _forms(
    function: Function, params: Sequence[Type], turn: int
) -> tuple[list[tuple[DType, Shape]], list[tuple[DType, Shape]]]:
    def extent(step: int) -> int:
        return _EXTENTS[(turn + 2 * step) % len(_EXTENTS)]

    dtypes = [element_type(kind) for kind in params]
    if function.kind == "plain":
        ranks = [kind.rank or 0 if isinstance(kind, ArrayType) else 0 for kind in params]
        return [(dtype, (extent(0),) * rank) for dtype, rank in zip(dtypes, ranks, strict=True)], []
    layout = function.ufunc_layout
    cores = layout.cores
    names = list(dict.fromkeys(itertools.chain(*cores)))
    outer = ((), (2,), (2, 1, 2))[turn % 3] if names else ((17,), (0,), (), (3, 4))[turn % 4]
    forms = [
        (dtype, outer + tuple(extent(names.index(name)) for name in core))
        for dtype, core in zip([*dtypes, function.returns] if function.returns else dtypes, cores, strict=True)
    ]
    return forms[: len(layout.inputs)], forms[len(layout.inputs) :]


class _Memory:
    def __init__(self, rng: random.Random) -> None:
        self.rng = rng
        self.buffers: list[bytearray] = []
        self.first: dict[DType, int] = {}

    def laid_out(self, dtype: DType, shape: Shape, layout: str, is_output: bool) -> Operand:
        strides = _strides(dtype, shape, "C" if is_output and layout == "zero-stride" else layout)
        low, high = Operand(dtype, shape, strides, 0).span()
        lead = {"offset": 3 * dtype.size, "unaligned": 1}.get(layout, 0)
        operand = Operand(dtype, shape, strides, len(self.buffers), lead - low)
        self.buffers.append(bytearray(POISON * (lead + high - low)))
        if not is_output:
            operand.view(self.buffers)[...] = self._values(dtype, operand.size).reshape(shape)
        return operand

    def overlaid(self, dtype: DType, shape: Shape, overlap: str, is_output: bool) -> Operand:
        if not shape and not is_output:
            return self.laid_out(dtype, shape, "C", is_output)
        if dtype not in self.first:
            self.first[dtype], overlap = len(self.buffers), "same"
            self.buffers.append(bytearray())
        strides = _strides(dtype, shape, "reversed" if overlap == "reversed" else "C")
        low, high = Operand(dtype, shape, strides, 0).span()
        lead = dtype.size if overlap == "ahead" else 0
        buffer = self.buffers[self.first[dtype]]
        buffer += self._values(dtype, max(0, lead + high - low - len(buffer)) // dtype.size).tobytes()
        return Operand(dtype, shape, strides, self.first[dtype], lead - low)

    def _values(self, dtype: DType, count: int) -> np.ndarray:
        def pick(options: Sequence[float]) -> float:
            # random() is the one method whose sequence Python promises to keep.
            return options[int(self.rng.random() * len(options))]

        options = _FLOATS if dtype.level > 1 else range(max(dtype.min, -4), min(dtype.max, 8) + 1)
        values = [complex(pick(options), pick(options)) if dtype.is_complex else pick(options) for _ in range(count)]
        return np.array(values, dtype.numpy_name)


def _strides(dtype: DType, shape: Shape, layout: str) -> Shape:
    if layout == "Fortran":
        return c_strides(dtype, shape[::-1])[::-1]
    if layout == "odd-strides":
        return tuple((dtype.size + 1) * math.prod(shape[axis + 1 :]) for axis in range(len(shape)))
    strides = tuple(stride * {"reversed": -1, "stepped": 3}.get(layout, 1) for stride in c_strides(dtype, shape))
    return (*strides[:-1], 0) if layout == "zero-stride" and shape else strides
