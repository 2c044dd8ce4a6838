"""Describes one operation that a function ran, in terms that owe nothing to its names, sizes or spelling.

`a.sum()` and `np.sum(a)` are one operation, and so are `a + b` and `np.add(a, b)`.
"""

from __future__ import annotations

import contextlib
import itertools
import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from .families import ELEMENTWISE, families_of, ufunc_named

INDEX, STORE, IN_PLACE = "index", "store", " in place"
# Operators, under the names of NumPy's ufuncs.
SYMBOLS = {
    **{"add": "+", "subtract": "-", "multiply": "*", "divide": "/", "floor_divide": "//", "remainder": "%"},
    **{"power": "**", "matmul": "@", "left_shift": "<<", "right_shift": ">>", "negative": "-", "positive": "+"},
    **{"bitwise_and": "&", "bitwise_or": "|", "bitwise_xor": "^", "invert": "~", "equal": "==", "not_equal": "!="},
    **{"less": "<", "less_equal": "<=", "greater": ">", "greater_equal": ">="},
}
# In a pattern, the name of any ufunc that writes to an operand.
ANY_UFUNC = "any ufunc in place"
LOOPS = frozenset({"range", "numba.prange", "len", "enumerate", "zip"})
# These only find the way to values. They are blamed last.
IDLE = LOOPS | {INDEX, "T", "real", "imag"}

OVERLAP, EMPTY, STRIDED = "operands that overlap in memory", "an empty array", "an array that is not in C order"
BROADCAST, OVERFLOW = "an operand that is broadcast", "a result that wraps round"
CLIPPED, NEGATIVE_PARAMETER = "a slice that reaches outside its axis", "a negative axis or other parameter"
NAN, INFINITY, BIG_INTEGER = "a NaN", "an infinity", "an integer of more than 64 bits"
_SECOND = {"power": "exponent", "left_shift": "count", "right_shift": "count"}
_SECOND |= dict.fromkeys(("divide", "floor_divide", "remainder", "fmod", "divmod"), "divisor")
# The classes of value, the most telling first.
VALUES = (
    *(BIG_INTEGER, EMPTY, NAN, INFINITY, "a zero divisor", "a negative exponent", "a negative count", OVERFLOW),
    *(CLIPPED, "a negative step", "a negative index", NEGATIVE_PARAMETER),
    *("a negative zero", "a huge value", "a negative value", "a zero"),
)
# A Python integer is a value to these. To other functions of arrays it is an axis, a length or the like.
_OF_NUMBERS = ("where", "clip", "fill", "full_like", "fill_diagonal", "put", "putmask", "append", "searchsorted")
_OF_AN_INDEX = frozenset({CLIPPED, "a negative step", "a negative index"})
_NARROW, _NARROW_UNSIGNED = "narrow integer", "narrow unsigned integer"
# Each kind of number, and the wider kinds of which it is a case.
_WIDER = {
    **{"float32": ("float",), "complex64": ("complex",), "complex": ("float",), "bool": (_NARROW,)},
    **{_NARROW_UNSIGNED: (_NARROW, "unsigned integer"), _NARROW: ("integer",), "unsigned integer": ("integer",)},
}
# The ufuncs whose integer results may not fit their type, each with the same function of floats.
_MAY_WRAP = {
    **{name: getattr(np, name) for name in ("add", "subtract", "multiply", "power", "square", "negative", "absolute")},
    **{"left_shift": lambda a, b: a * 2.0**b, "invert": lambda a: -a - 1},
}
_NUMBERS = {bool: "bool", int: "integer", float: "float", complex: "complex"}


@dataclass(frozen=True, slots=True, order=True)
class Operation:
    """`kinds` are those of its operands, `values` the classes of their values, and `layout` those of their memory.

    `on_arrays` is set only for an operator. As a pattern, it says nothing of what is left empty, and its name may be
    that of a family.
    """

    name: str
    on_arrays: bool = False
    operands: int = 0
    kinds: tuple[str, ...] = ()
    values: tuple[str, ...] = ()
    layout: tuple[str, ...] = ()

    @property
    def is_an_operator(self) -> bool:
        return self.name.removesuffix(IN_PLACE) in SYMBOLS

    @property
    def names(self) -> set[str]:
        """The names by which a pattern may call it."""
        names = names_for(self.name) - (set() if _is_ufunc_writing(self.name, self.operands) else {ANY_UFUNC})
        # A store shares the faults of indexing only where its index is unusual.
        return {self.name} if self.name.startswith(STORE) and not self.has_an_unusual_index else names

    @property
    def has_an_unusual_index(self) -> bool:
        return not _OF_AN_INDEX.isdisjoint(self.values)

    @property
    def is_everywhere(self) -> bool:
        """Whether, as a pattern, it covers what hardly any program can do without."""
        has_needs = self.values or self.layout or {"float", "integer"}.union(self.kinds) != {"float", "integer"}
        return self.name in (*IDLE, STORE, ELEMENTWISE, ANY_UFUNC) and not has_needs

    def covers(self, other: Operation) -> bool:
        """Whether the operation `other` is a case of this pattern."""
        cases = [set(_wider_kinds(kind)) for kind in other.kinds]
        return (
            self.name in other.names
            and self.on_arrays <= other.on_arrays
            and self.operands <= other.operands
            and (not self.kinds or all(case.intersection(self.kinds) for case in cases))
            and set(self.kinds) <= set().union(*cases)
            and {*self.values, *self.layout} <= {*other.values, *other.layout}
        )

    def as_pattern(self) -> Operation:
        """Keeps only the most telling class of value, and of layout."""
        kinds = tuple(sorted({_NARROW if kind == _NARROW_UNSIGNED else kind for kind in self.kinds}))
        return replace(self, kinds=kinds, values=self.values[:1], layout=self.layout[:1])


