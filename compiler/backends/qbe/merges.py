"""Keeps down the number of values that merge at one point of control, by passing the rest through memory."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import accumulate, count

from ...ir.builder import Builder
from ...ir.nodes import Function, Module, Op, Region, walk
from ...ir.operations import OPERATIONS, Effect
from ...ir.rewrite import map_functions, rewrite
from ...ir.types import I64, PTR, Const, Operand, Value, const, zero

_WORD = 8
_RESERVED_WORDS = 2  # the area's own address, and the word that the barrier writes


def limit_merges(module: Module, most: int) -> Module:
    return map_functions(module, lambda function: _limit(function, most))


def escape_allocations(function: Function) -> Function:
    """Store each stack slot's address in the slot itself, after which QBE assumes nothing about who points to it."""

    def rule(builder: Builder, op: Op) -> Sequence[Operand]:
        slot = builder.op("alloc", PTR, attr=max(op.attr, _WORD))
        builder.store(slot, slot)
        return [slot]

    return rewrite(function, rule, frozenset({"alloc"}))


def _limit(function: Function, most: int) -> Function:
    ops = list(walk(function.body))
    widths = [max(len(op.results), len(op.regions[0].params)) for op in ops if op.regions]
    # QBE may turn any load into one more merged value, when it knows what memory holds on each way in.
    if not widths or max(widths) + sum(OPERATIONS[op.name].effect is Effect.READS for op in ops) <= most:
        return function
    if max(widths) + _most_traced_loads(function.body) <= most:
        return function
    builder = Builder()
    area = builder.op("alloc", PTR, attr=_WORD * (_RESERVED_WORDS + max(max(widths) - most, 0)))
    builder.store(area, area)
    unknown = builder.offset(builder.load(PTR, area), const(I64, _WORD))
    body = _Spiller(most, area, unknown).region(escape_allocations(function).body, builder)
    return replace(function, body=Region(function.params, body.ops))


def _most_traced_loads(body: Region) -> int:
    """The most loads that QBE may trace back through any one point.

    It goes back from a load, and round the loops that hold it, as far as where the address was made. Adding a constant
    makes no new address, and nor does a copy.
    """
    clock = count(1)
    born: dict[Operand, int] = {}
    maybe_constant: set[Operand] = set()
    changes: list[tuple[int, int]] = []

    def visit(region: Region) -> list[int]:
        """Returns when the address of each load in it was made."""
        loads = []
        for op in region.ops:
            now = next(clock)
            if op.name == "offset":
                base, distance = op.args
                is_new = not isinstance(distance, Const) and distance not in maybe_constant
                born[op.results[0]] = now if is_new else born.get(base, 0)
            elif OPERATIONS[op.name].effect is Effect.READS and op.args:
                loads.append(born.get(op.args[0], 0))
                changes.extend([(loads[-1], 1), (now, -1)])
                born[op.results[0]] = now
            elif op.name in ("add", "convert", "opaque", "if", "loop"):
                maybe_constant.update(op.results)
            if op.name == "loop" and (last := op.regions[0].ops[-1]).name == "continue":
                pairs = zip(op.regions[0].params, last.args, strict=True)
                born.update((param, now) for param, following in pairs if following is not param)
            inner = [made for each in op.regions for made in visit(each)]
            if op.name == "loop":
                outside = sum(made < now for made in inner)
                changes.extend([(now, outside), (next(clock), -outside)])
            loads += inner
        return loads

    visit(body)
    return max(accumulate(step for _, step in sorted(changes)), default=0)


@dataclass(frozen=True)
class _Spiller:
    most: int
    area: Operand  # one serves every merge, since each reads it straight after it is written
    unknown: Operand  # an address in the area that QBE cannot trace

    def region(self, region: Region, builder: Builder) -> Region:
        for op in region.ops:
            if op.name == "if":
                arms = tuple(self.region(arm, Builder()) for arm in op.regions)
                builder.ops.append(op._replace(results=op.results[: self.most], regions=arms))
                self.receive(builder, op.results)
            elif op.name == "loop":
                head = Builder()
                self.receive(head, op.regions[0].params)
                inits, body = self.send(builder, op.args), self.region(op.regions[0], head)
                builder.ops.append(Op("loop", inits, op.results[: self.most], None, (body,)))
                self.receive(builder, op.results)
            elif op.name in ("yield", "continue", "break"):
                builder.effect(op.name, *self.send(builder, op.args))
            else:
                builder.ops.append(op)
        return Region(region.params[: self.most], tuple(builder.ops))

    def address(self, builder: Builder, index: int) -> Operand:
        return builder.offset(self.area, const(I64, _WORD * (_RESERVED_WORDS + index)))

    def send(self, builder: Builder, operands: tuple[Operand, ...]) -> tuple[Operand, ...]:
        for index, operand in enumerate(operands[self.most :]):
            builder.store(self.address(builder, index), operand)
        return operands[: self.most]

    def receive(self, builder: Builder, values: Sequence[Value]) -> None:
        """The first store makes QBE forget what memory held before the merge."""
        builder.store(self.unknown, zero(I64))
        for index, value in enumerate(values[self.most :]):
            builder.ops.append(Op("load", (self.address(builder, index),), (value,), value.type))
