"""The results of a launch, or why it has no one result."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import cast

from ...case import Hazard, Input, Launch, Result
from ...checker import Instance
from ...compare import compare
from ...dtypes import ArrayType
from ...errors import CaseError
from ...gpunames import MAX_GROUP_SIZE
from ...tree import Function
from ..calls import call
from ..operations import Compute
from ..program import ProgramTranslator
from ..runtime import Invalid, Meter, Unjudged
from .atomics import Update, is_rounded_sum, order_may_matter
from .races import EPOCH_SHIFT, GROUP_SHIFT, STORE, Clock, PlacedStamp, PlacingClock, Race, Unwritten
from .running import Invocation, Run, Schedule, describe_invocation

MAX_INVOCATIONS = 1 << 20
_SINGLED_OUT, _NOISE_BITS = 2, 56
_ODD_MULTIPLIER = 0x9E3779B97F4A7C15


@dataclass(frozen=True)
class Launcher:
    """Launches one translated kernel."""

    translator: ProgramTranslator
    kernel: Compute
    instance: Instance
    meter: Meter
    can_print: bool

    def results(self, given: Input) -> tuple[Result, ...]:
        """The results, which every schedule gives. Raises Invalid or Unjudged if there are none."""
        launch = given.launch
        if launch is None or min(launch.groups) < 0 or min(launch.size) < 1:
            raise CaseError(f"a workgroup kernel needs a launch with positive sizes, not {launch}")
        if math.prod(launch.size) > MAX_GROUP_SIZE or launch.invocations > MAX_INVOCATIONS:
            raise Unjudged("the launch is too large")
        results, run = self._run(given, None)
        contended = list(order_may_matter(run.logs.values()))
        if not contended:
            return results
        places = tuple(dict.fromkeys(update.site.place for each in contended for update in each))[:4]
        cause = f"the order of the atomics on {', '.join(map(str, places))}"
        for description, schedule in _schedules(contended):
            self.meter.refill()
            other = self._run(given, schedule)[0]
            if difference := self._difference(results, other):
                example = f"{difference} if invocations run {description}, and not in order"
                raise Invalid(f"order dependence: the result depends on {cause}", Hazard("order", example, places))
        if any(map(is_rounded_sum, contended)):
            raise Unjudged(f"a sum of floats rounds, so the result may depend on {cause}")
        return results

    def _run(self, given: Input, schedule: Schedule | None) -> tuple[tuple[Result, ...], Run]:
        try:
            return self._run_on(Clock(), given, schedule)
        except (Race, Unwritten):
            self.meter.refill()
        try:
            return self._run_on(PlacingClock(self.translator.running_place), given, schedule)
        except Race as race:
            raise _described(race) from None

    def _run_on(self, clock: Clock, given: Input, schedule: Schedule | None) -> tuple[tuple[Result, ...], Run]:
        names = [param.name for param in cast(Function, self.instance.function).params]
        run = Run(self.translator.emit.names, cast(Launch, given.launch), self.translator.shared, clock, schedule)
        results, _ = call(lambda _, *arguments: run.execute(self.kernel, names, arguments), self.instance, given)
        if self.can_print:
            results += (Result.of_text(run.text()),)
        return results, run

    def _difference(self, first: tuple[Result, ...], second: tuple[Result, ...]) -> str:
        """Names the first element that differs; "" if none does."""
        if self.can_print and first[-1] != second[-1]:
            return "the printed text changes"
        function = cast(Function, self.instance.function)
        arrays = [param.name for param in function.params if isinstance(param.type, ArrayType)]
        changes = (f"{arrays[each.result]}{list(each.index)} changes" for each in compare(first, second).differences)
        return next(changes, "")


def _schedules(contended: Sequence[Sequence[Update]]) -> Iterator[tuple[str, Schedule]]:
    """Yields the further schedules to try, each after its description."""
    yield "in reverse", lambda me: -me.number
    odd_ones = list(dict.fromkeys(map(_odd_one_out, contended[:_SINGLED_OUT])))
    for turn, sign in (("first", 1), ("last", -1)):
        yield f"at random, with {_invocation(odd_ones[0])} {turn}", _at_random(odd_ones, sign)
    stamps = [update.stamp for updates in contended for update in updates]
    if len(set(stamps)) < len(stamps):
        # This parts an invocation's atomics. One that waits for another, as for a lock, waits for ever, as on a GPU.
        yield "up to one atomic each and then in reverse", lambda me: (1, -me.number) if me.pauses else (0, me.number)


def _odd_one_out(updates: Sequence[Update]) -> int:
    """The stamp of an update with the rarest operands, and of those the nearest to the middle."""
    counts = Counter((update.site.op, repr(update.operands)) for update in updates)
    ranks = [(counts[each.site.op, repr(each.operands)], abs(2 * n - len(updates))) for n, each in enumerate(updates)]
    return updates[ranks.index(min(ranks))].stamp


def _at_random(stamps: Sequence[int], sign: int) -> Schedule:
    """A random schedule but for these invocations and their groups, which go first if `sign` is 1 and else last.

    It is a hash, so that it makes the same choices when its run is repeated.
    """
    chosen = {(group << GROUP_SHIFT, index) for group, index in map(_group_and_index, stamps)}
    groups = {start for start, _ in chosen}

    def priority(me: Invocation) -> int:
        start = me.group.start
        rank = (start not in groups) + ((start, me.index) not in chosen)
        noise = hash((me.number, me.pauses, me.group.epoch_start, sign)) * _ODD_MULTIPLIER
        return (sign * rank << _NOISE_BITS) + noise % (1 << _NOISE_BITS)

    return priority


def _group_and_index(stamp: int) -> tuple[int, int]:
    return stamp >> GROUP_SHIFT, stamp % (1 << EPOCH_SHIFT)


def _invocation(stamp: int) -> str:
    return describe_invocation(*_group_and_index(stamp))


def _described(race: Race) -> Invalid:
    (first, one), (second, other) = race.first, race.second
    places = tuple(cast(PlacedStamp, stamp).place for stamp in (one, other))
    is_between_groups = one >> GROUP_SHIFT != other >> GROUP_SHIFT
    how = "in another group, which no barrier orders" if is_between_groups else "with no barrier between"
    reason = f"a data race: {places[0]} {first} `{race.cell.array}` and {places[1]} {second} it, {how}"
    example = f"{_invocation(one)} and {_invocation(other)} meet at {race.cell}"
    hazard = Hazard("race", example, places, is_between_groups, first == second == STORE)
    return Invalid(reason, hazard)
