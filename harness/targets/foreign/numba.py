"""Numba: `njit`, `vectorize` and `guvectorize`, on the CPU."""

from __future__ import annotations

import re
from collections.abc import Callable
from dataclasses import dataclass
from functools import lru_cache
from typing import Any, ClassVar

from ....oracles import tree as t
from ....oracles.checker import check
from ....oracles.dtypes import INT64, DType
from ..base import BaseTarget, InvalidOutput, Kernel, Refused, Unsupported
from ..dialect import Dialect
from ..outcomes import Outcome, Trouble
from .typed import calls
from .typed.gaps import COMPARED_AS_FLOATS, LEFT_TO_THE_BACKEND, power_above, signed_overflow
from .typed.idiom import Idiom
from .typed.module import Module, write_module

# It is the default in a ufunc. Python's model would raise where a kernel's `/` gives an infinity.
_ERROR_MODEL = 'error_model="numpy"'


def _keeps_type(_: str, dtype: DType) -> bool:
    return not dtype.is_integer or dtype.size == 8


IDIOM = Idiom(_keeps_type, {"fmod": "np.fmod"})

DIALECT = Dialect(
    lacks=(
        "type:Float16",
        "math:cbrt:*",
        "op:pow:Complex*",
        "kind:plain layout:unaligned",
        # NumPy makes no copy of a gufunc's input that is also its output.
        "kind:guvectorize layout:overlap",
    ),
    # By NBEP 1, its proposal on integer typing, an Int64 with a UInt64 makes a Float64.
    gaps=(signed_overflow(INT64), power_above(63), COMPARED_AS_FLOATS, *LEFT_TO_THE_BACKEND),
    leaves_open={"integer-wrapping": "its reference manual, under Deviations from Python Semantics"},
    largest=40,
)


@dataclass(frozen=True)
class Numba(BaseTarget):
    dialect: ClassVar[Dialect] = DIALECT
    packages: ClassVar[tuple[str, ...]] = ("numba", "llvmlite")
    compile_scale = 4.0
    batch = 1

    def translate(self, program: t.Program, entry: str) -> str:
        module = write_module(check(program), entry, IDIOM)
        return module.text("import numba", f"@numba.njit({_ERROR_MODEL})\n", decorator(module, _ERROR_MODEL))

    def script(self, kernel: Kernel) -> str:
        if kernel.function.kind != "plain":
            return kernel.text
        return f"{kernel.text}\n\ncompiled = kernel\n\n\n{calls.direct(kernel.function)}"

    def load(self, kernel: Kernel) -> Callable[..., Any]:
        return compiled(self.script(kernel))

    def classify(self, error: Exception, otherwise: Outcome) -> Trouble:
        return super().classify(explained(error), otherwise)

    def flags(self) -> str:
        return _ERROR_MODEL


# A reduction tries one kernel on many inputs.
@lru_cache(maxsize=16)
def compiled(script: str) -> Callable[..., Any]:
    return calls.execute(script)["kernel"]


def decorator(module: Module, options: str, ufunc_options: str = "") -> str:
    """Returns the entry's decorator line. It has a signature, so that Numba compiles the entry where it is defined."""
    function = module.function
    returns = (
        "boolean" if function.returns and function.returns.is_bool else function.returns and function.returns.numpy_name
    )
    signature = f'"{returns or "void"}({calls.type_list(module.params, boolean="boolean")})"'
    if function.kind == "plain":
        return f"@numba.njit({signature}, {options})\n"
    calls.need_sized_outputs(function)
    layout = f', "{function.layout}"' if function.layout else ""
    return f"@numba.{function.kind}([{signature}]{layout}{ufunc_options})\n"


def explained(error: Exception) -> Exception:
    """Converts a Numba error to the harness's exception for it, with its most specific line first."""
    from numba.core import errors

    if not isinstance(error, errors.NumbaError | errors.UnsupportedBytecodeError):
        return InvalidOutput(error) if "LLVM IR parsing error" in str(error) else error
    lines = [line.strip() for line in re.sub(r"\x1b\[\d+m", "", str(error)).splitlines()]
    message = "\n".join(line for line in lines if line and not line.startswith("Failed in "))
    if "runaway recursion" in message:
        return Unsupported("recursion whose type no other `return` gives")
    if isinstance(error, errors.UnsupportedError | errors.UnsupportedBytecodeError):
        return Unsupported(message)
    if isinstance(error, errors.TypingError):
        return Refused(message)
    return RuntimeError(f"{type(error).__name__}: {message}").with_traceback(error.__traceback__)


def target(_: object) -> Numba:
    return Numba("numba")
