"""Copies the code with which a target compiles into a script that needs nothing of ours.

It starts from one method, and takes the members, functions, constants and imports that this reaches. It reads the
source of the target's classes, and runs none of it.
"""

from __future__ import annotations

import ast
import copy
import importlib.util
import inspect
import sys
from collections.abc import Collection, Iterator
from functools import cache
from types import ModuleType
from typing import Any

from ...oracles.ordinary.scopes import bound_in, rewritten, with_free_names

_OURS = __name__.partition(".")[0]
# What a target takes from this module of ours is copied, as what it takes from its base classes' modules is.
_COPIED = f"{__package__}.kit.building"
_STAND_INS = {"function_of": "def function_of(subject):\n    return subject.function"}
_EFFECTS = (ast.Expr, ast.Assign, ast.AugAssign, ast.For, ast.If, ast.With)
_PLAIN_DEPTH = 6
_RECORD = """\
class Record:
    def __init__(self, spelling, /, **fields):
        vars(self).update(fields, _spelling=spelling)

    def __str__(self):
        return self._spelling
"""


class NeedsSamebits(Exception):
    """The target's code cannot be copied. The message says why."""


def standalone(target: object, method: str) -> str:
    """Returns Python that binds `target` to an object with that method of the target."""
    return _Copier(target).script(method)


def standalone_kernel(kernel: Any, code: str) -> str:
    """Returns Python that binds `unit` to plain data with the attributes of a Kernel that `code` may read."""
    words = {node.attr for node in ast.walk(ast.parse(code)) if isinstance(node, ast.Attribute)}
    if "program" in words:
        raise NeedsSamebits("it reads the kernel's `program`")
    fields = {name: quoted(getattr(kernel, name)) for name in ("text", "source") if name in words}
    fields |= {name: _plain(getattr(kernel, name), words) for name in words & {"entry", "function", "in_c_order"}}
    listed = "".join(f"    {name}={value},\n" for name, value in sorted(fields.items()))
    return f'{_RECORD}\n\nunit = Record(\n    "kernel",\n{listed})\n'


def quoted(text: str) -> str:
    """A Python literal that keeps the lines of a text readable."""
    escaped = text.replace("\\", "\\\\").replace("'''", "\\'\\'\\'").replace("\r", "\\r")
    return f"'''\\\n{escaped}'''" if text.endswith("\n") else repr(text)


def _plain(value: Any, words: Collection[str], depth: int = _PLAIN_DEPTH) -> str:
    """Spells a record of ours with only the attributes among `words`."""
    if _literal(value):
        return repr(value)
    if isinstance(value, tuple):
        return f"({''.join(f'{_plain(item, words, depth)}, ' for item in value)})"
    names = [name for name in sorted(words) if depth and not name.startswith("_") and name not in ("file", "line")]
    found = {name: getattr(value, name) for name in names if hasattr(value, name)}
    fields = [f", {name}={_plain(item, words, depth - 1)}" for name, item in found.items() if not callable(item)]
    return f"Record({str(value) if '__str__' in vars(type(value)) else ''!r}{''.join(fields)})"


def _literal(value: Any) -> ast.expr | None:
    try:
        node = ast.parse(repr(value), mode="eval").body
        return node if ast.literal_eval(node) == value else None
    except (SyntaxError, ValueError):
        return None


