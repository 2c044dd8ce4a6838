"""A case: a program, the function to call, and inputs as exact bits in memory."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import PurePath
from typing import Literal

import numpy as np

from .dtypes import BY_NUMPY_NAME, UINT8, DType
from .tree import Function, Program


@dataclass(frozen=True, slots=True)
class Operand:
    """A strided view of a buffer of its input. `offset` is that of the first element; it and strides are bytes."""

    dtype: DType
    shape: tuple[int, ...]
    strides: tuple[int, ...]
    buffer: int
    offset: int = 0

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    def span(self) -> tuple[int, int]:
        """The first byte that it touches, and the one after the last."""
        if 0 in self.shape:
            return self.offset, self.offset
        reaches = [(extent - 1) * stride for extent, stride in zip(self.shape, self.strides, strict=True)]
        low = self.offset + sum(reach for reach in reaches if reach < 0)
        return low, self.offset + sum(reach for reach in reaches if reach > 0) + self.dtype.size

    def offsets(self) -> list[int]:
        """Where each element starts, in C order."""
        return strided_offsets(self.offset, self.shape, self.strides)

    def at(self, index: Sequence[int]) -> Operand:
        """What is left when its first axes are indexed. An axis of one element broadcasts."""
        axes = zip(index, self.shape, self.strides, strict=False)
        offset = self.offset + sum(position * stride for position, extent, stride in axes if extent > 1)
        return replace(self, shape=self.shape[len(index) :], strides=self.strides[len(index) :], offset=offset)

    def view(self, buffers: Sequence[bytes | bytearray | memoryview | np.ndarray]) -> np.ndarray:
        """A NumPy view of it, which is writable if its buffer is."""
        if 0 in self.shape:
            return np.empty(self.shape, self.dtype.numpy_name)
        return np.ndarray(self.shape, self.dtype.numpy_name, buffers[self.buffer], self.offset, self.strides)


Axes = tuple[int, int, int]


@dataclass(frozen=True, slots=True)
class Launch:
    """The `[groups, size, subgroup_size]` of a call. The last is None if the kernel uses no subgroup function."""

    groups: Axes
    size: Axes
    subgroup_size: int | None = None

    @property
    def invocations(self) -> int:
        return math.prod(self.groups) * math.prod(self.size)

    @property
    def subscript(self) -> tuple[Axes | int, ...]:
        """The key with which a loaded kernel is launched: `kernel[launch.subscript](...)`."""
        return (self.groups, self.size) + (() if self.subgroup_size is None else (self.subgroup_size,))

    def __str__(self) -> str:
        """The subscript as a user would write it."""
        return f"[{', '.join([axes_text(self.groups), axes_text(self.size), *map(str, self.subscript[2:])])}]"


def axes_text(axes: Axes) -> str:
    """The extents as Python, without trailing axes of 1."""
    return str(axes if axes[2] != 1 else axes[:2] if axes[1] != 1 else axes[0])


@dataclass(frozen=True, slots=True)
class Input:
    """One call of the loaded function. Operands that name one buffer may overlap.

    A ufunc's operands may have outer dimensions, which broadcast. An undecorated function has no `outputs`, and takes
    a scalar as an operand of shape (). The bytes under an output are its poison. A workgroup kernel is called as an
    undecorated function is, with a `launch`.
    """

    buffers: tuple[bytes, ...]
    arguments: tuple[Operand, ...]
    outputs: tuple[Operand, ...] = ()
    launch: Launch | None = None

    @property
    def operands(self) -> tuple[Operand, ...]:
        return self.arguments + self.outputs

    def arrays(self) -> tuple[list[np.ndarray], list[np.ndarray]]:
        """The arguments and the outputs, as views of a fresh copy of the buffers."""
        memory = [bytearray(buffer) for buffer in self.buffers]
        return [item.view(memory) for item in self.arguments], [item.view(memory) for item in self.outputs]


@dataclass(frozen=True, slots=True)
class Case:
    program: Program
    entry: str
    inputs: tuple[Input, ...]

    @property
    def function(self) -> Function:
        return self.program.function(self.entry)


@dataclass(frozen=True, slots=True)
class Result:
    """An array that a call left behind, in C order. `written` has a byte for each element; None means all of them.

    A ufunc's results are its outputs. Those of an undecorated function are its return value, if it has one, and then
    each of its array arguments. A workgroup kernel that can print has one more: its text, as UTF-8 in a UInt8 array.
    """

    dtype: DType
    shape: tuple[int, ...]
    data: bytes
    written: bytes | None = None

    @staticmethod
    def of(array: np.ndarray | np.generic) -> Result:
        return Result(BY_NUMPY_NAME[array.dtype.name], array.shape, array.tobytes())

    @staticmethod
    def of_text(printed: str) -> Result:
        data = printed.encode(errors="surrogatepass")
        return Result(UINT8, (len(data),), data)

    def text(self) -> str:
        return self.data.decode(errors="surrogatepass")

    def array(self) -> np.ndarray:
        return np.frombuffer(self.data, self.dtype.numpy_name).reshape(self.shape)


@dataclass(frozen=True, slots=True)
class Place:
    """A line of a kernel. It `is_elsewhere` if it is not in the file of the kernel that was launched."""

    file: str
    line: int
    is_elsewhere: bool = False

    def __str__(self) -> str:
        return f"line {self.line}" + f" of {PurePath(self.file).name}" * self.is_elsewhere


@dataclass(frozen=True, slots=True)
class Hazard:
    """Why a launch has no one result: a data race, a barrier or subgroup operation that diverges, or order dependence.

    `example` names the invocations and `places` are their lines. The rest is about the two sides of a race.
    """

    kind: Literal["race", "divergence", "order"]
    example: str = ""
    places: tuple[Place, ...] = ()
    is_between_groups: bool = False
    is_between_stores: bool = False

    @property
    def is_in_one_statement(self) -> bool:
        return self.kind == "race" and self.places[0] == self.places[1]


@dataclass(frozen=True, slots=True)
class OracleVerdict:
    """What the oracle says of one input. Only a judged input has results; the others have a reason.

    `unpromised` has the flat position of each outer element that met a gap, with the reason. It has no results.
    Equal outer elements of a long call are evaluated once: `reuse` is the number of elements for each evaluation.
    `unwritten` is the line that read a shared cell which had not been written.
    """

    status: Literal["judged", "invalid", "unjudged"]
    results: tuple[Result, ...] = ()
    reason: str = ""
    steps: int = 0
    depth: int = 0
    unpromised: tuple[tuple[int, str], ...] = ()
    reuse: float = 1.0
    hazard: Hazard | None = None
    unwritten: Place | None = None

    @property
    def judged(self) -> bool:
        return self.status == "judged"


def strided_offsets(start: int, shape: Sequence[int], strides: Sequence[int]) -> list[int]:
    offsets = [start]
    for extent, stride in zip(shape, strides, strict=True):
        offsets = [offset + index * stride for offset in offsets for index in range(extent)]
    return offsets


def c_strides(dtype: DType, shape: Sequence[int]) -> tuple[int, ...]:
    return tuple(dtype.size * math.prod(shape[axis + 1 :]) for axis in range(len(shape)))


POISON = b"\xa5"


def contiguous_input(
    arguments: Sequence[np.ndarray | np.generic],
    outputs: Sequence[tuple[DType, tuple[int, ...]]] = (),
    launch: Launch | None = None,
) -> Input:
    """The plainest input with these values: every operand in C order, in a buffer of its own."""
    forms = [(BY_NUMPY_NAME[array.dtype.name], array.shape) for array in arguments] + list(outputs)
    operands = tuple(Operand(dtype, shape, c_strides(dtype, shape), n) for n, (dtype, shape) in enumerate(forms))
    buffers = [array.tobytes() for array in arguments]
    buffers += [POISON * (dtype.size * math.prod(shape)) for dtype, shape in outputs]
    return Input(tuple(buffers), operands[: len(arguments)], operands[len(arguments) :], launch)
