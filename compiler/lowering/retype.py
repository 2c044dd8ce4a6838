"""The traversal that replaces every value of some types by values of others: its parts."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace

from ..ir.builder import Builder
from ..ir.nodes import Function, Op, Region
from ..ir.types import Const, Operand, Type, Value

Parts = tuple[Operand, ...]  # the low part first
# Sees an operation that has an argument or a result of such a type, and the parts of its arguments. It emits others and
# returns the parts of the results, or returns None if the operation only passes values on, as a branch or a call does.
Rule = Callable[[Builder, Op, list[Parts]], Sequence[Parts] | None]


def retype(function: Function, types: Mapping[Type, tuple[Type, ...]], rule: Rule) -> Function:
    """`types` has the types of the parts of each type that is to go."""
    builder = Builder()
    replaced: dict[Operand, Parts] = {}

    def define(values: Iterable[Value]) -> tuple[Value, ...]:
        defined: list[Value] = []
        for value in values:
            replaced[value] = parts = tuple(map(Value, types[value.type])) if value.type in types else (value,)
            defined += parts
        return tuple(defined)

    def use(operand: Operand) -> Parts:
        if not isinstance(operand, Const):
            return replaced[operand]
        parts = types.get(operand.type, (operand.type,))
        return tuple(
            [Const(part, operand.bits >> n * part.bits & (1 << part.bits) - 1) for n, part in enumerate(parts)]
        )

    def visit(region: Region) -> Region:
        params, outer, builder.ops = define(region.params), builder.ops, []
        for op in region.ops:
            args = list(map(use, op.args))
            is_touched = any([each.type in types for each in op.args + op.results])
            if is_touched and (results := rule(builder, op, args)) is not None:
                replaced.update(zip(op.results, results, strict=True))
            else:
                flat, regions = tuple([part for parts in args for part in parts]), tuple(map(visit, op.regions))
                builder.ops.append(Op(op.name, flat, define(op.results), op.attr, regions))
        ops, builder.ops = builder.ops, outer
        return Region(params, tuple(ops))

    results = tuple([part for type_ in function.results for part in types.get(type_, (type_,))])
    return replace(function, body=visit(function.body), results=results)
