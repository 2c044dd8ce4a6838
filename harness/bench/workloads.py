"""What is timed: one kernel, on one set of data."""

from __future__ import annotations

import hashlib
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from fnmatch import fnmatchcase
from pathlib import Path

from ... import corpus
from ...compiler import driver
from ...compiler.ir.exports import Export
from ...oracles import tree as t
from ...oracles.case import Launch
from ...oracles.dtypes import ArrayType, DType, element_type
from ...oracles.printer import print_program
from ...oracles.reach import can_print, prune
from ...oracles.reader import read_path, read_text
from ...reports.benchmarks import KernelRecord
from ..errors import BadInput
from ..targets.base import Kernel
from ..userfiles import exports_of
from .data import CONTIGUOUS, STRIDED, Operand
from .launches import launch_of, shape_of
from .recipes import Recipe, recipes_for, require_among
from .wrapping import NotTimed, ufunc_round

CORPUS = corpus.ROOT / "bench"
MOST_BYTES = 1 << 30
# The loop's length and each core's extent, by the number of core dimensions. The arrays fit a core's own cache, and
# no extent is a power of two, which would crowd the rows into a few of its sets.
_DEFAULT_SIZES = ((20_000, 1), (40, 500), (20, 36), (20, 20), (20, 6))
_DEFAULT_VALUES = {"b": (0, 1), "i": (1, 100), "u": (1, 100), "f": (0.1, 2.0), "c": (0.1, 2.0)}

_WARM_UP = """\
from postpyc import guvectorize
from postpyc.math import log
from postyp import Array, Float64

@guvectorize([], "(n)->()")
def warm_up(x: Array[Float64], out: Array[Float64]) -> None:
    out[0] = 1.0
    for i in range(len(x)):
        out[0] += log(x[i]) if x[i] < 0.0 else x[i]
"""


@dataclass(frozen=True, slots=True)
class Workload:
    """A kernel and its data. `code` names the builds of one function, which its layouts share."""

    name: str
    kind: str
    kernel: Kernel
    operands: tuple[Operand, ...]
    code: str
    launch: Launch | None = None

    @property
    def digest(self) -> str:
        return _digest(self.code, self.operands, *filter(None, [self.launch]))

    def record(self, skipped: str = "") -> KernelRecord:
        inputs = [f"{each.dtype}{list(each.shape)}" for each in self.operands if each.values]
        layout = next((each.layout for each in self.operands if each.layout != CONTIGUOUS), CONTIGUOUS)
        launch = str(self.launch or "")
        data = "; ".join(filter(None, [", ".join(inputs), layout, launch and f"launched as {launch}"]))
        return KernelRecord(self.name, self.kind, self.digest, data, skipped, launch)


def find_workloads(
    files: Sequence[Path] = (), only: Sequence[str] = (), scale: float = 1.0
) -> tuple[list[Workload], list[KernelRecord]]:
    """Returns the workloads of `files`, or else of the corpus, and the public functions that cannot be timed."""
    found = [
        each
        for path in dict.fromkeys(files or sorted(CORPUS.glob("*.py")))
        for each in _of_file(path, scale, not files)
    ]
    counts = Counter(each.name for each in found)
    found = [replace(each, name=f"{each.kind}.{each.name}") if counts[each.name] > 1 else each for each in found]
    for name, count in Counter(each.name for each in found).items():
        if count > 1:
            raise BadInput(f"two files of one name both have the kernel {name}: rename one, or time them apart")
    for pattern in only:
        if not any(_matches(each, pattern) for each in found):
            raise BadInput(f"no kernel or kind matches {pattern!r}: `samebits bench --list` shows them")
    found = [each for each in found if not only or any(_matches(each, pattern) for pattern in only)]
    workloads = [each for each in found if isinstance(each, Workload)]
    if not workloads:
        reasons = "; ".join(f"{each.name}: {each.skipped}" for each in found if isinstance(each, KernelRecord))
        raise BadInput(f"there is nothing to time: {reasons or 'there is no public function'}")
    return workloads, [each for each in found if isinstance(each, KernelRecord)]


def warm_up_workload() -> Workload:
    """Returns the kernel that an arm compiles first, so that its start-up costs are charged to no other."""
    return next(_of_function(read_text(_WARM_UP).program, "warm_up", "warm_up", "", Recipe(loop=2), 1.0))


def _matches(kernel: Workload | KernelRecord, pattern: str) -> bool:
    return fnmatchcase(kernel.name, pattern) or kernel.kind == pattern


