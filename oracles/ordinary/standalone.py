"""Writes a live function as a module of its own, in which it is called `kernel`.

Names are resolved as the running program has them, so closures, aliases and constants that were computed all work.
It runs in workers and in watched processes, so it imports nothing heavy.
"""

from __future__ import annotations

import ast
import builtins
import functools
import inspect
import linecache
import re
import sys
import sysconfig
import warnings
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from types import FunctionType, ModuleType
from typing import Any

from .decorators import decorator_source, jitted, overloads, type_source
from .exports import exported_parameters
from .frozen import Frozen
from .literals import Unwritable, Writer, unused_name
from .scopes import identifiers, rewritten, with_free_names
from .subjects import Source, is_script

KERNEL = "kernel"
_LARGEST_CONSTANTS = 8 << 20
_LIBRARIES = {"numpy", "numba", *sys.stdlib_module_names}
_INSTALLED = tuple({sysconfig.get_path(name) for name in ("stdlib", "purelib", "platlib")})
_MODULE_NAMES = {"np": "numpy", "numba": "numba", "base64": "base64", "zlib": "zlib", "collections": "collections"}


@dataclass(frozen=True, slots=True, order=True)
class Place:
    """A line of a user's file."""

    path: str
    line: int

    def __str__(self) -> str:
        return f"{self.path}:{self.line}"


@dataclass(frozen=True, slots=True)
class Standalone:
    """A module's text. `places` says where each line that starts a statement of a function came from.

    `imported` has each "module.name" that could not be written out, and is imported from beyond NumPy, Numba and the
    standard library. Then the text needs `roots` on `sys.path`.
    """

    text: str
    places: Mapping[int, Place]
    imported: tuple[str, ...] = ()
    roots: tuple[str, ...] = ()


def standalone(function: Any, frozen: Frozen | None = None) -> Standalone:
    """Returns a function, plain or decorated by Numba, with all that it needs. Raises Unwritable.

    Names have the values that they have now, unless they are in `frozen`.
    """
    python = _python(function)
    if python is None:
        raise Unwritable(f"a {type(function).__qualname__} has no source")
    module = _Module(python, frozen or {})
    module.define(function, KERNEL, is_compiled=False)
    body = module.statements
    used = identifiers(ast.Module(body, []))
    imports = module.imports | {_import(real, name) for name, real in _MODULE_NAMES.items() if name in used}
    tree = ast.Module([*ast.parse("\n".join(sorted(imports, key=lambda line: (line[0] == "f", line)))).body, *body], [])
    text, places = module_text(tree, tuple(_exports(python)))
    return Standalone(text, places, tuple(sorted(module.imported)), tuple(sorted(module.roots)))


def module_text(tree: ast.Module, exports: tuple[str, ...] = ()) -> tuple[str, dict[int, Place]]:
    """Prints a module, with `exports` as comments. Returns also the `place` of each statement that has one, by line."""
    text, was_function = "", False
    for node in tree.body:
        is_function = isinstance(node, ast.FunctionDef)
        text += "\n\n" * bool(text and (is_function or was_function))
        text += "".join(f"{line}\n" for line in exports if getattr(node, "name", "") == KERNEL)
        text += ast.unparse(ast.fix_missing_locations(node)).lstrip("\n") + "\n"
        was_function = is_function
    pairs = zip(_statements(tree), _statements(ast.parse(text)), strict=True)
    return text, {new.lineno: place for old, new in pairs if (place := getattr(old, "place", None))}


def _statements(node: ast.AST) -> Iterator[ast.stmt]:
    for child in ast.iter_child_nodes(node):
        if isinstance(child, ast.stmt):
            yield child
        if not isinstance(child, ast.expr):
            yield from _statements(child)


