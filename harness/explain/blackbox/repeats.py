"""Knows a repeat by what the failing input ran, without compiling anything."""

from __future__ import annotations

from collections.abc import Sequence

from ....generators.steering import runs_into
from ....oracles.case import Input
from ..records import Cause, Failure
from .observing import Observer, failing_elements

RUNNING, COMPILING = "running", "compiling"


def phase_of(failure: Failure) -> str:
    return RUNNING if failure.at_run_time else COMPILING


def recognise_black_box(failure: Failure, known: Sequence[Cause]) -> Cause | None:
    """A failure is a repeat only if every element that is known to be wrong shows the signs of some known cause."""
    causes = [cause for _, cause in explained_elements(failure, known)]
    return causes[0] if causes and all(causes) else None


def explained_elements(failure: Failure, known: Sequence[Cause]) -> list[tuple[Input | None, Cause | None]]:
    """Each wrong element, with a cause that would account for it. A failure to compile has no elements."""
    causes = [cause for cause in known if cause.steers(failure.target) and cause.basis == phase_of(failure)]
    if not causes:
        return []

    def cause_of(features: frozenset[str]) -> Cause | None:
        return next((cause for cause in causes if runs_into(features, cause.signs)), None)

    if failure.task.case is None:
        return [(None, cause_of(frozenset([f"refusal:{failure.task.refusal}"])))]
    observer = Observer(failure)
    if not failure.at_run_time:
        return [(None, cause_of(observer.written()))]
    return [(given, cause_of(observer.on(given, only_run=True))) for given in failing_elements(failure)]
