"""The base class for a compiler that is not ours. A small target has only to write `load`."""

from __future__ import annotations

import traceback
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass
from fnmatch import fnmatchcase
from importlib import metadata
from pathlib import Path
from typing import Any, ClassVar, Self

from ...oracles.dtypes import DTYPES
from ...oracles.ordinary.effects import describe_error
from ...oracles.ordinary.subjects import Subject
from ...oracles.printer import print_program
from ...oracles.reach import prune
from ...oracles.reader import Unit, read_path, read_text
from ...oracles.tree import Function, Program
from ..setup.packages import Need
from .departures import Departure
from .dialect import Dialect
from .outcomes import Outcome, Trouble
from .protocol import Batch, Target
from .standalone import NeedsSamebits, quoted, standalone, standalone_kernel
from .witness import Witness

_WORKERS = str(Path(__file__).parents[1] / "workers")
NEEDS_SAMEBITS = "# This script needs samebits"
_SUBJECT = """
import importlib.util
import pathlib
import sys
import tempfile
from types import SimpleNamespace

SOURCE = {source}
# It is a file, as a compiler may read the function's source.
folder = tempfile.TemporaryDirectory()
path = pathlib.Path(folder.name, "source.py")
path.write_text(SOURCE, encoding="utf-8")
spec = importlib.util.spec_from_file_location("source", path)
module = sys.modules["source"] = importlib.util.module_from_spec(spec)
spec.loader.exec_module(module)
python = module.{name}
source = SimpleNamespace(module="source", path=None, text=SOURCE, roots=(), read=lambda: SOURCE)
subject = SimpleNamespace(source=source, name={name!r}, function=python)
"""
_OWN_SUBJECT = """
from samebits.oracles.ordinary.subjects import Source, Subject, function_of

SOURCE = {source}
subject = Subject(Source.of_text(SOURCE), {name!r})
python = function_of(subject)
"""
_COMPILED = """

def compiled(*arguments):
    return target.compile_function(subject, arguments)(*arguments)
"""
_ACCEPTING = """
SOURCE = {source}
try:
    target.accept(SOURCE)
    accepted = True
except Exception as error:
    if type(error).__name__ != "Refused":
        raise
    accepted = False
"""


class Unsupported(Exception):
    """The compiler says cleanly that it does not implement something in the kernel."""


class Refused(Exception):
    """The compiler says that the program is invalid."""


class InvalidOutput(Exception):
    """A later tool, such as the C compiler, rejected what the compiler made."""


class Unanswered(Exception):
    """This one input cannot be put to the compiled kernel. The message is the reason."""


_OUTCOMES = {
    Unsupported: Outcome.UNSUPPORTED,
    Refused: Outcome.WRONGLY_REFUSED,
    InvalidOutput: Outcome.INVALID_OUTPUT,
    Unanswered: Outcome.UNJUDGED,
}


@dataclass(frozen=True)
class Kernel:
    """One kernel: the `program` that `entry` reaches, its `text` in the compiler's idiom, and its original `source`.

    It is `in_c_order` if it will get only arrays in C order, so that a reproducer can be shorter.
    """

    program: Program
    entry: str
    text: str
    source: str = ""
    in_c_order: bool = False

    @property
    def function(self) -> Function:
        return self.program.function(self.entry)


@dataclass(frozen=True)
class Functions:
    """A batch of callables. An exception in the place of one is that kernel's own failure to compile."""

    loaded: Sequence[Callable[..., Any] | Exception]

    def function(self, number: int, /) -> Callable[..., Any]:
        if isinstance(function := self.loaded[number], Exception):
            raise function
        return function

    def close(self) -> None:
        pass


