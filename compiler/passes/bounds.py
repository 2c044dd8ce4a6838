"""Works out an interval for each integer, and drops the guards that cannot fire.

Those are the tests for a negative index, a zero divisor or a shift count out of range, and needless wrapping.
"""

from collections.abc import Callable, Sequence, Set
from typing import NamedTuple

from .. import limits
from ..ir.builder import Builder
from ..ir.nodes import Function, Module, Op, walk
from ..ir.operations import COMPARISONS
from ..ir.rewrite import map_functions, rewrite
from ..ir.types import FALSE, TRUE, TYPES, Const, Operand, Type


class Interval(NamedTuple):
    low: int
    high: int

    def within(self, type_: Type) -> bool:
        return type_.min <= self.low and self.high <= type_.max


_WHOLE_RANGES = {type_: Interval(type_.min, type_.max) for type_ in TYPES}
_IDS = {
    "local_id": Interval(0, limits.INVOCATIONS - 1),
    "local_size": Interval(1, limits.INVOCATIONS),
    "group_id": Interval(0, limits.GROUPS - 1),
    "num_groups": Interval(1, limits.GROUPS),
    "subgroup_lane": Interval(0, limits.SUBGROUP_SIZE - 1),
    "subgroup_size": Interval(1, limits.SUBGROUP_SIZE),
}


def drop_idle_guards(module: Module) -> Module:
    return map_functions(module, _simplify)


def intervals(
    function: Function, most_iterations: int = 1 << 64, counts: Set[Operand] = frozenset()
) -> Callable[[Operand], Interval]:
    """The interval of each integer, for as long as no counted loop has made more than `most_iterations`.

    The caller vouches that `counts` are not negative, and stay within a few times that number.
    """
    known: dict[Operand, Interval] = dict.fromkeys(counts, Interval(0, 4 * most_iterations))

    def interval(operand: Operand) -> Interval:
        if type(operand) is Const:
            return Interval(value := int(operand.value), value)
        return known.get(operand) or _WHOLE_RANGES[operand.type]

    ordered: dict[Operand, tuple[Operand, ...]] = {}  # the operands of each `lt` and `le`
    for op in walk(function.body):
        if op.name in ("lt", "le"):
            ordered[op.results[0]] = op.args
        elif op.name == "select" and op.results[0].type.is_integer and {*ordered.get(op.args[0], ())} == {*op.args[1:]}:
            extreme = min if ordered[op.args[0]] == op.args[1:] else max
            known[op.results[0]] = Interval(*map(extreme, *map(interval, op.args[1:])))
        elif op.name == "for":
            start, stop = interval(op.args[0]), interval(op.args[1])
            stop = Interval(stop.low, min(stop.high, start.high + most_iterations))
            known[op.regions[0].params[0]] = Interval(start.low, max(stop.high - 1, start.low))
        elif op.name == "invocation":
            known[op.results[0]] = _IDS[op.attr.name]
        elif op.name in _TRACKED and op.results[0].type.is_integer and not op.args[0].type.is_float:
            result = _result(op, list(map(interval, op.args)))
            if result and result.within(op.results[0].type):  # otherwise it wraps, and may be anything
                known[op.results[0]] = result
    return interval


def _simplify(function: Function) -> Function:
    if not any(op.name in _GUARDS and op.args[0].type.is_integer for op in walk(function.body)):
        return function
    interval = intervals(function)

    def rule(_: Builder, op: Op) -> Sequence[Operand] | None:
        if not op.args[0].type.is_integer:
            return None
        if op.name == "narrow":
            return op.args if interval(op.args[0]).within(op.attr) else None
        outcome = _decide(op.name, interval(op.args[0]), interval(op.args[1]))
        return None if outcome is None else [TRUE if outcome else FALSE]

    return rewrite(function, rule, _GUARDS)


_GUARDS = COMPARISONS | {"narrow"}
_TRACKED = frozenset(
    {"add", "sub", "mul", "and", "or", "xor", "mod", "shl", "shr", "rshift", "select"}
    | {"cast", "convert", "narrow", "load"}
)


def _result(op: Op, args: Sequence[Interval]) -> Interval | None:
    """The interval of the result before it wraps."""
    match op.name, args:
        case "cast" | "convert", [a]:
            return a
        case "narrow", [a] if a.within(op.attr):
            return a
        case "narrow" | "load", _:
            return Interval(op.attr.min, op.attr.max)
        case "add", [a, b]:
            return Interval(a.low + b.low, a.high + b.high)
        case "sub", [a, b]:
            return Interval(a.low - b.high, a.high - b.low)
        case "mul", [a, b]:
            corners = [x * y for x in a for y in b]
            return Interval(min(corners), max(corners))
        case "and", [a, b] if a.low >= 0 or b.low >= 0:
            return Interval(0, min(side.high for side in (a, b) if side.low >= 0))
        case "or" | "xor", [a, b] if a.low >= 0 and b.low >= 0:
            return Interval(max(a.low, b.low) if op.name == "or" else 0, (1 << max(a.high, b.high).bit_length()) - 1)
        case "mod", [_, b] if b.low >= 0:
            return Interval(0, max(b.high - 1, 0))
        case "shr" | "rshift", [a, b] if 0 <= b.low == b.high < op.args[0].type.bits:
            return Interval(a.low >> b.low, a.high >> b.low)
        case "shl", [a, b] if 0 <= b.low == b.high < op.args[0].type.bits:
            return Interval(a.low << b.low, a.high << b.low)
        case "select", [_, a, b]:
            return Interval(min(a.low, b.low), max(a.high, b.high))
    return None


def _decide(comparison: str, a: Interval, b: Interval) -> bool | None:
    if comparison == "lt":
        return True if a.high < b.low else False if a.low >= b.high else None
    if comparison == "le":
        return True if a.high <= b.low else False if a.low > b.high else None
    return comparison == "ne" if a.high < b.low or b.high < a.low else None
