"""The two jobs that a campaign gives to its processes: judging a chunk, and triaging its failures."""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Sequence, Set
from dataclasses import dataclass, field, replace

import numpy as np

from ...generators import degenerate_share
from ...generators.ordinary.programs.steering import Lesson
from ...oracles.case import Result
from ...oracles.dtypes import DType
from ..judge import Judge
from ..judge.evidence import require_evidence
from ..judge.verdicts import Judgement, Verdict
from ..targets import Target
from ..targets.base import dialect_of
from ..targets.outcomes import Outcome
from ..triage.findings import Discovery
from ..triage.records import AnyFailure, Cause
from ..triage.steps import discover, failures_in, trace
from ..workers.clock import COMPARE, EXPLAIN, GENERATE, TOOLS
from ..workers.dispatch import OUT_OF_TIME
from .plan import Chunk, Item, TargetSet
from .programs import studied
from .tally import Tally

_REDUCTION_SECONDS = 30.0


@dataclass(frozen=True, slots=True)
class PendingFailure:
    """A failure, and how many of the campaign's causes, from the first, it has been found not to repeat."""

    origin: str
    failure: AnyFailure
    ruled_out: int = 0

    @property
    def category(self) -> str:
        """The target and the kind of failure, by which reductions are rationed."""
        return f"{self.failure.target.name} {self.failure.verdict.outcome}"

    @property
    def key(self) -> tuple[str, str]:
        return self.origin, self.category


@dataclass(frozen=True, slots=True)
class Hit:
    cause_id: str
    origin: str
    target: str


@dataclass(slots=True)
class JobResult:
    """What a job sends back. `discovery` is about the first of `failures`."""

    tally: Tally = field(default_factory=Tally)
    verdicts: dict[str, dict[str, Verdict]] = field(default_factory=dict)
    hits: list[Hit] = field(default_factory=list)
    failures: list[PendingFailure] = field(default_factory=list)
    discovery: Discovery | None = None
    lessons: list[Lesson] = field(default_factory=list)


def judge_chunk(
    judge: Judge, chunk: Chunk, targets: TargetSet, known: Sequence[Cause], seconds: float | None
) -> JobResult:
    result = JobResult()
    with judge.within(seconds):
        results: list[Result] = []
        streams = [_judge_stream(judge, chunk, stream, known) for stream in chunk.prepare(judge, targets)]
        # The kernels that the streams have at one position count as one.
        for versions in zip(*streams, strict=True):
            judged = [(item, judgement) for item, judgement in versions if not _ran_out_of_time(judgement)]
            for item, judgement in judged:
                result.tally.count(judgement)
                results += judgement.results
                for call in () if judgement.failures else item.scratch:
                    call.discard()
                lessons, more = studied(judge, item.program, judgement) if item.program else ([], [])
                result.lessons += lessons
                result.failures += [PendingFailure(item.origin, x) for x in (*failures_in(item.task, judgement), *more)]
            if judged:
                result.tally.kernels -= len(judged) - 1
                verdicts = {name: verdict for _, judgement in judged for name, verdict in judgement.verdicts.items()}
                result.verdicts[judged[0][0].origin] = verdicts
        with judge.clock.timing(COMPARE):
            result.tally.degenerate, result.tally.outputs = degenerate_share(_written_elements(results))
        result.tally.seconds.update(judge.clock.take())
        result.tally.notes = judge.take_notes()
        # The smallest is the quickest to reduce, and may account for the rest.
        failures = sorted(result.failures, key=lambda pending: pending.failure.size)
        with judge.clock.timing(EXPLAIN):
            result.hits, result.failures = _recognise_all(judge, failures, known)
    return _with_explaining_time(judge, result)


def _judge_stream(
    judge: Judge, chunk: Chunk, stream: TargetSet, known: Sequence[Cause]
) -> list[tuple[Item, Judgement]]:
    with judge.clock.timing(GENERATE, children=GENERATE):
        items = chunk.items(stream, known, judge)
    judgements = judge.judge_each([(item.task, stream.targets_for(item)) for item in items], coverage=True)
    return [(item, require_evidence(item.task, judgement)) for item, judgement in zip(items, judgements, strict=True)]


def investigate(
    judge: Judge, failures: Sequence[PendingFailure], known: Sequence[Cause], reducible: Set[str], seconds: float | None
) -> JobResult:
    """Counts the repeats of known causes, and explains the first other failure whose target and kind is `reducible`.

    `seconds` is the time in which a reduction may begin. One that has begun is finished.
    """
    result = JobResult()
    with judge.clock.timing(EXPLAIN):
        with judge.within(seconds):
            result.hits, rest = _recognise_all(judge, failures, known)
            may_begin = judge.in_time
        result.failures = sorted(rest, key=lambda pending: pending.category not in reducible)
        if rest and may_begin and (first := result.failures[0]).category in reducible:
            with judge.within(seconds and investigation_seconds(first.failure.target)):
                # A reduced kernel steers later ones, so only a campaign that is timed anyway may cut it by the clock.
                is_timed = seconds is not None or first.failure.is_in_a_users_file
                limit = reduction_seconds(first.failure.target) if is_timed else math.inf
                discovery = discover(judge, first.failure, known, limit, first.origin)
                result.discovery = discovery if judge.in_time else None
    return _with_explaining_time(judge, result)


def reduction_seconds(target: Target) -> float:
    """Returns a reduction's time limit. It is longer for a black box, whose cause shows only in the reduced kernel."""
    return _REDUCTION_SECONDS * (4 * max(target.compile_scale, 1) if dialect_of(target) else 1)


def investigation_seconds(target: Target) -> float:
    """Returns an investigation's time limit: enough to reduce twice, and to place the blame each time."""
    return 4 * reduction_seconds(target)


def _recognise_all(
    judge: Judge, failures: Sequence[PendingFailure], known: Sequence[Cause]
) -> tuple[list[Hit], list[PendingFailure]]:
    hits, rest = [], []
    for pending in failures:
        if not judge.in_time or pending.ruled_out == len(known):
            rest.append(pending)
            continue
        causes, unexplained = trace(judge, pending.failure, known)
        hits += [Hit(cause.id, pending.origin, pending.failure.target.name) for cause in causes]
        if unexplained:
            rest.append(replace(pending, ruled_out=len(known)) if judge.in_time else pending)
    return hits, rest


def _with_explaining_time(judge: Judge, result: JobResult) -> JobResult:
    seconds = judge.clock.take()
    result.tally.seconds[EXPLAIN] += sum(seconds.values())
    result.tally.tools_in_explaining += seconds.get(TOOLS, 0.0)
    judge.take_notes()
    return result


def _ran_out_of_time(judgement: Judgement) -> bool:
    verdicts = judgement.verdicts.values()
    return not judgement.failures and any(r.outcome is Outcome.UNJUDGED and r.detail == OUT_OF_TIME for r in verdicts)


def _written_elements(results: Sequence[Result]) -> list[np.ndarray]:
    """One array for each dtype, since a NumPy call for each result would cost more than running the kernels."""
    data: defaultdict[DType, list[bytes]] = defaultdict(list)
    written: defaultdict[DType, list[bytes]] = defaultdict(list)
    for result in results:
        data[result.dtype].append(result.data)
        written[result.dtype].append(result.written or b"\x01" * (len(result.data) // result.dtype.size))
    return [
        np.frombuffer(b"".join(data[dtype]), dtype.numpy_name)[np.frombuffer(b"".join(written[dtype]), bool)]
        for dtype in data
    ]
