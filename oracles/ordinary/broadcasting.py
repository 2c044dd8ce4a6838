"""Notices when a call broadcasts an axis of length 1, which a parallel array expression need not support."""

from __future__ import annotations

import contextlib
from collections.abc import Callable, Sequence
from typing import Any

from .calls import Call
from .effects import effect_of
from .intercepting import Interceptor, parsed
from .operations import stretches
from .standalone import standalone


def broadcasts(function: Any, call: Call) -> bool:
    """Whether a function does so on this call. False if it cannot be watched."""
    seen: set[bool] = set()

    def watch(name: str, operands: Sequence[Any], apply: Callable[..., Any]) -> Any:
        seen.add(stretches(name, operands))
        return apply(*operands)

    with contextlib.suppress(Exception):
        effect_of(Interceptor([watch]).load(parsed(standalone(function).text)), call, ())
    return True in seen
