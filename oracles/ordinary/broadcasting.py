"""Notices when a call broadcasts an axis of length 1, which a parallel array expression need not support."""

from __future__ import annotations

import contextlib
import itertools
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from .calls import Call
from .effects import effect_of
from .intercepting import Interceptor, parsed
from .operations import IN_PLACE, STORE
from .standalone import standalone


def broadcasts(function: Any, call: Call) -> bool:
    """Whether a function does so on this call. False if it cannot be watched."""
    seen: set[bool] = set()

    def watch(name: str, operands: Sequence[Any], apply: Callable[..., Any]) -> Any:
        shapes = [each.shape[::-1] for each in _aligned(name, operands) if isinstance(each, np.ndarray)]
        seen.update(1 in lengths and {*lengths} - {None} != {1} for lengths in itertools.zip_longest(*shapes))
        return apply(*operands)

    with contextlib.suppress(Exception):
        effect_of(Interceptor([watch]).load(parsed(standalone(function).text)), call, ())
    return True in seen


def _aligned(name: str, operands: Sequence[Any]) -> Sequence[Any]:
    """Returns the operands that an operation broadcasts against each other."""
    if name == STORE:
        container, index, value = operands
        return (container[index], value) if isinstance(container, np.ndarray) else ()
    function = getattr(np, name.removesuffix(IN_PLACE), None)
    return operands if function is np.where or (isinstance(function, np.ufunc) and not function.signature) else ()
