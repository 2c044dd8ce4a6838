"""Lowers the body of a function. An error ends only its own statement."""

import ast
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from types import EllipsisType

from ..abi import store_element
from ..ir import dtypes
from ..ir.builder import nothing
from ..ir.dtypes import Dtype
from ..ir.nodes import Region
from ..ir.types import BOOL, FALSE, I64, TRUE, Const, Operand, Value, const, zero
from . import arrays, operators
from .flow import check_flow, is_forever
from .frame import Context, as_scalar, maybe_unbound
from .names import Annotations, Scope, is_none
from .refusal import AlreadyReported, Refusal, unsupported
from .signatures import RESULT, Signature
from .slices import count_slices, trip_count
from .source import descendants
from .ssa import Variable
from .symbols import ArrayType, Builtin
from .values import Scalar, View, from_parts, part_types, scalar
from .workgroups import WorkgroupCalls

_Evaluated = Scalar | View | list["_Evaluated"]
_Unpacking = (ast.Tuple, ast.List)


def assigned_names(nodes: Sequence[ast.AST]) -> list[str]:
    return [node.id for node in nodes if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store)]


def lower_function(
    context: Context, module_scope: Scope, node: ast.FunctionDef, signature: Signature, ranks: Sequence[int]
) -> Region:
    nodes = [inner for statement in node.body for inner in descendants(statement)]
    parameters = [*(formal.name for formal in signature.formals), *signature.unknown]
    assigned = assigned_names(nodes)
    scope = Scope(module_scope.unit, module_scope.member, {*parameters, *assigned})
    lowering = _Statements(context, scope, signature.result, _copied_names(nodes))

    unbound, falls_off = check_flow(node.body, parameters, assigned)
    for name in unbound:
        scope.unit.report(maybe_unbound(name.id), name)
    if falls_off and signature.result and signature.is_sound:
        scope.unit.report(Refusal("PP106", f"`{node.name}` may end without returning a value"), node)

    params: list[Value] = []
    for formal, rank in zip(signature.formals, ranks, strict=True):
        dtype = formal.type if isinstance(formal.type, Dtype) else formal.type.dtype
        context.note_dtype(dtype, scope.unit, node)
        parts = [Value(type_) for type_ in part_types(dtype, rank)]
        lowering.write(formal.name, from_parts(dtype, rank, parts))
        params += parts
    lowering.broken.update(signature.unknown)
    for extent in signature.static_extents:
        name = signature.formals[extent.position].name
        if failure := lowering.failure("shape", extent.problem(node.name, name), node):
            found = lowering.read(name).parts[1 + extent.axis]
            lowering.builder.exit_if(lowering.builder.binary("ne", found, extent.size), "fail", attr=failure)
    if signature.result:
        context.note_dtype(signature.result, scope.unit, node)
    annotated = [inner for inner in nodes if isinstance(inner, ast.AnnAssign)]
    for statement in sorted(annotated, key=lambda each: (each.lineno, each.col_offset)):
        lowering.declare(statement)
    if signature.is_workgroup:
        lowering.may_be_shared = set(_named_values(node.body))
    lowering.block(node.body)
    if not lowering.builder.ended:
        lowering.builder.effect("unreachable" if signature.result else "return")
    return lowering.finish(params)


def _named_values(statements: Sequence[ast.stmt]) -> Iterator[ast.expr]:
    """The value of each of these statements that assigns to one name."""
    for statement in statements:
        match statement:
            case ast.Assign(targets=[ast.Name()], value=value) | ast.AnnAssign(value=ast.expr() as value):
                yield value


def _copied_names(nodes: Sequence[ast.AST]) -> set[str]:
    """The names whose array, if they hold one, another variable or a `for` may come to hold too."""
    pending = [node.value for node in nodes if isinstance(node, (ast.Assign, ast.AnnAssign))]
    pending += [node.iter for node in nodes if isinstance(node, ast.For)]
    names: set[str] = set()
    while pending:
        match pending.pop():
            case ast.Name(id=name):
                names.add(name)
            case ast.Tuple(elts=elements):
                pending += elements
            case ast.IfExp(body=body, orelse=orelse):
                pending += (body, orelse)
            case ast.Subscript() as subscript if count_slices(subscript):
                pending.append(subscript.value)
    return names


