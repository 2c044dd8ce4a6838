"""Finds the constructs that are left in a reduced kernel only because the reducer could not take them out."""

from __future__ import annotations

from dataclasses import replace

from ....generators.fitting import without
from ....generators.steering import Bans
from ....generators.traits import program_features
from ....oracles.errors import CaseError
from ...judge import Judge
from ...outcomes import Ruling
from ...tasks import Task
from ..messages import message_key
from ..records import Failure
from ..variants import rerun
from .constructs import Construct
from .diagnosis import naming_construct


def without_bystanders(judge: Judge, failure: Failure, features: frozenset[str]) -> frozenset[str]:
    """A construct does not name the fault if the kernel goes wrong in the very same way once that is repaired."""
    while (construct := naming_construct(features, failure.at_run_time)) and _is_bystander(judge, failure, construct):
        features -= frozenset(construct.features)
    return features


def _is_bystander(judge: Judge, failure: Failure, construct: Construct) -> bool:
    case = failure.task.case
    assert case is not None
    avoid = frozenset(frozenset([feature]) for feature in construct.features)
    program, features = without(case.program, case.entry, avoid, Bans(construct.features)) or (
        case.program,
        frozenset(),
    )
    # What only the input gives it, such as a negative index, is not repaired. And a repair may bring in a fault of
    # its own, as when a chain of comparisons becomes an `and`.
    if program == case.program or naming_construct(features - program_features(case.program), failure.at_run_time):
        return False
    try:
        again = rerun(judge, replace(failure, task=Task(replace(case, program=program))))
    except CaseError:
        return False
    return _symptom(again.ruling) == _symptom(failure.ruling)


def _symptom(ruling: Ruling) -> tuple[object, ...]:
    return ruling.outcome, ruling.expected, ruling.got, message_key(ruling)
