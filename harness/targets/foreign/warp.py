"""NVIDIA's Warp, on the CPU. A kernel is a `wp.func`, launched over its outer elements. It uses only the public kit."""

# Warp is not among the extras that the type checker has.
# pyright: reportMissingImports=false, reportAttributeAccessIssue=false

from __future__ import annotations

import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, ClassVar

from ....oracles.cpython import gaps
from ..base import InvalidOutput, Kernel, Unsupported
from ..dialect import Dialect
from ..kit import (
    LEFT_TO_THE_BACKEND,
    NEGATIVE_DIVISION,
    Idiom,
    TypedTarget,
    imported,
    launched,
    only_in,
    operands_gap,
    signed_overflow,
    source_file,
)

_LIMITATIONS = "https://nvidia.github.io/warp/v1.20/user_guide/limitations.html"
_HEAD = """\
import warp as wp

wp.set_module_options({"enable_backward": False, "fuse_fp": False})"""
_ENTRY = """\
@wp.func
{definition}


@wp.kernel
def launch({outer_params}):
    i = wp.tid()
    {outer_call}"""

IDIOM = Idiom(
    imports=_HEAD,
    types={"*": "wp.{name}", "void": "None"},
    arrays={"*": "wp.array(dtype={type}, ndim={rank})"},
    casts={"*": "{type}({value})"},
    functions={"*": "wp.{name}", "round": "wp.rint", "fabs": "wp.abs", "fmod": "wp.mod"},
    header="def {name}({params}) -> {returns}:",
    param="{name}: {type}",
    helper="@wp.func\n{definition}",
    entries={"*": _ENTRY},
    keeps_type=lambda name, dtype: True,
    counts="int32",
    explicit=True,
    reserved=("wp", "launch"),
)

_NO_FUNCTION = ("exp2", "expm1", "log1p", "hypot", "asinh", "acosh", "atanh")
DIALECT = Dialect(
    lacks=(
        # Its page of limitations names these.
        *("type:Complex*", "call:recursive", "array:local", "op:pow:*Int*", "op:pow:Bool"),
        # It refuses these.
        *("flow:walrus", "flow:chained-assignment", "flow:for-each", "rule:logical-value"),
        *(f"math:{name}:*" for name in _NO_FUNCTION),
        *(f"op:{name}:Bool" for name in ("and", "or", "xor", "min", "max")),
        # Its ranges and slices have 32 bits.
        *("rule:range-limit", "array:slice"),
        # These are C++'s, which has no such comparison and reads only aligned numbers.
        *("op:*:mixed", "layout:unaligned"),
    ),
    gaps=(
        signed_overflow("int32", "int64"),
        gaps.ZERO_DIVISOR,
        # By its page of limitations, `%` is C++'s, and `asin` and `acos` clamp their operand.
        only_in(NEGATIVE_DIVISION, "%"),
        operands_gap("`asin` or `acos` of a number outside [-1, 1]", "asin acos", lambda x: not -1 <= x <= 1),
        # Their reference asks for a positive operand.
        operands_gap("`sqrt` or a logarithm of what is not positive", "sqrt log log2 log10", lambda x: not x > 0),
        # By the reference of `wp.min` and `wp.copysign`, these are C's `fmin` and `fmax`.
        operands_gap("`min` or `max` of NaN or zeros", "min max", lambda a, b: a != a or b != b or a == b == 0, "f"),
        *LEFT_TO_THE_BACKEND,
    ),
    leaves_open={"floor-division": f"for `%`, at {_LIMITATIONS}#modulus-operator"},
)


class Warp(TypedTarget):
    idiom: ClassVar[Idiom] = IDIOM
    dialect: ClassVar[Dialect] = DIALECT
    packages: ClassVar[tuple[str, ...]] = ("warp-lang",)
    export = "launch"
    compile_scale = 4.0
    batch = 1
    why_untimed = "its adapter reshapes the operands in Python"

    def translate(self, program: Any, entry: str) -> str:
        text = super().translate(program, entry)
        if any(int(rank) > 4 for rank in re.findall(r"ndim=(\d+)", text)):
            raise Unsupported("an array of over four dimensions, with the outer one")
        return text

    def build(self, text: str) -> Any:
        import warp as wp

        path = source_file(text)
        # Processes must not share a cache, and the first module's folder lasts as long as this one.
        wp.config.kernel_cache_dir = wp.config.kernel_cache_dir or str(path.parent)
        wp.config.log_level = wp.LOG_ERROR
        log = path.with_suffix(".log")
        try:
            module = imported(path)
            with _errors_to(log):
                wp.load_module(module, device="cpu")
        except Exception as error:
            reason = str(error).strip().rpartition("\n")[2].lstrip(";")
            if type(error).__name__.startswith("WarpCodegen"):
                raise Unsupported(reason) from error
            if "build failed" in reason:
                first = log.read_text(errors="replace").partition("error: ")[2].partition("\n")[0]
                raise InvalidOutput(f"the C++ does not compile: {first}") from error
            raise
        return module

    def caller(self, kernel: Kernel) -> str:
        return "import warp as wp\n\n\n" + launched(kernel.function, 'wp.launch(compiled, count, flat, device="cpu")')

    def flags(self) -> str:
        return "fuse_fp=False"


@contextmanager
def _errors_to(log: Path) -> Iterator[None]:
    """Warp's own Clang writes straight to this process's standard error."""
    with log.open("w") as file, open(os.dup(2), "w") as before:
        os.dup2(file.fileno(), 2)
        try:
            yield
        finally:
            os.dup2(before.fileno(), 2)


def target(_: object) -> Warp:
    return Warp("warp")
