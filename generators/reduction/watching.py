"""Variants of a kernel that each return the value of one of its operations, computed where it stands."""

from collections.abc import Iterator
from typing import NamedTuple

from ...oracles import tree as t
from ...oracles.case import Case
from ...oracles.cpython import MathMode
from ...oracles.dtypes import INT64
from .functions import simplify_kind, with_result
from .names import unused_names
from .numbers import Number, constant
from .subject import Subject


class Watch(NamedTuple):
    """A kernel variant whose first result is the last value of `expression`, computed from `operands`."""

    case: Case
    expression: t.Expr
    operands: tuple[Number, ...]


def watches(case: Case, math: MathMode) -> Iterator[Watch]:
    """A Watch for each operation of the entry function that runs, in the order of their last evaluations."""
    if case.function.layout:
        case = next(simplify_kind(Subject(case, math)), case)
    subject = Subject(case, math)
    if case.function.kind in ("guvectorize", "workgroup") or not subject.valid:
        return iter(())
    operations = [
        (subject.evaluations[path][-1].time, path, node)
        for path, node in subject.expressions
        if path in subject.evaluations
        and subject.in_entry(path)
        and not isinstance(node, (t.Name, t.Literal, t.MathConstant))
    ]
    return (_watch(subject, path, node) for _, path, node in sorted(operations, key=lambda item: item[0]))


def _watch(subject: Subject, path: t.Path, expression: t.Expr) -> Watch:
    dtype, name = subject.dtype_at(path, expression), next(unused_names(subject.program, "watched"))
    assert dtype is not None

    def returning_it(node: t.Node) -> t.Node | tuple[t.Node, ...]:
        if not isinstance(node, t.Return):
            return node
        return *([t.Evaluate(node.value)] if node.value else []), t.Return(t.Name(name))

    function = t.transform(t.replace_at(subject.case.function, path[1:], t.Walrus(name, expression)), returning_it)
    body = (t.Declare(name, dtype, constant(dtype, 0)), *function.body, t.Return(t.Name(name)))
    # Storing a narrow integer would hide that it had not been wrapped.
    returned = INT64 if dtype.is_integer and dtype.size < INT64.size else dtype
    parts = (place for place, _ in subject.expressions if place[:-1] == path)
    operands = tuple(subject.evaluations[part][-1].value for part in parts if part in subject.evaluations)
    return Watch(with_result(subject, body, returned), expression, operands)
