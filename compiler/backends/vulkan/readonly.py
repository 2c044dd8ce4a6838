"""Finds the pointers through which a shader only reads, by Steensgaard's analysis.

Pointers that flow into one another are in one class. A class is written if any member is used for more than a load.
The host must still see to it that what the other classes point at does not overlap what is written.
"""

from collections import defaultdict
from collections.abc import Hashable, Mapping, Sequence

from ...ir.nodes import Function, Region
from ...ir.types import PTR, Operand
from .layout import Field

_WRITTEN = "written"


def read_only_pointers(functions: Mapping[str, Function]) -> set[Hashable]:
    """The values that point into an argument's array, which no operation in `functions` can store to."""
    links: defaultdict[Hashable, list[Hashable]] = defaultdict(list)

    def link(operands: Sequence[Operand], others: Sequence[Hashable]) -> None:
        for operand, other in zip(operands, others, strict=True):
            if operand.type is PTR:
                links[operand].append(other)
                links[other].append(operand)

    def link_all(operands: Sequence[Operand], other: Hashable) -> None:
        link(operands, [other] * len(operands))

    def results_of(name: str) -> list[Hashable]:
        return [(name, position) for position in range(len(functions[name].results))]

    def visit(region: Region, exits: Mapping[str, Sequence[Hashable]]) -> None:
        for op in region.ops:
            match op.name:
                case "if":
                    for arm in op.regions:
                        visit(arm, {**exits, "yield": op.results})
                case "loop":
                    (body,) = op.regions
                    link(op.args, body.params)
                    visit(body, {**exits, "continue": body.params, "break": op.results})
                case "yield" | "continue" | "break" | "return":
                    link(op.args, exits[op.name])
                case "call":
                    link(op.args, functions[op.attr].params)
                    link(op.results, results_of(op.attr))
                case "offset" | "select":
                    link_all(op.args, *op.results)
                case "intrinsic" if isinstance(op.attr, Field):
                    link_all(op.results, op.attr)
                case "load":
                    link_all(op.results, _WRITTEN)  # A pointer from memory may be any that was stored.
                case _:
                    link_all((*op.args, *op.results), _WRITTEN)

    for name, function in functions.items():
        visit(function.body, {"return": results_of(name)})
    pending: list[Hashable] = [_WRITTEN]
    while pending:
        pending += links.pop(pending.pop(), ())
    return set(links)