def _of_file(path: Path, scale: float, is_trusted: bool) -> Iterator[Workload | KernelRecord]:
    if not is_trusted:
        exports_of(path)  # for the compiler's diagnostics
    unit, kind = read_path(path), path.resolve().name.removesuffix(".py")
    recipes = recipes_for(path, unit.exports)
    plain = {name for name, entry in unit.exports.items() if unit.program.function(entry).kind == "plain"}
    has_only_ufuncs = all(unit.program.function(entry).is_ufunc for entry in unit.exports.values())
    exports = {} if has_only_ufuncs else {export.name: export for export in driver.analyze(path).exports}
    callers = [prune(unit.program, entry) for name, entry in unit.exports.items() if name not in plain] * bool(plain)
    helpers = {function.name for program in callers for function in program.functions}
    for name, entry in unit.exports.items():
        program = unit.program
        try:
            if name in plain and entry in helpers:
                raise NotTimed("it is a helper of a ufunc or a workgroup kernel, and is timed as part of that")
            if name in plain:
                ufunc = ufunc_round(program, entry, exports[name])
                program, entry = replace(program, functions=(*program.functions, ufunc)), ufunc.name
            elif can_print(program, entry):
                raise NotTimed("it prints")
            elif name in exports and exports[name].workgroup and not _stores(exports[name]):
                raise NotTimed("it stores to no array")
        except NotTimed as why:
            yield KernelRecord(name, kind, skipped=str(why))
        else:
            yield from _of_function(program, entry, name, kind, recipes[name], scale, exports.get(name))


def _stores(export: Export) -> bool:
    return any(parameter.is_stored_to for parameter in export.parameters)


def _of_function(
    program: t.Program, entry: str, name: str, kind: str, recipe: Recipe, scale: float, export: Export | None = None
) -> Iterator[Workload]:
    program = replace(prune(program, entry), style=t.Style())
    function, launch = program.function(entry), None
    recipe.require_keys_for(is_workgroup=not function.is_ufunc)
    if export and export.workgroup:
        launch = launch_of(program, entry, recipe, scale)
        operands = _launch_operands(export, function, recipe, launch)
    else:
        operands = _operands(function, recipe, scale)
    if (size := sum(each.size for each in operands)) > MOST_BYTES:
        raise BadInput(f"the arrays of {name} would take {size >> 20:,} MiB, and the limit is {MOST_BYTES >> 20:,}")
    source = print_program(program)
    for layout in dict.fromkeys(recipe.layouts or ([CONTIGUOUS] if launch else [CONTIGUOUS, STRIDED])):
        laid = tuple(each if each.is_output or not each.shape else replace(each, layout=layout) for each in operands)
        kernel = Kernel(program, entry, source, source, in_c_order=layout == CONTIGUOUS)
        full_name = name if kernel.in_c_order else f"{name}/{layout}"
        yield Workload(full_name, kind, kernel, laid, _digest(source, entry), launch)


def _operands(function: t.Function, recipe: Recipe, scale: float) -> list[Operand]:
    layout = function.ufunc_layout
    params = [*function.params, *([t.Param("result", function.returns)] if function.returns else [])]
    cores = layout.inputs + layout.outputs
    dimensions = dict.fromkeys(name for core in cores for name in core)
    require_among(recipe.sizes, dimensions, recipe.where, "core dimension")
    require_among(recipe.values, [param.name for param in params[: len(layout.inputs)]], recipe.where, "input")
    loop, extent = _DEFAULT_SIZES[min(max(len(dimensions), *map(len, cores)), len(_DEFAULT_SIZES) - 1)]
    loop = max(1, round((recipe.loop or loop) * scale))
    sizes = dict.fromkeys(dimensions, extent) | _annotated_sizes(params, cores) | recipe.sizes
    operands = []
    for number, (param, core) in enumerate(zip(params, cores, strict=True)):
        dtype = param.type.dtype if isinstance(param.type, ArrayType) else param.type
        values = _range(param.name, dtype, recipe) if number < len(layout.inputs) else None
        shape = (loop, *(sizes[name] for name in core))
        operands.append(Operand(param.name, dtype.numpy_name, shape, values, is_array=dtype is not param.type))
    return operands


def _launch_operands(export: Export, function: t.Function, recipe: Recipe, launch: Launch) -> list[Operand]:
    """An operand for each parameter. An array that is stored to starts as zeros, unless the recipe has its values."""
    require_among(recipe.values, [each.name for each in export.parameters], recipe.where, "parameter")
    require_among(recipe.shapes, [each.name for each in export.parameters if each.shape], recipe.where, "array")
    operands = []
    for param, exported in zip(function.params, export.parameters, strict=True):
        name, dtype, is_stored = param.name, element_type(param.type), exported.is_stored_to
        shape = shape_of(name, exported.shape, recipe, launch) if exported.shape else ()
        values = (0, 0) if is_stored and name not in recipe.values else _range(name, dtype, recipe)
        operands.append(Operand(name, dtype.numpy_name, shape, values, is_array=bool(shape), is_updated=is_stored))
    return operands


def _annotated_sizes(params: Sequence[t.Param], cores: Sequence[tuple[str, ...]]) -> dict[str, int]:
    shapes = [param.type.shape or () if isinstance(param.type, ArrayType) else () for param in params]
    pairs = [pair for core, shape in zip(cores, shapes, strict=True) for pair in zip(core, shape, strict=False)]
    return {name: extent for name, extent in pairs if extent}


def _range(name: str, dtype: DType, recipe: Recipe) -> tuple[float, float]:
    low, high = recipe.values.get(name) or _DEFAULT_VALUES[dtype.kind]
    if dtype.kind in "biu" and not all(type(end) is int and dtype.min <= end <= dtype.max for end in (low, high)):
        raise BadInput(f"{recipe.where} the values of {name} must be integers that fit {dtype}")
    return low, high


def _digest(*parts: object) -> str:
    return hashlib.sha256(ascii(parts).encode()).hexdigest()[:16]