class _Statements(WorkgroupCalls):
    def __init__(self, context: Context, scope: Scope, result: Dtype | None, copied: set[str]) -> None:
        super().__init__(context, scope)
        self.result = result
        self.copied = copied
        self.annotations = Annotations(scope, lambda node: context.integer(scope, node))
        self.broke: Variable | None = None  # set by `break`, if the innermost loop has an `else`

    @contextmanager
    def reporting(self, *nodes: ast.AST) -> Iterator[None]:
        """Report an error in the block, and keep quiet later about the locals that `nodes` would have set."""
        try:
            yield
        except (Refusal, AlreadyReported) as error:
            if isinstance(error, Refusal):
                self.unit.report(error, nodes[0])
            self.broken.update(assigned_names([inner for node in nodes for inner in ast.walk(node)]))

    def declare(self, node: ast.AnnAssign) -> None:
        with self.reporting(node.annotation, node.target):
            if not isinstance(node.target, ast.Name):
                raise Refusal("PP107", "only a name can be annotated", node.target)
            name, type_ = node.target.id, self.annotations.type_of(node.annotation)
            earlier = self.type_of(name)
            if earlier and not _same_type(earlier, type_):
                raise Refusal("PP107", f"`{name}` already has another type")
            self.context.note_dtype(type_ if isinstance(type_, Dtype) else type_.dtype, self.unit, node.annotation)
            if not earlier or (isinstance(type_, ArrayType) and type_.shape):
                self.declared[name] = type_

    def block(self, statements: Sequence[ast.stmt]) -> None:
        for statement in statements:
            # Unreachable code is checked, and then thrown away.
            with self.into([] if self.builder.ended else self.builder.ops), self.reporting(statement):
                self.statement(statement)

    def condition(self, node: ast.expr) -> Operand:
        """Lower a test. An error in it is reported, and the statements under it are still checked."""
        with self.reporting(node):
            return self.test(node)
        return TRUE

    def statement(self, node: ast.stmt) -> None:
        builder = self.builder
        match node:
            case _ if node in self.unit.rejected:
                raise AlreadyReported
            case ast.Assign():
                self.assign(node.targets, node.value)
            case ast.AnnAssign():
                if node.value:
                    self.assign([node.target], node.value)
            case ast.AugAssign():
                self.augment(node)
            case ast.If():
                builder.if_(self.condition(node.test), lambda: self.block(node.body), lambda: self.block(node.orelse))
            case ast.For():
                self.with_else(node, self.for_loop)
            case ast.While():
                self.with_else(node, self.while_loop)
            case ast.Break() | ast.Continue():
                keyword = "break" if isinstance(node, ast.Break) else "continue"
                if not self.loop_depth:
                    raise Refusal("PP000", f"`{keyword}` is outside a loop")
                if keyword == "break" and self.broke:
                    builder.effect("set", TRUE, attr=self.broke)
                builder.effect(keyword)
            case ast.Return():
                self.return_(node)
            case ast.Assert():
                self.assertion(node)
            case ast.Pass() | ast.Expr(value=ast.Constant(value=str() | None | EllipsisType())):
                pass
            case ast.Expr(value=ast.Call() as call):
                self.call(call)
            case ast.Expr():
                self.value(node.value)
            case _:
                raise unsupported(node)

    def assign(self, targets: Sequence[ast.expr], value: ast.expr) -> None:
        first = targets[0]
        if len(targets) == 1 and isinstance(first, ast.Name):
            evaluated = self.value(value, self.type_of(first.id), may_be_kept=first.id in self.copied)
        else:
            evaluated = self.evaluate(value, first)
        for target in targets:
            self.bind(target, evaluated)

    def evaluate(self, node: ast.expr, target: ast.expr) -> _Evaluated:
        if not isinstance(target, _Unpacking):
            return self.value(node, self.type_of(target.id) if isinstance(target, ast.Name) else None)
        if not isinstance(node, ast.Tuple) or any(isinstance(each, ast.Starred) for each in target.elts):
            self.value(node)
            raise unsupported(node, "unpacking anything but a tuple display, one value a target,")
        if len(node.elts) != len(target.elts):
            raise Refusal("PP100", f"{len(node.elts)} values do not fit {len(target.elts)} targets", node)
        return [self.evaluate(*pair) for pair in zip(node.elts, target.elts, strict=True)]

    def bind(self, target: ast.expr, value: _Evaluated) -> None:
        try:
            if isinstance(target, _Unpacking) and isinstance(value, list) and len(value) == len(target.elts):
                for pair in zip(target.elts, value, strict=True):
                    self.bind(*pair)
            elif isinstance(target, _Unpacking) or isinstance(value, list):
                raise unsupported(target, "a target that is not shaped like its value")
            elif isinstance(target, ast.Name):
                self.write(target.id, value)
            else:
                self.store(self.element(target), value)
        except Refusal as refusal:
            refusal.node = refusal.node or target
            raise

    def element(self, target: ast.expr) -> View:
        if not isinstance(target, ast.Subscript):
            raise unsupported(target)
        if count_slices(target):
            raise Refusal("PP900", "assignment to a slice is not supported by postc: store each element", target)
        place = self.place(target)
        if place.rank:
            raise Refusal("PP300", "only one element can be stored at a time, and this is a row", target)
        return place

    def store(self, place: View, value: Scalar | View) -> None:
        store_element(self.builder, place.dtype, place.address, self.coerce(value, place.dtype).parts)

    def augment(self, node: ast.AugAssign) -> None:
        def updated(old: Scalar | View) -> Scalar:
            return operators.binary(self.builder, node.op, as_scalar(old), self.scalar(node.value))

        if isinstance(node.target, ast.Name):
            self.write(node.target.id, updated(self.scalar(node.target)))
        else:
            place = self.element(node.target)
            self.store(place, updated(arrays.read(self.builder, place)))

    def return_(self, node: ast.Return) -> None:
        value = None if is_none(node.value) else node.value
        if value and RESULT in self.broken:
            return self.statement(ast.Expr(value))
        if self.result and not value:
            raise Refusal("PP106", f"`return` needs a value of type {self.result}")
        if self.result and value:
            self.builder.effect("return", *self.converted(value, self.result).parts)
        elif not value or (isinstance(value, ast.Call) and not self.call(value)):
            self.builder.effect("return")
        else:
            raise Refusal("PP100", "the function is annotated to return None", value)

    def assertion(self, node: ast.Assert) -> None:
        holds, problem = self.test(node.test), "assertion failed"
        if node.msg:
            if not (isinstance(node.msg, ast.Constant) and isinstance(node.msg.value, str)):
                raise unsupported(node.msg, "an `assert` message that is not a string literal")
            problem += f": {node.msg.value}"
        if failure := self.failure("assert", problem, node):
            self.builder.exit_if(self.builder.negate(holds), "fail", attr=failure)

    def with_else(self, node: ast.For | ast.While, lower: Callable[..., None]) -> None:
        outer, self.broke = self.broke, Variable(BOOL) if node.orelse else None
        broke = self.broke
        if broke:
            self.builder.effect("set", FALSE, attr=broke)
        lower(node)
        self.broke = outer
        if broke:
            self.builder.if_(self.builder.op("get", BOOL, attr=broke), nothing, lambda: self.block(node.orelse))

    def while_loop(self, node: ast.While) -> None:
        def body() -> None:
            if not is_forever(node):
                self.builder.if_(self.condition(node.test), nothing, lambda: self.builder.effect("break"))
            self.block(node.body)

        self.loop_depth += 1
        self.builder.loop((), (), body)
        self.loop_depth -= 1

    def for_loop(self, node: ast.For) -> None:
        start, stop, item = zero(I64), zero(I64), None
        outer_iterated = self.iterated
        with self.reporting(node.iter, node.target):
            if isinstance(node.iter, ast.Call) and self.scope.callee(node.iter.func) == Builtin("range"):
                start, stop, item = self.range_(node.iter, node.target)
            else:
                view = self.array(node.iter)
                self.iterated = [*outer_iterated, view]
                stop, item = view.shape[0], lambda at: arrays.read(self.builder, arrays.row(self.builder, view, at))

        def body(counter: Operand) -> None:
            if item:
                with self.reporting(node.target):
                    self.bind(node.target, item(counter))
            self.block(node.body)

        self.loop_depth += 1
        self.builder.for_(start, stop, (), body)
        self.loop_depth -= 1
        self.iterated = outer_iterated

    def range_(self, call: ast.Call, target: ast.expr) -> tuple[Operand, Operand, Callable[[Operand], Scalar]]:
        """The bounds of the counter, and the loop variable's value for each count."""
        if call in self.unit.rejected:
            raise AlreadyReported
        if call.keywords or not 1 <= len(call.args) <= 3:
            raise Refusal("PP108", "`range` takes one to three arguments, by position", call)
        bounds = [self.converted(arg, dtypes.INT64).parts[0] for arg in call.args]
        if isinstance(target, ast.Name) and self.type_of(target.id) not in (None, dtypes.INT64):
            raise Refusal("PP107", f"a `range` variable is Int64, but `{target.id}` has another type", target)
        builder, one = self.builder, const(I64, 1)
        start, stop, step = (zero(I64), bounds[0], one) if len(bounds) == 1 else (*bounds, one)[:3]
        if isinstance(step, Const) and step == one:
            return start, stop, lambda counter: scalar(dtypes.INT64, counter)
        if failure := self.failure("step", "the step of `range` is 0", call):
            builder.exit_if(builder.binary("eq", step, 0), "fail", attr=failure)

        def item(counter: Operand) -> Scalar:
            return scalar(dtypes.INT64, builder.binary("add", start, builder.binary("mul", counter, step)))

        return zero(I64), trip_count(builder, start, stop, step), item


def _same_type(first: Dtype | ArrayType, second: Dtype | ArrayType) -> bool:
    if isinstance(first, Dtype) or isinstance(second, Dtype):
        return first is second
    return first.dtype is second.dtype and (
        not first.shape or not second.shape or len(first.shape) == len(second.shape)
    )
