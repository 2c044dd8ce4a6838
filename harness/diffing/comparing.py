"""Compares two revisions on a batch of kernels: their code and their results; and then the speed of one kernel."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple, cast

import numpy as np

from ...oracles.case import Launch
from ...oracles.ordinary.effects import describe_error
from ...reports.benchmarks_ratios import estimate
from ...reports.diffs import KernelDiff
from ..judge import Judge, Limits
from ..judge.expectations import Expectations
from ..judge.speed import NotTimed, timing_arrays
from ..judge.verdicts import Verdict
from ..targets import Target
from ..targets.arm import Arm, Call, Ufunc
from ..targets.base import Kernel
from ..targets.outcomes import Outcome, Trouble
from ..targets.revision import Listing, RevisionTarget
from ..workers.process import WorkerDied
from ..workers.racing import race
from .kernels import Subject
from .texts import size_of, unified_diff

OLD, NEW = "old", "new"
_REFUSALS = (Outcome.UNSUPPORTED, Outcome.WRONGLY_REFUSED)


class Sides(NamedTuple):
    """One target at both revisions."""

    old: RevisionTarget
    new: RevisionTarget

    @property
    def name(self) -> str:
        return self.new.like.name


@dataclass(frozen=True)
class _RevisionArm(Arm):
    launch: Launch | None = None

    def bind(self, ufunc: Ufunc, kernel: Kernel, arrays: Sequence[np.ndarray]) -> Call:
        if self.launch:
            return Call(self.bind_launch(ufunc, kernel, self.launch, arrays))
        return super().bind(ufunc, kernel, arrays)

    def device_kind(self) -> str | None:
        like = cast(RevisionTarget, self.target).like
        device = like.adapter.device(like.options)
        return device and device.kind


def compare_batch(judge: Judge, sides: Sides, subjects: Sequence[Subject]) -> list[KernelDiff]:
    """Every kernel with inputs is run, since a result can change with a flag or the loader, while the code does not."""
    tasks = [each.task for each in subjects if each.task]
    judgements = iter(judge.judge(tasks, cast(list[Target], list(sides))))
    diffs = []
    for subject in subjects:
        diff = _code_diff(subject, sides.name, *(_listing(judge, side, subject) for side in sides))
        if subject.task:
            verdicts = next(judgements).verdicts
            diff = _with_results(diff, verdicts[OLD], verdicts[NEW])
        diffs.append(diff)
    return diffs


def with_speed(judge: Judge, sides: Sides, subject: Subject, diff: KernelDiff, times: bool) -> KernelDiff:
    """Runs a kernel at both revisions in turns. That is also where a benchmark's results are compared."""
    try:
        arrays = subject.arrays
        if subject.task and subject.task.case:
            math_mode = sides.new.like.math
            verdicts = Expectations(Limits().oracle_steps).of(subject.task, [math_mode], False)[math_mode].verdicts
            _, arrays = timing_arrays(subject.task.case, verdicts)
        arms = [_RevisionArm(cast(Target, side), subject.launch) for side in sides]
        samples = judge.call(race, arms, subject.kernel, arrays, 1.0 if times else 0.0, worker=sides.new.like.worker)
    except NotTimed as why:
        return replace(diff, untimed=str(why))
    except Exception as error:
        problem = f"running it on the data for timing failed: {describe_error(error)}"
        return replace(diff, untimed=problem, result=diff.result or problem * (subject.task is None))
    if NEW not in samples:
        return replace(diff, result=diff.result or "the two give different values", untimed="its results differ")
    if not times:
        return diff
    ratio = estimate([math.log(old / new) for old, new in zip(samples[OLD], samples[NEW], strict=True)], 1)
    return replace(diff, speed_ratio=ratio.value, speed_low=ratio.low, speed_high=ratio.high)


def _listing(judge: Judge, side: RevisionTarget, subject: Subject) -> Listing | Trouble:
    try:
        return judge.call(side.listing, subject.kernel.source, subject.kernel.entry, worker=side.like.worker)
    except WorkerDied as death:
        return Trouble(Outcome.COMPILER_CRASH, f"the compiler {death}")


def _code_diff(subject: Subject, target: str, old: Listing | Trouble, new: Listing | Trouble) -> KernelDiff:
    diff = KernelDiff(subject.name, target, source=subject.kernel.source)
    sizes = [size_of(each.code) if isinstance(each, Listing) else None for each in (old, new)]
    diff = replace(diff, old_size=sizes[0], new_size=sizes[1])
    if isinstance(old, Listing) and isinstance(new, Listing):
        return replace(diff, ir=unified_diff(old.ir, new.ir), code=unified_diff(old.code, new.code))
    if isinstance(old, Trouble) and isinstance(new, Trouble) and old.outcome is new.outcome:
        return replace(diff, skipped=new.detail.partition("\n")[0])
    said = ["it compiles" if isinstance(each, Listing) else _said(each.outcome, each.detail) for each in (old, new)]
    if isinstance(old, Trouble) and old.outcome in _REFUSALS and isinstance(new, Listing):
        return replace(diff, skipped="only the new revision supports it")
    return replace(diff, result=f"before, {said[0]}; now, {said[1]}")


def _with_results(diff: KernelDiff, old: Verdict, new: Verdict) -> KernelDiff:
    if diff.result or (diff.skipped and not new.fails) or (old.outcome, old.got) == (new.outcome, new.got):
        return diff
    if not (old.outcome.judged or new.fails):
        return diff  # there was no result before
    said = [_said(each.outcome, each.headline) for each in (old, new)]
    return replace(diff, result=f"before, {said[0]}; now, {said[1]}", skipped="")


def _said(outcome: Outcome, detail: str) -> str:
    first_line = detail.partition("\n")[0]
    return "it agrees with the oracle" if outcome is Outcome.AGREED else f"{outcome} ({first_line})"
