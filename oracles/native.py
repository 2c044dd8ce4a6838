"""The interface to a native oracle: calls compiled code on an input, and collects its results in the oracle's form."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from .case import Input, Result
from .dtypes import ArrayType
from .tree import Function


def call(loaded: Callable[..., Any], function: Function, given: Input) -> tuple[Result, ...]:
    return call_on(loaded, function, *given.arrays())


def call_on(
    loaded: Callable[..., Any], function: Function, arguments: Sequence[np.ndarray], outputs: Sequence[np.ndarray]
) -> tuple[Result, ...]:
    """Calls compiled code on arrays that the caller has laid out itself, and returns its results."""
    with np.errstate(all="ignore"):
        if function.is_ufunc:
            loaded(*arguments, *outputs)
            return tuple(Result.of(output) for output in outputs)
        pairs = list(zip(function.params, arguments, strict=True))
        values = [(param, array if isinstance(param.type, ArrayType) else array[()]) for param, array in pairs]
        returned = loaded(
            *(value for param, value in values if param.kind != "keyword"),
            **{param.name: value for param, value in values if param.kind == "keyword"},
        )
    first = [np.asarray(returned, function.returns.numpy_name)] if function.returns else []
    return tuple(map(Result.of, first + [array for param, array in pairs if isinstance(param.type, ArrayType)]))
