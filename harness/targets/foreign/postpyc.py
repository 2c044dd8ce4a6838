"""postpyc, the reference compiler of POST Python. Our language is its idiom, so it gets each kernel as it stands."""

from __future__ import annotations

import ast
import os
import re
import tempfile
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from ....oracles.cpython import gaps
from ....oracles.printer import print_program
from ....oracles.tree import Program, transform
from ...setup.versions import tool_version
from ..arm import Arm, Ufunc
from ..base import BaseTarget, Functions, InvalidOutput, Kernel, Refused, Unsupported, read_once
from ..dialect import Dialect
from ..kit.plain import with_single_indices
from ..settings import TargetSettings
from ..standalone import quoted
from . import post_abi

# The specification lowers math functions to libm. Without this flag the C compiler would fold some with its own digits.
_CFLAGS = ("-fno-builtin",)
# The diagnostics with which it says that valid POST Python is not implemented.
_NOT_IMPLEMENTED = ("PP900", "PP502")
# Names that mean nothing to C, so that kernels which share one can be told apart by a suffix and built together.
_ORDINARY = re.compile(r"kernel|f|_?helper\d*|lifted_helper\d*|_?r\d+|[KN]\d+")

_DIALECT = Dialect(
    lacks=(
        # It refuses these cleanly.
        *(f"op:{name}:*" for name in ("and", "or", "xor", "invert", "shl", "shr", "min", "max")),
        *(f"op:{name}:*" for name in ("real", "imag", "conjugate")),
        *("flow:tuple-assignment", "flow:for-each", "array:tuple-index", "array:local", "array:shape"),
        "array:slice",
        *("rule:math-module", "rule:qualified-math", "rule:computed-constant", "rule:parameter-kind"),
        # An integer literal is Int64 (§4.1), and a release build drops an `assert` whole (§9.6).
        *("rule:unsigned-literal", "rule:effect-in-assert"),
        # An array is in C order unless it is a ufunc's (§4.2, §8.5), and has one writer (§7).
        *(f"kind:plain layout:{name}" for name in ("stepped", "reversed", "fortran", "broadcast", "unaligned")),
        *("kind:plain layout:overlap", "kind:guvectorize layout:overlap"),
    ),
    gaps=(
        *(gaps.SIGNED_OVERFLOW, gaps.ZERO_DIVISOR, gaps.NEGATIVE_EXPONENT, gaps.FLOAT_OUT_OF_RANGE, gaps.SIGN_OF_NAN),
        *(gaps.COMPLEX_ALGORITHM, gaps.COMPLEX_NOT_FINITE, gaps.COMPLEX_ZERO, gaps.COMPLEX_ROUNDING),
    ),
    refuses=("PP0*", "PP101"),
    pins={
        "float16": "§4.1, which makes Float16 IEEE 754 binary16",
        "float-arithmetic": "§4.1.1",
        "integer-wrapping": "§4.1.1, by which integer arithmetic is done at the declared width",
        "integer-math": "§10, whose math functions take and give Float64",
        "strides": "§4.2 and §8.5, by which a kernel's arrays keep their strides",
        "store-conversion": "§9.2, by which an element keeps its type; §4.1.1 lets a lossy store be refused",
        "refusal": "§4.1.1 for a cast that loses precision, and §5.2 for the subset",
        "accepts-valid-programs": "§2",
    },
    leaves_open={
        "floor-division": "§4.1.1 warns against negative operands until its rules are final",
        **dict.fromkeys(("promotion", "bool-arithmetic"), "§4.1.1 calls for rules of promotion, and gives none"),
    },
    largest=40,
)


@dataclass(frozen=True)
class _UserFile:
    """A function of a user's own file or package, which postpyc is given itself."""

    kernel: Kernel
    path: Path
    export: str


