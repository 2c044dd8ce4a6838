"""How the front end gives up on one statement and goes on to the next."""

import ast


class Refusal(Exception):
    """Becomes a diagnostic. Code that has no node at hand leaves it out, and the innermost expression supplies it."""

    def __init__(self, code: str, message: str, node: ast.AST | None = None) -> None:
        self.code = code
        self.message = message
        self.node = node


class AlreadyReported(Exception):
    """The statement depends on something that has its own diagnostic."""


_DESCRIPTIONS: dict[type, str] = {
    ast.Attribute: "this attribute",
    ast.ClassDef: "a class",
    ast.Dict: "a dict",
    ast.DictComp: "a comprehension",
    ast.FunctionDef: "a nested function",
    ast.GeneratorExp: "a generator expression",
    ast.Import: "an import inside a function",
    ast.ImportFrom: "an import inside a function",
    ast.JoinedStr: "a string",
    ast.ListComp: "a comprehension",
    ast.Set: "a set",
    ast.SetComp: "a comprehension",
    ast.Slice: "a slice of anything but an array",
    ast.Starred: "a starred expression",
    ast.Tuple: "a tuple outside a tuple assignment",
}


def unsupported(node: ast.AST, what: str | None = None) -> Refusal:
    what = what or _DESCRIPTIONS.get(type(node)) or f"`{type(node).__name__.lower()}`"
    return Refusal("PP900", f"{what} is not supported by postc", node)
