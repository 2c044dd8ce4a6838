"""The meaning of atomics, and proofs that their order cannot matter.

In a run with no data race, only the order of concurrent atomics on one cell can change the result. So if every such
set of updates is proved independent of its order, one schedule stands for all.
"""

from __future__ import annotations

import itertools
import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from fractions import Fraction
from typing import Any, NamedTuple

import numpy as np

from ...case import Place
from ...dtypes import DType
from ..operations import Compute, Operation
from ..runtime import Unjudged
from .races import EPOCH_SHIFT, GROUP_SHIFT

_OPERATORS = {"add": "+", "min": "min", "max": "max", "and": "&", "or": "|", "xor": "^"}
_MOST_PERMUTED = 4


class AtomicSite(NamedTuple):
    """One atomic in the text. `apply` gives the cell's new value from the old one and the operands."""

    op: str
    dtype: DType
    apply: Compute
    is_used: bool
    place: Place


class Update(NamedTuple):
    """One execution of an atomic. It `is_whole` unless its cell is only one byte of the element."""

    stamp: int
    site: AtomicSite
    old: Any
    operands: tuple[Any, ...]
    is_whole: bool


def atomic_meaning(op: str, dtype: DType, build: Callable[[Operation], Compute]) -> Compute:
    if op in _OPERATORS:
        return build(Operation(_OPERATORS[op], (dtype, dtype), dtype))
    return (lambda old, value: value) if op == "exchange" else _compare_exchange


def _compare_exchange(old: Any, expected: Any, value: Any) -> Any:
    if old != old and expected != expected:
        raise Unjudged("atomic_compare_exchange compares two NaNs, whose bits are open")
    return value if _is_same(old, expected) else old


def _is_same(a: Any, b: Any) -> bool:
    return (a == b and math.copysign(1, a) == math.copysign(1, b)) or (a != a and b != b)


def order_may_matter(logs: Iterable[list[Update]]) -> Iterator[list[Update]]:
    """From each cell's log, yields the sets of concurrent updates that are not proved independent of their order."""
    for log in logs:
        is_one_group = len({update.stamp >> GROUP_SHIFT for update in log}) == 1
        epochs = (list(updates) for _, updates in itertools.groupby(log, lambda update: update.stamp >> EPOCH_SHIFT))
        for updates in epochs if is_one_group else [log]:
            if len({update.stamp for update in updates}) == 1:
                continue
            dtype = updates[0].site.dtype
            is_unseen = all(each.is_whole and each.site.dtype is dtype and not each.site.is_used for each in updates)
            if not ((is_unseen and _leaves_one_value(updates)) or all(map(_changes_nothing, updates))):
                yield updates


def is_rounded_sum(updates: Sequence[Update]) -> bool:
    """Whether the updates add floats that round. Few orders may give another sum, so schedules cannot clear them."""
    is_sum = all(update.site.op == "add" and update.site.dtype.is_float for update in updates)
    return is_sum and not _leaves_one_value(updates)


def _changes_nothing(update: Update) -> bool:
    return _is_same(update.old, update.site.apply(update.old, *update.operands))


def _leaves_one_value(updates: Sequence[Update]) -> bool:
    """Whether every order of the updates is sure to leave the same value in the cell."""
    op, dtype = updates[0].site.op, updates[0].site.dtype
    if all(update.site.op == op for update in updates):
        if dtype.is_integer and op in _OPERATORS:
            return True
        if len({repr(update.operands) for update in updates}) == 1:
            return True
        values = [updates[0].old, *(update.operands[0] for update in updates)]
        # Floats that compare equal are the same, apart from the two zeros.
        if op in ("min", "max") and len({repr(value) for value in values if value == 0}) < 2:
            return True
        if op == "add" and _sums_exactly(values, dtype):
            return True
    return len(updates) <= _MOST_PERMUTED and _all_orders_agree(updates)


def _sums_exactly(values: Sequence[float], dtype: DType) -> bool:
    """Whether no sum of some of the values rounds or overflows, or else the total is NaN in any order."""
    if any(map(math.isnan, values)):
        return True
    limits = np.finfo(dtype.numpy_name)
    sizes = [abs(Fraction(value)) for value in values if value and math.isfinite(value)]
    total = sum(sizes)
    lowest_bit = min((Fraction(size.numerator & -size.numerator, size.denominator) for size in sizes), default=0)
    return total <= float(limits.max) and total <= lowest_bit * 2 ** (limits.nmant + 1)


def _all_orders_agree(updates: Sequence[Update]) -> bool:
    def final(order: Iterable[Update]) -> Any:
        value = updates[0].old
        for update in order:
            value = update.site.apply(value, *update.operands)
        return value

    first = final(updates)
    return all(_is_same(first, final(order)) for order in itertools.permutations(updates))
