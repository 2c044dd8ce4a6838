"""numba-vulkan: Numba's decorators with `target="vulkan"`, on the first Vulkan device."""

from __future__ import annotations

import traceback
from collections.abc import Callable
from dataclasses import dataclass, replace
from importlib import import_module
from typing import Any, ClassVar

from ....oracles import tree as t
from ....oracles.checker import check
from ....oracles.cpython import gaps
from ....oracles.mathnames import INEXACT, SYNONYMS
from ...outcomes import Outcome, Trouble
from ..base import BaseTarget, InvalidOutput, Kernel, Unsupported
from ..dialect import Dialect
from . import numba
from .typed import calls
from .typed.idiom import type_name
from .typed.module import write_module

# Integers have 32 bits unless asked otherwise, and a ufunc can be asked only in this way.
_SETTINGS = {"NUMBA_VULKAN_INT64": "1", "NUMBA_VULKAN_WARNINGS": "0", "NUMBA_VULKAN_CACHE": "0"}
_IMPORTS = f"""\
import os

os.environ.update({", ".join(f'{name}="{value}"' for name, value in _SETTINGS.items())})
import numba
import numba_vulkan as nv"""
_LAUNCH = """\
core = kernel


@nv.jit
def launch(result, {params}):
    # A launch runs a whole workgroup.
    if nv.global_id(0) == 0:
        {statement}


def compiled(*args):
    result = np.zeros(1, {dtype})
    launch.forall(1)(result, *args)
    return result[0]
"""

IDIOM = replace(numba.IDIOM, functions={})

DIALECT = Dialect(
    lacks=(
        "type:Float16",
        "type:Complex*",
        "op:pow:Float*",
        # They come from libclc, whose bits are not libm's.
        *(f"math:{name}:*" for name in (*INEXACT, *SYNONYMS)),
        "call:recursive",
        "array:local",
        # Each array is copied to a buffer of its own.
        "kind:plain layout:overlap",
        "kind:plain layout:broadcast",
    ),
    gaps=(*numba.DIALECT.gaps, gaps.ZERO_DIVISOR, gaps.SUBNORMAL),
    # It cannot launch a gufunc of over 30 operands, which a longer table of operators would have.
    largest=17,
)


@dataclass(frozen=True)
class NumbaVulkan(BaseTarget):
    dialect: ClassVar[Dialect] = DIALECT
    packages: ClassVar[tuple[str, ...]] = ("numba-vulkan", "numba", "llvmlite")
    forks = False
    # A kernel is compiled by its first call.
    run_seconds = 30.0
    compile_scale = 4.0
    batch = 1

    def missing(self) -> str | None:
        return super().missing() or _device()[1]

    def versions(self) -> dict[str, str]:
        return super().versions() | {"device": _device()[0]}

    def translate(self, program: t.Program, entry: str) -> str:
        module = write_module(check(program), entry, IDIOM)
        is_plain = module.function.kind == "plain"
        return module.text(
            _IMPORTS, "@nv.jit\n", "@nv.jit\n" if is_plain else numba.decorator(module, "", ', target="vulkan"')
        )

    def script(self, kernel: Kernel) -> str:
        function = kernel.function
        if function.kind != "plain":
            call = "compiled(*flat)" if function.layout else "compiled(*flat[:-1], out=flat[-1])"
            return f"{kernel.text}\n\ncompiled = kernel\n\n\n{calls.flattened(function, call)}"
        params = ", ".join(f"a{n}" for n in range(len(function.params)))
        statement = ("result[0] = " if function.returns else "") + f"core({params})"
        dtype = type_name(function.returns) if function.returns else "np.int32"
        launch = _LAUNCH.format(params=params, statement=statement, dtype=dtype)
        return "\n\n".join((kernel.text, launch, calls.copied(function, "compiled(*args)")))

    def load(self, kernel: Kernel) -> Callable[..., Any]:
        return numba.compiled(self.script(kernel))

    def classify(self, error: Exception, otherwise: Outcome) -> Trouble:
        errors = import_module("numba_vulkan.errors")
        explained = numba.explained(error)
        # Numba may have wrapped the error in one of its own.
        refusals = (errors.VulkanUnsupportedError, errors.VulkanSupportError)
        if isinstance(error, refusals) or "VulkanUnsupportedError" in str(error):
            explained = Unsupported(explained)
        elif isinstance(error, errors.SpirvCodegenError):
            explained = InvalidOutput(str(explained).partition("SpirvCodegenError: ")[2])
        is_compiling = any(
            frame.name.startswith("compile")
            for frame in traceback.extract_tb(error.__traceback__)
            if "numba" in frame.filename
        )
        return super().classify(explained, Outcome.COMPILER_CRASH if is_compiling else otherwise)

    def flags(self) -> str:
        return " ".join(f"{name}={value}" for name, value in _SETTINGS.items())


def _device() -> tuple[str, str | None]:
    """The device's name, or why there is none."""
    try:
        return calls.execute(_IMPORTS)["nv"].get_device().info.name, None
    except Exception as error:
        return "", f"numba-vulkan finds no Vulkan device ({error}): `samebits setup` installs one"


def target(_: object) -> NumbaVulkan:
    return NumbaVulkan("numba-vulkan")
