"""Where PyTorch's documents say that `torch.compile` departs from NumPy."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from ....oracles.ordinary.emulating import Symptom
from ....oracles.ordinary.operations import INDEX
from ..departures import Departure

_DOCS = "https://docs.pytorch.org/docs/main"
_FEATURES = f"{_DOCS}/user_guide/torch_compiler/torch.compiler_faq.html#nonsupported-numpy-feats"
# The passage is about order. A larger difference may be a narrower type, which it does not cover.
_SMALL_ULPS = 1024
_FLIPS = ("flip", "flipud", "fliplr", "rot90")


def _parts(index: Any) -> tuple[Any, ...]:
    return index if type(index) is tuple else (index,)


def _copied_reversals(name: str, operands: Sequence[Any], apply: Callable[..., Any]) -> Any:
    result = apply(*operands)
    steps = [part.step or 1 for part in _parts(operands[1]) if isinstance(part, slice)] if name == INDEX else []
    is_reversal = name in _FLIPS or any(step < 0 for step in steps)
    return result.copy() if is_reversal and isinstance(result, np.ndarray) else result


def _scalars_as_arrays(name: str, operands: Sequence[Any], apply: Callable[..., Any]) -> Any:
    result = apply(*operands)
    if not isinstance(result, np.generic):
        return result
    if name == INDEX and isinstance(operands[0], np.ndarray) and all(part is not ... for part in _parts(operands[1])):
        # An element is then a view, which sees later stores.
        return operands[0][(*_parts(operands[1]), ...)]
    return np.asarray(result)


DEPARTURES = (
    Departure(
        "negative strides",
        "gives a copy for `np.flip` and for a slice with a negative step, where NumPy gives a view",
        _FEATURES,
        _copied_reversals,
    ),
    Departure(
        "scalars",
        "takes a NumPy scalar for an array of no dimensions, which can be changed in place and may be a view",
        _FEATURES,
        _scalars_as_arrays,
    ),
    Departure(
        "accuracy",
        "may compute in another order than NumPy, which rounds differently",
        f"{_DOCS}/notes/numerical_accuracy.html",
        sign=lambda facts: facts.symptom == Symptom.ROUNDING and facts.ulps <= _SMALL_ULPS,
    ),
)
