"""An arm is one way to run a kernel. These are the ones that leave a file which another process can load."""

from __future__ import annotations

import ctypes
import pickle
import shutil
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from importlib import metadata
from importlib.util import find_spec
from pathlib import Path
from typing import Any, ClassVar

import numpy as np

from ...compiler import build, driver
from ...compiler.backends import get_backend
from ...compiler.errors import CompileError, DeviceLimit, Location, WrongArithmetic
from ...compiler.ir.dtypes import DTYPES
from ...compiler.ir.exports import Export, Layout, Parameter
from ...compiler.options import Options
from ...compiler.toolchain import missing_tool, run_tool
from ...compiler.ufunc import make_ufunc
from ...oracles.printer import print_program
from ...reports.benchmarks import FIXED, OTHER, OURS
from ...reports.redaction import Redactor
from ..setup.versions import tool_version
from ..targets.backends import adapter_for
from ..targets.postc import PostcTarget
from . import baseline
from .plain import with_single_indices
from .timing import fastest
from .workloads import Workload

NATIVE = "native"


class Unsupported(Exception):
    """The arm declines the kernel, as it is entitled to."""


@dataclass(frozen=True, slots=True)
class Call:
    """A bound kernel. `run` is timed; `deliver` then puts the results in the output arrays, if they are not there."""

    run: Callable[[], object]
    deliver: Callable[[], None] = lambda: None


@dataclass(frozen=True)
class Arm:
    """One picklable way to run a kernel, in a worker. Its compile time is `build`, `load` and a first call."""

    name: str
    role: ClassVar[str] = OTHER
    package: ClassVar[str] = ""  # what must be installed
    reloads: ClassVar[bool] = False  # `load` is cheap, so each round can have a new process

    @property
    def math(self) -> str:
        return "libm"

    @property
    def process(self) -> str:
        """The name of its worker. Arms that give the same name share the worker, and their arrays."""
        return NATIVE if self.reloads else self.name

    @property
    def environment(self) -> tuple[tuple[str, str], ...]:
        """The variables that its worker must have."""
        return ()

    def redacted(self, text: str) -> str:
        return Redactor.of(self.environment).text(text)

    def missing(self) -> str | None:
        is_there = not self.package or find_spec(self.package.replace("-", "_"))
        return None if is_there else f"it is not installed: pip install 'samebits[{self.package}]'"

    def versions(self) -> dict[str, str]:
        return {self.package: metadata.version(self.package)} if self.package else {}

    def identity(self) -> str:
        """All that must be the same for the times of two runs to be comparable."""
        return ""

    def device_kind(self) -> str | None:
        """The kind of its Vulkan device, such as "CPU"; None if it runs in the thread that calls it."""
        return None

    def more_careful(self) -> Arm | None:
        """Returns a slower, stricter form of the arm, if any, for a kernel on which this one's outputs are wrong."""
        return None

    def build(self, workload: Workload, folder: Path) -> None:
        """Compiles the workload into an empty folder, once for each function."""

    def tune(self, workload: Workload, folder: Path, arrays: Sequence[np.ndarray]) -> None:
        """May improve the build that has just given the right outputs. This is not counted as compile time."""

    def load(self, workload: Workload, folder: Path) -> Callable[..., Any]:
        raise NotImplementedError

    def bind(self, kernel: Callable[..., Any], workload: Workload, arrays: Sequence[np.ndarray]) -> Call:
        return Call(partial(kernel, *arrays))


@dataclass(frozen=True)
class PostcArm(Arm):
    options: Options
    role = OURS
    reloads = True

    @property
    def math(self) -> str:
        return driver.math_mode(self.options)

    @property
    def process(self) -> str:
        shared = f"vulkan {self.options.device}" if self.options.backend == "vulkan" else NATIVE
        return " ".join([shared, *map("=".join, self.environment)])

    @property
    def environment(self) -> tuple[tuple[str, str], ...]:
        return self.options.tools.environment

    def missing(self) -> str | None:
        return PostcTarget(self.name, self.options).missing()

    def versions(self) -> dict[str, str]:
        tag = "".join(self.name.partition("/")[0].partition(":")[1:])
        return {
            tool + tag: version for tool, version in adapter_for(self.options.backend).versions(self.options).items()
        }

    def identity(self) -> str:
        options = self.options
        words = [self.math, *options.cflags, *(f"no-{name}" for name in sorted(options.passes_off))]
        words += [
            *(f"no-workaround-{name}" for name in sorted(options.workarounds_off)),
            *["soft"] * options.soft_float,
        ]
        return " ".join([*words, device_of(options).name] if options.backend == "vulkan" else words)

    def device_kind(self) -> str | None:
        return device_of(self.options).kind if self.options.backend == "vulkan" else None

    def build(self, workload: Workload, folder: Path) -> None:
        text = f"{print_program(workload.program)}\n__all__ = [{workload.entry!r}]\n"
        (source := folder / "kernel.py").write_text(text, encoding="utf-8")
        exports: list[Export] = []
        try:
            build(
                source,
                folder / f"libkernel{get_backend(self.options.backend).artifact_ext}",
                use_cache=False,
                observe=lambda stage, module, _: exports.extend(module.exports * (stage == driver.FRONT_END)),
                **vars(self.options),
            )
        except CompileError as error:
            is_lacking = all(diagnostic.code == "PP902" for diagnostic in error.diagnostics)
            if is_lacking and not isinstance(error, WrongArithmetic):
                raise Unsupported(error.diagnostics[0].message) from None
            raise
        (folder / "exports.pickle").write_bytes(pickle.dumps(exports))

    def load(self, workload: Workload, folder: Path) -> Callable[..., Any]:
        backend, exports = get_backend(self.options.backend), pickle.loads((folder / "exports.pickle").read_bytes())
        return backend.open(folder / f"libkernel{backend.artifact_ext}", exports, self.options)[workload.entry]


