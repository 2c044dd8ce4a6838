"""A campaign's chunks of NumPy programs: what steers them, and what a target's verdicts teach."""

from __future__ import annotations

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from ...generators.ordinary.programs.programs import Program
from ...generators.ordinary.programs.steering import Avoid, Fault, Lesson, accepted_in
from ...oracles.ordinary.emulating import Symptom
from ...oracles.ordinary.standalone import KERNEL
from ...oracles.ordinary.subjects import Source, Subject
from ...reports.findings import Language
from ..engines import Engine
from ..errors import BadInput
from ..judge import Judge
from ..judge.ordinary.verdicts import FunctionTask
from ..judge.verdicts import Judgement
from ..targets import Target
from ..targets.base import BaseTarget, takes_functions
from ..targets.outcomes import Outcome, Trouble
from ..triage.ordinary.patterns import compiler_of, pattern_of
from ..triage.records import AnyFailure, Cause
from ..triage.steps import failures_in
from .plan import Item, Round, TargetSet, index_rounds

# A program takes seconds to compile, and what it teaches should soon steer others.
_LARGEST_CHUNK = 2
# Each failing input is traced, and one that crashes costs a new process.
_MOST_FAILURES = 2


@dataclass(frozen=True, slots=True)
class Programs:
    """`lessons` are those of the earlier rounds. Each target gets programs of its own."""

    engine: Engine
    seed: int
    start: int
    count: int
    lessons: Sequence[Lesson] = ()

    def prepare(self, judge: Judge, targets: TargetSet) -> list[TargetSet]:
        for target in compilers_among(targets.asked):
            judge.runner.renew(target, target.functions_a_process)
        judge.runner.start(Source(""), targets.asked)
        return [TargetSet((target,), ()) for target in targets.asked]

    def items(self, stream: TargetSet, known: Sequence[Cause], judge: Judge) -> list[Item]:
        (target,) = compilers_among(stream.asked)
        avoid = avoided_on(target, known).after(_of(target.name, self.lessons))
        return [
            Item(f"seed {self.seed}, program {index}", _task(program), program=program)
            for index, program in enumerate(self.engine.programs(self.seed, self.start, self.count, avoid), self.start)
        ]


def studied(judge: Judge, program: Program, judgement: Judgement) -> tuple[list[Lesson], list[AnyFailure]]:
    """Returns what the verdict on a program teaches. If that is a refusal, also how the part that compiles fails."""
    lessons, failures = [], []
    for name, verdict in judgement.verdicts.items():
        if verdict.judged and verdict.outcome is not Outcome.COMPILER_CRASH:
            calls = (each.calls for each in program.statements if verdict.outcome is Outcome.AGREED)
            lessons.append(Lesson(name, frozenset().union(*program.features), agreed=frozenset().union(*calls)))
        elif verdict.outcome is Outcome.UNSUPPORTED and judge.in_time:
            count = _first_refused(judge, target := judgement.targets[name], program)
            lessons.append(Lesson(name, frozenset().union(*program.features[:count]), program.features[count]))
            if count > 1:
                task = _task(program.first(count - 1))
                failures += failures_in(task, *judge.judge_each([(task, [target])]))
    return lessons, failures


def program_rounds(
    engine: Engine, seed: int, programs: int | None, targets: TargetSet, shard: int = 0, shards: int = 1
) -> Iterator[Round]:
    """Returns a campaign's rounds."""
    largest = min(_LARGEST_CHUNK, *(target.functions_a_process for target in compilers_among(targets.asked)))
    rounds = index_rounds(programs, shard, shards, largest)
    return ([Programs(engine, seed, indices.start, len(indices)) for indices in ranges] for ranges in rounds)


def avoided_on(target: BaseTarget, known: Sequence[Cause]) -> Avoid:
    """Returns what a target is known to refuse, what its makers document, and the known faults of its compiler."""
    own = (each for each in known if each.language is Language.NUMPY)
    patterns = (pattern_of(each) for each in own if compiler_of(each.black_box) == compiler_of(target.name))
    faults = [
        Fault(pattern.operations, pattern.rebinds, pattern.symptom in (Symptom.TYPE, Symptom.ROUNDING))
        for pattern in filter(None, patterns)
        if target.reordering.issuperset(pattern.options)
        # No program could be written without plain indexing.
        and (pattern.rebinds or not all(each.is_everywhere for each in pattern.operations))
    ]
    return Avoid(
        frozenset(frozenset(each.split()) for each in target.refuses),
        faults=tuple(dict.fromkeys(faults)),
        models=tuple(each.model for each in target.departures if each.model),
        only_exact="fastmath" in target.reordering,
        one_shape=target.compiles_each_shape,
        # Loops that are run in parallel are fused, as if no two arguments overlapped.
        no_aliasing="parallel" in target.reordering,
    )


def refusals_json(lessons: Sequence[Lesson], names: Sequence[str]) -> dict[str, Any]:
    """Returns, by target, the features that are suspected of each refusal, and how many refusals had just those."""
    table: dict[str, dict[str, int]] = {name: {} for name in names}
    for name, counts in table.items():
        accepted = accepted_in(own := _of(name, lessons))
        for features in (" ".join(sorted(each.refused - accepted or each.refused)) for each in own if each.refused):
            counts[features] = counts.get(features, 0) + 1
    return table


def compilers_among(targets: Collection[Target]) -> list[BaseTarget]:
    """Returns the targets. Raises BadInput for one that takes no ordinary Python."""
    if others := [target.name for target in targets if not takes_functions(target)]:
        raise BadInput(f"--language numpy is for compilers of ordinary Python, such as numba, and not {others[0]}")
    return [target for target in targets if isinstance(target, BaseTarget)]


def _of(name: str, lessons: Sequence[Lesson]) -> list[Lesson]:
    return [lesson for lesson in lessons if lesson.target == name]


def _task(program: Program) -> FunctionTask:
    # If the first input is refused, so would the others be.
    subject = Subject(Source.of_text(program.source), KERNEL)
    return FunctionTask(subject, program.calls, given=1, private=False, most_failures=_MOST_FAILURES)


def _first_refused(judge: Judge, target: Target, program: Program) -> int:
    """Returns the number, from 1, of the first statement that is refused. It is 0 if the parameters are.

    The search is from the end, since a refusal takes far less time than a compile.
    """

    def compiles(count: int) -> bool:
        got = judge.runner.compiled(target, _task(program.first(count)).subject, program.calls[0], target.run_seconds)
        return not (isinstance(got, Trouble) and got.outcome is Outcome.UNSUPPORTED)

    return next((count + 1 for count in reversed(range(len(program.statements))) if compiles(count)), 0)
