"""Ordinary Python on Pythran: the module that it is given for a function, and the script of a reproducer."""

from __future__ import annotations

import contextlib
import functools
import inspect
import pickle
import re
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

from ....oracles.ordinary import unjit
from ....oracles.ordinary.decorators import jitted
from ....oracles.ordinary.descriptions import reached_from
from ....oracles.ordinary.exports import exported_parameters
from ....oracles.ordinary.subjects import Source, Subject, function_of, import_source
from ..base import Unsupported
from ..standalone import quoted
from .pythran_exports import as_slice, type_of
from .pythran_modules import Module, blas_config, build_together, loaded
from .pythran_sources import Reached, reached, reached_modules

_MAY_NEED_BLAS = re.compile(r"\b(v?dot|matmul|linalg|convolve|correlate)\b|\S\s*@")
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
    exported = getattr(loaded(_module(subject, arguments)), subject.name)

    def call(*given: Any) -> Any:
        try:
            return exported(*as_slice(given))
        except TypeError as error:
            if untaken := re.match(r"Invalid call to pythranized function `(.*)'", str(error)):
                raise Unsupported(f"no export takes {untaken[1]}") from None
            raise
        except NotImplementedError as error:
            raise Unsupported(f"its runtime does not implement this: {error}") from None

    return call


def compile_together(functions: Sequence[tuple[Subject, Sequence[Any]]]) -> None:
    """Builds at once those of the functions that Pythran takes, for `compile_function` to find."""
    modules = []
    for subject, arguments in functions:
        with contextlib.suppress(Unsupported):
            modules.append(_module(subject, arguments))
    build_together(modules)


def function_script(text: str, name: str, arguments: Sequence[Any]) -> str:
    """Returns Python that binds `python` and `compiled`."""
    source = Source.of_text(text)
    kept = re.sub(r"\n{4,}", "\n\n\n", reached(source, [name]).text).lstrip("\n")
    exports = _exports(name, exported_parameters(source, name), arguments)
    flags = "".join(f'"--config", "{setting}", ' for setting in blas_config() if _MAY_NEED_BLAS.search(kept))
    is_strided = "::" in exports
    script = _SCRIPT.format(
        source=quoted(f"{exports}\n{kept}"), name=name, flags=flags, bound="exported" if is_strided else "compiled"
    )
    slicing = inspect.getsource(as_slice).replace(": Any) -> Any", ")")
    return f"{script}\n\n{slicing}\n{_SLICING}" if is_strided else script


def _module(subject: Subject, arguments: Sequence[Any]) -> Module:
    parts, own = _prepared(subject)
    _need_no_conversion(function_of(subject), arguments)
    return Module(tuple((place, part.text) for place, part in parts.items()), _exports(subject.name, own, arguments))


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
