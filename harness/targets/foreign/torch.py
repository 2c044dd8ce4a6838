"""PyTorch on the CPU: NumPy code under `torch.compile`, as one graph, built by Inductor."""

# PyTorch is not among the extras that the type checker has.
# pyright: reportMissingImports=false

from __future__ import annotations

import contextlib
import functools
import importlib
import logging
import os
import re
import sys
import tempfile
import types
import warnings
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, ClassVar

import platformdirs

from ....oracles.ordinary.effects import describe_error
from ....oracles.ordinary.subjects import Subject, function_of, positional
from ...setup.versions import tool_version
from ..base import Unanswered, Unsupported
from ..outcomes import Outcome, Trouble
from ..protocol import BUILDS_VARIABLE
from ..standalone import quoted
from . import cxx, torch_departures
from .tracers import Tracer, need_few_operations

# With `fullgraph`, what it cannot trace is an error, and is not left to NumPy. By default, what it compiles for one
# call depends on the calls before.
_OPTIONS = {"fullgraph": True, "dynamic": False}
_NO_GRAPH = "torch.compile left all of it to Python"
# What an operation raised while it was traced; what Dynamo says of a graph break; what the C++ compiler says.
_REASONS = (r": got (\w+\(.*)", r"Explanation: (.*)", r"\berror: (.*)")

_MISSING = (
    *("nan[!_]*", "asfortranarray", "trapezoid", "cov", "corrcoef", "insert", "select", "setxor1d", "allclose"),
    *("delete", "trim_zeros", "ediff1d", "extract", "digitize", "intersect1d", "union1d", "setdiff1d", "isin"),
    *("put", "putmask", "interp", "unwrap", "spacing", "ndenumerate"),
)
_REFUSES = (
    *("form:prange", "op:reshape:function op:reshape:1:scalar", "op:outer:0:2d", "op:bool"),
    *(f"op:{name}" for name in _MISSING),
    *("op:store*:negative-step", "op:divmod", "op:builtins.round", "op:empty:dtype="),
    *(f"op:{name}:?:complex" for name in ("*sort*", "max*", "min*", "argm??", "greater*", "less*", "clip", "median")),
    *("layout:reversed", "layout:unaligned"),
    *(f"param:uint{bits}" for bits in (16, 32, 64)),
    *(f"flow:{flow} op:{name}:0:scalar op:index" for flow in ("if", "conditional") for name in ("less*", "greater*")),
)

_SCRIPT = """\
import types

import torch

SOURCE = {source}
module = types.ModuleType("source")
exec(SOURCE, vars(module))
python = module.{name}
compiled = torch.compile(python, {options})
"""


@dataclass(frozen=True)
class Torch(Tracer):
    packages: ClassVar = ("torch",)
    departures: ClassVar = torch_departures.DEPARTURES
    refuses: ClassVar = _REFUSES
    system_needs: ClassVar = (cxx.NEED,)

    def missing(self) -> str | None:
        return super().missing() or cxx.missing("torch.compile", _compiler())

    def versions(self) -> dict[str, str]:
        return super().versions() | {"c++": tool_version([_compiler()])}

    def trace(self, subject: Subject, arguments: Sequence[Any]) -> Callable[..., Any]:
        torch, backend = _torch(), _Inductor()
        function = function_of(subject)
        compiled = positional(torch.compile(_copy_of(function), backend=backend, **_OPTIONS), function)

        def call(*given: Any) -> Any:
            before = backend.runs
            result = compiled(*given)
            if backend.runs == before:
                raise Unanswered(_NO_GRAPH)
            return result

        with contextlib.suppress(_Compiled, Unanswered), warnings.catch_warnings(action="ignore"):
            call(*arguments)
        backend.may_run = True
        return call

    def function_script(self, text: str, name: str, arguments: Sequence[Any]) -> str:
        options = ", ".join(f"{key}={value}" for key, value in _OPTIONS.items())
        return _SCRIPT.format(source=quoted(text), name=name, options=options)

    def is_refusal(self, error: Exception) -> bool:
        # It compiles again within a call if something that it built in has changed, such as a global. And it learns
        # only then that an operation which Inductor leaves to PyTorch's library lacks a dtype.
        errors = _torch()._dynamo.exc
        compiling = errors.TorchDynamoException | errors.FailOnRecompileLimitHit
        return isinstance(error, Unsupported | Unanswered | NotImplementedError | compiling)

    def refusal(self, error: Exception) -> Trouble:
        if isinstance(error, Unanswered):
            return Trouble(Outcome.UNJUDGED, str(error))
        return Trouble(Outcome.UNSUPPORTED, str(error) if isinstance(error, Unsupported) else reason(error))


class _Compiled(Exception):
    """Ends a call that was made only to have the function compiled, before it changes its arguments."""


class _Inductor:
    """The default backend of `torch.compile`, with a count of its graphs' `runs`. A call left to Python adds none."""

    def __init__(self) -> None:
        self.runs, self.may_run = 0, False

    def __call__(self, graph: Any, examples: Sequence[Any]) -> Callable[..., Any]:
        need_few_operations(len(graph.graph.nodes))
        built = _torch()._dynamo.lookup_backend("inductor")(graph, examples)

        def run(*tensors: Any) -> Any:
            if not self.may_run:
                raise _Compiled
            self.runs += 1
            return built(*tensors)

        return run


def _compiler() -> str:
    """Returns the C++ compiler that Inductor chooses."""
    return os.environ.get("CXX", "clang++" if sys.platform == "darwin" else "g++")


def _copy_of(function: Any) -> Callable[..., Any]:
    """Returns the function with code of its own. PyTorch compiles one code object only so many times."""
    parts = function.__globals__, function.__name__, function.__defaults__, function.__closure__
    copy = types.FunctionType(function.__code__.replace(), *parts)
    copy.__kwdefaults__ = function.__kwdefaults__
    return copy


def reason(error: Exception) -> str:
    """Returns the line of a refusal that says most."""
    # An address would make each refusal another reason.
    text = re.sub(r" at 0x[0-9a-f]+", "", str(error))
    said = next(filter(None, (re.search(pattern, text) for pattern in _REASONS)), None)
    return said[1][:200] if said else describe_error(error)


@functools.cache
def _torch() -> Any:
    """Imports PyTorch, with its builds kept for the run, and its precompiled header in the user's cache."""
    os.environ["TORCHINDUCTOR_CACHE_DIR"] = str(Path(os.environ[BUILDS_VARIABLE], "inductor"))
    os.environ["TORCHINDUCTOR_COMPILE_THREADS"] = "1"
    # The header's place is taken from the temporary folder on import, and a worker's own is deleted with it.
    headers = platformdirs.user_cache_path("samebits", ensure_exists=True)
    own, tempfile.tempdir = tempfile.tempdir, str(headers)
    try:
        torch = importlib.import_module("torch")
        for name in ("torch._dynamo", "torch._inductor.codecache"):
            importlib.import_module(name)
    finally:
        tempfile.tempdir = own
    # What a worker printed is shown if it crashes, which may be on another function.
    torch._logging.set_logs(all=logging.CRITICAL)
    return torch


def target(_: object) -> Torch:
    return Torch("torch")


def warm_up() -> None:
    _torch()
