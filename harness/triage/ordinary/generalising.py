"""Makes a failing case as plain as it can be, so that what is still unusual in it is what the fault needs.

Other values and other aliasing cost nothing. Each other spelling, layout or dtype costs a compile, so few are tried.
"""

from __future__ import annotations

import ast
import contextlib
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from ....oracles.ordinary.calls import Call, Unrecordable, leaves_of, replace_leaves
from ....oracles.ordinary.emulating import Symptom
from ....oracles.ordinary.memory import View
from ....oracles.ordinary.operations import BROADCAST, CLIPPED, EMPTY
from ....oracles.ordinary.scopes import rewritten
from .cases import Case, symptom_of
from .respelling import plainer_spellings

_LARGEST_BYTES, _MOST_LEAVES = 1 << 20, 8
# The plainest first. Several, since an operation may be right on one by chance.
_FILLS = ((2, 3, 5, 7), (7, 4, 3, 1), (1,))
_FRACTION, _LONG_ENOUGH = 0.25, 10
# Each puts ordinary numbers in the place of one class of value.
_PLAINER: tuple[Callable[[np.ndarray], Any], ...] = (
    lambda a: np.where(np.isnan(a), 2, a),
    lambda a: np.where(np.isinf(a), 2, a),
    lambda a: np.where(np.isfinite(a) & (np.abs(a) > 60), 3, a),
    lambda a: np.where(a == 0, 0, a),
    lambda a: np.where(a == 0, 1, a),
    lambda a: np.where(np.real(a) < 0, -a, a),
)
_FLOAT, _INTEGER = np.dtype(np.float64), np.dtype(np.int64)


@dataclass(frozen=True, slots=True)
class Plainest:
    """A case, and how it fails. It may have been seen to fail so with `any_dtype`."""

    case: Case
    symptom: str
    any_dtype: bool = False


def generalised(case: Case, symptom: str) -> Plainest:
    """Returns the case with the plainest spelling, layouts, values and dtypes that fail so.

    Wrong values of a wrong dtype become only a wrong dtype, if that is all that plain values show.
    """
    if case.call.size > _LARGEST_BYTES or case.observation is None:
        return Plainest(case, symptom)
    search = _Search(case, symptom)
    if symptom in (Symptom.VALUE, Symptom.ZERO_SIGN) and case.comparison.types:
        typed = _Search(case, Symptom.TYPE)
        search = typed if typed.take_call(_fills(case.call)) else search
    if case.has_aliased_arguments:
        search.take_call([_unshared(search.case.call)])
    _plain_lengths(search)
    while search.take(plainer_spellings(search.case)):
        pass
    _plain_layouts(search)
    _plain_values(search)
    any_dtype = _plain_dtypes(search)
    return Plainest(search.case, search.symptom, any_dtype)


class _Search:
    """Moves `case` to others that fail with its symptom, and that bring in nothing unusual of their own."""

    def __init__(self, case: Case, symptom: str) -> None:
        self.case, self.symptom = case, symptom

    def fails(self, other: Case) -> bool:
        if other.expected is None or other.observation is None or self.case.expected is None:
            return False
        is_quiet = len(other.expected.warnings) <= len(self.case.expected.warnings)
        return is_quiet and other.needs <= self.case.needs and symptom_of(other.judged_once()) == self.symptom

    def take(self, others: Iterable[Case]) -> bool:
        """Moves to the first that fails so, and says whether there is one."""
        found = next(filter(self.fails, others), None)
        self.case = found or self.case
        return found is not None

    def take_call(self, calls: Iterable[Call | None]) -> bool:
        return self.take(self.case.with_call(call) for call in calls if call)


def _plain_lengths(search: _Search) -> None:
    """Tries longer axes, where one is empty or too short for a slice."""

    def longer(array: np.ndarray) -> np.ndarray:
        shape = [n if n >= _LONG_ENOUGH else n + _LONG_ENOUGH for n in array.shape]
        return np.resize(array if array.size else np.ones(1, array.dtype), shape)

    if {EMPTY, CLIPPED} & search.case.needs:
        search.take_call([_with_arrays(search.case.call, longer)])


