"""Compares results bit for bit. There is no tolerance, but all NaNs are one value."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from .case import Result
from .dtypes import DType


@dataclass(frozen=True, slots=True)
class Difference:
    result: int
    index: tuple[int, ...]
    dtype: DType
    expected: bytes
    got: bytes

    def __str__(self) -> str:
        expected, got = describe(self.dtype, self.expected), describe(self.dtype, self.got)
        return f"result {self.result}{list(self.index) or ''}: expected {expected}, got {got}"


@dataclass(frozen=True, slots=True)
class Comparison:
    """Counts of elements, and the first few that differ."""

    compared: int
    differing: int
    differences: tuple[Difference, ...]

    @property
    def agrees(self) -> bool:
        return self.differing == 0


def compare(expected: Sequence[Result], got: Sequence[Result], limit: int = 8) -> Comparison:
    """Compares results element by element. Raises ValueError if their number, types or shapes differ."""
    forms = [[(result.dtype, result.shape) for result in side] for side in (expected, got)]
    if forms[0] != forms[1]:
        raise ValueError(f"expected results of the form {forms[0]}, got {forms[1]}")
    compared = differing = 0
    differences: list[Difference] = []
    for number, (right, other) in enumerate(zip(expected, got, strict=True)):
        size = right.dtype.size
        compared += len(right.data) // size if right.written is None else right.written.count(1)
        if right.data == other.data:
            continue
        positions = differing_positions(right, other)
        differing += len(positions)
        for position in positions[: limit - len(differences)].tolist():
            index = tuple(int(axis) for axis in np.unravel_index(position, right.shape))
            element = slice(position * size, (position + 1) * size)
            differences.append(Difference(number, index, right.dtype, right.data[element], other.data[element]))
    return Comparison(compared, differing, tuple(differences))


def differing_positions(expected: Result, got: Result) -> np.ndarray:
    """The flat positions of the written elements that differ."""
    part = expected.dtype.part
    differs = np.frombuffer(expected.data, f"u{part.size}") != np.frombuffer(got.data, f"u{part.size}")
    if part.is_float:
        with np.errstate(invalid="ignore"):
            nans = [np.isnan(np.frombuffer(side.data, part.numpy_name)) for side in (expected, got)]
        differs &= ~(nans[0] & nans[1])
    if expected.dtype.is_complex:
        differs = differs[0::2] | differs[1::2]
    if expected.written is not None:
        differs &= np.frombuffer(expected.written, bool)
    return np.flatnonzero(differs)


def decimal(dtype: DType, bits: bytes) -> str:
    if dtype.is_bool:
        return {0: "False", 1: "True"}.get(bits[0], "neither True nor False")
    parts = [str(part) for part in np.frombuffer(bits, dtype.part.numpy_name)]
    return f"{parts[0]}{'' if parts[1].startswith('-') else '+'}{parts[1]}j" if dtype.is_complex else parts[0]


def hexadecimal(dtype: DType, bits: bytes) -> str:
    size = dtype.part.size
    return " ".join(f"0x{part:0{2 * size}x}" for part in np.frombuffer(bits, f"u{size}").tolist())


def describe(dtype: DType, bits: bytes) -> str:
    return f"{decimal(dtype, bits)} ({hexadecimal(dtype, bits)})"
