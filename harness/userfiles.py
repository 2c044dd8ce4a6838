"""A user's own kernels as tasks: the oracle reads the file, and the targets get the file itself."""

from __future__ import annotations

import linecache
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

from ..compiler import driver
from ..compiler.errors import CompileError
from ..compiler.frontend.finder import Finder
from ..generators import inputs_for
from ..generators.features import layout_features
from ..generators.inputs.launch_search import search_launches
from ..generators.inputs.search import Found, search_inputs
from ..generators.traits import program_features
from ..oracles.case import Case, Input, Place
from ..oracles.compare import decimal
from ..oracles.cpython.runtime import Unpromised
from ..oracles.errors import CaseError, KernelError
from ..oracles.gpunames import DEFAULT_SUBGROUP_SIZE
from ..oracles.reach import prune, uses_subgroups
from ..oracles.reader import Unit, read_path
from ..oracles.tree import Slice, contains
from .errors import BadInput
from .judge import Judge
from .judge.evidence import Evidence, SearchedTask
from .judge.tasks import Task
from .languages import DEFAULT_INPUTS
from .targets import Target
from .targets.base import dialect_of
from .targets.dialect import Dialect

_VALUES_SHOWN = 8


def locate(path: Path) -> Path:
    """Returns the path, or if there is none, that of an installed package or module so named. Nothing is imported."""
    is_name = path.suffix != ".py" and all(part.isidentifier() for part in str(path).split("."))
    return (Finder([]).locate(str(path)) if is_name and not path.exists() else None) or path


def is_source(path: Path) -> bool:
    """Whether a path is a user's file or package. A case's `kernel.py` means the case, which has the failing input."""
    if path.is_dir():
        return (path / "__init__.py").exists() or (path / "__post__.py").exists()
    return path.suffix == ".py" and not (path.name == "kernel.py" and path.with_name("case.json").exists())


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


def is_valid_post(path: Path) -> bool:
    """Whether the compiler takes a file, or finds a function in a package, whose `__init__.py` may well be empty."""
    try:
        return bool(driver.analyze(path).exports) or path.is_file()
    except CompileError:
        return False


def has_slices(path: Path) -> bool:
    """Whether a valid file or package, or a function that it calls, takes a slice."""
    return contains(_read(path).program, Slice)


def tasks_for(
    path: Path,
    seed: int = 0,
    count: int = DEFAULT_INPUTS,
    exports: Iterable[str] | None = None,
    targets: Sequence[Target] = (),
    judge: Judge | None = None,
) -> dict[str, Task]:
    """A task for each function, with about `count` short calls and a series of long ones that can be judged.

    It has further calls for each of `targets` whose dialect leaves some of those unjudged. A workgroup kernel is
    launched at the subgroup sizes that the `judge` finds the targets to have, or with none at the default.
    """
    exports = exports_of(path) if exports is None else exports
    unit = _read(path)
    tasks: dict[str, Task] = {}
    for export in exports:
        if export not in unit.exports:
            raise BadInput(f"{path}: the compiler exports {export!r}, but the oracle does not")
        entry = unit.exports[export]
        try:
            drawn = inputs_for(prune(unit.program, entry), entry, seed, count)
        except KernelError as error:
            raise _oracle_refuses(error) from None
        sizes = judge.subgroup_sizes(targets) if judge and uses_subgroups(drawn.program, entry) else None
        tasks[export] = _searched(drawn, path, export, partial(_search, drawn, seed, sizes), targets)
    return tasks


def _searched(
    drawn: Case, path: Path, export: str, search: Callable[[Dialect], Found], targets: Sequence[Target]
) -> Task:
    """Returns a task on inputs that can be judged, or if none is found, on those `drawn`, for the judge to explain."""
    plain = search(Dialect())
    found: dict[str | None, Found] = {None: plain}
    for target in targets:
        if dialect := dialect_of(target):
            is_narrower = dialect.gaps or dialect.steering.names_layouts
            found[target.name] = search(dialect) if is_narrower and plain.calls else plain
    calls = [call for call, _ in plain.calls]
    evidence = {}
    for name, each in found.items():
        indices = {call: index for index, call in enumerate(calls)}
        distinct: Counter[int] = Counter()
        for call, points in each.calls:
            if indices.setdefault(call, len(calls)) == len(calls):
                calls.append(call)
            distinct[indices[call]] += points
        evidence[name] = Evidence(distinct, each.needed, each.doubt)
    obstacle = plain.hazard or ("" if calls else plain.doubt)
    case = replace(drawn, inputs=tuple(calls) or (drawn.inputs[:1] if obstacle else drawn.inputs))
    rejected = plain.rejected if calls or obstacle else {}
    quoted = tuple(map(_quoted, plain.places))
    return SearchedTask(case, path, export, rejected=rejected, evidence=evidence, obstacle=obstacle, quoted=quoted)


def _quoted(place: Place) -> str:
    linecache.checkcache(place.file)
    return f"{place.file}:{place.line}: {linecache.getline(place.file, place.line).strip()}"


def _search(drawn: Case, seed: int, subgroup_sizes: Sequence[int] | None, dialect: Dialect) -> Found:
    def lacking(call: Input) -> str | None:
        return dialect.first_lacking(features | layout_features(call, drawn.function)) if dialect.lacks else None

    try:
        features = program_features(drawn.program) if dialect.lacks else frozenset[str]()
        if not dialect.first_lacking(features):
            if drawn.function.kind == "workgroup":
                return search_launches(drawn, seed, subgroup_sizes or [DEFAULT_SUBGROUP_SIZE], dialect.gaps, lacking)
            return search_inputs(drawn, seed, dialect.gaps, lacking)
    except (KernelError, CaseError, Unpromised):
        pass  # The judge meets the same problem, and reports it.
    return Found([], 1, Counter())


def _read(path: Path) -> Unit:
    try:
        return read_path(path)
    except KernelError as error:
        raise _oracle_refuses(error) from None


def _oracle_refuses(error: KernelError) -> BadInput:
    return BadInput(f"{error}\nThe compiler accepts this and the oracle does not, so one of the two is wrong.")


def describe_input(task: Task, index: int | None) -> list[str]:
    """Returns a line for each argument of one of the task's calls, with its type, layout and first values."""
    if task.case is None or index is None:
        return []
    given = task.case.inputs[index]
    lines = [f"launched as {task.export or task.case.entry}{given.launch}"] if given.launch else []
    for param, operand in zip(task.case.function.params, given.arguments, strict=False):
        values = [decimal(operand.dtype, item.tobytes()) for item in operand.view(given.buffers).flat[:_VALUES_SHOWN]]
        shown = ", ".join(values + ["…"] * (operand.size > _VALUES_SHOWN))
        layout = f", shape {operand.shape}, strides {operand.strides}" * bool(operand.shape)
        lines.append(f"{param.name} ({operand.dtype}{layout}) = {shown}")
    return lines
