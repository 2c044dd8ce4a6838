"""Reads a file and the POST modules that it imports, and fills in their namespaces. Nothing is executed."""

import ast
from collections.abc import Callable, Mapping
from pathlib import Path

from .. import limits
from ..errors import CompileError, Diagnostic
from .finder import Finder, entry_files
from .names import Scope
from .refusal import AlreadyReported, Refusal, unsupported
from .source import Source, parse_source, read_source
from .structure import check_structure
from .symbols import (
    GPU_MODULE,
    INTRINSICS,
    INTRINSICS_MODULE,
    KNOWN_MODULES,
    Broken,
    Definition,
    Foreign,
    ModuleRef,
    Symbol,
    Unit,
)

# Gives meaning to `name: annotation = value` at the top level.
Define = Callable[[Scope, str, ast.expr | None, ast.expr], Symbol]
_IMPORTS = (ast.Import, ast.ImportFrom)
_DECLARATIVE = (*_IMPORTS, ast.Assign, ast.AnnAssign, ast.AugAssign)


class Modules:
    def __init__(self, finder: Finder, define: Define, runtime: Mapping[str, str] | None = None) -> None:
        self.units: dict[str, Unit] = {}  # by real path, or by name for the runtime library
        self.unreadable: set[Diagnostic] = set()
        self._finder = finder
        self._define = define
        self._runtime = runtime or {}
        self._known = KNOWN_MODULES | ({INTRINSICS_MODULE: INTRINSICS} if runtime else {})
        self._loading: list[Unit] = []
        self._locations: dict[str, Path | None] = {}

    def scope(self, unit: Unit) -> Scope:
        return Scope(unit, self.member)

    def add(self, key: str, name: str, source: Source) -> Unit:
        unit = Unit(name, source, is_manifest=Path(key).name == "__init__.py", is_runtime=bool(self._runtime))
        self.units[key] = unit
        statements = [statement for statement in source.tree.body if not _is_ignored(statement)]
        checked = [each for each in statements if not unit.is_manifest or isinstance(each, _IMPORTS)]
        refusals, unit.rejected = check_structure(checked)
        for refusal in refusals:
            unit.report(refusal, source.tree)
        self._loading.append(unit)
        for statement in statements:
            self._top_level(unit, statement)
        self._loading.pop()
        return unit

    def member(self, module: str, name: str) -> Symbol | None:
        if module in self._known:
            is_open = module in ("typing", "samebits", "samebits.compiler")  # we list only a few of their names
            return self._known[module].get(name, Foreign(f"{module}.{name}", module == "typing") if is_open else None)
        submodule = f"{module}.{name}"
        has_submodule = self._exists(submodule)
        if has_submodule and not self._package_binds(module, name):
            self.load(submodule)
            return ModuleRef(submodule)
        unit = self.load(module)
        return unit.symbols.get(name) if unit else None

    def load(self, name: str) -> Unit | None:
        """The unit of a POST module; None for one that has no source of its own."""
        if name in self._runtime:
            return self.units.get(name) or self.add(name, name, parse_source(self._runtime[name], name))
        location = None if name in self._known else self._locate(name)
        files = entry_files(location) if location else []
        if not files:
            return None
        # `__post__.py` may itself import from its package's `__init__.py`.
        file = next((each for each in files if self.units.get(str(each.resolve())) not in self._loading), files[0])
        unit = self.units.get(str(file.resolve()))
        if unit in self._loading:
            assert unit
            cycle = " -> ".join(each.name for each in (*self._loading[self._loading.index(unit) :], unit))
            raise Refusal("PP500", f"the imports form a cycle: {cycle}")
        if len(self._loading) > limits.IMPORT_DEPTH:
            raise Refusal("PP901", f"the chain of imports is longer than {limits.IMPORT_DEPTH}")
        try:
            return unit or self.add(str(file.resolve()), name, read_source(file))
        except CompileError as error:
            self.unreadable.update(error.diagnostics)
            raise AlreadyReported from None

    def _locate(self, name: str) -> Path | None:
        if name not in self._locations:
            self._locations[name] = self._finder.locate(name)
        return self._locations[name]

    def _exists(self, name: str) -> bool:
        return name in self._known or name in self._runtime or (not self._runtime and bool(self._locate(name)))

    def _is_post(self, name: str) -> bool:
        """Whether `name` is a POST module. It is an error if only its package is one."""
        if self._exists(name):
            return True
        if "." in name and (top := name.partition(".")[0]) not in self._known and self._exists(top):
            raise Refusal("PP502", f"package `{top}` has no module `{name}`")
        return False

    def _package_binds(self, package: str, name: str) -> bool:
        """Whether the package hides its submodule `name`, as `from pkg.gamma import gamma` does."""
        location = self._locate(package)
        for file in entry_files(location)[:1] if location else ():
            unit = self.units.get(str(file.resolve()))
            if unit:
                return unit not in self._loading and name in unit.symbols
            try:
                statements = read_source(file).tree.body
            except CompileError:
                return True  # so that it is loaded, and its errors are shown
            own = [each for each in statements if not (isinstance(each, ast.ImportFrom) and each.module == package)]
            return any(name in _bound_names(statement) for statement in own)
        return False

    def _top_level(self, unit: Unit, node: ast.stmt) -> None:
        is_exempt = unit.is_manifest and not isinstance(node, _IMPORTS)
        try:
            if node in unit.rejected:
                raise AlreadyReported
            if is_exempt and (not isinstance(node, _DECLARATIVE) or check_structure([node])[0]):
                raise AlreadyReported
            self._statement(unit, node)
        except (Refusal, AlreadyReported) as error:
            if isinstance(error, Refusal) and not is_exempt:
                unit.report(error, node)
            for name in _bound_names(node):
                unit.symbols.setdefault(name, Foreign(f"{unit.name}.{name}") if is_exempt else Broken())

    def _statement(self, unit: Unit, node: ast.stmt) -> None:
        match node:
            case ast.Import():
                for alias in node.names:
                    self._import(unit, node, alias)
            case ast.ImportFrom(module=str(module)):
                self._import_from(unit, node, module)
            case ast.FunctionDef():
                definition = Definition(unit, node)
                unit.definitions.append(definition)
                _bind(unit, node.name, definition, node)
            case ast.Assign(targets=[ast.Name("__all__")]) | ast.AnnAssign(target=ast.Name("__all__")):
                unit.all_names = _strings(node.value or node)
            case ast.AugAssign(target=ast.Name("__all__"), op=ast.Add()):
                unit.all_names = [*(unit.all_names or ()), *_strings(node.value)]
            case (
                ast.Assign(targets=[ast.Name(name)], value=ast.Constant(str()))
                | ast.AnnAssign(target=ast.Name(name), value=ast.Constant(str()))
            ) if name.startswith("__"):
                _bind(unit, name, Foreign(name, is_standard=True), node)  # such as `__version__`
            case ast.Assign():
                for target in node.targets:
                    self._assign(unit, node, target, node.value)
            case ast.AnnAssign(target=ast.Name(name), value=ast.expr() as value):
                _bind(unit, name, self._define(self.scope(unit), name, node.annotation, value), node)
            case ast.ClassDef():
                raise unsupported(node)
            case _:
                raise unsupported(node, "this statement, at the top level of a module,")

    def _assign(self, unit: Unit, node: ast.stmt, target: ast.expr, value: ast.expr) -> None:
        if isinstance(target, ast.Tuple) and isinstance(value, ast.Tuple) and len(target.elts) == len(value.elts):
            for pair in zip(target.elts, value.elts, strict=True):
                self._assign(unit, node, *pair)
        elif isinstance(target, ast.Name):
            _bind(unit, target.id, self._define(self.scope(unit), target.id, None, value), node)
        else:
            raise unsupported(target, "this target, at the top level of a module,")

    def _import(self, unit: Unit, node: ast.stmt, alias: ast.alias) -> None:
        is_post = self._is_post(alias.name)
        if is_post:
            self.load(alias.name)
        bound = alias.name if alias.asname else alias.name.partition(".")[0]
        is_post = is_post or bound == "samebits"  # whatever else is imported from it, `samebits.compiler.gpu` stays
        _bind(unit, alias.asname or bound, ModuleRef(bound) if is_post else Foreign(bound), node)

    def _import_from(self, unit: Unit, node: ast.ImportFrom, module: str) -> None:
        is_post = self._is_post(module)
        for alias in node.names:
            for name in [alias.name] if alias.name != "*" else self._public_names(module) if is_post else []:
                symbol = self.member(module, name) if is_post else Foreign(f"{module}.{name}")
                if symbol is None and module in self._known and module != GPU_MODULE:
                    symbol = Foreign(f"{module}.{name}")
                if symbol is None and alias.name != "*":
                    unit.report(Refusal("PP502", f"module `{module}` has no `{name}`"), alias)
                    symbol = Broken()
                if symbol is not None:
                    _bind(unit, alias.asname or name, symbol, node)

    def _public_names(self, module: str) -> list[str]:
        unit = self.load(module)
        if unit and unit.all_names is not None:
            return unit.all_names
        names = unit.symbols if unit else self._known.get("postpyc.ufunc" if module == "postpyc" else module, ())
        return [name for name in names if not name.startswith("_")]


