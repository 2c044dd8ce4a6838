"""Passes that make a new kernel of one expression or one helper, on the values that the oracle saw there."""

from bisect import bisect_right
from collections.abc import Iterator, Sequence
from dataclasses import fields, replace

import numpy as np

from ...oracles.case import Case, contiguous_input
from ...oracles.dtypes import DType
from ...oracles.reach import prune
from ...oracles.tree import (
    Assign,
    AugAssign,
    Binary,
    Builtin,
    Call,
    Cast,
    Declare,
    Expr,
    Function,
    Index,
    Literal,
    MathConstant,
    Name,
    Node,
    Param,
    Path,
    Program,
    Return,
    TupleOf,
    Walrus,
    children,
    map_children,
    node_at,
)
from ..names import is_awkward
from .names import bound_names, unused_names
from .numbers import Number, constant, converted
from .subject import Subject

_MOST_ROWS = 48
_MOST_PARTS = 16


def lift_expressions(subject: Subject) -> Iterator[Case]:
    """Makes a one-line kernel of each whole expression with its conversion, or of the parts of a one-line kernel."""
    seen = [(path, node) for path, node in subject.expressions if path in subject.sightings]
    if len(subject.statements) == 1:
        roots = _some_parts(seen)
    else:
        roots = [(path, node) for path, node in seen if _is_whole(subject, path)]
    lifted: dict[Program, list[tuple[Number, ...]]] = {}
    for path, node in roots:
        for program, rows in _lift(subject, path, node):
            lifted.setdefault(program, []).extend(rows)
    return (_case(program, "kernel", rows) for program, rows in lifted.items())


def _some_parts(parts: list[tuple[Path, Expr]]) -> list[tuple[Path, Expr]]:
    """A sample of the subexpressions: the smallest, and of the rest one for each doubling of size."""
    sizes: dict[int, int] = {}
    for _, node in reversed(parts):
        sizes[id(node)] = 1 + sum(sizes.get(id(child), 1) for child in children(node))
    ordered = sorted(parts, key=lambda part: sizes[id(part[1])])
    leaves = sum(not children(node) for _, node in ordered)
    larger = {sizes[id(node)].bit_length(): (path, node) for path, node in ordered[leaves + _MOST_PARTS :]}
    return [*ordered[max(leaves - _MOST_PARTS, 0) : leaves + _MOST_PARTS], *larger.values()]


def _parts(node: Expr) -> Iterator[tuple[Path, Expr]]:
    for field in fields(node):
        value = getattr(node, field.name)
        for position, part in enumerate(value) if isinstance(value, tuple) else [(None, value)]:
            if isinstance(part, Expr):
                yield ((field.name, position),), part


def lift_helpers(subject: Subject) -> Iterator[Case]:
    """Makes each helper that takes only scalars the kernel, on the arguments that it was called with."""
    for helper in subject.program.functions:
        scalar = helper.params and all(isinstance(param.type, DType) for param in helper.params)
        if helper.name == subject.case.entry or helper.returns is None or not scalar:
            continue
        calls = [item for item in subject.expressions if isinstance(item[1], Call) and item[1].function == helper.name]
        rows = [row for path, call in calls for row in _argument_rows(subject, path, call, helper)]
        if rows:
            params = tuple(Param(param.name, param.type) for param in helper.params)
            name = next(unused_names(subject.program, "lifted_helper"))
            kernel = replace(helper, name=name, params=params, kind="vectorize")
            program = replace(subject.program, functions=(*subject.program.functions, kernel))
            yield _case(prune(program, kernel.name), kernel.name, rows)


def lift_parameters(subject: Subject) -> Iterator[Case]:
    """Kernels that each return a scalar argument. Other passes drop unused ones, and so lose faults in passing them."""
    function, (given,) = subject.case.function, subject.case.inputs
    for param, operand in zip(function.params, given.arguments, strict=False):
        if isinstance(dtype := param.type, DType) and operand.size:
            kernel = Function("kernel", (Param("a", dtype),), dtype, (Return(Name("a")),), "vectorize")
            values = operand.view(given.buffers)
            if function.kind == "plain":
                yield Case(Program((replace(kernel, kind="plain"),)), "kernel", (contiguous_input([values.copy()]),))
            else:
                yield _case(Program((kernel,)), "kernel", [(value,) for value in values.ravel().tolist()])


