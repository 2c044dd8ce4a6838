"""The structural checker: the constructs that §5.2 of the specification disqualifies, and the limits of nesting."""

import ast
from collections.abc import Iterator, Sequence

from .. import limits
from .refusal import Refusal
from .source import children

_FORBIDDEN_NODES: dict[type, tuple[str, str]] = {
    ast.Global: ("PP006", "`global`"),
    ast.Nonlocal: ("PP007", "`nonlocal`"),
    ast.AsyncFunctionDef: ("PP011", "`async def`"),
    ast.Await: ("PP012", "`await`"),
    ast.AsyncFor: ("PP013", "`async for`"),
    ast.AsyncWith: ("PP014", "`async with`"),
    ast.Delete: ("PP025", "`del`"),
    ast.Yield: ("PP030", "`yield`"),
    ast.YieldFrom: ("PP031", "`yield from`"),
    ast.Lambda: ("PP032", "`lambda`"),
    ast.TryStar: ("PP033", "`except*`"),
}
_FORBIDDEN_CALLS = {
    **dict.fromkeys(["eval", "exec", "compile", "globals", "locals", "vars", "dir", "breakpoint"], "PP002"),
    **dict.fromkeys(["getattr", "setattr", "delattr", "hasattr"], "PP003"),
    "__import__": "PP004",
}
_CHECKED = frozenset({*_FORBIDDEN_NODES, ast.Call, ast.ImportFrom, ast.ClassDef, ast.FunctionDef})
_LEAVES = frozenset({ast.Name, ast.Constant})


def check_structure(statements: Sequence[ast.stmt]) -> tuple[list[Refusal], set[ast.AST]]:
    """The violations, and the nodes that later stages should pass over in silence because of them."""
    refusals: list[Refusal] = []
    rejected: set[ast.AST] = set()
    for statement in statements:
        pending: list[tuple[ast.AST, int, int]] = [(statement, 0, 0)]
        while pending:
            node, nesting, depth = pending.pop()
            if nesting > limits.STATEMENT_DEPTH or depth >= limits.EXPRESSION_DEPTH:
                refusals.append(_too_deep(node if hasattr(node, "lineno") else statement, nesting))
                rejected.add(statement)
                break
            if type(node) in _CHECKED and (violations := list(_violations(node))):
                refusals += violations
                # These are faults of a signature. The body of a top-level function is still checked.
                if not (node is statement and isinstance(node, ast.FunctionDef)):
                    rejected.add(node)
            nesting += _nesting_added(node)
            depth = depth + 1 if isinstance(node, ast.expr) else depth
            pending += [(child, nesting, depth) for child in children(node) if _has_children(child)]
    return refusals, rejected


def _has_children(node: ast.AST) -> bool:
    return bool(node._fields) and type(node) not in _LEAVES


def _nesting_added(node: ast.AST) -> int:
    """How many levels of regions `node` adds. Conditional expressions and comparison chains count too."""
    if isinstance(node, ast.Compare):
        return len(node.ops) - 1
    return isinstance(node, (ast.If, ast.For, ast.While, ast.IfExp))


def _too_deep(node: ast.AST, nesting: int) -> Refusal:
    if nesting > limits.STATEMENT_DEPTH:
        return Refusal("PP901", f"branches and loops are nested more than {limits.STATEMENT_DEPTH} deep", node)
    return Refusal("PP901", f"the expression is nested more than {limits.EXPRESSION_DEPTH} deep; split it", node)


def _violations(node: ast.AST) -> Iterator[Refusal]:
    def forbid(code: str, what: str, where: ast.AST = node) -> Refusal:
        return Refusal(code, f"{what} is not allowed in POST Python", where)

    if type(node) in _FORBIDDEN_NODES:
        yield forbid(*_FORBIDDEN_NODES[type(node)])
    match node:
        case ast.Call(func=callee, args=args, keywords=keywords):
            name = callee.id if isinstance(callee, ast.Name) else ""
            if name in _FORBIDDEN_CALLS:
                yield forbid(_FORBIDDEN_CALLS[name], f"a call to `{name}`")
            if name == "type" and len(args) == 3:
                yield forbid("PP005", "making a class with `type`")
            splats = [*(arg for arg in args if isinstance(arg, ast.Starred)), *(k for k in keywords if k.arg is None)]
            yield from (forbid("PP024", "unpacking into a call", splat) for splat in splats)
        case ast.ImportFrom(level=level) if level:
            yield forbid("PP008", "a relative import")
        case ast.ClassDef(bases=bases, keywords=keywords):
            if any(keyword.arg == "metaclass" for keyword in keywords):
                yield forbid("PP009", "a metaclass")
            if len(bases) > 1:
                yield forbid("PP010", "multiple inheritance")
        case ast.FunctionDef(args=arguments) | ast.AsyncFunctionDef(args=arguments):
            for parameter in parameters_of(arguments):
                if parameter.annotation is None and parameter.arg not in ("self", "cls"):
                    yield Refusal("PP020", f"parameter `{parameter.arg}` has no type annotation", parameter)
            if node.returns is None:
                yield Refusal("PP021", f"`{node.name}` has no return annotation", node)
            if arguments.vararg:
                yield forbid("PP022", f"`*{arguments.vararg.arg}`", arguments.vararg)
            if arguments.kwarg:
                yield forbid("PP023", f"`**{arguments.kwarg.arg}`", arguments.kwarg)


def parameters_of(arguments: ast.arguments) -> list[ast.arg]:
    return [*arguments.posonlyargs, *arguments.args, *arguments.kwonlyargs]
