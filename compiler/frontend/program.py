"""Drives the front end over a whole program: loads its modules, lowers each function, and collects the exports."""

import ast
import hashlib
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

from ..errors import CompileError, Diagnostic, Location
from ..ir.dtypes import Dtype
from ..ir.exports import Export
from ..ir.nodes import Function, Module, reachable, reaching
from ..ir.operations import WORKGROUP
from ..limits import deep_recursion, paused_collection
from .constants import define_global, evaluate_constant, evaluate_integer
from .finder import PACKAGE_ENTRIES, Finder, entry_files, module_name
from .helpers import describe_workgroup, inline_collectives, inlining_problems
from .modules import Modules
from .names import Annotations, Scope
from .namespace import check_public_names, exported_definitions, make_export, note_stores, symbol_collisions
from .ranks import infer_ranks
from .refusal import AlreadyReported, Refusal, unsupported
from .signatures import Signature, match_arguments, read_signature
from .slices import index_nodes
from .source import parse_source, read_source
from .statements import lower_function
from .symbols import ArrayType, Constant, Definition, Symbol, Unit
from .workgroups import atomic_element

# Finds further errors, such as a backend's, to report with the front end's. Its module may hold half-lowered functions.
Check = Callable[[Module], Iterable[Diagnostic]]


def analyze(path: str | Path, debug: bool = False, check: Check = lambda _: ()) -> Module:
    """The SSA of a file or a package. Raises CompileError with the errors of all its statements and signatures."""
    file = Path(path)
    if file.is_dir():
        if not entry_files(file):
            message = f"the folder is not a package: it has no {' or '.join(PACKAGE_ENTRIES)}"
            raise CompileError([Diagnostic.at(Location(str(path)), "PP000", message)])
        file = entry_files(file)[0]
    with deep_recursion(), paused_collection():
        source = read_source(file)
        name, root = module_name(file.resolve())
        # Inside a package, `import kernels` means the top-level module of that name before it means a sibling.
        roots = [_as_given(folder) for folder in dict.fromkeys([root, file.resolve().parent])]
        program = _Program(debug, Finder(roots))
        return program.finish(program.modules.add(str(file.resolve()), name, source), check)


def analyze_text(text: str, debug: bool = False, name: str = "kernel.py") -> Module:
    with deep_recursion(), paused_collection():
        program = _Program(debug, Finder([]))
        return program.finish(program.modules.add(name, Path(name).stem, parse_source(text, name)))


def analyze_library(name: str, sources: Mapping[str, str]) -> Module:
    """A module of the runtime library, which may use intrinsics and tables."""
    with deep_recursion(), paused_collection():
        program = _Program(False, Finder([]), sources)
        unit = program.modules.load(name)
        if unit is None:
            raise ValueError(f"the runtime library has no module {name!r}")
        return program.finish(unit)


def _as_given(folder: Path) -> Path:
    """The folder's path, relative to the working folder where it can be, for shorter diagnostics."""
    return folder.relative_to(Path.cwd()) if folder.is_relative_to(Path.cwd()) else folder