class _Copier:
    def __init__(self, target: object) -> None:
        self._target = target
        self._classes = [each for each in type(target).__mro__ if each.__module__ not in ("builtins", "abc", "typing")]
        self._modules = [_COPIED, *dict.fromkeys(each.__module__ for each in reversed(self._classes))]
        self._members: dict[type, dict[str, ast.stmt]] = {each: {} for each in self._classes}
        # By the module's place in `_modules`, the line and the text.
        self._statements: dict[tuple[Any, ...], ast.stmt] = {}
        self._followed: set[tuple[str, str]] = set()

    def script(self, method: str) -> str:
        self._add_member(method, self._classes)
        statements = [self._statements[place] for place in sorted(self._statements)]
        statements = list({ast.unparse(node): node for node in statements}.values())
        stars = [node for node in statements if isinstance(node, ast.ImportFrom) and node.names[0].name == "*"]
        body = [node for node in statements if node not in stars]
        # A statement that names a class of the target must come after it.
        names = {each.__name__ for each in self._classes}
        late = [node for node in body if not isinstance(node, ast.FunctionDef) and _free_names(node) & names]
        # It is a function so that its names cannot clash with those of the rest of the script.
        function: Any = ast.parse(f"def make_target():\n    return {self._classes[0].__name__}()").body[0]
        function.body[:0] = [*(node for node in body if node not in late), *self._class_definitions(), *late]
        function = _WithNonlocals().visit(function)
        module = ast.fix_missing_locations(ast.Module([*stars, function], []))
        return f"{ast.unparse(module)}\n\n\ntarget = make_target()\n"

    def _class_definitions(self) -> Iterator[ast.stmt]:
        base = ""
        for each in reversed(self._classes):
            members = list(self._members[each].values())
            if members or each is self._classes[0] or (each.__module__, each.__name__) in self._followed:
                definition: Any = ast.parse(f"class {each.__name__}({base}): pass").body[0]
                definition.body = sorted(members, key=lambda node: getattr(node, "lineno", 0)) or definition.body
                base = each.__name__
                yield definition

    def _add_member(self, name: str, classes: list[type]) -> None:
        """Copies the first definition of a member among `classes`. Data is copied as its value, if that is plain."""
        owner = next((each for each in classes if name in vars(each)), None)
        is_field = name in getattr(self._target, "__dict__", ())
        if name in self._members[owner or self._classes[0]] or not (owner or is_field):
            return
        if is_field or not hasattr(type(vars(owner)[name]), "__get__"):
            if value := _literal(getattr(self._target, name)):
                self._members[owner or self._classes[0]][name] = ast.Assign([ast.Name(name)], value, lineno=0)
                return
            if is_field:
                raise NeedsSamebits(f"its field `{name}` is not plain data")
        assert owner is not None
        module = sys.modules[owner.__module__]
        definitions = [node for node in _body(module) if isinstance(node, ast.ClassDef) and node.name == owner.__name__]
        found = [node for definition in definitions for node in definition.body if name in _binds(node)]
        if not found:
            raise NeedsSamebits(f"the source of `{owner.__name__}.{name}` is not at the top of its module")
        node = self._members[owner][name] = _without_annotations(found[-1])
        if not isinstance(node, ast.FunctionDef):
            for sibling in _free_names(node) & vars(owner).keys():
                self._add_member(sibling, [owner])
        self._follow(node, module, self._classes[self._classes.index(owner) + 1 :])

    def _follow(self, node: ast.stmt, module: ModuleType, inherited: list[type]) -> None:
        """Copies what a statement uses. `inherited` are the classes that `super()` stands for in it."""
        receivers = {"self", "cls", "type(self)", "target", *(each.__name__ for each in self._classes)}
        for part in ast.walk(node):
            if isinstance(part, ast.Attribute) and (receiver := ast.unparse(part.value)) in {*receivers, "super()"}:
                self._add_member(part.attr, inherited if receiver == "super()" else self._classes)
            elif isinstance(part, ast.ImportFrom | ast.Import):
                if isinstance(part, ast.ImportFrom):
                    part.module, part.level = _absolute(part, module), 0
                names = [part.module or ""] if isinstance(part, ast.ImportFrom) else [each.name for each in part.names]
                if ours := next(filter(_is_ours, names), None):
                    raise NeedsSamebits(f"it imports {ours}")
        self._unqualify(node, module)
        for name in sorted(_free_names(node)):
            self._add_name(name, module)

    def _unqualify(self, node: ast.stmt, module: ModuleType) -> None:
        """Rewrites `kit.imported`, where `kit` is a module of ours, as the name of a copy of that function."""
        owners = {name: vars(module).get(name) for name in _free_names(node)}
        owners = {name: each for name, each in owners.items() if inspect.ismodule(each) and _is_ours(each.__name__)}

        def bare(part: ast.AST) -> ast.Name | None:
            match part:
                case ast.Attribute(ast.Name(owner), name) if owner in owners and hasattr(owners[owner], name):
                    self._add_definition(name, owners[owner])
                    self._followed.add((module.__name__, name))
                    return ast.Name(name, ast.Load())

        if owners:
            vars(node).update(vars(rewritten(node, bare)))

    def _add_name(self, name: str, module: ModuleType) -> None:
        """Copies the statements that bind or change a global."""
        if name == "__file__":
            raise NeedsSamebits("it looks for files beside its own")
        if (module.__name__, name) in self._followed or name not in vars(module):
            return
        self._followed.add((module.__name__, name))
        value = vars(module)[name]
        if any(value is each for each in self._classes):
            self._followed.add((value.__module__, value.__name__))
            return
        statements = [node for node in _body(module) if name in _binds(node) or _changes(node, name)]
        for node in statements or filter(_is_star_import, _body(module)):
            source = _absolute(node, module) if isinstance(node, ast.ImportFrom) else ""
            if not isinstance(node, ast.ImportFrom) or not (_is_ours(source) or source in self._modules):
                self._add_statement(_only(name, node), module)
                continue
            original = next((alias.name for alias in node.names if alias.asname == name), name)
            self._add_definition(original, sys.modules[source])
            if original != name:
                self._add_statement(ast.copy_location(ast.parse(f"{name} = {original}").body[0], node), module)

    def _add_definition(self, name: str, source: ModuleType) -> None:
        """Copies what is imported from us, or from the module of one of the target's classes."""
        home = source.__name__ if source.__name__ in self._modules else getattr(getattr(source, name), "__module__", "")
        if name in _STAND_INS and _is_ours(source.__name__):
            self._statements[0, 0, name] = ast.parse(_STAND_INS[name]).body[0]
        elif home in self._modules:
            self._add_name(name, sys.modules[home])
        else:
            raise NeedsSamebits(f"it uses `{name}` of {source.__name__}")

    def _add_statement(self, node: ast.stmt, module: ModuleType) -> None:
        node = _without_annotations(node)
        is_import = isinstance(node, ast.Import | ast.ImportFrom)
        place = (-1, 0) if is_import and _is_stdlib(node) else (self._modules.index(module.__name__), node.lineno)
        if (key := (*place, ast.unparse(node))) not in self._statements:
            self._statements[key] = node
            self._follow(node, module, [])
            # The environment may have to be set before the compiler is imported.
            for setting in _body(module):
                if isinstance(setting, _EFFECTS) and "os.environ" in ast.unparse(setting) and not _binds(setting):
                    self._add_statement(setting, module)


