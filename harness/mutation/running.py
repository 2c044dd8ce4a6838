"""Tries to catch one mutant with the ordinary campaign's kernels, and explains what it finds as a campaign does."""

from __future__ import annotations

import contextlib
import itertools
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from ..campaign.focus import Focus
from ..judge import Judge, Limits
from ..targets import TargetSettings, make_targets
from ..targets.postc import PostcTarget
from ..targets.registry import C_ORACLE
from ..triage import Cause, Failure, explain, recognise
from .catalogue import Mutant
from .cleanrun import Chunk, CleanRun, Kernel, cpu_seconds, trace_of
from .edits import Edit
from .records import Conditions, FindingSummary, MutantResult
from .rows import RowMutant

# Once a mutant is caught, the search goes on until it has so many failing kernels, or has been charged so much more.
_FAILURES_WANTED, _SECONDS_PAST_CATCH = 3, 5.0
_REDUCTION_SECONDS = 30.0


@dataclass(slots=True)
class _MutantHook:
    """The worker hook, which applies the current mutant in a worker that starts meanwhile, after a crash say."""

    mutant: Mutant | None = None

    def __call__(self) -> None:
        if self.mutant is not None:
            self.mutant.apply()


class MutantJudge(Judge):
    """A judge that keeps its workers and generated kernels from one mutant to the next."""

    def __init__(self, limits: Limits | None = None, worker_hook: None = None) -> None:
        self._hook = _MutantHook()
        self._clean_runs: dict[tuple[str, int, str], CleanRun] = {}
        super().__init__(limits, self._hook)

    def clean_run(self, name: str, seed: int, focus: str = "") -> CleanRun:
        if (key := (name, seed, focus)) not in self._clean_runs:
            self._clean_runs[key] = CleanRun(seed, target_named(name), Focus(focus) if focus else None)
        return self._clean_runs[key]

    @contextlib.contextmanager
    def applied(self, mutant: Mutant) -> Iterator[None]:
        """Applies a mutant within the block: in its target's worker, and in the CPU's, which all triage uses."""
        workers = {target_named(name).worker for name in (mutant.target, C_ORACLE)}
        try:
            for worker in workers:
                self.call(mutant.apply, worker=worker)
            self._hook.mutant = mutant
            yield
            self._hook.mutant = None
            for worker in workers:
                self.call(mutant.revert, worker=worker)
        except BaseException:
            self._hook.mutant = None
            self.close()
            raise


def target_named(name: str) -> PostcTarget:
    (target,) = make_targets([name], TargetSettings())
    assert isinstance(target, PostcTarget)
    return target


def run_mutant(judge: MutantJudge, mutant: Mutant, conditions: Conditions) -> MutantResult:
    """Returns whether the mutant is caught and, unless the conditions say not to reduce, the findings."""
    record, failures = _search(judge, mutant, conditions)
    if not failures or not conditions.reduce:
        return record
    with judge.applied(mutant):
        return replace(record, examined=len(failures), findings=_findings(judge, failures))


def _search(judge: MutantJudge, mutant: Mutant, conditions: Conditions) -> tuple[MutantResult, list[Failure]]:
    """Looks for kernels that catch a mutant, charging it for whole chunks as if it had made and judged each kernel."""
    record = MutantResult(mutant.name, mutant.description, mutant.target, mutant.stage)
    failures: list[Failure] = []
    charged, limit = 0.0, conditions.seconds
    targets = (mutant.target, *(mutant.other_targets if isinstance(mutant, Edit) else ()))
    runs = [judge.clean_run(name, conditions.seed, conditions.focus) for name in targets]
    with contextlib.ExitStack() as mutated:
        for number, run in enumerate(itertools.cycle(runs)):
            if is_new := number not in run.chunks:
                mutated.close()
                run.add(judge, number)
            if is_new or not number:
                mutated.enter_context(judge.applied(mutant))
            chunk = run.chunks[number]
            # A campaign always finishes its first chunk, so that a busy machine cannot leave it with nothing judged.
            if number and charged + chunk.seconds > limit:
                break
            exposed = _exposed(judge, mutant, chunk)
            started = cpu_seconds()
            found = _failing(judge, exposed, _FAILURES_WANTED - len(failures))
            charged += max(chunk.seconds, chunk.generating + cpu_seconds() - started)
            if not failures:
                record = replace(
                    record,
                    caught=bool(found) and (charged <= conditions.seconds or not number),
                    seconds=charged,
                    kernels=record.kernels + chunk.size,
                    exposed=record.exposed + len(exposed),
                    spoilt=record.spoilt + chunk.spoilt,
                )
                limit = min(limit, charged + _SECONDS_PAST_CATCH) if found else limit
            failures += found
            if len(failures) >= _FAILURES_WANTED or (failures and not conditions.reduce):
                break
    return record, failures[:_FAILURES_WANTED] if record.caught else []


def _exposed(judge: Judge, mutant: Mutant, chunk: Chunk) -> list[Kernel]:
    """The kernels whose code the mutant may change. The smallest come first, as when a campaign reduces."""

    def is_exposed(kernel: Kernel) -> bool:
        if isinstance(mutant, RowMutant):
            return mutant.key in kernel.trace.rows
        return not kernel.trace.digest or trace_of(judge, kernel.item, kernel.target).digest != kernel.trace.digest

    return sorted(filter(is_exposed, chunk.kernels), key=lambda kernel: len(str(kernel.item.task.source)))


def _failing(judge: Judge, kernels: Sequence[Kernel], wanted: int) -> list[Failure]:
    """Returns at least the first `wanted` failures, if there are so many. Most fail, so a few are tried first."""
    failures: list[Failure] = []
    for batch in (kernels[:wanted], kernels[wanted:]):
        if batch and len(failures) < wanted:
            judgements = judge.judge_each([(kernel.item.task, [kernel.target]) for kernel in batch])
            failures += [
                Failure(kernel.item.task, kernel.target, verdict)
                for kernel, judgement in zip(batch, judgements, strict=True)
                for verdict in judgement.failures.values()
            ]
    return failures


def _findings(judge: Judge, failures: Sequence[Failure]) -> tuple[FindingSummary, ...]:
    known: list[Cause] = []
    findings: dict[str, FindingSummary] = {}
    for failure in failures:
        if known and recognise(judge, failure, known):
            continue
        started = cpu_seconds()
        explanation = explain(judge, failure, known, _REDUCTION_SECONDS)
        cause, kind = explanation.cause, explanation.verdict.outcome.value
        found = FindingSummary(
            cause.id,
            kind,
            cause.summary,
            cause.culprit,
            explanation.statements,
            cpu_seconds() - started,
            explanation.source,
        )
        findings.setdefault(cause.id, found)
        known += [] if explanation.flaky else [cause]
    return tuple(findings.values())
