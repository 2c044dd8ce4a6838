"""Blames the first stage of postc whose output is wrong."""

from collections.abc import Sequence

from ...oracles.printer import print_expression
from ...oracles.tree import Return
from ..judge import Judge
from .blame import Basis, find_wrong_stage, place_blame
from .differences import first_difference, wrong_meaning
from .records import Attribution, Cause, Failure, cause_id
from .shapes import signs, steering


def blame(judge: Judge, reduced: Failure, original: Failure, known: Sequence[Cause]) -> Attribution:
    found = place_blame(judge, reduced, find_wrong_stage(judge, reduced), known)
    meaning, case = wrong_meaning(judge, reduced), reduced.task.case
    if found.basis in (Basis.WORKAROUND, Basis.MESSAGE):
        complaint = f": {found.complaint}"
    else:
        symptom = f"gives a {reduced.verdict.outcome.replace('-', ' ')} on {_construct(reduced, found.key)}"
        complaint = f" {found.complaint or symptom}" + (f": {meaning.description}" if meaning else "")
    cause = Cause(
        cause_id(found.scope, found.basis, found.key),
        complaint,
        found.culprit,
        steering(case) if case else frozenset(),
        found.stage,
        found.basis.value,
        found.key,
        found.broken,
        signs(case, original.on_one_input().task.case) if case else frozenset(),
    )
    difference = "; in the IR, ".join(filter(None, [first_difference(judge, reduced), found.wrong_op]))
    return Attribution(cause, found.evidence, meaning, first_difference=difference)


def _construct(failure: Failure, key: str) -> str:
    case = failure.task.case
    match case.function.body if case else ():
        case (Return(value),) if value is not None and case and len(case.program.functions) == 1:
            return f"`{print_expression(value)}`"
    return f"kernels with {key}" if key else "any kernel"