def _plain_layouts(search: _Search) -> None:
    if search.case.has_aliased_arguments:
        return
    arrays = [leaf for leaf in leaves_of(search.case.call.values()) if isinstance(leaf, np.ndarray)]
    if not all(each.flags.c_contiguous and each.flags.writeable for each in arrays):
        search.take([search.case.in_c_order()])
    if BROADCAST in search.case.needs:
        with contextlib.suppress(ValueError):
            shape = np.broadcast_shapes(*(each.shape for each in arrays))
            whole = _with_arrays(
                search.case.call, lambda a: a if a.shape == shape else np.broadcast_to(a, shape).copy()
            )
            search.take_call([whole])


def _with_arrays(call: Call, change: Callable[[np.ndarray], np.ndarray]) -> Call:
    return Call.of(replace_leaves(call.values(), lambda leaf: change(leaf) if isinstance(leaf, np.ndarray) else leaf))


def _unshared(call: Call) -> Call:
    """Returns the call with the same strides, but with each array in memory of its own."""
    return Call.of(replace_leaves(call.arguments, lambda x: x.array(call.mapped()) if isinstance(x, View) else x))


def _plain_values(search: _Search) -> None:
    # All at once first, since one argument may have to stay beside another.
    if not search.take_call(_fills(search.case.call)):
        for number in range(min(len(list(leaves_of(search.case.call.arguments))), _MOST_LEAVES)):
            start = search.case.call
            if not search.take_call(_changed(start, [number], _filling(fill)) for fill in _FILLS):
                for plainer in _PLAINER:
                    other = _changed(search.case.call, [number], lambda _, old, plainer=plainer: plainer(old))
                    search.take_call([other] * (other != search.case.call))
    search.take(filter(None, (_with_literals(search.case, literal) for literal in (3, 1))))


def _fills(call: Call) -> Iterator[Call]:
    """Yields the call with plain numbers in all its leaves, and then in all but Python's integers, which may index."""
    leaves = list(leaves_of(call.arguments))
    choices = dict.fromkeys([tuple(range(len(leaves))), tuple(n for n, x in enumerate(leaves) if type(x) is not int)])
    fillings = [*map(_filling, _FILLS[:2]), _tenths]
    return (_changed(call, chosen, filling) for chosen in choices if chosen for filling in fillings)


def _tenths(number: int, old: np.ndarray) -> np.ndarray:
    """Returns ordinary numbers that are not exact. A formula that is wrong on an infinity is often wrong on those."""
    return np.resize(np.roll((1.0, 0.1), -number), old.shape) if old.dtype.kind == "f" else old


def _filling(fill: tuple[int, ...]) -> Callable[[int, np.ndarray], np.ndarray]:
    def filled(number: int, old: np.ndarray) -> np.ndarray:
        # Each leaf starts at another place in `fill`.
        new = np.resize(np.roll(fill, -number), old.shape)
        return new + _FRACTION * np.sign(new) * (old.dtype.kind in "fc" and len(fill) > 1)

    return filled


def _changed(call: Call, chosen: Iterable[int], numbers: Callable[[int, np.ndarray], Any]) -> Call:
    """Returns the call with `numbers(position, old)` in some of its leaves."""
    positions, chosen = iter(range(len(list(leaves_of(call.arguments))))), set(chosen)

    def change(leaf: Any) -> Any:
        position = next(positions)
        is_number = isinstance(leaf, int | float | complex | np.ndarray | np.generic)
        if position not in chosen or not is_number or (old := np.asarray(leaf)).dtype.kind not in "iufc":
            return leaf
        with np.errstate(all="ignore"):
            new = np.asarray(numbers(position, old)).astype(old.dtype)
        if not isinstance(leaf, np.ndarray):
            return new[()] if isinstance(leaf, np.generic) else new.item()
        is_writeable, leaf.flags.writeable = leaf.flags.writeable, True
        leaf[...], leaf.flags.writeable = new, is_writeable
        return leaf

    return Call.of(replace_leaves(call.values(), change))


