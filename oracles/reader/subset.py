"""The codes of the constructs that are outside the subset."""

from __future__ import annotations

import ast

from ..errors import KernelError

_NODES = {
    ast.Global: "PP006",
    ast.Nonlocal: "PP007",
    ast.AsyncFunctionDef: "PP011",
    ast.Await: "PP012",
    ast.AsyncFor: "PP013",
    ast.AsyncWith: "PP014",
    ast.Starred: "PP024",
    ast.Delete: "PP025",
    ast.Yield: "PP030",
    ast.YieldFrom: "PP031",
    ast.Lambda: "PP032",
    ast.TryStar: "PP033",
}

FORBIDDEN_CALLS = {
    **dict.fromkeys(("eval", "exec", "compile", "globals", "locals", "vars", "dir", "breakpoint"), "PP002"),
    **dict.fromkeys(("getattr", "setattr", "delattr", "hasattr"), "PP003"),
    "__import__": "PP004",
    "type": "PP005",
}


def refusal(node: ast.AST) -> KernelError:
    """The error for a construct that the kernel language lacks."""
    code = _NODES.get(type(node), "PP900")
    if isinstance(node, ast.ClassDef):
        has_metaclass = any(keyword.arg == "metaclass" for keyword in node.keywords)
        code = "PP009" if has_metaclass else "PP010" if len(node.bases) > 1 else code
    return KernelError(code, f"the kernel language does not have this: {excerpt(node)}")


def excerpt(node: ast.AST) -> str:
    text = ast.unparse(node).strip().partition("\n")[0]
    return text if len(text) <= 60 else f"{text[:59]}…"
