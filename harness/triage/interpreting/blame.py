"""Names the culprit of a reduced failure, and the key that tells this fault from the culprit's others.

A key rests on the lowest-level evidence there is, because one broad fault shows through many shapes of source.
"""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from enum import StrEnum

from ....oracles.cpython import Oracle
from ....oracles.printer import print_expression
from ....oracles.tree import Return
from ...judge import Judge
from ...targets import Target
from ...targets.backends import toolchain_owner
from ...targets.outcomes import Outcome
from ...targets.postc import PostcTarget
from ...workers.process import WorkerDied
from ..differences import first_difference, wrong_meaning
from ..messages import error_line, message_key
from ..records import UNDETERMINED, Attribution, Cause, Failure, cause_id
from ..running import math_named, rerun
from .basics import BY_NAME, broken_basics, failed_basics, reach_any_code, shows_liberties
from .instances import WrongOp
from .isolation import EVERYTHING, wrong_ops
from .opinions import emitter_or_toolchain
from .passes import LIBRARY, LIBRARY_BUILD
from .shapes import rarest_feature, signs, steering, untyped_features
from .stages import BACKEND, EMITTER, FEWEST_STEPS, FRONT_END, Question, WrongStage, interpret_stages
from .workarounds import switched_off

# These hold one independent routine for each operation. Any other pass is one algorithm, and so one cause.
_PASSES_BY_OPERATION = ("pass legalize", "pass soft-float", LIBRARY)
_IR_STEPS_FOR_A_STEP = 50


class Basis(StrEnum):
    WORKAROUND = "workaround"  # switching it on cures the failure
    MESSAGE = "message"  # the compilation stops with it
    STAGE = "stage"  # the stage alone, and for some the operation that it gets wrong
    OPERATION = "operation"  # the backend gets it wrong alone, or fails a basic check
    SHAPE = "shape"  # only what is left of the source


@dataclass(frozen=True)
class Blame:
    """Who is at fault. `scope` is the culprit's part of the id, and `wrong_op` the wrong IR operation, in words."""

    stage: str
    culprit: str
    scope: str
    evidence: tuple[str, ...]
    basis: Basis = Basis.SHAPE
    key: str = ""
    complaint: str = ""
    wrong_op: str = ""
    broken: tuple[str, ...] = ()


def attribute(judge: Judge, reduced: Failure, original: Failure, known: Sequence[Cause]) -> Attribution:
    """Blames the first stage whose output is wrong."""
    located = find_wrong_stage(judge, reduced)
    found = place_blame(judge, reduced, located, known)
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
    return Attribution(cause, found.evidence, meaning, ir=located.ir, first_difference=difference)


def _construct(failure: Failure, key: str) -> str:
    case = failure.task.case
    match case.function.body if case else ():
        case (Return(value),) if value is not None and case and len(case.program.functions) == 1:
            return f"`{print_expression(value)}`"
    return f"kernels with {key}" if key else "any kernel"


def find_wrong_stage(judge: Judge, failure: Failure, emitted: bool = True) -> WrongStage:
    """Returns the first stage of postc whose output is wrong, for a failure with at most one input."""
    return find_wrong_stages(judge, [failure], emitted)[0]


def find_wrong_stages(
    judge: Judge, failures: Sequence[Failure], emitted: bool, thorough: bool = False
) -> list[WrongStage]:
    """Returns the first wrong stage for each of several failures of one kernel on one target."""
    first = failures[0]
    target, case = first.target, first.task.case
    if not isinstance(target, PostcTarget):
        return [WrongStage("", "its stages cannot be looked into")] * len(failures)
    if case is None or first.verdict.outcome is Outcome.WRONGLY_REFUSED:
        return [WrongStage(FRONT_END)] * len(failures)
    question = Question(first.source, first.export, target.options, emitted=emitted, thorough=thorough)
    oracle = Oracle(case.program, case.entry, math_named(target.math))
    questions = [_with_input(question, failure, oracle) for failure in failures]
    seconds = 20 * sum(each.steps for each in questions) / FEWEST_STEPS
    try:
        return judge.call(interpret_stages, questions, worker=target.worker, seconds=seconds)
    except WorkerDied as death:
        return [WrongStage("", f"the compiler {death} while its stages were being interpreted")] * len(failures)


def _with_input(question: Question, failure: Failure, oracle: Oracle) -> Question:
    verdict, case = failure.verdict, failure.task.case
    if case is None or not case.inputs:
        return question
    oracle_verdict = oracle.run(case.inputs[0])
    # A kernel with no result can still hang or crash.
    if not (expected := verdict.expected or oracle_verdict.results) and not oracle_verdict.judged:
        return question
    got = verdict.got if verdict.outcome is Outcome.WRONG_VALUE else ()
    steps = max(FEWEST_STEPS, _IR_STEPS_FOR_A_STEP * oracle_verdict.steps)
    return replace(question, given=case.inputs[0], expected=expected, got=got, steps=steps)


def stage_of(located: WrongStage, failure: Failure) -> str:
    """Returns the stage name that repeats share: one on all targets for a shared stage, or a pass that runs twice."""
    if located.stage in (BACKEND, EMITTER):
        return backend_stage(failure.target)
    return located.stage.replace("pass late-", "pass ") or failure.target.name


def backend_stage(target: Target) -> str:
    return f"{target.name} {BACKEND}"


def pass_key(located: WrongStage) -> str:
    return located.wrong_op.family if located.wrong_op and located.stage in _PASSES_BY_OPERATION else ""