def _bind(unit: Unit, name: str, symbol: Symbol, node: ast.stmt) -> None:
    """Bind a module-level name. A definition may replace an import, but not another definition."""
    earlier = unit.bound_at.get(name)
    if earlier and not isinstance(earlier, _IMPORTS) and not unit.is_manifest:
        code = "PP501" if isinstance(symbol, Definition) else "PP109"
        raise Refusal(code, f"`{name}` is already defined on line {earlier.lineno}")
    unit.symbols[name] = symbol
    unit.bound_at[name] = node


def _is_ignored(node: ast.stmt) -> bool:
    match node:
        case ast.Expr(value=ast.Constant()) | ast.Pass() | ast.ImportFrom(module="__future__", level=0):
            return True
        case ast.If(test=ast.Compare(left=left, ops=[ast.Eq()], comparators=[right]), orelse=[]):
            return any(
                isinstance(a, ast.Name) and a.id == "__name__" and isinstance(b, ast.Constant) and b.value == "__main__"
                for a, b in ((left, right), (right, left))
            )
    return False


def _bound_names(node: ast.stmt) -> list[str]:
    if isinstance(node, (ast.FunctionDef, ast.AsyncFunctionDef, ast.ClassDef)):
        return [node.name]
    inner = list(ast.walk(node))
    imported = [each.asname or each.name.partition(".")[0] for each in inner if isinstance(each, ast.alias)]
    return imported + [each.id for each in inner if isinstance(each, ast.Name) and isinstance(each.ctx, ast.Store)]


def _strings(node: ast.AST) -> list[str]:
    elements = node.elts if isinstance(node, (ast.List, ast.Tuple)) else [None]
    strings = [each.value for each in elements if isinstance(each, ast.Constant) and isinstance(each.value, str)]
    if len(strings) != len(elements):
        raise Refusal("PP109", "`__all__` must be a list of string literals", node)
    return strings
