"""Names the culprit of a reduced failure, and the key that tells this fault from the culprit's others.

A key rests on the lowest-level evidence there is, because one broad fault shows through many shapes of source.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from enum import StrEnum

from ...oracles.cpython import Oracle
from ..judge import Judge
from ..targets.outcomes import Outcome
from ..targets.postc import PostcTarget
from ..workers.process import WorkerDied
from .basics import BY_NAME, broken_basics, failed_basics, reach_any_code, shows_liberties
from .instances import Misstep
from .isolation import EVERYTHING, missteps
from .messages import error_line, message_key
from .opinions import is_the_linkers_fault, other_opinions
from .passes import LIBRARY, LIBRARY_BUILD
from .records import UNDETERMINED, Cause, Failure
from .shapes import rarest_feature, untyped_features
from .stages import BACKEND, EMITTER, FEWEST_STEPS, FRONT_END, Question, Rung, climb
from .variants import math_named
from .workarounds import switched_off

TOOLCHAINS = {"c": "C compiler", "qbe": "qbe", "vulkan": "Vulkan driver"}
_LANGUAGES = {"c": "C", "qbe": "IL", "vulkan": "SPIR-V"}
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
    """`scope` is the culprit's part in the id, and `misstep` the IR operation that goes wrong, in words."""

    stage: str
    culprit: str
    scope: str
    evidence: tuple[str, ...]
    basis: Basis = Basis.SHAPE
    key: str = ""
    complaint: str = ""
    misstep: str = ""
    broken: tuple[str, ...] = ()


def find_rung(judge: Judge, failure: Failure, emitted: bool = True) -> Rung:
    """`failure` has at most one input."""
    return find_rungs(judge, [failure], emitted)[0]


def find_rungs(judge: Judge, failures: Sequence[Failure], emitted: bool, thorough: bool = False) -> list[Rung]:
    """The same for several failures of one kernel on one target."""
    first = failures[0]
    target, case = first.target, first.task.case
    if not isinstance(target, PostcTarget):
        return [Rung("", "its stages cannot be looked into")] * len(failures)
    if case is None or first.ruling.outcome is Outcome.WRONGLY_REFUSED:
        return [Rung(FRONT_END)] * len(failures)
    question = Question(first.source, first.export, target.options, emitted=emitted, thorough=thorough)
    oracle = Oracle(case.program, case.entry, math_named(target.math))
    questions = [_with_input(question, failure, oracle) for failure in failures]
    seconds = 20 * sum(each.steps for each in questions) / FEWEST_STEPS
    try:
        return judge.call(climb, questions, worker=target.worker, seconds=seconds)
    except WorkerDied as death:
        return [Rung("", f"the compiler {death} while its stages were being interpreted")] * len(failures)


def _with_input(question: Question, failure: Failure, oracle: Oracle) -> Question:
    ruling, case = failure.ruling, failure.task.case
    if case is None or not case.inputs:
        return question
    verdict = oracle.run(case.inputs[0])
    if not (expected := ruling.expected or verdict.results):
        return question
    got = ruling.got if ruling.outcome is Outcome.WRONG_VALUE else ()
    steps = max(FEWEST_STEPS, _IR_STEPS_FOR_A_STEP * verdict.steps)
    return replace(question, given=case.inputs[0], expected=expected, got=got, steps=steps)


def stage_of(rung: Rung, failure: Failure) -> str:
    """What a repeat must share. A shared stage is the same on every target, and so is a pass that runs twice."""
    if rung.stage in (BACKEND, EMITTER):
        return f"{failure.target.name} {BACKEND}"
    return rung.stage.replace("pass late-", "pass ") or failure.target.name


def pass_key(rung: Rung) -> str:
    return rung.misstep.family if rung.misstep and rung.stage in _PASSES_BY_OPERATION else ""


def operation_key(wrong: Sequence[Misstep], broken: Sequence[str], is_c_compiler: bool) -> str | None:
    """A C compiler turns one operation into others, so there a misstep counts only if its basic check fails too."""
    families = [misstep.family for misstep in wrong]
    confirmed = [family for family in families if family in broken or family == EVERYTHING]
    return next(iter([*confirmed, *(broken if is_c_compiler else ()), *families, *broken]), None)


def place_blame(judge: Judge, failure: Failure, rung: Rung, known: Sequence[Cause]) -> Blame:
    """`failure` is reduced, and its target has only those workarounds off that it needs off."""
    target, case = failure.target, failure.task.case
    blame = _culprit(judge, failure, rung)
    if rung.stage == BACKEND and (off := switched_off(target)):
        names = " and ".join(each.name for each in off)
        evidence = (*blame.evidence, f"It fails with only the workaround {names} off, and not with it on.")
        return replace(blame, basis=Basis.WORKAROUND, key=off[-1].name, complaint=off[-1].fault, evidence=evidence)
    if rung.stage.startswith("pass ") or rung.stage in (LIBRARY, LIBRARY_BUILD):
        misstep = rung.misstep.description if rung.misstep else ""
        complaint = f"gets `{pass_key(rung)}` wrong" if pass_key(rung) else f"makes code that {rung.symptom}"
        return replace(blame, basis=Basis.STAGE, key=pass_key(rung), complaint=complaint, misstep=misstep)
    if not failure.at_run_time or case is None:
        ruling = failure.ruling
        return replace(blame, basis=Basis.MESSAGE, key=message_key(ruling), complaint=error_line(ruling))
    if rung.stage in (BACKEND, EMITTER) and isinstance(target, PostcTarget):
        blame = _with_operation(judge, target, rung, blame, known)
    if blame.basis is not Basis.SHAPE:
        return blame
    # Another compiler has faults by the dozen and nothing but the source to tell them apart by.
    return replace(blame, key=rarest_feature(case) if rung.stage else " ".join(sorted(untyped_features(case))))


