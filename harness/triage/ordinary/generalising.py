"""Makes a failing input as plain as it can be, so that what is still unusual in it is what the fault needs."""

from __future__ import annotations

import ast
import contextlib
from collections.abc import Iterator
from typing import Any

import numpy as np

from ....generators.ordinary.reduction.inputs import plainer_layouts
from ....oracles.ordinary.calls import Call, Unrecordable, leaves_of, replace_leaves
from ....oracles.ordinary.memory import View
from ....oracles.ordinary.scopes import rewritten
from .cases import Case, symptom_of

_LARGEST_BYTES, _MOST_LEAVES = 1 << 20, 8
# The plainest first. Several, since an operation may be right on one by chance.
_FILLS = ((2, 3, 5, 7), (7, 4, 3, 1), (1,), (0,), (-2, -3, -5, -7), (-1,))
_FRACTION = 0.25


def generalised(case: Case, symptom: str) -> tuple[Case, bool]:
    """Returns the case with the plainest values, layouts and dtype that fail so, and whether any dtype does."""
    if case.call.size > _LARGEST_BYTES:
        return case, False

    def failing(call: Call | None) -> Case | None:
        other = call and case.with_call(call)
        return other if other and (call == case.call or symptom_of(other.judged()) == symptom) else None

    def first_failing(calls: Iterator[Call]) -> Case:
        return next(filter(None, map(failing, calls)), case)

    if len(case.call.blocks) < len(case.call.views) or not all(_is_in_c_order(case.call)):
        case = failing(next(plainer_layouts(case.call))) or case
    leaves = list(leaves_of(case.call.arguments))
    if any(isinstance(leaf, View) and not np.prod(leaf.shape) for leaf in leaves):
        case = failing(_lengthened(case.call)) or case
    # All at once first, since one argument may have to stay beside another.
    plain = first_failing(_filled(case.call, range(len(leaves)), fill) for fill in _FILLS[:2])
    is_plain, case = plain is not case, plain
    for number in range(0 if is_plain else min(len(leaves), _MOST_LEAVES)):
        case = first_failing(_filled(case.call, [number], fill) for fill in _FILLS)
    literals = filter(None, (_with_literals(case, literal) for literal in (3, 1)))
    case = next((other for other in literals if symptom_of(other.judged()) == symptom), case)
    own = next((leaf.dtype for leaf in leaves if isinstance(leaf, View | np.generic)), None)
    if own is None or own.kind not in "biufc":
        return case, False
    floats, integers = (failing(_converted(case.call, own, np.dtype(wide))) for wide in (np.float64, np.int64))
    if floats and integers:
        return floats, True
    wider = integers if own.kind in "biu" else floats
    return wider or (own.kind == "c" and failing(_converted(case.call, own, np.dtype(np.complex128)))) or case, False


def _with_literals(case: Case, plain: int) -> Case | None:
    """Returns the case with `plain` for each number in its text that is unusual and is no index, if there is one."""
    changed = []

    def change(node: ast.AST) -> ast.AST | None:
        match node:
            case ast.Subscript() | ast.Constant(bool()):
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


def _is_in_c_order(call: Call) -> Iterator[bool]:
    return (leaf.flags.c_contiguous for leaf in leaves_of(call.values()) if isinstance(leaf, np.ndarray))


def _lengthened(call: Call) -> Call:
    def lengthen(leaf: Any) -> Any:
        is_empty = isinstance(leaf, np.ndarray) and not leaf.size
        return np.ones([extent or 2 for extent in leaf.shape], leaf.dtype) if is_empty else leaf

    return Call.of(replace_leaves(call.values(), lengthen))


def _filled(call: Call, chosen: range | list[int], fill: tuple[int, ...]) -> Call:
    """Returns the call with other numbers in some of its leaves. Each leaf starts at another place in `fill`."""
    numbers = iter(range(len(list(leaves_of(call.arguments)))))

    def change(leaf: Any) -> Any:
        number = next(numbers)
        is_number = isinstance(leaf, int | float | complex | np.ndarray | np.generic)
        if number not in chosen or not is_number or (old := np.asarray(leaf)).dtype.kind not in "iufc":
            return leaf
        new = np.resize(np.roll(fill, -number), old.shape)
        new = (new + _FRACTION * np.sign(new) * (old.dtype.kind in "fc" and len(fill) > 1)).astype(old.dtype)
        if not isinstance(leaf, np.ndarray):
            return new[()] if isinstance(leaf, np.generic) else new.item()
        if leaf.flags.writeable:
            leaf[...] = new
        return leaf

    return Call.of(replace_leaves(call.values(), change))


def _converted(call: Call, old: np.dtype, new: np.dtype) -> Call | None:
    """Returns the call with another dtype, and the same layouts and aliasing. None if a value has no counterpart."""
    if old == new:
        return call
    memories = call.mapped()
    blocks = [np.zeros(len(memory) // old.itemsize, new) for memory in memories]

    def convert(values: np.ndarray) -> np.ndarray:
        kept = np.real(values) if new.kind != "c" else values
        if new.kind == "i" and not np.all(np.abs(kept, dtype=np.float64) < 2**63):
            raise ValueError
        return kept.astype(new)

    def change(leaf: Any) -> Any:
        if not isinstance(leaf, View | np.generic) or leaf.dtype != old:
            return leaf.array(memories) if isinstance(leaf, View) else leaf
        if isinstance(leaf, np.generic):
            return convert(np.asarray(leaf))[()]
        offset, *strides = (each // old.itemsize * new.itemsize for each in (leaf.offset, *leaf.strides))
        array = np.ndarray(leaf.shape, new, blocks[leaf.block], offset, strides)
        array[...] = convert(leaf.array(memories))
        return array

    with contextlib.suppress(ValueError, Unrecordable):
        return Call.of(replace_leaves(call.arguments, change))
    return None
