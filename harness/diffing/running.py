"""One diff, from two revisions to its record."""

from __future__ import annotations

from collections.abc import Callable, Sequence

from ...oracles.ordinary.effects import describe_error
from ...reports.diffs import Diff, KernelDiff
from ..errors import BadInput
from ..judge import Judge
from ..judge.availability import require_with
from ..judge.pool import JudgePool
from ..targets.postc import PostcTarget
from ..targets.revision import RevisionTarget
from .comparing import NEW, OLD, Sides, compare_batch, with_speed
from .kernels import Subject
from .revisions import Revision

_BATCH = 24


def run_diff(
    old: Revision,
    new: Revision,
    targets: Sequence[PostcTarget],
    subjects: Sequence[Subject],
    times: bool,
    jobs: int,
    say: Callable[[str], None],
) -> Diff:
    every = [Sides(RevisionTarget(OLD, old.folder, each), RevisionTarget(NEW, new.folder, each)) for each in targets]
    with JudgePool(jobs) as pool:
        pool.submit(require_with, targets).result()
        absent = {each.name: why for each in every if (why := pool.submit(_lacking, each, old, new).result())}
        usable = {each.name: each for each in every if each.name not in absent}
        if not usable:
            raise BadInput("; ".join(f"{name} cannot be compared: {why}" for name, why in absent.items()))
        say(f"Building {len(subjects):,} kernels on {', '.join(usable)}, at {old.label} and at {new.label}.")
        batches = [subjects[start : start + _BATCH] for start in range(0, len(subjects), _BATCH)]
        futures = [pool.submit(compare_batch, sides, batch) for sides in usable.values() for batch in batches]
        diffs = [diff for future in futures for diff in future.result()]
        by_name = {each.name: each for each in subjects}

        def finished(diff: KernelDiff) -> KernelDiff:
            subject = by_name[diff.name]
            if not diff.code or diff.result or not (times or subject.task is None):
                return diff
            # One at a time, so that nothing else of ours runs beside a timing.
            return pool.submit(with_speed, usable[diff.target], subject, diff, times).result()

        if times and (count := sum(bool(each.code) for each in diffs)):
            say(f"Timing the {count:,} whose code changed.")
        return Diff(old.label, new.label, tuple(map(finished, diffs)), absent)


def _lacking(judge: Judge, sides: Sides, *revisions: Revision) -> str:
    for side, revision in zip(sides, revisions, strict=True):
        try:
            if why := judge.call(side.missing, worker=side.like.worker):
                return f"at {revision.label}, {why}"
        except Exception as error:
            raise BadInput(f"the compiler at {revision.label} cannot be imported: {describe_error(error)}") from None
    return ""