@dataclass(frozen=True)
class BaseTarget:
    """An outside compiler. It needs the distributions `packages`. A reduction compiles `batch` kernels together."""

    name: str

    dialect: ClassVar[Dialect] = Dialect()
    packages: ClassVar[tuple[str, ...]] = ()
    departures: ClassVar[tuple[Departure, ...]] = ()  # from ordinary Python, as its makers document them
    # Features of NumPy programs that it is known to refuse in one statement. A campaign learns the rest.
    refuses: ClassVar[tuple[str, ...]] = ("form:prange",)
    functions_a_process = 200  # after so many generated programs its worker is replaced, with all that they leaked
    forks_each_call = False  # whether each call of such a function has a process of its own, in case it damages memory
    functions_together = 1  # how many `compile_together` is worth giving
    compiles_each_shape = False  # whether other shapes or Python integers cost a compile, as other dtypes do
    math = "libm"
    forks = True
    run_seconds = 0.5
    compile_scale = 1.0
    batch = 8
    system_needs: ClassVar[tuple[Need, ...]] = ()  # what `samebits setup` installs, besides `packages`
    why_untimed = ""  # if a benchmark would time the adapter and not the compiler

    def translate(self, program: Program, entry: str) -> str:
        """The kernel in the compiler's idiom. It also runs outside workers, so it must not import the compiler."""
        return print_program(program)

    def load(self, kernel: Kernel) -> Callable[..., Any]:
        """Compiles one kernel. A ufunc takes its outputs by position; an undecorated function gives a NumPy scalar."""
        raise NotImplementedError(f"{type(self).__name__} must define `load` or `compile`")

    def compile(self, units: Sequence[Kernel]) -> Batch:
        return Functions(self.load_each(units))

    def load_each(self, kernels: Sequence[Kernel]) -> list[Callable[..., Any] | Exception]:
        loaded: list[Callable[..., Any] | Exception] = []
        for kernel in kernels:
            try:
                loaded.append(self.load(kernel))
            except Exception as error:
                loaded.append(error)
        return loaded

    def script(self, kernel: Kernel) -> str:
        """Python for a reproducer, which binds `kernel` to what `load` would give. `np` and `sys` are imported.

        By default it holds a copy of `load`, or of `compile`, with all that this reaches in the target's module.
        """
        is_batched = type(self).compile is not BaseTarget.compile
        try:
            target = standalone(self, "compile" if is_batched else "load")
            unit = standalone_kernel(kernel, target)
        except NeedsSamebits as need:
            return self.script_through_samebits(kernel, need)
        return f"{target}\n\n{unit}kernel = target.{'compile([unit]).function(0)' if is_batched else 'load(unit)'}\n"

    def script_through_samebits(self, kernel: Kernel, need: NeedsSamebits) -> str:
        """Returns the `script` of a target whose code cannot be copied."""
        return (
            f"{_through_samebits(self.name, need)}SOURCE = {quoted(kernel.source)}\n"
            f"kernel = target.compile([target.prepare(SOURCE, {kernel.entry!r}, {{}})]).function(0)\n"
        )

    def compile_function(self, subject: Subject, arguments: Sequence[Any]) -> Callable[..., Any]:
        """Returns a function of ordinary Python, compiled as it stands for these arguments. Any error is a refusal."""
        raise Unsupported("it takes only POST Python")

    def compile_together(self, functions: Sequence[tuple[Subject, Sequence[Any]]]) -> None:
        """Is told what `compile_function` may be asked for next, in case that is cheaper to compile at once."""

    def function_script(self, text: str, name: str, arguments: Sequence[Any]) -> str:
        """Python for a reproducer, which binds `python` and `compiled` to the function `name` of the module `text`.

        Both take `arguments`, and any others of those types and layouts. It runs outside workers, so it must neither
        import the compiler nor run the text. By default it holds a copy of `compile_function`, as `script` does.
        A string that it binds to `SOURCE` is shown in the report as what the compiler was given.
        """
        try:
            start = standalone(self, "compile_function") + _SUBJECT.format(source=quoted(text), name=name)
        except NeedsSamebits as need:
            start = _through_samebits(self.name, need) + _OWN_SUBJECT.format(source=quoted(text), name=name)
        return start + _COMPILED

    def noting_compiles(self, note: Callable[[bool], None]) -> AbstractContextManager[object]:
        """Gives a block in which `note` is told when a running function starts to compile more, and when that ends."""
        return nullcontext()

    def is_refusal(self, error: Exception) -> bool:
        """Whether an error from calling such a function is a refusal too, and no fault."""
        return isinstance(error, Unsupported)

    def refusal(self, error: Exception) -> Trouble:
        """Returns why such a function is unsupported, with the compiler's reason in one line."""
        return Trouble(Outcome.UNSUPPORTED, str(error) if isinstance(error, Unsupported) else describe_error(error))

    def accept(self, source: str) -> None:
        """Raises Refused if the compiler refuses this text. Only a dialect that `refuses` something needs it."""
        raise Unsupported("it is not given invalid programs")

    def accepting_script(self, source: str) -> str:
        """Python for a reproducer, which binds `accepted` to whether the compiler takes this text."""
        try:
            return standalone(self, "accept") + _ACCEPTING.format(source=quoted(source))
        except NeedsSamebits as need:
            return _through_samebits(self.name, need) + _ACCEPTING.format(source=quoted(source))

    def witnesses(self) -> Sequence[Witness]:
        """Returns the related targets to try, in order, to see whether a failure at run time is this compiler's."""
        return ()

    def flags(self) -> str:
        return ""

    @property
    def worker(self) -> str:
        return self.name

    @property
    def reordering(self) -> frozenset[str]:
        """Has "fastmath" or "parallel" if it compiles every ordinary function so."""
        return frozenset()

    @property
    def reference(self) -> BaseTarget | None:
        """The target that its ordinary functions must agree with, if it does not promise to agree with CPython."""
        return None

    @property
    def lacks(self) -> frozenset[str]:
        patterns = [item for item in self.dialect.lacks if " " not in item]
        return frozenset(str(t) for t in DTYPES if any(fnmatchcase(f"type:{t}", pattern) for pattern in patterns))

    def missing(self) -> str | None:
        absent = [name for name in self.packages if not _version(name)]
        return f"{' and '.join(absent)} must be installed: pip install {' '.join(absent)}" if absent else None

    def versions(self) -> dict[str, str]:
        return {name: _version(name) for name in self.packages}

    def settings(self) -> dict[str, Any]:
        return {}

    def unoptimized(self) -> Self:
        return self

    def kernel(self, program: Program, entry: str, source: str | None = None) -> Kernel:
        program = prune(program, entry)
        return Kernel(program, entry, self.translate(program, entry), source or print_program(program))

    def prepare(self, source: str | Path, export: str | None, memo: dict[Any, Any]) -> Any:
        if export is None:
            return self.accept(str(source))
        unit = read_once(source, memo)
        return self.kernel(unit.program, unit.exports[export], source if isinstance(source, str) else None)

    def classify(self, error: Exception, otherwise: Outcome) -> Trouble:
        for kind, outcome in _OUTCOMES.items():
            if isinstance(error, kind):
                return Trouble(outcome, str(error))
        return Trouble(otherwise, f"{type(error).__name__}: {error}\n{_frames_of(error)}".rstrip())


