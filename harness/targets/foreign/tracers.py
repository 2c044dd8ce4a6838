"""What `jax.jit` and `torch.compile` share: each traces a function for one set of shapes and Python numbers."""

from __future__ import annotations

import functools
import inspect
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from ....oracles.ordinary.calls import replace_leaves
from ....oracles.ordinary.descriptions import reached_from
from ....oracles.ordinary.subjects import Subject, function_of
from ....oracles.ordinary.timing import OutOfTime, limited
from ..base import BaseTarget, Kernel, Unsupported

# Tracing unrolls every loop of Python's. Past these limits it would pass for a compiler that hangs.
_TRACING_SECONDS, _MOST_OPERATIONS = 120, 5000
_UNROLLED = "tracing unrolls its loops"
_ONLY_ORDINARY = "it takes only ordinary Python"


@dataclass(frozen=True)
class Tracer(BaseTarget):
    """A compiler of ordinary Python alone, which has only to write `trace`."""

    compiles_each_shape = True
    why_untimed = _ONLY_ORDINARY

    def trace(self, subject: Subject, arguments: Sequence[Any]) -> Callable[..., Any]:
        """Returns the function, compiled for arguments with these types, shapes, strides and Python numbers."""
        raise NotImplementedError

    def load(self, kernel: Kernel) -> Callable[..., Any]:
        raise Unsupported(_ONLY_ORDINARY)

    def compile_function(self, subject: Subject, arguments: Sequence[Any]) -> Callable[..., Any]:
        def compiled_for(given: Sequence[Any]) -> Callable[..., Any]:
            traced = _traced(self, subject, _Arguments(repr(replace_leaves(tuple(given), _built_in)), [given]))
            if isinstance(traced, str):
                raise Unsupported(traced)
            return traced

        compiled_for(arguments)
        return lambda *given: compiled_for(given)(*given)


def need_few_operations(count: int) -> None:
    if count > _MOST_OPERATIONS:
        raise Unsupported(f"{_UNROLLED}, into more than {_MOST_OPERATIONS:,} operations")


@dataclass(frozen=True, slots=True)
class _Arguments:
    """A key of the cache. The values are taken out of `pending` when they are used, so that it keeps no arrays."""

    built_in: str
    pending: list[Sequence[Any]] = field(compare=False)


def _built_in(value: Any) -> Any:
    """Returns all about an argument that a trace may depend on."""
    return (value.dtype, value.shape, value.strides) if isinstance(value, np.ndarray | np.generic) else value


@functools.lru_cache(maxsize=256)
def _traced(target: Tracer, subject: Subject, arguments: _Arguments) -> Callable[..., Any] | str:
    """Returns the compiled function, or why there is none."""
    values = arguments.pending.pop()
    try:
        function = function_of(subject)
        if not inspect.isfunction(function) or any(hasattr(each, "__wrapped__") for each in reached_from(function)):
            return "it is decorated, or calls a function that is: a compiler's decorator would compile both sides"
        with limited(_TRACING_SECONDS):
            return target.trace(subject, values)
    except OutOfTime:
        return f"{_UNROLLED}, and took over {_TRACING_SECONDS} seconds"
    except Exception as error:
        return target.refusal(error).detail