class _Module:
    """The module as it grows. Each statement comes after those that it needs in order to run."""

    def __init__(self, entry: FunctionType, frozen: Frozen) -> None:
        self._frozen, self._overloads = frozen, overloads()
        self.statements: list[ast.stmt] = []
        self.imports: set[str] = set()
        self.imported: set[str] = set()
        self.roots: set[str] = set()
        self._package = _package(entry.__module__)
        self._writer = Writer(_LARGEST_CONSTANTS)
        self._taken = {KERNEL, "inputs", *_MODULE_NAMES, *vars(builtins)}
        # Each value is kept, so that no other gets its id.
        self._names: dict[tuple[int, str], tuple[str, Any]] = {}

    def define(self, function: Any, name: str, is_compiled: bool) -> None:
        """Adds a function. It `is_compiled` if a jitted one calls it."""
        parts, python = jitted(function), _python(function)
        assert python is not None
        node = _definition(python)
        self._names[id(function), ""] = name, function
        written, local = node.decorator_list, identifiers(node)
        is_compiled = is_compiled or parts is not None
        node.name, node.decorator_list, node.args.defaults = name, [], []
        node.args.kw_defaults = [None] * len(node.args.kwonlyargs)
        node = with_free_names(node, lambda free: self._resolved(free, python, local, is_compiled))

        def default(value: Any) -> ast.expr:
            return _parsed(self._expression(value, is_compiled))

        keywords = python.__kwdefaults__ or {}
        node.args.defaults = [default(value) for value in python.__defaults__ or ()]
        node.args.kw_defaults = [default(keywords[a.arg]) if a.arg in keywords else None for a in node.args.kwonlyargs]
        if parts:
            node.decorator_list = [_parsed(decorator_source(parts, written, lambda v: self._expression(v, True)))]
        elif is_compiled and not any(python is each for each, *_ in self._overloads):
            self.imports.add("import numba.extending")
            node.decorator_list = [_parsed("numba.extending.register_jitable")]
        # A signature has it compiled where it is defined, so the overloads come first.
        self._add_overloads(node)
        self.statements.append(node)

    def _add_overloads(self, user: ast.FunctionDef) -> None:
        """Adds the user's `@overload`s of what a function names, and of the library functions that it may call."""
        named = identifiers(user) - {user.name}
        attributes = {node.attr for node in ast.walk(user) if isinstance(node, ast.Attribute)}
        for function, chooser, options in self._overloads:
            own = self._names.get((id(function), ""), ("",))[0]
            is_used = own in named or getattr(function, "__name__", None) in attributes
            if not is_used or (id(chooser), "") in self._names:
                continue
            if is_script(chooser.__module__):
                target, name = self._expression(function, True), unused_name(chooser.__name__, self._taken)
                self._taken.add(name)
                self.define(chooser, name, is_compiled=True)
                listed = "".join(f", {key}={self._literal(value, False)}" for key, value in options.items())
                vars(self.statements[-1])["decorator_list"] = [_parsed(f"numba.extending.overload({target}{listed})")]
            elif self._is_own(chooser.__module__):
                self._import(chooser.__module__, "", unused_name("overloads", self._taken))

    def _resolved(self, node: ast.expr, user: FunctionType, local: set[str], is_compiled: bool) -> ast.expr | None:
        """Returns what stands for a global or a closure's variable, or for an attribute of the user's own module."""
        root, *attributes = ast.unparse(node).split(".")
        cells = dict(zip(user.__code__.co_freevars, user.__closure__ or (), strict=True))
        frozen = self._frozen.get(user, {})
        try:
            value = (
                frozen[root]
                if root in frozen
                else cells[root].cell_contents
                if root in cells
                else user.__globals__[root]
            )
        except (KeyError, ValueError):
            return None
        name, home = root, None if root in cells else user.__module__
        for attribute in attributes:
            if not (isinstance(value, ModuleType) and self._is_own(value.__name__) and hasattr(value, attribute)):
                return None
            name, home, value = attribute, value.__name__, getattr(value, attribute)
        value = frozen.get(ast.unparse(node), value)
        if not isinstance(getattr(node, "ctx", None), ast.Load):
            raise Unwritable(f"{user.__name__} assigns to {ast.unparse(node)}, which is not its own variable")
        bound = self._bound(value, name, home, local - {root}, is_compiled)
        return ast.Name(bound, ast.Load())

    def _bound(self, value: Any, wanted: str, home: str | None, local: set[str], is_compiled: bool) -> str:
        """Returns a global name for a value, which is none of `local`. The module `home` has it as `wanted`."""
        if isinstance(value, ModuleType) and _MODULE_NAMES.get(wanted) == value.__name__ and wanted not in local:
            return wanted
        value = getattr(value, "_empty", value) if is_script(home) and inspect.isfunction(value) else value
        key = id(value), "" if callable(value) else wanted
        known = self._names.get(key, ("",))[0]
        if known and known not in local:
            return known
        name = unused_name(wanted, self._taken | local)
        self._taken.add(name)
        if not known and self._is_written_out(value, is_compiled):
            self.define(value, name, is_compiled)
            return name
        self._names[key] = name, value
        if library := _library_name(value, wanted):
            self._import(*library, name)
            return name
        try:
            self.statements += ast.parse(f"{name} = {known or self._literal(value, is_compiled)}").body
        except Unwritable as error:
            own = getattr(value, "__module__", None), getattr(value, "__name__", "")
            module, attribute = own if _has(*own, value) else (home, wanted)
            if module is None or is_script(module):
                raise Unwritable(f"{wanted} can be neither written out nor imported: {error}") from None
            self._import(module, attribute, name)
        return name

    def _expression(self, value: Any, is_compiled: bool) -> str:
        if isinstance(value, ModuleType) or (callable(value) and not _is_numba_type(value)):
            name = getattr(value, "__name__", "")
            return self._bound(value, name if name.isidentifier() else "function", None, set(), is_compiled)
        return self._literal(value, is_compiled)

    def _literal(self, value: Any, is_compiled: bool) -> str:
        def listed(items: Any) -> str:
            return "".join(f"{self._expression(item, is_compiled)}, " for item in items)

        if _is_numba_type(value):
            return re.sub(r"(?<![\w'])(?!True|False|None)([A-Za-z_]\w*)\b(?!=)", r"numba.types.\1", type_source(value))
        if isinstance(value, type) and value.__bases__ == (tuple,) and hasattr(value, "_fields"):
            defaults = f", defaults=({listed(value._field_defaults.values())})" if value._field_defaults else ""  # pyright: ignore[reportAttributeAccessIssue]
            return f"collections.namedtuple({value.__name__!r}, {value._fields!r}{defaults})"  # pyright: ignore[reportAttributeAccessIssue]
        if isinstance(value, tuple):
            maker = "" if type(value) is tuple else self._expression(type(value), is_compiled)
            return f"{maker}({listed(value)})"
        if type(value) is dict:
            items = (f"{self._literal(k, False)}: {self._expression(v, is_compiled)}" for k, v in value.items())
            return f"{{{', '.join(items)}}}"
        return self._writer.expression(value)

    def _is_written_out(self, value: Any, is_compiled: bool) -> bool:
        python = _python(value)
        if python is None or _package(python.__module__) in _LIBRARIES - {self._package}:
            return False
        try:
            written = [ast.unparse(each) for each in _definition(python).decorator_list]
        except Unwritable:
            return False
        # Compiled code can call a plain function only through an overload, which lives in the user's module.
        is_jitable = any(each.endswith("register_jitable") for each in written)
        is_overloaded = is_compiled and not is_jitable and not is_script(python.__module__)
        return value is not python or (
            self._is_own(python.__module__) and not is_overloaded and not hasattr(value, "_empty")
        )

    def _is_own(self, module: str) -> bool:
        path = getattr(sys.modules.get(module), "__file__", None) or ""
        is_loose = path.endswith(".py") and not path.startswith(_INSTALLED) and _package(module) not in _LIBRARIES
        return _package(module) == self._package or is_loose

    def _import(self, module: str, attribute: str, name: str) -> None:
        self.imports.add(
            f"from {module} import {attribute}{f' as {name}' * (name != attribute)}"
            if attribute
            else _import(module, name)
        )
        if _package(module) not in _LIBRARIES:
            self.imported.add(f"{module}.{attribute}".rstrip("."))
            path = getattr(sys.modules.get(_package(module)), "__file__", None)
            if path and not path.startswith(_INSTALLED):
                self.roots.add(str(Path(path).parents[Path(path).name == "__init__.py"]))


