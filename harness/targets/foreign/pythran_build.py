"""Builds many Pythran modules with one run of the C++ compiler.

Pythran translates each module alone, exactly as its command would. The C++ of each then goes into a namespace of its
own, in one library, after a precompiled header. So the headers are read once, and their templates instantiated once.
"""

# Pythran is not among the extras that the type checker has.
# pyright: reportMissingImports=false

from __future__ import annotations

import contextlib
import hashlib
import importlib.machinery
import importlib.util
import os
import re
import resource
import shlex
import subprocess
import sysconfig
import tempfile
import uuid
import warnings
from collections.abc import Callable, Sequence
from functools import cache, partial
from importlib.metadata import version
from pathlib import Path
from typing import Any

import platformdirs

from ...setup.versions import tool_version
from ..base import InvalidOutput, Unanswered, Unsupported
from . import cxx

# The C++ compiler may neither fuse operations nor compute libm's functions itself: that would be no fault of Pythran's.
FLAGS = ("-O1", "-ffp-contract=off", "-fno-builtin")

Built = Callable[..., Any] | Exception

_SCALARS = "int8 int16 int32 int64 uint8 uint16 uint32 uint64 float32 float64 complex64 complex128"
_HEADERS = {
    "types": f"bool int float complex ndarray {_SCALARS}",
    "builtins": "None abs assert bool_ complex getattr int_ len max min pow range round tuple pythran/and_ pythran/or_",
    "numpy": f"{_SCALARS} array bool_ ceil floor full inf isfinite nan square",
    "operator_": "add and_ div eq floordiv ge gt invert le lshift lt mod mul ne neg not_ or_ pos rshift sub xor_",
}
# A module takes a fraction of a second, but now and then its templates take minutes and gigabytes.
_SECONDS_FOR_A_LIBRARY, _SECONDS_FOR_A_MODULE = 6, 1
EXHAUSTED = re.compile("CPU time limit exceeded|memory exhausted|out of memory|Killed")
TOO_SLOW = "the C++ compiler ran out of time or memory"
_INCLUDE = re.compile(r"^#include <pythonic/.*\n", re.MULTILINE)


def missing() -> str | None:
    return cxx.missing("Pythran", _compiler()[0])


def compiler_version() -> str:
    return tool_version(_compiler())


def build(sources: Sequence[str]) -> list[Built]:
    """The function `kernel` of each module, or what kept it from being built."""
    # Python never loads two modules of one name from one path.
    stem = f"m{uuid.uuid4().hex[:12]}"
    names = [f"{stem}_{number}" for number in range(len(sources))]
    failures: dict[str, Exception] = {}
    with tempfile.TemporaryDirectory(prefix="samebits-pythran-") as scratch:
        folder = Path(scratch)
        for name, source in zip(names, sources, strict=True):
            try:
                (folder / f"{name}.cpp").write_text(_translated(name, source), encoding="utf-8")
            except Exception as error:
                failures[name] = error
        built = _linked([name for name in names if name not in failures], folder) | failures
    return [built[name] for name in names]


def _linked(names: Sequence[str], folder: Path) -> dict[str, Built]:
    if not names:
        return {}
    library = folder / f"{names[0]}_of_{len(names)}.so"
    log = _link(names, library)
    if not log:
        return {name: load(name, library).kernel for name in names}
    is_exhausted = EXHAUSTED.search(log)
    if len(names) == 1:
        return {names[0]: Unanswered(TOO_SLOW) if is_exhausted else InvalidOutput(summary(log))}
    # One module's errors can spill over into the next, so only a module that fails alone has failed.
    suspects = (not is_exhausted and suspected(log, names)) or names
    rest = _linked([name for name in names if name not in suspects], folder)
    return rest | {name: _linked([name], folder)[name] for name in suspects}


def suspected(log: str, names: Sequence[str]) -> list[str]:
    """Returns the modules that the compiler's errors name, ignoring mere "included from" lines."""
    named = re.findall(r"(?m)^(\w+)\.cpp:\d+:\d+: +(?:error|required|recursively|note: in instantiation)", log)
    return [name for name in names if name in named]


def _translated(name: str, source: str) -> str:
    from pythran.errors import PythranSyntaxError
    from pythran.toolchain import generate_cxx

    try:
        with warnings.catch_warnings(action="ignore"):
            text = str(generate_cxx(name, source, export_reader()(source))[0])
    except PythranSyntaxError as error:
        raise Unsupported(" ".join(error.msg.split())) from error
    return in_namespace(name, text)


def in_namespace(name: str, text: str) -> str:
    """Returns a module's C++ so that it can stand beside other modules'."""
    return f"{''.join(_INCLUDE.findall(text))}namespace {name} {{\n{_INCLUDE.sub('', text)}\n}}\n"


