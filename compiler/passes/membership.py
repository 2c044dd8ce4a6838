"""Answers `x == 3 or x == 5 or x == 8` from one bit of a constant. A vector compares quickly enough as it is."""

from collections.abc import Sequence, Set

from ..ir.builder import Builder
from ..ir.nodes import Function, Module, Op
from ..ir.rewrite import map_functions, rewrite, with_body
from ..ir.types import U64, Const, Operand, const, zero
from .loops.shapes import pruned

_FEWEST = 3


def look_up_members(module: Module) -> Module:
    return map_functions(module, _replace)


def _replace(function: Function) -> Function:
    if function.vector or not {"eq", "or"} <= function.operation_names:
        return function
    members: dict[Operand, tuple[Operand, frozenset[int]]] = {}  # each bool is whether this integer is one of these

    def rule(builder: Builder, op: Op) -> Sequence[Operand] | None:
        (a, b), (result,) = op.args, op.results
        if op.name == "eq" and a.type.is_integer and type(b) is Const:
            members[result] = a, frozenset([int(b.value)])
        elif op.name == "or" and a in members and b in members and members[a][0] is members[b][0]:
            value, numbers = members[result] = members[a][0], members[a][1] | members[b][1]
            if len(numbers) >= _FEWEST and max(numbers) - min(numbers) < U64.bits:
                members[test := _is_among(builder, value, numbers)] = value, numbers
                return [test]
        return None

    changed = rewrite(function, rule, frozenset({"eq", "or"}))
    return function if changed is function else with_body(changed, pruned(changed.body))


def _is_among(builder: Builder, value: Operand, numbers: Set[int]) -> Operand:
    binary, least = builder.binary, min(numbers)
    place = binary("sub", value if value.type is U64 else builder.op("convert", U64, value), least)
    bits = const(U64, sum(1 << number - least for number in numbers))
    bits = builder.select(binary("lt", place, U64.bits), bits, zero(U64))
    return binary("ne", binary("and", binary("shr", bits, binary("and", place, U64.bits - 1)), 1), 0)
