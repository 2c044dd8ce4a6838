"""Which function is checked, and importing it."""

from __future__ import annotations

import contextlib
import functools
import hashlib
import importlib
import importlib.util
import inspect
import random
import sys
import tempfile
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from types import ModuleType
from typing import Any

import numpy as np

# The second is a script's name in a process that `multiprocessing` has spawned.
SCRIPTS = ("__main__", "__mp_main__")


@dataclass(frozen=True, slots=True)
class Source:
    """A module: the file at `path`, imported as `module`, or else `text`. `roots` go on `sys.path` first.

    A file is imported as pytest would do it, so that its relative imports and its neighbours are found. If a text
    was written from a user's functions, `places` has a line of it, and the file and line that it came from, for each.
    """

    module: str
    path: Path | None = None
    text: str | None = None
    roots: tuple[str, ...] = ()
    places: tuple[tuple[int, str, int], ...] = ()

    @staticmethod
    def of_file(path: Path) -> Source:
        path = path.absolute()
        root, parts = path.parent, [] if path.name == "__init__.py" else [path.stem.replace(".", "_")]
        while (root / "__init__.py").is_file() and root.name.isidentifier():
            root, parts = root.parent, [root.name, *parts]
        return Source(".".join(parts) or root.name, path, None, (str(root), str(Path.cwd())))

    @staticmethod
    def of_text(text: str, roots: tuple[str, ...] = ()) -> Source:
        return Source(f"kernel_{hashlib.sha256(text.encode()).hexdigest()[:16]}", None, text, roots)

    def read(self) -> str:
        return self.text if self.path is None else importlib.util.decode_source(self.path.read_bytes())  # pyright: ignore[reportReturnType]


@dataclass(frozen=True, slots=True)
class Subject:
    """A function to check. `name` may have dots, for one inside a class. A `label` is shown in place of both."""

    source: Source
    name: str
    label: str = ""

    def __str__(self) -> str:
        return self.label or f"{self.source.path or self.source.module}::{self.name}"


@contextlib.contextmanager
def _seeded() -> Iterator[None]:
    """Makes a table that a module draws at random the same in each worker."""
    random.seed(0)
    np.random.seed(0)
    # This is where `default_rng()` gets its seed.
    module: Any = np.random.bit_generator
    entropy, module.randbits = module.randbits, random.Random(0).getrandbits
    try:
        yield
    finally:
        module.randbits = entropy


@functools.lru_cache(maxsize=64)
@_seeded()
def import_source(source: Source) -> ModuleType:
    """Imports a module, and so runs it. Only a worker may call this."""
    sys.path[:0] = [root for root in source.roots if root not in sys.path]
    # A user's folder gets no `__pycache__` of ours.
    sys.dont_write_bytecode = True
    if source.path and (package := source.module.rpartition(".")[0]):
        importlib.import_module(package)
    known = sys.modules.get(source.module)
    if known and source.path and Path(known.__file__ or "").resolve() == source.path.resolve():
        return known
    # A text needs a file too, since compilers and `inspect` read the source.
    path = source.path or Path(tempfile.gettempdir(), f"{source.module}.py")
    if source.text is not None:
        path.write_text(source.text, encoding="utf-8")
    # A file may have the name of a module that is in use, such as `random.py`.
    name = f"{source.module}_of_the_user" if known and source.path else source.module
    spec = importlib.util.spec_from_file_location(name, path)
    if spec is None or spec.loader is None:
        raise ImportError(f"{path} is not a Python file")
    module = sys.modules[name] = importlib.util.module_from_spec(spec)
    if source.text is not None:
        vars(module)["__places__"] = {line: place for line, *place in source.places}
    try:
        spec.loader.exec_module(module)
    except BaseException:
        del sys.modules[name]
        raise
    return module


def function_of(subject: Subject) -> Callable[..., Any]:
    """Imports the function, as its module defines it. Only a worker may call this."""
    return functools.reduce(getattr, subject.name.split("."), import_source(subject.source))  # pyright: ignore[reportReturnType]


def kernel_of(text: str) -> Callable[..., Any]:
    """Returns the `kernel` of a module's text. A Built names this for a function that cannot be imported."""
    return function_of(Subject(Source.of_text(text), "kernel"))


def is_script(module: str | None) -> bool:
    """Whether a module of this process is a script or a text, which no other process may import by its name."""
    return module in SCRIPTS or "__places__" in getattr(sys.modules.get(module or ""), "__dict__", ())


def positional(function: Callable[..., Any], python: Callable[..., Any]) -> Callable[..., Any]:
    """Returns `function` with all its arguments by position. `python` is its source, which may want some by keyword."""
    parameters = list(inspect.signature(python).parameters.values())
    keywords = [item.name for item in parameters if item.kind is item.KEYWORD_ONLY]
    if not keywords or any(item.kind is item.VAR_POSITIONAL for item in parameters):
        return function
    first = [item.name for item in parameters].index(keywords[0])
    return lambda *values: function(*values[:first], **dict(zip(keywords, values[first:], strict=False)))
