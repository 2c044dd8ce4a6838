"""The benchmarks' baseline: a kernel as straightforward C, under `cc -O2`.

It is made from the oracle's reading of the kernel and shares no translation with `compiler/` or with another target, so
it stays put while they change. A change to the C or the flags must raise VERSION, which ends comparisons with old runs.
"""

from __future__ import annotations

import shutil
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from .....compiler.toolchain import missing_tool, run_tool
from .....oracles import tree as t
from .....reports.benchmarks import FIXED
from ....setup.versions import tool_version
from ...arm import Arm, Ufunc
from ...base import BaseTarget, Kernel
from ...settings import TargetSettings
from ..post_abi import Library, ufunc_in
from .statements import LOOP_SYMBOL, baseline_source

VERSION = 2
# For each CARE of prelude.c, the flags that go with it. Fusing is off because it would change the bits.
_CARES = ((), ("-fwrapv",), ("-fwrapv", "-fno-builtin"))
_FLAGS = ("-O2", "-ffp-contract=off", "-fPIC", "-shared")


@dataclass(frozen=True)
class BaselineArm(Arm[BaseTarget]):
    cc: tuple[str, ...]
    care: int = 0

    role = FIXED
    reloads = True

    def missing(self) -> str | None:
        return missing_tool(self.cc, "a C compiler", "CC")

    def versions(self) -> dict[str, str]:
        return {"baseline cc": tool_version(self.cc)}

    def identity(self) -> str:
        return f"version {VERSION}"

    def more_careful(self) -> Arm | None:
        return replace(self, care=self.care + 1) if self.care + 1 < len(_CARES) else None

    def build(self, kernel: Kernel, folder: Path) -> None:
        (folder / "kernel.c").write_text(baseline_source(kernel.program, kernel.entry), encoding="utf-8")
        self._compile(folder, _forms(kernel.program)[0], "kernel.so")

    def tune(self, kernel: Kernel, folder: Path, fastest: Callable[[Sequence[Ufunc]], int]) -> None:
        """Keeps the fastest of its forms, so that no other C under `cc -O2` is ahead by luck."""
        others = enumerate(_forms(kernel.program)[1:])
        files = [folder / "kernel.so", *(self._compile(folder, form, f"{number}.so") for number, form in others)]
        best = fastest([ufunc_in(Library(str(file)), LOOP_SYMBOL, kernel.function) for file in files])
        shutil.copy(files[best], folder / "fastest.so")

    def load(self, kernel: Kernel, folder: Path) -> Ufunc:
        file = folder / ("fastest.so" if (folder / "fastest.so").exists() else "kernel.so")
        return ufunc_in(Library(str(file)), LOOP_SYMBOL, kernel.function)

    def _compile(self, folder: Path, form: Sequence[str], name: str) -> Path:
        flags = [*_FLAGS, f"-DCARE={self.care}", *form, *_CARES[self.care]]
        run_tool(self.cc, [*flags, "kernel.c", "-o", name, "-lm"], folder)
        return folder / name


def arm(name: str, settings: TargetSettings) -> Arm:
    return BaselineArm(BaseTarget(name), plain_cc(settings))


def plain_cc(settings: TargetSettings) -> tuple[str, ...]:
    """Returns the baseline's and reference's compiler: `cc`, or `$CC`, which is being measured, if there is none."""
    return ("cc",) if shutil.which("cc") else settings.tools.cc


def _forms(program: t.Program) -> list[tuple[str, ...]]:
    """Returns the -D flags of each form of prelude.c. None changes the optimizer's flags."""
    has_loop = any(isinstance(node, t.While | t.ForRange | t.ForEach) for node in t.walk(program))
    return [(f"-DSHIFT={shift}", f"-DFORM={form}") for form in range(3 if has_loop else 1) for shift in (0, 16, 32, 48)]
