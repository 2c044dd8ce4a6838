"""Knows a repeat by what the failing input ran, without compiling anything."""

from __future__ import annotations

import re
from collections.abc import Sequence

from ....generators.features import layout_features
from ....generators.steering import runs_into
from ....oracles.case import Input
from ...outcomes import Outcome
from ..records import Cause, Failure
from .observing import Observer, failing_elements


def phase_of(failure: Failure) -> str:
    """Failures of two phases never stand for each other. A call that raises is a phase for each kind of exception."""
    raised = re.match(r"\w+(?=: )", failure.ruling.detail) if failure.ruling.outcome is Outcome.CRASH else None
    return f"raising {raised[0]}" if raised else "running" if failure.at_run_time else "compiling"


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

    if (case := failure.task.case) is None:
        return [(None, cause_of(frozenset([f"refusal:{failure.task.refusal}"])))]
    observer = Observer(failure)
    if not failure.at_run_time:
        return [(None, cause_of(observer.written()))]
    # One element has no outer strides. They may explain a stray write, but would excuse too many wrong values.
    is_stray = failure.ruling.outcome is Outcome.STRAY_WRITE
    outer = layout_features(case.inputs[0], case.function) if is_stray else set()
    return [(given, cause_of(observer.on(given, only_run=True) | outer)) for given in failing_elements(failure)]
