"""A backend of postc as it is in another folder, such as an older revision. It is imported beside today's."""

from __future__ import annotations

import dataclasses
import hashlib
import importlib
import importlib.util
import shlex
import sys
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, NamedTuple, cast

from ...compiler.backends.protocol import ASSEMBLY
from ...compiler.errors import CompileError
from ...compiler.limits import deep_recursion, paused_collection
from .outcomes import Outcome, Trouble
from .postc import PostcBatch, PostcTarget

_AS_TODAY = (
    "math",
    "lacks",
    "worker",
    "forks",
    "run_seconds",
    "compile_scale",
    "subgroup_sizes",
    "versions",
    "settings",
)


class Listing(NamedTuple):
    """A kernel's IR after the last pass, and its emitted code under the outside compiler's flags, as text."""

    ir: str
    code: str


@dataclass(frozen=True)
class RevisionTarget:
    """The compiler in `folder`, with the options of `like`. It uses only names that the first release had too."""

    name: str
    folder: Path
    like: PostcTarget

    def __getattr__(self, name: str) -> Any:
        """How it is run, and what it needs, are as for today's backend."""
        if name in _AS_TODAY:
            return getattr(self.like, name)
        raise AttributeError(name)

    def unoptimized(self) -> RevisionTarget:
        return replace(self, like=self.like.unoptimized())

    def missing(self) -> str | None:
        """Raises whatever importing the compiler does."""
        if (backend := self.like.options.backend) not in self._module("backends").BACKEND_NAMES:
            return f"there is no backend named {backend}"
        self._module("driver").pipeline(self._options())
        return None

    def prepare(self, source: str | Path, export: str | None, memo: dict[Any, Any]) -> Any:
        driver = self._module("driver")
        if (self.folder, source) not in memo:
            memo[self.folder, source] = driver.analyze_text(source)
        module = memo[self.folder, source]
        if export is None:
            return module
        (wanted,) = (each for each in module.exports if each.name == export)
        reached = self._module("ir.nodes").reachable(module.functions, [wanted.core])
        functions = {name: replace(each, exported=name == wanted.core) for name, each in reached.items()}
        module = replace(module, functions=functions, exports=(wanted,))
        driver.check_support(module, self._options())
        return module

    def compile(self, units: Sequence[Any]) -> PostcBatch:
        driver = self._module("driver")
        merged = driver.merge({f"k{number}": unit for number, unit in enumerate(units)})
        return PostcBatch(driver.load_module(merged, self._options()), [each.name for each in merged.exports])

    def classify(self, error: Exception, otherwise: Outcome) -> Trouble:
        errors = self._module("errors")
        if isinstance(error, errors.CompileError):
            diagnostics = cast(CompileError, error).diagnostics
            codes = tuple(each.code for each in diagnostics)
            outcome = Outcome.UNSUPPORTED if set(codes) == {"PP902"} else Outcome.WRONGLY_REFUSED
            return Trouble(outcome, diagnostics[0].message, codes=codes)
        outcome = Outcome.UNJUDGED if isinstance(error, errors.DeviceLimit) else otherwise
        return Trouble(outcome, f"{type(error).__name__}: {error}")

    def listing(self, source: str, export: str) -> Listing | Trouble:
        """Compiles a kernel as far as its emitted code. It runs in a worker."""
        driver, options = self._module("driver"), self._options()
        try:
            with deep_recursion(), paused_collection():
                lowered = driver.lower(self.prepare(source, export, {}), options)
                backend = self._module("backends").get_backend(options.backend)
                if ASSEMBLY in getattr(backend, "inner_stages", ()):
                    code = backend.dump(ASSEMBLY, lowered, options)
                else:
                    code = self.like.adapter.as_text(driver.emit(lowered, options))
                flags = getattr(sys.modules[type(backend).__module__], f"{backend.name}_flags", lambda _: ())(options)
                heading = f"// {shlex.join(flags)}\n" * bool(flags)
                return Listing(self._module("ir.printer").format_module(lowered), heading + code)
        except Exception as error:
            return self.classify(error, Outcome.COMPILER_CRASH)

    def _options(self) -> Any:
        """Today's options, less those that the revision does not have."""
        theirs, ours = self._module("options"), self.like.options

        def converted(value: Any, kind: Any, **changes: Any) -> Any:
            names = [each.name for each in dataclasses.fields(kind) if hasattr(value, each.name)]
            return kind(**{name: getattr(value, name) for name in names} | changes)

        return converted(ours, theirs.Options, tools=converted(ours.tools, theirs.Tools), verify=False)

    def _module(self, name: str) -> Any:
        """The compiler imports its own modules relatively, so it works under any name."""
        package = f"postc_{hashlib.sha256(bytes(self.folder)).hexdigest()[:12]}"
        if package not in sys.modules:
            spec = importlib.util.spec_from_file_location(package, self.folder / "__init__.py")
            assert spec and spec.loader
            spec.loader.exec_module(sys.modules.setdefault(package, importlib.util.module_from_spec(spec)))
        return importlib.import_module(f"{package}.{name}")
