"""Turns `while i < n: ...; i += 1` into a counted loop, which is the kind that the other passes take."""

from collections.abc import Sequence

from ...ir.builder import Builder
from ...ir.nodes import Module, Op, Region, walk
from ...ir.rewrite import rewrite_module
from ...ir.types import I64, Operand, const
from .shapes import fits, runs_to_end

_LARGEST = 400


def count_while_loops(module: Module) -> Module:
    return rewrite_module(module, _count, frozenset({"loop"}))


def _count(builder: Builder, loop: Op) -> Sequence[Operand] | None:
    (body,) = loop.regions
    if len(body.ops) < 4 or body.ops[0].name != "lt" or not fits(body, _LARGEST):
        return None
    test, exit_, *rest, last = body.ops
    (counter, stop), remainder = test.args, Region((), (*rest, last))
    if counter.type is not I64 or counter not in body.params or stop in body.params or not runs_to_end(remainder):
        return None
    if exit_.args != test.results or [arm.ops[0].name for arm in exit_.regions] != ["yield", "break"] or exit_.results:
        return None
    place, left = body.params.index(counter), exit_.regions[1].ops[0].args
    if Op("add", (counter, const(I64, 1)), (last.args[place],)) not in rest:  # pyright: ignore[reportArgumentType]
        return None
    if test.results[0] in left or any(test.results[0] in op.args for op in walk(remainder)):
        return None

    def others(items: Sequence[Operand]) -> list[Operand]:
        return [*items[:place], *items[place + 1 :]]

    start, carried = loop.args[place], [param for param in body.params if param is not counter]
    region = Region((body.params[place], *carried), (*rest, Op("continue", tuple(others(last.args)))))
    results = builder.compound("for", (start, stop, *others(loop.args)), [each.type for each in carried], region)
    final: dict[Operand, Operand] = dict(zip(carried, results, strict=True))
    final[counter] = builder.select(builder.binary("lt", start, stop), stop, start)
    return [final.get(operand, operand) for operand in left]