def _with_literals(case: Case, plain: int) -> Case | None:
    """Returns the case with `plain` for each number in its text that is unusual and is no index, if there is one."""
    changed = []

    def change(node: ast.AST) -> ast.AST | None:
        match node:
            case ast.keyword("axis", ast.UnaryOp()):
                changed.append(node)
                return ast.keyword("axis", ast.Constant(0))
            case ast.Subscript() | ast.Constant(bool()) | ast.keyword("axis"):
                return node
            case ast.UnaryOp(ast.USub(), ast.Constant(int() | float() as value)):
                changed.append(node)
                return ast.Constant(type(value)(plain))
            case ast.Constant(int() | float() as value) if not 0 < value < 2**53:
                changed.append(node)
                return ast.Constant(type(value)(plain))
        return None

    other = case.with_call(case.call).rewritten(lambda text: rewritten(ast.parse(text), change))
    return other if changed else None


def _plain_dtypes(search: _Search) -> bool:
    """Moves towards float64 and int64. Returns whether both of those fail."""

    def dtypes() -> list[np.dtype]:
        typed = (leaf for leaf in leaves_of(search.case.call.arguments) if isinstance(leaf, View | np.generic))
        return list(dict.fromkeys(leaf.dtype for leaf in typed if leaf.dtype.kind in "biufc"))

    def converted(changes: Mapping[np.dtype, np.dtype]) -> bool:
        return search.take_call([_converted(search.case.call, changes)])

    unusual = {each: _plainer_dtypes(each) for each in dtypes() if each not in (_FLOAT, _INTEGER)}
    if len(unusual) < 2 or not converted({old: new[0] for old, new in unusual.items()}):
        for old, plainer in unusual.items():
            any(converted({old: new}) for new in plainer)
    # A mask is still of bools, and an array of indices of integers.
    plain = [each for each in dtypes() if each in (_FLOAT, _INTEGER)]
    if not plain or any(each.kind != "b" for each in dtypes() if each not in plain):
        return False
    if len(plain) > 1 and not converted({_INTEGER: _FLOAT}):
        return False
    if _FLOAT not in dtypes():
        return converted({_INTEGER: _FLOAT})
    other = _converted(search.case.call, {_FLOAT: _INTEGER})
    return other is not None and search.fails(search.case.with_call(other))


def _plainer_dtypes(dtype: np.dtype) -> list[np.dtype]:
    """Returns what to try in the place of a dtype, the plainest first."""
    names = {"b": ("int64", "int8"), "i": ("int64",), "u": ("int64", "uint64"), "f": ("float64",)}
    return [np.dtype(name) for name in names.get(dtype.kind, ("float64", "complex128")) if name != dtype]


def _converted(call: Call, changes: Mapping[np.dtype, np.dtype]) -> Call | None:
    """Returns the call with other dtypes, and the same layouts and aliasing. None if a value has no counterpart."""
    memories = call.mapped()
    blocks: dict[tuple[int, np.dtype], np.ndarray] = {}

    def convert(values: np.ndarray, new: np.dtype) -> np.ndarray:
        kept = np.real(values) if new.kind != "c" else values
        if new.kind == "i" and not np.all(np.abs(kept, dtype=np.float64) < 2**63):
            raise ValueError
        return kept.astype(new)

    def change(leaf: Any) -> Any:
        if not isinstance(leaf, View | np.generic) or leaf.dtype not in changes:
            return leaf.array(memories) if isinstance(leaf, View) else leaf
        old, new = leaf.dtype, changes[leaf.dtype]
        if isinstance(leaf, np.generic):
            return convert(np.asarray(leaf), new)[()]
        block = blocks.setdefault((leaf.block, old), np.zeros(len(memories[leaf.block]) // old.itemsize, new))
        offset, *strides = (each // old.itemsize * new.itemsize for each in (leaf.offset, *leaf.strides))
        array = np.ndarray(leaf.shape, new, block, offset, strides)
        array[...] = convert(leaf.array(memories), new)
        return array

    with contextlib.suppress(ValueError, Unrecordable):
        return Call.of(replace_leaves(call.arguments, change))
    return None
