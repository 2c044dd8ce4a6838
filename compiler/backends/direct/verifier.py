"""Checks that selection has kept the rules in `mir`, on which the allocator and its checker rely."""

from collections import Counter
from collections.abc import Iterator

from ...errors import InvalidIR
from .mir import ENTRY, Block, Procedure, Virtual


def verify_procedure(procedure: Procedure) -> None:
    for flaw in (*_flaws_of_edges(procedure), *_flaws_of_values(procedure)):
        raise InvalidIR("selection", f"in {procedure.name}, {flaw}")


def _flaws_of_edges(procedure: Procedure) -> Iterator[str]:
    numbers = {block: number for number, block in enumerate(procedure.blocks)}
    entries = Counter(successor for block in numbers for successor in block.successors)
    first = procedure.blocks[0]
    if [op.row for op in first.ops[:1]] != [ENTRY] or first.params or entries[first]:
        yield "the first block is no entry"
    for block, number in numbers.items():
        for successor in block.successors:
            if successor not in numbers:
                yield f"block {number} leads to one that is not in the function"
            elif [each.bank for each in block.args] != [each.bank for each in successor.params]:
                yield f"the arguments of block {number} do not fit the parameters of block {numbers[successor]}"
            elif block.successors[1:] and entries[successor] > 1:
                yield f"block {number} branches to one that has another way in"
            elif numbers[successor] <= number and numbers.get(successor.loop_end or successor, -1) < number:
                yield f"block {number} jumps backward, and is in no such loop"


def _flaws_of_values(procedure: Procedure) -> Iterator[str]:
    # Only a loop's edges go backward, and they bring no less than its entry does. So one walk is enough.
    starts: dict[Block, set[Virtual]] = {procedure.blocks[0]: set()}
    for number, block in enumerate(procedure.blocks):
        if block not in starts:
            yield f"no earlier block leads to block {number}"
        defined = starts.get(block, set()).union(block.params)
        for op in block.ops:
            if not defined.issuperset(op.uses) or not defined.isdisjoint(op.defs):
                yield f"`{op.row}` in block {number} uses a value that may have no definition, or defines one again"
            defined.update(op.defs)
        if not defined.issuperset(block.args):
            yield f"block {number} hands on a value that may have no definition"
        for successor in block.successors:
            starts[successor] = starts.get(successor, defined) & defined
