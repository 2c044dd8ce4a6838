"""Runs the reproducers of known faults, to see which are still there."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from enum import StrEnum

from ...errors import BadInput, Unavailable
from ...judge import Judge
from ...judge.availability import require_with
from ...judge.ordinary.verdicts import FunctionTask
from ...judge.tasks import Task
from ...judge.verdicts import Verdict
from ...targets import Target, TargetSettings, make_targets
from ...targets.base import dialect_of
from .. import Cause
from ..interpreting.blame import Basis, backend_stage
from ..interpreting.listed import unexpected_basics
from ..records import black_box_stage
from ..steps import judge_alone
from .records import KnownFault

# A stray read need not go wrong every time.
_RUNS_TO_BE_FIXED = 3


class State(StrEnum):
    PRESENT = "present"
    FIXED = "fixed"
    DORMANT = "dormant"  # it does not show on this run's targets, but is not known to be gone where it was found
    UNCHECKED = "unchecked"  # its reproducer could not be judged, so it is taken to be there


@dataclass(frozen=True)
class Standing:
    fault: KnownFault
    state: State
    detail: str = ""


@dataclass(frozen=True)
class Review:
    """The known faults' states on a run's `targets`. `new_basics` are failed basic checks that no entry expects."""

    standings: tuple[Standing, ...] = ()
    targets: tuple[Target, ...] = ()
    new_basics: Mapping[Target, tuple[str, ...]] = field(default_factory=dict)

    @property
    def in_force(self) -> tuple[KnownFault, ...]:
        return tuple(each.fault for each in self.standings if each.state in (State.PRESENT, State.UNCHECKED))

    @property
    def fixed(self) -> tuple[KnownFault, ...]:
        return tuple(each.fault for each in self.standings if each.state is State.FIXED)

    @property
    def causes(self) -> tuple[Cause, ...]:
        causes = (
            replace(cause_on(target, fault), new_basics=self.new_basics.get(target, ()))
            for fault in self.in_force
            for target in self.targets
            if fault.concerns(target.name)
        )
        return tuple(dict.fromkeys(causes))


def cause_on(target: Target, fault: KnownFault) -> Cause:
    """Returns the fault as a cause on `target`. That of a black box or a workaround needs the target's name in it."""
    cause = fault.as_cause()
    if cause.basis == Basis.WORKAROUND:
        return replace(cause, stage=backend_stage(target))
    return replace(cause, stage=black_box_stage(target)) if dialect_of(target) else cause


def review(judge: Judge, faults: Sequence[KnownFault], targets: Sequence[Target]) -> Review:
    """Reruns the faults that concern `targets`, and returns their states. Skips those of conformance checks only."""
    concerned = [(fault, as_run(fault, targets)) for fault in faults if not fault.is_only_about_checks]
    concerned = [(fault, on) for fault, on in concerned if on]
    tasks = {fault.id: task for fault, _ in concerned if (task := fault.task())}
    # Most are still there, and one batch settles those.
    assignments = [(tasks[fault.id], on) for fault, on in concerned if fault.id in tasks]
    failures = (
        dict(zip(tasks, (each.failures for each in judge.judge_each(assignments)), strict=True)) if assignments else {}
    )
    standings = [
        _present(fault, *next(iter(failures[fault.id].items())))
        if failures.get(fault.id)
        else standing_of(judge, fault, on)
        for fault, on in concerned
    ]
    checked = Review(tuple(standings), tuple(targets))
    new = {target: unexpected_basics(judge, target, checked.causes) for target in targets}
    judge.clock.take()
    judge.take_notes()
    return replace(checked, new_basics=new)


def standing_of(judge: Judge, fault: KnownFault, targets: Sequence[Target] = ()) -> Standing:
    """Returns a fault's state: fixed only if its reproducer agrees on `targets`, and on its own as it was found."""
    task = fault.task()
    if task is None:
        return Standing(fault, State.UNCHECKED, "it has no reproducer")
    if doubt := _doubt(judge, fault, task, targets):
        return doubt
    if fault.flaky:
        return Standing(fault, State.UNCHECKED, "it is flaky, so a run that agrees shows nothing")
    try:
        others = [target for target in as_found(judge, fault) if target not in targets]
    except (BadInput, Unavailable) as error:
        return Standing(fault, State.DORMANT if targets else State.UNCHECKED, str(error))
    if not targets and not others:
        return Standing(fault, State.UNCHECKED, "it names no target in full")
    if doubt := _doubt(judge, fault, task, others):
        return Standing(fault, State.DORMANT, f"as it was found, {doubt.detail}") if targets else doubt
    names = dict.fromkeys(target.name for target in (*targets, *others))
    return Standing(fault, State.FIXED, f"its reproducer agrees on {', '.join(names)}")


def as_run(fault: KnownFault, targets: Sequence[Target]) -> list[Target]:
    """Returns the fault's targets among these, also unoptimized if it needs that, as a campaign runs those too."""
    concerned = [target for target in targets if fault.concerns(target.name)]
    bare = [target.unoptimized() for target in concerned if fault.settings.get("no_passes")]
    return list(dict.fromkeys(concerned + bare))


def as_found(judge: Judge, fault: KnownFault) -> list[Target]:
    """Builds the targets that a fault names, with its settings. The recorded math mode applies only to the first."""
    recorded = [dict(fault.settings), *[{**fault.settings, "math": None}] * len(fault.targets)]
    targets = [
        make_targets([name], TargetSettings().updated_from_json(settings))[0]
        for name, settings in zip(fault.named_targets, recorded, strict=False)
    ]
    require_with(judge, targets)
    return targets


def _doubt(judge: Judge, fault: KnownFault, task: Task | FunctionTask, targets: Sequence[Target]) -> Standing | None:
    """Returns the fault as present or unchecked, or None if its reproducer, alone, always agrees on every target."""
    unjudged = None
    for target in targets:
        for _ in range(_RUNS_TO_BE_FIXED):
            verdict = judge_alone(judge, task, target).verdict
            if verdict.fails:
                return _present(fault, target.name, verdict)
            if not verdict.passes or verdict.unjudged:
                why = verdict.headline or ", ".join(verdict.unjudged)
                unjudged = Standing(fault, State.UNCHECKED, f"{target.name} did not judge it: {why}")
                break
    return unjudged


def _present(fault: KnownFault, target: str, verdict: Verdict) -> Standing:
    return Standing(fault, State.PRESENT, f"it gives a {verdict.outcome} on {target}")
