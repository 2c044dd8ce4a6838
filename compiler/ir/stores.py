"""Where addresses come from, and so which of its parameters a function may store through."""

from collections import defaultdict
from collections.abc import Mapping, Sequence

from .nodes import Function, Op, Region, walk
from .operations import OPERATIONS, Effect
from .types import PTR, Operand


def stored_addresses(functions: Mapping[str, Function]) -> set[Operand]:
    """Every address from which one that is written to may be derived, across calls too."""
    sources = address_sources(functions)
    pending = [
        address
        for function in functions.values()
        for op in walk(function.body)
        if (row := OPERATIONS[op.name]).effect is Effect.WRITES and op.name != "call"
        for address in (op.args[:1] if row.plain_access else op.args)
        if address.type is PTR
    ]
    stored = set(pending)
    while pending:
        fresh = set(sources.get(pending.pop(), ())) - stored
        stored |= fresh
        pending += fresh
    return stored


def address_sources(functions: Mapping[str, Function]) -> dict[Operand, list[Operand]]:
    """For each address, those from which it may be derived in one step. What a call returns has none."""
    sources: defaultdict[Operand, list[Operand]] = defaultdict(list)

    def flow(receivers: Sequence[Operand], operands: Sequence[Operand]) -> None:
        for receiver, operand in zip(receivers, operands, strict=True):
            if receiver.type is PTR:
                sources[receiver].append(operand)

    def visit(region: Region, exits: dict[str, Sequence[Operand]]) -> None:
        for op in region.ops:
            if op.name == "call":
                flow(functions[op.attr].params, op.args)
            elif op.name in exits:
                flow(exits[op.name], op.args)
            elif op.regions:
                inner = exits | enter(op)
                for each in op.regions:
                    visit(each, inner)
            elif addresses := [arg for arg in op.args if arg.type is PTR]:
                for result in op.results:
                    flow([result] * len(addresses), addresses)

    def enter(op: Op) -> dict[str, Sequence[Operand]]:
        if op.name == "if":
            return {"yield": op.results}
        is_counted = op.name == "for"
        carried = op.regions[0].params[is_counted:]
        flow(carried, op.args[2 * is_counted :])
        if is_counted:
            flow(op.results, carried)
        return {"continue": carried, "break": op.results}

    for function in functions.values():
        visit(function.body, {})
    return sources
