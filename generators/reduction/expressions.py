"""Passes that shrink expressions and the numbers in them."""

from collections.abc import Iterator
from dataclasses import replace

from ...oracles import tree as t
from ...oracles.case import Case
from ...oracles.dtypes import DType
from .names import unused_names
from .numbers import constant, simpler
from .operands import add_parameter
from .order import is_rare_operation
from .subject import Subject

_POSITIONS = ("indices", "axis", "count", "start", "stop", "step", "shape")


def replace_expressions(subject: Subject) -> Iterator[Case]:
    """Replaces each expression by the value that it had, as a parameter or a constant, or by one of its parts."""
    for path, expression in subject.expressions:
        if isinstance(expression, t.Name):
            continue
        dtype = subject.dtype_at(path, expression)
        seen = subject.evaluations.get(path)
        values = [seen[0].value, seen[-1].value] if seen else [0]
        is_position = isinstance(expression, t.Literal) and path[-1][0] in _POSITIONS
        if dtype and subject.in_entry(path) and not is_position:
            name = next(unused_names(subject.program, "p"))
            yield from (add_parameter(subject.replacing(path, t.Name(name)), name, dtype, value) for value in values)
        for part in _parts(subject, path, expression, dtype):
            yield subject.replacing(path, part)
        if dtype:
            yield from (subject.replacing(path, constant(dtype, value)) for value in values)


def _parts(subject: Subject, path: t.Path, expression: t.Expr, dtype: DType | None) -> Iterator[t.Expr]:
    for child in t.children(expression):
        if isinstance(child, t.Expr):
            child_type = subject.dtype_at(path, child)
            if (child_type is None) == (dtype is None):
                yield child
            if dtype and child_type and child_type is not dtype:
                yield t.Cast(dtype, child)
    match expression:
        case t.Logical(_, operands) if len(operands) > 2:
            yield from (replace(expression, operands=rest) for rest in _without_one(operands))
        case t.Compare(ops, operands) if len(ops) > 1:
            yield from (t.Compare(ops[1:], operands[1:]), t.Compare(ops[:-1], operands[:-1]))
        case t.Builtin(_, args) if len(args) > 2:
            yield from (replace(expression, args=rest) for rest in _without_one(args))
        case t.ArrayDisplay(elements) if len(elements) > 1:
            yield from (t.ArrayRepeat(element, t.Literal(len(elements))) for element in elements[:2])
            yield from map(t.ArrayDisplay, _without_one(elements))
        case t.Slice():
            yield from _simpler_slices(expression)


def _simpler_slices(sliced: t.Slice) -> Iterator[t.Expr]:
    """The slice without its last span, as a row if that was its only one, and without each part of each span."""
    *front, last = sliced.indices
    if front and isinstance(last, t.Span):
        integers = tuple(index for index in front if isinstance(index, t.Expr))
        yield t.Index(sliced.array, integers) if len(integers) == len(front) else t.Slice(sliced.array, tuple(front))
    for position, index in enumerate(sliced.indices):
        for part, _, _ in t.child_steps(index) if isinstance(index, t.Span) else ():
            yield t.replace_at(sliced, (("indices", position), (part, None)), None)


def _without_one(items: tuple[t.Expr, ...]) -> Iterator[tuple[t.Expr, ...]]:
    return (items[:n] + items[n + 1 :] for n in range(len(items)))


def simplify_operators(subject: Subject) -> Iterator[Case]:
    """Replaces rare operations by `+` or `-`. One that only exposes a control-flow fault would look like its cause."""
    for path, node in (*subject.statements, *subject.expressions):
        match node if is_rare_operation(node) else None:
            case t.Binary() | t.AugAssign() as operation:
                yield from (subject.replacing(path, replace(operation, op=op)) for op in "+-")
            case t.Builtin(_, (left, right)) | t.MathCall(_, (left, right)):
                yield from (subject.replacing(path, t.Binary(op, left, right)) for op in "+-")
            case t.Builtin(_, (operand,)) | t.MathCall(_, (operand,)) if not isinstance(operand, t.Literal):
                yield subject.replacing(path, t.Unary("-", operand))


def reuse_names(subject: Subject) -> Iterator[Case]:
    """Replaces a use of a local by a parameter of its type, which may leave the local unused."""
    for path, expression in subject.expressions:
        params = subject.function_at(path).params
        if isinstance(expression, t.Name) and all(param.name != expression.name for param in params):
            same = [param for param in params if param.type == subject.type_at(path, expression)]
            yield from (subject.replacing(path, t.Name(param.name)) for param in same[:2])


def simplify_literals(subject: Subject) -> Iterator[Case]:
    for path, expression in subject.expressions:
        if isinstance(expression, t.Literal) and not isinstance(expression.value, complex):
            yield from (subject.replacing(path, t.Literal(value)) for value in simpler(expression.value)[:8])
