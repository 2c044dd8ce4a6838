"""The meaning of subgroup operations: from the operands of each lane to the result of each."""

from __future__ import annotations

import itertools
import math
from collections.abc import Callable, Sequence
from typing import Any

from ...dtypes import DType
from ...gpunames import FOLDS
from ..operations import Compute, Operation
from ..runtime import Invalid

# It takes a sequence by lane for each operand.
Exchange = Callable[..., Sequence[Any]]

_OPERATORS = {"sum": "+", "product": "*", "min": "min", "max": "max"}


def subgroup_meaning(name: str, dtype: DType, build: Callable[[Operation], Compute]) -> Exchange:
    """The operation of this name whose result has type `dtype`."""
    if name not in FOLDS:
        return _OTHERS[name]
    kind, operator = FOLDS[name]
    combine = build(Operation(_OPERATORS[operator], (dtype, dtype), dtype))
    lowest, highest = (-math.inf, math.inf) if dtype.is_float else (dtype.min, dtype.max)
    identity = {"sum": 0, "product": 1, "min": highest, "max": lowest}[operator]

    def fold(values: Sequence[Any]) -> Sequence[Any]:
        scan = list(itertools.accumulate(values, combine))
        if kind == "exclusive":
            return [float(identity) if dtype.is_float else identity, *scan[:-1]]
        return scan if kind == "inclusive" else scan[-1:] * len(scan)

    return fold


def _shuffle(values: Sequence[Any], lanes: Sequence[int]) -> Sequence[Any]:
    if min(lanes) < 0 or max(lanes) >= len(values):
        raise Invalid("a subgroup operation names a lane that does not exist")
    return [values[lane] for lane in lanes]


def _broadcast(values: Sequence[Any], lanes: Sequence[int]) -> Sequence[Any]:
    if min(lanes) != max(lanes):
        raise Invalid("the invocations of a subgroup_broadcast name different lanes")
    return _shuffle(values, lanes)


_OTHERS: dict[str, Exchange] = {
    "subgroup_any": lambda votes: [any(votes)] * len(votes),
    "subgroup_all": lambda votes: [all(votes)] * len(votes),
    "subgroup_ballot": lambda votes: [sum(1 << lane for lane, vote in enumerate(votes) if vote)] * len(votes),
    "subgroup_broadcast": _broadcast,
    "subgroup_shuffle": _shuffle,
}
