"""How a known fault stands when it lists conformance checks."""

from __future__ import annotations

from dataclasses import replace

from ..errors import BadInput, Unavailable
from ..judge import Judge
from ..targets.outcomes import Outcome
from ..triage.known import KnownFault, Standing, State
from ..triage.known.standings import as_found, standing_of
from .suite import all_checks, batches, judge_checks


def standing_with_checks(judge: Judge, fault: KnownFault) -> tuple[Standing, KnownFault]:
    """Reruns a fault's reproducer and checks. Returns its state, and the fault without the checks that now agree."""
    own = standing_of(judge, fault)
    if not fault.checks:
        return own, fault
    checks = [check for check in all_checks() if fault.covers(check.name)]
    try:
        targets = as_found(judge, fault)
    except (BadInput, Unavailable) as error:
        return Standing(fault, State.UNCHECKED, str(error)), fault
    if not checks or not targets:
        problem = "it names no target in full" if checks else "no check has such a name"
        return Standing(fault, State.UNCHECKED, problem), fault
    results = [result for batch in batches(checks) for result in judge_checks(judge, batch, targets)]
    left = list(dict.fromkeys(result.check for result in results if result.outcome is not Outcome.AGREED))
    symptoms = {check: each for check, each in fault.symptoms.items() if check in left}
    shortened = replace(fault, checks=tuple(left), symptoms=symptoms) if len(left) < len(checks) else fault
    if failing := {result.check for result in results if result.outcome.failed}:
        return Standing(fault, State.PRESENT, f"{len(failing)} of its {len(checks)} checks fail"), shortened
    if left:
        return Standing(fault, State.UNCHECKED, f"{left[0]} was not judged"), shortened
    return own if fault.kernel else Standing(fault, State.FIXED, "all its checks agree"), shortened
