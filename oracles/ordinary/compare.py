"""Compares what two calls did. There is no tolerance, but all NaNs are one value, and scalars have no type."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from .calls import Call
from .effects import ARRAY, OPAQUE, Effect, Leaf
from .memory import View

SHOWN = 8
_CHUNK_ELEMENTS = 1 << 22


@dataclass(frozen=True, slots=True)
class Mismatch:
    """One element that differs, or a whole leaf. `only_type` is set if the values are equal, and the type is not."""

    path: str
    expected: str
    got: str
    dtype: str = ""
    expected_bits: str = ""
    got_bits: str = ""
    only_type: bool = False

    def __str__(self) -> str:
        return f"{self.path}: expected {self.expected}, got {self.got}"


@dataclass(frozen=True, slots=True)
class Comparison:
    """Counts of elements, the first few mismatches with those of values first, and the paths of what is opaque."""

    compared: int
    differing: int
    mismatches: tuple[Mismatch, ...]
    opaque: tuple[str, ...] = ()
    types: tuple[Mismatch, ...] = ()  # the first few of type alone, however many of value there are
    paths: frozenset[str] = frozenset()  # of each leaf that differs

    @property
    def only_types(self) -> bool:
        return bool(self.mismatches) and not self.differing


def compare_effects(expected: Effect, got: Effect, call: Call, typed: bool = True) -> Comparison:
    """Compares two calls that returned. Unless `typed`, the dtypes of arrays do not count."""
    right, other = expected.arrays(call), got.arrays(call)
    compared = differing = 0
    values: list[Mismatch] = []
    types: list[Mismatch] = []
    opaque, paths = [], set()
    for path, leaf in expected.leaves.items():
        found = got.leaves.get(path, Leaf("nothing"))
        if leaf.form == OPAQUE or (found.form == OPAQUE and leaf.form == "object"):
            opaque.append(path)
        elif path not in right or path not in other:
            compared += 1
            if leaf.form != found.form or (path in right) != (path in other):
                paths.add(path)
                mismatch = Mismatch(path, _form(leaf, right.get(path)), _form(found, other.get(path)))
                if _only_the_container_differs(leaf, found):
                    types.append(Mismatch(path, leaf.form, found.form, only_type=True))
                else:
                    differing += 1
                    values.append(mismatch)
        else:
            a, b = right[path], other[path]
            compared += max(a.size, 1)
            if isinstance(leaf.data, View) and isinstance(found.data, View) and leaf.data == found.data:
                continue
            forms = _form(leaf, a), _form(found, b)
            positions = differing_positions(a, b) if a.size == b.size else None
            if positions is None or len(positions):
                paths.add(path)
            if positions is None or (a.shape != b.shape and len(positions)):
                differing += max(a.size, 1)
                values.append(Mismatch(path, *forms))
                continue
            differing += len(positions)
            values += mismatches_at(path, a, b, positions[: max(0, SHOWN - len(values))])
            is_typed = typed and leaf.form == ARRAY
            if leaf.form != found.form or a.shape != b.shape or (is_typed and _native(a) != _native(b)):
                types.append(Mismatch(path, *forms, only_type=True))
    shown, wrong = tuple((values + types)[:SHOWN]), frozenset(paths).union(each.path for each in types)
    return Comparison(compared, differing, shown, tuple(opaque), tuple(types[:SHOWN]), wrong)


def differing_positions(expected: np.ndarray, got: np.ndarray) -> np.ndarray:
    """Returns the flat positions at which two arrays of one size differ in value, whatever their dtypes."""
    a, b = (array.reshape(-1) if array.flags.c_contiguous else array.flat for array in (expected, got))
    chunks = (slice(start, start + _CHUNK_ELEMENTS) for start in range(0, expected.size or 1, _CHUNK_ELEMENTS))
    return np.concatenate([np.flatnonzero(_differs(a[chunk], b[chunk])) + chunk.start for chunk in chunks])


def _differs(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    kinds = {a.dtype.kind, b.dtype.kind}
    if a.dtype.names and a.dtype.names == b.dtype.names:
        fields = [_differs(a[name], b[name]) for name in a.dtype.names]
        return np.any([field.any(axis=tuple(range(1, field.ndim))) for field in fields], axis=0)
    if "O" in kinds:
        return np.array([x != y and (x == x or y == y) for x, y in zip(a.tolist(), b.tolist(), strict=True)], bool)
    if kinds == {"b"}:
        return a.view(np.uint8) != b.view(np.uint8)
    if not kinds <= set("biufc"):
        if len(kinds) > 1 or ("V" in kinds and a.dtype != b.dtype):
            return np.ones(a.shape, bool)
        return (a != b) & ~(np.isnat(a) & np.isnat(b)) if kinds <= set("mM") else a != b
    if "c" in kinds:
        return _differs(np.real(a), np.real(b)) | _differs(np.imag(a), np.imag(b))
    if "f" not in kinds:
        return a != b
    if kinds != {"f"}:
        # This holds every 64-bit integer. An integer's zero has no sign to compare.
        return a.astype(np.longdouble) != b.astype(np.longdouble)
    with np.errstate(invalid="ignore"):
        return ((a != b) | (np.signbit(a) != np.signbit(b))) & ~(np.isnan(a) & np.isnan(b))


def _native(array: np.ndarray) -> np.dtype:
    return array.dtype.newbyteorder("=")


def _only_the_container_differs(leaf: Leaf, found: Leaf) -> bool:
    return (
        leaf.data is None
        and found.data is None
        and leaf.form.replace("tuple", "list", 1) == found.form.replace("tuple", "list", 1)
    )


def _form(leaf: Leaf, array: np.ndarray | None) -> str:
    if array is not None and leaf.form == ARRAY:
        return f"an array of {array.dtype} with the shape {array.shape}"
    return str(array[()]) if array is not None and not array.ndim else leaf.form


def mismatches_at(path: str, a: np.ndarray, b: np.ndarray, positions: np.ndarray) -> Iterator[Mismatch]:
    """Yields the mismatches at some flat positions of the expected array `a` and the target's `b`."""
    for position in positions.tolist():
        index = [int(axis) for axis in np.unravel_index(position, a.shape)]
        right, got = a.flat[position], b.flat[position]
        if a.dtype.kind == b.dtype.kind == "f" and a.dtype != b.dtype:
            # A narrower float prints as its shortest decimal, which may look just like the other.
            with np.errstate(over="ignore"):
                narrowed = a.dtype.type(got)
            right, got = (right, narrowed) if float(narrowed) == float(got) else (np.float64(right), np.float64(got))
        yield Mismatch(f"{path}{index or ''}", str(right), str(got), str(a.dtype), _bits(right), _bits(got))


def _bits(value: object) -> str:
    if not isinstance(value, np.number | np.bool) or value.real.itemsize > 8:
        return ""
    size = value.real.itemsize
    return " ".join(f"0x{part:0{2 * size}x}" for part in np.frombuffer(value.tobytes(), f"u{size}").tolist())
