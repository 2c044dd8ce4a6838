"""Looks for launches and arrays on which a user's workgroup kernel can be judged, and for hazards that are its own.

It probes each likely size of group with arrays that fit the grid. A race, a divergence or order dependence may come
from a launch or an argument that the author never meant, so `_is_excused` has the few reasons to let one pass.
"""

from __future__ import annotations

import itertools
import math
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple, cast

import numpy as np

from ...oracles.case import Axes, Case, Hazard, Input, Launch, OracleVerdict, Place, axes_text
from ...oracles.cpython.gaps import Gap
from ...oracles.cpython.oracle import STEP_LIMIT
from ..choices import Choices
from .calls import Draw
from .launch_plans import ONE, Plan, Sizing, Usage, integer_scalars, sizings
from .preconditions import Fitter
from .search import Found
from .signatures import MIXES, signature_of
from .values import Mix

# Efforts, in steps of the oracle.
_EFFORT_A_SIZE, _EFFORT_A_REPAIR, _EFFORT_OF_VARYING = 600_000, 400_000, 1_500_000
_EFFORT_OF_FILLS = 100_000
_MOST_ENDLESS, _STEPS_OF_A_SHORT_RUN = 2, 10_000
_FAIR_NUMBER, _SIZES_REPAIRED = 16, 6
# A smaller group may be valid by chance: a scan of two needs no second barrier.
_TELLING_SIZE = 8
_NOT_MEANT = "with groups, lengths or scalars that it is taken not to be for"
_NOT_ALLOWED_FOR = "it does not allow for such a grid, such scalars or arrays that share memory"

_ASSERT_ADVICE = "An `assert` can rule out a launch or arguments that are not meant"


class _Tried(NamedTuple):
    """A call that the kernel is taken to be meant for, and the regions of code that it entered."""

    plan: Plan
    verdict: OracleVerdict
    regions: set[int]

    @property
    def hazard(self) -> Hazard:
        return cast(Hazard, self.verdict.hazard)


