"""The traversal that passes share: visit each operation, and replace it or keep it."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from operator import is_not

from .builder import Builder
from .nodes import Function, Module, Op, Region, walk
from .types import Const, Operand, Value

# Sees an operation whose arguments and regions are already rewritten. It returns None to keep the operation, or
# emits other operations and returns the operands that stand for its results.
Rule = Callable[[Builder, Op], Sequence[Operand] | None]


def rewrite(function: Function, rule: Rule, only: frozenset[str] | None = None) -> Function:
    """Apply `rule` to every operation, or to those named in `only`. An untouched function is returned as it is."""
    if only is not None and only.isdisjoint(function.operation_names):
        return function
    return with_body(function, _rewritten(function.body, rule, only, Builder(), {}))


def _rewritten(
    region: Region, rule: Rule, only: frozenset[str] | None, builder: Builder, replaced: dict[Operand, Operand]
) -> Region:
    outer, builder.ops = builder.ops, []
    ops = builder.ops
    changed = False
    for original in region.ops:
        op = substitute(original, replaced) if replaced else original
        if op.regions:
            regions = tuple([_rewritten(inner, rule, only, builder, replaced) for inner in op.regions])
            if any(map(is_not, regions, op.regions)):
                op = Op(op.name, op.args, op.results, op.attr, regions)
        operands = rule(builder, op) if only is None or op.name in only else None
        if operands is None:
            ops.append(op)
            changed = changed or op is not original
        else:
            for old, new in zip(op.results, operands, strict=True):
                if old is not new:
                    replaced[old] = new
            changed = True
    builder.ops = outer
    return Region(region.params, tuple(ops)) if changed or len(ops) != len(region.ops) else region


def substitute(op: Op, replaced: dict[Operand, Operand]) -> Op:
    """`op` with its own arguments replaced; its regions are left alone."""
    args = op.args
    for arg in args:
        if arg in replaced:
            return Op(op.name, tuple(map(replaced.get, args, args)), op.results, op.attr, op.regions)
    return op


def copy_ops(ops: Sequence[Op], renamed: dict[Operand, Operand]) -> tuple[Op, ...]:
    """`ops` with new values, which are added to `renamed`."""

    def fresh(values: Sequence[Value]) -> tuple[Value, ...]:
        copies = tuple([Value(value.type) for value in values])
        renamed.update(zip(values, copies, strict=True))
        return copies

    copied = []
    for op in ops:
        regions = tuple([Region(fresh(region.params), copy_ops(region.ops, renamed)) for region in op.regions])
        copied.append(Op(op.name, substitute(op, renamed).args, fresh(op.results), op.attr, regions))
    return tuple(copied)


def closed_function(name: str, ops: Sequence[Op]) -> tuple[Function, list[Operand]]:
    """A function with a parameter for each value that `ops` use and do not define, and those values."""
    whole = list(walk(Region((), tuple(ops))))
    defined = {value for op in whole for value in op.results}
    defined.update(param for op in whole for region in op.regions for param in region.params)
    args: list[Operand] = [
        *{arg: 0 for op in whole for arg in op.args if type(arg) is not Const and arg not in defined}
    ]
    params = tuple([Value(arg.type) for arg in args])
    body = Region(params, copy_ops(ops, dict(zip(args, params, strict=True))))
    return Function(name, body, tuple([each.type for each in ops[-1].args])), args


def with_body(function: Function, body: Region) -> Function:
    if body is function.body:
        return function
    return Function(function.name, body, function.results, function.exported, function.flush_proof, function.vector)


def with_functions(module: Module, functions: dict[str, Function]) -> Module:
    """`module` with these functions. If they are the very ones that it has, in any order, it is returned as it is."""
    return module if functions == module.functions else replace(module, functions=functions)


def map_functions(module: Module, transform: Callable[[Function], Function]) -> Module:
    return with_functions(module, {name: transform(function) for name, function in module.functions.items()})


def rewrite_module(module: Module, rule: Rule, only: frozenset[str] | None = None) -> Module:
    return map_functions(module, lambda function: rewrite(function, rule, only))


def prefix_functions(module: Module, prefix: str) -> Module:
    """Rename every function, so that the module can be merged with others."""

    def rename_callee(builder: Builder, call: Op) -> Sequence[Operand]:
        return builder.append(call._replace(attr=prefix + call.attr))

    renamed = [rewrite(function, rename_callee, frozenset({"call"})) for function in module.functions.values()]
    return replace(
        module,
        functions={prefix + each.name: replace(each, name=prefix + each.name) for each in renamed},
        exports=tuple(replace(export, core=prefix + export.core) for export in module.exports),
        dtypes={prefix + name: uses for name, uses in module.dtypes.items()},
    )
