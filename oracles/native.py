"""The interface to a native oracle: calls compiled code on an input, and collects its results in the oracle's form."""

from __future__ import annotations

import contextlib
import io
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from .case import Input, Result
from .dtypes import ArrayType
from .tree import Function


def call(loaded: Any, function: Function, given: Input, can_print: bool = False) -> tuple[Result, ...]:
    if given.launch is None:
        return call_on(loaded, function, *given.arrays())
    with contextlib.redirect_stdout(io.StringIO()) as text:
        results = call_on(loaded[given.launch.subscript], function, *given.arrays())
    return results + (Result.of_text(text.getvalue()),) * can_print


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
