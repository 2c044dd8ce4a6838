"""Decides who is at fault for a black box's reduced failure, by running it on related targets."""

from __future__ import annotations

from typing import NamedTuple

from ...judge import Judge
from ...judge.verdicts import Verdict
from ...targets.base import BaseTarget
from ...targets.outcomes import Outcome
from ...targets.witness import BuiltOn, StandIn
from ..records import UNDETERMINED, Failure
from ..running import rerun
from .constructs import JUMPS, any_of
from .diagnosis import Diagnosis, diagnose


class Culprit(NamedTuple):
    """Who is at fault, and the evidence. `subject` names the culprit at the start of a summary."""

    diagnosis: Diagnosis
    name: str
    subject: str
    evidence: str = ""


def find_culprit(judge: Judge, failure: Failure, target: BaseTarget, diagnosis: Diagnosis) -> Culprit:
    """Reruns the failure on related targets until one names a culprit. Undetermined if a stand-in cannot tell."""
    evidence = doubt = ""
    for witness in target.witnesses():
        if isinstance(witness, BuiltOn):
            if _fails_alike(rerun(judge, failure, witness.target).verdict, failure.verdict):
                name = witness.target.name
                return Culprit(diagnosis, name, f"{name}, under {target.name},", f"It fails alike on {name} alone.")
        elif failure.at_run_time and not doubt:
            verdict = rerun(judge, failure, witness.target).verdict
            if verdict.outcome is Outcome.AGREED and not verdict.unjudged:
                is_own = witness.culprit == target.name
                subject = target.name if is_own else f"the {witness.culprit}, under {target.name},"
                return Culprit(_renamed(diagnosis, witness), witness.culprit, subject, witness.if_right)
            if not verdict.outcome.failed:
                doubt = f"A fault of what lies under {target.name} was not ruled out: {verdict.headline}"
            evidence = witness.if_wrong
    return Culprit(diagnosis, UNDETERMINED if doubt else target.name, target.name, doubt or evidence)


def _fails_alike(one: Verdict, other: Verdict) -> bool:
    return one.outcome is other.outcome and one.got == other.got


def _renamed(diagnosis: Diagnosis, witness: StandIn) -> Diagnosis:
    if not witness.features:
        # An optimizer's fault with a jump shows through any operation that keeps the loop from being folded.
        if jumps := [signs for signs in diagnosis.signs if signs & JUMPS]:
            diagnosis = diagnose(frozenset(each for each in min(jumps, key=sorted) if each.startswith("flow:")), True)
        return diagnosis._replace(key=f"{witness.culprit}: {diagnosis.key}", words=f"right code for {diagnosis.words}")
    faults = any_of(witness.features)
    return diagnosis._replace(key=witness.features[0], words=witness.words, avoid=faults, signs=faults)