def search_launches(
    drawn: Case,
    seed: int,
    subgroup_sizes: Sequence[int],
    gaps: Sequence[Gap] = (),
    lacking: Callable[[Input], str | None] = lambda _: None,
) -> Found:
    """As `search_inputs`, for a workgroup kernel: about as many calls as `drawn` has, at each of the subgroup sizes."""
    fitter = _LaunchFitter(drawn.program, drawn.entry, signature_of(drawn.program, drawn.entry), seed, gaps, lacking)
    usage = Usage.of(drawn.program, fitter.oracle.shared_shapes)
    searches = [_Search(fitter, usage, size) for size in (subgroup_sizes if usage.has_subgroups else [None])]
    for search in searches:
        search.probe()
        search.vary(len(drawn.inputs))
        search.try_more()
    hazards = dict(each for search in searches for each in search.hazards(drawn.entry))
    hazards = hazards or dict(filter(None, (search.unwritten_read(drawn.entry) for search in searches)))
    calls = dict.fromkeys(call for search in searches for call in search.calls)
    return Found(
        [(call, 1) for call in calls],
        min(_FAIR_NUMBER, max(len(drawn.inputs) // 4, 1)) if fitter.signature.open_dims else 1,
        sum((search.rejected for search in searches), Counter()),
        next(filter(None, (search.doubt() for search in searches)), ""),
        ". ".join(hazards),
        tuple(dict.fromkeys(itertools.chain(*hazards.values()))),
    )


class _LaunchFitter(Fitter):
    """Judges and repairs calls at one `launch`. A repair ends at a hazard, unless better indices may cure that.

    Once a few calls have met the step limit, as a wait for a lock does, it stops others at a few times the longest run.
    """

    launch: Launch
    is_repairing = False
    _endless = _longest = 0

    def lay_out(self, point: Draw) -> Input:
        return replace(super().lay_out(point), launch=self.launch)

    def verdict(self, call: Input, most_steps: int | None = None) -> OracleVerdict:
        if self._endless >= _MOST_ENDLESS:
            most_steps = min(most_steps or STEP_LIMIT, 8 * self._longest + _STEPS_OF_A_SHORT_RUN)
        verdict = super().verdict(call, most_steps)
        if verdict.judged:
            self._longest = max(self._longest, verdict.steps)
        self._endless += verdict.reason == "step limit" and most_steps is None
        is_final = self.is_repairing and verdict.hazard and not verdict.hazard.is_between_stores
        return OracleVerdict("judged") if is_final else verdict

    def repaired(self, draw: Draw) -> Draw | None:
        self.budget, self.is_repairing = self.spent + _EFFORT_A_REPAIR, True
        fitted = self.fit(draw, STEP_LIMIT)
        self.is_repairing = False
        return fitted


class _Search:
    def __init__(self, fitter: _LaunchFitter, usage: Usage, subgroup_size: int | None) -> None:
        self.calls: list[Input] = []
        self.rejected: Counter[str] = Counter()
        self._fitter, self._usage, self._subgroup_size = fitter, usage, subgroup_size
        self._signature, self._choices = fitter.signature, fitter.choices
        self._sizings = sizings(self._signature, usage.rank)
        self._valid: dict[Plan, _Tried] = {}
        self._hazardous: dict[Plan, _Tried] = {}
        self._misfits: dict[Axes, str] = {}
        self._repairs = False

    def probe(self) -> None:
        """Finds, for each size of group, plans that are valid or that meet a hazard."""
        sizes, grids = self._usage.sizes(), dict.fromkeys([self._usage.groups(2), ONE])
        if self._usage.has_only_lanes:
            sizes = [size for size in sizes if size[0] <= (self._subgroup_size or 1)]
        for size in sizes:
            any(self._probe(Launch(groups, size, self._subgroup_size), self._sizings) for groups in grids)
        if not self._hazardous and self.doubt():
            self._repairs = True
            # What a repair learns on a small group, where it is cheap, helps on the next.
            for size in sorted(sizes[:_SIZES_REPAIRED]):
                any(self._probe(Launch(groups, size, self._subgroup_size), self._sizings[:1]) for groups in grids)
        fitting = {plan.launch.size for plan in (*self._valid, *self._hazardous)}
        by_reason = defaultdict(list)
        for size in sorted(self._misfits.keys() - fitting):
            by_reason[self._misfits[size]].append(axes_text(size))
        self.rejected.update({f"in groups of {', '.join(own)}: {why}": len(own) for why, own in by_reason.items()})

    def _probe(self, launch: Launch, rules: Sequence[Sizing]) -> bool:
        """Tries the rules in turn. Returns whether the kernel ran far enough under one to be valid or hazardous."""
        end, has_run = self._fitter.spent + _EFFORT_A_SIZE, False
        for sizing in itertools.takewhile(lambda _: self._fitter.spent < end, list(rules)):
            plan = Plan(launch, sizing)
            verdict = self._attempt(plan, Mix.TAME)
            has_run |= verdict.judged or bool(verdict.hazard)
            if verdict.judged:
                self._sizings.insert(0, self._sizings.pop(self._sizings.index(sizing)))
                self._attempt(replace(plan, is_ragged=True), Mix.TAME)
                self._attempt(replace(plan, is_longer=True), Mix.TAME)
            if verdict.judged or (verdict.hazard and not self._may_be_from_scalars(verdict.hazard)):
                break
            self._misfits.setdefault(launch.size, verdict.reason)
        return has_run

    def vary(self, count: int) -> None:
        """Adds calls with other values, and with other layouts, grids and scalars where those are valid."""
        end, enough = self._fitter.spent + _EFFORT_OF_VARYING, len(self.calls) + _FAIR_NUMBER
        plans = [plan for plan in self._valid if plan not in self._hazardous]
        plans += [plan for plan in plans if self._usage.is_named(plan.launch.size)] * 3
        for number in range(max(count - len(self.calls), count // 2) if plans else 0):
            if self._fitter.spent > end and len(self.calls) >= min(enough, count):
                break
            plan, mix = self._choices.pick(plans), MIXES[(number + 1) % len(MIXES)]
            verdict = self._attempt(plan, mix)
            if not verdict.judged and not verdict.hazard:
                self.rejected[verdict.reason] += 1
                verdict = self._attempt(plan, mix := Mix.TAME)
            if verdict.judged and number % 2:
                self._add_unusual(plan, mix)

    def try_more(self) -> None:
        """Tries a typical valid plan on a longer grid, and with each argument filled."""
        if not (plans := self._plain_plans()):
            return
        plan, usage = max(plans, key=self._is_typical), self._usage
        if usage.rank == 1 and plan.launch.groups != ONE:
            self._attempt(replace(plan, launch=replace(plan.launch, groups=usage.groups(4))), Mix.TAME)
        self._try_fills(plan)

    def _plain_plans(self) -> list[Plan]:
        """The valid plans whose arrays fill the grid."""
        return [plan for plan in self._valid if not (plan.is_ragged or plan.is_longer or plan in self._hazardous)]

    def _try_fills(self, plan: Plan) -> None:
        """Gives one argument throughout a value that a condition may wait for, so that many invocations meet it.

        Such a call counts if it runs new code, or if it is an array that was filled and there is a hazard.
        """
        fitter, end = self._fitter, self._fitter.spent + _EFFORT_OF_FILLS
        reached = set[int]().union(*(tried.regions for tried in (*self._valid.values(), *self._hazardous.values())))
        values = dict.fromkeys([plan.problem_size, 1, 0, *fitter.constants, -1])
        fitter.launch = plan.launch
        for value, (number, slot) in itertools.product(values, enumerate(self._signature.arguments)):
            filled = replace(plan, filled=(number, value))
            if fitter.spent > end or not (draw := filled.draw(self._signature, self._usage, fitter.caller, Mix.TAME)):
                break
            verdict = fitter.verdict(fitter.lay_out(draw), 8 * self._valid[plan].verdict.steps + 1_000)
            is_new = (verdict.judged or verdict.hazard) and not reached >= fitter.oracle.entered()
            if is_new or (verdict.hazard and slot.dims):
                reached |= fitter.oracle.entered()
                self._attempt(filled, Mix.TAME, draw)

    def _is_typical(self, plan: Plan) -> tuple[bool, bool]:
        size = plan.launch.size
        return self._is_usual(size), self._usage.is_named(size)

    def _attempt(self, plan: Plan, mix: Mix, draw: Draw | None = None) -> OracleVerdict:
        """Judges the plan on `draw` or else on new values, and keeps what that shows."""
        fitter = self._fitter
        if (draw := draw or plan.draw(self._signature, self._usage, fitter.caller, mix)) is None:
            return OracleVerdict("unjudged", reason="the arrays would be too large")
        fitter.launch = plan.launch
        verdict = fitter.verdict(call := fitter.lay_out(draw))
        regions = fitter.oracle.entered()
        for cure in self._cures(draw, verdict):
            cured = fitter.verdict(other := fitter.lay_out(cure))
            # Values that only steer round the trouble, as by making a loop empty, are no cure.
            if fitter.oracle.entered() >= regions and not (cured.hazard and cured.hazard.is_between_stores):
                if verdict.hazard:
                    self.rejected[f"if integers repeat, {verdict.reason}"] += 1
                call, verdict, regions = other, cured, fitter.oracle.entered()
                break
        if verdict.judged:
            self.calls.append(call)
            known = self._valid.setdefault(plan, _Tried(plan, verdict, set()))
            known.regions.update(regions)
        elif verdict.hazard:
            self._hazardous.setdefault(plan, _Tried(plan, verdict, regions))
        return verdict

    def _cures(self, draw: Draw, verdict: OracleVerdict) -> Iterator[Draw]:
        """Yields other values, which may meet a precondition that the draw breaks."""
        if verdict.hazard and verdict.hazard.is_between_stores:
            # If huge integers collide too, the kernel makes indices of any, as with `%`, and has no precondition.
            huge = replace(draw, arrays=tuple(_huge(array, self._choices) for array in draw.arrays))
            if self._fitter.verdict(self._fitter.lay_out(huge)).hazard:
                return
            # A scatter needs indices that differ, and segments need offsets that ascend.
            for key in (lambda _: self._choices.fraction(), float):
                yield replace(draw, arrays=tuple(_distinct(array, key) for array in draw.arrays))
        elif self._repairs and not (verdict.judged or verdict.hazard) and (fitted := self._fitter.repaired(draw)):
            yield fitted

    def _add_unusual(self, plan: Plan, mix: Mix) -> None:
        """Tries a call that the author may not have meant. It is compared if it is valid, and else only counted."""
        caller, choices, usage, launch = self._fitter.caller, self._choices, self._usage, plan.launch
        if usage.group_axes and choices.chance(0.5):
            launch = replace(launch, groups=usage.groups(choices.pick((1, 3))))
        elif not usage.local_axes and choices.chance(0.3):
            launch = replace(launch, size=(5, 1, 1))
        elif not usage.group_axes and choices.chance(0.1):
            launch = replace(launch, groups=(2, 1, 1))
        if (draw := replace(plan, launch=launch).draw(self._signature, self._usage, caller, mix)) is None:
            return
        arrays = list(draw.arrays)
        for number in integer_scalars(self._signature):
            if choices.chance(0.5):
                arrays[number] = caller.values.take(self._signature.arguments[number].dtype, mix, 1).reshape(())
        call = replace(caller.lay_out(replace(draw, arrays=tuple(arrays)), None, choices.chance(0.3)), launch=launch)
        verdict = self._fitter.verdict(call, 8 * self._valid[plan].verdict.steps + 1_000)
        if verdict.judged:
            self.calls.append(call)
        elif verdict.hazard and launch.size != plan.launch.size:
            self.rejected[f"with more than one invocation a group, {verdict.reason}"] += 1
        else:
            self.rejected[_NOT_ALLOWED_FOR if verdict.hazard else verdict.reason] += 1

    def hazards(self, name: str) -> Iterator[tuple[str, tuple[Place, ...]]]:
        """Counts each hazard as a rejected input, and yields the words and lines of each kind's first not excused."""
        own = [tried for tried in self._hazardous.values() if not self._is_excused(tried)]
        reasons = {tried.verdict.reason for tried in own}
        for reason in (tried.verdict.reason for tried in self._hazardous.values()):
            self.rejected[reason if reason in reasons else f"{_NOT_MEANT}, {reason.partition(': ')[2]}"] += 1
        for kind in dict.fromkeys(tried.hazard.kind for tried in own):
            first = next(tried for tried in own if tried.hazard.kind == kind)
            example = f"in {name}{first.plan.launch}, {first.hazard.example}"
            yield f"{first.verdict.reason} ({example}). {self._advice(first)}", first.hazard.places

    def unwritten_read(self, name: str) -> tuple[str, tuple[Place, ...]] | None:
        """The words and the line of a read of a shared cell that only some arrays leave unwritten.

        It looks only in the largest valid group, since a smaller one may just be too small to fill the shared array.
        """
        fitter, usage, plans = self._fitter, self._usage, self._plain_plans()
        if not (plans and usage.shared_shapes):
            return None
        plan = max(plans, key=lambda each: math.prod(each.launch.size))
        fitter.launch = plan.launch
        for other, mix, arrays in (
            (plan, Mix.SMALL, "hold small values"),
            (plan, Mix.EDGES, "hold extreme values"),
            (replace(plan, is_ragged=True, ends_halfway=True), Mix.TAME, "end halfway through the last group"),
        ):
            if draw := other.draw(self._signature, usage, fitter.caller, mix):
                verdict = fitter.verdict(fitter.lay_out(draw), 8 * self._valid[plan].verdict.steps + 1_000)
                if verdict.unwritten:
                    self.rejected[verdict.reason] += 1
                    example = f"in {name}{plan.launch}, with arrays that {arrays}"
                    return f"{verdict.reason} ({example}). {_ASSERT_ADVICE}", (verdict.unwritten,)
        return None

    def _advice(self, tried: _Tried) -> str:
        if self._usage.is_anonymous:
            return "If it is for one invocation, say so with `assert gpu.local_size(0) == 1`"
        if tried.hazard.is_between_groups:
            tests = " and ".join(f"gpu.num_groups({axis}) == 1" for axis in self._usage.group_axes)
            return f"If it is for one group, say so with `assert {tests}`"
        return _ASSERT_ADVICE

    def _is_excused(self, tried: _Tried) -> bool:
        """Whether the kernel is valid elsewhere in a way that shows that its author did not mean this plan."""
        plan = tried.plan
        # Small scalars or fewer groups may leave idle the invocations that would race.
        others = (
            other
            for other in self._valid.values()
            if other.plan not in self._hazardous
            and not (other.plan.sizing.small or other.plan.sizing.per_group or other.plan.filled)
            and other.plan.launch.groups >= plan.launch.groups
        )
        return plan not in self._valid and any(self._excuses(other, tried) for other in others)

    def _excuses(self, valid: _Tried, tried: _Tried) -> bool:
        usage, hazard, launch = self._usage, tried.hazard, valid.plan.launch
        if not valid.regions >= tried.regions:
            return False  # The code with the hazard may not have run.
        if launch == tried.plan.launch:
            # An index that is negative, or is taken modulo a length, wraps if the arrays end before the grid does.
            may_wrap = tried.plan.is_ragged and hazard.is_between_stores
            return not valid.plan.is_ragged and (may_wrap or self._may_be_from_scalars(hazard))
        hazards = [each.hazard for plan, each in self._hazardous.items() if plan.launch == launch]
        if not all(map(self._may_be_from_scalars, hazards)):
            return False
        size = math.prod(launch.size)
        needs_no_barrier = hazard.is_between_groups or hazard.is_between_stores
        is_telling = min(launch.invocations, 2 * size) >= _TELLING_SIZE
        if needs_no_barrier and is_telling and usage.outgrows_a_pitch(launch, tried.plan.launch):
            return True
        is_only_unusual = self._is_usual(launch.size) and not self._is_usual(tried.plan.launch.size)
        return size >= _TELLING_SIZE and (is_only_unusual or (_is_from_indices(hazard) and usage.is_named(launch.size)))

    def _is_usual(self, size: Axes) -> bool:
        """Whether nearly any kernel is written for this size: a regular one, not tiny, with whole subgroups."""
        return self._usage.is_regular(size) and math.prod(size) >= max(_TELLING_SIZE, self._subgroup_size or 0)

    def _may_be_from_scalars(self, hazard: Hazard) -> bool:
        return _is_from_indices(hazard) and bool(integer_scalars(self._signature))

    def doubt(self) -> str:
        """Why the calls are too poor to judge the kernel by; "" if they are not."""
        largest = max((math.prod(plan.launch.size) for plan in self._valid), default=0)
        least = max(min(4, max(map(math.prod, self._usage.shared_shapes), default=4)), 2)
        if largest >= (least if self._usage.local_axes and not self._usage.is_anonymous else 1):
            return ""
        why = next(iter(self._misfits.values()), "")
        return f"no launch{f' with groups of more than {largest}' * bool(largest)} could be judged: {why}"


def _distinct(array: np.ndarray, key: Callable[[int], float]) -> np.ndarray:
    """An array of integers as the numbers from 0 up, sorted by `key`. Any other is returned as it is."""
    if not array.shape or array.dtype.kind not in "iu":
        return array
    return np.array(sorted(range(array.size), key=key)).astype(array.dtype).reshape(array.shape)


def _huge(array: np.ndarray, choices: Choices) -> np.ndarray:
    """An array of wide integers as random ones that are too large for indices, and one of narrow integers ascending."""
    if not array.shape or array.dtype.kind not in "iu" or array.itemsize < 4:
        return _distinct(array, float)
    return np.random.default_rng(choices.below(1 << 32)).integers(1 << 30, 1 << 31, array.shape).astype(array.dtype)


def _is_from_indices(hazard: Hazard) -> bool:
    """Whether it is a race that no barrier would cure, in which two invocations came to one index."""
    return hazard.is_between_groups or hazard.is_between_stores or hazard.is_in_one_statement
