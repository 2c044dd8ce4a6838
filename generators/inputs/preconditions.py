"""Turns a call that the oracle cannot judge into one that it can.

It is a hill climb on one point at a time. A point scores higher the more of the function runs before it fails. The
oracle's trace gives the last numbers that were computed, which are mostly the two sides of the failed test. A move
sets a length or an argument from those, and one that helped is tried first when the same test fails again.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from ...oracles.case import Input, OracleVerdict
from ...oracles.cpython import LibmMath, Oracle
from ...oracles.cpython.gaps import Gap
from ...oracles.tree import Program
from ..choices import RandomChoices
from ..edges import Number
from . import moves
from .calls import Caller, Draw, Signature
from .lengths import MOST_ELEMENTS
from .signatures import constants_of
from .values import Mix

_FIRST_TRIES, _LATER_TRIES, _TRIES_OFF_THE_BEST = 400, 40, 5
_TRACED_STEPS, _RECENT_EVENTS = 1_500, 12
_LARGEST_HINT = 1e300
# Effort is counted in the oracle's steps, and these cost about as many.
_STEPS_A_RUN, _STEPS_AN_EVENT = 400, 6
_REDRAWN = (Mix.TAME, Mix.TAME, Mix.GENERIC, Mix.SMALL)


class _Move(NamedTuple):
    """A change to one dimension (`target` is its name) or argument (its number). No `change` means new values.

    `hints` are positions among those of a failure, so a move that set `len(b)` to `len(a) + 1` does so every time.
    """

    target: str | int
    change: moves.Change | None
    hints: tuple[int, int] = (0, 0)
    with_equals: bool = False


class _Failure(NamedTuple):
    """An unjudged run. `reach` counts the distinct expressions run; `recent` has the last values, latest first."""

    point: Draw
    site: tuple[str, int]
    reach: int
    steps: int
    recent: list[Number]
    is_equation: bool


def is_fully_judged(verdict: OracleVerdict) -> bool:
    """Whether every outer element was judged."""
    return verdict.judged and not verdict.unpromised


class Fitter:
    """Judges and repairs calls of one function. `spent` counts the effort, and repairs stop once it is past `budget`.

    `lacking(call)` says why a target cannot take a call's layout, if it cannot. `covered` has the regions of code
    that wholly judged calls ran.
    """

    def __init__(
        self,
        program: Program,
        entry: str,
        signature: Signature,
        seed: int,
        gaps: Sequence[Gap] = (),
        lacking: Callable[[Input], str | None] = lambda _: None,
    ) -> None:
        self.signature = signature
        self.caller = Caller(signature, (seed + 1) % 2**64, constants_of(program))
        self.choices = RandomChoices(f"{seed} fit")
        self.oracle = Oracle(program, entry, LibmMath(), coverage=True, gaps=gaps)
        self.covered: set[int] = set()
        self.spent = self.budget = 0
        self._tracer = Oracle(program, entry, LibmMath(), trace=True, gaps=gaps)
        self._lacking = lacking
        self.constants = [value for value in dict.fromkeys(constants_of(program)) if abs(value) < _LARGEST_HINT]
        self._helped: defaultdict[object, list[_Move]] = defaultdict(list)

    def verdict(self, call: Input, most_steps: int | None = None) -> OracleVerdict:
        if reason := self._lacking(call):
            return OracleVerdict("unjudged", reason=reason)
        verdict = self.oracle.run(call, most_steps)
        self.spent += _STEPS_A_RUN + verdict.steps + sum(operand.size for operand in call.arguments) // 8
        if is_fully_judged(verdict):
            self.covered |= self.oracle.entered()
        return verdict

    def lay_out(self, point: Draw) -> Input:
        """The plainest call with these values."""
        return self.caller.lay_out(point, "contiguous", may_overlap=False)

    def fit(self, draw: Draw, most_steps: int, least: Mapping[str, int] | None = None) -> Draw | None:
        """A draw of the same outer shape whose every point is judged, with no dimension shorter than `least` says."""
        fitted: list[Draw] = []
        for point in draw.points(self.signature):
            if fitted:
                point = self._resized(point, fitted[0].lengths)
                fitted.append(self._climb(point, most_steps, None) or self.choices.pick(fitted))
            elif first := self._climb(point, most_steps, least or {}):
                fitted.append(first)
            else:
                return None
        return Draw.of_points(fitted, draw.outer)

    def _climb(self, point: Draw, most_steps: int, least: Mapping[str, int] | None) -> Draw | None:
        """Hill-climbs from `point` to one that can be judged, or returns None. With no `least`, lengths are fixed."""
        if self.spent > self.budget:
            return None
        best = current = self._failure(point, most_steps)
        if best is None or current is None:
            return point
        off_the_best = 0
        for _ in range(_LATER_TRIES if least is None else _FIRST_TRIES):
            if self.spent > self.budget:
                break
            move = self._choose(current, may_resize=least is not None)
            moved = move and self._apply(move, current, least)
            if move is None or moved is None:
                continue
            failure = self._failure(moved, most_steps)
            if failure is None or failure.reach > current.reach:
                self._helped[current.site].append(move)
                self._helped[current.site[0]].append(move)
            if failure is None:
                return self._restored(moved, point, most_steps)
            # More steps mean more elements that passed a test, unless the move only made a loop longer.
            is_behind = failure.steps < best.steps < most_steps and moved.lengths == best.point.lengths
            if failure.reach > best.reach or (failure.reach == best.reach and not is_behind):
                best, current, off_the_best = failure, failure, 0
            elif current is best:
                # Meeting one test may break an earlier one, which a further move then mends.
                current = failure if self.choices.chance(0.5) else best
            elif (off_the_best := off_the_best + 1) > _TRIES_OFF_THE_BEST:
                current, off_the_best = best, 0
            elif failure.reach > current.reach:
                current = failure
        return None

    def _restored(self, fitted: Draw, original: Draw, most_steps: int) -> Draw:
        """`fitted`, with the original values back in each argument whose change was not needed."""
        for number, old in enumerate(self._resized(original, fitted.lengths).arrays):
            if old.tobytes() != fitted.arrays[number].tobytes():
                tried = replace(fitted, arrays=(*fitted.arrays[:number], old, *fitted.arrays[number + 1 :]))
                if is_fully_judged(self.verdict(self.lay_out(tried), most_steps)):
                    fitted = tried
        return fitted

    def _failure(self, point: Draw, most_steps: int) -> _Failure | None:
        call = self.lay_out(point)
        verdict = self.verdict(call, most_steps)
        if is_fully_judged(verdict):
            return None
        events = self._tracer.trace(call, _TRACED_STEPS)
        self.spent += _STEPS_A_RUN + _STEPS_AN_EVENT * len(events)
        last = events[: -_RECENT_EVENTS - 1 : -1]
        values = [event.value for event in last if not event.dtype.is_bool]
        recent = [value for value in values if not isinstance(value, complex) and abs(value) < _LARGEST_HINT]
        site = verdict.reason, id(last[0].node) if last else 0
        is_equation = any(event.operation in ("==", "!=", "%", "&") for event in last[:4])
        return _Failure(point, site, len({id(event.node) for event in events}), verdict.steps, recent, is_equation)

    def _choose(self, failure: _Failure, may_resize: bool) -> _Move | None:
        choices, point = self.choices, failure.point
        known = self._helped[failure.site] or self._helped[failure.site[0]]
        if known and choices.chance(0.6 if self._helped[failure.site] else 0.25):
            return choices.pick(known)
        values: dict[str | int, object] = dict(enumerate(point.arrays))
        values |= {dim: point.lengths[dim] for dim in self.signature.open_dims if may_resize}
        if not values:
            return None
        suspects = [target for target, held in values.items() if _holds_any(held, failure.recent)]
        target = choices.pick(suspects if suspects and choices.chance(0.7) else list(values))
        if isinstance(target, str):
            changes = moves.FOR_LENGTHS
        elif choices.chance(0.2):
            return _Move(target, None)
        elif self.signature.arguments[target].dims:
            changes = moves.FOR_ARRAYS
        else:
            changes = moves.FOR_EQUATIONS if failure.is_equation else moves.FOR_BOUNDS
        hints = self._hint(failure), self._hint(failure)
        return _Move(target, choices.weighted(changes), hints, choices.chance(0.4))

    def _hint(self, failure: _Failure) -> int:
        """Picks a hint: from 0 up, a position in `recent`; from -1 down, one among the lengths and constants."""
        choices = self.choices
        if failure.recent and choices.chance(0.65):
            return min(choices.below(len(failure.recent)) for _ in range(3))
        dims = len(failure.point.lengths)
        return -1 - choices.below(dims if dims and choices.chance(0.6) else dims + len(self.constants) + 1)

    def _apply(self, move: _Move, failure: _Failure, least: Mapping[str, int] | None) -> Draw | None:
        """The failed point after the move, or None if the move does not apply to it."""
        point, target = failure.point, move.target
        if max(move.hints) >= max(len(failure.recent), 1):
            return None
        known = [*failure.recent, *[0] * (not failure.recent), 1, *self.constants, *reversed([*point.lengths.values()])]
        hints = [known[position] for position in move.hints]
        if isinstance(target, int):
            array, dtype = point.arrays[target], self.signature.arguments[target].dtype
            if not array.size:
                return None
            if move.change is None:
                new = self.caller.values.take(dtype, self.choices.pick(_REDRAWN), array.size).reshape(array.shape)
            else:
                new = moves.changed(array, dtype, move.change, hints, self.choices)
            self.spent += 2 * array.size
            return replace(point, arrays=(*point.arrays[:target], new, *point.arrays[target + 1 :]))
        if least is None or move.change is None:
            return None
        old = point.lengths[target]
        (length,) = move.change([old], hints[0], hints[1], self.choices)
        if length == old or not 1 <= length <= MOST_ELEMENTS:
            return None
        dims = [dim for dim in self.signature.open_dims if point.lengths[dim] == old] if move.with_equals else [target]
        lengths = {**point.lengths, **dict.fromkeys(dims, int(length))}
        is_too_short = any(lengths[dim] < shortest for dim, shortest in least.items())
        is_too_long = self.signature.elements((), lengths) > MOST_ELEMENTS
        return None if is_too_short or is_too_long else self._resized(point, lengths)

    def _resized(self, point: Draw, lengths: Mapping[str, int]) -> Draw:
        """The point with other lengths. Each array keeps the values that it has room for."""
        if lengths == point.lengths:
            return point
        longer = self.caller.draw(point.mix, (), lengths)
        for old, new in zip(point.arrays, longer.arrays, strict=True):
            common = tuple(slice(min(extents)) for extents in zip(old.shape, new.shape, strict=True))
            new[common] = old[common]
        return longer


def _holds_any(held: object, numbers: Sequence[Number]) -> bool:
    return not set(np.ravel(np.asarray(held))[:_TRACED_STEPS].tolist()).isdisjoint(numbers)
