"""Blames a black box's reduced failure: names the construct at fault, the rule that it breaks, and the culprit."""

from __future__ import annotations

from collections.abc import Sequence

from ....generators.rules import CATALOGUE
from ....oracles.cpython import Meaning, Oracle, gaps
from ....oracles.cpython.runtime import Unpromised
from ...errors import Unavailable
from ...judge import Judge
from ...targets.base import BaseTarget
from ...targets.dialect import standing
from ...targets.outcomes import Outcome
from ...targets.registry import c_oracle
from ...targets.settings import TargetSettings
from ..differences import wrong_meaning
from ..records import Attribution, Cause, Failure, black_box_stage, cause_id
from ..running import math_named, rerun
from .accounting import features_of
from .calibrating import calibrated
from .constructs import any_of
from .diagnosis import Diagnosis, diagnose
from .incidental import without_incidental
from .observing import Observer, observer_of, phase_of, wrong_elements
from .siblings import failing_alike
from .signs import with_distinct_id, with_symptoms
from .witnesses import find_culprit

_VERBS = {
    Outcome.COMPILER_CRASH: "crashes on",
    Outcome.INVALID_OUTPUT: "emits invalid code for",
    Outcome.WRONGLY_REFUSED: "refuses",
    Outcome.WRONGLY_ACCEPTED: "accepts",
}
_INVALID = {"PP101": "a conversion down the order Bool < integer < float < complex without a cast"}
# An operation that goes wrong only in one of these places breaks a rule of our own choosing.
_OPEN_RULES = {
    gaps.SIGNED_OVERFLOW: "integer-wrapping",
    gaps.UNSIGNED_OVERFLOW: "integer-wrapping",
    gaps.ZERO_DIVISOR: "integer-division-edges",
    gaps.NEGATIVE_EXPONENT: "integer-power",
    gaps.WIDE_SHIFT: "shifts",
    gaps.FLOAT_OUT_OF_RANGE: "saturation",
    gaps.INTEGER_OUT_OF_RANGE: "integer-wrapping",
    gaps.SIGN_OF_NAN: "nan-sign",
    gaps.COMPLEX_ALGORITHM: "complex",
}


def attribute(judge: Judge, reduced: Failure, original: Failure, known: Sequence[Cause]) -> Attribution:
    """Blames the construct that the reduced kernel needs, in the compiler that its witnesses point to."""
    target, verdict, phase = reduced.target, reduced.verdict, phase_of(reduced)
    assert isinstance(target, BaseTarget)
    diagnosis, meaning = _diagnosis(judge, reduced)
    rule = _rule(reduced, diagnosis)
    diagnosis, culprit, subject, witnessed = find_culprit(judge, reduced, target, diagnosis)
    verb = _VERBS.get(verdict.outcome, "raises on" if phase.startswith("raising") else "miscompiles")
    cause = Cause(
        # One construct may be wrong at one type and stop the compiler at another, but an operation seldom is.
        cause_id(target.name, diagnosis.key, "" if diagnosis.is_particular else phase),
        f" {verb} {diagnosis.words}" + (f": {meaning.description}" if meaning else ""),
        culprit,
        diagnosis.avoid,
        black_box_stage(target),
        phase,
        diagnosis.key,
        signs=diagnosis.signs if reduced.at_run_time else diagnosis.avoid,
    )
    cause = with_symptoms(cause, reduced.task.case, verdict.outcome, verdict.detail)
    cause = calibrated(judge, cause, reduced, target, bool(diagnosis.operation))
    cause = with_distinct_id(cause, features_of(next(wrong_elements(reduced)), observer_of(reduced), True), known)
    evidence, broken = (_second_opinion(judge, reduced), witnessed), f"{rule}: {CATALOGUE[rule].says}"
    return Attribution(cause, evidence, meaning, subject, rule=broken, standing=standing(rule, target.dialect))


def _diagnosis(judge: Judge, failure: Failure) -> tuple[Diagnosis, Meaning | None]:
    case = failure.task.case
    if case is None:
        code = failure.task.refusal or ""
        avoid = any_of([f"refusal:{code}"])
        words = _INVALID.get(code, f"an invalid program ({code})")
        return Diagnosis(f"refusal:{code}", "refusal", words, avoid, avoid), None
    observer = Observer(failure)
    features = observer.on(case.inputs[0], only_run=False) if failure.at_run_time else observer.written()
    features = without_incidental(judge, failure, features)
    first = diagnose(features, failure.at_run_time)
    meaning = None if first.is_particular else wrong_meaning(judge, failure)
    return diagnose(features, failure.at_run_time, failing_alike(judge, failure, first, meaning)), meaning


def _rule(failure: Failure, diagnosis: Diagnosis) -> str:
    case = failure.task.case
    if case is not None and not failure.at_run_time:
        return "accepts-valid-programs"
    if case is None or diagnosis.is_particular:
        return diagnosis.rule
    try:
        oracle = Oracle(case.program, case.entry, math_named(failure.target.math), gaps=list(_OPEN_RULES))
        reason = oracle.run(case.inputs[0]).reason
    except Unpromised as gap:
        reason = str(gap)
    return next((rule for gap, rule in _OPEN_RULES.items() if gap.reason == reason), diagnosis.rule)


def _second_opinion(judge: Judge, failure: Failure) -> str:
    """Says whether the C oracle confirms the CPython oracle. For a black box it runs only on what is to be filed."""
    try:
        verdict = rerun(judge, failure, c_oracle(failure.target.math, TargetSettings())).verdict
    except Unavailable:
        return "There is no C compiler, so only the CPython oracle says what is right."
    if verdict.outcome is Outcome.AGREED:
        return "The CPython oracle and the C oracle agree on what is right."
    return f"The C oracle does not confirm the CPython oracle: {verdict.outcome}, {verdict.headline}"