def dialect_of(target: Target) -> Dialect | None:
    """Returns the target's dialect, or None for a target that declares none, as our own backends do."""
    return target.dialect if isinstance(target, BaseTarget) else None


def takes_functions(target: Target) -> bool:
    """Whether a target compiles ordinary Python."""
    return isinstance(target, BaseTarget) and type(target).compile_function is not BaseTarget.compile_function


def read_once(source: str | Path, memo: dict[Any, Any]) -> Unit:
    if (Unit, source) not in memo:
        memo[Unit, source] = read_text(source) if isinstance(source, str) else read_path(source)
    return memo[Unit, source]


def _frames_of(error: Exception) -> str:
    """Returns the last frames of a traceback that are not a worker's own, with no folder above a package."""
    frames = [each for each in traceback.extract_tb(error.__traceback__) if not each.filename.startswith(_WORKERS)]
    for frame in frames:
        _, is_installed, below = frame.filename.rpartition("-packages/")
        frame.filename = below if is_installed else Path(frame.filename).name
    return "".join(traceback.format_list(frames[-4:]))


def _through_samebits(name: str, need: NeedsSamebits) -> str:
    """Returns Python that binds `target` by its name, less any folders."""
    return (
        f"{NEEDS_SAMEBITS}, since {need}.\n# Run it in the folder of the target.\n"
        "from samebits.harness.targets import TargetSettings, make_targets\n\n"
        f"(target,) = make_targets([{Path(name).name!r}], TargetSettings())\n"
    )


def _version(distribution: str) -> str:
    try:
        return metadata.version(distribution)
    except metadata.PackageNotFoundError:
        return ""
