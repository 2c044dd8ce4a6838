"""What CPython and NumPy make of one call, if that is one thing."""

from __future__ import annotations

import random
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from .allocator import filling
from .calls import Call
from .compare import compare_effects
from .effects import Effect, effect_of
from .sets import uses_sets, with_sets_reversed
from .unjit import NoPython
from .unspecified import noticing

NOT_DETERMINISTIC = "it is not deterministic in CPython"
UNWRITTEN = "it reads or returns memory that it never wrote"
SET_ORDER = "Python leaves open the order of a set"
RAISES = "the Python raises"
# As floats they are NaN, a huge number, zero and a huge negative number. As integers the first is -1.
QUICK_FILLS, MORE_FILLS = (0xFF, 0x7E), (0x00, 0xFE)


@dataclass(frozen=True, slots=True)
class Dropped:
    """Why an input cannot be judged. `is_death` is set if it cost a process."""

    reason: str
    is_death: bool = False


@dataclass(frozen=True, slots=True)
class Oracle:
    """A function as CPython runs it. `names` are its parameters', and large arrays are saved in `folder`."""

    function: Callable[..., Any]
    names: Sequence[str]
    folder: Path | None = None

    def expected(self, call: Call) -> Effect | Dropped:
        """Runs the call once."""
        before = seed_random(QUICK_FILLS[0])
        effect = self._run(call, QUICK_FILLS[0])
        if effect.raised:
            kind, _, message = effect.raised.partition(": ")
            return Dropped(message if kind == NoPython.__name__ else f"{RAISES} {kind}")
        if effect.stray:
            return Dropped(f"the Python itself {effect.stray}")
        if (after := _random_state()) != before:
            # It has drawn numbers. That is deterministic only if it set the seed first.
            other = seed_random(QUICK_FILLS[1])
            self._run(call, QUICK_FILLS[0]).discard()
            if any(x != y and y != z for x, y, z in zip(after, _random_state(), other, strict=True)):
                return Dropped(f"{NOT_DETERMINISTIC}: it draws random numbers without setting their seed")
        return effect

    def doubt(self, call: Call, effect: Effect, fills: Sequence[int]) -> Dropped | None:
        """Runs the call again with other bytes in fresh memory. Says why, if `effect` is not the only answer."""
        if all(self._repeats(call, effect, fill) for fill in fills):
            return None
        is_steady = self._repeats(call, effect, QUICK_FILLS[0])
        return Dropped(UNWRITTEN if is_steady else NOT_DETERMINISTIC)

    def left_open(self, call: Call) -> Dropped | None:
        """Runs the call again, and says so if it does something whose result NumPy does not promise."""
        with noticing() as noticed:
            self._run(call, QUICK_FILLS[0]).discard()
        return Dropped(f"NumPy leaves open {noticed[0]}") if noticed else None

    def by_set_order(self, call: Call, effect: Effect, defined: Any) -> Dropped | None:
        """Says so if the order of a set decides `effect`. `defined` is the function as its module defines it."""
        if not uses_sets(defined, call):
            return None
        backward = replace(self, function=with_sets_reversed(defined, self.function))
        return None if backward._repeats(call, effect, QUICK_FILLS[0]) else Dropped(SET_ORDER)

    def _repeats(self, call: Call, effect: Effect, fill: int) -> bool:
        again = self._run(call, fill)
        try:
            return not again.raised and not compare_effects(effect, again, call).mismatches
        finally:
            again.discard()

    def _run(self, call: Call, fill: int) -> Effect:
        def filled(*arguments: Any) -> Any:
            with filling(fill):
                return self.function(*arguments)

        return effect_of(filled, call, self.names, self.folder)


def seed_random(seed: int) -> tuple[object, object]:
    random.seed(seed)
    np.random.seed(seed)
    return _random_state()


def _random_state() -> tuple[object, object]:
    _, key, *rest = np.random.get_state(legacy=True)
    return random.getstate(), (np.asarray(key).tobytes(), *rest)
