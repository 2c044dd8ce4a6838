"""The features of workgroup kernels that depend on where a node stands, and those of a launch."""

from __future__ import annotations

import math
from collections.abc import Iterator

from ...oracles import tree as t
from ...oracles.case import Launch
from ...oracles.reach import is_collective
from . import vocabulary as feat

_PLACES: dict[type, str] = {t.If: "branch", t.While: "loop", t.ForRange: "loop", t.ForEach: "loop"}


def placement_features(program: t.Program) -> Iterator[tuple[t.Node, feat.Gpu]]:
    """What encloses each barrier and subgroup operation, and which memory each atomic may act on."""
    for function in program.functions:
        places = frozenset(() if function.kind == "workgroup" else ("helper",))
        yield from _collectives(function, places)
        discarded = {id(node.value) for node in t.walk(function) if isinstance(node, t.Evaluate)}
        for node in t.walk(function):
            if isinstance(node, t.Atomic):
                yield from ((node, memory) for memory in _memories(program, function, node.array, frozenset()))
                if id(node) not in discarded:
                    yield node, feat.Gpu.ATOMIC_RESULT


def _collectives(node: t.Node, places: frozenset[str]) -> Iterator[tuple[t.Node, feat.Gpu]]:
    if isinstance(node, t.GpuCall) and is_collective(node):
        yield from ((node, feat.Gpu(f"{node.name.partition('_')[0]}-in-{place}")) for place in sorted(places))
    inner = places | {_PLACES[type(node)]} if type(node) in _PLACES else places
    for child in t.children(node):
        # Only a `while` evaluates its heading again and again.
        yield from _collectives(child, inner if isinstance(child, t.Stmt) or isinstance(node, t.While) else places)


def _memories(
    program: t.Program, function: t.Function, array: t.Expr, followed: frozenset[tuple[str, str]]
) -> Iterator[feat.Gpu]:
    """The kinds of memory that an array expression may be a view of. `followed` has the variables being traced."""
    match array:
        case t.Shared():
            yield feat.Gpu.SHARED_ATOMIC
        case t.Index(base) | t.Slice(base):
            yield from _memories(program, function, base, followed)
        case t.Conditional(_, then, otherwise):
            for arm in (then, otherwise):
                yield from _memories(program, function, arm, followed)
        case t.Name(name) if (function.name, name) not in followed:
            if function.kind == "workgroup" and any(param.name == name for param in function.params):
                yield feat.Gpu.DEVICE_ATOMIC
            for owner, value in _sources(program, function, name):
                yield from _memories(program, owner, value, followed | {(function.name, name)})


def _sources(program: t.Program, function: t.Function, name: str) -> Iterator[tuple[t.Function, t.Expr]]:
    """The expressions that are assigned or passed to a variable, each with the function that it is in."""
    for node in t.walk(function):
        match node:
            case t.Assign(targets, value) if t.Name(name) in targets:
                yield function, value
            case t.Declare(declared, _, t.Expr() as value) | t.ForEach(declared, value) if declared == name:
                yield function, value
    for caller in program.functions:
        for node in t.walk(caller):
            if isinstance(node, t.Call) and node.function == function.name:
                passed = dict(zip((param.name for param in function.params), node.args, strict=False))
                passed |= {keyword.name: keyword.value for keyword in node.keywords}
                if name in passed:
                    yield caller, passed[name]


def launch_features(launch: Launch) -> Iterator[feat.Launch]:
    groups, size = math.prod(launch.groups), math.prod(launch.size)
    if groups != 1:
        yield feat.Launch.SEVERAL_GROUPS if groups else feat.Launch.NO_GROUPS
    if max(*launch.groups[1:], *launch.size[1:]) > 1:
        yield feat.Launch.SEVERAL_AXES
    if launch.subgroup_size and size > launch.subgroup_size:
        yield feat.Launch.SEVERAL_SUBGROUPS
    if launch.subgroup_size and size % launch.subgroup_size:
        yield feat.Launch.PARTIAL_SUBGROUP
