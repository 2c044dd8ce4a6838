"""One diff, from two revisions to its record."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from concurrent.futures import Future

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

        def run(diff: KernelDiff, is_timed: bool) -> Future[KernelDiff]:
            return pool.submit(with_speed, usable[diff.target], by_name[diff.name], diff, is_timed)

        open_ = {at: diff for at, diff in enumerate(diffs) if not (diff.result or diff.skipped)}
        timed = [at for at, diff in open_.items() if times and diff.code]
        # A benchmark has no verdict yet, and its results may differ though its code does not.
        untimed = [at for at, diff in open_.items() if by_name[diff.name].task is None and at not in timed]
        for at, future in [(at, run(diffs[at], False)) for at in untimed]:
            diffs[at] = future.result()
        if timed:
            say(f"Timing the {len(timed):,} whose code changed.")
        for at in timed:  # one at a time, so that nothing else of ours runs beside a timing
            diffs[at] = run(diffs[at], True).result()
        return Diff(old.label, new.label, tuple(diffs), absent)


def _lacking(judge: Judge, sides: Sides, *revisions: Revision) -> str:
    for side, revision in zip(sides, revisions, strict=True):
        try:
            if why := judge.call(side.missing, worker=side.like.worker):
                return f"at {revision.label}, {why}"
        except Exception as error:
            raise BadInput(f"the compiler at {revision.label} cannot be imported: {describe_error(error)}") from None
    return ""
