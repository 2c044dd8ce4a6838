"""Builds modules of ordinary Python with the flags that `pythran file.py` would use, and keeps them for the run."""

# Pythran is not among the extras that the type checker has.
# pyright: reportMissingImports=false

from __future__ import annotations

import contextlib
import functools
import hashlib
import importlib.util
import logging
import os
import re
import shlex
import sysconfig
import tempfile
import warnings
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ..base import Unsupported
from ..protocol import BUILDS_VARIABLE
from . import pythran_build

_COMPILE_SECONDS, _SECONDS_TOGETHER = 300, 30
_PACKAGED_BLAS = "scipy_openblas64"
_LACKS_BLAS = re.compile(r"fatal error: \S*(blas|mkl)\S*\.h|cannot find -l\S*(blas|mkl)|configured without BLAS")
_NO_BLAS = "it needs BLAS, which Pythran cannot find: `pip install scipy-openblas64`, or set `blas` in ~/.pythranrc"
_NAMESPACES = re.compile(r"(\{anonymous\}|\(anonymous namespace\)|__pythran_\w+|pythonic)::")


@dataclass(frozen=True)
class Module:
    """`texts` are the module, under the place "", and the local ones that it imports, under their relative paths."""

    texts: tuple[tuple[str, str], ...]
    exports: str

    @property
    def name(self) -> str:
        return f"m{hashlib.sha256(ascii((self.texts, self.exports)).encode()).hexdigest()[:16]}"

    @property
    def library(self) -> Path:
        return _folder() / f"{self.name}.so"

    @property
    def refusal(self) -> Path:
        """The file that says why there is no library."""
        return _folder() / f"{self.name}.refused"

    @property
    def was_tried(self) -> bool:
        return self.library.exists() or self.refusal.exists()


@dataclass(frozen=True)
class _Translation:
    """A module's C++ is in the file `unit`. `check_types` raises if Pythran's type checker refuses the module."""

    unit: Path
    needs_blas: bool
    check_types: Callable[[], object]


@functools.lru_cache(maxsize=64)
def loaded(module: Module) -> Any:
    """Returns the compiled module, which is built unless some worker has done so. Raises Unsupported."""
    # Here, so that each child that is forked later need not import Pythran for itself.
    importlib.import_module("pythran.dist")
    if not module.was_tried:
        # A worker may be killed at any time, so only whole files get their final names.
        with tempfile.TemporaryDirectory(dir=_folder()) as scratch:
            try:
                _build(module, Path(scratch)).rename(module.library)
            except Unsupported as refusal:
                (reason := Path(scratch, "reason")).write_text(str(refusal), encoding="utf-8")
                reason.rename(module.refusal)
    if module.refusal.exists():
        raise Unsupported(module.refusal.read_text(encoding="utf-8"))
    try:
        return pythran_build.load(module.name, module.library)
    except ImportError as error:
        # Such as a function that Pythran's headers declare and do not define.
        raise Unsupported(f"its library cannot be loaded: {str(error).removeprefix(f'{module.library}: ')}") from None


def build_together(modules: Iterable[Module]) -> None:
    """Builds modules as one library, which costs a small one a third as much. None is refused here.

    Those that the errors name are left out, and are built alone if they are ever asked for.
    """
    with tempfile.TemporaryDirectory(dir=_folder()) as scratch:
        translations: dict[Module, _Translation] = {}
        for module in (each for each in dict.fromkeys(modules) if not each.was_tried):
            with contextlib.suppress(Unsupported):
                translations[module] = _translated(module, Path(scratch))
        for module, each in translations.items():
            text = pythran_build.in_namespace(module.name, each.unit.read_text(encoding="utf-8"))
            each.unit.write_text(text, encoding="utf-8")
        unit = Path(scratch, "together.cc")
        while len(translations) > 1:
            unit.write_text("".join(f'#include "{x.unit.name}"\n' for x in translations.values()), encoding="utf-8")
            log = _compile(unit, any(each.needs_blas for each in translations.values()), _SECONDS_TOGETHER)
            if not log:
                for module in translations:
                    with contextlib.suppress(FileExistsError):
                        module.library.hardlink_to(unit.with_suffix(".so"))
            if not (suspects := pythran_build.suspected(log, [module.name for module in translations])):
                return
            translations = {module: each for module, each in translations.items() if module.name not in suspects}


def _folder() -> Path:
    folder = Path(os.environ[BUILDS_VARIABLE], "pythran")
    folder.mkdir(parents=True, exist_ok=True)
    return folder


