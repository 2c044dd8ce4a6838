"""A way in which a compiler's makers say that it departs from Python, and how to tell that a failure is that."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

from ...oracles.ordinary.intercepting import Model, Observation


@dataclass(frozen=True, slots=True)
class Facts:
    """What is known of a failure. `options` has "fastmath" or "parallel", and `ulps` is the size of any rounding."""

    symptom: str
    observation: Observation
    options: frozenset[str]
    ulps: int = 0


@dataclass(frozen=True, slots=True)
class Departure:
    """`name` makes the finding's id, and must never change. `address` is that of the passage.

    The best evidence is that CPython gives the compiler's very bits once its operations follow `model`, and its
    arguments go through `arguments`. Where the result is left open, `sign` says if a reduced failure is of this kind.
    With `option`, the failure must also go when that is turned off. A departure that is `by_operation` only gives its
    address to the finding of each operation that meets it.
    """

    name: str
    summary: str
    address: str
    model: Model | None = None
    arguments: Callable[[Sequence[Any]], Sequence[Any]] | None = None
    sign: Callable[[Facts], bool] | None = None
    option: str = ""
    by_operation: bool = False

    @property
    def is_modelled(self) -> bool:
        return bool(self.model or self.arguments)


def wrapping_integers(name: str, operands: Sequence[Any], apply: Callable[..., Any]) -> Any:
    """The model of a compiler whose Python integers have 64 bits."""
    result = apply(*operands)
    is_arithmetic = type(result) is int and all(type(each) in (int, bool) for each in operands)
    return (result + 2**63) % 2**64 - 2**63 if is_arithmetic else result


def has_big_integers(facts: Facts) -> bool:
    return facts.observation.big_integers
