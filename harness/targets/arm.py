"""An arm is a target as a benchmark times it. An adapter subclasses Arm for what it needs only for timing."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any, ClassVar, Generic, TypeVar

import numpy as np

from ...oracles.case import Launch
from ...reports.benchmarks import OTHER
from ..errors import Unavailable
from .base import Kernel
from .outcomes import Outcome
from .protocol import Batch, Target, subgroup_sizes_of

T = TypeVar("T", bound=Target, covariant=True)
Ufunc = Callable[..., Any]

# The worker of our CPU backends. Arms that share it share their arrays too, and take turns with the baseline.
CPU_WORKER = "cpu"


@dataclass(frozen=True, slots=True)
class Call:
    """A bound kernel. `run` is timed; `deliver` then puts the results in the output arrays, if they are not there."""

    run: Callable[[], object]
    deliver: Callable[[], None] = lambda: None


@dataclass(frozen=True, slots=True)
class _Owned:
    """A kernel with the batch that owns its code, and so must live as long."""

    batch: Batch
    function: Any

    def __call__(self, *arrays: np.ndarray) -> object:
        return self.function(*arrays)

    def __getitem__(self, launch: object) -> Ufunc:
        return self.function[launch]


@dataclass(frozen=True)
class Arm(Generic[T]):
    """Compiles and calls a ufunc as a campaign does. Its compile time is that of `build`, `load` and a first call."""

    target: T

    role: ClassVar[str] = OTHER
    reloads: ClassVar[bool] = False  # `load` only opens what `build` left, so each round can have a new process
    compiles: ClassVar[bool] = True

    @property
    def name(self) -> str:
        return self.target.name

    @property
    def worker(self) -> str:
        """The name of its worker. Any further lines are VARIABLE=VALUE, for the worker's environment."""
        return CPU_WORKER if self.reloads else self.target.worker

    def missing(self) -> str | None:
        return self.target.missing()

    def versions(self) -> dict[str, str]:
        return self.target.versions()

    def identity(self) -> str:
        """Returns all that must be the same for the times of two runs to be comparable."""
        return ""

    def rivals(self) -> list[str]:
        """Returns the names of the arms that it is measured against, besides the baseline."""
        return []

    def device_kind(self) -> str | None:
        """Returns the kind of its Vulkan device, such as "CPU"; None if it runs in the thread that calls it."""
        return None

    def has_workgroups(self) -> bool:
        return bool(subgroup_sizes_of(self.target))

    def without_each_pass(self) -> list[Arm]:
        """Returns an arm for each optional pass, with that pass off. It runs in a worker."""
        return []

    def more_careful(self) -> Arm | None:
        """Returns a slower, stricter form of the arm, if any, for a kernel on which this one's outputs are wrong."""
        return None

    def build(self, kernel: Kernel, folder: Path) -> None:
        """Compiles the kernel into an empty folder, once for all its layouts."""

    def tune(self, kernel: Kernel, folder: Path, fastest: Callable[[Sequence[Ufunc]], int]) -> None:
        """May improve the build that has just given the right outputs. This is not counted as compile time."""

    def load(self, kernel: Kernel, folder: Path) -> Ufunc:
        batch = self.target.compile([self.target.prepare(kernel.source, kernel.entry, {})])
        return _Owned(batch, batch.function(0))

    def bind(self, ufunc: Ufunc, kernel: Kernel, arrays: Sequence[np.ndarray]) -> Call:
        return Call(partial(ufunc, *arrays))

    def bind_launch(
        self, loaded: Any, kernel: Kernel, launch: Launch, arrays: Sequence[np.ndarray]
    ) -> Callable[[], object]:
        """Returns what launches a workgroup kernel. `arrays` has one of no dimensions for a scalar."""
        given = [
            (param, each if each.ndim else each[()]) for param, each in zip(kernel.function.params, arrays, strict=True)
        ]
        named = {param.name: value for param, value in given if param.kind == "keyword"}
        return partial(loaded[launch.subscript], *(value for param, value in given if param.name not in named), **named)

    def refusal(self, error: Exception) -> str | None:
        """Returns why the compiler declines the kernel, or None if the error is a failure."""
        try:
            trouble = self.target.classify(error, Outcome.COMPILER_CRASH)
        except Unavailable:
            return None
        return None if trouble.outcome.failed else trouble.detail
