"""What a compiler must offer to be tested."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, Protocol

from .outcomes import Outcome, Trouble

# In a worker of ordinary Python, this names a folder that lasts for the whole run, in which a target may keep builds.
BUILDS_VARIABLE = "SAMEBITS_BUILDS"


class Batch(Protocol):
    """Compiled kernels, in the order of their units."""

    def function(self, number: int, /) -> Callable[..., Any]:
        """Returns a kernel. A ufunc takes its outputs by position; an undecorated one, NumPy scalars and arrays.

        A workgroup kernel is first indexed with `Launch.subscript`, and prints to `sys.stdout`.
        """
        ...

    def close(self) -> None: ...


class Target(Protocol):
    """A picklable, hashable description of a compiler. `prepare`, `compile` and `classify` run in a worker."""

    @property
    def name(self) -> str: ...

    @property
    def math(self) -> str:
        """The mode whose bits it promises: "libm" or "portable"."""
        ...

    @property
    def lacks(self) -> frozenset[str]:
        """The dtypes that it does not have, such as "Float16". `prepare` refuses them as unsupported."""
        ...

    @property
    def worker(self) -> str:
        """The name of its worker. Targets that give the same name share a process."""
        ...

    @property
    def forks(self) -> bool:
        """Whether its compiled code still works in a forked child."""
        ...

    @property
    def run_seconds(self) -> float:
        """The CPU time that one kernel may take on all its inputs, beyond a multiple of what the oracle took."""
        ...

    @property
    def compile_scale(self) -> float:
        """How many times longer than `cc -O2` it may take to compile."""
        ...

    def missing(self) -> str | None:
        """The remedy, if it cannot run on this machine."""
        ...

    def versions(self) -> dict[str, str]:
        """The version of each tool that it uses."""
        ...

    def settings(self) -> dict[str, Any]:
        """The fields of TargetSettings that make this target again, for a finding's record."""
        ...

    def prepare(self, source: str | Path, export: str | None, memo: dict[Any, Any]) -> Any:
        """Does the work on one kernel alone, such as refusing it. The worker's other targets share the `memo`."""
        ...

    def compile(self, units: Sequence[Any]) -> Batch:
        """Compiles what `prepare` returned. If it fails, the harness splits the batch to find the kernel at fault."""
        ...

    def classify(self, error: Exception, otherwise: Outcome) -> Trouble:
        """What an exception from any stage means. A refusal is WRONGLY_REFUSED until the judge has seen its codes."""
        ...

    def unoptimized(self) -> Target:
        """The same target with its optional passes off."""
        ...


def subgroup_sizes_of(target: Target) -> tuple[int, ...]:
    """The `subgroup_sizes` at which a target runs workgroup kernels; none if it has no such kernels.

    A target may ask its device, so this runs in a worker.
    """
    return tuple(getattr(target, "subgroup_sizes", ()))
