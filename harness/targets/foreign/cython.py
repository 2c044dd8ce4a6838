"""Cython, in its pure Python mode: C types, typed memoryviews and `cython.ufunc`. It uses only the public kit."""

# Cython is not among the extras that the type checker has.
# pyright: reportMissingImports=false

from __future__ import annotations

import contextlib
import io
import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path
from typing import Any, ClassVar

from ....oracles.cpython import gaps
from ..base import Kernel, Unsupported
from ..dialect import Dialect
from ..kit import (
    LEFT_TO_THE_BACKEND,
    Idiom,
    TypedTarget,
    built_together,
    direct,
    extension,
    looped,
    only_in,
    power_above,
    signed_overflow,
    source_file,
)
from ..witness import StandIn

# The C compiler may neither fuse operations nor compute libm's functions itself: that would be no fault of Cython's.
FLAGS = ("-O0", "-fwrapv", "-ffp-contract=off", "-fno-builtin")
_UFUNC = "@cython.ufunc\n@cython.cfunc\n"
_DIRECTIVES = (
    "https://cython.readthedocs.io/en/latest/src/userguide/source_files_and_compilation.html#compiler-directives"
)

IDIOM = Idiom(
    imports="# cython: language_level=3, cpow=True\nimport cython\nfrom cython.cimports.libc import math as libm",
    types={
        **{"bool": "cython.bint", "int8": "cython.schar", "int16": "cython.short", "int32": "cython.int"},
        **{"int64": "cython.longlong", "uint8": "cython.uchar", "uint16": "cython.ushort", "uint32": "cython.uint"},
        **{"uint64": "cython.ulonglong", "float32": "cython.float", "float64": "cython.double"},
        **{"complex64": "cython.floatcomplex", "complex128": "cython.doublecomplex", "void": "cython.void"},
    },
    arrays={"bool": "cython.uchar[{axes}]"},  # a `bint` has four bytes
    casts={"*": "cython.cast({type}, {value})"},
    # C's predicates may give any number for true.
    functions={"*": "libm.{name}", **dict.fromkeys(("isnan", "isinf", "isfinite"), "(libm.{name}({args}) != 0)")},
    header="def {name}({params}) -> {returns}:",
    param="{name}: {type}",
    local="{name}: {type}",
    constant="{name} = cython.declare({type}, {value})",
    helper="@cython.cfunc\n{definition}",
    entries={"*": "@cython.ccall\n{definition}", "vectorize": _UFUNC + "{definition}"},
    keeps_type=lambda name, dtype: dtype.numpy_name in ("int64", "uint64", "float64", "complex128"),
    literals=("bool", "int64", "float64", "complex128"),
    explicit=True,
    reserved=("cython", "libm"),
)

DIALECT = Dialect(
    lacks=(
        "type:Float16",
        "op:pow:Complex*",
        "op:*:mixed",  # C compares a signed integer with a UInt64 as unsigned
        "rule:slice-conversion type:UInt64",  # and converts a bound to `Py_ssize_t`
        "layout:unaligned",  # C reads only aligned numbers
    ),
    gaps=(
        signed_overflow("int32", "int64"),  # C's arithmetic, unless `overflowcheck` is on
        only_in(gaps.SIGNED_OVERFLOW, "abs"),  # of a narrow type it is a Python integer, which a cast does not wrap
        power_above(63),
        gaps.ZERO_DIVISOR,  # both raise, unless `cdivision` is on
        gaps.FLOAT_ZERO_DIVISOR,
        gaps.COMPLEX_ROUNDING,
        *LEFT_TO_THE_BACKEND,
    ),
    leaves_open={"integer-wrapping": f"`overflowcheck`, at {_DIRECTIVES}"},
    pins={"floor-division": f"`cdivision`, at {_DIRECTIVES}", "float-floor-division": f"`cdivision`, at {_DIRECTIVES}"},
)


@dataclass(frozen=True)
class Cython(TypedTarget):
    c_flags: tuple[str, ...] = FLAGS

    idiom: ClassVar[Idiom] = IDIOM
    dialect: ClassVar[Dialect] = DIALECT
    packages: ClassVar[tuple[str, ...]] = ("cython",)
    compile_scale = 10.0
    run_seconds = 2.0
    batch = 16
    why_untimed = "it is built without optimization"

    def translate(self, program: Any, entry: str) -> str:
        # A ufunc cannot have a `bint`, so Python loops over such a kernel.
        return re.sub(f"{_UFUNC}(?=def .*bint)", "@cython.ccall\n", super().translate(program, entry))

    def caller(self, kernel: Kernel) -> str:
        return direct(kernel.function) if _UFUNC in kernel.text else looped(kernel.function)

    def build(self, text: str, **options: str) -> Any:
        from Cython.Compiler import Main

        path = source_file(text)
        with contextlib.redirect_stderr(io.StringIO()) as log:
            result = Main.compile(str(path), **options)
        if result.num_errors:
            errors = re.findall(r"(?m)^\S+\.py:\d+:\d+: (.*)", log.getvalue())
            if any("Compiler crash" in error for error in errors):
                raise RuntimeError(f"{errors[-1]}: {log.getvalue().strip().splitlines()[-1]}")
            raise Unsupported(errors[0] if errors else log.getvalue())
        return extension(Path(result.c_file), self.c_flags)

    def build_batch(self, texts: Sequence[str]) -> list[Any]:
        return built_together(lambda text: self.build(text, shared_utility_qualified_name=_shared_module()), texts)

    def witnesses(self) -> list[StandIn]:
        """Cython has two implementations of complex numbers. What only C's gets wrong is one cause."""
        other = replace(self, c_flags=(*FLAGS, "-DCYTHON_CCOMPLEX=0"))
        right, wrong = (f"With `CYTHON_CCOMPLEX=0` it is {word}." for word in ("right", "wrong too"))
        return [StandIn(other, self.name, right, wrong, ("type:Complex*",), "numbers of C's `_Complex` types")]

    def flags(self) -> str:
        return " ".join(("cpow=True", *FLAGS))


@cache
def _shared_module() -> str:
    """Builds the code of memoryviews once, since it takes several times longer than the rest of a module."""
    from Cython.Build.SharedModule import generate_shared_module
    from Cython.Compiler.Options import CompilationOptions

    path = source_file("", ".c")
    path.unlink()
    generate_shared_module(CompilationOptions(shared_c_file_path=str(path), language_level=3))
    return extension(path, FLAGS).__name__


def target(_: object) -> Cython:
    return Cython("cython")
