"""Makes every invocation of a group reach every collective, and checks at run time what uniformity does not prove.

Control flow round a collective is kept where it is uniform. Elsewhere it is predicated, as on a SIMT machine: all
invocations go through both arms of a branch, and round a loop until none is left in it, and each has a flag that says
whether it is *active*. The code between collectives runs under that flag. At a barrier all must be active or none, and
at a subgroup operation the same must hold in each subgroup; otherwise the whole group fails.

Afterwards, a divergent jump can skip no collective. It is in the last operations of the function or of a loop's body,
and goes where their end does.
"""

from collections.abc import Mapping, Sequence
from functools import partial
from itertools import groupby
from typing import NamedTuple

from ...frontend.exits import assign, emit_sealed, escapes
from ...frontend.ssa import Variable, promote_variables
from ...ir.builder import Builder
from ...ir.nodes import Failure, Function, Module, Op, Region, walk
from ...ir.operations import COLLECTIVES
from ...ir.rewrite import map_functions, with_body
from ...ir.types import BOOL, FALSE, TRUE, Operand, zero
from ...ir.workgroups import Subgroup
from ..legalize import counted_loop
from .uniformity import Uniformity, varying_functions

DIVERGENCE = "divergence"  # the kind of the Failure


def lockstep(module: Module, arguments: tuple[type, ...] = ()) -> Module:
    """`arguments` are the types of attribute with which an `intrinsic` reads an argument of the launch."""
    if all(COLLECTIVES.isdisjoint(function.operation_names) for function in module.functions.values()):
        return module
    varying_callees = varying_functions(module.functions)

    def transform(function: Function) -> Function:
        if COLLECTIVES.isdisjoint(function.operation_names):
            return function
        return _Lockstep(function, Uniformity(function, varying_callees, arguments)).run()

    return map_functions(module, transform)


def has_collective(ops: Sequence[Op]) -> bool:
    return any(op.name in COLLECTIVES for op in walk(Region((), tuple(ops))))


class _Target(NamedTuple):
    """Where a terminator leads, under predication."""

    arrived: Variable  # whether this invocation is waiting there
    values: Sequence[Variable]  # what it has brought


_Targets = Mapping[str, _Target]  # by terminator


