"""Passes for workgroup kernels: smaller launches, and less that depends on the launch.

None of them knows who owns what. A candidate with a race is invalid to the oracle, and so is never tested.
"""

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from ...oracles import tree as t
from ...oracles.case import Axes, Case, Launch, contiguous_input
from ...oracles.dtypes import INT64, ArrayType, DType, array_of
from ...oracles.gpunames import POSITIONS, SUBGROUP_OPERATIONS
from ...oracles.reach import has_effects, is_collective, uses_subgroups
from .names import unused_names
from .numbers import Number, array_from, constant
from .operands import add_parameter, with_array
from .subject import Subject

_ZERO, _ONE = t.Literal(0), t.Literal(1)
_ME = t.GpuCall("local_id", (_ZERO,))
_SINGLE = (1, 1, 1)


def with_needed_launch(case: Case) -> Case:
    """The case without a subgroup size, if an edit has left nothing that depends on it."""
    (input_,) = case.inputs
    if not (input_.launch and input_.launch.subgroup_size) or uses_subgroups(case.program, case.entry):
        return case
    return replace(case, inputs=(replace(input_, launch=replace(input_.launch, subgroup_size=None)),))


def shrink_launch(subject: Subject) -> Iterator[Case]:
    """Launches fewer groups or smaller ones, or as many on one axis. The arrays stay as they are."""
    if (launch := subject.input.launch) is None:
        return
    smaller = [replace(launch, groups=_SINGLE, size=size) for size in _smaller(launch.size, launch.subgroup_size)]
    smaller += [replace(launch, groups=groups) for groups in _smaller(launch.groups, None)]
    smaller += [replace(launch, size=size) for size in _smaller(launch.size, launch.subgroup_size)]
    yield from (subject.with_input(replace(subject.input, launch=each)) for each in smaller)


