"""The elements in which two effects differ, and whether samples of the Python account for each."""

from __future__ import annotations

import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from enum import Enum, auto

import numpy as np

from ..calls import Call
from ..compare import SHOWN, Mismatch, compare_effects, differing_positions, mismatches_at
from ..effects import OPAQUE, Effect
from ..memory import View

# How many times as far from the samples as they are from each other a value may be.
_MARGIN = 4
# Fewer samples say nothing about how they cluster.
_ENOUGH = 6
# A distance that is this much smaller than its neighbours is no accident.
_COINCIDENCE = 1e-5
_FOLLOWED = 2048
_CHUNK_ELEMENTS = 1 << 20

# A leaf's path, then the fields of a record, and "real" or "imag".
Key = tuple[str, ...]


class Test(Enum):
    """How a value is tested against the samples.

    A branch that flips makes two clusters, and explains nothing in the gap between them. So a value must be in one of
    the `CLUSTERS`, or `CLUSTERS_AT_LAST` when no more samples will come. `RANGE` asks only that it is near their range.
    """

    CLUSTERS = auto()
    CLUSTERS_AT_LAST = auto()
    RANGE = auto()


@dataclass(slots=True)
class Elements:
    """Differing elements of one real array, by flat position, with the samples' values there and the `true` ones.

    `count` differ in all. Of very many, the worst by distance and by ULPs are followed, and some of the rest.
    """

    key: Key
    shape: tuple[int, ...]
    dtype: np.dtype
    count: int
    positions: np.ndarray
    expected: np.ndarray
    got: np.ndarray
    pending: np.ndarray
    samples: list[np.ndarray] = field(default_factory=list)
    true: np.ndarray | None = None

    @property
    def ulps(self) -> np.ndarray:
        return _ulps(self.expected, self.got, self.dtype)

    @property
    def zeros(self) -> np.ndarray:
        """Where only the sign of a zero differs."""
        return (self.expected == 0) & (self.got == 0)

    @property
    def is_in_a_gap(self) -> bool:
        """Whether some value that is not explained has samples on both sides."""
        samples = np.array([self.expected, *self.samples])
        return bool((self.pending & (samples < self.got).any(axis=0) & (samples > self.got).any(axis=0)).any())

    def values_in(self, arrays: Mapping[Key, np.ndarray]) -> np.ndarray | None:
        array = arrays.get(self.key)
        if array is None and self.key[-1] == "imag" and (real := arrays.get((*self.key[:-1], "real"))) is not None:
            array = np.zeros_like(real)
        return None if array is None or array.shape != self.shape else _at(array, self.positions)

    def add(self, values: np.ndarray) -> None:
        """Keeps a sample, as the expected dtype would hold it."""
        if self.dtype.kind == "f":
            rounded = values.astype(self.dtype).astype(np.longdouble)
            # A scalar may come back in more precision than the Python's, and so be too large for that.
            values = np.where(np.isinf(rounded) & np.isfinite(self.got), values, rounded)
        self.samples.append(values)

    def settle(self, test: Test) -> None:
        """Takes off `pending` what the samples explain."""
        if not self.samples or not self.pending.any():
            return
        at = np.flatnonzero(self.pending)
        expected, got = self.expected[at], self.got[at]
        samples = np.array([expected, *(sample[at] for sample in self.samples)])
        moved = ~_same(samples, expected)
        is_inexact = moved.any(axis=0) | (self.true is not None and ~_same(self.true[at], expected))
        is_near = is_inexact & self._is_near(got, samples, test)
        # An overflow that one order meets and another misses may end as either infinity, or as NaN.
        overflows = (moved & ~(np.isfinite(samples) & np.isfinite(expected))).any(axis=0)
        is_met = _same(samples, got).any(axis=0)
        self.pending[at] = ~np.select([self.zeros[at], np.isfinite(got)], [is_met, is_near], overflows)
        if test is Test.RANGE and self.dtype.kind == "f":
            # With few samples, some elements hardly move by chance. The errors of the others stand in for theirs.
            errors = np.nan_to_num(np.fmax.reduce(abs(np.array(self.samples) - self.expected)), nan=0, posinf=0)
            self.pending &= self.zeros | ~(abs(self.got - self.expected) <= _MARGIN * np.quantile(errors, 0.9))

    def _is_near(self, got: np.ndarray, samples: np.ndarray, test: Test) -> np.ndarray:
        """Whether each value is about as near to a sample, in its column of `samples`, as those are to each other."""
        finite = np.where(np.isfinite(samples), samples, np.nan)
        spread = np.fmax.reduce(finite) - np.fmin.reduce(finite)
        distances = np.nan_to_num(abs(finite - got), nan=np.inf, posinf=np.inf)
        distance, nearest = distances.min(axis=0), finite[distances.argmin(axis=0), np.arange(len(got))]
        if test is Test.RANGE:
            scale = _MARGIN * spread
        elif len(samples) <= _ENOUGH:
            scale = np.zeros_like(spread)
        else:
            # The first row is the expected value, which says nothing of how wide a cluster is. Nor does an exact zero:
            # a sample can cancel to that, where a fused operation leaves a little.
            gaps = abs(finite[1:] - nearest)
            gaps = np.sort(np.where((gaps == 0) & (nearest == 0), np.nan, gaps), axis=0)
            scale = np.fmin(
                np.fmax.reduce(gaps[:4]), np.fmax(np.fmax(*gaps[:2]), _spacing(nearest, self.dtype)) / _COINCIDENCE
            )
            if test is Test.CLUSTERS:
                # So near a lone sample, it has taken the same branch. More samples will tell how wide that cluster is.
                scale = np.where(distance < _COINCIDENCE * scale, 0, scale)
            is_count = (got == np.rint(got)) & (samples == np.rint(samples)).all(axis=0)
            # With no gap that stands out, those between the samples are chance. So they are in a few elements of many.
            is_even = np.fmax.reduce(np.diff(np.sort(finite, axis=0), axis=0)) < spread / 3
            is_even |= len(got) < len(self.positions) / 100
            scale = np.where(is_count, spread, np.where(is_even, np.fmax(scale, spread / _MARGIN), scale))
        return distance <= _MARGIN * np.fmax(scale, _spacing(nearest, self.dtype))


