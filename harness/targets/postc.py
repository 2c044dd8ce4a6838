"""The backends of our own compiler, as targets."""

from __future__ import annotations

import shlex
import traceback
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from ...compiler import driver
from ...compiler.backends import get_backend
from ...compiler.errors import CompileError, DeviceLimit, InvalidIR, ToolFailed, ToolMissing
from ...compiler.ir.nodes import Module
from ...compiler.library import Library
from ...compiler.options import ALL, Options
from ...compiler.passes.dce import drop_unreachable_functions
from ..errors import Unavailable
from ..outcomes import Outcome, Trouble
from ..tools.versions import backend_versions

_BACKEND_LACKS = "PP902"


@dataclass(frozen=True, slots=True)
class PostcTarget:
    name: str
    options: Options

    def with_options(self, **changes: Any) -> PostcTarget:
        return replace(self, options=replace(self.options, **changes))

    def unoptimized(self) -> PostcTarget:
        return self.with_options(passes_off=frozenset([ALL]))

    @property
    def math(self) -> str:
        return self.options.math or get_backend(self.options.backend).default_math

    @property
    def lacks(self) -> frozenset[str]:
        return frozenset(dtype.name for dtype in get_backend(self.options.backend).lacks)

    @property
    def forks(self) -> bool:
        return self.options.backend != "vulkan"

    @property
    def worker(self) -> str:
        return "cpu" if self.forks else "vulkan"

    @property
    def run_seconds(self) -> float:
        # A Vulkan driver may put off compiling until the first dispatch.
        return 0.5 if self.forks else 60.0

    @property
    def compile_scale(self) -> float:
        return 1.0 if self.forks else 4.0

    def missing(self) -> str | None:
        return get_backend(self.options.backend).missing(self.options)

    def versions(self) -> dict[str, str]:
        return backend_versions(self.options)

    def settings(self) -> dict[str, Any]:
        return {
            "math": self.math,
            "no_workarounds": ALL in self.options.workarounds_off,
            "no_passes": ALL in self.options.passes_off,
            "soft_float": self.options.soft_float,
            "device": self.options.device,
            "cflags": shlex.join(self.options.cflags) or None,
        }

    def prepare(self, source: str | Path, export: str | None, memo: dict[Any, Any]) -> Module:
        key = (PostcTarget, source, self.options.debug)
        if key not in memo:
            analyze = driver.analyze_text if isinstance(source, str) else driver.analyze
            memo[key] = analyze(source, debug=self.options.debug)  # pyright: ignore[reportArgumentType]
        module: Module = memo[key]
        if export is None:
            return module
        module = _narrowed(module, export)
        driver.check_support(module, self.options)
        return module

    def compile(self, units: Sequence[Module]) -> _Batch:
        merged = driver.merge({f"k{number}": unit for number, unit in enumerate(units)})
        names = [f"k{number}_{unit.exports[0].name}" for number, unit in enumerate(units)]
        return _Batch(driver.load_module(merged, self.options), names)

    def classify(self, error: Exception, otherwise: Outcome) -> Trouble:
        match error:
            case ToolMissing():
                raise Unavailable(f"{self.name} is unavailable: {error}")
            case CompileError(diagnostics=diagnostics):
                codes = tuple(diagnostic.code for diagnostic in diagnostics)
                if set(codes) == {_BACKEND_LACKS}:
                    return Trouble(Outcome.UNSUPPORTED, diagnostics[0].message, codes=codes)
                return Trouble(Outcome.WRONGLY_REFUSED, str(error), codes=codes)
            case DeviceLimit():
                return Trouble(Outcome.UNJUDGED, str(error))
            case InvalidIR():
                return Trouble(Outcome.INVALID_OUTPUT, str(error), error.after)
            case ToolFailed():
                died = not error.output.startswith("exit status") and error.tool != "spirv-val"
                return Trouble(Outcome.COMPILER_CRASH if died else Outcome.INVALID_OUTPUT, str(error), error.tool)
        frames = "".join(traceback.format_tb(error.__traceback__, limit=-4))
        return Trouble(otherwise, f"{type(error).__name__}: {error}\n{frames}".rstrip())


def _narrowed(module: Module, name: str) -> Module:
    """Only what one export needs, so that a fault in another function is not laid at its door."""
    export = next((item for item in module.exports if item.name == name), None)
    if export is None:
        raise LookupError(f"the compiler does not export {name!r}")
    functions = {key: replace(function, exported=key == export.core) for key, function in module.functions.items()}
    return drop_unreachable_functions(replace(module, functions=functions, exports=(export,)))


@dataclass(frozen=True, slots=True)
class _Batch:
    library: Library
    names: list[str]

    def function(self, number: int) -> Callable[..., Any]:
        return self.library[self.names[number]]

    def close(self) -> None:
        Library.close(self.library)
