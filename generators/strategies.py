"""Hypothesis strategies for dtypes, strided arrays and kernels, for use in your own tests."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable, Sequence
from functools import cache
from typing import Any, TypeVar

import numpy as np
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, from_dtype

from ..oracles.case import Case
from ..oracles.dtypes import BY_NUMPY_NAME, DTYPES, DType
from ..oracles.tree import Program
from .choices import Choices
from .edges import edge_values
from .features.steering import Constraints
from .features.vocabulary import misspelling
from .inputs.layouts import LAYOUTS, arrange, filled
from .ordinary.programs import programs
from .ordinary.programs.steering import Avoid
from .trials import Trial, generate_from, steered_case

__all__ = ["cases", "dtypes", "kernels", "strided_arrays", "trials", "values"]

T = TypeVar("T")

# Hypothesis gives up on an example of more than a few thousand choices.
_LARGEST = 60

Faults = Iterable[str | Iterable[str]] | Constraints


class _DrawnChoices(Choices):
    def __init__(self, draw: st.DrawFn) -> None:
        self._draw = draw
        self._builds: list[Callable[[], Any]] = []
        # A strategy's draws form a span, which the shrinker treats as one thing. Making a strategy is slow, so one
        # serves for every part.
        self._span = _built(self._build_with)

    def below(self, count: int) -> int:
        return self._draw(_below(count))

    def part(self, build: Callable[[], T]) -> T:
        self._builds.append(build)
        return self._draw(self._span)

    def _build_with(self, draw: st.DrawFn) -> Any:
        outer, self._draw = self._draw, draw
        made = self._builds.pop()()
        self._draw = outer
        return made


@st.composite
def _built(draw: st.DrawFn, build: Callable[[st.DrawFn], T]) -> T:
    return build(draw)


@cache
def _below(count: int) -> st.SearchStrategy[int]:
    return st.integers(0, count - 1)


def dtypes(among: Sequence[DType] = DTYPES) -> st.SearchStrategy[DType]:
    """Scalar types of the kernel language. Each has a `spelling` and a `numpy_name`."""
    return st.sampled_from(among)


def values(dtype: DType) -> st.SearchStrategy[np.generic]:
    """NumPy scalars of this type: any at all, but often one at which arithmetic tends to go wrong."""
    numpy_type = np.dtype(dtype.numpy_name)
    if dtype.is_bool or dtype.is_complex:
        return from_dtype(numpy_type)
    return from_dtype(numpy_type) | st.sampled_from(edge_values(dtype)).map(numpy_type.type)


@st.composite
def strided_arrays(
    draw: st.DrawFn,
    dtype: DType | str | st.SearchStrategy[DType] | None = None,
    shape: tuple[int, ...] | st.SearchStrategy[tuple[int, ...]] | None = None,
    layouts: Sequence[str] = tuple(LAYOUTS),
) -> np.ndarray:
    """Writable arrays that may be reversed, stepped, transposed, broadcast, offset, unaligned or empty.

    They shrink towards a short contiguous array of zeros. `dtype` may be a NumPy name, such as "float32".
    """
    if unknown := [name for name in layouts if name not in LAYOUTS]:
        raise ValueError(f"unknown layout {unknown[0]!r}: choose among {', '.join(LAYOUTS)}")
    if isinstance(dtype, str) and dtype not in BY_NUMPY_NAME:
        raise ValueError(f"unknown dtype {dtype!r}: choose among {', '.join(BY_NUMPY_NAME)}")
    if not isinstance(dtype, DType):
        dtype = BY_NUMPY_NAME[dtype] if isinstance(dtype, str) else draw(dtypes() if dtype is None else dtype)
    if not isinstance(shape, tuple):
        shape = draw(array_shapes(min_side=0, max_side=5) if shape is None else shape)
    operand = arrange(_DrawnChoices(draw), draw(st.sampled_from(layouts)), dtype, shape, 0)
    size = math.prod(shape)
    elements = np.array(draw(st.lists(values(dtype), min_size=size, max_size=size)), dtype.numpy_name)
    return operand.view([bytearray(filled(operand, elements))])


def _steering(avoid: Faults) -> Constraints:
    if isinstance(avoid, Constraints):
        return avoid
    faults = [avoid] if isinstance(avoid, str) else avoid
    steering = frozenset(frozenset([fault] if isinstance(fault, str) else fault) for fault in faults)
    for complaint in filter(None, (misspelling(feature) for fault in steering for feature in fault)):
        raise ValueError(f"in `avoid`, {complaint}")
    return Constraints(steering)


@st.composite
def cases(draw: st.DrawFn, avoid: Faults = (), largest: int = _LARGEST) -> Case:
    """Valid kernels of about `largest` operations at most, each with inputs on which it ends and stays in bounds.

    Each item of `avoid` is a feature to leave out, such as "type:Complex*", or a set of features not to combine.
    """
    return steered_case(_DrawnChoices(draw), _steering(avoid), largest)[1]


def kernels(avoid: Faults = (), largest: int = _LARGEST) -> st.SearchStrategy[Program]:
    """The programs of `cases`. The function to call is named `kernel`."""
    return cases(avoid, largest).map(lambda case: case.program)


@st.composite
def trials(draw: st.DrawFn, avoid: Faults = (), largest: int = _LARGEST) -> Trial:
    """Trials as a campaign has them: `cases`, metamorphic variants of them, and invalid programs."""
    return generate_from(_DrawnChoices(draw), _steering(avoid), largest)


@st.composite
def numpy_programs(draw: st.DrawFn, avoid: Avoid) -> programs.Program:
    """Programs as a campaign of NumPy has them. This one is for the harness."""
    return programs.generate_from(_DrawnChoices(draw), avoid)