@dataclass(frozen=True)
class BaselineArm(Arm):
    cc: tuple[str, ...]
    care: int = 0
    role = FIXED
    reloads = True

    def missing(self) -> str | None:
        return missing_tool(self.cc, "a C compiler", "CC")

    def versions(self) -> dict[str, str]:
        return {"baseline cc": tool_version(self.cc)}

    def identity(self) -> str:
        return f"version {baseline.VERSION}"

    def more_careful(self) -> Arm | None:
        return replace(self, care=self.care + 1) if self.care + 1 < len(baseline.CARES) else None

    def build(self, workload: Workload, folder: Path) -> None:
        (folder / "kernel.c").write_text(baseline.baseline_source(workload.program, workload.entry), encoding="utf-8")
        self._compile(folder, baseline.forms(workload.program)[0], "kernel.so")

    def tune(self, workload: Workload, folder: Path, arrays: Sequence[np.ndarray]) -> None:
        """Keeps the fastest of its forms, so that no other C under `cc -O2` is ahead by luck."""
        others = enumerate(baseline.forms(workload.program)[1:])
        files = [folder / "kernel.so", *(self._compile(folder, form, f"{number}.so") for number, form in others)]
        calls = [partial(_ufunc_of(file, baseline.LOOP_SYMBOL, workload), *arrays) for file in files]
        shutil.copy(files[fastest(calls)], folder / "fastest.so")

    def load(self, workload: Workload, folder: Path) -> Callable[..., Any]:
        tuned = folder / "fastest.so"
        return _ufunc_of(tuned if tuned.exists() else folder / "kernel.so", baseline.LOOP_SYMBOL, workload)

    def _compile(self, folder: Path, form: Sequence[str], name: str) -> Path:
        flags = [*baseline.FLAGS, f"-DCARE={self.care}", *form, *baseline.CARES[self.care]]
        run_tool(self.cc, [*flags, "kernel.c", "-o", name, "-lm"], folder)
        return folder / name


@dataclass(frozen=True)
class PostpycArm(Arm):
    package = "postpyc"
    reloads = True

    def build(self, workload: Workload, folder: Path) -> None:
        from postpyc.build import BuildError, build_file  # pyright: ignore[reportMissingImports]

        # It has no `a[i, j]`, which costs it nothing to do without.
        (source := folder / "kernel.py").write_text(print_program(with_single_indices(workload.program)), "utf-8")
        try:
            build_file(source, output=folder / "kernel.so")
        except BuildError as error:
            if str(error).startswith("Compiler errors"):
                raise Unsupported(str(error).splitlines()[1].strip().replace(f"{folder}/", "")) from None
            raise

    def load(self, workload: Workload, folder: Path) -> Callable[..., Any]:
        return _ufunc_of(folder / "kernel.so", f"{workload.entry}_ufunc_loop", workload)


def device_of(options: Options) -> Any:
    from ...compiler.backends.vulkan.session import device_info

    return device_info(options)


def declines(error: Exception) -> bool:
    return isinstance(error, Unsupported | DeviceLimit)


def _ufunc_of(path: Path, symbol: str, workload: Workload) -> np.ufunc:
    """A loop of NumPy's ABI as a real ufunc, so that every native arm pays the same for a call."""
    library, given = ctypes.CDLL(str(path)), workload.function.layout
    layout = Layout(given.inputs, given.outputs) if given else Layout(((),) * len(workload.function.params), ((),))
    dtypes = {dtype.numpy_name: dtype for dtype in DTYPES}
    parameters = tuple(Parameter(operand.name, dtypes[operand.dtype]) for operand in workload.operands)
    export = Export(workload.entry, "", parameters, None, layout, Location(str(path)))
    return make_ufunc(export, ctypes.cast(library[symbol], ctypes.c_void_p).value or 0, library)
