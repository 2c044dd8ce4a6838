"""Judging candidates and variants of a failure."""

from __future__ import annotations

from collections.abc import Sequence
from functools import cache

from ...compiler.runtime import library_sources
from ...oracles.cpython import LibmMath, MathMode, PortableMath
from ..judge import Judge
from ..judge.tasks import Task
from ..judge.verdicts import Verdict
from ..targets import Target
from .records import Failure


@cache
def math_named(mode: str) -> MathMode:
    return LibmMath() if mode == "libm" else PortableMath(library_sources())


def verdicts(judge: Judge, tasks: Sequence[Task], target: Target) -> list[Verdict]:
    return [judgement.verdicts[target.name] for judgement in judge.judge(tasks, [target])] if tasks else []


def run_alone(judge: Judge, task: Task, target: Target) -> Failure:
    """Judges one task on one target. The verdict need not be a failing one."""
    return Failure(task, target, verdicts(judge, [task], target)[0])


def rerun(judge: Judge, failure: Failure, target: Target | None = None) -> Failure:
    """The same task judged afresh, perhaps on another target. It may well not fail."""
    return run_alone(judge, failure.task, target or failure.target)
