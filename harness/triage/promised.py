"""The part of a case on which a target with a dialect promises anything."""

from dataclasses import replace

from ...generators.features import layout_features
from ...generators.traits import program_features
from ...oracles.case import Case
from ...oracles.cpython import Oracle
from ...oracles.cpython.runtime import Unpromised
from ...oracles.elements import overwritten
from ...oracles.errors import CaseError
from ..targets.base import BaseTarget
from .records import Failure
from .running import math_named


def is_promised(case: Case, target: BaseTarget) -> bool:
    """Whether the target can be judged on the case's one input."""
    (given,) = case.inputs
    if target.dialect.first_lacking(program_features(case.program) | layout_features(given, case.function)):
        return False
    try:
        return _oracle(case, target).run(given).judged
    except (CaseError, Unpromised):
        return False


def promised_part(case: Case, target: BaseTarget) -> Case:
    """The case as the target was given it, without the elements that met a gap."""
    verdicts = zip(case.inputs, map(_oracle(case, target).run, case.inputs), strict=True)
    inputs = (
        overwritten(case.function, given, dict(verdict.unpromised)) if verdict.judged and verdict.unpromised else given
        for given, verdict in verdicts
    )
    return replace(case, inputs=tuple(inputs))


def on_a_promised_input(failure: Failure) -> Failure:
    """Returns the failure on one input. One to compile names none, so it gets the first that can be judged."""
    case, target = failure.task.case, failure.target
    if not (case and case.inputs) or failure.verdict.input_index is not None or not isinstance(target, BaseTarget):
        return failure.on_one_input()
    promised = (n for n, given in enumerate(case.inputs) if is_promised(replace(case, inputs=(given,)), target))
    return replace(failure, task=failure.task.on_inputs([next(promised, 0)]))


def _oracle(case: Case, target: BaseTarget) -> Oracle:
    return Oracle(case.program, case.entry, math_named(target.math), gaps=target.dialect.gaps)
