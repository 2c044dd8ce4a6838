"""Judging candidates and variants of a failure."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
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


def rerun(judge: Judge, failure: Failure, target: Target | None = None) -> Failure:
    """The same task judged afresh, perhaps on another target. It may well not fail."""
    target = target or failure.target
    return replace(failure, target=target, verdict=verdicts(judge, [failure.task], target)[0])