class _Program:
    def __init__(self, debug: bool, finder: Finder, runtime: Mapping[str, str] | None = None) -> None:
        self.debug = debug
        self.modules = Modules(finder, self._define, runtime)
        self._functions: dict[str, Function] = {}
        self._signatures: dict[Definition, Signature] = {}
        self._own_ranks: dict[Definition, tuple[int, ...]] = {}
        self._names: dict[tuple[Definition, tuple[int, ...]], str] = {}
        self._pending: deque[tuple[Definition, tuple[int, ...]]] = deque()
        self._requested: set[Definition] = set()
        self._dtypes: dict[str, dict[Dtype, Location]] = {}
        self._first_uses: dict[Dtype, Location] = {}  # in the function being lowered
        self._prints: list[tuple[Unit, ast.AST]] = []

    def note_dtype(self, dtype: Dtype, unit: Unit, node: ast.AST) -> None:
        if dtype not in self._first_uses:
            self._first_uses[dtype] = unit.source.locate(node)

    def note_print(self, unit: Unit, node: ast.AST) -> None:
        self._prints.append((unit, node))

    def integer(self, scope: Scope, node: ast.expr) -> int:
        return evaluate_integer(self, scope, node)

    def signature(self, definition: Definition) -> Signature | None:
        signature = self._read_signature(definition)
        return signature if signature.is_sound else None

    def _read_signature(self, definition: Definition) -> Signature:
        if definition not in self._signatures:
            scope = self.modules.scope(definition.unit)

            def default(node: ast.expr, dtype: Dtype) -> Constant:
                name = f"{definition.unit.name}.{definition.name}.default{node.lineno}.{node.col_offset}"
                with self._own_dtypes():
                    constant, function = evaluate_constant(self, scope, node, dtype, name)
                    self._keep(function)
                return constant

            annotations = Annotations(scope, lambda node: self.integer(scope, node))
            self._signatures[definition] = read_signature(definition.node, annotations, default)
        return self._signatures[definition]

    def specialize(self, definition: Definition, ranks: tuple[int, ...]) -> str:
        key = (definition, ranks)
        if key not in self._names:
            suffix = f"[{','.join(str(rank) for rank in ranks if rank)}]" if any(ranks) else ""
            self._names[key] = f"{definition.unit.name}.{definition.name}{suffix}"
            self._pending.append(key)
            self._requested.add(definition)
        return self._names[key]

    def finish(self, entry: Unit, check: Check = lambda _: ()) -> Module:
        exports = self._exports(entry)
        self._lower_pending()
        # Only what the exports reach is compiled, but all the rest is checked too.
        checked: set[Unit] = set()
        while unchecked := [unit for unit in self.modules.units.values() if unit not in checked]:
            checked.update(unchecked)
            for definition in [each for unit in unchecked for each in reversed(unit.definitions)]:
                if definition not in self._requested:
                    self.specialize(definition, self._ranks_alone(definition))
                    self._lower_pending()
        units = list(self.modules.units.values())
        check_public_names(reversed(units))
        if (helpers := reaching(self._functions, WORKGROUP)) or self._prints:
            self._check_helpers(helpers)
            exports = [export for export in exports if export.workgroup or export.core not in helpers]
        defaults = [each.default_core for export in exports if not export.layout for each in export.parameters]
        roots = [*(export.core for export in exports), *filter(None, defaults)]
        functions = reachable(self._functions, roots)
        diagnostics = self.modules.unreadable.union(
            symbol_collisions(exports),
            check(Module(functions, tuple(exports), self._dtypes)),
            *(unit.diagnostics for unit in units),
        )
        if diagnostics:
            raise CompileError(sorted(diagnostics))
        if helpers:
            functions = reachable(self._inline_collectives(functions, exports), roots)
            exports = [
                replace(export, workgroup=describe_workgroup(functions, export.core)) if export.workgroup else export
                for export in exports
            ]
        functions.update({export.core: replace(functions[export.core], exported=True) for export in exports})
        text = repr([(unit.name, unit.is_manifest, unit.source.file, unit.source.text) for unit in units])
        digest = hashlib.sha256(text.encode()).hexdigest()
        return Module(functions, tuple(note_stores(exports, functions)), self._dtypes, digest)

    def _check_helpers(self, helpers: set[str]) -> None:
        """Report the misuses of `helpers`, the functions that reach an operation of workgroups."""
        has_kernel = any(signature.is_workgroup for signature in self._signatures.values())
        if not has_kernel and not reaching(self._functions, WORKGROUP.keys() - {"print"}):
            for unit, node in self._prints:
                unit.report(unsupported(node, "`print`, outside a `@gpu.kernel` and its helpers,"), node)
            return
        definitions = {name: definition for (definition, _), name in self._names.items()}
        for name, definition in definitions.items():
            if name in helpers and self._signatures[definition].layout:
                message = f"the ufunc `{definition.name}` reaches a `gpu` function or `print`; only a `@gpu.kernel` may"
                definition.unit.report(Refusal("PP302", message), definition.node)
        for name, code, message in inlining_problems(self._functions):
            definitions[name].unit.report(Refusal(code, message), definitions[name].node)

    def _inline_collectives(self, functions: dict[str, Function], exports: Sequence[Export]) -> dict[str, Function]:
        for core in (export.core for export in exports if export.workgroup):
            for name in reachable(functions, [core]):
                self._dtypes[core] = self._dtypes[name] | self._dtypes[core]
        return inline_collectives(functions)

    def _define(self, scope: Scope, name: str, annotation: ast.expr | None, value: ast.expr) -> Symbol:
        # A constant's dtypes count from where a kernel uses it, unless they are needed to compute it at run time.
        with self._own_dtypes():
            symbol, function = define_global(self, scope, name, annotation, value)
            self._keep(function)
        return symbol

    @contextmanager
    def _own_dtypes(self) -> Iterator[None]:
        """Start a new record of dtypes, for a function that may be lowered in the middle of another."""
        outer, self._first_uses = self._first_uses, {}
        try:
            yield
        finally:
            self._first_uses = outer

    def _keep(self, function: Function | None) -> None:
        if function:
            self._functions[function.name] = function
            self._dtypes[function.name] = self._first_uses

    def _exports(self, entry: Unit) -> list[Export]:
        exports = []
        for name, definition in exported_definitions(entry).items():
            if signature := self.signature(definition):
                ranks = self._ranks_alone(definition)
                exports.append(make_export(name, definition, signature, ranks, self.specialize(definition, ranks)))
        return exports

    def _lower_pending(self) -> None:
        while self._pending:
            definition, ranks = key = self._pending.popleft()
            signature = self._read_signature(definition)
            with self._own_dtypes():
                body = lower_function(self, self.modules.scope(definition.unit), definition.node, signature, ranks)
                self._keep(Function(self._names[key], body, signature.result.parts if signature.result else ()))

    def _ranks_alone(self, definition: Definition) -> tuple[int, ...]:
        """The ranks of the parameters when there is no caller to give them."""
        if definition in self._own_ranks:
            return self._own_ranks[definition]
        formals = self._read_signature(definition).formals
        arrays = {formal.name: formal.type.shape for formal in formals if isinstance(formal.type, ArrayType)}
        ranks = {name: len(shape) if shape else 1 for name, shape in arrays.items()}
        # A provisional answer, for a function that calls itself.
        self._own_ranks[definition] = tuple(ranks.get(formal.name, 0) for formal in formals)
        if unranked := [name for name, shape in arrays.items() if not shape]:
            scope = self.modules.scope(definition.unit)
            ranks |= infer_ranks(
                definition.node, unranked, lambda call: self._call_needs(scope, call), lambda at: self._axis(scope, at)
            )
            self._own_ranks[definition] = tuple(ranks.get(formal.name, 0) for formal in formals)
        return self._own_ranks[definition]

    def _call_needs(self, scope: Scope, call: ast.Call) -> Sequence[tuple[ast.expr, int]]:
        def needs() -> Iterator[tuple[ast.expr, int]]:
            callee = scope.lookup(call.func)
            if element := atomic_element(callee, call):
                yield element.value, len(index_nodes(element))
            if isinstance(callee, Definition) and (signature := self.signature(callee)):
                ranks = dict(zip([formal.name for formal in signature.formals], self._ranks_alone(callee), strict=True))
                for formal, argument in match_arguments(callee.name, signature.formals, call):
                    yield argument, ranks[formal.name]

        try:
            return list(needs())
        except (Refusal, AlreadyReported):  # lowering reports it
            return []

    def _axis(self, scope: Scope, node: ast.expr) -> int:
        try:
            return self.integer(scope, node)
        except (Refusal, AlreadyReported):  # lowering reports it
            return 0