def _import(module: str, name: str) -> str:
    return f"import {module}" if name == module else f"import {module} as {name}"


def _package(module: str | None) -> str:
    return (module or "").partition(".")[0]


def _parsed(text: str) -> ast.expr:
    return ast.parse(text, mode="eval").body


def _python(value: Any) -> FunctionType | None:
    python = parts.python if (parts := jitted(value)) else value
    return python if inspect.isfunction(python) else None


def _is_numba_type(value: Any) -> bool:
    return type(value).__module__.startswith("numba.core.types")


def _has(module: str | None, name: str, value: Any) -> bool:
    return (
        not is_script(module) and isinstance(name, str) and getattr(sys.modules.get(module or ""), name, None) is value
    )


def _library_name(value: Any, wanted: str) -> tuple[str, str] | None:
    """Returns the module and the attribute, if any, by which a module or a library's object is imported."""
    if isinstance(value, ModuleType):
        return value.__name__, ""
    if callable(value):
        own = getattr(value, "__module__", None) or ""
        modules = ("numpy", "math", "cmath", "numba", "numba.typed", "numba.types", "numpy.random", "random", own)
        for name in (getattr(value, "__name__", wanted), wanted):
            for module in modules:
                if _package(module) in _LIBRARIES and _has(module, name, value):
                    return module, name
    return None


