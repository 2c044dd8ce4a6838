"""The base class for a compiler whose kernels are printed from an `Idiom`."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import Any, ClassVar

import numpy as np

from ....oracles.tree import Program
from ..base import BaseTarget, Functions, Kernel
from ..standalone import NeedsSamebits, quoted, standalone
from .calls import direct, execute, looped
from .idiom import Idiom
from .module import print_kernel


@dataclass(frozen=True)
class TypedTarget(BaseTarget):
    """A target that has only to give its `idiom` and write `build`. `export` names the function that is called."""

    idiom: ClassVar[Idiom] = Idiom()
    export = "kernel"

    def translate(self, program: Program, entry: str) -> str:
        return print_kernel(program, entry, self.idiom)

    def build(self, text: str) -> Any:
        """Compiles a module, and returns an object that has its functions as attributes. Reproducers copy this."""
        raise NotImplementedError(f"{type(self).__name__} must define `build`")

    def build_batch(self, texts: Sequence[str]) -> Sequence[Callable[..., Any] | Exception]:
        """Returns the `export` of each module, or the error that it gives."""
        built: list[Callable[..., Any] | Exception] = []
        for text in texts:
            try:
                built.append(getattr(self.build(text), self.export))
            except Exception as error:
                built.append(error)
        return built

    def caller(self, kernel: Kernel) -> str:
        """Returns Python that defines `kernel` in terms of `compiled`, the module's `export`.

        By default, a kind of kernel with a row of its own in the idiom's `entries` is taken to be NumPy's own kind.
        """
        function = kernel.function
        return direct(function) if function.kind in self.idiom.entries else looped(function)

    def compile(self, units: Sequence[Kernel]) -> Functions:
        results = {kernel.text: _earlier(self, kernel.text) for kernel in units}
        wanted = [text for text, result in results.items() if not result]
        for text, built in zip(wanted, self.build_batch(wanted), strict=True):
            results[text].append(built)
        return Functions([self._callable(kernel, *results[kernel.text]) for kernel in units])

    def load(self, kernel: Kernel) -> Callable[..., Any]:
        return self.compile([kernel]).function(0)

    def script(self, kernel: Kernel) -> str:
        try:
            target = standalone(self, "build")
        except NeedsSamebits as need:
            return self.script_through_samebits(kernel, need)
        build = f"SOURCE = {quoted(kernel.text)}\ncompiled = target.build(SOURCE).{self.export}\n"
        return f"{target}\n{build}\n\n{self.caller(kernel)}"

    def _callable(self, kernel: Kernel, built: Callable[..., Any] | Exception) -> Callable[..., Any] | Exception:
        if isinstance(built, Exception):
            return built
        return execute(self.caller(kernel), "<caller>", np=np, compiled=built)["kernel"]


@lru_cache(maxsize=256)
def _earlier(target: TypedTarget, text: str) -> list[Callable[..., Any] | Exception]:
    """Returns the list that caches a module's result, empty at first. A reduction tries one kernel on many inputs."""
    return []