def operation_key(wrong: Sequence[WrongOp], broken: Sequence[str], culprits: Iterable[str]) -> str | None:
    """Picks the operation that names a fault. If a culprit rewrites operations, failed basic checks go first."""
    rewrites = any((owner := toolchain_owner(culprit)) and owner.rewrites_operations for culprit in culprits)
    families = [wrong_op.family for wrong_op in wrong]
    confirmed = [family for family in families if family in broken or family == EVERYTHING]
    return next(iter([*confirmed, *(broken if rewrites else ()), *families, *broken]), None)


def place_blame(judge: Judge, failure: Failure, located: WrongStage, known: Sequence[Cause]) -> Blame:
    """Names a reduced failure's culprit and key. Its target has only those workarounds off that it needs off."""
    target, case = failure.target, failure.task.case
    blame = _culprit(judge, failure, located)
    if located.stage == BACKEND and (off := switched_off(target)):
        names = " and ".join(each.name for each in off)
        evidence = (*blame.evidence, f"It fails with only the workaround {names} off, and not with it on.")
        return replace(blame, basis=Basis.WORKAROUND, key=off[-1].name, complaint=off[-1].fault, evidence=evidence)
    if located.stage.startswith("pass ") or located.stage in (LIBRARY, LIBRARY_BUILD):
        wrong_op = located.wrong_op.description if located.wrong_op else ""
        complaint = f"gets `{pass_key(located)}` wrong" if pass_key(located) else f"makes code that {located.symptom}"
        return replace(blame, basis=Basis.STAGE, key=pass_key(located), complaint=complaint, wrong_op=wrong_op)
    if not failure.at_run_time or case is None:
        verdict = failure.verdict
        return replace(blame, basis=Basis.MESSAGE, key=message_key(verdict), complaint=error_line(verdict))
    if located.stage in (BACKEND, EMITTER) and isinstance(target, PostcTarget):
        blame = _with_operation(judge, target, located, blame, known)
    if blame.basis is not Basis.SHAPE:
        return blame
    # Another compiler has faults by the dozen and nothing but the source to tell them apart by.
    return replace(blame, key=rarest_feature(case) if located.stage else " ".join(sorted(untyped_features(case))))


def _with_operation(
    judge: Judge, target: PostcTarget, located: WrongStage, blame: Blame, known: Sequence[Cause]
) -> Blame:
    wrong = wrong_ops(judge, target, located.rows)
    owner = toolchain_owner(blame.culprit)
    broken = next((cause.broken for cause in known if cause.stage == blame.stage and cause.broken), ())
    tool = target.with_options(backend=owner.name) if owner else target
    if not broken and ((owner and owner.rewrites_operations) or not wrong):
        broken = broken_basics(judge, tool)
    # A narrow fault that the basic checks show would have shown in one of the kernel's operations too.
    if broken and not wrong and not shows_liberties(broken) and not reach_any_code(failed_basics(judge, tool)):
        broken = ()
    key = operation_key(wrong, broken, [blame.culprit])
    if key is None:
        return replace(blame, evidence=(*blame.evidence, "Each of the kernel's operations is right on its own."))
    wrong_op = next((each.description for each in sorted(wrong, key=lambda each: each.family != key)), "")
    evidence = list(blame.evidence)
    if wrong_op:
        evidence.append(f"In a function of its own, compiled and run, {wrong_op}.")
    if broken:
        evidence.append(f"Of the basic checks it fails these, and the first names the finding: {', '.join(broken)}.")
    complaint = BY_NAME[key].summary if key in BY_NAME else f"gets {key if key == EVERYTHING else f'`{key}`'} wrong"
    if key in broken and len(broken) > 1:
        complaint += f", and fails {len(broken) - 1} more of the basic checks"
    changes = {"key": key, "complaint": complaint, "wrong_op": wrong_op, "broken": broken, "evidence": tuple(evidence)}
    return replace(blame, basis=Basis.OPERATION, **changes)


def _evidence_in_the_ir(located: WrongStage) -> str:
    if located.stage == FRONT_END:
        return f"The front end's IR {located.symptom}." if located.symptom else "Only the front end accepts or refuses."
    if located.stage == LIBRARY:
        return "The routine that the operation calls is wrong under the oracle too."
    if located.stage == LIBRARY_BUILD:
        return "The operation calls a routine of the runtime library whose source is right and whose IR is wrong."
    return f"The IR is right before the {located.stage}. Its output {located.symptom}."


def _culprit(judge: Judge, failure: Failure, located: WrongStage) -> Blame:
    stage, target = stage_of(located, failure), failure.target
    if not located.stage or not isinstance(target, PostcTarget):
        culprit = UNDETERMINED if isinstance(target, PostcTarget) else target.name
        return Blame(stage, culprit, stage, (f"No stage is named: {located.symptom}.",))
    if located.stage not in (BACKEND, EMITTER):
        culprit = "front end or a shared pass" if located.stage == LIBRARY_BUILD else located.stage
        return Blame(stage, culprit, stage, (_evidence_in_the_ir(located),))
    adapter = target.adapter
    is_emitter, why, part = emitter_or_toolchain(judge, failure, target, located)
    evidence = (*["Interpreted, the IR after the last pass gives the right answer."] * bool(located.staged), why)
    if is_emitter is None:
        return Blame(stage, UNDETERMINED, stage, evidence)
    if is_emitter:
        return Blame(stage, f"{adapter.name} {part}", f"{adapter.name} {part}", evidence)
    linker, options = adapter.relinked(target.options) or (None, target.options)
    if linker and rerun(judge, failure, replace(target, options=options)).verdict.outcome is Outcome.AGREED:
        evidence += (f"With the system's own cc to assemble and link it, {adapter.toolchain}'s output is right.",)
        return Blame(stage, str(linker.toolchain), f"{linker.name} toolchain", evidence)
    return Blame(stage, str(adapter.toolchain), f"{target.name} toolchain", evidence)
