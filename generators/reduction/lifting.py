"""Passes that make a new kernel of one expression or one helper, on the values that the oracle saw there."""

from bisect import bisect_right
from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from ...oracles import tree as t
from ...oracles.case import Case, contiguous_input
from ...oracles.dtypes import DType
from ...oracles.reach import prune
from ..names import is_awkward
from .names import bound_names, unused_names
from .numbers import Number, constant, converted
from .subject import Subject

_MOST_ROWS = 48
_MOST_PARTS = 16
_CONTEXTUAL = (t.Name, t.Index, t.Call, t.Walrus, t.GpuCall, t.Atomic)


def lift_expressions(subject: Subject) -> Iterator[Case]:
    """Makes a one-line kernel of each whole expression with its conversion, or of the parts of a one-line kernel."""
    seen = [(path, node) for path, node in subject.expressions if path in subject.evaluations]
    if len(subject.statements) == 1:
        roots = _some_parts(seen)
    else:
        roots = [(path, node) for path, node in seen if _is_outermost(subject, path)]
    lifted: dict[t.Program, list[tuple[Number, ...]]] = {}
    for path, node in roots:
        for program, rows in _lift(subject, path, node):
            lifted.setdefault(program, []).extend(rows)
    return (_case(program, "kernel", rows) for program, rows in lifted.items())


def _some_parts(parts: list[tuple[t.Path, t.Expr]]) -> list[tuple[t.Path, t.Expr]]:
    """A sample of the subexpressions: the smallest, and of the rest one for each doubling of size."""
    sizes: dict[int, int] = {}
    for _, node in reversed(parts):
        sizes[id(node)] = 1 + sum(sizes.get(id(child), 1) for child in t.children(node))
    ordered = sorted(parts, key=lambda part: sizes[id(part[1])])
    leaves = sum(not t.children(node) for _, node in ordered)
    larger = {sizes[id(node)].bit_length(): (path, node) for path, node in ordered[leaves + _MOST_PARTS :]}
    return [*ordered[max(leaves - _MOST_PARTS, 0) : leaves + _MOST_PARTS], *larger.values()]


def lift_helpers(subject: Subject) -> Iterator[Case]:
    """Makes each helper that takes only scalars the kernel, on the arguments that it was called with."""
    for helper in subject.program.functions:
        scalar = helper.params and all(isinstance(param.type, DType) for param in helper.params)
        if helper.name == subject.case.entry or helper.returns is None or not scalar:
            continue
        calls = [
            item for item in subject.expressions if isinstance(item[1], t.Call) and item[1].function == helper.name
        ]
        rows = [row for path, call in calls for row in _argument_rows(subject, path, call, helper)]
        if rows:
            params = tuple(t.Param(param.name, param.type) for param in helper.params)
            name = next(unused_names(subject.program, "lifted_helper"))
            kernel = replace(helper, name=name, params=params, kind="vectorize")
            program = replace(subject.program, functions=(*subject.program.functions, kernel))
            yield _case(prune(program, kernel.name), kernel.name, rows)


def lift_parameters(subject: Subject) -> Iterator[Case]:
    """Kernels that each return a scalar argument. Other passes drop unused ones, and so lose faults in passing them."""
    function, (given,) = subject.case.function, subject.case.inputs
    for param, operand in zip(function.params, given.arguments, strict=False):
        if isinstance(dtype := param.type, DType) and operand.size:
            kernel = t.Function("kernel", (t.Param("a", dtype),), dtype, (t.Return(t.Name("a")),), "vectorize")
            values = operand.view(given.buffers)
            if function.kind == "plain":
                yield Case(t.Program((replace(kernel, kind="plain"),)), "kernel", (contiguous_input([values.copy()]),))
            else:
                yield _case(t.Program((kernel,)), "kernel", [(value,) for value in values.ravel().tolist()])


def _argument_rows(subject: Subject, path: t.Path, call: t.Expr, helper: t.Function) -> list[tuple[Number, ...]]:
    assert isinstance(call, t.Call)
    places = {param.name: (*path, ("args", n)) for n, param in enumerate(helper.params[: len(call.args)])}
    places |= {item.name: (*path, ("keywords", n), ("value", None)) for n, item in enumerate(call.keywords)}
    position = subject.program.functions.index(helper)
    defaults = {
        p.name: (("functions", position), ("params", n), ("default", None)) for n, p in enumerate(helper.params)
    }
    return _rows(subject, path, [(defaults | places)[param.name] for param in helper.params])


