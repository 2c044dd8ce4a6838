"""Common subexpressions, and loads of an address that nothing can have written since it was loaded or stored."""

from collections.abc import Hashable
from itertools import count

from ..ir.nodes import Function, Module, Op, Region, walk
from ..ir.operations import OPERATIONS, Effect
from ..ir.rewrite import map_functions, substitute, with_body
from ..ir.types import Operand


def share_subexpressions(module: Module) -> Module:
    return map_functions(module, _share)


def _share(function: Function) -> Function:
    return with_body(function, _Sharer().region(function.body))


def _writes(region: Region) -> bool:
    return any(OPERATIONS[op.name].effect is Effect.WRITES for op in walk(region))


class _Sharer:
    def __init__(self) -> None:
        self.available: dict[Hashable, Operand] = {}
        self.replaced: dict[Operand, Operand] = {}
        # Any two addresses may alias, so every write starts a new epoch, and a load is known only within its own.
        self.epochs = count(1)
        self.epoch = 0

    def region(self, region: Region) -> Region:
        ops: list[Op] = []
        learned: list[Hashable] = []
        changed = False
        for original in region.ops:
            op = substitute(original, self.replaced)
            effect = OPERATIONS[op.name].effect
            if effect <= Effect.READS:
                key = (op.name, op.args, op.attr, op.results[0].type, self.epoch if effect is Effect.READS else 0)
                if known := self.available.get(key):
                    self.replaced[op.results[0]] = known
                    changed = True
                    continue
                self.available[key] = op.results[0]
                learned.append(key)
            elif effect is Effect.WRITES:
                self.epoch = next(self.epochs)
                if op.name == "store":
                    address, value = op.args
                    learned.append(key := ("load", (address,), op.attr, value.type, self.epoch))
                    self.available[key] = value
            elif op.regions:
                op = self.compound(op)
            ops.append(op)
            changed = changed or op is not original
        for key in learned:
            del self.available[key]
        return Region(region.params, tuple(ops)) if changed else region

    def compound(self, op: Op) -> Op:
        before = self.epoch
        # A loop's later iterations see what its earlier ones wrote.
        at_entry = next(self.epochs) if op.name != "if" and _writes(op.regions[0]) else before
        regions = []
        wrote = False
        for region in op.regions:
            self.epoch = at_entry
            regions.append(self.region(region))
            wrote = wrote or self.epoch != before
        self.epoch = next(self.epochs) if wrote else before
        unchanged = all(new is old for new, old in zip(regions, op.regions, strict=True))
        return op if unchanged else op._replace(regions=tuple(regions))