@dataclass(frozen=True)
class PostpycTarget(BaseTarget):
    cc: tuple[str, ...] = ("cc",)

    dialect = _DIALECT
    packages = ("postpyc",)

    def missing(self) -> str | None:
        if len(self.cc) > 1:
            return "postpyc takes a C compiler without arguments: set CC to one word"
        return super().missing() and "postpyc must be installed: pip install 'samebits[postpyc]'"

    def versions(self) -> dict[str, str]:
        return super().versions() | {"cc": tool_version(self.cc)}

    def flags(self) -> str:
        return f"{' '.join(_CFLAGS)}, and postpyc's own -O2 -fPIC"

    def prepare(self, source: str | Path, export: str | None, memo: dict[Any, Any]) -> Kernel | _UserFile | None:
        from postpyc.build import resolve_build_entry
        from postpyc.compiler.frontend import compile_program, compile_source

        if export is None:
            return self.accept(str(source))
        unit = read_once(source, memo)
        kernel = self.kernel(unit.program, unit.exports[export], source if isinstance(source, str) else None)
        # postpyc refuses a whole file for a workgroup kernel, so the others in it are printed for it one by one.
        if isinstance(source, Path) and all(each.kind != "workgroup" for each in unit.program.functions):
            if (PostpycTarget, source) not in memo:
                memo[PostpycTarget, source] = compile_program(resolve_build_entry(source))[1]
            _raise_for(memo[PostpycTarget, source])
            return _UserFile(kernel, source, export)
        _raise_for(compile_source(kernel.source)[1])
        return kernel

    def accept(self, source: str) -> None:
        from postpyc.compiler.frontend import compile_source

        if errors := compile_source(source)[1]:
            raise Refused(str(errors[0]))
        try:
            self._build(source)
        except InvalidOutput as error:
            raise Refused(str(error)) from None

    def compile(self, units: Sequence[Kernel | _UserFile]) -> Functions:
        loaded = self._load({number: unit for number, unit in enumerate(units) if isinstance(unit, Kernel)})
        libraries = {path: self._build(path) for path in {unit.path for unit in units if isinstance(unit, _UserFile)}}
        for number, unit in enumerate(units):
            if isinstance(unit, _UserFile):
                loaded[number] = post_abi.function_in(libraries[unit.path], unit.kernel.function, unit.export)
        return Functions([loaded[number] for number in range(len(units))])

    def load(self, kernel: Kernel) -> Callable[..., Any]:
        return post_abi.function_in(self._build(kernel.source), kernel.function, kernel.entry)

    def _load(self, kernels: dict[int, Kernel]) -> dict[int, Callable[..., Any] | Exception]:
        """Builds kernels as one file. Those that cannot be renamed, or that C errors name, are built alone."""
        renamed = {number: _with_suffix(kernel, f"_k{number}") for number, kernel in kernels.items()}
        together = {number: kernel for number, kernel in renamed.items() if kernel}
        loaded: dict[int, Callable[..., Any] | Exception] = {}
        while len(together) > 1 and not loaded:
            try:
                library = self._build("\n\n".join(kernel.source for kernel in together.values()))
                loaded = {n: post_abi.function_in(library, each.function, each.entry) for n, each in together.items()}
            except InvalidOutput as error:
                named = set(map(int, re.findall(r"In function .\w+_k(\d+)", str(error)))) & set(together)
                if not named:
                    raise
                together = {number: kernel for number, kernel in together.items() if number not in named}
        alone = [number for number in kernels if number not in loaded]
        return loaded | dict(zip(alone, self.load_each([kernels[number] for number in alone]), strict=True))

    def script(self, kernel: Kernel) -> str:
        if kernel.function.kind == "plain":
            build = _unless_refused(self._build_call()) + "library = ctypes.CDLL(str(built))\n"
            return _script_head(kernel.source, "import ctypes\n") + build + post_abi.calling_script(kernel.function)
        load = _unless_refused(self._build_call(", ext_module=True")) + "sys.path.insert(0, folder.name)\n"
        return _script_head(kernel.source) + load + f"kernel = __import__('kernels').{kernel.entry}\n"

    def accepting_script(self, source: str) -> str:
        attempt = f"try:\n    accepted = bool({self._build_call()})\nexcept BuildError:\n    accepted = False\n"
        return _script_head(source) + attempt

    def _build_call(self, options: str = "") -> str:
        return f"build_file(path, cc=os.environ.get('CC', {self.cc[0]!r}), cflags={list(_CFLAGS)!r}{options})"

    def _build(self, source: str | Path) -> post_abi.Library:
        from postpyc.build import BuildError, build_file, build_source

        # The dynamic loader knows a library by its path, so each has a folder of its own.
        with tempfile.TemporaryDirectory() as folder:
            options: dict[str, Any] = {"output": Path(folder, "kernels.so"), "cc": self.cc[0], "cflags": list(_CFLAGS)}
            try:
                built = build_source(source, **options) if isinstance(source, str) else build_file(source, **options)
                return post_abi.Library(os.fspath(built))
            except BuildError as error:
                raise _build_failure(str(error)) from None
            except OSError as error:
                if error.filename:
                    raise
                raise InvalidOutput(f"the library cannot be loaded: {str(error).partition(': ')[2]}") from None


