"""What the names at the top level of each module stand for."""

from __future__ import annotations

import ast
from dataclasses import dataclass, field
from typing import NamedTuple

from ..dtypes import BUILTIN_NAMES, COMPLEX128, DTYPES, FLOAT64, INT64, SHORT_NAMES, ArrayType, Type
from ..errors import KernelError, located
from ..gpunames import ATOMICS, GPU_FUNCTIONS, GPU_MODULE
from ..mathnames import CONSTANTS, FUNCTIONS
from .sources import Finder, Source
from .subset import refusal

MAX_IMPORT_CHAIN = 100


class Member(NamedTuple):
    """`module.name`, for a module that is built into the reader or unknown to it. With no name, any module itself."""

    module: str
    name: str = ""

    def __str__(self) -> str:
        return ".".join(filter(None, self))


@dataclass(eq=False)
class Definition:
    """A function, or an assignment at the top level."""

    module: Module
    name: str
    node: ast.FunctionDef | ast.Assign | ast.AnnAssign


@dataclass(eq=False)
class Module:
    source: Source
    bindings: dict[str, Member | Definition] = field(default_factory=dict)
    listed: list[str] | None = None  # Its `__all__`.

    def public_names(self) -> list[str]:
        public = [name for name in self.bindings if not name.startswith("_")]
        return public if self.listed is None else [name for name in public if name in self.listed]


@dataclass(frozen=True)
class Qualifier:
    """`Shape[…]` or `Strides[…]`. `Shape[...]` has no sizes."""

    name: str
    sizes: tuple[int | None, ...] | None


Entity = Member | Definition | Type | Qualifier

_DTYPES = {dtype.spelling: dtype for dtype in DTYPES} | {name: dtype for dtype, name in SHORT_NAMES.items()}
_DTYPES |= {"Int": INT64, "Float": FLOAT64, "Complex": COMPLEX128}
_TYPES: dict[Member, Type] = {Member("postyp", name): dtype for name, dtype in _DTYPES.items()}
_TYPES |= {Member("postyp", f"{name}Array"): ArrayType(dtype) for name, dtype in _DTYPES.items() if name[0].isupper()}
_TYPES |= {Member("builtins", name): dtype for dtype, name in BUILTIN_NAMES.items()}
_KNOWN_MODULES = {
    "postyp": [member.name for member in _TYPES if member.module == "postyp"]
    + ["Array", "Shape", "AnyShape", "Strides", "COrder", "FOrder"],
    **{module: ["vectorize", "guvectorize"] for module in ("postpyc", "postpyc.ufunc")},
    **{module: [*FUNCTIONS[module], *CONSTANTS[module]] for module in FUNCTIONS},
    GPU_MODULE: ["kernel", "shared", *GPU_FUNCTIONS, *(f"atomic_{op}" for op in ATOMICS)],
    "samebits.compiler": ["gpu"],
    "samebits": [],
    "builtins": [],
    "__future__": [],
}


