"""Whether the inputs on which a user's function was judged are enough to say that it agrees."""

from __future__ import annotations

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, field, replace

from ..targets import Target
from ..targets.base import dialect_of
from ..targets.outcomes import Outcome
from .ordinary.verdicts import FunctionTask
from .tasks import Task
from .verdicts import Judgement, Verdict


@dataclass(frozen=True, slots=True)
class Evidence:
    """How well a function's inputs cover it. `distinct` counts, by call, the non-empty inputs in no earlier call.

    Agreement on `needed` of them counts, unless there is a `doubt`, which says what they leave unchecked.
    """

    distinct: Mapping[int, int]
    needed: int
    doubt: str = ""


@dataclass(frozen=True, slots=True)
class SearchedTask(Task):
    """A task for a user's function. `rejected` counts, by reason, the inputs left out as they cannot be judged.

    `evidence` is by the name of each target with a dialect that the search was for, and by None for all other targets.
    An `obstacle`, such as a data race, leaves the function unjudged however many inputs agree. `quoted` has its lines.
    """

    rejected: Mapping[str, int] = field(default_factory=dict, compare=False)
    evidence: Mapping[str | None, Evidence] = field(default_factory=dict, compare=False)
    obstacle: str = ""
    quoted: tuple[str, ...] = ()


def require_evidence(task: Task | FunctionTask, judgement: Judgement) -> Judgement:
    """The judgement, with `unjudged` in place of each `agreed` that rests on too little, and rejected inputs counted.

    It changes only that of a task from `tasks_for`. That must have been made for each target with a dialect.
    """
    if not isinstance(task, SearchedTask):
        return judgement
    verdicts = {
        name: _with_evidence(task, judgement.targets[name], verdict) for name, verdict in judgement.verdicts.items()
    }
    return replace(judgement, verdicts=verdicts)


def _with_evidence(task: SearchedTask, target: Target, verdict: Verdict) -> Verdict:
    if task.obstacle and verdict.outcome in (Outcome.AGREED, Outcome.UNJUDGED):
        verdict = replace(verdict, outcome=Outcome.UNJUDGED, detail=task.obstacle, quoted=task.quoted)
    if verdict.judged or verdict.unjudged:
        verdict = replace(verdict, unjudged=Counter(verdict.unjudged) + Counter(task.rejected))
    if verdict.outcome is not Outcome.AGREED:
        return verdict
    evidence = task.evidence[target.name if dialect_of(target) else None]
    count = sum(inputs for index, inputs in evidence.distinct.items() if index not in verdict.unanswered)
    if count >= evidence.needed and not evidence.doubt:
        return verdict
    if not count:
        shortage = "only empty arrays could be judged"
    else:
        shortage = f"too few different inputs could be judged ({count} of the {evidence.needed} needed)"
    commonest = [reason for reason, _ in Counter(verdict.unjudged).most_common(1)]
    return replace(verdict, outcome=Outcome.UNJUDGED, detail=evidence.doubt or ": ".join([shortage, *commonest]))
