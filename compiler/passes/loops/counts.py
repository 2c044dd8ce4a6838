"""Finds the integers that only count: each starts small and not negative, and grows by 1 or 2 at a time if at all.

No run is long enough for one to wrap, so it is never negative. Every candidate is taken to be a count until one of the
values that it can come from is shown not to be, which settles those that a loop hands round.
"""

from collections import defaultdict
from collections.abc import Sequence

from ...ir.nodes import Function, Op, Region
from ...ir.types import I64, Const, Operand

_LARGEST_START = 1 << 32
_LARGEST_STEP = 2


def find_counts(function: Function) -> set[Operand]:
    sources: defaultdict[Operand, list[Operand]] = defaultdict(list)

    def flow(targets: Sequence[Operand], operands: Sequence[Operand]) -> None:
        for target, operand in zip(targets, operands, strict=True):
            if target.type is I64:
                sources[target].append(operand)

    def visit(region: Region, receivers: dict[str, Sequence[Operand]]) -> None:
        for op in region.ops:
            if op.name in receivers:
                flow(receivers[op.name], op.args)
            elif op.name == "if":
                for arm in op.regions:
                    visit(arm, receivers | {"yield": op.results})
            elif op.name in ("for", "loop"):
                (body,) = op.regions
                carried = body.params[op.name == "for" :]
                flow(body.params, (op.args[0], *op.args[2:]) if op.name == "for" else op.args)
                if op.name == "for":
                    flow(op.results, carried)
                visit(body, {"continue": carried, "break": op.results})
            elif op.name == "select":
                flow(op.results * 2, op.args[1:])
            elif _is_step(op):
                flow(op.results, op.args[:1])

    visit(function.body, {})
    users: defaultdict[Operand, list[Operand]] = defaultdict(list)
    for target, operands in sources.items():
        for operand in operands:
            users[operand].append(target)
    counts = set(sources)
    pending = [each for each in users if each not in counts and not _is_within(each, _LARGEST_START)]
    while pending:
        refuted = counts.intersection(users[pending.pop()])
        counts -= refuted
        pending += refuted
    return counts


def _is_step(op: Op) -> bool:
    return op.name == "add" and _is_within(op.args[1], _LARGEST_STEP)


def _is_within(operand: Operand, highest: int) -> bool:
    return type(operand) is Const and operand.bits <= highest
