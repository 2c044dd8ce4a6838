"""Runs a module's `kernel` in CPython with hooks in its tree, to see what ran and to record values.

Only nodes that have an `origin`, a number that stays with them when they are copied, are watched. Only a worker may
call these.
"""

from __future__ import annotations

import ast
import cmath
import contextlib
import warnings
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from .allocator import filling
from .calls import Built, Call, Pickled, built, leaves_of
from .descriptions import python_of
from .scopes import rewritten
from .standalone import KERNEL
from .subjects import positional

# The most that recorded values may span, in all.
LARGEST_BYTES = 64 << 20
MOST_STEPS = 20_000
_NUMBERS = {bool: "bool", int: "int64", float: "float64", complex: "complex128"}
_HOOK = "_samebits_"


@dataclass(frozen=True, slots=True)
class Trace:
    """How often each statement ran, and the traits of the values that each expression had, by origin.

    A trait is a type, or a kind of value on which compilers are known to depart from Python, such as "NaN". It is not
    `complete` if it was stopped after MOST_STEPS statements.
    """

    counts: Counter[int]
    traits: frozenset[tuple[int, str]]
    complete: bool


class _Enough(BaseException):
    """Ends a run early."""


def origin_of(node: ast.AST) -> int:
    """Returns a node's number, or 0 if the reducer made the node."""
    return getattr(node, "origin", 0)


def root_name(target: ast.expr) -> str:
    """Returns `a` for `a`, `a[i][j]` or `a.x`, and otherwise ""."""
    while isinstance(target, ast.Subscript | ast.Attribute):
        target = target.value
    return target.id if isinstance(target, ast.Name) else ""


def trace(tree: ast.Module, call: Call) -> Trace | None:
    """Returns what a call does, or None if it raises."""
    counts: Counter[int] = Counter()
    traits: set[tuple[int, str]] = set()
    steps = iter(range(MOST_STEPS))

    def ran(origin: int) -> None:
        counts[origin] += 1
        if next(steps, None) is None:
            raise _Enough

    def seen(origin: int, value: Any, user: int = 0, target: Any = None) -> Any:
        for trait in _traits(value):
            traits.add((origin, trait))
        if user and isinstance(value, np.ndarray) and isinstance(target, np.ndarray):
            traits.update([(user, "overlap")] * np.may_share_memory(value, target))
        return value

    try:
        _run(_watched(tree), call, ran=ran, seen=seen)
    except _Enough:
        return Trace(counts, frozenset(traits), False)
    except Exception:
        return None
    return Trace(counts, frozenset(traits), True)


def variables_before(
    tree: ast.Module, call: Call, statement: ast.stmt, names: Sequence[str], visits: Sequence[int]
) -> list[tuple[list[str], Call]]:
    """Returns those of `names` that are set, and their values, at each of `visits` to a statement. The first is 0."""
    hooked = rewritten(tree, lambda node: [ast.Expr(_hook("keep", "locals()")), node] if node is statement else None)

    def keep(variables: dict[str, Any]) -> tuple[list[str], Sequence[Any]]:
        present = [name for name in names if name in variables]
        return present, [variables[name] for name in present]

    return _recorded(hooked, call, visits, keep)


def with_value_of(tree: ast.Module, call: Call, expression: ast.expr, visits: Sequence[int]) -> list[Call]:
    """Returns the call with one more argument: the value of an expression, at each of `visits` to it."""
    hooked = rewritten(tree, lambda node: _hook("keep", node) if node is expression else None)

    # Beside fresh arguments it overlaps none, since arguments that do are a cause of departures of their own.
    return [recorded for _, recorded in _recorded(hooked, call, visits, lambda value: (None, [*call.values(), value]))]