@dataclass(slots=True)
class Differences:
    """`elements` differ in value. `forms` has what the target gave, by path, where a length or a text differs."""

    elements: list[Elements]
    forms: dict[str, object]
    pending_forms: set[str]

    @staticmethod
    def between(expected: Effect, got: Effect, call: Call) -> Differences:
        right, other = expected.arrays(call), got.arrays(call)
        elements, forms = [], {}
        for path, leaf in expected.leaves.items():
            a, b = right.get(path), other.get(path)
            is_untouched = isinstance(leaf.data, View) and b is not None and got.leaves[path].data is not b
            if leaf.form == OPAQUE or (is_untouched and leaf.data == got.leaves[path].data):
                continue
            if _form(expected, right, path) != (form := _form(got, other, path)):
                if a is None or b is None or a.size != b.size or len(differing_positions(a, b)):
                    forms[path] = form
            elif a is not None and b is not None:
                theirs, ours = dict(_parts((path,), b)), dict(_parts((path,), a))
                for key in sorted(ours.keys() | theirs.keys()):
                    zeros = np.broadcast_to(np.zeros((), np.real(a).dtype), a.shape)
                    found = _elements(key, ours.get(key, zeros), theirs.get(key, zeros))
                    elements += [found] if found else []
        return Differences(elements, forms, set(forms))

    @property
    def pending(self) -> int:
        return len(self.pending_forms) + sum(int(each.pending.sum()) for each in self.elements)

    @property
    def followed(self) -> int:
        return sum(len(each.positions) for each in self.elements)

    def settle(self, test: Test) -> None:
        for each in self.elements:
            each.settle(test)

    def mismatches(self, expected: Effect, got: Effect, call: Call) -> tuple[Mismatch, ...]:
        """Returns the first few that are pending, or else the largest. The arguments are those of `between`."""
        paths = self.pending_forms if self.pending else self.forms
        leaves = {path: leaf for path, leaf in expected.leaves.items() if path in paths}
        found = list(compare_effects(replace(expected, leaves=leaves), got, call).mismatches)
        if self.pending:
            chosen = [(each, each.positions[each.pending]) for each in self.elements]
        else:
            ranked = sorted(self.elements, key=lambda each: -each.ulps.max())
            chosen = [(each, each.positions[np.argsort(-each.ulps, kind="stable")]) for each in ranked]
        right, other = expected.arrays(call), got.arrays(call)
        for each, positions in chosen:
            path = each.key[0]
            # A record's field may be an array.
            outer = positions[:SHOWN] // (math.prod(each.shape) // right[path].size)
            found += mismatches_at(path, right[path], other[path], outer)
        return tuple(dict.fromkeys(found))[:SHOWN]

    def add(self, sample: Effect, call: Call, is_true: bool = False) -> None:
        arrays = sample.arrays(call)
        parts = dict(part for path, array in arrays.items() for part in _parts((path,), array))
        for each in self.elements:
            if (values := each.values_in(parts)) is not None:
                # A NaN of higher precision explains nothing: NumPy's wide floats give one where Python's go complex.
                each.add(np.where(is_true & np.isnan(values), each.expected, values))
                each.true = values if is_true else each.true
        self.pending_forms -= {path for path, form in self.forms.items() if _form(sample, arrays, path) == form}


