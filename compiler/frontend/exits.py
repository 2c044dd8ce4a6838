"""Copies operations so that a jump out of them goes to their end. What it emits needs `ssa.promote_variables`."""

from collections.abc import Callable, Sequence

from ..ir.builder import Builder
from ..ir.nodes import Op, Region
from ..ir.types import BOOL, FALSE, TRUE, Operand, zero
from .ssa import Variable

JUMPS = frozenset({"break", "continue", "return"})
# Emits what stands for a terminator that leaves the operations, such as the `set` of each value that it passes on.
Leave = Callable[[Op], None]


def escapes(ops: Sequence[Op]) -> set[str]:
    """The kinds of jump by which control may leave `ops`."""
    found = {op.name for op in ops if op.name in JUMPS}
    for op in ops:
        for region in op.regions:
            found |= escapes(region.ops) if op.name == "if" else escapes(region.ops) & {"return"}
    return found


def emit_sealed(builder: Builder, ops: Sequence[Op], leave: Leave) -> None:
    """Emit `ops`, with `leave` in place of each jump out of them and of a last `yield`. Control goes on after them."""
    ends = bool(ops) and (ops[-1].name in JUMPS or ops[-1].name == "yield")
    if escapes(ops[:-1] if ends else ops):
        # A loop that never repeats lets every jump go to one place.
        builder.compound(
            "loop", (), (), builder.region((), lambda: emit_in_loop(builder, ops, leave, "break"), "break")
        )
    elif ends:
        builder.ops += ops[:-1]
        leave(ops[-1])
    else:
        builder.ops += ops


def emit_in_loop(builder: Builder, ops: Sequence[Op], leave: Leave, jump: str) -> None:
    """Emit `ops` in the body of a loop with no parameters. A jump out of them becomes `leave`, and then `jump`."""
    returned = Variable(BOOL)

    def emit(ops: Sequence[Op], inner_loop: Op | None) -> None:
        # Inside one of their own loops only a `return` leaves them, and it does so one loop at a time.
        way_out = Op("break", _zeros(inner_loop.results)) if inner_loop else Op(jump)
        for op in ops:
            if op.name == "return" or (op.name in JUMPS and not inner_loop):
                leave(op)
                if inner_loop:
                    builder.effect("set", TRUE, attr=returned)
                builder.append(way_out)
            elif op.name == "if":
                builder.append(op._replace(regions=tuple(copy(arm, inner_loop) for arm in op.regions)))
            elif escapes([op]) and op.regions:
                builder.effect("set", FALSE, attr=returned)
                builder.append(op._replace(regions=(copy(op.regions[0], op),)))
                builder.exit_if(builder.op("get", BOOL, attr=returned), way_out.name, *way_out.args)
            else:
                builder.append(op)

    def copy(region: Region, inner_loop: Op | None) -> Region:
        return Region(region.params, builder.region((), lambda: emit(region.ops, inner_loop), "unreachable").ops)

    if ops and ops[-1].name == "yield":
        emit(ops[:-1], None)
        leave(ops[-1])
    else:
        emit(ops, None)


def assign(builder: Builder, variables: Sequence[Variable], operands: Sequence[Operand]) -> None:
    for variable, operand in zip(variables, operands, strict=True):
        builder.effect("set", operand, attr=variable)


def _zeros(like: Sequence[Operand]) -> tuple[Operand, ...]:
    return tuple(zero(each.type) for each in like)
