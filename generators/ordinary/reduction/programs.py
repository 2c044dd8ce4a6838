"""What is reduced, the one order of simplicity, and the edits that passes are made of. No tree is changed in place."""

from __future__ import annotations

import ast
import functools
import hashlib
import pickle
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, Protocol

from ....oracles.ordinary.calls import Call
from ....oracles.ordinary.scopes import SCOPES, identifiers, rewritten
from ....oracles.ordinary.standalone import KERNEL, Place, Standalone, module_text
from ....oracles.ordinary.tracing import Trace
from ...reduction.numbers import cost
from .inputs import input_simplicity


@dataclass(frozen=True, eq=False)
class Program:
    """A module with a function `kernel`, its export comments, and one call.

    Each node that came from the user's function has an `origin` and a `place`. A candidate with `same_values` is taken
    only if it gives the very values, right and wrong, that the program before it gave.
    """

    tree: ast.Module
    call: Call
    exports: tuple[str, ...] = ()
    same_values: bool = False

    @staticmethod
    def of(written: Standalone, call: Call) -> Program:
        tree = ast.parse(written.text)
        for origin, node in enumerate(ast.walk(tree)):
            if isinstance(node, ast.stmt | ast.expr):
                vars(node).update(origin=origin, place=written.places.get(node.lineno))
        return Program(tree, call, tuple(line for line in written.text.splitlines() if line.startswith("#")))

    @functools.cached_property
    def printed(self) -> tuple[str, dict[int, Place]]:
        return module_text(self.tree, self.exports)

    @functools.cached_property
    def digest(self) -> bytes:
        return hashlib.sha256(pickle.dumps((self.printed[0], self.call))).digest()

    @property
    def functions(self) -> dict[str, ast.FunctionDef]:
        """The kernel, and then its helpers."""
        return {node.name: node for node in reversed(self.tree.body) if isinstance(node, ast.FunctionDef)}

    @property
    def helpers(self) -> dict[str, ast.FunctionDef]:
        """All functions but the kernel, nested ones too."""
        functions = (node for node in ast.walk(self.tree) if isinstance(node, ast.FunctionDef))
        return {node.name: node for node in functions if node.name != KERNEL}

    @property
    def kernel(self) -> ast.FunctionDef:
        return self.functions[KERNEL]

    @property
    def parameters(self) -> list[str]:
        own = self.kernel.args
        return [each.arg for each in (*own.posonlyargs, *own.args, *own.kwonlyargs)]

    @property
    def statements(self) -> int:
        """The statements of all its functions. A helper's `def` counts as one."""
        return sum(isinstance(node, ast.stmt) for each in self.functions.values() for node in ast.walk(each)) - 1

    @property
    def is_plain(self) -> bool:
        """Whether parameters can come and go: each has an argument, and no signature or caller depends on them."""
        kernel, own = self.kernel, self.kernel.args
        has_others = own.posonlyargs or own.vararg or own.kwonlyargs or own.kwarg or own.defaults
        is_declared = self.exports or any(is_ufunc(each) or getattr(each, "args", ()) for each in kernel.decorator_list)
        is_called = any(isinstance(node, ast.Name) and node.id == KERNEL for node in ast.walk(self.tree))
        return not (has_others or is_declared or is_called) and len(own.args) == len(self.call.arguments)

    def edited(self, *edits: tuple[ast.AST, Any]) -> Program:
        """Returns it with each old node replaced by a new one, or by a list of statements."""
        return replace(self, tree=edited(self.tree, *edits), same_values=False)

    def with_block(self, block: Sequence[ast.stmt], statements: Sequence[ast.stmt]) -> Program:
        """Returns it with some neighbouring statements replaced by others."""
        return self.edited((block[0], list(statements)), *((each, []) for each in block[1:]))

    def with_parameters(self, names: Sequence[str], call: Call) -> Program:
        return replace(self.edited((self.kernel.args, parameter_list(names))), call=call)

    def with_call(self, call: Call) -> Program:
        return replace(self, call=call, same_values=False)

    @functools.cached_property
    def simplicity(self) -> tuple[int, ...]:
        """A sort key, smaller for simpler. Every accepted step goes down it, so reduction ends."""
        nodes = list(ast.walk(self.tree))
        constants = [node.value for node in nodes if isinstance(node, ast.Constant)]
        return (
            self.statements,
            not self.is_plain,
            len(self.tree.body),
            sum(isinstance(node, ast.expr) and not isinstance(node, ast.Name | ast.Constant) for node in nodes),
            sum(isinstance(node, ast.expr | ast.arg | ast.keyword) for node in nodes),
            sum(cost(value) for value in constants if isinstance(value, int | float)),
            *input_simplicity(self.call),
        )


