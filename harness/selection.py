"""What a user names for checking: files, packages and single functions, each in POST Python or in ordinary Python."""

from __future__ import annotations

import contextlib
import inspect
import sys
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from importlib.machinery import PathFinder
from pathlib import Path
from typing import Any

from ..oracles.ordinary.decorators import jitted
from ..oracles.ordinary.literals import Unwritable
from ..oracles.ordinary.standalone import KERNEL, standalone
from ..oracles.ordinary.subjects import Source, Subject
from .errors import BadInput
from .judge.ordinary.runner import Runner
from .languages import is_post_file, is_python, lacks_annotations, reaches_post
from .setup.project import find_project
from .setup.tomlfiles import closest
from .targets import Target, TargetSettings, make_targets
from .targets.base import takes_functions
from .targets.foreign import default_for_function
from .userfiles import exports_of, has_slices, is_valid_post, locate
from .userfunctions import Arguments, Choice, choose, modules_in

_AS_IT_STANDS = "To check it as it stands, against CPython, give its arguments with --args"


@dataclass(slots=True)
class Selection:
    """The functions to check, by file: `exports` of POST Python, and `choices` of ordinary Python.

    `notes` say what was left out. `errors` are for the modules of a package that could not be imported.
    """

    exports: dict[Path, list[str]] = field(default_factory=dict)
    choices: dict[Path, list[Choice]] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)
    errors: list[str] = field(default_factory=list)

    @property
    def count(self) -> int:
        """The number of ordinary functions."""
        return sum(map(len, self.choices.values()))

    def require_ordinary(self, options: Mapping[str, object]) -> None:
        """Raises BadInput for an option that is set, and is for ordinary Python, if all is POST Python."""
        for name, value in options.items():
            if value and not self.choices:
                files = ", ".join(map(str, self.exports))
                problem = f"{name} is for ordinary Python, and has no effect on POST Python such as {files}"
                raise BadInput(problem + f". {_AS_IT_STANDS}" * all(map(may_be_executed, self.exports)))

    def rewritten_for(self, targets: Sequence[Target]) -> list[str]:
        """Returns a note for each file that is POST Python only by its annotations, if a target could take it as is."""
        names = ", ".join(target.name for target in targets if takes_functions(target))
        return [
            f"{path} is valid POST Python, so it is judged by that language's rules, and {names} gets it rewritten "
            f"with casts. {_AS_IT_STANDS}."
            for path in self.exports
            if names and may_be_executed(path)
        ]


def named_in(references: Iterable[str]) -> dict[Path, list[str]]:
    """Reads each `FILE.py`, `PACKAGE` or `FILE.py::NAME`. Returns the names by place, with none for all of it."""
    named: dict[Path, list[str]] = {}
    for reference in references:
        place, colons, name = reference.partition("::")
        if colons and not name:
            raise BadInput(f"{reference} names no function")
        named.setdefault(installed(Path(place)), []).append(name)
    return {path: list(dict.fromkeys(names)) if all(names) else [] for path, names in named.items()}


def installed(path: Path) -> Path:
    """Returns the path, or if there is none, that of the installed package or module so named. Nothing is imported."""
    path = locate(path)
    top, *rest = parts = str(path).split(".")
    if path.exists() or path.suffix == ".py" or not all(map(str.isidentifier, parts)) or top in sys.stdlib_module_names:
        return path
    # An editable install has a finder of its own.
    specs = (PathFinder.find_spec(top, [str(Path.cwd())]), *(finder.find_spec(top, None) for finder in sys.meta_path))
    for spec in filter(None, specs):
        for place in spec.submodule_search_locations or filter(None, [spec.origin]):
            inner = Path(place, *rest)
            for found in (inner, inner.with_suffix(".py")):
                if found.is_dir() or (found.suffix == ".py" and found.is_file()):
                    return found
    return path


def may_be_executed(path: Path) -> bool:
    """Whether a file or folder has no mark of POST Python. A syntax error is left for the compiler to explain."""
    entry = path / "__init__.py" if path.is_dir() else path
    if path.is_dir() and not entry.exists():
        return not (path / "__post__.py").exists() and bool(modules_in(path)[0])
    return entry.suffix == ".py" and is_python(entry) and not (reaches_post(entry) or (path / "__post__.py").exists())


def is_ordinary(path: Path, has_arguments: bool) -> bool:
    """Whether a file or folder is ordinary Python. One that is valid in both languages is, if arguments are given.

    So is one with slices. It has no `Array`, so they are of lists, which Python copies where POST Python would not.
    """
    entry = path / "__init__.py" if path.is_dir() else path
    return may_be_executed(path) and (
        has_arguments or not entry.exists() or lacks_annotations(entry) or not is_valid_post(path) or has_slices(path)
    )


