"""Our backends, as benchmarks time them."""

from __future__ import annotations

import pickle
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from ...compiler import driver
from ...compiler.backends import get_backend
from ...compiler.limits import deep_recursion
from ...compiler.options import ALL
from ...reports.benchmarks import OURS
from ..errors import BadInput
from .arm import Arm, Ufunc
from .base import Kernel
from .postc import PostcTarget

WITHOUT = "/no-"


class PostcArm(Arm[PostcTarget]):
    role = OURS
    reloads = True

    @property
    def worker(self) -> str:
        return self.target.worker

    def without(self, passes: Sequence[str]) -> PostcArm:
        target = self.target.with_options(passes_off=self.target.options.passes_off | frozenset(passes))
        return PostcArm(replace(target, name=WITHOUT.join([self.name, *passes])))

    def without_each_pass(self) -> list[Arm]:
        return [] if WITHOUT in self.name else [self.without([name]) for name in self.target.optional_passes()]

    def missing(self) -> str | None:
        """Also raises BadInput for an unknown pass, since only a worker may build a device's pipeline."""
        if remedy := self.target.missing():
            return remedy
        known = self.target.with_options(passes_off=frozenset()).optional_passes()
        for name in sorted(self.target.options.passes_off - {ALL, *known}):
            raise BadInput(f"{self.name}: there is no optional pass {name!r}; there are: {', '.join(known)}")

    def versions(self) -> dict[str, str]:
        tag = "".join(self.name.partition("/")[0].partition(":")[1:])
        return {tool + tag: version for tool, version in self.target.versions().items()}

    def identity(self) -> str:
        options = self.target.options
        words = [self.target.math, *options.cflags, *(f"no-{name}" for name in sorted(options.passes_off))]
        words += [f"no-workaround-{name}" for name in sorted(options.workarounds_off)] + ["soft"] * options.soft_float
        device = self.target.adapter.device(options)
        return " ".join([*words, device.name] if device else words)

    def rivals(self) -> list[str]:
        whole, _, passes = self.name.partition(WITHOUT)
        return [whole] if passes else list(self.target.adapter.rivals)

    def device_kind(self) -> str | None:
        device = self.target.adapter.device(self.target.options)
        return device and device.kind

    def build(self, kernel: Kernel, folder: Path) -> None:
        options = self.target.options
        lowered = driver.lower(self.target.prepare(kernel.source, kernel.entry, {}), options)
        with deep_recursion():
            artifact = get_backend(options.backend).build(lowered, driver.emit(lowered, options), folder, options)
        (folder / "built.pickle").write_bytes(pickle.dumps((artifact.relative_to(folder), lowered.exports)))

    def load(self, kernel: Kernel, folder: Path) -> Ufunc:
        options, (artifact, exports) = self.target.options, pickle.loads((folder / "built.pickle").read_bytes())
        return get_backend(options.backend).open(folder / artifact, exports, options)[kernel.entry]
