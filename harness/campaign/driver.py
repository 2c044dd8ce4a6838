"""Runs a campaign on an executor.

Chunks are judged in any order, but their failures are triaged one chunk at a time, in the order of the chunks, so
that results do not depend on the workers. A campaign with a time limit depends on them anyway: once it has findings, it
triages several chunks at once.
"""

from __future__ import annotations

import errno
import os
import threading
import traceback
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, wait
from dataclasses import dataclass, replace
from typing import Any, Protocol

from ...reports.findings import Finding, Language
from ..errors import BadInput, Unavailable
from ..judge.ordinary.verdicts import FirstVerdict
from ..judge.verdicts import Verdict
from ..triage import Cause
from ..workers.process import WorkerDied
from .budget import Budget, Timer
from .ledger import Ledger, Prior
from .plan import Round, TargetSet
from .schedule import Schedule, Slot
from .tally import Tally
from .work import JobResult, investigate, investigation_seconds, judge_chunk, reduction_seconds

FINISHED, TIME_UP, ENOUGH, INTERRUPTED, BROKEN = "finished", "time", "stop-after", "interrupted", "error"

_ERRORS_ALLOWED = 3
_ATTEMPTS = 3
_TICK_SECONDS = 0.1
_CHUNK_GRACE_SECONDS = 1.5
_NO_SPACE = (os.strerror(errno.ENOSPC), os.strerror(errno.EDQUOT))


class Executor(Protocol):
    @property
    def jobs(self) -> int: ...

    def submit(self, function: Callable[..., Any], /, *args: Any) -> Future[Any]:
        """Calls `function(judge, *args)`, as a JudgePool does."""
        ...


class Listener(Protocol):
    def found(self, finding: Finding) -> None: ...

    def tick(self, campaign: Campaign) -> None: ...


class Checkpointer(Protocol):
    def checkpoint(self, campaign: Campaign, at_once: bool) -> None:
        """Stores the campaign's findings, and all that is needed to resume it."""
        ...

    def close(self, campaign: Campaign) -> None: ...


@dataclass(frozen=True, slots=True)
class _Job:
    """A call submitted for a slot. `known` is the number of causes that were passed to it."""

    slot: Slot
    call: tuple[Any, ...]
    known: int
    attempt: int = 1


