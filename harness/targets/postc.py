"""The backends of our own compiler, as targets."""

from __future__ import annotations

import shlex
import traceback
import zlib
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from ...compiler import driver
from ...compiler.backends import get_backend
from ...compiler.errors import CompileError, DeviceLimit, InvalidIR, ToolFailed, ToolMissing, WrongArithmetic
from ...compiler.ir.nodes import Module, walk
from ...compiler.launch import CPU_LIMITS
from ...compiler.library import Library
from ...compiler.limits import deep_recursion, paused_collection
from ...compiler.options import ALL, Options
from ...compiler.passes.dce import drop_unreachable_functions
from ...reports.redaction import Redactor
from ..errors import Unavailable
from .backends import adapter_for
from .backends.adapter import Adapter
from .hosting.host import Host, HostFailure
from .hosting.library import HostedLibrary, is_hosted, load_anywhere
from .outcomes import Outcome, Trouble
from .pass_counts import PassCounter, changed_functions

_BACKEND_LACKS = "PP902"
_BATCHES_TO_ONE_VERIFIED = 8


@dataclass(frozen=True, slots=True)
class PostcTarget:
    """A backend, or a variant of one. The first `own_cflags` of its flags come with the variant's name."""

    name: str
    options: Options
    own_cflags: int = field(default=0, kw_only=True)

    def with_options(self, **changes: Any) -> PostcTarget:
        return replace(self, options=replace(self.options, **changes))

    def unoptimized(self) -> PostcTarget:
        return self.with_options(passes_off=frozenset([ALL]))

    @property
    def adapter(self) -> Adapter:
        return adapter_for(self.options.backend)

    @property
    def math(self) -> str:
        return self.options.math or get_backend(self.options.backend).default_math

    @property
    def lacks(self) -> frozenset[str]:
        return frozenset(dtype.name for dtype in get_backend(self.options.backend).lacks)

    @property
    def subgroup_sizes(self) -> tuple[int, ...]:
        device = self.adapter.device(self.options)
        return (device.subgroup_size,) if device else CPU_LIMITS.subgroup_sizes

    @property
    def forks(self) -> bool:
        return not self.adapter.is_device

    @property
    def worker(self) -> str:
        variables = (f"{name}={value}" for name, value in self.options.tools.environment)
        return "\n".join(["cpu" if self.forks else self.options.backend, *variables])

    @property
    def run_seconds(self) -> float:
        # A driver may put off compiling until the first dispatch.
        return 2.0 if is_hosted(self.options) else 0.5 if self.forks else 60.0

    @property
    def compile_scale(self) -> float:
        return 1.0 if self.forks and not is_hosted(self.options) else 4.0

    def missing(self) -> str | None:
        remedy = self.adapter.remedy(self.name, self.options) or get_backend(self.options.backend).missing(self.options)
        return remedy and redactor_of(self).text(remedy)

    def versions(self) -> dict[str, str]:
        return {tool: redactor_of(self).text(version) for tool, version in self.adapter.versions(self.options).items()}

    def settings(self) -> dict[str, Any]:
        return {
            "math": self.math,
            "no_workarounds": ALL in self.options.workarounds_off,
            "no_passes": ALL in self.options.passes_off,
            "soft_float": self.options.soft_float,
            "device": self.options.device,
            "cflags": shlex.join(self.options.cflags[self.own_cflags :]) or None,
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
        if self.options.tools.emulator and self.math == "libm" and _needs_inexact_libm(module):
            raise _OtherLibm
        return module

    def compile(self, units: Sequence[Module], counts_passes: bool = False) -> PostcBatch:
        merged = self._merged(units)
        names = [f"k{number}_{unit.exports[0].name}" for number, unit in enumerate(units)]
        options = self.options
        if not _verifies_each_pass(units):
            options = replace(options, verify=False, check_allocation=options.verify)
        counter = PassCounter(merged, instruments=self.forks and not is_hosted(options)) if counts_passes else None
        # So that the collector comes once the IR is gone, and not between the stages.
        with paused_collection():
            return PostcBatch(load_anywhere(merged, options, counter), names, counter)

    def optional_passes(self) -> list[str]:
        """Only a worker may ask, since a pipeline may depend on the device."""
        return list(dict.fromkeys(step.name for step in driver.pipeline(self.options) if step.optional))

    def passes(self) -> list[str]:
        return [step.name for step in driver.pipeline(self.options)]

    def is_changed_by(self, name: str, source: str, export: str) -> bool:
        """Whether the pass `name` changes a kernel. It runs in a worker, and goes no further than it must."""
        steps = list(driver.pipeline(self.options))
        try:
            module = self._merged([self.prepare(source, export, {})])
            with deep_recursion(), paused_collection():
                while any(step.name == name for step in steps):
                    before, module = module, steps[0].run(module)
                    if steps.pop(0).name == name and any(changed_functions(before.functions, module)):
                        return True
        except Exception as error:
            # A kernel on which the compiler fails is as much worth judging.
            return self.classify(error, Outcome.COMPILER_CRASH).outcome.failed
        return False

    def _merged(self, units: Sequence[Module]) -> Module:
        return replace(driver.merge({f"k{number}": unit for number, unit in enumerate(units)}), loops_only=self.forks)

    def classify(self, error: Exception, otherwise: Outcome) -> Trouble:
        trouble = self._trouble(error, otherwise)
        return replace(trouble, detail=redactor_of(self).text(trouble.detail))

    def _trouble(self, error: Exception, otherwise: Outcome) -> Trouble:
        match error:
            case ToolMissing():
                raise Unavailable(f"{self.name} is unavailable: {error}")
            case WrongArithmetic():
                # As unsupported, every float kernel would be passed over, and a broken driver would pass.
                raise Unavailable(f"{self.name} cannot be judged: {error.diagnostics[0].message}")
            case CompileError(diagnostics=diagnostics):
                codes = tuple(diagnostic.code for diagnostic in diagnostics)
                if set(codes) == {_BACKEND_LACKS}:
                    return Trouble(Outcome.UNSUPPORTED, diagnostics[0].message, codes=codes)
                return Trouble(Outcome.WRONGLY_REFUSED, str(error), codes=codes)
            case _OtherLibm():
                return Trouble(Outcome.UNSUPPORTED, "another machine's libm need not give the oracle's bits")
            case HostFailure():
                return error.trouble
            case DeviceLimit():
                return Trouble(Outcome.UNJUDGED, str(error))
            case InvalidIR():
                return Trouble(Outcome.INVALID_OUTPUT, str(error), error.after)
            case ToolFailed():
                died = not error.output.startswith("exit status") and error.tool != "spirv-val"
                return Trouble(Outcome.COMPILER_CRASH if died else Outcome.INVALID_OUTPUT, str(error), error.tool)
        frames = "".join(traceback.format_tb(error.__traceback__, limit=-4))
        return Trouble(otherwise, f"{type(error).__name__}: {error}\n{frames}".rstrip())


def redactor_of(target: object) -> Redactor:
    """Returns what hides the values of a variant's `env`, which its tools may print. It hides nothing for others."""
    return Redactor.of(target.options.tools.environment if isinstance(target, PostcTarget) else ())


def _verifies_each_pass(units: Sequence[Module]) -> bool:
    """Whether to verify after every pass, which adds half to the compiler's time. The last pass is always verified.

    A kernel that fails is judged again alone, so the sample of batches is only for flaws that a later pass hides.
    """
    return len(units) == 1 or zlib.crc32(units[0].digest.encode()) % _BATCHES_TO_ONE_VERIFIED == 0


class _OtherLibm(Exception):
    pass


def _needs_inexact_libm(module: Module) -> bool:
    ops = (op for function in module.functions.values() for op in walk(function.body))
    return any(op.name == "math" or (op.name == "pow" and op.results[0].type.is_float) for op in ops)


def _narrowed(module: Module, name: str) -> Module:
    """Returns the module cut to what one export needs, so that it is not blamed for another function's fault."""
    export = next((item for item in module.exports if item.name == name), None)
    if export is None:
        raise LookupError(f"the compiler does not export {name!r}")
    functions = {key: replace(function, exported=key == export.core) for key, function in module.functions.items()}
    return drop_unreachable_functions(replace(module, functions=functions, exports=(export,)))


@dataclass(frozen=True, slots=True)
class PostcBatch:
    library: Library
    names: list[str]
    counter: PassCounter | None = None

    @property
    def host(self) -> Host | None:
        return self.library.host if isinstance(self.library, HostedLibrary) else None

    def function(self, number: int) -> Callable[..., Any]:
        return self.library[self.names[number]]

    def close(self) -> None:
        Library.close(self.library)
