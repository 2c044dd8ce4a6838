"""Ordinary Python on Pythran, built with the flags that `pythran file.py` would use."""

# Pythran is not among the extras that the type checker has.
# pyright: reportMissingImports=false

from __future__ import annotations

import contextlib
import functools
import hashlib
import importlib.util
import inspect
import logging
import os
import pickle
import re
import shlex
import sysconfig
import tempfile
import warnings
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from ....oracles.ordinary import unjit
from ....oracles.ordinary.decorators import jitted
from ....oracles.ordinary.descriptions import reached_from
from ....oracles.ordinary.exports import exported_parameters
from ....oracles.ordinary.subjects import Source, Subject, function_of, import_source
from ..base import Unsupported, quoted
from ..protocol import BUILDS_VARIABLE
from . import pythran_build
from .pythran_exports import as_slice, type_of
from .pythran_sources import Reached, reached, reached_modules

_COMPILE_SECONDS = 300
_PACKAGED_BLAS = "scipy_openblas64"
_MAY_NEED_BLAS = re.compile(r"\b(v?dot|matmul|linalg|convolve|correlate)\b|\S\s*@")
_LACKS_BLAS = re.compile(r"fatal error: \S*(blas|mkl)\S*\.h|cannot find -l\S*(blas|mkl)|configured without BLAS")
_NO_BLAS = "it needs BLAS, which Pythran cannot find: `pip install scipy-openblas64`, or set `blas` in ~/.pythranrc"
_NAMESPACES = re.compile(r"(\{anonymous\}|\(anonymous namespace\)|__pythran_\w+|pythonic)::")
_NARROW = re.compile(r"u?int(8|16|32)|float32|complex64")

_SCRIPT = """\
import pathlib
import subprocess
import sys
import tempfile
import types

import numpy as np

SOURCE = {source}
module = types.ModuleType("source")
exec(SOURCE, vars(module))
python = module.{name}
with tempfile.TemporaryDirectory() as folder:
    pathlib.Path(folder, "pythranized.py").write_text(SOURCE, encoding="utf-8")
    subprocess.run([sys.executable, "-m", "pythran.run", {flags}"pythranized.py"], cwd=folder, check=True)
    sys.path.insert(0, folder)
    from pythranized import {name} as {bound}
"""
_SLICING = """
def compiled(*arguments):
    return exported(*as_slice(arguments))
"""


def compile_function(subject: Subject, arguments: Sequence[Any]) -> Callable[..., Any]:
    """Returns the function with its own exports, or else with one for these arguments. Raises Unsupported."""
    _, own = _prepared(subject)
    _need_no_conversion(function_of(subject), arguments)
    exported = _built(subject, _exports(subject.name, own, arguments))

    def call(*given: Any) -> Any:
        try:
            return exported(*as_slice(given))
        except TypeError as error:
            if untaken := re.match(r"Invalid call to pythranized function `(.*)'", str(error)):
                raise Unsupported(f"no export takes {untaken[1]}") from None
            raise

    return call


def function_script(text: str, name: str, arguments: Sequence[Any]) -> str:
    """Returns Python that binds `python` and `compiled`."""
    source = Source.of_text(text)
    kept = re.sub(r"\n{4,}", "\n\n\n", reached(source, [name]).text).lstrip("\n")
    exports = _exports(name, exported_parameters(source, name), arguments)
    flags = "".join(f'"--config", "{setting}", ' for setting in _blas_config() if _MAY_NEED_BLAS.search(kept))
    is_strided = "::" in exports
    script = _SCRIPT.format(
        source=quoted(f"{exports}\n{kept}"), name=name, flags=flags, bound="exported" if is_strided else "compiled"
    )
    slicing = inspect.getsource(as_slice).replace(": Any) -> Any", ")")
    return f"{script}\n\n{slicing}\n{_SLICING}" if is_strided else script


def _exports(name: str, own: Sequence[str], arguments: Sequence[Any]) -> str:
    return "".join(f"#pythran export {name}({types})\n" for types in own or [", ".join(map(type_of, arguments))])


@functools.lru_cache(maxsize=64)
def _prepared(subject: Subject) -> tuple[Mapping[str, Reached], list[str]]:
    """Returns the modules that Pythran gets for a function, and the parameters of its own exports."""
    _without_numba()
    parts = jitted(function_of(subject))
    if parts and parts.decorator != unjit.JIT:
        raise Unsupported(f"`@{parts.decorator}` has a meaning only to Numba")
    if "." in subject.name:
        raise Unsupported("Pythran has no classes")
    modules = reached_modules(subject.source, subject.name)
    for part in modules.values():
        _need_same_globals(part)
    return modules, exported_parameters(subject.source, subject.name)


_without_numba = functools.cache(unjit.install)


def _need_same_globals(part: Reached) -> None:
    """Raises Unsupported if the statements that were left out change a global, for which Pythran would be blamed."""
    module = import_source(part.source)
    alone = {"__name__": module.__name__, "__package__": module.__package__}
    exec(compile(part.text, module.__name__, "exec", dont_inherit=True), alone)
    for name in sorted(part.names & vars(module).keys()):
        whole = vars(module)[name]
        if name in alone and (whole is alone[name] or callable(whole) or _pickled(whole) == _pickled(alone[name])):
            continue
        raise Unsupported(f"`{name}` gets its value from more than its assignments, and Pythran runs nothing else")


def _pickled(value: Any) -> bytes | None:
    with contextlib.suppress(Exception):
        return pickle.dumps(value)


