"""Turns the front end's `get` and `set` of variables into SSA values, region parameters and results."""

from collections.abc import Sequence
from typing import NamedTuple

from ..ir.nodes import Op, Region
from ..ir.operations import TERMINATORS
from ..ir.rewrite import substitute
from ..ir.types import Operand, Type, Value, zero


class Variable:
    """The attribute of `get` and `set`."""

    __slots__ = ("type",)

    def __init__(self, type: Type) -> None:
        self.type = type


class _Summary(NamedTuple):
    assigned: dict[Variable, None]  # in order, so that the output is the same on every run
    end: int  # the position of the last operation inside


def promote_variables(body: Region) -> Region:
    """The body in SSA form, with variables as region parameters and results, and no unreachable code."""
    converter = _Converter()
    converter.survey(body, {})
    return converter.region(body, (), {})


class _Converter:
    def __init__(self) -> None:
        self.position = 0
        self.last_read: dict[Variable, int] = {}
        self.summaries: dict[int, _Summary] = {}
        self.current: dict[Variable, Operand] = {}
        self.replaced: dict[Operand, Operand] = {}
        self.taken: set[str] = set()  # the kinds of exit seen for the innermost `if` and loop

    def survey(self, region: Region, assigned: dict[Variable, None]) -> None:
        for op in region.ops:
            self.position += 1
            if op.name == "get":
                self.last_read[op.attr] = self.position
            elif op.name == "set":
                assigned[op.attr] = None
            elif op.regions:
                inside: dict[Variable, None] = {}
                for inner in op.regions:
                    self.survey(inner, inside)
                self.summaries[id(op)] = _Summary(inside, self.position)
                assigned.update(inside)

    def values(self, variables: Sequence[Variable]) -> list[Operand]:
        """The flow check has shown that no program reads the zero that stands for an unbound variable."""
        return [self.current.get(variable) or zero(variable.type) for variable in variables]

    def region(self, region: Region, carried: Sequence[Variable], exits: dict[str, Sequence[Variable]]) -> Region:
        params = self.define(carried)
        ops: list[Op] = []
        for op in region.ops:
            if op.name == "get":
                self.replaced[op.results[0]] = self.values([op.attr])[0]
            elif op.name == "set":
                self.current[op.attr] = self.replaced.get(op.args[0], op.args[0])
            elif op.regions:
                converted, falls_through = self.compound(op, exits)
                ops.append(converted)
                if not falls_through:
                    ops.append(Op("unreachable"))
                    break
            elif op.name in TERMINATORS:
                self.taken.add(op.name)
                args = (*substitute(op, self.replaced).args, *self.values(exits.get(op.name, ())))
                ops.append(Op(op.name, args, (), op.attr))
            else:
                ops.append(substitute(op, self.replaced))
        return Region((*region.params, *params), tuple(ops))

    def define(self, variables: Sequence[Variable]) -> list[Value]:
        values = [Value(variable.type) for variable in variables]
        self.current.update(zip(variables, values, strict=True))
        return values

    def compound(self, op: Op, exits: dict[str, Sequence[Variable]]) -> tuple[Op, bool]:
        assigned, end = self.summaries[id(op)]
        before = {variable: self.current.get(variable) for variable in assigned}
        # A variable that is unbound here, and not read further down, is private to this operation.
        merged = [variable for variable in assigned if before[variable] or self.last_read.get(variable, 0) > end]
        args = substitute(op, self.replaced).args
        if op.name == "if":
            own_exits, carried = {"yield": merged}, []
        else:
            carried = merged if op.name == "for" else [variable for variable in merged if before[variable]]
            own_exits, args = {"continue": carried, "break": merged}, (*args, *self.values(carried))
        outer_taken, self.taken = self.taken, self.taken - own_exits.keys()
        regions = []
        for region in op.regions:
            regions.append(self.region(region, carried, exits | own_exits))
            self.restore(before)
        falls_through = op.name == "for" or ("yield" if op.name == "if" else "break") in self.taken
        self.taken = (self.taken - own_exits.keys()) | outer_taken
        results = (*op.results, *self.define(merged)) if falls_through else ()
        return Op(op.name, args, results, None, tuple(regions)), falls_through

    def restore(self, before: dict[Variable, Operand | None]) -> None:
        for variable, value in before.items():
            if value:
                self.current[variable] = value
            else:
                self.current.pop(variable, None)
