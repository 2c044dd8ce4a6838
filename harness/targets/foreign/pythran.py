"""Pythran: exported functions and ufuncs. It has no gufuncs, so their outer loop is left to Python."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from ....oracles import tree as t
from ....oracles.checker import check
from ....oracles.cpython import gaps
from ....oracles.dtypes import BOOL, COMPLEX128, FLOAT64, INT32, INT64, UINT64, DType
from ....oracles.ordinary.subjects import Subject
from ..base import BaseTarget, Functions, Kernel, quoted
from ..dialect import Dialect
from ..kit import calls
from ..kit.gaps import COMPLEX_POWER, LEFT_TO_THE_BACKEND, ROUNDED_EXPONENT, power_above, signed_overflow
from ..kit.idiom import Idiom
from ..kit.module import write_module
from . import cxx, pythran_build, pythran_departures, pythran_functions, pythran_refusals

_BUILD = """\
import pathlib
import subprocess
import tempfile

SOURCE = {source}
with tempfile.TemporaryDirectory() as folder:
    pathlib.Path(folder, "module.py").write_text(SOURCE, encoding="utf-8")
    subprocess.run([sys.executable, "-m", "pythran.run", *"{flags}".split(), "module.py"], cwd=folder, check=True)
    sys.path.insert(0, folder)
    from module import kernel as compiled
"""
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
    _keeps_type,
    {name: f"np.{name}" for name in ("isfinite", "log2", "cbrt")},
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
        signed_overflow(INT32, INT64),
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
class Pythran(BaseTarget):
    dialect: ClassVar[Dialect] = DIALECT
    packages: ClassVar[tuple[str, ...]] = ("pythran",)
    departures: ClassVar = pythran_departures.DEPARTURES
    refuses: ClassVar = pythran_refusals.REFUSES
    forks_each_call = True  # wrong code may write outside an array, and abort much later
    functions_together = 8
    compile_scale = 10.0
    batch = 4
    system_needs: ClassVar = (cxx.NEED,)
    why_untimed = "its adapter loops over the elements in Python"

    def missing(self) -> str | None:
        return super().missing() or pythran_build.missing()

    def versions(self) -> dict[str, str]:
        return super().versions() | {"c++": pythran_build.compiler_version()}

    def translate(self, program: t.Program, entry: str) -> str:
        module = write_module(check(program), entry, IDIOM)
        form = "ufunc " if module.function.kind == "vectorize" else ""
        signatures = [calls.type_list(module.params, " order(C)")]
        if module.function.kind == "plain" and calls.takes_arrays(module.function):
            signatures.append(calls.type_list(module.params, axis="::"))
        return module.text("", "", "".join(f"#pythran export {form}kernel({types})\n" for types in signatures))

    def script(self, kernel: Kernel) -> str:
        build = _BUILD.format(source=quoted(kernel.text), flags=self.flags())
        return f"{build}\n\n{calling(kernel.function, kernel.in_c_order)}"

    def compile(self, units: Sequence[Kernel]) -> Functions:
        built = pythran_build.build([kernel.text for kernel in units])
        return Functions(
            [
                item
                if isinstance(item, Exception)
                else calls.execute(calling(kernel.function), np=np, compiled=item)["kernel"]
                for kernel, item in zip(units, built, strict=True)
            ]
        )

    def compile_function(self, subject: Subject, arguments: Sequence[Any]) -> Callable[..., Any]:
        return pythran_functions.compile_function(subject, arguments)

    def compile_together(self, functions: Sequence[tuple[Subject, Sequence[Any]]]) -> None:
        pythran_functions.compile_together(functions)

    def function_script(self, text: str, name: str, arguments: Sequence[Any]) -> str:
        return pythran_functions.function_script(text, name, arguments)

    def flags(self) -> str:
        return " ".join(pythran_build.FLAGS)


def calling(function: t.Function, in_c_order: bool = False) -> str:
    if function.kind == "vectorize":
        return "kernel = compiled\n"
    if function.layout is None:
        if in_c_order or not calls.takes_arrays(function):
            return calls.direct(function)
        return f"{_STRIDED}\n\n{calls.copied(function, 'compiled(*args)', 'laid_out(a, given)')}"
    cores = zip(function.params, function.layout.inputs + function.layout.outputs, strict=True)
    items = ["i" if core or isinstance(param.type, DType) else "i : i + 1" for param, core in cores]
    arguments = ", ".join(f"flat[{n}][{item}]" for n, item in enumerate(items))
    return calls.flattened(function, f"for i in range(count):\n        compiled({arguments})")


def target(_: object) -> Pythran:
    return Pythran("pythran")
