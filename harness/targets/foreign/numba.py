"""Numba: `njit`, `vectorize` and `guvectorize`, on the CPU."""

from __future__ import annotations

import re
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass, replace
from functools import lru_cache
from pathlib import Path
from typing import Any, ClassVar

from ....oracles import tree as t
from ....oracles.checker import check
from ....oracles.dtypes import INT64, DType
from ....oracles.ordinary.subjects import Subject
from ..arm import Arm, Ufunc
from ..base import BaseTarget, InvalidOutput, Kernel, Refused, Unsupported
from ..dialect import Dialect
from ..kit import calls
from ..kit.gaps import COMPARED_AS_FLOATS, LEFT_TO_THE_BACKEND, power_above, signed_overflow
from ..kit.idiom import Idiom
from ..kit.module import Module, write_module
from ..kit.plain import PlainWriter
from ..outcomes import Outcome, Trouble
from . import numba_departures, numba_functions, numba_refusals, numba_script

# It is the default in a ufunc. Python's model would raise where a kernel's `/` gives an infinity.
_ERROR_MODEL = 'error_model="numpy"'
_ABOVE_HELPER = f"@numba.njit({_ERROR_MODEL})\n"


def _keeps_type(_: str, dtype: DType) -> bool:
    return not dtype.is_integer or dtype.size == 8


IDIOM = Idiom(_keeps_type, {"fmod": "np.fmod"})
_TIMED_IDIOM = replace(IDIOM, functions={**IDIOM.functions, "cbrt": "np.cbrt"}, reserved=frozenset(["float", "len"]))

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
    options: tuple[str, ...] = ()  # "parallel" or "fastmath", turned on for each ordinary function

    dialect: ClassVar[Dialect] = DIALECT
    packages: ClassVar[tuple[str, ...]] = ("numba", "llvmlite")
    departures: ClassVar = numba_departures.DEPARTURES
    compile_scale = 4.0
    batch = 1

    def translate(self, program: t.Program, entry: str) -> str:
        module = write_module(check(program), entry, IDIOM)
        return module.text("import numba", _ABOVE_HELPER, decorator(module, _ERROR_MODEL))

    def script(self, kernel: Kernel) -> str:
        if kernel.function.kind != "plain":
            return kernel.text
        return f"{kernel.text}\n\ncompiled = kernel\n\n\n{calls.direct(kernel.function)}"

    def load(self, kernel: Kernel) -> Callable[..., Any]:
        if self.options:
            raise Unsupported("it takes only ordinary Python")
        return compiled(self.script(kernel))

    def classify(self, error: Exception, otherwise: Outcome) -> Trouble:
        return super().classify(explained(error), otherwise)

    def compile_function(self, subject: Subject, arguments: Sequence[Any]) -> Callable[..., Any]:
        return numba_functions.compile_function(subject, arguments, self.options)

    def function_script(self, text: str, name: str, arguments: Sequence[Any]) -> str:
        return numba_script.function_script(text, name, self.options)

    @property
    def refuses(self) -> tuple[str, ...]:  # pyright: ignore[reportIncompatibleVariableOverride]
        return numba_refusals.REFUSES + numba_refusals.REFUSES_IN_PARALLEL * ("parallel" in self.options)

    @property
    def reordering(self) -> frozenset[str]:
        return frozenset(self.options)

    def unoptimized(self) -> Numba:
        return replace(self, name=self.name.partition(":")[0], options=())

    def noting_compiles(self, note: Callable[[bool], None]) -> AbstractContextManager[object]:
        return numba_functions.noting_compiles(note)

    def is_refusal(self, error: Exception) -> bool:
        return numba_functions.is_refusal(error)

    def refusal(self, error: Exception) -> Trouble:
        return Trouble(Outcome.UNSUPPORTED, numba_functions.reason(error))

    def flags(self) -> str:
        return _ERROR_MODEL


class NumbaArm(Arm[BaseTarget]):
    def source(self, kernel: Kernel) -> str:
        return timed_source(kernel, "import numba", _ABOVE_HELPER, ", nopython=True")

    def load(self, kernel: Kernel, folder: Path) -> Ufunc:
        made = calls.execute(self.source(kernel))["kernel"]
        # Numba's own wrapper of an element-wise ufunc adds to each call.
        return made if kernel.function.layout else getattr(made, "ufunc", made)

    def refusal(self, error: Exception) -> str | None:
        from numba.core.errors import NumbaError

        # A type that it lacks is a NameError in the signature.
        if isinstance(error, NumbaError | NotImplementedError | NameError | Unsupported):
            return _message(error).partition("\n")[0] or type(error).__name__


def timed_source(kernel: Kernel, imports: str, above_helper: str, ufunc_options: str) -> str:
    """Returns a ufunc as Numba's users would write it. A gufunc is vectorized only if it is told what is contiguous."""
    module = write_module(check(kernel.program), kernel.entry, _TIMED_IDIOM, PlainWriter)
    layout = kernel.function.ufunc_layout
    in_c_order = [bool(core) and kernel.in_c_order for core in layout.inputs] + list(map(bool, layout.outputs))
    return module.text(imports, above_helper, decorator(module, "", ufunc_options, in_c_order))


# A reduction tries one kernel on many inputs.
@lru_cache(maxsize=16)
def compiled(script: str) -> Callable[..., Any]:
    return calls.execute(script)["kernel"]


def decorator(module: Module, options: str, ufunc_options: str = "", in_c_order: Sequence[bool] = ()) -> str:
    """Returns the entry's decorator line. It has a signature, so that Numba compiles the entry where it is defined."""
    function = module.function
    types = [calls.type_list((param,), boolean="boolean") for param in module.params]
    for number, is_marked in enumerate(in_c_order[: len(types)]):
        types[number] = types[number].replace(":]", "::1]") if is_marked else types[number]
    returns = calls.type_list((function.returns,), boolean="boolean") if function.returns else "void"
    signature = f'"{returns}({", ".join(types)})"'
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
    message = _message(error)
    if "runaway recursion" in message:
        return Unsupported("recursion whose type no other `return` gives")
    if isinstance(error, errors.UnsupportedError | errors.UnsupportedBytecodeError):
        return Unsupported(message)
    if isinstance(error, errors.TypingError):
        return Refused(message)
    return RuntimeError(f"{type(error).__name__}: {message}").with_traceback(error.__traceback__)


def _message(error: Exception) -> str:
    lines = [line.strip() for line in re.sub(r"\x1b\[[\d;]*m", "", str(error)).splitlines()]
    return "\n".join(line for line in lines if line and not line.startswith("Failed in "))


def target(_: object) -> Numba:
    return Numba("numba")


def warm_up() -> None:
    import numba

    numba.njit(lambda: 0)()


def arm(settings: object) -> Arm:
    return NumbaArm(target(settings))
