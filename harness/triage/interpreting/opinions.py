"""Tells an emitter's fault from its toolchain's: by interpreting the emitted code, or giving it to other tools."""

from __future__ import annotations

from dataclasses import replace
from functools import partial
from typing import NamedTuple

from ....compiler.options import Options
from ...judge import Judge
from ...targets.hosting.host import SANITIZER
from ...targets.outcomes import Outcome
from ...targets.postc import PostcTarget
from ..records import Failure
from ..running import rerun
from .stages import EMITTER, WrongStage


class Opinion(NamedTuple):
    """Whether the emitter and not the toolchain is at fault, or None if the evidence does not decide; and why."""

    is_emitter: bool | None
    why: str
    part: str = EMITTER  # of the emitter, if its adapter can tell them apart


def emitter_or_toolchain(judge: Judge, failure: Failure, target: PostcTarget, located: WrongStage) -> Opinion:
    """Decides who is at fault for a failure whose IR is right after the last pass."""
    adapter, verdict = target.adapter, failure.verdict
    code = f"emitted {adapter.language}"
    if located.stage == EMITTER:
        return Opinion(True, f"The {code} {located.symptom}.", located.part)
    if adapter.toolchain is None:
        part = adapter.part_at_fault(target.options, partial(_outcome_with, judge, failure, target))
        return Opinion(True, part.why, part.name)
    if located.emitted_is_right and failure.at_run_time:
        return Opinion(False, f"Interpreted, the {code} gives the right answer too.")
    if verdict.outcome is Outcome.COMPILER_CRASH and verdict.culprit:
        return Opinion(False, "A tool must not crash, whatever it is given.")
    if adapter.has_validator:
        if verdict.outcome is Outcome.INVALID_OUTPUT:
            return Opinion(True, f"The validator rejects the {code}.")
        return Opinion(None, f"The {code} could not be interpreted.")
    right, wrong = _try_other_tools(judge, failure, target)
    if right:
        return Opinion(False, f"The same {code} gives the right answer through {right}.")
    if wrong and adapter.has_independent_toolchains:
        return Opinion(True, f"The {code} fails too through {' and through '.join(wrong)}.")
    why = f"There is no independent toolchain here to try the {code} on, so it may be the emitter or the tool."
    return Opinion(None, why)


def _outcome_with(judge: Judge, failure: Failure, target: PostcTarget, options: Options) -> Outcome:
    return rerun(judge, failure, replace(target, options=options)).verdict.outcome


def _try_other_tools(judge: Judge, failure: Failure, target: PostcTarget) -> tuple[str, list[str]]:
    """Returns the first other build that gets the same code right; or else "", and those that get it wrong too.

    A sanitizer's report counts against the emitted code, even if some compiler gets that code right.
    """
    if report := _sanitizer_report(failure):
        return "", report
    wrong: list[str] = []
    for other in target.adapter.rebuilds(target.options):
        # A lax build can only add to the evidence against the code.
        if other.lax and (wrong or not other.is_another_tool):
            continue
        outcome = _outcome_with(judge, failure, target, other.options)
        if outcome is Outcome.AGREED and not other.lax:
            options = target.adapter.sanitized(target.options) if failure.at_run_time else None
            if options and not (sanitized := replace(target, options=options)).missing():
                report = _sanitizer_report(rerun(judge, failure, sanitized))
            return "" if report else other.name, report
        if outcome.failed and other.is_another_tool:
            wrong.append(other.name)
    return "", wrong


def _sanitizer_report(failure: Failure) -> list[str]:
    return [f"a build in which {failure.verdict.headline}"] if failure.verdict.culprit == SANITIZER else []
