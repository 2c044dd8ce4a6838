"""Numba: `njit`, `vectorize` and `guvectorize`, on the CPU."""

from __future__ import annotations

import re
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass, replace
from pathlib import Path
from types import SimpleNamespace
from typing import Any, ClassVar

from ....oracles import tree as t
from ....oracles.dtypes import DType
from ....oracles.ordinary.subjects import Subject
from ..arm import Arm, Ufunc
from ..base import BaseTarget, InvalidOutput, Kernel, Refused, Unsupported
from ..dialect import Dialect
from ..kit import LEFT_TO_THE_BACKEND, Idiom, TypedTarget, calls, direct, power_above, signed_overflow
from ..kit.gaps import COMPARED_AS_FLOATS
from ..kit.module import write_module
from ..kit.plain import PlainWriter
from ..outcomes import Outcome, Trouble
from . import numba_departures, numba_functions, numba_refusals, numba_script

# It is the default in a ufunc. Python's model would raise where a kernel's `/` gives an infinity.
_ERROR_MODEL = 'error_model="numpy"'


def _keeps_type(_: str, dtype: DType) -> bool:
    return not dtype.is_integer or dtype.size == 8


def ufunc_entries(options: str = "") -> dict[str, str]:
    """Returns the idiom's rows for ufuncs. With a signature, Numba compiles an entry where it is defined."""
    return {
        "vectorize": '@numba.vectorize(["{returns}({types})"]' + options + ")\n{definition}",
        "guvectorize": '@numba.guvectorize(["{returns}({types})"], "{layout}"' + options + ")\n{definition}",
    }


IDIOM = Idiom(
    imports="import numba",
    types={"bool": "boolean"},
    functions={"fmod": "np.fmod"},
    helper=f"@numba.njit({_ERROR_MODEL})\n{{definition}}",
    entries={"plain": f'@numba.njit("{{returns}}({{types}})", {_ERROR_MODEL})\n{{definition}}', **ufunc_entries()},
    casts={"int64 from float": "int({value})"},
    literals=("bool", "int64", "float64", "complex128"),
    keeps_type=_keeps_type,
    infers_types=True,
    reserved=("numba", "nv"),
)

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
    gaps=(signed_overflow("int64"), power_above(63), COMPARED_AS_FLOATS, *LEFT_TO_THE_BACKEND),
    leaves_open={"integer-wrapping": "its reference manual, under Deviations from Python Semantics"},
    largest=40,
)


@dataclass(frozen=True)
class Numba(TypedTarget):
    options: tuple[str, ...] = ()  # "parallel" or "fastmath", turned on for each ordinary function

    idiom: ClassVar[Idiom] = IDIOM
    dialect: ClassVar[Dialect] = DIALECT
    packages: ClassVar[tuple[str, ...]] = ("numba", "llvmlite")
    departures: ClassVar = numba_departures.DEPARTURES
    compile_scale = 4.0
    batch = 1

    def translate(self, program: t.Program, entry: str) -> str:
        need_sized_outputs(program.function(entry))
        return super().translate(program, entry)

    def build(self, text: str) -> SimpleNamespace:
        if self.options:
            raise Unsupported("it takes only ordinary Python")
        return SimpleNamespace(**calls.execute(text))

    def script(self, kernel: Kernel) -> str:
        if kernel.function.kind != "plain":
            return kernel.text
        return f"{kernel.text}\n\ncompiled = kernel\n\n\n{direct(kernel.function)}"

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
        return timed_source(kernel, replace(IDIOM, entries=ufunc_entries(", nopython=True")))

    def load(self, kernel: Kernel, folder: Path) -> Ufunc:
        made = calls.execute(self.source(kernel))["kernel"]
        # Numba's own wrapper of an element-wise ufunc adds to each call.
        return made if kernel.function.layout else getattr(made, "ufunc", made)

    def refusal(self, error: Exception) -> str | None:
        from numba.core.errors import NumbaError

        # A type that it lacks is a NameError in the signature.
        if isinstance(error, NumbaError | NotImplementedError | NameError | Unsupported):
            return _message(error).partition("\n")[0] or type(error).__name__


def timed_source(kernel: Kernel, idiom: Idiom) -> str:
    """Returns a ufunc as Numba's users would write it. A gufunc is vectorized only if it is told what is contiguous."""
    need_sized_outputs(kernel.function)
    functions, reserved = {**idiom.functions, "cbrt": "np.cbrt"}, (*idiom.reserved, "float", "len")
    idiom = replace(idiom, functions=functions, reserved=reserved)
    module = write_module(kernel.program, kernel.entry, idiom, PlainWriter)
    if not kernel.function.is_ufunc:
        return module.text()
    layout = kernel.function.ufunc_layout
    in_c_order = [bool(core) and kernel.in_c_order for core in layout.inputs] + list(map(bool, layout.outputs))
    types = zip(map(idiom.declared, module.params), in_c_order, strict=False)
    return module.text([kind.replace(":]", "::1]") if is_marked else kind for kind, is_marked in types])


def need_sized_outputs(function: t.Function) -> None:
    layout = function.layout
    if layout and not {name for core in layout.outputs for name in core} <= {n for core in layout.inputs for n in core}:
        raise Unsupported("an output with a dimension that no input has")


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
