"""Finds the values, and the jumps, that may differ between the invocations of a group.

A value is *uniform* if all the invocations that compute it, in the same iteration of each loop, get the same. A jump is
*divergent* if some that come to its branch or loop may take it while others do not. What is loaded counts as varying.
"""

from collections.abc import Mapping, Sequence, Set

from ...frontend.exits import JUMPS, escapes
from ...ir.nodes import Function, Op, Region, reaching
from ...ir.operations import OPERATIONS, Effect
from ...ir.types import Operand
from ...ir.workgroups import Id

_PER_INVOCATION = frozenset(
    {"invocation", *(name for name, row in OPERATIONS.items() if row.touches_memory and name != "call")}
)


def varying_functions(functions: Mapping[str, Function]) -> set[str]:
    """The names of the functions whose results may vary although their arguments are uniform."""
    return reaching(functions, _PER_INVOCATION)


def is_own_id(id_: Id) -> bool:
    return id_.name in ("local_id", "subgroup_lane")


class Uniformity:
    """The analysis of a kernel's core function, whose parameters are uniform.

    So is an `intrinsic` whose attribute is an instance of one of `arguments`.
    """

    def __init__(self, function: Function, varying_callees: Set[str], arguments: tuple[type, ...] = ()) -> None:
        self._arguments = arguments
        self.varying: set[Operand] = set()
        self._varying_callees = varying_callees
        self._divergent: dict[int, set[str]] = {}  # by the operation's `id`
        known = -1
        while known < len(self.varying):  # a loop's parameter may turn out to vary after its uses have been seen
            known = len(self.varying)
            self._region(function.body, {})

    def varies(self, operands: Sequence[Operand]) -> bool:
        return not self.varying.isdisjoint(operands)

    def divergent_jumps(self, op: Op) -> set[str]:
        """The kinds of divergent jump out of `op`, given that all invocations come to it."""
        return self._divergent[id(op)] if op.regions else set()

    def converged(self, region: Region) -> int:
        """How many operations of the region come before the first with a divergent jump out of it."""
        return next((at for at, op in enumerate(region.ops) if self.divergent_jumps(op)), len(region.ops))

    def _region(self, region: Region, receivers: Mapping[str, Sequence[Operand]]) -> set[str]:
        divergent: set[str] = set()
        for op in region.ops:
            if op.regions:
                self._divergent[id(op)] = self._if(op, receivers) if op.name == "if" else self._loop(op)
            elif op.name in receivers:
                self._flow(receivers[op.name], op.args)
            elif op.results and self._makes_varying(op):
                self.varying.update(op.results)
            # Once some have left, only the rest can take a later jump.
            if op.regions or op.name in JUMPS:
                divergent |= escapes([op]) if divergent else self.divergent_jumps(op)
        return divergent

    def _makes_varying(self, op: Op) -> bool:
        if op.name in ("vote", "shared") or (op.name == "intrinsic" and isinstance(op.attr, self._arguments)):
            return False
        if op.name == "invocation":
            return is_own_id(op.attr)
        if op.name == "call":
            return op.attr in self._varying_callees or self.varies(op.args)
        return OPERATIONS[op.name].effect > Effect.GUARDED or self.varies(op.args)

    def _flow(self, receivers: Sequence[Operand], operands: Sequence[Operand]) -> None:
        self.varying.update(each for each, given in zip(receivers, operands, strict=True) if given in self.varying)

    def _if(self, op: Op, receivers: Mapping[str, Sequence[Operand]]) -> set[str]:
        first, second = (self._region(arm, {**receivers, "yield": op.results}) for arm in op.regions)
        if not self.varies(op.args):
            return first | second
        self.varying.update(op.results)
        return escapes([op])

    def _loop(self, op: Op) -> set[str]:
        (body,) = op.regions
        is_counted = op.name == "for"
        bounds, carried = op.args[: 2 * is_counted], body.params[is_counted:]
        self._flow(body.params, (*bounds[:1], *op.args[len(bounds) :]))
        divergent = self._region(body, {"continue": carried, "break": op.results})
        if is_counted:
            self._flow(op.results, carried)
        if divergent:
            self.varying.update(carried)
        if not divergent and not self.varies(bounds):
            return set()
        self.varying.update(op.results)
        return escapes([op])
