"""A vector version of a loop: the function, and the tests at run time that allow it to be called."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from ...ir.builder import Builder
from ...ir.nodes import Function, Op, Region
from ...ir.rewrite import closed_function, rewrite, substitute
from ...ir.types import I64, Operand, Value, const, zero
from .affine import ITERATION, Forms, Line
from .overlap import Access, Extent, are_apart, extent_of, moves_clear
from .shapes import pruned


@dataclass(frozen=True)
class Plan:
    loop: Op
    forms: Forms
    sums: Sequence[Value]  # the carried values that are not addresses
    accesses: Sequence[Access]
    lines: Sequence[Line]  # one for each access
    pairs: Sequence[tuple[int, int]]  # the accesses that must not overlap
    lanes: int
    iterations: Operand  # a multiple of `lanes`

    @property
    def inits(self) -> dict[Value, Operand]:
        return dict(zip(self.loop.regions[0].params[1:], self.loop.args[2:], strict=True))


def contiguous_tests(builder: Builder, plan: Plan) -> list[Operand]:
    binary, forms, accesses, lines = builder.binary, plan.forms, plan.accesses, plan.lines
    steps, extents = {}, []
    for access, (first, step) in zip(accesses, lines, strict=True):
        length = binary("mul", plan.iterations, access.size) if step else const(I64, access.size)
        extents.append(Extent(forms.emit(builder, first), length))
        if step:
            steps[forms.emit(builder, step), access.size] = None
    tests: list[Operand] = [binary("eq", step, size) for step, size in steps]
    for a, b in plan.pairs:
        in_step = accesses[a].size == accesses[b].size and bool(lines[a].step and lines[b].step)
        tests.append(are_apart(builder, extents[a], extents[b], unless_same=in_step))
    return tests


def strided_tests(builder: Builder, plan: Plan) -> list[Operand]:
    extents = [extent_of(builder, plan.forms, access, {ITERATION: plan.iterations}) for access in plan.accesses]
    tests = [moves_clear(builder, plan.forms, access) for access in plan.accesses if access.is_stored]
    return [*tests, *(are_apart(builder, extents[a], extents[b]) for a, b in plan.pairs)]


def outline(caller: Builder, plan: Plan, name: str, is_contiguous: bool) -> tuple[Function, list[Operand]]:
    """Return the loop's vector version as a function, and the arguments with which to call it."""
    (body,), forms, inits = plan.loop.regions, plan.forms, plan.inits
    builder, number, totals = Builder(), Value(I64), list[Op]()

    def by_number(inner: Builder, op: Op) -> Sequence[Operand]:
        line = forms.line(op.args[0])
        assert line
        address = forms.emit(caller, line.first)
        if line.step:
            step = op.attr.size if is_contiguous else forms.emit(caller, line.step)
            address, ops = inner.offset(address, inner.binary("mul", number, step)), inner.ops
        elif op.name == "store":
            ops = totals
        else:  # a load that every iteration makes of one address is made once
            ops = builder.ops if any(op.results == each.results for each in body.ops) else inner.ops
        ops.append(op._replace(args=(address, *op.args[1:])))
        return op.results

    *ops, last = rewrite(Function(name, body, ()), by_number, frozenset({"load", "store"})).body.ops
    head = [Op("add", (plan.loop.args[0], number), body.params[:1])]
    for param in (each for each in inits if each in forms.inductions):
        moved = Value(I64)
        head += Op("mul", (number, forms.inductions[param]), (moved,)), Op("offset", (inits[param], moved), (param,))
    following = tuple([arg for param, arg in zip(inits, last.args, strict=True) if param in plan.sums])
    region = pruned(Region((number, *plan.sums), (*head, *ops, Op("continue", following))))
    # Rounded again, because only here can the C compiler see that no iteration is left over.
    bounds = zero(I64), builder.binary("and", plan.iterations, -plan.lanes)
    starts = [inits[each] for each in plan.sums]
    results = builder.compound("for", (*bounds, *starts), [each.type for each in starts], region)
    builder.ops += [substitute(op, dict(zip(following, results, strict=True))) for op in totals]
    builder.effect("return", *results)
    function, args = closed_function(name, builder.ops)
    return replace(function, vector=True), args
