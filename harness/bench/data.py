"""The arrays that a kernel is timed on, and the checksum of its outputs."""

from __future__ import annotations

import hashlib
import math
from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from ..workers.racing import bytes_of

LAYOUTS = CONTIGUOUS, STRIDED, TRANSPOSED = "contiguous", "strided", "transposed"
# NumPy promises no more than this, so a round may put an array at any multiple of it.
_ALIGNMENT = 16
_PAGE = 4096
_POISON = 0x01  # also a valid Bool


@dataclass(frozen=True, slots=True)
class Operand:
    """A benchmark's array. `shape` is the loop's length and then the core's extents. An output has no `values`,
    unless it `is_updated`, as an array is that a workgroup kernel stores to.

    Its `repr` is part of a kernel's digest, so a change to the fields ends comparisons with stored runs.
    """

    name: str
    dtype: str
    shape: tuple[int, ...]
    values: tuple[float, float] | None = None
    layout: str = CONTIGUOUS
    is_array: bool = False  # the kernel takes it as an array, even if its core is `()`
    is_updated: bool = field(default=False, repr=False)

    @property
    def size(self) -> int:
        return math.prod(self.shape) * np.dtype(self.dtype).itemsize

    @property
    def is_output(self) -> bool:
        return self.values is None or self.is_updated


def make_arrays(operands: Sequence[Operand], placement: int = 0) -> list[np.ndarray]:
    """Returns the arrays, always with the same values. `placement` moves them in their pages, and so in the caches."""
    places = np.random.default_rng([1, placement])
    arrays = []
    for number, operand in enumerate(operands):
        array = _placed(operand, _ALIGNMENT * int(places.integers(_PAGE // _ALIGNMENT)))
        if operand.values is not None:
            array[...] = _values(np.random.default_rng([0, number]), operand, *operand.values)
        arrays.append(array)
    return arrays


def poison(outputs: Sequence[np.ndarray]) -> None:
    """Overwrites the outputs, so that no arm passes with the results that another left there."""
    for output in outputs:
        output.view(np.uint8)[...] = _POISON


def checksum(outputs: Sequence[np.ndarray]) -> str:
    return hashlib.sha256(b"".join(bytes_of(output).tobytes() for output in outputs)).hexdigest()[:16]


def difference(names: Sequence[str], expected: Sequence[np.ndarray], got: Sequence[np.ndarray]) -> str:
    for name, wanted, found in zip(names, expected, got, strict=True):
        wrong = np.argwhere((bytes_of(wanted) != bytes_of(found)).any(axis=-1))
        if len(wrong):
            first = tuple(map(int, wrong[0]))
            where = f"{name}[{', '.join(map(str, first))}]"
            return f"{len(wrong):,} of {wanted.size:,} elements differ; {where} is {found[first]}, not {wanted[first]}"
    return ""


def _placed(operand: Operand, offset: int) -> np.ndarray:
    shape, core = list(operand.shape), operand.shape[1:]
    if operand.layout == STRIDED:
        shape[-1] *= 2
    elif operand.layout == TRANSPOSED:
        shape = [shape[0], *reversed(core)] if len(core) > 1 else shape[::-1]
    size = math.prod(shape) * np.dtype(operand.dtype).itemsize
    memory = np.zeros(size + _PAGE, np.uint8)
    start = (offset - memory.ctypes.data) % _PAGE
    array = memory[start : start + size].view(operand.dtype).reshape(shape)
    if operand.layout == TRANSPOSED:
        return array.transpose(0, *range(len(core), 0, -1)) if len(core) > 1 else array.T
    return array[..., ::2] if operand.layout == STRIDED else array


def _values(random: np.random.Generator, operand: Operand, low: float, high: float) -> np.ndarray:
    kind = np.dtype(operand.dtype).kind
    if kind in "biu":
        return random.integers(int(low), int(high), operand.shape, np.dtype(operand.dtype), endpoint=True)
    real = random.uniform(low, high, operand.shape)
    return real + 1j * random.uniform(low, high, operand.shape) if kind == "c" else real
