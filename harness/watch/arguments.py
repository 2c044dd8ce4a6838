"""What tells one live call from another, and turning it into a Call that another process can make again."""

from __future__ import annotations

import inspect
import itertools
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from ...oracles.ordinary import subjects
from ...oracles.ordinary.calls import Built, Call, Pickled, Unrecordable, leaves_of, name_of, replace_leaves
from ...oracles.ordinary.decorators import Jitted, jitted
from ...oracles.ordinary.discovery import in_order
from ...oracles.ordinary.frozen import Frozen
from ...oracles.ordinary.standalone import standalone
from ...oracles.ordinary.ufuncs import core_dimensions
from ...oracles.ordinary.unjit import JIT

MOST_ITEMS = 100_000
# Only the first few arrays of a long tuple are looked at, and arrays nested deeper are not.
_MOST_TRAITS, _DEEPEST_TRAIT = 16, 2
# These do not change what a ufunc's loop is given.
_IDLE_KEYWORDS = ("casting", "order", "subok", "keepdims")

# A call's types, layouts and aliasing; its shapes and signs; and the bytes of its arrays' elements.
Traits = tuple[tuple[Any, ...], tuple[Any, ...], int]


def traits(arguments: Sequence[Any], keywords: Mapping[str, Any]) -> Traits:
    """Returns what tells a call from others. It is quick, and runs no user's code."""
    types: list[Any] = [*keywords]
    shapes: list[Any] = []
    arrays: list[np.ndarray] = []
    _gather((*arguments, *keywords.values()), _DEEPEST_TRAIT, types, shapes, arrays)
    if len(arrays) > 1:
        pairs = itertools.combinations(arrays[:_MOST_TRAITS], 2)
        types += [(a is b) + np.may_share_memory(a, b) for a, b in pairs]
    return tuple(types), tuple(shapes), sum([array.nbytes for array in arrays])


def _gather(values: Sequence[Any], depth: int, types: list[Any], shapes: list[Any], arrays: list[np.ndarray]) -> None:
    for value in values:
        kind = type(value)
        if kind is np.ndarray:
            flags = value.flags
            layout = flags.c_contiguous or (flags.f_contiguous, *[(step > 0) - (step < 0) for step in value.strides])
            types.append((value.dtype, value.ndim, layout, flags.writeable, flags.aligned))
            shapes.append(value.shape)
            arrays.append(value)
            continue
        types.append(kind)
        if kind is int or kind is float:
            shapes.append((value > 0, value < 0, value - value == 0))
        elif kind is bool or kind is str:
            shapes.append(value)
        elif depth and (kind is tuple or kind is list):
            shapes.append(len(value))
            _gather(value[: _MOST_TRAITS if kind is tuple else 1], depth - 1, types, shapes, arrays)
        elif kind.__name__ == "CPUDispatcher":
            types.append(value.py_func.__code__)


def call_of(
    function: Jitted, arguments: Sequence[Any], keywords: Mapping[str, Any], frozen: Frozen, folder: Path, largest: int
) -> Call:
    """Copies a call, with its arguments in the order of the parameters. Raises Unrecordable, Misfit or Unwritable."""
    if function.decorator == JIT:
        values = in_order(function.python, tuple(arguments), keywords)
    else:
        values = _operands(function, arguments, keywords)
    if _items(values, _DEEPEST_TRAIT + 1) > MOST_ITEMS:
        raise Unrecordable(f"its lists, dicts and sets have more than the limit of {MOST_ITEMS:,} items")
    call = Call.of(_portable(values, frozen), folder, largest)
    pickles = [leaf for leaf in leaves_of(call.arguments) if isinstance(leaf, Pickled)]
    if own := [each.type_name for each in pickles if any(name.encode() in each.data for name in subjects.SCRIPTS)]:
        reason = f"an argument of the type {own[0]} is defined by the script, which must not be run again"
    elif call.size + sum(len(each.data) for each in pickles) > largest:
        reason = f"the arguments take more than the limit of {largest:,} bytes"
    else:
        return call
    call.discard()
    raise Unrecordable(reason)


def _items(value: Any, depth: int) -> int:
    """Returns how many items the containers in a value have, but stops counting past the limit."""
    is_typed = type(value).__module__.startswith("numba.typed.")
    if not is_typed and type(value) not in (tuple, list, dict, set):
        return 0
    if is_typed or not depth or len(value) > MOST_ITEMS:
        return len(value)
    return len(value) + sum(_items(item, depth - 1) for item in value)


def _portable(value: Any, frozen: Frozen) -> Any:
    """Puts a Built in the place of each jitted function and named tuple that cannot be imported."""

    def change(leaf: Any) -> Any:
        kind = type(leaf)
        if jitted(leaf) and not name_of(leaf):
            return Built(f"{subjects.__name__}:kernel_of", (standalone(leaf, frozen).text,))
        if isinstance(leaf, tuple) and hasattr(kind, "_fields") and not name_of(kind):
            maker = Built("collections:namedtuple", (kind.__name__, kind._fields))
            return Built("operator:call", (maker, *_portable(tuple(leaf), frozen)))
        return leaf

    return replace_leaves(value, change)


def _operands(function: Jitted, arguments: Sequence[Any], keywords: Mapping[str, Any]) -> tuple[Any, ...]:
    """Returns a ufunc's inputs and outputs, as views that have the core dimensions last."""
    if unknown := sorted(set(keywords) - {"out", "axis", "axes", *_IDLE_KEYWORDS}):
        raise Unrecordable(f"a ufunc's `{unknown[0]}=` is not recorded")
    given, made = core_dimensions(function.layout)
    count = len(given) if function.layout else len(inspect.signature(function.python).parameters)
    out = keywords.get("out")
    outputs = arguments[count:] or (out if isinstance(out, tuple) else (out,))
    # With `keepdims`, an output has more dimensions than the loop sees.
    is_whole = all(isinstance(each, np.ndarray) for each in outputs) and not keywords.get("keepdims")
    operands = [*map(_as_operand, arguments[:count]), *(outputs if is_whole else ())]
    axes = keywords.get("axes") or [keywords.get("axis", -1) if len(core) == 1 else () for core in given + made]
    for number, (operand, core, axis) in enumerate(zip(operands, given + made, axes, strict=False)):
        if core and np.size(axis) and np.ndim(operand) >= len(core):
            operands[number] = np.moveaxis(operand, axis, range(-len(core), 0))
    return tuple(operands)


def _as_operand(value: Any) -> Any:
    """Returns what NumPy hands to a loop for an input."""
    if isinstance(value, np.ndarray | list | tuple):
        return np.asarray(value)
    return value