def names_for(name: str) -> set[str]:
    """Returns every name by which a pattern may call an operation of this name."""
    base = name.removesuffix(IN_PLACE)
    return {name, base.replace(STORE, INDEX, 1), *families_of(base), *[ANY_UFUNC] * bool(ufunc_named(base))}


def _is_ufunc_writing(name: str, operands: int) -> bool:
    ufunc = ufunc_named(name.removesuffix(IN_PLACE))
    return ufunc is not None and (name.endswith(IN_PLACE) or operands > ufunc.nin)


def _wider_kinds(kind: str) -> Iterator[str]:
    yield kind
    for wider in _WIDER.get(kind, ()):
        yield from _wider_kinds(wider)


def operation_of(name: str, operands: Sequence[Any]) -> Operation:
    """Describes an operation before it is done. Those of a subscript are the container, the index and any value."""
    count, base = len(operands), name.removesuffix(IN_PLACE)
    values = {OVERFLOW} if _wraps_round(base, operands) else set()
    is_broadcast = len({each.shape for each in aligned(name, operands) if each.ndim}) > 1
    if is_subscript := name in (INDEX, STORE):
        container, index, *stored = operands
        parts = index if type(index) is tuple else (index,)
        fancy = [np.asarray(part) for part in parts if isinstance(part, np.ndarray | list)]
        if fancy:
            name += " with a mask" if any(part.dtype == bool for part in fancy) else " with an array of indices"
        values |= _of_index(parts, getattr(container, "shape", ()))
        is_slice = not fancy and isinstance(container, np.ndarray) and stored
        operands, count = [container[(*parts, ...)] if is_slice and _is_open(parts) else container, *stored], 0
    flat = [(position, leaf) for position, operand in enumerate(operands) for leaf in _leaves(operand)]
    arrays = [leaf for _, leaf in flat if isinstance(leaf, np.ndarray)]
    for position, leaf in flat:
        if (is_subscript and not position) or name == "T":
            # What is only picked out, or is overwritten, does not count.
            values |= _classes_of(leaf) & {EMPTY}
        elif type(leaf) is int and arrays and base not in _OF_NUMBERS and not ufunc_named(base) and not is_subscript:
            values |= {NEGATIVE_PARAMETER} if leaf < 0 else set()
        else:
            values |= _classes_of(leaf, _SECOND.get(base, "") if position == 1 else "")
    # Beside NumPy's values, a Python number is an axis or a length, or takes their type.
    typed = [leaf for _, leaf in flat if isinstance(leaf, np.ndarray | np.generic)]
    kinds = {_kind(leaf) for leaf in typed or [leaf for _, leaf in flat]}
    writes = (
        name.startswith(STORE)
        or name.endswith(IN_PLACE)
        or _is_ufunc_writing(name, count)
        or (count > 1 and len(arrays) > 1 and base not in SYMBOLS)
    )
    overlaps = writes and any_overlap(arrays)
    layout = (OVERLAP,) * overlaps + (STRIDED,) * any(not array.flags.c_contiguous for array in arrays)
    layout += (BROADCAST,) * is_broadcast
    ranked = tuple(value for value in VALUES if value in values)
    return Operation(name, base in SYMBOLS and bool(arrays), count, tuple(sorted(kinds - {""})), ranked, layout)


def any_overlap(arrays: Sequence[np.ndarray]) -> bool:
    return any(np.may_share_memory(*pair) for pair in itertools.combinations(arrays, 2))


def aligned(name: str, operands: Sequence[Any]) -> list[np.ndarray]:
    """Returns the arrays that an operation broadcasts against each other."""
    if name == STORE and isinstance(operands[0], np.ndarray):
        with contextlib.suppress(IndexError):
            return [each for each in (operands[0][operands[1]], operands[2]) if isinstance(each, np.ndarray)]
    is_elementwise = name == "where" or ufunc_named(name.removesuffix(IN_PLACE))
    return [each for each in operands if is_elementwise and isinstance(each, np.ndarray)]


