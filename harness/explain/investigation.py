"""From a failure to its explanation."""

from __future__ import annotations

from collections.abc import Sequence

from ...generators.reduction import count_text_statements
from ..judge import Judge
from .messages import message_key
from .records import UNDETERMINED, Cause, Explanation, Failure, cause_id
from .shapes import rarest_feature, steering, untyped_features
from .shrinking import shrink


def recognise(judge: Judge, failure: Failure, known: Sequence[Cause]) -> Cause | None:
    case = failure.task.case
    marks = untyped_features(case) if known and case and failure.at_run_time else {message_key(failure.ruling)}
    return next((cause for cause in known if cause.stage == failure.target.name and cause.key in marks), None)


def explain(judge: Judge, failure: Failure, known: Sequence[Cause] = (), seconds: float = 30.0) -> Explanation:
    small, tests, _ = shrink(judge, failure.on_one_input(), seconds)
    case, name = small.task.case, small.target.name
    key = rarest_feature(case) if case and small.at_run_time else message_key(small.ruling)
    cause = Cause(cause_id(name, key), key, UNDETERMINED, steering(case) if case else frozenset(), name, "", key)
    return Explanation(cause, small.task, small.source, small.ruling, count_text_statements(small.source), tests=tests)
