"""A user's own kernels as tasks: the oracle reads the file, and the targets get the file itself."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from ..compiler import driver
from ..compiler.errors import CompileError
from ..compiler.frontend.finder import Finder
from ..generators import Steering, inputs_for
from ..oracles.errors import KernelError
from ..oracles.reach import prune
from ..oracles.reader import Unit, read_path
from .campaign.plan import Item
from .errors import BadInput
from .tasks import Task

DEFAULT_INPUTS = 64


def locate(path: Path) -> Path:
    """A name that is no file or folder here may be that of an installed package or module. Nothing is imported."""
    is_name = path.suffix != ".py" and all(part.isidentifier() for part in str(path).split("."))
    return (Finder([]).locate(str(path)) if is_name and not path.exists() else None) or path


def exports_of(path: Path) -> list[str]:
    """The public functions. A file that does not compile raises BadInput, with the compiler's diagnostics."""
    if not path.exists():
        raise BadInput(f"there is no file or package {path}")
    try:
        names = [export.name for export in driver.analyze(path).exports]
    except CompileError as error:
        raise BadInput(str(error)) from None
    # A function that the compiler has dropped must not escape being checked.
    return list(dict.fromkeys([*names, *_read(path).exports]))


def tasks_for(
    path: Path, seed: int = 0, count: int = DEFAULT_INPUTS, exports: Iterable[str] | None = None
) -> dict[str, Task]:
    exports = exports_of(path) if exports is None else exports
    unit = _read(path)
    tasks = {}
    for export in exports:
        if export not in unit.exports:
            raise BadInput(f"{path}: the compiler exports {export!r}, but the oracle does not")
        entry = unit.exports[export]
        try:
            tasks[export] = Task(inputs_for(prune(unit.program, entry), entry, seed, count), path, export)
        except KernelError as error:
            raise _oracle_refuses(error) from None
    return tasks


@dataclass(frozen=True, slots=True)
class FileChunk:
    path: Path
    exports: tuple[str, ...]
    seed: int
    count: int

    def items(self, avoid: Steering) -> list[Item]:
        tasks = tasks_for(self.path, self.seed, self.count, self.exports)
        return [Item(f"{self.path}: {export}", task) for export, task in tasks.items()]


def _read(path: Path) -> Unit:
    try:
        return read_path(path)
    except KernelError as error:
        raise _oracle_refuses(error) from None


def _oracle_refuses(error: KernelError) -> BadInput:
    return BadInput(f"{error}\nThe compiler accepts this and the oracle does not, so one of the two is wrong.")