@cache
def export_reader() -> Callable[[str], Any]:
    """Returns one shared parser of export lines, since making it takes longer than translating a small kernel."""
    from pythran.spec import SpecParser

    return SpecParser()


def _link(names: Sequence[str], library: Path) -> str:
    """Compiles the modules into `library`. Returns the compiler's errors, or "" on success."""
    unit = library.with_suffix(".cc")
    unit.write_text("".join(f'#include "{name}.cpp"\n' for name in names), encoding="utf-8")
    command = compiler_command(["compiler.blas=none"], FLAGS)
    return run_compiler(command, unit, library, (), _SECONDS_FOR_A_LIBRARY + _SECONDS_FOR_A_MODULE * len(names))


def run_compiler(command: Sequence[str], unit: Path, library: Path, linking: Sequence[str], seconds: int) -> str:
    """Compiles `unit` into `library` beside it, after the precompiled header. Returns the errors, or "" on success."""
    header = _precompiled(command)
    done = subprocess.run(
        [*command, *(("-include", str(header)) if header else ()), "-shared", unit.name, "-o", library.name, *linking],
        cwd=library.parent,
        capture_output=True,
        text=True,
        errors="replace",
        env=os.environ | {"LC_ALL": "C"},
        preexec_fn=partial(_limit_time, seconds),
    )
    return (done.stderr or f"the C++ compiler ended with status {done.returncode}") if done.returncode else ""


def _limit_time(seconds: int) -> None:
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    with contextlib.suppress(ValueError):
        resource.setrlimit(resource.RLIMIT_CPU, (seconds, seconds + 1))


def _compiler() -> list[str]:
    from pythran.config import compiler

    return shlex.split(compiler() or sysconfig.get_config_var("CXX") or "c++")


def compiler_command(config: Sequence[str], flags: Sequence[str]) -> list[str]:
    """Returns the C++ compiler with Pythran's own flags under the settings `config`, and then `flags`."""
    from pythran.config import make_extension

    settings = make_extension(python=True, config=list(config))
    defines = [f"-D{name}" if value is None else f"-D{name}={value}" for name, value in settings["define_macros"]]
    folders = [f"-I{folder}" for folder in (*settings["include_dirs"], sysconfig.get_path("include"))]
    return [*_compiler(), "-DNDEBUG", "-fPIC", "-w", *defines, *folders, *settings["extra_compile_args"], *flags]


def _precompiled(command: Sequence[str]) -> Path | None:
    """Returns the cached precompiled header, building it if need be. None if that fails, which only slows builds."""
    from pythran.config import get_include

    root = Path(get_include(), "pythonic")
    wanted = [f"{folder}/{name}.hpp" for folder, names in _HEADERS.items() for name in names.split()]
    files = ["core.hpp", "python/core.hpp", *(f"include/{file}" for file in wanted), *wanted]
    text = "".join(f"#include <pythonic/{file}>\n" for file in files if (root / file).exists())
    key = ascii((command, text, *_state_of_tools(root)))
    folder = platformdirs.user_cache_path("samebits") / "pythran" / hashlib.sha256(key.encode()).hexdigest()[:16]
    if not folder.exists():
        with contextlib.suppress(OSError, subprocess.CalledProcessError):
            _precompile(command, text, folder)
    return folder / "all.hpp" if folder.exists() else None


@cache
def _state_of_tools(headers: Path) -> tuple[int, str, str]:
    # A checkout's headers change while its version stays the same.
    return max(file.stat().st_mtime_ns for file in headers.rglob("*.hpp")), compiler_version(), version("numpy")


def _precompile(command: Sequence[str], text: str, folder: Path) -> None:
    folder.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=folder.parent) as scratch:
        header = Path(scratch, folder.name, "all.hpp")
        header.parent.mkdir()
        header.write_text(text, encoding="utf-8")
        subprocess.run([*command, "-x", "c++-header", header, "-o", f"{header}.gch"], capture_output=True, check=True)
        header.parent.rename(folder)


def load(name: str, library: Path) -> Any:
    loader = importlib.machinery.ExtensionFileLoader(name, str(library))
    return importlib.util.module_from_spec(importlib.machinery.ModuleSpec(name, loader, origin=str(library)))


def summary(log: str) -> str:
    """The first error with its file, but without the arguments of templates, and then the log."""
    first = next((line for line in log.splitlines() if " error: " in line), log.partition("\n")[0])
    place, _, message = first.partition(" error: ")
    header = re.search(r"pythonic/(\S+\.hpp)", place)
    while (shorter := re.sub(r"(?<=\w)<[^<>]*>| \{aka [^{}]*\}", "", message)) != message:
        message = shorter
    return f"the C++ does not compile{f' in {header[1]}' if header else ''}: {message or place}\n{log[:4000]}"
