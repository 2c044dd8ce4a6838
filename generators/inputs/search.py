"""Looks for inputs on which a user's function can be judged, short and long, and says if they are too few."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from itertools import chain, islice

import numpy as np

from ...oracles.case import Case, Input, OracleVerdict, Place
from ...oracles.cpython.gaps import Gap
from ...oracles.cpython.oracle import STEP_LIMIT
from ...oracles.tree import While, contains
from .calls import Draw
from .lengths import MOST_ELEMENTS, POWERS, repeated, with_profile
from .long_plans import Axis, LongCall, long_axes, overlaps, variations
from .preconditions import Fitter, is_fully_judged
from .signatures import MIXES, signature_of
from .values import Mix

# Efforts, in steps of the oracle. Repairs of short calls start with the first, and each success earns the second.
_FIRST_EFFORT, _EARNED_EFFORT = 3_000_000, 200_000
_OVERLAP_POWER = 5  # Arrays of 35 elements fill a few vectors of any width.
_LONG_EFFORT = 4_000_000
# A repaired point may take this many steps, or a few times what the function's judged points take.
_STEPS_OF_A_REPAIR = 10_000
_DISTINCT_POINTS = 32
# Native code takes so many steps in the time that the oracle takes for one.
_NATIVE_SPEEDUP = 20
_FAIR_NUMBER, _FAIR_NUMBER_OF_INTEGERS = 16, 5
_ORDINARY_MIXES = (Mix.TAME, Mix.ORDINARY, Mix.SMALL)
_SAMPLE, _LARGEST_SCALE = 128, 10_000
# The share of ordinary inputs that may meet a gap. None may meet one whose result is inexact.
_MOST_UNPROMISED = 3 / 4


@dataclass(frozen=True, slots=True)
class Found:
    """The result of a search: `calls` that can be judged, each with its number of new, non-empty points.

    Agreement on `needed` such points is evidence, unless there is a `doubt`. `rejected` counts the inputs that could
    not be judged as they were drawn, by reason. `hazard` describes a workgroup kernel's own races and the like,
    and `places` are their lines.
    """

    calls: list[tuple[Input, int]]
    needed: int
    rejected: Counter[str]
    doubt: str = ""
    hazard: str = ""
    places: tuple[Place, ...] = ()


def search_inputs(
    drawn: Case, seed: int, gaps: Sequence[Gap] = (), lacking: Callable[[Input], str | None] = lambda _: None
) -> Found:
    """The calls from `inputs_for`, repaired where they cannot be judged, and a series of long ones.

    None of them meets one of the `gaps`, or has a layout that `lacking` objects to. The effort is bounded.
    """
    program, entry = drawn.program, drawn.entry
    signature = signature_of(program, entry)
    search = _Search(Fitter(program, entry, signature, seed, gaps, lacking))
    doubt = search.sample_gaps(Fitter(program, entry, signature, seed), gaps) if gaps else ""
    if not doubt:
        search.add_short(drawn.inputs, may_not_end=contains(program, While))
        search.add_long(most_variations=2 * len(drawn.inputs))
    if search.unjudged_regions.keys() - search.fitter.covered and search.calls and not doubt:
        reasons = (why for region, why in search.unjudged_regions.items() if region not in search.fitter.covered)
        doubt = f"part of it runs only on inputs that cannot be judged: {next(reasons)}"
    return Found(search.calls, search.needed(len(drawn.inputs)), search.rejected, doubt)


class _Search:
    def __init__(self, fitter: Fitter) -> None:
        self.fitter = fitter
        self.calls: list[tuple[Input, int]] = []
        self.rejected: Counter[str] = Counter()
        # The regions of code that ordinary inputs ran before they met a gap or a limit, with the reason.
        self.unjudged_regions: dict[int, str] = {}
        self._signature, self._caller, self._choices = fitter.signature, fitter.caller, fitter.choices
        self._points: set[tuple[bytes, ...]] = set()
        self._met_a_limit = False
        self._steps_a_point: list[int] = []
        self._lengths = self._signature.short_lengths()
        self._repaired: dict[Mix, Draw] = {}

    def needed(self, count: int) -> int:
        """How many points must agree. Fewer for a function of Bools and integers, whose domain may be tiny."""
        fair = min(_FAIR_NUMBER, max(count // 4, 1))
        if self._signature.open_dims or any(slot.dtype.level > 1 for slot in self._signature.arguments):
            return fair
        return 1 if len(self.calls) >= fair and not self._met_a_limit else min(fair, _FAIR_NUMBER_OF_INTEGERS)

    def sample_gaps(self, valid: Fitter, gaps: Sequence[Gap]) -> str:
        """Why the gaps leave too much of the function's ordinary use unjudged; empty if they do not.

        The search would find the few inputs that miss a gap, such as 0 for `x ** 3`, and they would prove nothing.
        """
        met: dict[Mix, list[str]] = {Mix.GENERIC: [], Mix.SMALL: []}
        valid.budget = _FIRST_EFFORT
        # Values of the size of the function's constants reach the branches that those guard.
        scales = [abs(constant) for constant in valid.constants if 0 < abs(constant) <= _LARGEST_SCALE]
        for mix in [*met] * _SAMPLE:
            lengths = {dim: length or 1 for dim, length in valid.caller.some_lengths().items()}
            draw = valid.caller.draw(mix, (), lengths)
            if mix is Mix.GENERIC and scales and self._choices.chance(0.4):
                draw = _scaled(draw, self._choices.pick(scales))
            if point := valid.fit(draw, _STEPS_OF_A_REPAIR):
                verdict = self.fitter.verdict(self.fitter.lay_out(point))
                met[mix].append(verdict.reason)
                if mix is Mix.GENERIC:
                    self._note_regions(verdict)
        inexact = {gap.reason for gap in gaps if gap.inexact}
        samples = (
            (met[Mix.GENERIC], inexact, 0),
            (met[Mix.GENERIC] + met[Mix.SMALL], {gap.reason for gap in gaps}, _MOST_UNPROMISED),
        )
        for reasons, counted, most in samples:
            counts = Counter(reason for reason in reasons if reason in counted)
            if counts.total() > most * len(reasons):
                share = counts.total() / len(reasons)
                return f"nothing is promised on {share:.0%} of ordinary inputs: {counts.most_common(1)[0][0]}"
        return ""

    def add_short(self, calls: Sequence[Input], may_not_end: bool) -> None:
        """Keeps or repairs each call. If `may_not_end`, one past the step limit counts as outside the domain."""
        failed = []
        for number, call in enumerate(calls):
            draw = Draw.of_call(self._signature, call, MIXES[number % len(MIXES)])
            verdict = self.fitter.verdict(call)
            if not self._keep(call, verdict):
                self._reject(draw, verdict)
                failed.append(draw)
                if draw.mix in _ORDINARY_MIXES and verdict.reason == "step limit" and not may_not_end:
                    self._note_regions(verdict)
        self.fitter.budget = self.fitter.spent + _FIRST_EFFORT
        # What one repair has learnt helps the next, so those that failed get a second turn.
        for _ in range(2):
            failed = [draw for draw in failed if not self._add_repaired(draw)]

    def _add_repaired(self, draw: Draw) -> bool:
        """Changes the draw until it can be judged, and adds it as a call. Returns whether that succeeded."""
        fitted = self.fitter.fit(draw, self._repair_steps())
        if fitted is None:
            return False
        self.fitter.budget += _EARNED_EFFORT
        layout = "contiguous" if self._choices.chance(0.3) else None
        # Overlap and zero strides change the values, and so may break a precondition again.
        tries = ((layout, True), (layout, False), ("contiguous", False))
        calls = (self._caller.lay_out(fitted, *each) for each in tries)
        most_steps = self._repair_steps() * math.prod(fitted.outer)
        return any(self._keep(call, self.fitter.verdict(call, most_steps)) for call in calls)

    def _repair_steps(self) -> int:
        """The oracle's step limit for one point that is being repaired."""
        return max(_STEPS_OF_A_REPAIR, 4 * self._usual_steps()) if self._steps_a_point else STEP_LIMIT

    def _usual_steps(self) -> int:
        """The median of the oracle's steps a point, over the calls kept so far."""
        return sorted(self._steps_a_point)[len(self._steps_a_point) // 2]

    def _note_regions(self, verdict: OracleVerdict) -> None:
        """If the last run was unjudged, records its reason for each region of code that it entered."""
        if verdict.status == "unjudged":
            self.unjudged_regions |= dict.fromkeys(sorted(self.fitter.oracle.entered()), verdict.reason)

    def _reject(self, draw: Draw, verdict: OracleVerdict) -> None:
        """Counts the draw's points as rejected, under the verdict's reason."""
        self._met_a_limit |= verdict.status != "invalid"
        self.rejected[verdict.reason or verdict.unpromised[0][1]] += math.prod(draw.outer)

    def _keep(self, call: Input, verdict: OracleVerdict) -> bool:
        """Adds the call to `calls` if the oracle judged all of it, and returns whether it did."""
        if not is_fully_judged(verdict):
            return False
        draw, before = Draw.of_call(self._signature, call, Mix.VARIED), len(self._points)
        if all(draw.lengths.values()):
            points = islice(draw.points(self._signature), _DISTINCT_POINTS) if before < _FAIR_NUMBER**2 else ()
            self._points.update(tuple(array.tobytes() for array in point.arrays) for point in points)
            if not self._steps_a_point or _distance_from_three(draw.lengths.values()) < _distance_from_three(
                self._lengths.values()
            ):
                self._lengths = dict(draw.lengths)
            self._steps_a_point.append(round(verdict.steps * verdict.reuse / math.prod(draw.outer)))
        self.calls.append((call, len(self._points) - before))
        return True

    def add_long(self, most_variations: int) -> None:
        """Adds a series of long calls for each axis, giving each an equal share of the effort that is left."""
        if not self._steps_a_point:
            return
        axes, lengths, steps = long_axes(self._signature), self._lengths, self._usual_steps()
        left = _LONG_EFFORT
        for number, axis in enumerate(axes):
            start = self.fitter.spent
            effort = max(left // (len(axes) - number), _LONG_EFFORT // 8)
            self._add_series(axis, lengths, steps, effort, most_variations, is_first=not number)
            left -= self.fitter.spent - start

    def _add_series(
        self, axis: Axis, lengths: dict[str, int], steps: int, effort: int, most_variations: int, is_first: bool
    ) -> None:
        """Doubles the length for as long as the effort lasts, and then varies the calls that could be judged."""
        fitter = self.fitter
        end = fitter.spent + effort
        costs: dict[int, int] = {}
        for power in POWERS:
            earlier = [*costs.values()][-2:] if {power - 1, power - 2} <= costs.keys() else [1, 0]
            if earlier[1] * min(earlier[1] / earlier[0], 8) > end - fitter.spent:
                break
            # Repairs at one length, which may be one that the function refuses, must leave effort for the others.
            fitter.budget = min(fitter.spent + effort // 10, end)
            most_steps = min(end - fitter.spent, max(10 * max(costs.values(), default=0), STEP_LIMIT, 100 << power))
            # A function that refuses an odd length most likely takes a power of two.
            tries = (self._add_long(axis, LongCall(power, offset), lengths, steps, most_steps) for offset in (1, 0))
            if cost := next(filter(None, tries), 0):
                costs[power] = cost
        end = min(end, fitter.spent + effort // 2)
        shared = overlaps(self._signature, _OVERLAP_POWER) if is_first and _OVERLAP_POWER in costs else ()
        varied = variations(self._choices, list(costs), is_brief=axis.counts)
        for plan in chain(islice(shared, most_variations), islice(varied, most_variations)):
            if costs[plan.power] <= end - fitter.spent:
                fitter.budget = fitter.spent + effort // 40
                self._add_long(axis, plan, lengths, steps, 4 * costs[plan.power] + _STEPS_OF_A_REPAIR)

    def _add_long(self, axis: Axis, plan: LongCall, lengths: dict[str, int], steps: int, most_steps: int) -> int:
        """Adds one long call, repaired if need be. Returns the effort spent on judging it; 0 if none was added."""
        length = (1 << plan.power) + plan.offset
        outer = () if axis.dims else (length,)
        lengths = lengths | dict.fromkeys(axis.dims, length)
        if self._signature.elements(outer, lengths) > MOST_ELEMENTS or most_steps <= 0:
            return 0
        if not axis.dims and plan.profile:
            return 0
        draw = self._core_draw(axis, plan, lengths) if axis.dims else self._outer_draw(plan.mix, lengths, steps)
        if not axis.dims:
            most_steps = min(most_steps, self._repair_steps() * _DISTINCT_POINTS)
        for is_repaired in (False, True):
            long = draw if axis.dims else repeated(self._choices, draw, outer)
            layout = plan.layout or ("scrambled" if is_repaired else None)
            call, start = self._caller.lay_out(long, layout, layout is None, plan.overlap), self.fitter.spent
            verdict = self.fitter.verdict(call, most_steps)
            if self._keep(call, verdict):
                self.fitter.spent += round(verdict.steps * (verdict.reuse - 1) / _NATIVE_SPEEDUP)
                self.fitter.spent += self._signature.elements(long.outer, long.lengths)
                return self.fitter.spent - start
            if is_repaired:
                break
            self._reject(draw, verdict)
            least = dict.fromkeys(axis.dims, length - 1)
            draw = self.fitter.fit(draw, min(most_steps, 100 * length) if axis.dims else self._repair_steps(), least)
            if draw is None or self._signature.elements(outer, draw.lengths) > MOST_ELEMENTS:
                break
            if not axis.dims:
                self._repaired[plan.mix] = draw
        return 0

    def _outer_draw(self, mix: Mix, lengths: dict[str, int], steps: int) -> Draw:
        """The points for a long call to repeat. Those that took repairs are used again."""
        count = min(max(_STEPS_OF_A_REPAIR // max(steps, 1), 4), _DISTINCT_POINTS)
        return self._repaired.get(mix) or self._caller.draw(mix, (count,), lengths)

    def _core_draw(self, axis: Axis, plan: LongCall, lengths: dict[str, int]) -> Draw:
        """The values for one outer element whose core is long on `axis`, filled as `plan` says."""
        draw = self._caller.draw(plan.mix, (), lengths)
        if plan.profile:
            draw = with_profile(self._signature, draw, axis.dims, plan.profile, plan.is_search_key)
        if not axis.counts:
            return draw
        length = lengths[axis.dims[0]]
        arrays = (
            np.full_like(array, length)
            if not slot.dims and slot.dtype.is_integer and length <= slot.dtype.max
            else array
            for slot, array in zip(self._signature.arguments, draw.arrays, strict=True)
        )
        return replace(draw, arrays=tuple(arrays))


def _scaled(draw: Draw, scale: float) -> Draw:
    with np.errstate(over="ignore"):
        return replace(draw, arrays=tuple(np.array(x * scale) if x.dtype.kind in "fc" else x for x in draw.arrays))


def _distance_from_three(lengths: Iterable[int]) -> int:
    """The total distance of the lengths from 3, a length that lets a loop run a few times."""
    return sum(abs(length - 3) for length in lengths)