class Observer(Protocol):
    """Tells passes what a program does. All but `differing` are the functions of `tracing`, run in a worker."""

    def trace(self, program: Program) -> Trace | None: ...

    def variables_before(
        self, program: Program, statement: ast.stmt, names: Sequence[str], visits: Sequence[int]
    ) -> list[tuple[list[str], Call]]: ...

    def with_value_of(self, program: Program, expression: ast.expr, visits: Sequence[int]) -> list[Call]: ...

    def differing(self, program: Program) -> str:
        """Returns the path of the first value that the target gets wrong, such as "result[1][0, 2]", or ""."""
        ...


def edited(tree: Any, *edits: tuple[ast.AST, Any]) -> Any:
    changes = {id(old): new for old, new in edits}
    result = rewritten(tree, lambda node: changes.get(id(node)))
    for node in ast.walk(result):
        if getattr(node, "body", None) == []:
            vars(node)["body"] = [ast.Pass()]
    return result


def substituted(tree: Any, values: Mapping[str, ast.expr]) -> Any:
    """Returns a copy with an expression for each use of its name. Only a name can stand for one that is set."""

    def change(node: ast.AST) -> Any:
        if not isinstance(node, ast.Name) or node.id not in values:
            return None
        value = values[node.id]
        return ast.Name(value.id, node.ctx) if isinstance(value, ast.Name) else edited(value)

    return rewritten(ast.Expression(tree), change).body


def parameter_list(names: Sequence[str]) -> ast.arguments:
    return ast.arguments([], [ast.arg(name) for name in names], None, [], [], None, [])


def is_ufunc(decorator: ast.expr) -> bool:
    return any(isinstance(node, ast.Attribute) and node.attr.endswith("vectorize") for node in ast.walk(decorator))


def blocks_of(node: ast.AST) -> list[list[ast.stmt]]:
    """Returns the lists of statements right below a node."""
    own = [getattr(node, field, []) for field in ("body", "orelse", "finalbody")]
    inner = [each.body for each in (*getattr(node, "handlers", ()), *getattr(node, "cases", ()))]
    return [block for block in own + inner if block]


def all_blocks(node: ast.AST, nested: bool = True) -> Iterator[list[ast.stmt]]:
    """Yields each list of statements below a node, outer ones first, and those of `nested` functions too."""
    for block in blocks_of(node):
        yield block
        for statement in block:
            if nested or not isinstance(statement, SCOPES):
                yield from all_blocks(statement, nested)


def without_unused_globals(program: Program) -> Program:
    kept: list[ast.stmt] = [program.kernel]
    while True:
        needed = {name for node in kept for name in identifiers(node)}
        # Nothing names an overload, but any call may need it.
        calls = any(isinstance(node, ast.Call) for each in program.kernel.body for node in ast.walk(each))
        rest = (node for node in program.tree.body if node not in kept)
        more = [node for node in rest if _global_name(node) in needed or (calls and _is_overload(node))]
        if not more:
            return replace(program, tree=ast.Module([node for node in program.tree.body if node in kept], []))
        kept += more


def _is_overload(node: ast.stmt) -> bool:
    """Whether a statement defines an overload, or imports a module for its overloads."""
    match node:
        case ast.FunctionDef(decorator_list=[ast.Call(ast.Attribute(attr="overload"))]):
            return True
    return isinstance(node, ast.Import) and _global_name(node).startswith("overloads")


def _global_name(node: ast.stmt) -> str:
    match node:
        case ast.FunctionDef(name) | ast.Assign([ast.Name(name)]):
            return name
        case ast.Import([alias]) | ast.ImportFrom(names=[alias]):
            return alias.asname or alias.name.partition(".")[0]
    return ""