def _need_no_conversion(function: Any, arguments: Sequence[Any]) -> None:
    """Raises Unsupported if a signature for Numba has the oracle convert a number, which Pythran knows nothing of."""
    for each in reached_from(function):
        signatures = parts.signatures if (parts := jitted(each)) else ()
        declared = [str(kind) for given, result in signatures for kind in (*given, result)]
        if each is function and len(signatures) == 1:
            # An integer becomes a float, and so on.
            kinds = zip(map(str, signatures[0][0]), arguments, strict=False)
            if any(kind in np.sctypeDict and np.asarray(value).dtype != kind for kind, value in kinds):
                raise Unsupported("its signature for Numba converts an argument, and Pythran would not")
        if narrow := next(filter(_NARROW.fullmatch, declared), None):
            raise Unsupported(f"a signature for Numba converts to {narrow}, and Pythran would not")


@functools.lru_cache(maxsize=64)
def _built(subject: Subject, exports: str) -> Callable[..., Any]:
    """Builds and loads a function. The library, or the reason that there is none, is kept for the next worker."""
    texts = {place: part.text for place, part in _prepared(subject)[0].items()}
    name = f"m{hashlib.sha256(ascii((texts, exports)).encode()).hexdigest()[:16]}"
    folder = Path(os.environ[BUILDS_VARIABLE], "pythran")
    folder.mkdir(parents=True, exist_ok=True)
    library, refusal = folder / f"{name}.so", folder / f"{name}.refused"
    if not library.exists() and not refusal.exists():
        # A worker may be killed at any time, so only whole files get those names.
        with tempfile.TemporaryDirectory(dir=folder) as scratch:
            made = Path(scratch, library.name)
            reason = _build(texts, exports, made)
            if reason:
                made.write_text(reason, encoding="utf-8")
            made.rename(refusal if reason else library)
    if refusal.exists():
        raise Unsupported(refusal.read_text(encoding="utf-8"))
    return getattr(pythran_build.load(name, library), subject.name)


def _build(texts: Mapping[str, str], exports: str, library: Path) -> str:
    """Builds `library` from the module `texts[""]`, with the others round it. Returns why not, or "" on success."""
    from pythran.config import make_extension
    from pythran.dist import requires_blas
    from pythran.errors import PythranSyntaxError
    from pythran.spec import PythranSyntaxErrorWrapper
    from pythran.toolchain import generate_cxx

    # What a worker printed is shown if it crashes, which may be on another function.
    logging.getLogger("pythran").setLevel(logging.CRITICAL)
    # Deep enough for each relative import.
    home = library.parent.joinpath(*["package"] * max(place.count("../") for place in texts))
    for place, text in texts.items():
        path = Path(os.path.normpath(home / (place or f"{library.stem}.py")))
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text, encoding="utf-8")
    unit = library.with_suffix(".cpp")
    try:
        with warnings.catch_warnings(action="ignore"):
            specs = pythran_build.export_reader()(exports)
            module, check_types = generate_cxx(library.stem, texts[""], specs, module_dir=str(home))
    except PythranSyntaxErrorWrapper as wrapper:
        return f"its export is refused: {' '.join(wrapper.e.msg.split())}"
    except PythranSyntaxError as error:
        return _one_line(error)
    except Exception as error:
        return f"Pythran itself failed: {type(error).__name__}: {' '.join(str(error).split())}".rstrip(": ")
    unit.write_text(str(module), encoding="utf-8")
    config = _blas_config() if requires_blas(str(unit)) else ["compiler.blas=none"]
    settings = make_extension(python=True, config=config)
    # setuptools puts Python's own flags first, so that Pythran's override them. Debugging information changes no code.
    inherited = shlex.split(f"{sysconfig.get_config_var('CFLAGS')} {os.environ.get('CFLAGS', '')}")
    command = pythran_build.compiler_command(config, [*inherited, *settings["extra_compile_args"], "-g0"])
    linking = [*(f"-L{path}" for path in settings["library_dirs"]), *(f"-l{name}" for name in settings["libraries"])]
    linking += [*settings["extra_objects"], *settings["extra_link_args"]]
    log = pythran_build.run_compiler(command, unit, library, linking, _COMPILE_SECONDS)
    if not log:
        return ""
    if _LACKS_BLAS.search(log):
        return _NO_BLAS
    if pythran_build.EXHAUSTED.search(log):
        return pythran_build.TOO_SLOW
    # Like Pythran's command, this asks its type checker only once the C++ has failed.
    with contextlib.suppress(Exception):
        try:
            check_types()
        except PythranSyntaxError as error:
            return _one_line(error)
    return _NAMESPACES.sub("", pythran_build.summary(log).partition("\n")[0])


def _one_line(error: SyntaxError) -> str:
    place = " of ".join(filter(None, [f"line {error.lineno}", error.filename])) if error.lineno else ""
    return " ".join(error.msg.partition(", tried:")[0].split()) + f" ({place})" * bool(place)


def _blas_config() -> list[str]:
    """Returns the setting for the BLAS that pip can install, if that is there and the user has chosen no other."""
    settings = Path(os.environ.get("PYTHRANRC") or Path(os.environ.get("XDG_CONFIG_HOME", "~"), ".pythranrc"))
    with contextlib.suppress(OSError):
        if re.search(r"(?m)^blas\s*[=:]", settings.expanduser().read_text(errors="replace")):
            return []
    return ["compiler.blas=scipy-openblas"] if importlib.util.find_spec(_PACKAGED_BLAS) else []
