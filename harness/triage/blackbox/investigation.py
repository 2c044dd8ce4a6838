"""From a black box's failure to its explanation: reduce it, name the rule that it breaks, and try its reproducer."""

from __future__ import annotations

import time
from collections.abc import Sequence

from ....generators.reduction import count_text_statements
from ....generators.rules import CATALOGUE
from ....oracles.cpython import Meaning, Oracle, gaps
from ....oracles.cpython.runtime import Unpromised
from ....oracles.tree import count_statements
from ...errors import Unavailable
from ...judge import Judge
from ...targets.base import BaseTarget
from ...targets.dialect import standing
from ...targets.outcomes import Outcome
from ...targets.registry import c_oracle
from ...targets.settings import TargetSettings
from ..differences import wrong_meaning
from ..records import UNDETERMINED, Cause, Explanation, Failure, black_box_stage, cause_id
from ..shrinking import Guard
from ..variants import math_named, rerun
from .accounting import features_of
from .breadth import failing_alike
from .bystanders import without_bystanders
from .calibrating import calibrated
from .diagnosis import Diagnosis, diagnose
from .observing import Observer, observer_of, phase_of, wrong_elements
from .reducing import reduce_black_box, starting_point
from .scripts import SCRIPT, tried_reproducer
from .signs import with_distinct_id, with_symptoms
from .witnesses import hear_witnesses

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


def explain_black_box(
    judge: Judge, failure: Failure, target: BaseTarget, known: Sequence[Cause], seconds: float, guard: Guard
) -> Explanation | None:
    """Reduces and explains a black box's failure. Returns None if it does not happen again."""
    started = time.monotonic()
    start = starting_point(judge, failure, target, known)
    if start is None:
        return None
    small, tests, minimal = reduce_black_box(judge, start, target, known, seconds, guard)
    diagnosis, meaning = _diagnosis(judge, small)
    rule = _rule(small, diagnosis)
    diagnosis, culprit, subject, testimony = hear_witnesses(judge, small, target, diagnosis)
    script, doubt = tried_reproducer(small, target)
    verb = _VERBS.get(small.verdict.outcome, "raises on" if phase_of(small).startswith("raising") else "miscompiles")
    cause = Cause(
        # One construct may be wrong at one type and stop the compiler at another, but an operation seldom is.
        cause_id(target.name, diagnosis.key, "" if diagnosis.is_particular else phase_of(small)),
        f"{subject} {verb} {diagnosis.words}" + (f": {meaning.description}" if meaning else ""),
        UNDETERMINED if doubt else culprit,
        diagnosis.avoid,
        black_box_stage(target),
        phase_of(small),
        diagnosis.key,
        signs=diagnosis.signs if small.at_run_time else diagnosis.avoid,
    )
    case = small.task.case
    cause = with_symptoms(cause, case, small.verdict.outcome, small.verdict.detail)
    cause = calibrated(judge, cause, small, target, bool(diagnosis.operation))
    features = features_of(next(wrong_elements(small)), observer_of(small), True)
    cause = with_distinct_id(cause, features, known)
    evidence = (
        _second_opinion(judge, small),
        testimony,
        script and (f"The reproducer was run once, and {doubt or 'shows the fault'}."),
        "" if minimal else "The reduction was cut short.",
    )
    return Explanation(
        cause,
        small.task,
        small.source,
        small.verdict,
        count_statements(case.program) if case else count_text_statements(small.source),
        meaning=f"{meaning.name}: {meaning.description}" if meaning else "",
        evidence=tuple(filter(None, evidence)),
        files={SCRIPT: script} if script else {},
        tests=tests,
        seconds=time.monotonic() - started,
        rule=f"{rule}: {CATALOGUE[rule].says}",
        standing=standing(rule, target.dialect),
        minimal=minimal,
    )


def _diagnosis(judge: Judge, failure: Failure) -> tuple[Diagnosis, Meaning | None]:
    case = failure.task.case
    if case is None:
        code = failure.task.refusal or ""
        avoid = frozenset([frozenset([f"refusal:{code}"])])
        words = _INVALID.get(code, f"an invalid program ({code})")
        return Diagnosis(f"refusal:{code}", "refusal", words, avoid, avoid), None
    observer = Observer(failure)
    features = observer.on(case.inputs[0], only_run=False) if failure.at_run_time else observer.written()
    features = without_bystanders(judge, failure, features)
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
