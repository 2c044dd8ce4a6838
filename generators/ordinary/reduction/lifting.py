"""Passes that make parameters of the values which CPython computed, so that the code which computed them can go.

What is left sees the very values that it saw before. So these passes cut deepest, and bring in no departure.
"""

from __future__ import annotations

import ast
import re
from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from ....oracles.ordinary.calls import leaves_of
from ....oracles.ordinary.literals import unused_name
from ....oracles.ordinary.memory import View
from ....oracles.ordinary.scopes import SCOPES, bound_in, identifiers, in_scope, rewritten
from ....oracles.ordinary.standalone import KERNEL
from ....oracles.ordinary.tracing import is_value, origin_of
from .flow import exposed, sliced, writes
from .programs import Observer, Program, all_blocks, blocks_of, edited, is_ufunc, parameter_list, substituted

# Another visit is another input to the same text, which costs no compiling.
_MOST_VISITS = 16
_SHORT_BLOCK = 8


def bisect(program: Program, observer: Observer) -> Iterator[Program]:
    """Keeps only what the wrong output needs, or else makes a kernel of a part of a block, of a helper's too."""
    yield from _one_output(program, observer.differing(program))
    kernel, body = program.kernel, program.kernel.body
    if not program.is_plain:
        yield from _extracted(program, observer, kernel, body, [])
    # A closing `return` of variables is no work of its own.
    count = len(body) - (isinstance(body[-1], ast.Return) and not any(map(_is_operation, ast.walk(body[-1]))))
    for cut in dict.fromkeys(cut for cut in (count // 2, count // 4, int(1 < count <= _SHORT_BLOCK)) if cut):
        ends = list(_extracted(program, observer, kernel, body[cut:], []))
        # If the end alone gives the same wrong values, whatever differs before it does not matter.
        yield from (replace(each, same_values=True) for each in ends)
        yield from _extracted(program, observer, kernel, body[: count - cut], [body[count - cut :]])
        yield from ends
    for function in program.functions.values():
        for block, later in _blocks_and_what_follows(function.body, []):
            if block is not body:
                yield from _extracted(program, observer, function, block, later)


def _is_operation(node: ast.AST) -> bool:
    return isinstance(node, ast.expr) and not isinstance(node, ast.Name | ast.Tuple | ast.Constant)


def _one_output(program: Program, path: str) -> Iterator[Program]:
    kernel, last = program.kernel, program.kernel.body[-1]
    name, index = re.match(r"(\w*)(?:\[(\d+)\])?", path).groups()  # pyright: ignore[reportOptionalMemberAccess]
    outputs = [name] if name in program.parameters else []
    if isinstance(last, ast.Return) and outputs:
        kernel = edited(kernel, (last, []))
    elif isinstance(last, ast.Return) and isinstance(last.value, ast.Tuple) and index:
        kernel = edited(kernel, *((last.value, each) for each in last.value.elts[int(index) :][:1]))
    if name:
        yield replace(program.edited((program.kernel, sliced(kernel, outputs))), same_values=True)
        yield program.edited((program.kernel, sliced(kernel)))


def _blocks_and_what_follows(
    block: list[ast.stmt], later: list[list[ast.stmt]]
) -> Iterator[tuple[list[ast.stmt], list[list[ast.stmt]]]]:
    yield block, later
    for index, node in enumerate(block):
        again = [node.body] if isinstance(node, ast.For | ast.While) else []
        for inner in [] if isinstance(node, SCOPES) else blocks_of(node):
            yield from _blocks_and_what_follows(inner, [*later, block[index + 1 :], *again])


def _extracted(
    program: Program, observer: Observer, function: ast.FunctionDef, part: list[ast.stmt], later: list[list[ast.stmt]]
) -> Iterator[Program]:
    """Yields a kernel that runs a part of a function, and returns what it sets and `later` statements read."""
    closures = {node.name: node for node in in_scope(function) if isinstance(node, ast.FunctionDef)}
    outputs = sorted({name for rest in later for name in exposed(rest)} & writes(part) - set(closures))
    names: list[ast.expr] = [ast.Name(name, ast.Load()) for name in outputs]
    leave = ast.Return(ast.Tuple(names, ast.Load()) if len(names) > 1 else names[0] if names else None)

    def without_jumps(node: ast.AST) -> ast.AST | None:
        if isinstance(node, ast.Break | ast.Continue):
            return edited(leave)
        return node if isinstance(node, ast.For | ast.While) else None

    body = rewritten(ast.Module(part, []), without_jumps).body
    body += [leave] if outputs and not isinstance(body[-1], ast.Return) else []
    body = [each for name, each in closures.items() if name in exposed(body) and each not in part] + body
    needed = [name for name in exposed(body) if name in bound_in(function)]
    # The old kernel stays as a helper, in case the new one calls it.
    old = unused_name("original", identifiers(program.tree))
    renaming = {KERNEL: ast.Name(old, ast.Load())}
    rest = [substituted(each, renaming) for each in program.tree.body]
    vars(rest[program.tree.body.index(program.kernel)])["name"] = old
    for present, call in observer.variables_before(program, part[0], needed, _visits(program, observer, part[0])):
        kernel = ast.FunctionDef(KERNEL, parameter_list(present), body, _decorators(program, function), None)
        yield Program(ast.Module([*rest, substituted(kernel, renaming)], []), call)


def _decorators(program: Program, function: ast.FunctionDef) -> list[ast.expr]:
    """Returns `njit` with the options under which a function is compiled, or nothing for plain Python."""
    written = [*function.decorator_list, *program.kernel.decorator_list]
    own = next((each for each in written if "register_jitable" not in ast.unparse(each)), None)
    if own is None:
        return []
    keywords = [each for each in getattr(own, "keywords", ()) if each.arg == "fastmath" or not is_ufunc(own)]
    name = ast.parse("numba.njit", mode="eval").body if is_ufunc(own) else getattr(own, "func", own)
    return [ast.Call(name, [], keywords) if keywords else name]


def _visits(program: Program, observer: Observer, statement: ast.stmt, most: int = _MOST_VISITS) -> Sequence[int]:
    """Returns which of the times that a statement runs are recorded: all, or some from the first to the last."""
    trace = observer.trace(program)
    count = max(1, trace.counts[origin_of(statement)] if trace else 1)
    return sorted({*range(min(count, most // 4)), *(number * (count - 1) // (most - 1) for number in range(most))})


def lift(program: Program, observer: Observer) -> Iterator[Program]:
    """Makes a parameter of an expression of the kernel. The last come first, since most code goes with them."""
    if not program.is_plain:
        return
    kernel = program.kernel
    local, assigned = bound_in(kernel), writes(kernel.body)
    constants = {name for node in program.tree.body if isinstance(node, ast.Assign) for name in writes([node])}
    for statement in reversed([node for block in all_blocks(kernel, nested=False) for node in block]):
        for node in _values(statement):
            is_idle = isinstance(node, ast.Name) and node.id not in assigned | constants
            is_library = isinstance(node, ast.Attribute) and not identifiers(node) & local
            if (
                is_idle
                or is_library
                or isinstance(node, ast.Constant)
                or (isinstance(statement, ast.Return) and node is statement.value)
            ):
                continue
            name, edit = _parameter_for(program, statement, node)
            for call in observer.with_value_of(program, node, _visits(program, observer, statement, 4)):
                if all(
                    isinstance(leaf, View | int | float | complex | np.generic)
                    for leaf in leaves_of(call.arguments[-1])
                ):
                    yield program.edited(edit).with_parameters([*program.parameters, name], call)


def _values(node: ast.AST) -> Iterator[ast.expr]:
    """Yields the expressions of one statement, outer ones first."""
    for child in ast.iter_child_nodes(node):
        if not isinstance(child, ast.stmt | ast.JoinedStr):
            if isinstance(child, ast.expr) and is_value(child, node):
                yield child
            yield from _values(child)


def _parameter_for(program: Program, statement: ast.stmt, node: ast.expr) -> tuple[str, tuple[ast.AST, object]]:
    """Returns the name of the parameter that stands for an expression, and the edit that puts it there."""
    body, wanted = program.kernel.body, getattr(node, "id", "value").lower()
    match statement:
        case ast.Assign([ast.Name(name)], value) if value is node:
            wanted = name
            before = ast.Module(body[: body.index(statement)] if statement in body else body, [])
            if name not in {*program.parameters, *identifiers(before)}:
                return name, (statement, [])
    name = unused_name(wanted, identifiers(program.tree) | {"inputs", "np", "numba"})
    return name, (node, ast.Name(name, ast.Load()))