def _form(effect: Effect, arrays: Mapping[str, np.ndarray], path: str) -> object:
    """Returns what must be equal before the numbers of a leaf can be compared."""
    if path not in arrays:
        return effect.leaves[path].form.replace("tuple", "list", 1) if path in effect.leaves else None
    array = arrays[path]
    return array.shape if array.dtype.kind in "biufc" or array.dtype.names else (array.shape, array.tolist())


def _parts(key: Key, array: np.ndarray) -> Iterator[tuple[Key, np.ndarray]]:
    for name in array.dtype.names or ():
        yield from _parts((*key, name), array[name])
    if array.dtype.kind in "biufc":
        yield (*key, "real"), np.real(array)
    if array.dtype.kind == "c":
        yield (*key, "imag"), np.imag(array)


def _at(array: np.ndarray, positions: np.ndarray) -> np.ndarray:
    return array.flat[positions].astype(np.longdouble)


def _same(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    return ((a == b) & (np.signbit(a) == np.signbit(b))) | (np.isnan(a) & np.isnan(b))


def _spacing(values: np.ndarray, dtype: np.dtype) -> np.ndarray:
    if dtype.kind != "f":
        return np.zeros_like(values)
    info = np.finfo(dtype)
    exponent = np.where(values == 0, info.minexp, np.maximum(np.frexp(values)[1] - 1, info.minexp))
    return np.ldexp(np.ones_like(values), exponent - info.nmant)


def _ulps(expected: np.ndarray, got: np.ndarray, dtype: np.dtype) -> np.ndarray:
    """Returns distances in units of the last place of the expected values, which have this dtype."""
    if dtype.kind != "f":
        return np.full(expected.shape, np.inf)
    return np.nan_to_num(abs(got - expected) / _spacing(expected, dtype), nan=np.inf, posinf=np.inf)


def _elements(key: Key, a: np.ndarray, b: np.ndarray) -> Elements | None:
    count = len(positions := differing_positions(a, b))
    if count > 4 * _FOLLOWED:
        chunks = np.array_split(positions, count // _CHUNK_ELEMENTS + 1)
        worst = _worst(a, b, np.concatenate([_worst(a, b, chunk) for chunk in chunks]))
        positions = np.union1d(worst, positions[:: count // _FOLLOWED])
    if not count:
        return None
    return Elements(key, a.shape, a.dtype, count, positions, _at(a, positions), _at(b, positions), positions >= 0)


def _worst(a: np.ndarray, b: np.ndarray, positions: np.ndarray) -> np.ndarray:
    """Returns the positions with the largest distances, the largest relative ones, and wrong signs of zeros."""
    x, y = (array.flat[positions].astype(np.float64) for array in (a, b))
    distance = np.nan_to_num(abs(x - y), nan=np.inf)
    scores = distance, np.nan_to_num(distance / abs(x), nan=0), distance == 0
    return np.unique([positions[np.argpartition(score, -_FOLLOWED)[-_FOLLOWED:]] for score in scores])
