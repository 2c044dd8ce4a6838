"""Times a kernel that has agreed, and says on which targets it is `slow`."""

from __future__ import annotations

import contextlib
import math
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from statistics import median

from ...oracles.case import Case, OracleVerdict
from ...oracles.elements import outer_shape
from ...oracles.ordinary.effects import describe_error
from ...reports.benchmarks import BASELINE
from ..targets import Target, TargetSettings
from ..targets.arm import Arm
from ..targets.arm_registry import arm_of, make_arm
from ..targets.base import BaseTarget
from ..targets.outcomes import Outcome
from ..workers.process import WorkerDied
from ..workers.racing import MakeArrays, Samples, race, speed_ratio, tiled
from .tasks import Race
from .verdicts import Judgement, Verdict

WORKER = "timing"
# A timed call has this many outer elements, or fewer if they would take more of the oracle's steps, or more bytes.
_ELEMENTS, _STEPS, _BYTES = 2048, 200_000, 1 << 19
_MARGIN = 1.4  # a first look that is within so many times the limit is confirmed by more turns


class NotTimed(Exception):
    """The message says why."""


def timing_arrays(case: Case, verdicts: Sequence[OracleVerdict]) -> tuple[int, MakeArrays]:
    """Picks the judged input with the most work. Returns its index, and what makes it long enough to time."""
    if case.function.kind not in ("vectorize", "guvectorize"):
        raise NotTimed("only a ufunc is timed, since calling any other kernel takes longer than running it")
    sizes = [math.prod(outer_shape(case.function, given)) for given in case.inputs]
    usable = [index for index, each in enumerate(verdicts) if each.judged and not each.unpromised and sizes[index]]
    if not usable:
        raise NotTimed("it has no input to time")
    steps = {index: 1 + verdicts[index].steps * verdicts[index].reuse / sizes[index] for index in usable}
    # The longest of those with about the most work has the most different values.
    index = max(usable, key=lambda each: (round(math.log2(steps[each])), sizes[each]))
    given = case.inputs[index]
    size = sum(each.size * each.dtype.size for each in given.operands) / sizes[index]
    elements = max(1, int(min(_ELEMENTS, _STEPS / steps[index], _BYTES / max(size, 1))))
    return index, partial(tiled, case.function, given, elements)


def with_speeds(
    call: Callable[..., Samples], case: Case, terms: Race, oracle: Sequence[OracleVerdict], judgement: Judgement
) -> Judgement:
    """Changes `agreed` to `slow` where a target is behind, or to `unjudged` if it was not timed. `call` is a worker."""
    agreed = [name for name, verdict in judgement.verdicts.items() if verdict.outcome is Outcome.AGREED]
    targets = [judgement.targets[name] for name in agreed if name not in terms.oracles]
    if not targets:
        return judgement
    try:
        index, arrays = timing_arrays(case, oracle)
        samples = _race(call, case, terms, targets, arrays)
        verdicts = {each.name: _verdict(judgement.verdicts[each.name], each, index, terms, samples) for each in targets}
    except NotTimed as why:
        verdicts = {each.name: _untimed(judgement.verdicts[each.name], str(why)) for each in targets}
    return replace(judgement, verdicts={**judgement.verdicts, **verdicts})


def _race(
    call: Callable[..., Samples], case: Case, terms: Race, targets: Sequence[Target], arrays: MakeArrays
) -> Samples:
    settings, names = TargetSettings(math=targets[0].math), {each.name for each in targets}
    arms = [*map(arm_of, targets), *(make_arm(name, settings) for name in terms.rivals if name not in names)]
    kernel = BaseTarget("").kernel(case.program, case.entry)
    terms_of_call = replace(kernel, in_c_order=True), arrays, _MARGIN * terms.ratio
    try:
        with contextlib.suppress(WorkerDied):
            return call(race, arms, *terms_of_call, worker=WORKER)
        # Plain C may trap where the kernel language does not, as in a division by zero.
        return call(race, list(map(_most_careful, arms)), *terms_of_call, worker=WORKER)
    except NotTimed:
        raise
    except Exception as error:  # a rival may refuse the kernel, or crash
        raise NotTimed(f"timing it failed: {describe_error(error)}") from None


def _most_careful(arm: Arm) -> Arm:
    return _most_careful(careful) if (careful := arm.more_careful()) else arm


def _verdict(agreed: Verdict, target: Target, index: int, terms: Race, samples: Samples) -> Verdict:
    """Plain C is named if the target is behind it, as that needs no cleverness to catch up with; else the fastest."""
    if target.name not in samples or len(samples) < 2:
        return _untimed(agreed, "no other gave the same values when it was timed")
    ratios = {name: speed_ratio(samples, target.name, name) for name in samples if name != target.name}
    rival = BASELINE if ratios.get(BASELINE, math.inf) < terms.ratio else min(ratios, key=ratios.__getitem__)
    if ratios[rival] >= terms.ratio:
        return agreed
    times = ", ".join(f"{name} {median(each) * 1e6:,.1f} µs" for name, each in samples.items())
    detail = (
        f"it has {ratios[rival]:.2f}x the speed of {rival}\nA call takes: {times}; medians of {len(samples[rival])}."
    )
    return replace(agreed, outcome=Outcome.SLOW, detail=detail, rival=rival, input_index=index)


def _untimed(agreed: Verdict, why: str) -> Verdict:
    return replace(agreed, outcome=Outcome.UNJUDGED, detail=f"it agreed, but {why}")
