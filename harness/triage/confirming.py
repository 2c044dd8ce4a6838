"""Runs a failure again, to see that it is not flaky and to choose the kernel and input to reduce."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from ...generators.choices import RandomChoices
from ...generators.features.steering import choose_bans
from ...oracles.errors import CaseError
from ...oracles.reach import prune
from ..judge import Judge
from ..judge.tasks import Task
from ..targets.base import dialect_of
from .probing.accounting import account
from .probing.matching import trace_elements
from .probing.routing import repaired_case
from .promised import on_a_promised_input
from .records import Cause, Failure, steering_round
from .running import run_alone

RERUNS = 4


def confirm(judge: Judge, failure: Failure, known: Sequence[Cause]) -> Failure | None:
    """Reruns the failure on one input, if possible clear of the known causes. None if it does not happen again."""
    excused = None
    for task in _attempts(judge, failure, known):
        try:
            again = run_alone(judge, task, failure.target)
        except CaseError:
            continue
        if again.verdict.outcome.failed:
            again = on_a_promised_input(again)
            if not dialect_of(failure.target) or account(judge, again, known).rest:
                return again
            excused = excused or again
    return excused


def _attempts(judge: Judge, failure: Failure, known: Sequence[Cause]) -> Iterator[Task]:
    """Yields the tasks to try. The last has all the inputs, as a stray access need not do harm every time."""
    one = on_a_promised_input(failure)
    if not (dialect := dialect_of(failure.target)):
        yield from (*[one.task] * (RERUNS - 1), failure.task)
        return
    # What the known causes leave over may be in another kernel: a probe, this one routed round them, or another
    # function of a file that does not compile.
    rest = trace_elements(judge, one, known).rest
    if (case := (rest.failure if rest else one).task.case) is not None:
        alone = [rest.given] if rest and rest.given and rest.position is not None else []
        case = replace(case, program=prune(case.program, case.entry), inputs=(*alone, *case.inputs))
        if avoid := steering_round(known, failure.target):
            constraints = dialect.steering | avoid
            cleared = repaired_case(case, constraints.faults, choose_bans(RandomChoices(0), constraints))
            if cleared and cleared.program != case.program:
                yield Task(cleared)
        yield Task(case)
    # A fault may need the user's own spelling.
    yield from (one.task, failure.task)