def _is_opaque(subject: Subject, path: t.Path, node: t.Node) -> bool:
    """Whether the node depends on its function's context, and so becomes a parameter of a lifted kernel."""
    if isinstance(node, _CONTEXTUAL) or (isinstance(node, t.Builtin) and node.name == "len"):
        return True
    return any(isinstance(child, t.Expr) and not subject.dtype_at(path, child) for child in t.children(node))


def _is_outermost(subject: Subject, path: t.Path) -> bool:
    """Whether the expression at `path` is no part of a larger one that can be lifted."""
    parent = t.node_at(subject.program, path[:-1])
    return not isinstance(parent, t.Expr) or path[:-1] not in subject.evaluations or _is_opaque(subject, path, parent)


def _lift(subject: Subject, path: t.Path, root: t.Expr) -> Iterator[tuple[t.Program, list[tuple[Number, ...]]]]:
    locals_ = set(bound_names(subject.function_at(path)))
    params: dict[t.Node, tuple[t.Param, t.Path]] = {}

    def detached(place: t.Path, node: t.Node) -> t.Expr:
        assert isinstance(node, t.Expr)
        if not _is_opaque(subject, place, node):
            parts = iter([detached((*place, (field, n)), part) for field, n, part in t.child_steps(node)])
            return t.map_children(node, lambda _: next(parts))
        dtype = subject.dtype_at(place, node)
        assert dtype is not None
        if isinstance(node, t.Name) and node.name not in locals_ and place in subject.evaluations:
            return constant(dtype, subject.evaluations[place][0].value)
        name = node.name if isinstance(node, t.Name) and is_awkward(node.name) else f"p{len(params)}"
        return t.Name(params.setdefault(node, (t.Param(name, dtype), place))[0].name)

    dtype = subject.dtype_at(path, root)
    if dtype is None:
        return
    body = detached(path, root)
    signature = tuple(param for param, _ in params.values())
    rows = _rows(subject, path, [place for _, place in params.values()])
    parent = t.node_at(subject.program, path[:-1])
    returns = _receiving_type(subject, path, parent) or dtype
    if isinstance(parent, t.AugAssign) and path[-1][0] == "value":
        # The target's old value is not an expression of its own, so try it with a few.
        body, signature = t.Binary(parent.op, t.Name("old"), body), (*signature, t.Param("old", returns))
        rows = [(*row, old) for row in rows for old in (1, 0, 7)]
    is_trivial = not is_awkward(body.name) if isinstance(body, t.Name) else isinstance(body, t.Literal | t.MathConstant)
    if returns is dtype and is_trivial and len(subject.statements) > 1:
        return
    if not signature:
        signature, rows = (t.Param("unused", dtype),), [(0,)]
    if returns.level < dtype.level:
        body = t.Cast(returns, body)
    yield t.Program((t.Function("kernel", signature, returns, (t.Return(body),), "vectorize"),)), rows


def _receiving_type(subject: Subject, path: t.Path, parent: t.Node) -> DType | None:
    if isinstance(parent, t.TupleOf):
        match t.node_at(subject.program, path[:-2]):
            case t.Assign(targets=(t.TupleOf(targets), *_)):
                return subject.dtype_at(path, targets[path[-1][1] or 0])
    if path[-1][0] != "value":
        return None
    match parent:
        case t.Return():
            return subject.function_at(path).returns
        case t.Declare(type=DType() as dtype):
            return dtype
        case t.Assign(targets=(target, *_)) | t.AugAssign(target=target):
            return subject.dtype_at(path, target)
    return None


def _rows(subject: Subject, root: t.Path, places: Sequence[t.Path]) -> list[tuple[Number, ...]]:
    """For each evaluation of `root`, the latest value seen at each place, or 0 where there was none."""

    def latest(place: t.Path, time: int) -> Number:
        evaluations = subject.evaluations.get(place, [])
        position = bisect_right(evaluations, time, key=lambda evaluation: evaluation.time)
        return evaluations[position - 1].value if position else 0

    times = [evaluation.time for evaluation in subject.evaluations.get(root, [])][: 4 * _MOST_ROWS]
    return [tuple(latest(place, time) for place in places) for time in times]


def _case(program: t.Program, entry: str, rows: Sequence[tuple[Number, ...]]) -> Case:
    function = program.function(entry)
    distinct = list({repr(row): row for row in rows}.values())[:_MOST_ROWS]
    columns = [
        _column([row[position] for row in distinct], param.type)
        for position, param in enumerate(function.params)
        if isinstance(param.type, DType)
    ]
    assert function.returns is not None
    return Case(program, entry, (contiguous_input(columns, [(function.returns, (len(distinct),))]),))


def _column(values: Sequence[Number], dtype: DType) -> np.ndarray:
    return np.stack([converted(np.array(value), dtype) for value in values])