def _with_operation(judge: Judge, target: PostcTarget, rung: Rung, blame: Blame, known: Sequence[Cause]) -> Blame:
    wrong = missteps(judge, target, rung.rows)
    is_c_compiler = blame.culprit == TOOLCHAINS["c"]
    broken = next((cause.broken for cause in known if cause.stage == blame.stage and cause.broken), ())
    tool = target.with_options(backend="c") if is_c_compiler else target
    if not broken and (is_c_compiler or not wrong):
        broken = broken_basics(judge, tool)
    # A narrow fault that the basic checks show would have shown in one of the kernel's operations too.
    if broken and not wrong and not shows_liberties(broken) and not reach_any_code(failed_basics(judge, tool)):
        broken = ()
    key = operation_key(wrong, broken, is_c_compiler)
    if key is None:
        return replace(blame, evidence=(*blame.evidence, "Each of the kernel's operations is right on its own."))
    misstep = next((each.description for each in sorted(wrong, key=lambda each: each.family != key)), "")
    evidence = list(blame.evidence)
    if misstep:
        evidence.append(f"In a function of its own, compiled and run, {misstep}.")
    if broken:
        evidence.append(f"Of the basic checks it fails these, and the first names the finding: {', '.join(broken)}.")
    complaint = BY_NAME[key].summary if key in BY_NAME else f"gets {key if key == EVERYTHING else f'`{key}`'} wrong"
    if key in broken and len(broken) > 1:
        complaint += f", and fails {len(broken) - 1} more of the basic checks"
    changes = {"key": key, "complaint": complaint, "misstep": misstep, "broken": broken, "evidence": tuple(evidence)}
    return replace(blame, basis=Basis.OPERATION, **changes)


def _culprit(judge: Judge, failure: Failure, rung: Rung) -> Blame:
    stage, target = stage_of(rung, failure), failure.target
    if not rung.stage or not isinstance(target, PostcTarget):
        culprit = UNDETERMINED if isinstance(target, PostcTarget) else target.name
        return Blame(stage, culprit, stage, (f"No stage is named: {rung.symptom}.",))
    if rung.stage == FRONT_END:
        evidence = f"The front end's IR {rung.symptom}." if rung.symptom else "Only the front end accepts or refuses."
        return Blame(stage, FRONT_END, stage, (evidence,))
    if rung.stage == LIBRARY:
        return Blame(stage, LIBRARY, stage, ("The routine that the operation calls is wrong under the oracle too.",))
    if rung.stage == LIBRARY_BUILD:
        evidence = "The operation calls a routine of the runtime library whose source is right and whose IR is wrong."
        return Blame(stage, "front end or a shared pass", stage, (evidence,))
    if rung.stage not in (BACKEND, EMITTER):
        return Blame(
            stage, rung.stage, stage, (f"The IR is right before the {rung.stage}. Its output {rung.symptom}.",)
        )
    backend = target.options.backend
    is_emitter, why = _is_emitter(judge, failure, target, rung)
    evidence = (*["Interpreted, the IR after the last pass gives the right answer."] * bool(rung.staged), why)
    if is_emitter is None:
        return Blame(stage, UNDETERMINED, stage, evidence)
    if is_emitter:
        return Blame(stage, f"{backend} emitter", f"{backend} emitter", evidence)
    if backend == "qbe" and is_the_linkers_fault(judge, failure, target):
        evidence += ("With the system's own cc to assemble and link it, qbe's output is right.",)
        return Blame(stage, TOOLCHAINS["c"], "c toolchain", evidence)
    return Blame(stage, TOOLCHAINS[backend], f"{target.name} toolchain", evidence)


def _is_emitter(judge: Judge, failure: Failure, target: PostcTarget, rung: Rung) -> tuple[bool | None, str]:
    """Whether the emitter and not the toolchain is at fault, or None if the evidence does not decide; and why."""
    backend, ruling = target.options.backend, failure.ruling
    code = f"emitted {_LANGUAGES[backend]}"
    if rung.stage == EMITTER:
        return True, f"The {code} {rung.symptom}."
    if rung.emitted_is_right and failure.at_run_time:
        return False, f"Interpreted, the {code} gives the right answer too."
    if ruling.outcome is Outcome.COMPILER_CRASH and ruling.culprit:
        return False, "A tool must not crash, whatever it is given."
    if backend == "vulkan":
        if ruling.outcome is Outcome.INVALID_OUTPUT:
            return True, f"The validator rejects the {code}."
        return None, f"The {code} could not be interpreted."
    right, wrong = other_opinions(judge, failure, target)
    if right:
        return False, f"The same {code} gives the right answer through {right[0]}."
    if wrong and backend == "c":
        return True, f"The {code} fails too through {' and through '.join(wrong)}."
    return None, f"There is no independent toolchain here to try the {code} on, so it may be the emitter or the tool."
