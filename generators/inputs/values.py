"""Input values, made in bulk."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from enum import Enum
from functools import cache

import numpy as np

from ...oracles.dtypes import DType
from ..edges import Number, critical_values, edge_values, neighbours

# For each type, a case has a pool with this many values of each sort.
_SORT_SIZE = 128
_ORDINARY, _SMALL, _TAME, _WIDE, _BITS, _OWN, _EDGE, _CRITICAL = range(8)
_SLOTS = 8


class Mix(Enum):
    """The sorts of value in one call, in eighths. Edge values have mixes of their own, since a NaN hides others."""

    ORDINARY = (_ORDINARY,) * 7 + (_SMALL,)
    GENERIC = (_ORDINARY,) * 8
    SMALL = (_SMALL,) * 6 + (_OWN, _ORDINARY)
    TAME = (_TAME,) * 8
    WIDE = (_WIDE,) * 5 + (_BITS, _BITS, _SMALL)
    VARIED = (_ORDINARY,) * 3 + (_SMALL, _WIDE, _OWN, _EDGE, _CRITICAL)
    EDGES = (_EDGE,) * 5 + (_OWN, _OWN, _SMALL)
    CRITICAL = (_CRITICAL,) * 7 + (_EDGE,)

    __hash__ = object.__hash__


class Values:
    """A seeded supply of values. `constants` are the kernel's own, which are drawn too, with their neighbours."""

    def __init__(self, seed: int, constants: Iterable[Number] = ()) -> None:
        # NumPy keeps a bit generator's raw output the same in every version, but not its distributions.
        self._raw = np.random.PCG64(seed).random_raw
        self._constants = [*constants, 0]
        self._pools: dict[DType, np.ndarray] = {}
        self._draws = np.empty(0, np.intp)

    def take(self, dtype: DType, mix: Mix, count: int) -> np.ndarray:
        if dtype.is_complex:
            return self.take(dtype.part, mix, 2 * count).view(dtype.numpy_name)
        if dtype not in self._pools:
            self._pools[dtype] = self._pool(dtype)
        return self._pools[dtype][_places(mix)[self._draw(count)]]

    def tie(self, values: np.ndarray, other: np.ndarray) -> np.ndarray:
        """`values`, with about half of them made equal to `other`'s, or the next value up or down."""
        draws = self._draw(len(values)) & 7
        near = np.resize(other, len(values)) if len(other) != len(values) else other
        if values.dtype.kind in "iuf":
            bits = f"i{values.itemsize}"
            near = (near.view(bits) + np.array([0, 0, 1, -1, 0, 0, 0, 0], bits)[draws]).view(values.dtype)
        return np.where(draws < 4, near, values)

    def _draw(self, count: int) -> np.ndarray:
        if count > len(self._draws):
            self._draws = (self._raw(count + 2048) % (_SLOTS * _SORT_SIZE)).astype(np.intp)
        drawn, self._draws = self._draws[:count], self._draws[count:]
        return drawn

    def _pool(self, dtype: DType) -> np.ndarray:
        raw = self._raw((8, _SORT_SIZE))
        if dtype.is_bool:
            return (raw.ravel() & 1).astype(bool)
        tables = (neighbours(self._constants, dtype), *_tables(dtype))
        listed = [table[row % len(table)] for table, row in zip(tables, raw[_OWN:], strict=True)]
        made = _made_floats(raw, dtype) if dtype.is_float else _made_integers(raw, dtype)
        bits = raw[_BITS].astype(f"u{dtype.size}").view(dtype.numpy_name)
        return np.concatenate([*(sort.astype(dtype.numpy_name) for sort in made), bits, *listed])


def _made_floats(raw: np.ndarray, dtype: DType) -> Sequence[np.ndarray]:
    unit = (raw[:_BITS] >> 11) * 2.0**-53
    low = (raw[:_BITS] & 2047).astype(np.int32)
    reach = 12 if dtype.size == 2 else 10 * dtype.size
    ordinary = np.ldexp(unit[_ORDINARY] * 2 - 0.8, low[_ORDINARY] % 6)
    small = np.copysign(low[_SMALL] % 12 / 2, unit[_SMALL] - 0.4)
    tame = np.ldexp(unit[_TAME], low[_TAME] % 2 * 3)
    wide = np.ldexp(unit[_WIDE] * 2 - 1, low[_WIDE] % (reach * 3 // 2) - reach // 2)
    return ordinary, small, tame, wide


def _made_integers(raw: np.ndarray, dtype: DType) -> Sequence[np.ndarray]:
    low = (raw[:_WIDE] & 0xFFFF).astype(np.int64)
    ordinary = low[_ORDINARY] % 120 + 1
    small = low[_SMALL] % 10
    if dtype.is_signed:
        ordinary, small = np.where(low[_ORDINARY] % 7 < 2, -ordinary, ordinary), small - 3
    # Every length of number is as likely as any other.
    whole = raw[_WIDE].view(np.int64) if dtype.is_signed else raw[_WIDE]
    wide = whole >> (raw[_WIDE] % (dtype.bits - 2) + (64 - dtype.bits)).astype(whole.dtype)
    return ordinary, small, low[_TAME] % 4, wide


@cache
def _tables(dtype: DType) -> tuple[np.ndarray, np.ndarray]:
    return np.array(edge_values(dtype), dtype.numpy_name), np.array(critical_values(dtype), dtype.numpy_name)


@cache
def _places(mix: Mix) -> np.ndarray:
    return np.concatenate([np.arange(_SORT_SIZE) + sort * _SORT_SIZE for sort in mix.value])