class _WithNonlocals(ast.NodeTransformer):
    def visit_Global(self, node: ast.Global) -> ast.Nonlocal:
        return ast.Nonlocal(node.names)


@cache
def _body(module: ModuleType) -> list[ast.stmt]:
    try:
        body = ast.parse(inspect.getsource(module)).body
    except (OSError, TypeError):
        raise NeedsSamebits(f"the source of {module.__name__} is not there") from None
    return [node for node in body if not (isinstance(node, ast.If) and "__main__" in ast.unparse(node.test))]


def _binds(node: ast.stmt) -> set[str]:
    return bound_in(ast.Module([node], []))


def _changes(node: ast.stmt, name: str) -> bool:
    """Whether a statement may change what a name holds, as `TABLE[key] = value` does. `sys.path` names paths."""
    if not isinstance(node, _EFFECTS) or name == "sys":
        return False
    parts = [part for part in ast.walk(node) if isinstance(part, ast.Subscript | ast.Attribute)]
    changed = [part for part in parts if isinstance(part.ctx, ast.Store)]
    alone = [part.value for part in ast.walk(node) if isinstance(part, ast.Expr)]
    changed += [call.func for call in alone if isinstance(call, ast.Call)]
    return any(ast.unparse(part).replace("[", ".").partition(".")[0] == name for part in changed)


def _free_names(node: ast.stmt) -> set[str]:
    names = set()
    with_free_names(ast.Module([node], []), lambda free: names.add(free.id) if isinstance(free, ast.Name) else None)
    return names


def _only(name: str, node: ast.stmt) -> ast.stmt:
    """Returns a statement, or of an import only the part that binds the name."""
    if isinstance(node, ast.Import | ast.ImportFrom) and not _is_star_import(node):
        node = copy.copy(node)
        node.names = [alias for alias in node.names if (alias.asname or alias.name.partition(".")[0]) == name]
    return node


def _without_annotations(node: ast.stmt) -> ast.stmt:
    """Returns a copy with no docstrings, whose annotations need no names. A nested function keeps its own."""
    node = copy.deepcopy(node)
    for part in node.body if isinstance(node, ast.ClassDef) else [node]:
        if isinstance(part, ast.FunctionDef):
            part.returns = None
            for argument in ast.walk(part.args):
                if isinstance(argument, ast.arg):
                    argument.annotation = None
    for part in ast.walk(node):
        if isinstance(part, ast.AnnAssign):
            part.annotation = ast.Constant(ast.unparse(part.annotation))
        elif isinstance(part, ast.FunctionDef | ast.ClassDef) and ast.get_docstring(part):
            part.body = part.body[1:] or [ast.Pass()]
    return node


def _absolute(node: ast.ImportFrom, module: ModuleType) -> str:
    return importlib.util.resolve_name("." * node.level + (node.module or ""), module.__package__)


def _is_ours(module: str) -> bool:
    return module.partition(".")[0] == _OURS


def _is_star_import(node: ast.stmt) -> bool:
    return isinstance(node, ast.ImportFrom) and node.names[0].name == "*"


def _is_stdlib(node: ast.Import | ast.ImportFrom) -> bool:
    module = node.names[0].name if isinstance(node, ast.Import) else node.module or ""
    return module.partition(".")[0] in sys.stdlib_module_names
