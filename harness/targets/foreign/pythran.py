"""Pythran: exported functions and ufuncs. It has no gufuncs, so their outer loop is left to Python."""

from __future__ import annotations

import re
import subprocess
import sys
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar

from ....oracles import tree as t
from ....oracles.cpython import gaps
from ....oracles.dtypes import BOOL, COMPLEX128, FLOAT64, INT64, UINT64, DType
from ....oracles.ordinary.subjects import Subject
from ..base import Kernel
from ..dialect import Dialect
from ..kit import (
    LEFT_TO_THE_BACKEND,
    Idiom,
    TypedTarget,
    calls,
    direct,
    imported,
    looped,
    power_above,
    signed_overflow,
    source_file,
)
from ..kit.gaps import COMPLEX_POWER, ROUNDED_EXPONENT
from . import cxx, pythran_build, pythran_departures, pythran_functions, pythran_refusals

_STRIDED = '''\
def laid_out(a, given):
    """Pythran has one overload for arrays in C order, and one for slices with positive steps."""
    if all(each.flags.c_contiguous for each in given) or not all(each.size for each in given):
        return np.require(a, requirements="CA")
    view = np.zeros([2 * n for n in a.shape], a.dtype)[(slice(1, None, 2),) * a.ndim]
    view[...] = a
    return view
'''


def _keeps_type(name: str, dtype: DType) -> bool:
    """Whether an operation keeps its type. C++ widens narrow types, and an integer to a variable power is a float."""
    return dtype in (BOOL, INT64, UINT64, FLOAT64, COMPLEX128) and not (name == "**" and dtype.is_integer)


IDIOM = Idiom(
    arrays={"*": "{type}[{axes}] order(C)"},
    entries={
        "*": "#pythran export kernel({types})\n{definition}",
        "vectorize": "#pythran export ufunc kernel({types})\n{definition}",
    },
    casts={"int64 from float": "int({value})"},
    literals=("bool", "int64", "float64", "complex128"),
    keeps_type=_keeps_type,
    infers_types=True,
    functions={name: f"np.{name}" for name in ("isfinite", "log2", "cbrt")},
    unsigned_literals=False,
    computed_defaults=False,
)

DIALECT = Dialect(
    lacks=(
        "type:Float16",
        "flow:walrus",
        "math:exp2:*",
        "op:pow:Complex*",
        # These get copies, which would not see each other's stores.
        "kind:guvectorize layout:overlap",
        "kind:plain layout:broadcast",
        *(f"kind:plain layout:overlap layout:{name}" for name in ("stepped", "reversed", "fortran", "unaligned")),
    ),
    gaps=(
        signed_overflow("int32", "int64"),
        # An integer to a variable power is computed in floats.
        power_above(53),
        ROUNDED_EXPONENT,
        gaps.ZERO_DIVISOR,
        gaps.FLOAT_ZERO_DIVISOR,
        COMPLEX_POWER,
        gaps.COMPLEX_ROUNDING,
        *LEFT_TO_THE_BACKEND,
    ),
    leaves_open={"integer-wrapping": "its manual, under Limitations"},
    largest=24,
)


@dataclass(frozen=True)
class Pythran(TypedTarget):
    idiom: ClassVar[Idiom] = IDIOM
    dialect: ClassVar[Dialect] = DIALECT
    packages: ClassVar[tuple[str, ...]] = ("pythran",)
    departures: ClassVar = pythran_departures.DEPARTURES
    refuses: ClassVar = pythran_refusals.REFUSES
    forks_each_call = True  # wrong code may write outside an array, and abort much later
    functions_together = 8
    command_flags = pythran_build.FLAGS
    compile_scale = 10.0
    batch = 4
    system_needs: ClassVar = (cxx.NEED,)
    why_untimed = "its adapter loops over the elements in Python"

    def missing(self) -> str | None:
        return super().missing() or pythran_build.missing()

    def versions(self) -> dict[str, str]:
        return super().versions() | {"c++": pythran_build.compiler_version()}

    def translate(self, program: t.Program, entry: str) -> str:
        text = super().translate(program, entry)
        if program.function(entry).kind != "plain":
            return text
        # A second export takes slices.
        in_c_order = re.compile(r"#pythran export .* order\(C\).*\n")
        return in_c_order.sub(lambda line: line[0] + line[0].replace(" order(C)", "").replace(":", "::"), text)

    def build(self, text: str) -> Any:
        """Builds one module with Pythran's own command. Only a reproducer does."""
        path = source_file(text)
        command = [sys.executable, "-m", "pythran.run", *self.command_flags, path.name]
        subprocess.run(command, cwd=path.parent, check=True)
        return imported(next(path.parent.glob("*.so")))

    def build_batch(self, texts: Sequence[str]) -> list[pythran_build.Built]:
        return pythran_build.build(texts)

    def caller(self, kernel: Kernel) -> str:
        function = kernel.function
        if function.layout:
            return looped(function, copies=True)
        if kernel.in_c_order or not calls.takes_arrays(function):
            return direct(function)
        return f"{_STRIDED}\n\n{calls.copied(function, 'compiled(*args)', 'laid_out(a, given)')}"

    def compile_function(self, subject: Subject, arguments: Sequence[Any]) -> Callable[..., Any]:
        return pythran_functions.compile_function(subject, arguments)

    def compile_together(self, functions: Sequence[tuple[Subject, Sequence[Any]]]) -> None:
        pythran_functions.compile_together(functions)

    def function_script(self, text: str, name: str, arguments: Sequence[Any]) -> str:
        return pythran_functions.function_script(text, name, arguments)

    def flags(self) -> str:
        return " ".join(pythran_build.FLAGS)


def target(_: object) -> Pythran:
    return Pythran("pythran")