def stretches(name: str, operands: Sequence[Any]) -> bool:
    """Whether an operation broadcasts an axis of length 1."""
    axes = itertools.zip_longest(*(each.shape[::-1] for each in aligned(name, operands)))
    return any(1 in lengths and {*lengths} - {None} != {1} for lengths in axes)


def _wraps_round(name: str, operands: Sequence[Any]) -> bool:
    """Whether a ufunc on NumPy's integers or bools gives other values than it would on Python's integers."""
    if name not in _MAY_WRAP:
        return False
    ufunc = getattr(np, name)
    inputs = operands[: ufunc.nin]
    dtypes = [getattr(each, "dtype", None) for each in inputs if type(each) is not int]
    kinds = "iu" if name == "invert" else "biu"
    if not dtypes or not all(isinstance(each, np.dtype) and each.kind in kinds for each in dtypes):
        return False
    with np.errstate(all="ignore"), contextlib.suppress(ArithmeticError, TypeError, ValueError):
        floats = [np.asarray(each, np.float64) for each in inputs]
        true = _MAY_WRAP[name](*floats)
        # Floats are near enough, since wrapping moves a value by the whole range of its type.
        slack = 0.5 + 1e-12 * sum(np.abs(each) for each in (*floats, true))
        return bool(np.any(np.abs(ufunc(*inputs) - true) > slack))
    return False


def _is_open(parts: Sequence[Any]) -> bool:
    """Whether an index selects a view once `...` is put after it."""
    return all(part is None or isinstance(part, int | np.integer | slice) for part in parts)


def _of_index(parts: Sequence[Any], shape: Sequence[int]) -> set[str]:
    # Axes are counted from the end after `...`, which is seldom worth following.
    axes = itertools.takewhile(lambda part: part is not ..., (part for part in parts if part is not None))
    slices = [(part, length) for part, length in zip(axes, shape, strict=False) if isinstance(part, slice)]
    bounds = [(each, length) for part, length in slices for each in (part.start, part.stop) if each is not None]
    steps = [part.step for part in parts if isinstance(part, slice) and part.step is not None]
    indices = [part for part in parts if isinstance(part, int | np.integer | np.ndarray)]
    found = {
        CLIPPED: any(not -length <= bound <= length for bound, length in bounds),
        "a negative step": any(step < 0 for step in steps),
        "a negative index": any(np.any(i < 0) for i in indices),
    }
    return {name for name, is_there in found.items() if is_there}


def _leaves(operand: Any) -> Sequence[Any]:
    return [operand, *operand[:8]] if type(operand) in (tuple, list) else [operand]


def _kind(value: Any) -> str:
    if not isinstance(value, np.ndarray | np.generic):
        return _NUMBERS.get(type(value)) or (type(value).__name__ if isinstance(value, str | list | dict | set) else "")
    kind, name = value.dtype.kind, value.dtype.name
    if kind in "iu":
        return {"int64": "integer", "uint64": "unsigned integer"}.get(
            name, _NARROW if kind == "i" else _NARROW_UNSIGNED
        )
    if kind in "fc":
        return {"float64": "float", "complex128": "complex"}.get(name, name)
    return value.dtype.type.__name__


def _classes_of(value: Any, role: str = "") -> set[str]:
    """Returns the classes of value that a number or an array has, as an operand with this role, such as "divisor"."""
    if isinstance(value, np.ndarray) and not value.size:
        return {EMPTY}
    if type(value) is int and not -(2**63) <= value < 2**64:
        return {BIG_INTEGER}
    if isinstance(value, int | float):
        is_huge = abs(value) >= 2**53 and math.isfinite(value)
        found = math.isnan(value), math.isinf(value), is_huge, value < 0, value == 0, repr(float(value)) == "-0.0"
    elif isinstance(value, np.ndarray | np.generic | complex) and (array := np.asarray(value)).dtype.kind in "iufc":
        if array.dtype.kind == "c":
            return _classes_of(np.real(array), role) | _classes_of(np.imag(array)) - {"a zero"}
        limit = 2.0**53 if array.dtype.kind == "f" else min(np.iinfo(array.dtype).max // 2 + 1, 2**53)
        is_huge = (np.abs(array, dtype=np.float64) >= limit) & np.isfinite(array)
        tests = np.isnan(array), np.isinf(array), is_huge, array < 0, array == 0, (array == 0) & np.signbit(array)
        found = tuple(test.any() for test in tests)
    else:
        return set()
    names = NAN, INFINITY, "a huge value", "a negative value", "a zero", "a negative zero"
    classes = {name for name, is_there in zip(names, found, strict=True) if is_there}
    in_role = {"a negative value": f"a negative {role}", "a zero": f"a zero {role}"}
    return classes | {in_role[name] for name in classes & in_role.keys()}.intersection(VALUES)