def _recorded(
    tree: ast.Module,
    call: Call,
    visits: Sequence[int],
    choose: Callable[[Any], tuple[Any, Sequence[Any]]],
) -> list[tuple[Any, Call]]:
    found: list[tuple[Any, Call]] = []
    wanted = iter(number in visits for number in range(max(visits)))

    def keep(value: Any) -> Any:
        is_wanted = next(wanted, None)
        if is_wanted is not False:
            label, values = choose(value)
            found.append((label, Call.of(values, largest=LARGEST_BYTES - sum(each.size for _, each in found))))
        if is_wanted is None:
            raise _Enough
        return value

    with contextlib.suppress(_Enough, Exception):
        _run(tree, call, keep=keep)
    objects = [leaf for leaf in leaves_of(call.arguments) if isinstance(leaf, Built | Pickled)]

    def is_portable(leaf: Any) -> bool:
        if isinstance(leaf, Built | Pickled):
            return leaf in objects
        return type(leaf) is not int or -(2**63) <= leaf < 2**63

    return [(label, each) for label, each in found if all(map(is_portable, leaves_of(each.arguments)))]


def _run(tree: ast.Module, call: Call, **hooks: Callable[..., Any]) -> None:
    namespace: dict[str, Any] = {"__name__": _HOOK} | {_HOOK + name: hook for name, hook in hooks.items()}
    # Unwritten memory is zeros, or a recorded array would bring in NaNs that the function never saw.
    with warnings.catch_warnings(action="ignore"), filling(0):
        exec(ast.unparse(ast.fix_missing_locations(tree)), namespace)
        result = positional(namespace[KERNEL], python_of(namespace[KERNEL]))(*built(call.values()))
        for _ in result if hasattr(result, "__next__") else ():
            pass


def _hook(name: str, *arguments: ast.expr | int | str) -> ast.Call:
    nodes = [each if isinstance(each, ast.expr) else ast.parse(str(each), mode="eval").body for each in arguments]
    return ast.Call(ast.Name(_HOOK + name, ast.Load()), nodes, [])


def _watched(node: Any, target: str = "") -> Any:
    """Returns a copy with hooks. `target` names the array that the statement stores in."""
    match node:
        case ast.Assign([ast.Subscript() as stored]) | ast.AugAssign(stored):
            target = root_name(stored)

    def visit(child: ast.AST) -> Any:
        if isinstance(child, ast.pattern | ast.JoinedStr) or any(
            child is each for each in getattr(node, "decorator_list", ())
        ):
            return child
        inner, origin = _watched(child, target), origin_of(child)
        if isinstance(child, ast.stmt) and origin and not isinstance(node, ast.Module):
            return [ast.Expr(_hook("ran", origin)), inner]
        if not origin or not is_value(child, node):
            return inner
        is_operand = target and not isinstance(node, ast.Subscript | ast.Attribute)
        return _hook("seen", origin, inner, *([origin_of(node), target] if is_operand else []))

    return rewritten(node, visit)


def is_value(node: ast.AST, parent: ast.AST) -> bool:
    """Whether a node computes a value that could as well be read from a variable."""
    if not isinstance(node, ast.expr) or isinstance(node, ast.Slice | ast.Starred | ast.Lambda | ast.FormattedValue):
        return False
    is_index = isinstance(node, ast.Tuple) and isinstance(parent, ast.Subscript) and node is parent.slice
    is_called = isinstance(parent, ast.Call) and node is parent.func
    return isinstance(getattr(node, "ctx", ast.Load()), ast.Load) and not is_index and not is_called


def _traits(value: Any) -> list[str]:
    if isinstance(value, np.ndarray):
        kind, flags = value.dtype.kind, {"empty": not value.size}
        if kind in "fc" and not np.isfinite(value).all():
            flags |= {"NaN": np.isnan(value).any(), "infinite": np.isinf(value).any()}
        if kind in "iu" and value.size:
            # This is also how an overflow shows, of which NumPy does not warn in an array.
            flags["negative"] = value.min() < 0 if kind == "i" else value.max() > np.iinfo(value.dtype).max // 2
        return [f"array of {value.dtype.type.__name__}", *(name for name, is_set in flags.items() if is_set)]
    if isinstance(value, np.number | np.bool):
        name, value = type(value).__name__, value.item()
    else:
        name = _NUMBERS.get(type(value)) or type(value).__name__
    if type(value) is int and not 0 <= value < 2**63:
        return [name, "negative" if -(2**63) <= value < 0 else "beyond int64"]
    if type(value) in (float, complex) and not cmath.isfinite(value):
        return [name, "NaN" if cmath.isnan(value) else "infinite"]
    return [name]