@functools.lru_cache(maxsize=16)
def _functions_in(source: str) -> list[ast.FunctionDef | ast.Lambda]:
    # Parsing can warn. `catch_warnings` would make a watched program repeat the warnings that it has shown.
    quiet = ("ignore", None, Warning, re.compile("<unknown>"), 0)
    filters: Any = warnings.filters
    filters.insert(0, quiet)
    try:
        return [node for node in ast.walk(ast.parse(source)) if isinstance(node, ast.FunctionDef | ast.Lambda)]
    except SyntaxError:
        return []
    finally:
        filters.remove(quiet)


def _source(function: FunctionType) -> str:
    if function.__code__.co_filename == "<string>" and function.__module__ == "__main__" and "-c" in sys.orig_argv:
        return sys.orig_argv[sys.orig_argv.index("-c") + 1]
    return "".join(linecache.getlines(function.__code__.co_filename, function.__globals__))


def _definition(function: FunctionType) -> ast.FunctionDef:
    """Returns a copy of a function's tree with no docstring or annotation, and with a `place` on each statement."""
    code = function.__code__
    found = [
        node
        for node in _functions_in(_source(function))
        if getattr(node, "name", "<lambda>") == code.co_name
        and min(each.lineno for each in [node, *getattr(node, "decorator_list", ())]) == code.co_firstlineno
    ]
    if len(found) != 1:
        raise Unwritable(f"the source of {function.__qualname__} cannot be found")
    (node,) = found
    if isinstance(node, ast.Lambda):
        body: list[ast.stmt] = [ast.copy_location(ast.Return(node.body), node)]
        node = ast.copy_location(ast.FunctionDef("function", node.args, body, [], None), node)

    def bare(child: ast.AST) -> Any:
        match child:
            case ast.arg(name):
                return ast.arg(name)
            case ast.AnnAssign(target, _, value):
                return ast.copy_location(ast.Assign([target], rewritten(value, bare)) if value else ast.Pass(), child)
        return None

    node = rewritten(node, bare)
    node.returns = None
    if ast.get_docstring(node) is not None and len(node.body) > 1:
        del node.body[0]
    places = function.__globals__.get("__places__", {})
    for statement in [node, *_statements(node)]:
        vars(statement)["place"] = Place(*places.get(statement.lineno, (code.co_filename, statement.lineno)))
    return node


def _exports(function: FunctionType) -> Iterator[str]:
    """Yields Pythran's export comments for a function, one signature each."""
    path = Path(function.__code__.co_filename)
    source = Source("", path) if path.is_file() else Source.of_text(_source(function))
    for parameters in exported_parameters(source, function.__name__):
        yield f"# pythran export {KERNEL}({parameters})"
