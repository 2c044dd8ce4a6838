"""Where a function's locals are bound, and where else they are used."""

from __future__ import annotations

from collections.abc import Iterator

from ...oracles import tree as t

_BLOCKS = ("body", "orelse")


def assigned_in(root: t.Node) -> set[str]:
    return {name for path, node in t.walk_paths(root) if (name := _bound(path, node))}


def leaking_locals(function: t.Function) -> list[str]:
    """The locals that are first bound inside a branch or loop, and read or bound again outside it."""
    homes: dict[str, t.Path] = {param.name: () for param in function.params}
    leaking = []
    for path, node in t.walk_paths(function):
        if name := _bound(path, node):
            homes.setdefault(name, _block_of(path))
        name = node.name if isinstance(node, t.Name) else name
        if name and not _is_inside(path, homes.get(name, ())):
            leaking.append(name)
    return list(dict.fromkeys(leaking))


def loops_read_after(function: t.Function) -> Iterator[t.ForRange]:
    """The `range` loops whose variable is read in some later place that no such loop encloses."""
    nodes = list(t.walk_paths(function))
    loops = [(number, path, node) for number, (path, node) in enumerate(nodes) if isinstance(node, t.ForRange)]
    for number, _, loop in loops:
        bodies = [(*path, ("body", 0)) for _, path, other in loops if other.name == loop.name]
        later = nodes[number + 1 + sum(1 for arg in loop.args for _ in t.walk(arg)) :]
        reads = (path for path, node in later if node == t.Name(loop.name) and _role(path) != "targets")
        if any(not any(_is_inside(path, body) for body in bodies) for path in reads):
            yield loop


def _bound(path: t.Path, node: t.Node) -> str | None:
    if isinstance(node, t.Walrus | t.ForRange | t.ForEach) or (isinstance(node, t.Declare) and node.value):
        return node.name
    return node.name if isinstance(node, t.Name) and is_target(path) else None


def is_target(path: t.Path) -> bool:
    """Whether the node at `path` is assigned to."""
    return _role(path) in ("targets", "target")


def _role(path: t.Path) -> str:
    """The field that holds the node at `path`, or the tuple that it is in."""
    return next((field for field, _ in reversed(path) if field != "elements"), "")


def _block_of(path: t.Path) -> t.Path:
    """The path to the innermost statement, which stands for the block that holds it."""
    return path[: max(depth for depth, (field, _) in enumerate(path) if field in _BLOCKS) + 1]


def _is_inside(path: t.Path, block: t.Path) -> bool:
    depth = len(block) - 1
    return not block or (path[:depth] == block[:depth] and len(path) > depth and path[depth][0] == block[depth][0])
