"""Moves what lies between a kernel's collectives into functions, so that only uniform control flow is left in it."""

from collections.abc import Callable, Collection, Sequence
from itertools import groupby

from ...ir.builder import Builder
from ...ir.nodes import Function, Op, Region, walk
from ...ir.operations import TERMINATORS
from ...ir.rewrite import copy_ops, with_body
from ...ir.types import U32, Operand, Value, const, zero
from ...lowering.workgroups.lockstep import has_collective

_MEMORY = ("shared", "alloc")


def outline(kernel: Function) -> tuple[Function, Function, list[Function]]:
    """The kernel, now only its memory and a call; the callee, which has the collectives; and what that calls."""
    memory = [op for op in kernel.body.ops if op.name in _MEMORY]
    passed = (*kernel.params, *(op.results[0] for op in memory))
    outliner = _Outliner(kernel.name)
    rest = outliner.region(Region(passed, tuple(op for op in kernel.body.ops if op.name not in _MEMORY)))
    inner = Function(f"{kernel.name}#collectives", rest, kernel.results)
    builder = Builder()
    builder.ops += memory
    builder.effect("return", *builder.call(inner.name, passed, kernel.results))
    return with_body(kernel, Region(kernel.params, tuple(builder.ops))), inner, outliner.functions


class _Outliner:
    def __init__(self, name: str) -> None:
        self.name = name
        self.functions: list[Function] = []

    def region(self, region: Region) -> Region:
        builder, done = Builder(), 0
        for stays, run in groupby(region.ops, lambda op: op.name in TERMINATORS or has_collective([op])):
            ops = list(run)
            done += len(ops)
            if stays:
                builder.ops += [op._replace(regions=tuple(map(self.region, op.regions))) for op in ops]
            else:
                self.move(builder, ops, set(_used(region.ops[done:])))
        return Region(region.params, tuple(builder.ops))

    def move(self, builder: Builder, ops: Sequence[Op], wanted: Collection[Operand]) -> None:
        """Emits a call in place of `ops`. It gives which jump left them, or 0, and the values that each way takes."""
        jumps: dict[str, Op] = {}  # one of each kind
        _with_jumps_replaced(ops, lambda jump: jumps.setdefault(jump.name, jump))
        onward = tuple(result for op in ops for result in op.results if result in wanted)
        ways = {"": onward} | {name: jump.args for name, jump in jumps.items()}

        def returning(way: str, values: Sequence[Operand]) -> Op:
            results = [values if name == way else [zero(each.type) for each in like] for name, like in ways.items()]
            return Op("return", (const(U32, list(ways).index(way)), *(each for part in results for each in part)))

        body = (*_with_jumps_replaced(ops, lambda jump: returning(jump.name, jump.args)), returning("", onward))
        imports = _imports(ops)
        params = tuple(Value(each.type) for each in imports)
        function = Function(
            f"{self.name}#part{len(self.functions)}",
            Region(params, copy_ops(body, dict(zip(imports, params, strict=True)))),
            tuple(each.type for each in body[-1].args),
        )
        self.functions.append(function)
        taken, carried = Value(U32), [tuple(Value(each.type) for each in jump.args) for jump in jumps.values()]
        builder.append(
            Op("call", imports, (taken, *onward, *(each for part in carried for each in part)), function.name)
        )
        for number, (name, values) in enumerate(zip(jumps, carried, strict=True), 1):
            builder.exit_if(builder.binary("eq", taken, number), name, *values)


def _with_jumps_replaced(ops: Sequence[Op], replacement: Callable[[Op], Op], in_loop: bool = False) -> tuple[Op, ...]:
    """`ops`, with `replacement` of each jump out of them."""

    def visit(op: Op) -> Op:
        if op.name == "return" or (op.name in ("break", "continue") and not in_loop):
            return replacement(op)
        inner = in_loop or op.name == "loop"
        regions = (Region(each.params, _with_jumps_replaced(each.ops, replacement, inner)) for each in op.regions)
        return op._replace(regions=tuple(regions))

    return tuple(map(visit, ops))


def _used(ops: Sequence[Op]) -> list[Operand]:
    return [arg for op in walk(Region((), tuple(ops))) for arg in op.args]


def _imports(ops: Sequence[Op]) -> tuple[Operand, ...]:
    """The values that `ops` use and do not compute."""
    inside = list(walk(Region((), tuple(ops))))
    own = {value for op in inside for value in (*op.results, *(each for inner in op.regions for each in inner.params))}
    return tuple(dict.fromkeys(arg for arg in _used(ops) if isinstance(arg, Value) and arg not in own))
