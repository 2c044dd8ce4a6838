"""Mutants that are small edits to the compiler's source, made in a worker's memory and never on disk."""

from __future__ import annotations

import ast
import inspect
import tomllib
from collections.abc import Iterator
from dataclasses import dataclass
from importlib import import_module
from operator import attrgetter
from pathlib import Path
from types import CodeType, ModuleType

from ...compiler import driver, runtime

FORMAT = 1
_FOLDER = Path(__file__).parent / "written"
COMPILER = Path(driver.__file__).parent
_LIBRARY = "runtime/library/"
OR = " or "  # between the stages of a mutant whose code serves several


class StaleMutant(Exception):
    """A written mutant no longer fits the compiler's source, or its file has another format."""


@dataclass(frozen=True, slots=True)
class Edit:
    """A mutant that replaces the one `old` in `file`, under the compiler's folder. `stage` is the right culprit."""

    name: str
    description: str
    target: str
    stage: str
    file: str
    old: str
    new: str
    other_targets: tuple[str, ...] = ()  # which share the kernels with `target`

    @property
    def group(self) -> str:
        return self.name.partition("/")[0]

    def texts(self) -> tuple[str, str]:
        """Returns the file's text without the mutation, and with it."""
        path = COMPILER / self.file
        clean = path.read_text(encoding="utf-8") if path.is_file() else ""
        if (count := clean.count(self.old)) != 1:
            raise StaleMutant(f"the mutant {self.name} replaces text that occurs {count} times in compiler/{self.file}")
        return clean, clean.replace(self.old, self.new)

    def apply(self) -> None:
        self._change(*self.texts())

    def revert(self) -> None:
        self._change(*reversed(self.texts()))

    def _change(self, before: str, after: str) -> None:
        if self.file.startswith(_LIBRARY):
            _change_library(Path(self.file).stem, after)
        else:
            name = self.file.removesuffix(".py").replace("/", ".")
            _change_module(import_module(f".{name}", driver.__package__), before, after)
        if not self.file.startswith("backends/"):
            # The runtime library is compiled once, by the very front end and passes that have just changed.
            runtime._compiled.cache_clear()


def written_mutants() -> list[Edit]:
    """Reads the written mutants. A file is a group, whose `defaults` hold unless a mutant says otherwise."""
    mutants = []
    for path in sorted(_FOLDER.glob("*.toml")):
        tables = tomllib.loads(path.read_text(encoding="utf-8"))
        if tables["format"] != FORMAT:
            raise StaleMutant(f"{path} has format {tables['format']}, and this version reads {FORMAT}")
        mutants += [
            Edit(f"{path.stem}/{name}", **tables["defaults"] | fields) for name, fields in tables["faults"].items()
        ]
    return mutants


def _change_library(name: str, text: str) -> None:
    """Replaces a runtime library's source in place, so that triage reads the mutant too, as if the file were wrong."""
    sources = runtime.library_sources()
    sources.update({key: text for key in sources if key.endswith(f".{name}")})


def _change_module(module: ModuleType, before: str, after: str) -> None:
    """Patches a loaded module. Functions keep their identity, so that every table and import sees the new code."""
    filename = inspect.getfile(module)
    old_lines, new_lines = before.split("\n"), after.split("\n")
    unchanged = {_text_of(node, old_lines) for _, node in _definitions(ast.parse(before).body)}
    tree = ast.parse(after)
    codes = {code.co_qualname: code for code in _codes_in(compile(tree, filename, "exec", dont_inherit=True))}
    for prefix, node in _definitions(tree.body):
        if _text_of(node, new_lines) in unchanged:
            continue
        if isinstance(node, ast.FunctionDef):
            inspect.unwrap(attrgetter(prefix + node.name)(module)).__code__ = codes[prefix + node.name]
        else:
            exec(compile(ast.Module([node], []), filename, "exec", dont_inherit=True), vars(module))


def _text_of(node: ast.stmt, lines: list[str]) -> str:
    return "\n".join(lines[node.lineno - 1 : node.end_lineno])


def _definitions(body: list[ast.stmt]) -> Iterator[tuple[str, ast.stmt]]:
    """A module's statements, with a class's methods in place of the class."""
    for node in body:
        if isinstance(node, ast.ClassDef):
            yield from ((f"{node.name}.", member) for member in node.body if isinstance(member, ast.FunctionDef))
        else:
            yield "", node


def _codes_in(code: CodeType) -> Iterator[CodeType]:
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield constant
            yield from _codes_in(constant)