def _argument_rows(subject: Subject, path: Path, call: Expr, helper: Function) -> list[tuple[Number, ...]]:
    assert isinstance(call, Call)
    places = {param.name: (*path, ("args", n)) for n, param in enumerate(helper.params[: len(call.args)])}
    places |= {item.name: (*path, ("keywords", n), ("value", None)) for n, item in enumerate(call.keywords)}
    position = subject.program.functions.index(helper)
    defaults = {
        p.name: (("functions", position), ("params", n), ("default", None)) for n, p in enumerate(helper.params)
    }
    return _rows(subject, path, [(defaults | places)[param.name] for param in helper.params])


def _is_opaque(subject: Subject, path: Path, node: Node) -> bool:
    """Whether the node depends on its function's context, and so becomes a parameter of a lifted kernel."""
    if isinstance(node, (Name, Index, Call, Walrus)) or (isinstance(node, Builtin) and node.name == "len"):
        return True
    return any(isinstance(child, Expr) and not subject.dtype_at(path, child) for child in children(node))


def _is_whole(subject: Subject, path: Path) -> bool:
    parent = node_at(subject.program, path[:-1])
    return not isinstance(parent, Expr) or path[:-1] not in subject.sightings or _is_opaque(subject, path, parent)


def _lift(subject: Subject, path: Path, root: Expr) -> Iterator[tuple[Program, list[tuple[Number, ...]]]]:
    locals_ = set(bound_names(subject.function_at(path)))
    params: dict[Node, tuple[Param, Path]] = {}

    def detached(place: Path, node: Expr) -> Expr:
        if not _is_opaque(subject, place, node):
            parts = iter([detached(place + step, part) for step, part in _parts(node)])
            return map_children(node, lambda _: next(parts))
        dtype = subject.dtype_at(place, node)
        assert dtype is not None
        if isinstance(node, Name) and node.name not in locals_ and place in subject.sightings:
            return constant(dtype, subject.sightings[place][0].value)
        name = node.name if isinstance(node, Name) and is_awkward(node.name) else f"p{len(params)}"
        return Name(params.setdefault(node, (Param(name, dtype), place))[0].name)

    dtype = subject.dtype_at(path, root)
    if dtype is None:
        return
    body = detached(path, root)
    signature = tuple(param for param, _ in params.values())
    rows = _rows(subject, path, [place for _, place in params.values()])
    parent = node_at(subject.program, path[:-1])
    returns = _receiving_type(subject, path, parent) or dtype
    if isinstance(parent, AugAssign) and path[-1][0] == "value":
        # The target's old value is not an expression of its own, so try it with a few.
        body, signature = Binary(parent.op, Name("old"), body), (*signature, Param("old", returns))
        rows = [(*row, old) for row in rows for old in (1, 0, 7)]
    is_trivial = not is_awkward(body.name) if isinstance(body, Name) else isinstance(body, Literal | MathConstant)
    if returns is dtype and is_trivial and len(subject.statements) > 1:
        return
    if not signature:
        signature, rows = (Param("unused", dtype),), [(0,)]
    if returns.level < dtype.level:
        body = Cast(returns, body)
    yield Program((Function("kernel", signature, returns, (Return(body),), "vectorize"),)), rows


def _receiving_type(subject: Subject, path: Path, parent: Node) -> DType | None:
    if isinstance(parent, TupleOf):
        match node_at(subject.program, path[:-2]):
            case Assign(targets=(TupleOf(targets), *_)):
                return subject.dtype_at(path, targets[path[-1][1] or 0])
    if path[-1][0] != "value":
        return None
    match parent:
        case Return():
            return subject.function_at(path).returns
        case Declare(type=DType() as dtype):
            return dtype
        case Assign(targets=(target, *_)) | AugAssign(target=target):
            return subject.dtype_at(path, target)
    return None


def _rows(subject: Subject, root: Path, places: Sequence[Path]) -> list[tuple[Number, ...]]:
    """For each evaluation of `root`, the latest value seen at each place, or 0 where there was none."""

    def latest(place: Path, time: int) -> Number:
        sightings = subject.sightings.get(place, [])
        position = bisect_right(sightings, time, key=lambda sighting: sighting.time)
        return sightings[position - 1].value if position else 0

    times = [sighting.time for sighting in subject.sightings.get(root, [])][: 4 * _MOST_ROWS]
    return [tuple(latest(place, time) for place in places) for time in times]


def _case(program: Program, entry: str, rows: Sequence[tuple[Number, ...]]) -> Case:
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
