"""Finds the constructs that are left in a reduced kernel only because the reducer could not take them out."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace
from enum import Enum, auto
from functools import cache

from ....generators.features import layout_features
from ....generators.features.steering import Bans
from ....generators.traits import program_features
from ....oracles.case import Case
from ....oracles.errors import CaseError
from ...judge import Judge
from ...judge.verdicts import Verdict
from ...targets.outcomes import Outcome
from ..messages import message_key
from ..records import Failure
from .constructs import Construct, any_of
from .diagnosis import naming_construct
from .routing import repaired_case, spread_out

_BROADCAST = "layout:broadcast"


class _Effect(Enum):
    """What taking a construct out does to a failure. UNKNOWN if that may have changed the right answer."""

    NONE = auto()
    CURES = auto()
    UNKNOWN = auto()


def without_incidental(judge: Judge, failure: Failure, features: frozenset[str]) -> frozenset[str]:
    """Drops the features of each construct whose removal changes nothing, or is unclear while another's cures."""
    case = failure.task.case
    assert case is not None

    @cache
    def effect_of(construct: Construct) -> _Effect:
        return _effect(judge, failure, _repaired(case, construct, failure.at_run_time))

    constructs = list(_naming_constructs(features, failure.at_run_time))
    for position, construct in enumerate(constructs):
        effect, later = effect_of(construct), map(effect_of, constructs[position + 1 :])
        if effect is _Effect.CURES or (effect is _Effect.UNKNOWN and _Effect.CURES not in later):
            break
        features -= frozenset(construct.features)
    # A fault that needs two outer elements leaves its other arguments as scalars, which looks like a layout.
    if _BROADCAST in features and _effect(judge, failure, _spread_out(case)) is _Effect.NONE:
        features -= {_BROADCAST}
    return features


def _naming_constructs(features: frozenset[str], at_run_time: bool) -> Iterator[Construct]:
    while construct := naming_construct(features, at_run_time):
        yield construct
        features -= frozenset(construct.features)


def _repaired(case: Case, construct: Construct, at_run_time: bool) -> Case | None:
    repaired = repaired_case(case, any_of(construct.features), Bans(construct.features))
    # What only the input gives it, such as a negative index, is not repaired.
    if repaired is None or repaired.program == case.program:
        return None
    # A repair may bring in a fault of its own, as when a chain of comparisons becomes an `and`.
    gained = naming_construct(program_features(repaired.program) - program_features(case.program), at_run_time)
    return None if gained else repaired


def _spread_out(case: Case) -> Case | None:
    given = spread_out(case.function, case.inputs[0])
    is_done = case.function.kind != "plain" and _BROADCAST not in layout_features(given, case.function)
    return replace(case, inputs=(given,)) if is_done else None


def _effect(judge: Judge, failure: Failure, changed: Case | None) -> _Effect:
    if changed is None:
        return _Effect.UNKNOWN
    try:
        judgement = judge.judge([changed], [failure.target])[0]
    except CaseError:
        return _Effect.UNKNOWN
    verdict = judgement.verdicts[failure.target.name]
    if _symptom(verdict) == _symptom(failure.verdict):
        return _Effect.NONE
    # Of a failure to compile that cannot be known, and a repair that drops the code at fault would seem a cure.
    means_the_same = failure.at_run_time and judgement.results == failure.verdict.expected
    return _Effect.CURES if verdict.outcome is Outcome.AGREED and means_the_same else _Effect.UNKNOWN


def _symptom(verdict: Verdict) -> tuple[object, ...]:
    return verdict.outcome, verdict.expected, verdict.got, message_key(verdict)
