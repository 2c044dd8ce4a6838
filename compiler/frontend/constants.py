"""Module-level constants and aliases, default arguments, and integers that must be known at compile time."""

import ast

from ..ir.dtypes import Dtype, Order
from ..ir.nodes import Function, Table
from ..ir.types import Const
from ..passes.fold import fold_function
from .expressions import Expressions
from .frame import Context, as_scalar
from .names import Annotations, Scope
from .refusal import AlreadyReported, Refusal, unsupported
from .symbols import ArrayType, Builtin, Constant, Definition, Foreign, Symbol
from .workgroups import gpu_function


def evaluate_constant(
    context: Context, scope: Scope, node: ast.expr, dtype: Dtype | None, name: str = ""
) -> tuple[Constant, Function | None]:
    """The constant, and the function called `name` that computes it if it does not fold."""
    _check_constant(scope, node)
    lowering = Expressions(context, Scope(scope.unit, scope.member))
    value = as_scalar(lowering.converted(node, dtype)) if dtype else lowering.scalar(node)
    lowering.builder.effect("return", *value.parts)
    function = fold_function(Function(name, lowering.finish(()), value.dtype.parts))
    last = function.body.ops[-1]
    parts = tuple(part for part in last.args if isinstance(part, Const))
    if last.name == "return" and len(parts) == len(value.parts):
        return Constant(value.dtype, parts), None
    return Constant(value.dtype, None, name), function


def _check_constant(scope: Scope, node: ast.expr) -> None:
    if isinstance(node, ast.List):
        raise unsupported(node, "a constant array")
    for inner in ast.walk(node):
        if isinstance(inner, ast.Name) and inner.id in scope.locals:
            raise Refusal("PP109", f"a constant is needed here, and `{inner.id}` is a local", inner)
        if inner in scope.unit.rejected:
            raise AlreadyReported
        callee = scope.lookup(inner.func, "PP502") if isinstance(inner, ast.Call) else None
        if isinstance(callee, Definition):
            raise Refusal("PP109", "a constant cannot call a kernel or a helper", inner)
        if name := gpu_function(callee):
            raise Refusal("PP109", f"a constant is needed here, and `gpu.{name}` has a value only in a launch", inner)


def evaluate_integer(context: Context, scope: Scope, node: ast.expr) -> int:
    constant, _ = evaluate_constant(context, scope, node, None)
    if constant.dtype.order > Order.INTEGER:
        raise Refusal("PP100", f"expected an integer, not {constant.dtype}", node)
    if not constant.parts:
        raise Refusal("PP109", "this integer is not known until run time, since it comes from a math function", node)
    return int(constant.parts[0].value)


def define_global(
    context: Context, scope: Scope, name: str, annotation: ast.expr | None, value: ast.expr
) -> tuple[Symbol, Function | None]:
    """What `name: annotation = value` makes: an alias, a type, a table or a constant."""
    annotations = Annotations(scope, lambda node: evaluate_integer(context, scope, node))
    if annotation is not None and annotations.resolve(annotation) in (Builtin("Final"), Builtin("TypeAlias")):
        annotation = None
    qualified = f"{scope.unit.name}.{name}"
    if annotation is None:
        alias = scope.lookup(value)
        if alias is None and isinstance(value, ast.Subscript):
            alias = annotations.resolve(value)
        if alias is not None and not (isinstance(alias, Foreign) and alias.is_standard):
            return alias, None
        return evaluate_constant(context, scope, value, None, qualified)
    type_ = annotations.type_of(annotation)
    if not isinstance(type_, ArrayType):
        return evaluate_constant(context, scope, value, type_, qualified)
    if not scope.unit.is_runtime or not isinstance(value, ast.List):
        raise unsupported(value, "a constant array")
    entries = [evaluate_constant(context, scope, element, type_.dtype)[0].parts for element in value.elts]
    if not all(entries):
        raise Refusal("PP109", "a table holds literals", value)
    return Table(qualified, type_.dtype.type, tuple(parts[0].bits for parts in entries if parts)), None