def _smaller(extents: Axes, subgroup_size: int | None) -> Iterator[Axes]:
    count = math.prod(extents)
    edges = (subgroup_size, subgroup_size + 1, 2 * subgroup_size) if subgroup_size else ()
    yield from ((each, 1, 1) for each in sorted({1, 2, 3, *edges, count // 2, count - 1, count}) if 0 < each <= count)
    for axis, extent in enumerate(extents):
        for shorter in sorted({1, 2, extent // 2, extent - 1} & set(range(1, extent))):
            first, second, third = (shorter if own == axis else each for own, each in enumerate(extents))
            yield first, second, third


def fold_positions(subject: Subject) -> Iterator[Case]:
    """Replaces every position that the launch fixes by its value, and tidies the arithmetic round those."""
    if launch := subject.input.launch:
        yield subject.with_program(t.transform(subject.program, lambda node: _folded(node, launch)))


def _folded(node: t.Node, launch: Launch) -> t.Node:
    match node:
        case t.GpuCall(name, (t.Literal(int(axis)),)) if name in POSITIONS:
            is_one_group, is_one_wide = launch.groups[axis] == 1, launch.size[axis] == 1
            if name == "global_id":
                return _folded(replace(node, name="local_id"), launch) if is_one_group else node
            is_fixed = is_one_wide if name.startswith("local") else is_one_group
            return (_ZERO if name.endswith("_id") else _ONE) if is_fixed else node
        case t.Binary("+" | "*" as op, left, right) if _is_of_positions(node):
            unit = _ZERO if op == "+" else _ONE
            if unit in (left, right):
                return right if left == unit else left
            return _ZERO if _ZERO in (left, right) else node
    return node


def _is_of_positions(root: t.Expr) -> bool:
    return not has_effects(root) and all(
        isinstance(node, t.Binary | t.GpuCall) or (isinstance(node, t.Literal) and type(node.value) is int)
        for node in t.walk(root)
    )


def without_launch(subject: Subject) -> Iterator[Case]:
    """Makes a kernel of one invocation an undecorated function, so that an ordinary fault is reported as one."""
    launch = subject.input.launch
    if not launch or launch.invocations != 1:
        return

    def alone(node: t.Node) -> t.Node | tuple[()]:
        match node:
            case t.Evaluate(t.GpuCall("barrier")) | t.Print():
                return ()
            case t.Shared(dtype, (length,)):
                return t.ArrayRepeat(constant(dtype, 0), length)
        return _folded(node, launch)

    program = t.transform(subject.program.with_function(replace(subject.case.function, kind="plain")), alone)
    yield Case(program, subject.case.entry, (replace(subject.input, launch=None),))


def replace_by_own_values(subject: Subject) -> Iterator[Case]:
    """Replaces an expression by the invocation's number, or by its element of a new array of the values that it had."""
    launch = subject.input.launch
    for path, expression in subject.expressions if launch else ():
        dtype, seen = subject.dtype_at(path, expression), subject.evaluations.get(path, [])
        if dtype is None or len({repr(each.value) for each in seen}) < 2 or isinstance(expression, t.Name):
            continue
        yield from (subject.replacing(path, own) for own in (_ME, t.Cast(dtype, _ME)))
        if launch and subject.in_entry(path) and len(seen) == launch.invocations:
            name = next(unused_names(subject.program, "p"))
            case = subject.replacing(path, t.Index(t.Name(name), (t.GpuCall("global_id", (_ZERO,)),)))
            yield _with_new_array(case, name, dtype, [each.value for each in seen])


def _with_new_array(case: Case, name: str, dtype: DType, values: Sequence[Number]) -> Case:
    case = add_parameter(case, name, dtype, 0)
    first, *others = case.function.params
    function = replace(case.function, params=(replace(first, type=ArrayType(dtype)), *others))
    input_ = with_array(case.inputs[0], 0, array_from(values, dtype))
    return Case(case.program.with_function(function), case.entry, (input_,))


def lift_group_operations(subject: Subject) -> Iterator[Case]:
    """Makes a kernel of each subgroup operation, atomic or printed value alone, on the operands that it was given."""
    launch = subject.input.launch
    for path, node in t.walk_paths(subject.program) if launch else ():
        is_subgroup = isinstance(node, t.GpuCall) and node.name in SUBGROUP_OPERATIONS
        if launch and (is_subgroup or isinstance(node, t.Atomic | t.Print)):
            yield from _lifted(subject, path, node, launch)


def lift_positions(subject: Subject) -> Iterator[Case]:
    """Makes a kernel that stores only one of the ids or sizes that this one uses, at the same launch."""
    if (launch := subject.input.launch) is None:
        return
    shape = [groups * size for groups, size in zip(launch.groups, launch.size, strict=True)]
    input_ = contiguous_input([np.zeros(shape, np.int64)], launch=launch)
    own = t.Index(t.Name("out"), tuple(t.GpuCall("global_id", (t.Literal(axis),)) for axis in range(3)))
    calls = (node for node in t.walk(subject.program) if isinstance(node, t.GpuCall) and not is_collective(node))
    for call in dict.fromkeys(calls):
        kernel = t.Function(
            "kernel", (t.Param("out", array_of(INT64, 3)),), None, (t.Assign((own,), call),), "workgroup"
        )
        yield Case(t.Program((kernel,)), "kernel", (input_,))


def _lifted(subject: Subject, path: t.Path, node: t.Node, launch: Launch) -> Iterator[Case]:
    assert isinstance(node, t.GpuCall | t.Atomic | t.Print)
    places = [((*path, ("args", n)), arg) for n, arg in enumerate(node.args) if isinstance(arg, t.Expr)]
    places += [(path, node)] if isinstance(node, t.Expr) else []
    columns = []
    for place, expression in places:
        dtype, seen = subject.dtype_at(place, expression), subject.evaluations.get(place)
        if not (dtype and seen):
            return
        columns.append((dtype, [each.value for each in seen]))
    count, size = min((len(values) for _, values in columns), default=0), math.prod(launch.size)
    names = [t.Name(f"p{number}") for number in range(len(columns))]
    params = tuple(t.Param(name.name, ArrayType(dtype)) for name, (dtype, _) in zip(names, columns, strict=True))
    for body in _bodies(node, names, columns[-1][0], size) if count else ():
        program = t.Program((t.Function("kernel", params, None, body, "workgroup"),))
        for start in range(0, count, size)[:4]:
            arrays: list[np.ndarray] = [
                array_from(values[:count][start : start + size], own) for own, values in columns
            ]
            alone = Launch(_SINGLE, (len(arrays[0]), 1, 1), launch.subgroup_size)
            yield Case(program, "kernel", (contiguous_input(arrays, launch=alone),))


def _bodies(node: t.GpuCall | t.Atomic | t.Print, names: list[t.Name], dtype: DType, size: int) -> Iterator[t.Block]:
    """Statements that do the node on each invocation's elements of the arrays. The last array has its own values."""
    *operands, last = (t.Index(name, (_ME,)) for name in names)
    if isinstance(node, t.Print):
        yield from ((t.Print((each,)),) for each in (*operands, last))
        return
    if isinstance(node, t.GpuCall):
        yield (t.Assign((last,), t.GpuCall(node.name, tuple(operands))),)
        return
    own = t.Atomic(node.op, names[-1], (_ME,), tuple(operands))
    yield from ((t.Evaluate(own),), (t.Evaluate(replace(own, indices=(_ZERO,))),), (t.Assign((operands[0],), own),))
    tile = t.Name("tile")
    start = t.Assign((tile,), t.Shared(dtype, (t.Literal(size),))), t.Assign((t.Index(tile, (_ME,)),), last)
    shared = replace(own, array=tile)
    yield *start, t.Assign((last,), shared)
    yield *start, t.Evaluate(shared), t.Assign((last,), t.Index(tile, (_ME,)))
