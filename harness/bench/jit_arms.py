"""The arms whose code lives in the process that made it."""

from __future__ import annotations

import platform
import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import partial
from importlib import import_module
from pathlib import Path
from typing import Any

import numpy as np

from ...compiler.options import Options
from ...oracles.dtypes import BUILTIN_NAMES
from ...oracles.printer import print_program
from ..targets import Target
from ..targets.outcomes import Outcome
from .arms import Arm, Call, Unsupported, device_of
from .data import CONTIGUOUS, Operand
from .plain import define, plain_source
from .workloads import Workload

_COLOURS = re.compile(r"\x1b\[[0-9;]*m")
_PYTHON_DTYPES = {dtype.numpy_name for dtype in BUILTIN_NAMES}


@dataclass(frozen=True)
class CPythonArm(Arm):
    """Runs the kernel in CPython on lists, where it is fastest. Making the lists is not timed."""

    def versions(self) -> dict[str, str]:
        return {"python": platform.python_version()}

    def load(self, workload: Workload, folder: Path) -> Callable[..., Any]:
        np.seterr(all="ignore")
        return define(plain_source(workload.program, on_lists=True))[workload.entry]

    def bind(self, kernel: Callable[..., Any], workload: Workload, arrays: Sequence[np.ndarray]) -> Call:
        lists = [
            _as_list(array[:, None] if operand.is_array and array.ndim == 1 else array)
            for operand, array in zip(workload.operands, arrays, strict=True)
        ]

        def run() -> None:
            try:
                if workload.function.returns:
                    lists[-1] = list(map(kernel, *lists[:-1]))
                else:
                    list(map(kernel, *lists))
            except (ArithmeticError, ValueError) as error:
                raise Unsupported(f"Python raises where the kernel language does not: {error}") from None

        def deliver() -> None:
            for operand, array, items in zip(workload.operands, arrays, lists, strict=True):
                if operand.is_output:
                    try:
                        array[...] = np.array(items, array.dtype).reshape(array.shape)
                    except OverflowError:
                        raise Unsupported("Python's integers do not wrap") from None

        return Call(run, deliver)


def _as_list(array: np.ndarray) -> list[Any]:
    """Returns the array as nested lists. A type that Python lacks stays a NumPy scalar, which rounds and wraps."""
    if array.dtype.name in _PYTHON_DTYPES:
        return array.tolist()
    return list(array) if array.ndim == 1 else [_as_list(row) for row in array]


@dataclass(frozen=True)
class NumbaArm(Arm):
    package = "numba"

    def load(self, workload: Workload, folder: Path) -> Callable[..., Any]:
        numba = import_module("numba")
        namespace = define(plain_source(workload.program, on_lists=False))
        core = namespace[workload.entry]
        for function in workload.program.functions:
            namespace[function.name] = self._jit()(namespace[function.name])
        types = [_numba_type(operand) for operand in workload.operands]
        with self._refusals():
            if layout := workload.function.layout:
                return numba.guvectorize([f"void({', '.join(types)})"], str(layout), **self._options())(core)
            made = numba.vectorize([f"{types[-1]}({', '.join(types[:-1])})"], **self._options())(core)
        # Numba's own wrapper of the ufunc adds to each call.
        return getattr(made, "ufunc", made)

    def _jit(self) -> Callable[..., Any]:
        return import_module("numba").njit(error_model="numpy")

    def _options(self) -> dict[str, Any]:
        return {"nopython": True}

    @contextmanager
    def _refusals(self) -> Iterator[None]:
        errors = import_module("numba.core.errors")
        try:
            yield
        except (errors.NumbaError, NotImplementedError, NameError) as error:
            lines = [
                line
                for line in _COLOURS.sub("", str(error)).splitlines()
                if line.strip() and not line.startswith("Failed in")
            ]
            raise Unsupported(lines[0] if lines else type(error).__name__) from None


def _numba_type(operand: Operand) -> str:
    """Returns an operand's Numba type, marked contiguous if it is, without which a gufunc is not vectorized."""
    name = "boolean" if operand.dtype == "bool" else operand.dtype
    axes = [":"] * max(len(operand.shape) - 1, 1)
    if operand.layout == CONTIGUOUS and len(operand.shape) > 1:
        axes[-1] = "::1"
    return f"{name}[{', '.join(axes)}]" if operand.is_array else name


@dataclass(frozen=True)
class NumbaVulkanArm(NumbaArm):
    """numba-vulkan, on our backend's device. It starts with its default, and faster, 32-bit integers."""

    options: Options
    narrow: bool = True
    package = "numba-vulkan"

    @property
    def process(self) -> str:
        return self.name if self.narrow else f"{self.name} wide"

    @property
    def environment(self) -> tuple[tuple[str, str], ...]:
        return ("NUMBA_VULKAN_CACHE", "0"), ("NUMBA_VULKAN_INT64", "0" if self.narrow else "1")

    def missing(self) -> str | None:
        try:
            return super().missing() or (device_of(self.options) and None)
        except RuntimeError as error:
            return str(error)

    def identity(self) -> str:
        return device_of(self.options).name

    def device_kind(self) -> str | None:
        return device_of(self.options).kind

    def more_careful(self) -> Arm | None:
        return replace(self, narrow=False) if self.narrow else None

    def load(self, workload: Workload, folder: Path) -> Callable[..., Any]:
        import_module("numba_vulkan").select_device(self.identity())
        return super().load(workload, folder)

    def bind(self, kernel: Callable[..., Any], workload: Workload, arrays: Sequence[np.ndarray]) -> Call:
        is_gufunc = workload.function.layout is not None
        call = partial(kernel, *arrays) if is_gufunc else partial(kernel, *arrays[:-1], out=arrays[-1])
        with self._refusals():
            call()  # which is when it compiles
        return Call(call)

    def _jit(self) -> Callable[..., Any]:
        return import_module("numba_vulkan").jit

    def _options(self) -> dict[str, Any]:
        return {"target": "vulkan"}


@dataclass(frozen=True)
class TargetArm(Arm):
    """Any other target, compiled and called as a campaign does it."""

    target: Target

    @property
    def math(self) -> str:
        return self.target.math

    def missing(self) -> str | None:
        return self.target.missing()

    def versions(self) -> dict[str, str]:
        return self.target.versions()

    def load(self, workload: Workload, folder: Path) -> Callable[..., Any]:
        try:
            unit = self.target.prepare(print_program(workload.program), workload.entry, {})
            batch = self.target.compile([unit])
            function = batch.function(0)
        except Exception as error:
            trouble = self.target.classify(error, Outcome.COMPILER_CRASH)
            if trouble.outcome.failed:
                raise
            raise Unsupported(trouble.detail) from None
        # The batch owns the code, so it must live as long as the function does.
        return partial(lambda _, function, *arrays: function(*arrays), batch, function)