def select(runner: Runner, named: dict[Path, list[str]], arguments: Arguments | None = None) -> Selection:
    """Finds the functions, which imports ordinary Python in a worker. Raises one BadInput with the errors of all."""
    selection, errors = Selection(), []
    if isinstance(arguments, Subject) and arguments.source.path and reaches_post(arguments.source.path):
        raise BadInput(f"--args: {arguments.source.path} is or imports POST Python, which is never executed")
    for path, names in named.items():
        try:
            if not is_ordinary(path, arguments is not None):
                selection.exports[path] = _exports(path, names)
            elif path.is_dir():
                _add_package(runner, selection, path, names, arguments)
            else:
                _add_module(runner, selection, path, names, arguments)
        except BadInput as error:
            errors.append(str(error))
    if errors:
        raise BadInput("\n".join(errors))
    if not any(selection.exports.values()) and not selection.choices:
        nothing = f"there is no public function to check in {', '.join(map(str, named))}"
        raise BadInput("\n".join([nothing, *selection.errors, *selection.notes]))
    for path in named:
        if not selection.exports.get(path) and not any(file.is_relative_to(path) for file in selection.choices):
            selection.notes.append(f"{path} has no public function.")
    return selection


def select_function(runner: Runner, function: Callable[..., Any], arguments: Arguments | None) -> Selection:
    """Selects a live function: by its file if a worker can import it from there, or else as a module of its own."""
    python = inspect.unwrap(parts.python if (parts := jitted(function)) else function)
    if not inspect.isfunction(python):
        raise BadInput(f"{function!r} is not a function that is written in Python")
    file, module = Path(python.__code__.co_filename), sys.modules.get(python.__module__)
    if is_post_file(file):
        return select(runner, {file: [python.__name__]}, arguments)
    # Importing a script would run it again.
    members = vars(module) if module and module.__name__ != "__main__" and file.is_file() else {}
    if members.get(python.__name__) is function and not reaches_post(file):
        with contextlib.suppress(BadInput):
            return Selection(choices={file: choose(runner, Source.of_file(file), [python.__name__], arguments)[0]})
    try:
        written = standalone(function)
    except Unwritable as error:
        raise BadInput(f"cannot check {python.__name__}: {error}") from None
    places = tuple((line, place.path, place.line) for line, place in written.places.items())
    source = replace(Source.of_text(written.text, written.roots), places=places)
    [choice], _ = choose(runner, source, [KERNEL], arguments)
    return Selection(choices={file: [replace(choice, subject=Subject(source, KERNEL, python.__name__))]})


def _exports(path: Path, names: Sequence[str]) -> list[str]:
    try:
        exports = exports_of(path)
    except BadInput as error:
        if path.is_file() and is_python(path) and not is_post_file(path) and reaches_post(path):
            raise BadInput(f"{error}\n{path} is taken for POST Python, and not executed, as it imports some.") from None
        raise
    for name in names:
        if name not in exports:
            raise BadInput(f"{path} has no public function {name!r}{closest(name, exports)}")
    return list(names) or exports


def _add_module(
    runner: Runner, selection: Selection, file: Path, names: Sequence[str], arguments: Arguments | None
) -> None:
    choices, left_out = choose(runner, Source.of_file(file), names, arguments)
    if choices:
        selection.choices[file] = choices
    if left_out:
        selection.notes.append(f"Left out of {file}: {', '.join(left_out)}. To check one, name it as {file}::NAME.")


def _add_package(
    runner: Runner, selection: Selection, folder: Path, names: Sequence[str], arguments: Arguments | None
) -> None:
    if names:
        raise BadInput(f"{folder} is a package: name the module that defines {names[0]}, as FILE.py::{names[0]}")
    ordinary, post = modules_in(folder)
    for file in ordinary:
        try:
            _add_module(runner, selection, file, (), arguments)
        except BadInput as error:
            selection.errors.append(str(error))
    if post:
        files = ", ".join(map(str, post))
        selection.notes.append(f"Left out, as POST Python is never executed: {files}. To check one, name it.")


def targets_for(named: Sequence[Target], settings: TargetSettings, is_exported: bool = False) -> tuple[Target, ...]:
    """Returns an ordinary function's targets: those `named`, or the project's that can take it, or its own compiler."""
    if named:
        return tuple(named)
    own = tuple(filter(takes_functions, make_targets(find_project(settings.folder).targets, settings)))
    return own or make_targets([default_for_function(is_exported)], settings)