def _build(module: Module, folder: Path) -> Path:
    """Returns a library in `folder` that has this module alone. Raises Unsupported."""
    from pythran.errors import PythranSyntaxError

    translation = _translated(module, folder)
    # Only the first error is shown, and going on after it takes several times as long.
    log = _compile(translation.unit, translation.needs_blas, _COMPILE_SECONDS, ["-Wfatal-errors"])
    if not log:
        return translation.unit.with_suffix(".so")
    if _LACKS_BLAS.search(log):
        raise Unsupported(_NO_BLAS)
    if pythran_build.EXHAUSTED.search(log):
        raise Unsupported(pythran_build.TOO_SLOW)
    reason = _NAMESPACES.sub("", pythran_build.summary(log).partition("\n")[0])
    # Like Pythran's command, this asks its type checker only once the C++ has failed.
    with contextlib.suppress(Exception):
        try:
            translation.check_types()
        except PythranSyntaxError as error:
            reason = _one_line(error)
    raise Unsupported(reason)


def _translated(module: Module, folder: Path) -> _Translation:
    """Has Pythran write a module's C++ in `folder`. Raises Unsupported."""
    from pythran.dist import requires_blas
    from pythran.errors import PythranSyntaxError
    from pythran.toolchain import generate_cxx

    # What a worker printed is shown if it crashes, which may be on another function.
    logging.getLogger("pythran").setLevel(logging.CRITICAL)
    texts = dict(module.texts)
    # Deep enough for each relative import.
    home = folder.joinpath(module.name, *["package"] * max(place.count("../") for place in texts))
    for place, text in texts.items():
        path = Path(os.path.normpath(home / (place or f"{module.name}.py")))
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text, encoding="utf-8")
    specs = _specs(module.exports)
    try:
        with warnings.catch_warnings(action="ignore"):
            code, check_types = generate_cxx(module.name, texts[""], specs, module_dir=str(home))
    except PythranSyntaxError as error:
        raise Unsupported(_one_line(error)) from None
    except Exception as error:
        reason = f"Pythran itself failed: {type(error).__name__}: {' '.join(str(error).split())}"
        raise Unsupported(reason.rstrip(": ")) from None
    unit = folder / f"{module.name}.cpp"
    unit.write_text(str(code), encoding="utf-8")
    return _Translation(unit, requires_blas(str(unit)), check_types)


def _specs(exports: str) -> Any:
    """Returns Pythran's reading of export lines. Raises Unsupported."""
    read = pythran_build.export_reader()
    try:
        return read(exports)
    except Exception as error:
        # From 0.19 its SyntaxError comes inside another exception.
        cause = getattr(error, "e", error)
        raise Unsupported(f"its export is refused: {' '.join(str(getattr(cause, 'msg', cause)).split())}") from None


def _compile(unit: Path, needs_blas: bool, seconds: int, more: Sequence[str] = ()) -> str:
    """Compiles C++ into a library beside it. Returns the errors, or "" on success."""
    from pythran.config import make_extension

    config = blas_config() if needs_blas else ["compiler.blas=none"]
    settings = make_extension(python=True, config=config)
    # setuptools puts Python's own flags first, so that Pythran's override them. Debugging information changes no code.
    inherited = shlex.split(f"{sysconfig.get_config_var('CFLAGS')} {os.environ.get('CFLAGS', '')}")
    command = pythran_build.compiler_command(config, [*inherited, *settings["extra_compile_args"], "-g0"])
    linking = [*(f"-L{path}" for path in settings["library_dirs"]), *(f"-l{name}" for name in settings["libraries"])]
    linking += [*settings["extra_objects"], *settings["extra_link_args"]]
    return pythran_build.run_compiler(command, unit, unit.with_suffix(".so"), [*linking, *more], seconds)


def _one_line(error: SyntaxError) -> str:
    place = " of ".join(filter(None, [f"line {error.lineno}", error.filename])) if error.lineno else ""
    return " ".join(error.msg.partition(", tried:")[0].split()) + f" ({place})" * bool(place)


def blas_config() -> list[str]:
    """Returns the setting for the BLAS that pip can install, if that is there and the user has chosen no other."""
    settings = Path(os.environ.get("PYTHRANRC") or Path(os.environ.get("XDG_CONFIG_HOME", "~"), ".pythranrc"))
    with contextlib.suppress(OSError):
        if re.search(r"(?m)^blas\s*[=:]", settings.expanduser().read_text(errors="replace")):
            return []
    return ["compiler.blas=scipy-openblas"] if importlib.util.find_spec(_PACKAGED_BLAS) else []