class _Lockstep:
    def __init__(self, function: Function, uniformity: Uniformity) -> None:
        self.function = function
        self.uniformity = uniformity
        self.builder = Builder()
        self.active = Variable(BOOL)
        self.variables: dict[Operand, Variable] = {}  # for the values that predicated code defines
        self.has_predicated = False

    def run(self) -> Function:
        body, builder = self.function.body, self.builder
        converged = self.uniformity.converged(body)
        head, tail = body.ops[:converged], body.ops[converged:]
        self.keep(head)
        if has_collective(tail):
            builder.ops += [op for op in tail if op.name in ("alloc", "shared")]
            end = self.target([Variable(type_) for type_ in self.function.results])
            self.start_predicating()
            self.predicate([op for op in tail if op.name not in ("alloc", "shared")], {"return": end})
            builder.effect("return", *map(self.get, end.values))
        else:
            builder.ops += self.reading(tail)
        if not self.has_predicated:
            return self.function
        return with_body(self.function, promote_variables(Region(body.params, tuple(builder.ops))))

    def keep(self, ops: Sequence[Op]) -> None:
        """Emit operations that all invocations come to."""
        for op in ops:
            if not op.regions or not has_collective([op]):
                self.builder.ops += self.reading([op])
            elif self.is_uniform(op):
                args = self.read(op.args)
                self.builder.append(op._replace(args=args, regions=tuple(map(self.kept, op.regions))))
            else:
                self.start_predicating()
                self.predicate([op], {})

    def kept(self, region: Region) -> Region:
        return Region(region.params, self.builder.region((), lambda: self.keep(region.ops), "unreachable").ops)

    def is_uniform(self, op: Op) -> bool:
        """Whether all invocations take the same way through the branch or loop, as far as its collectives can tell."""
        if op.name == "if":
            return not self.uniformity.varies(op.args)
        (body,) = op.regions
        tail = body.ops[self.uniformity.converged(body) :]
        bounds = op.args[:2] if op.name == "for" else ()
        return not self.uniformity.varies(bounds) and not has_collective(tail) and escapes(tail) <= {"continue"}

    def start_predicating(self) -> None:
        self.has_predicated = True
        self.active = Variable(BOOL)
        self.set(self.active, TRUE)

    def predicate(self, ops: Sequence[Op], targets: _Targets) -> None:
        """Emit operations that only the active invocations come to."""
        for is_collective, run in groupby(ops, lambda op: has_collective([op])):
            if not is_collective:
                self.guard(list(run), targets)
                continue
            for op in run:
                match op.name:
                    case "barrier":
                        self.barrier(op)
                    case "subgroup":
                        self.subgroup(op)
                    case "if":
                        self.branch(op, targets)
                    case _:
                        self.loop(op, targets)

    def guard(self, ops: list[Op], targets: _Targets) -> None:
        """Emit operations that hold no collective."""

        def leave(jump: Op) -> None:
            assign(self.builder, targets[jump.name].values, jump.args)
            self.set(targets[jump.name].arrived, TRUE)
            self.set(self.active, FALSE)

        saving: list[Op] = []
        for op in self.reading(ops):
            saving.append(op)
            if op.name != "get":
                saving += [Op("set", (result,), (), self.variable_for(result)) for result in op.results]
        self.builder.if_(self.get(self.active), partial(emit_sealed, self.builder, saving, leave))

    def barrier(self, op: Op) -> None:
        builder, active = self.builder, self.get(self.active)

        def meet() -> None:
            self.fail_if_any(builder.negate(active), op)
            builder.append(op)

        builder.if_(self.vote(active), meet)

    def subgroup(self, op: Op) -> None:
        builder, active = self.builder, self.get(self.active)
        some = builder.op("subgroup", BOOL, active, attr=Subgroup("any", "", op.attr.where))
        self.fail_if_any(builder.binary("and", some, builder.negate(active)), op)
        value, *lane = self.read(op.args)
        if lane:  # a subgroup that is not active may lack the lane
            lane = builder.if_(active, lambda: lane, lambda: [zero(lane[0].type)])
        builder.append(op._replace(args=(value, *lane)))
        self.set(self.variable_for(op.results[0]), op.results[0])

    def branch(self, op: Op, targets: _Targets) -> None:
        builder, active, (condition,) = self.builder, self.get(self.active), self.read(op.args)
        join = self.target([self.variable_for(result) for result in op.results])
        for arm, is_taken in zip(op.regions, (condition, builder.negate(condition)), strict=True):
            self.set(self.active, builder.binary("and", active, is_taken))
            self.predicate(arm.ops, {**targets, "yield": join})
        self.set(self.active, self.get(join.arrived))

    def loop(self, op: Op, targets: _Targets) -> None:
        builder = self.builder
        if op.name == "for":
            counted_loop(plain := Builder(), op)
            (op,) = plain.ops
        (body,) = op.regions
        inits = self.read(op.args)
        top = self.target([self.variable_for(param) for param in body.params])
        end = self.target([self.variable_for(result) for result in op.results])
        assign(builder, top.values, inits)

        def iteration() -> None:
            builder.exit_if(builder.negate(self.vote(self.get(self.active))), "break")
            self.set(top.arrived, FALSE)
            self.predicate(body.ops, {**targets, "continue": top, "break": end})
            self.set(self.active, self.get(top.arrived))

        builder.loop((), (), iteration)
        self.set(self.active, self.get(end.arrived))

    def target(self, values: Sequence[Variable]) -> _Target:
        """A target at which none has arrived. Its variables are set, so that a loop carries them."""
        target = _Target(Variable(BOOL), values)
        for variable in (target.arrived, *values):
            self.set(variable, zero(variable.type))
        return target

    def fail_if_any(self, condition: Operand, collective: Op) -> None:
        self.builder.exit_if(self.vote(condition), "fail", attr=Failure(DIVERGENCE, collective.attr.divergence))

    def vote(self, condition: Operand) -> Operand:
        return self.builder.op("vote", BOOL, condition)

    def variable_for(self, value: Operand) -> Variable:
        return self.variables.setdefault(value, Variable(value.type))

    def get(self, variable: Variable) -> Operand:
        return self.builder.op("get", variable.type, attr=variable)

    def set(self, variable: Variable, operand: Operand) -> None:
        self.builder.effect("set", operand, attr=variable)

    def read(self, operands: Sequence[Operand]) -> tuple[Operand, ...]:
        return tuple(self.get(self.variables[each]) if each in self.variables else each for each in operands)

    def reading(self, ops: Sequence[Op]) -> list[Op]:
        """`ops`, with a `get` before each use of a value that predicated code has defined."""
        if not self.variables:
            return list(ops)
        builder = self.builder
        outer, builder.ops = builder.ops, []
        for op in ops:
            regions = tuple(Region(each.params, tuple(self.reading(each.ops))) for each in op.regions)
            builder.append(op._replace(args=self.read(op.args), regions=regions))
        copied, builder.ops = builder.ops, outer
        return copied
