"""Reduces source text, for programs that have no well-typed tree: those that must be refused."""

import ast
from collections.abc import Callable, Iterator, Sequence

from .driver import Budget, Pass, Reduction, Space, minimize
from .subject import chunks


def reduce_text(
    source: str,
    is_valid: Callable[[str], bool],
    first_failing: Callable[[Sequence[str]], int | None],
    budget: Budget,
) -> Reduction[str]:
    """The shortest text found that `is_valid` allows and that still fails."""
    passes = [Pass(_delete_nodes), Pass(_hoist_nodes), Pass(_delete_lines)]
    space = Space(passes, _simplicity, lambda text: text, lambda text, _: text if is_valid(text) else None)
    return minimize(source, space, first_failing, budget)


def count_text_statements(source: str) -> int:
    """The number of statements inside functions, as for a tree; or of lines, if the text is not Python."""
    if (module := _parse(source)) is None:
        return len(source.strip().splitlines())
    bodies = [item for node in module.body if isinstance(node, ast.FunctionDef) for item in node.body]
    return sum(isinstance(node, ast.stmt) for item in bodies for node in ast.walk(item))


def _simplicity(source: str) -> tuple[int, int]:
    return count_text_statements(source), len(source)


def _parse(source: str) -> ast.Module | None:
    try:
        return ast.parse(source)
    except (SyntaxError, ValueError, RecursionError):
        return None


def _lists(module: ast.Module) -> Iterator[tuple[ast.AST, str, list[ast.AST]]]:
    for node in list(ast.walk(module)):
        for field, value in ast.iter_fields(node):
            if isinstance(value, list) and value and isinstance(value[0], (ast.stmt, ast.arg, ast.alias, ast.expr)):
                yield node, field, value


def _with_field(module: ast.Module, owner: ast.AST, field: str, value: object) -> Iterator[str]:
    old = getattr(owner, field)
    setattr(owner, field, value)
    try:
        text = ast.unparse(module) + "\n"
    except (IndexError, ValueError, StopIteration):  # the lists of some nodes must have matching lengths
        return
    finally:
        setattr(owner, field, old)
    yield text


def _delete_nodes(source: str) -> Iterator[str]:
    if module := _parse(source):
        for owner, field, items in _lists(module):
            for start, end in chunks(len(items)):
                rest = items[:start] + items[end:]
                yield from _with_field(module, owner, field, rest or ([ast.Pass()] if field == "body" else []))


def _hoist_nodes(source: str) -> Iterator[str]:
    """Replaces a compound statement by its body, and an expression by one of its parts or by a literal."""
    if (module := _parse(source)) is None:
        return
    for owner, field, items in _lists(module):
        for position, item in enumerate(items):
            for parts in _parts(item):
                yield from _with_field(module, owner, field, items[:position] + parts + items[position + 1 :])
    for owner in list(ast.walk(module)):
        for field, value in ast.iter_fields(owner):
            for parts in _parts(value) if isinstance(value, ast.expr) else ():
                yield from _with_field(module, owner, field, parts[0])


def _parts(node: ast.AST) -> list[list[ast.AST]]:
    if isinstance(node, ast.expr):
        return [[ast.Constant(0)], *([child] for child in ast.iter_child_nodes(node) if isinstance(child, ast.expr))]
    return [block for field in ("body", "orelse") if (block := getattr(node, field, None))]


def _delete_lines(source: str) -> Iterator[str]:
    lines = source.splitlines(keepends=True)
    return ("".join(lines[:start] + lines[end:]) for start, end in chunks(len(lines)))