class PostpycArm(Arm[BaseTarget]):
    """postpyc as its users run it: with its own choice of C compiler, and none of the flags for fuzzing."""

    reloads = True

    def versions(self) -> dict[str, str]:
        return BaseTarget.versions(self.target)

    def build(self, kernel: Kernel, folder: Path) -> None:
        from postpyc.build import build_file

        # It has no `a[i, j]`, which costs it nothing to do without.
        (source := folder / "kernel.py").write_text(
            print_program(transform(kernel.program, with_single_indices)), "utf-8"
        )
        build_file(source, output=folder / "kernel.so")

    def load(self, kernel: Kernel, folder: Path) -> Ufunc:
        return post_abi.function_in(post_abi.Library(str(folder / "kernel.so")), kernel.function, kernel.entry)

    def refusal(self, error: Exception) -> str | None:
        return str(error).splitlines()[1] if str(error).startswith("Compiler errors") else None


def arm(_: object) -> Arm:
    return PostpycArm(PostpycTarget("postpyc"))


def target(settings: TargetSettings) -> PostpycTarget:
    return PostpycTarget("postpyc", tuple(settings.tools.cc))


def _raise_for(errors: Sequence[Any]) -> None:
    if unimplemented := [error for error in errors if error.code in _NOT_IMPLEMENTED]:
        raise Unsupported(f"{unimplemented[0].code} {unimplemented[0].message}")
    if errors:
        raise Refused("\n".join(f"{error.code} {error.message}" for error in errors))


def _build_failure(message: str) -> Exception:
    """Returns the exception for a failed build, with the C compiler's first error first and no temporary paths."""
    if not message.startswith("C compiler failed"):
        return Refused(message)
    lines = [re.sub(r"\S*/(?=[^/\s]+\.[co]\b)", "", line) for line in message.splitlines()[1:]]
    first = next((line.partition("error: ")[2] for line in lines if "error: " in line), "")
    return InvalidOutput("\n".join([f"the C compiler refuses its C: {first}", *lines[:200]]))


def _with_suffix(kernel: Kernel, suffix: str) -> Kernel | None:
    names = []
    for node in ast.parse(kernel.source).body:
        match node:
            case ast.FunctionDef(name) | ast.Assign([ast.Name(name)]) | ast.AnnAssign(ast.Name(name)):
                names.append(name)
            case ast.ImportFrom("postyp" | "postpyc" | "postpyc.math", imported) if not any(a.asname for a in imported):
                pass
            case _:
                return None
    if not all(map(_ORDINARY.fullmatch, names)):
        return None
    source = re.sub(rf"\b({'|'.join(names)})\b", rf"\1{suffix}", kernel.source)
    function = replace(kernel.function, name=kernel.entry + suffix)
    return Kernel(Program((function,)), function.name, source, source)


def _unless_refused(build: str) -> str:
    """Returns script lines that run `build`, and exit with 0 on "not implemented", which counts as a fix."""
    return (
        f"try:\n    built = {build}\nexcept BuildError as error:\n"
        f"    if not any(code in str(error) for code in {_NOT_IMPLEMENTED!r}):\n        raise\n"
        "    print(error)\n    sys.exit(0)  # it now says that this is not implemented\n"
    )


def _script_head(source: str, imports: str = "") -> str:
    return (
        f"{imports}import os\nimport tempfile\nfrom pathlib import Path\n\n"
        "from postpyc.build import BuildError, build_file\n\n"
        f"SOURCE = {quoted(source)}\n"
        "folder = tempfile.TemporaryDirectory()\n"
        "path = Path(folder.name, 'kernels.py')\n"
        "path.write_text(SOURCE, encoding='utf-8')\n"
    )
