"""Values for the arguments of ordinary functions."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from ...oracles.ordinary.calls import Built, Call
from ...oracles.ordinary.specs import Array, Choice, Constant, Container, Scalar, Signature, Spec

_WORDS = ("a", "bc", "abc", "Hello", "x y")
# The side of every array, and the value of every integer. With equal ones, most functions' shapes fit.
_SIDES_AND_INTEGERS = ((4, 2), (5, 5), (3, 1), (7, 3))
# The first array's, and the others'.
_RANKS = ((1, 1), (2, 2), (2, 1), (1, 2), (3, 3))


def exact_values(
    rng: np.random.Generator, dtype: np.dtype, shape: tuple[int, ...], low: int = -16, high: int = 16
) -> np.ndarray:
    """Returns quarters between `low / 4` and `high / 4`, whose sums and short products are exact in any order."""
    parts = rng.integers(low, high, (2, *shape), endpoint=True) / 4
    return np.asarray(parts[0] + 1j * parts[1] if dtype.kind == "c" else parts[0], dtype)


def with_ranks(signature: Signature) -> list[Signature]:
    """Returns the signature with the likeliest ranks for the arrays whose rank it leaves open."""
    unranked = [number for number, spec in enumerate(signature) if isinstance(spec, Array) and spec.shape is None]

    def ranked(first: int, others: int) -> Signature:
        ranks = dict.fromkeys(unranked, others) | dict.fromkeys(unranked[:1], first)
        return tuple(
            replace(spec, shape=("",) * ranks[number]) if isinstance(spec, Array) and number in ranks else spec
            for number, spec in enumerate(signature)
        )

    return [ranked(*ranks) for ranks in _RANKS] if unranked else [signature]


def calls_for(signature: Signature, rng: np.random.Generator) -> Iterator[Call]:
    """Yields a few plain calls of a signature, in the hope that the function takes some."""
    for side, integer in _SIDES_AND_INTEGERS:
        yield Call.of([_value(spec, rng, side, integer) for spec in signature])


def _value(spec: Spec, rng: np.random.Generator, side: int, integer: int) -> Any:
    def part(inner: Spec) -> Any:
        return _value(inner, rng, side, int(rng.integers(side)))

    match spec:
        case Constant(value):
            return value
        case Choice(options):
            return _value(options[rng.integers(len(options))], rng, side, integer)
        case Scalar(kind) if kind is str:
            return _WORDS[rng.integers(len(_WORDS))]
        case Scalar(kind):
            return kind(integer if np.dtype(kind).kind in "iu" else _elements(rng, np.dtype(kind), (), side).item())
        case Array(dtype, shape, fortran):
            extents = (side,) if shape is None else tuple(x if isinstance(x, int) else side for x in shape)
            return np.array(_elements(rng, dtype, extents, side), order="F" if fortran else "C")
        case Container(kind, parts) if kind is tuple:
            return tuple(_value(inner, rng, side, integer) for inner in parts)
        case Container(kind, parts, typed):
            items = [(part(parts[0]), part(parts[1])) if kind is dict else part(parts[0]) for _ in range(side)]
            return Built(f"numba.typed:{kind.__name__.title()}", (items,)) if typed else kind(items)


def _elements(rng: np.random.Generator, dtype: np.dtype, shape: tuple[int, ...], side: int) -> np.ndarray:
    """Returns positive floats, or integers that can index a side. Variations bring in the others."""
    if dtype.kind in "fc":
        return exact_values(rng, dtype, shape, low=1)
    return np.asarray(rng.integers(2 if dtype.kind == "b" else side, size=shape), dtype)
