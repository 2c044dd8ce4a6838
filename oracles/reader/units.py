"""Flattens a module, and what it uses from others, into one program."""

from __future__ import annotations

import ast
import builtins
import sys
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from .. import tree as t
from ..dtypes import ArrayType
from ..errors import KernelError, located
from ..nesting import deep_recursion
from ..reach import needs_a_launch, reaching
from .bodies import BodyReader
from .functions import local_names, read_function
from .modules import Definition, Member, Modules
from .scopes import Scope
from .sources import FileFinder, Source, TextFinder, parse


@dataclass(frozen=True)
class Unit:
    """A module as one flat program. `exports` maps each exported name to that of a function in the program."""

    program: t.Program
    exports: dict[str, str]


@deep_recursion()
def read_text(text: str, name: str = "kernel.py") -> Unit:
    return _Flattener(Modules(TextFinder({})), parse(text, name)).unit()


@deep_recursion()
def read_path(path: str | Path, search: Sequence[str | Path] | None = None) -> Unit:
    """Reads a file or a package folder. `search` stands in for `sys.path`."""
    finder = FileFinder(Path(path), sys.path if search is None else search)
    return _Flattener(Modules(finder), finder.entry).unit()


@deep_recursion()
def read_library(sources: Mapping[str, str], module: str) -> Unit:
    """Reads a module of the runtime library, which alone may have tables and bit casts."""
    finder = TextFinder(sources)
    entry = finder.find(module)
    if entry is None:
        raise KernelError("PP502", f"the runtime library has no module {module}")
    return _Flattener(Modules(finder, is_library=True), entry).unit()


class _Flattener:
    def __init__(self, modules: Modules, entry: Source) -> None:
        self.modules = modules
        self.entry = modules.load(entry)
        self.names: dict[Definition, str] = {}
        self.constants: list[t.Constant] = []
        self.pending: list[tuple[Definition, ast.FunctionDef]] = []
        self.unfinished: set[Definition] = set()
        # Once all share one scope, what was reached under another name must not be hidden by a local, or hide anything.
        own = [bound for bound in self.entry.bindings.values() if isinstance(bound, Definition)]
        values = (bound.node.value for bound in own if not isinstance(bound.node, ast.FunctionDef))
        aliased = {value.id for value in values if isinstance(value, ast.Name)}
        hiding: set[str] = set()
        if len(modules.loaded) > 1 or aliased:
            statements = (node for source in modules.loaded for node in source.syntax.body)
            hiding.update(*(local_names(node) for node in statements if isinstance(node, ast.FunctionDef)))
        self.keep_their_names = {bound for bound in own if bound.name not in aliased or bound.name not in hiding}
        self.taken = {*dir(builtins), *hiding, *(bound.name for bound in own)}

    def unit(self) -> Unit:
        scope = Scope(self.modules, self.entry)
        for bound in () if self.entry.source.is_manifest else self.entry.bindings.values():
            if (
                isinstance(bound, Definition)
                and scope.entity(ast.Name(bound.name)) is bound
                and not bound.name.endswith("__")
            ):
                self._refer(bound)
        exports = {}
        for name in self.entry.public_names():
            found = scope.entity(ast.Name(name))
            if isinstance(found, Definition) and isinstance(found.node, ast.FunctionDef):
                if found.name.startswith("_"):
                    message = f"{name} is a public alias of the private {found.name}"
                    raise KernelError("PP501", message, found.module.source.file, found.node.lineno)
                exports[name] = self._refer(found)
        functions = []
        for definition, node in self.pending:  # It grows as calls are found.
            with located(definition.module.source.file, node.lineno):
                scope = Scope(self.modules, definition.module)
                functions.append(read_function(node, self.names[definition], scope, self._refer))
        program = t.Program(tuple(functions), tuple(self.constants))
        helpers = reaching(program, needs_a_launch) & {each.name for each in functions if each.kind == "plain"}
        return Unit(program, {name: entry for name, entry in exports.items() if entry not in helpers})

    def _refer(self, definition: Definition) -> str:
        if definition in self.unfinished:
            raise KernelError("PP105", f"{definition.name} is defined in terms of itself")
        if definition not in self.names:
            name = definition.name
            while definition not in self.keep_their_names and name in self.taken:
                name += "_"
            self.taken.add(name)
            self.names[definition] = name
            if isinstance(definition.node, ast.FunctionDef):
                self.pending.append((definition, definition.node))
            else:
                self.unfinished.add(definition)
                with located(definition.module.source.file, definition.node.lineno):
                    self.constants.append(self._constant(definition, definition.node))
                self.unfinished.remove(definition)
        return self.names[definition]

    def _constant(self, definition: Definition, node: ast.Assign | ast.AnnAssign) -> t.Constant:
        scope = Scope(self.modules, definition.module)
        annotated = None
        if isinstance(node, ast.AnnAssign) and scope.entity(node.annotation) != Member("typing", "Final"):
            annotated = scope.annotation(node.annotation)
        if node.value is None or (isinstance(annotated, ArrayType) and not self.modules.is_library):
            raise KernelError("PP109", "a constant is a scalar")
        value = BodyReader(scope, self._refer).expr(node.value)
        file = definition.module.source.file
        return t.Constant(self.names[definition], value, annotated, file=file, line=node.lineno)