class Campaign:
    """A campaign's state and main loop. `ending` says why it stopped.

    `on_judged` gets each chunk's verdicts. `on_first_verdict` gets, in any thread, those on a user's given inputs.
    """

    def __init__(
        self, rounds: Iterable[Round], target_set: TargetSet, budget: Budget, prior: Prior | None = None
    ) -> None:
        self.target_set = target_set
        self.budget = budget
        self.tally = Tally()
        self.ledger = Ledger(prior or Prior())
        self.schedule = Schedule(rounds, len(self.ledger.causes))
        self.on_judged: Callable[[dict[str, dict[str, Verdict]]], None] = lambda verdicts: None
        self.on_first_verdict: Callable[[FirstVerdict], None] = lambda verdict: None
        self.errors: list[str] = []
        self.ending = ""
        self.seconds = 0.0
        self.interrupt = threading.Event()
        self._jobs: dict[Future[JobResult], _Job] = {}
        self._timer = Timer(budget.seconds)
        self._announced = 0

    @property
    def reductions(self) -> int:
        return sum(job.call[0] is investigate for job in self._jobs.values())

    @property
    def is_idle(self) -> bool:
        return not self._jobs

    def avoid(self, listed: Sequence[Cause]) -> None:
        """Makes known faults the first of the causes that are known from the start. Call it before `run`."""
        self.ledger.put_first(listed)
        self.schedule.given = len(self.ledger.causes)

    def run(self, executor: Executor, listener: Listener, journal: Checkpointer) -> None:
        """Runs to the end. Unless the campaign `is_idle` then, the caller shuts the executor down without waiting."""
        self._timer = Timer(self.budget.seconds, min(self.seconds, self.budget.seconds or self.seconds))
        try:
            while not self.ending:
                self._step(executor, listener, journal)
        except (BadInput, Unavailable):
            self._finish(listener, journal)
            raise
        self._finish(listener, journal)

    def _step(self, executor: Executor, listener: Listener, journal: Checkpointer) -> None:
        self._close_chunks()
        self.schedule.open_rounds()
        self.seconds, self.ending = self._timer.spent, self._reason_to_end()
        if self.ending:
            return
        while len(self._jobs) < executor.jobs and (job := self._next_investigation() or self._next_chunk()):
            self._submit(executor, job)
        # A finding is stored before it is shown.
        journal.checkpoint(self, at_once=bool(self.ledger.unsaved))
        self._announce(listener)
        listener.tick(self)
        if not self._jobs:
            self.interrupt.wait(_TICK_SECONDS)
        for future in wait(self._jobs, _TICK_SECONDS, FIRST_COMPLETED).done:
            self._collect(executor, future)

    def _reason_to_end(self) -> str:
        if self.schedule.is_over:
            return FINISHED if not self._has_enough_findings else ENOUGH
        if self.interrupt.is_set():
            return INTERRUPTED
        if len(self.errors) >= _ERRORS_ALLOWED:
            return BROKEN
        if self._has_enough_findings:
            return ENOUGH
        if not self._timer.overdue():
            return ""
        has_work = self._jobs or any(slot.saved_failures or self._needs_triage(slot) for slot in self.schedule.open)
        return TIME_UP if not has_work or self._timer.overdue(self._overtime()) else ""

    def _overtime(self) -> float:
        """How long past the time limit a job can end, if its worker is alive."""
        targets = {pending.failure.target for slot in self.schedule.open for pending in slot.failures}
        longest = (reduction_seconds(target) + investigation_seconds(target) for target in targets)
        return self.budget.grace + max(longest, default=0) + 1

    def _grace(self, slot: Slot) -> float:
        """How long past the time limit a reduction may begin. A failure that no finding reports yet is given longer."""
        unreported = self.ledger.unreported(slot.failures)
        longer = (reduction_seconds(each.failure.target) for each in slot.failures if each.category in unreported)
        return self.budget.grace + max(longer, default=0)

    @property
    def _needs_time_to_reduce(self) -> bool:
        """Whether the time that is left is needed to reduce the waiting failures."""
        left = self._timer.left(0)
        waiting = (each.failure for slot in self.schedule.open if self._reducible(slot) for each in slot.failures)
        return left is not None and any(left < reduction_seconds(each.target) for each in waiting)

    @property
    def _has_enough_findings(self) -> bool:
        return self.budget.findings is not None and len(self.ledger) >= self.budget.findings

    def _close_chunks(self) -> None:
        """Closes the judged chunks in order, stopping at the first with failures that need investigating."""
        while self.schedule.open and not self._has_enough_findings:
            slot = self.schedule.open[0]
            if slot.is_busy or slot.needs_judging or self._needs_triage(slot):
                return
            self._record_discovery(slot)
            self.ledger.keep_unreduced(slot.failures)
            self.schedule.close_first(len(self.ledger.causes))

    def _reducible(self, slot: Slot) -> frozenset[str]:
        if self._timer.overdue(self.budget.grace):
            return self.ledger.unreported(slot.failures)
        return self.ledger.reducible(slot.failures, self.schedule.kernels_closed + (slot.kernels or 0))

    def _needs_triage(self, slot: Slot) -> bool:
        """Whether there is still time, and a failure in the slot to reduce or to check against a newer cause."""
        if not slot.failures or self._timer.overdue(self._grace(slot)):
            return False
        return any(item.ruled_out < len(self.ledger.causes) for item in slot.failures) or bool(self._reducible(slot))

    def _next_investigation(self) -> _Job | None:
        width = 1 if self.budget.seconds is None else 1 + len(self.ledger)
        for place, slot in enumerate(self.schedule.open):
            if place and (width == 1 or self.reductions >= width):
                break
            if not slot.is_busy and self._needs_triage(slot) and (not place or slot.discovery or self._reducible(slot)):
                known, reducible = list(self.ledger.causes), frozenset() if slot.discovery else self._reducible(slot)
                call = (investigate, slot.failures, known, reducible, self._timer.left(self._grace(slot)))
                return _Job(slot, call, len(known))
        return None

    def _next_chunk(self) -> _Job | None:
        has_time = not (self._timer.overdue() or (self._jobs and self._needs_time_to_reduce))
        for slot in self.schedule.open:
            if slot.needs_judging and not slot.is_busy and (slot.saved_failures or has_time):
                # However short the time, the first chunks are worth finishing.
                grace = _CHUNK_GRACE_SECONDS if self.tally.kernels and not slot.saved_failures else self.budget.grace
                known = self.ledger.causes[: slot.steering]
                call = (judge_chunk, slot.chunk, self.target_set, known, self._timer.left(grace))
                return _Job(slot, call, len(known))
        return None

    def _submit(self, executor: Executor, job: _Job) -> None:
        self._jobs[executor.submit(*job.call)] = job
        job.slot.is_busy = True

    def _collect(self, executor: Executor, future: Future[JobResult]) -> None:
        job = self._jobs.pop(future)
        slot = job.slot
        slot.is_busy = False
        if isinstance(future.exception(), WorkerDied) and job.attempt < _ATTEMPTS:
            return self._submit(executor, replace(job, attempt=job.attempt + 1))
        result = self._result_of(future)
        if job.call[0] is investigate:
            return self._take_investigation(job, result)
        result = result or JobResult()
        if slot.saved_failures:
            return self.ledger.unexamined.update(slot.restore_failures(result.failures))
        slot.kernels, slot.failures, slot.lessons = result.tally.kernels, result.failures, result.lessons
        self.tally.add(result.tally)
        self.ledger.count(result.hits, slot.counted)
        self.on_judged(result.verdicts)

    def _take_investigation(self, job: _Job, result: JobResult | None) -> None:
        slot = job.slot
        if result is None:
            self._record_discovery(slot)
            self.ledger.keep_unreduced(slot.failures)
            slot.failures = []
            return
        self.tally.add(result.tally)
        self.ledger.count(result.hits, slot.counted)
        slot.failures = result.failures
        if result.discovery:
            slot.discovery = (slot.failures[0], result.discovery)
        # A cause that was found meanwhile may be the same one under another id, so the next job checks that first.
        if job.known == len(self.ledger.causes):
            self._record_discovery(slot)

    def _record_discovery(self, slot: Slot) -> None:
        """Records the slot's discovery in the ledger, unless its failure has been recognised since."""
        if slot.discovery is None:
            return
        (pending, discovery), slot.discovery = slot.discovery, None
        rest = [other for other in slot.failures if other.key != pending.key]
        if len(rest) < len(slot.failures) and not self._has_enough_findings:
            # A user's function or a NumPy program may have other faults, so it is traced again with this cause known.
            is_new = self.ledger.learns_from(discovery.cause) and not discovery.bundle.finding.flaky
            if not (is_new and (pending.failure.is_in_a_users_file or discovery.cause.language is Language.NUMPY)):
                slot.failures = rest
            self.ledger.discover(pending, discovery, slot.counted)

    def _result_of(self, future: Future[JobResult]) -> JobResult | None:
        """Returns a job's result, or None after a fault of the harness, which is reported at the end."""
        try:
            result = future.result()
        except (BadInput, Unavailable):
            raise
        except Exception as error:
            _require_space([str(error)])
            notes = getattr(error, "__notes__", None)
            self.errors.append("".join(notes or traceback.format_exception(error)).strip())
            return None
        _require_space(pending.failure.verdict.detail for pending in result.failures)
        _require_space([result.discovery.bundle.finding.detail] if result.discovery else [])
        return result

    def _announce(self, listener: Listener) -> None:
        if self._announced < len(self.ledger):
            for finding in self.ledger.findings[self._announced :]:
                listener.found(finding)
            self._announced = len(self.ledger)

    def _finish(self, listener: Listener, journal: Checkpointer) -> None:
        self.seconds = self._timer.spent
        for slot in self.schedule.open:
            self._record_discovery(slot)
        # What follows gives up on the waiting failures, which a campaign that is resumed does not.
        journal.checkpoint(self, at_once=True)
        failures = [pending for slot in self.schedule.open for pending in slot.failures]
        if self.ending == ENOUGH:
            self.ledger.unexamined.update(pending.category for pending in failures)
        else:
            self.ledger.keep_unreduced(failures)
        self.ledger.unexamined.update(category for slot in self.schedule.open for _, category, _ in slot.saved_failures)
        journal.close(self)
        self._announce(listener)


def _require_space(details: Iterable[str]) -> None:
    """Raises Unavailable if a message says that the disk is full, which is no fault of the compiler."""
    for line in (line for detail in details for line in detail.splitlines()):
        if any(message in line for message in _NO_SPACE):
            raise Unavailable(f"the disk for temporary files is full ({line.strip()}). Make room, or set TMPDIR")