class Modules:
    """Loads a module with all that it imports. Names are resolved later, when they are used."""

    def __init__(self, finder: Finder, is_library: bool = False) -> None:
        self.is_library = is_library
        self.finder = finder
        self.loaded: dict[Source, Module] = {}
        self._found: dict[str, Source | None] = {}
        self._loading: list[Source] = []

    def load(self, source: Source) -> Module:
        if source in self._loading:
            raise KernelError("PP500", f"{source.file} and {self._loading[-1].file} import each other")
        if len(self._loading) > MAX_IMPORT_CHAIN:
            raise KernelError("PP901", f"a chain of more than {MAX_IMPORT_CHAIN} imports")
        if source not in self.loaded:
            module = self.loaded[source] = Module(source)
            self._loading.append(source)
            for statement in source.syntax.body:
                with located(source.file, statement.lineno):
                    self._read(module, statement)
            self._loading.pop()
        return self.loaded[source]

    def lookup(self, module: Module, name: str) -> Entity:
        """What a top-level name stands for. Follows imports, but not the aliases that assignments make."""
        bound = module.bindings.get(name, Member("builtins", name))
        return self._follow(bound, frozenset()) if isinstance(bound, Member) else bound

    def attribute(self, owner: Member, name: str) -> Entity:
        return self._follow(Member(str(owner), name), frozenset())

    def _follow(self, member: Member, seen: frozenset[Member]) -> Entity:
        if not member.name:
            return member
        source = self._find(member.module)
        bound = self.load(source).bindings.get(member.name) if source and member not in seen else None
        if isinstance(bound, Definition):
            if isinstance(bound.node, ast.FunctionDef) and member.name.startswith("_"):
                raise KernelError("PP503", f"{member} is private to its module")
            return bound
        if bound is not None:
            return self._follow(bound, seen | {member})
        return Member(str(member)) if self._is_module(str(member)) else _TYPES.get(member, member)

    def _is_module(self, name: str) -> bool:
        return name in _KNOWN_MODULES or self._find(name) is not None

    def _find(self, name: str) -> Source | None:
        if name not in self._found:
            self._found[name] = None if name.partition(".")[0] in _KNOWN_MODULES else self.finder.find(name)
        return self._found[name]

    def _import(self, name: str) -> Module | None:
        source = self._find(name)
        return source and self.load(source)

    def _read(self, module: Module, statement: ast.stmt) -> None:
        manifest = module.source.is_manifest
        match statement:
            case ast.Import(aliases):
                for alias in aliases:
                    self._import(alias.name)
                    top = alias.name.partition(".")[0]
                    _bind(module, alias.asname or top, Member(alias.name if alias.asname else top))
            case ast.ImportFrom(origin, aliases, level):
                if origin and not level:
                    self._import_from(module, origin, aliases)
                # The manifest of a package that is only passed through need not be POST Python.
                elif not manifest or module.source is next(iter(self.loaded)):
                    raise KernelError("PP008", "an import must be absolute")
            case ast.Assign([ast.Name("__all__")], value) | ast.AnnAssign(ast.Name("__all__"), _, value):
                module.listed = _strings(value, manifest)
            case ast.AugAssign(ast.Name("__all__"), ast.Add(), value):
                if (more := _strings(value, manifest)) is not None:
                    module.listed = [*(module.listed or ()), *more]
            case ast.Assign(targets, value) if pairs := _unpacked([(target, value) for target in targets]):
                for target, part in pairs:
                    single = ast.copy_location(ast.Assign([target], part), statement)
                    _bind(module, target.id, Definition(module, target.id, single))
            case ast.AnnAssign(ast.Name(name), _, value) if value:
                _bind(module, name, Definition(module, name, statement))
            case ast.FunctionDef(name) if not manifest:
                _bind(module, name, Definition(module, name, statement))
            case ast.Expr(ast.Constant()) | ast.Pass():
                pass
            case ast.If(test, _, []) if ast.unparse(test) in ("__name__ == '__main__'", "'__main__' == __name__"):
                pass
            case _ if not manifest:
                raise refusal(statement)

    def _import_from(self, module: Module, origin: str, aliases: list[ast.alias]) -> None:
        if self._find(origin) is module.source and not module.source.is_manifest and self._find(f"{origin}.__init__"):
            # In `__post__.py`, the package's own name stands for its manifest, or for the folder of its modules.
            for alias in [alias for alias in aliases if not self._find(f"{origin}.{alias.name}")]:
                self._import_from(module, f"{origin}.__init__", [alias])
            aliases = [alias for alias in aliases if self._find(f"{origin}.{alias.name}")]
        for alias in aliases:
            if alias.name != "*":
                if not self._import(f"{origin}.{alias.name}"):
                    self._import(origin)
                _bind(module, alias.asname or alias.name, Member(origin, alias.name))
                continue
            other = self._import(origin)
            for name in (other.listed or other.public_names()) if other else _KNOWN_MODULES.get(origin, ()):
                _bind(module, name, Member(origin, name))


def _unpacked(pairs: list[tuple[ast.expr, ast.expr]]) -> list[tuple[ast.Name, ast.expr]]:
    """Each name among the targets with its own value; nothing if a target is not shaped like its value."""
    named = []
    for pair in pairs:
        match pair:
            case ast.Name() as name, value:
                named.append((name, value))
            case ast.Tuple(targets), ast.Tuple(values) if len(targets) == len(values) and (
                inner := _unpacked(list(zip(targets, values, strict=True)))
            ):
                named += inner
            case _:
                return []
    return named


def _bind(module: Module, name: str, bound: Member | Definition) -> None:
    old = module.bindings.get(name)
    if isinstance(old, Definition) and not module.source.is_manifest:
        raise KernelError("PP501", f"{name} is bound twice")
    module.bindings[name] = bound


def _strings(value: ast.expr | None, lenient: bool) -> list[str] | None:
    if isinstance(value, ast.List | ast.Tuple):
        names = [item.value for item in value.elts if isinstance(item, ast.Constant) and isinstance(item.value, str)]
        if len(names) == len(value.elts):
            return names
    if lenient:
        return None
    raise KernelError("PP109", "__all__ must be a list of string literals")
