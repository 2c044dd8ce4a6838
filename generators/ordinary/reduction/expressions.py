"""Passes that make expressions smaller."""

from __future__ import annotations

import ast
from collections.abc import Iterator

from ....oracles.ordinary.tracing import is_value, origin_of
from .programs import Observer, Program, substituted

_SMALL = 10
_CONSTANTS = {"int64": 1, "float64": 1.0, "bool": True}


def _expressions(program: Program) -> Iterator[tuple[ast.expr, ast.AST]]:
    """Yields each value in a function with its parent: the last statements first, and outer values before inner."""
    for function in program.functions.values():
        for statement in reversed(function.body):
            for parent in ast.walk(statement):
                for node in ast.iter_child_nodes(parent):
                    if isinstance(node, ast.expr) and is_value(node, parent):
                        yield node, parent


def _operands(node: ast.AST) -> Iterator[ast.expr]:
    for child in ast.iter_child_nodes(node):
        if isinstance(child, ast.expr) and is_value(child, node):
            yield child
        else:
            yield from _operands(child)


def replace_by_operand(program: Program, observer: Observer) -> Iterator[Program]:
    """Puts an operand of the same type, or a constant, in the place of an expression. Any operand can be returned."""
    trace = observer.trace(program)
    traits: dict[int, set[str]] = {}
    for origin, trait in trace.traits if trace else ():
        traits.setdefault(origin, set()).add(trait)
    last = program.kernel.body[-1]
    for node, parent in _expressions(program):
        own = traits.get(origin_of(node), set())
        is_result = parent is last and isinstance(last, ast.Return)
        for operand in _operands(node):
            other = traits.get(origin_of(operand), set())
            if is_result:
                is_given = isinstance(operand, ast.Constant) or "module" in other
                yield from [] if is_given else [program.edited((node, operand))]
            elif not own or other <= own:
                yield program.edited((node, operand))
        if not isinstance(node, ast.Name | ast.Constant) and not is_result:
            yield from (
                program.edited((node, ast.Constant(_CONSTANTS[name]))) for name in sorted(own & set(_CONSTANTS))
            )
        if isinstance(node, ast.Tuple | ast.List) and len(node.elts) > 2:
            yield from (program.edited((each, [])) for each in node.elts)
        if isinstance(node, ast.Call):
            yield from (program.edited((each, [])) for each in node.keywords)


def shrink_constants(program: Program) -> Iterator[Program]:
    """Makes the numbers in the text smaller. Each try is compiled, so there are few."""
    for node, _ in _expressions(program):
        match node:
            case ast.Constant(int(value)) if value > _SMALL:
                yield from (program.edited((node, ast.Constant(smaller))) for smaller in (1, 2, 4))
            case ast.Constant(float(value)) if len(repr(value)) > 4:
                yield program.edited((node, ast.Constant(2.0)))


def inline_indices(program: Program) -> Iterator[Program]:
    """Writes out the small integer arguments that only index arrays, which is how people read a slice best."""
    indices = [node.slice for node in ast.walk(program.kernel) if isinstance(node, ast.Subscript)]
    indexing = {id(node) for index in indices for node in ast.walk(index)}
    others = {node.id for node in ast.walk(program.kernel) if isinstance(node, ast.Name) and id(node) not in indexing}
    values = {
        name: ast.parse(str(value), mode="eval").body
        for name, value in zip(program.parameters, program.call.arguments, strict=False)
        if type(value) is int and abs(value) < _SMALL and name not in others
    }
    yield program.edited((program.kernel, substituted(program.kernel, values)))
