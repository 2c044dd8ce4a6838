"""Runs a campaign on an executor.

Chunks are judged in any order, but their failures are looked into one at a time, in the order of the chunks. A round
steers by the causes found up to the round before last. So results do not depend on the number of workers, and the
workers have a round to get on with while failures are being reduced.
"""

from __future__ import annotations

import threading
import time
import traceback
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import FIRST_COMPLETED, Future, wait
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Protocol

from ...reports.findings import Finding
from ..errors import BadInput, Unavailable
from .ledger import Ledger
from .plan import Chunk, Round
from .tally import Tally
from .work import Harvest, Panel, Suspect, investigate, judge_chunk

FINISHED, TIME_UP, ENOUGH, INTERRUPTED, BROKEN = "finished", "time", "stop-after", "interrupted", "error"

_STEERING_LAG = 2
_ERRORS_ALLOWED = 3
_TICK_SECONDS = 0.1
# Once the time is up, chunks in hand get a moment to finish, and failures in hand a little longer to be reduced.
_CHUNK_GRACE_SECONDS = 1.5
_LEAST_GRACE_SECONDS, _MOST_GRACE_SECONDS, _GRACE_SHARE = 8.0, 60.0, 0.1


class Executor(Protocol):
    def submit(self, function: Callable[..., Harvest], /, *args: Any) -> Future[Harvest]:
        """Calls `function(judge, *args)`, as a JudgePool does."""
        ...


class Listener(Protocol):
    def harvested(self, harvest: Harvest) -> None: ...

    def found(self, finding: Finding) -> None: ...

    def tick(self, campaign: Campaign) -> None: ...


@dataclass(frozen=True, slots=True)
class Budget:
    seconds: float | None = None
    findings: int | None = None


@dataclass(slots=True)
class _Slot:
    """A chunk on its way. `harvest` stays None until it has been judged."""

    round: int
    chunk: Chunk
    harvest: Harvest | None = None
    counted: bool = False


class Campaign:
    """`ending` says why the run stopped."""

    def __init__(self, rounds: Iterable[Round], panel: Panel, budget: Budget, out: Path) -> None:
        self.panel = panel
        self.budget = budget
        self.tally = Tally()
        self.ledger = Ledger(out)
        self.errors: list[str] = []
        self.ending = ""
        self.seconds = 0.0
        self.interrupt = threading.Event()
        self._slots: Iterator[_Slot] = (_Slot(number, chunk) for number, item in enumerate(rounds) for chunk in item)
        self._next = next(self._slots, None)
        self._in_order: deque[_Slot] = deque()
        self._judging: dict[Future[Harvest], _Slot] = {}
        self._investigation: Future[Harvest] | None = None
        # How many causes were known when each round was closed.
        self._causes_after: list[int] = []
        self._kernels_closed = 0
        self._started = 0.0

    @property
    def is_reducing(self) -> bool:
        return self._investigation is not None

    @property
    def is_idle(self) -> bool:
        return not self._judging and not self.is_reducing

    def run(self, executor: Executor, jobs: int, listener: Listener) -> None:
        """Unless the campaign `is_idle` afterwards, the caller shuts the executor down without waiting."""
        self._started = time.monotonic()
        try:
            while True:
                self._close_chunks(executor, listener)
                self.seconds = time.monotonic() - self._started
                self.ending = self._reason_to_end()
                if self.ending:
                    break
                self._submit_chunks(executor, jobs)
                listener.tick(self)
                in_hand = [*self._judging, *filter(None, [self._investigation])]
                for future in wait(in_hand, _TICK_SECONDS, FIRST_COMPLETED).done:
                    self._collect(future, listener)
        finally:
            self._wind_up(listener)

    def _reason_to_end(self) -> str:
        if self.interrupt.is_set():
            return INTERRUPTED
        if len(self.errors) >= _ERRORS_ALLOWED:
            return BROKEN
        if self.budget.findings is not None and len(self.ledger.findings) >= self.budget.findings:
            return ENOUGH
        if self._next is None and not self._in_order:
            return FINISHED
        if self._overdue(0) and (not self._in_order or self._overdue(self._grace + 1)):
            return TIME_UP
        return ""

    @property
    def _grace(self) -> float:
        return min(max(_LEAST_GRACE_SECONDS, _GRACE_SHARE * (self.budget.seconds or 0)), _MOST_GRACE_SECONDS)

    def _left(self, grace: float) -> float | None:
        seconds = self.budget.seconds
        return None if seconds is None else self._started + seconds + grace - time.monotonic()

    def _overdue(self, grace: float) -> bool:
        left = self._left(grace)
        return left is not None and left <= 0

    def _submit_chunks(self, executor: Executor, jobs: int) -> None:
        while (slot := self._next) and len(self._judging) + self.is_reducing < jobs and not self._overdue(0):
            oldest_open = (self._in_order[0] if self._in_order else slot).round
            self._causes_after += [len(self.ledger.causes)] * (oldest_open - len(self._causes_after))
            steering_round = slot.round - _STEERING_LAG
            if steering_round >= oldest_open:
                return
            known = self.ledger.causes[: self._causes_after[steering_round] if steering_round >= 0 else 0]
            # However short the time, the first chunks are worth finishing.
            seconds = self._left(_CHUNK_GRACE_SECONDS if self.tally.kernels else self._grace)
            future = executor.submit(judge_chunk, slot.chunk, self.panel, known, seconds)
            self._judging[future] = slot
            self._in_order.append(slot)
            self._next = next(self._slots, None)

    def _close_chunks(self, executor: Executor, listener: Listener) -> None:
        """Takes the judged chunks in order, as far as the first with failures that need looking into."""
        while self._in_order and not self.is_reducing and (harvest := (slot := self._in_order[0]).harvest):
            self._causes_after += [len(self.ledger.causes)] * (slot.round - len(self._causes_after))
            self._count(slot, listener)
            if self._reason_to_end() or (harvest.suspects and self._investigate(executor, harvest.suspects)):
                return
            self.ledger.keep_unreduced(harvest.suspects)
            self.ledger.end_chunk()
            self._in_order.popleft()

    def _investigate(self, executor: Executor, suspects: list[Suspect]) -> bool:
        """False if there is nothing more to be learnt about them, or no time."""
        known = list(self.ledger.causes)
        reducible = self.ledger.reducible(suspects, self._kernels_closed)
        if self._overdue(self._grace - 2) or (not reducible and all(s.ruled_out == len(known) for s in suspects)):
            return False
        self._investigation = executor.submit(investigate, suspects, known, reducible, self._left(self._grace))
        return True

    def _count(self, slot: _Slot, listener: Listener) -> None:
        if slot.harvest is not None and not slot.counted:
            slot.counted = True
            self._kernels_closed += slot.harvest.tally.kernels
            self.ledger.count(slot.harvest.hits)
            listener.harvested(slot.harvest)

    def _collect(self, future: Future[Harvest], listener: Listener) -> None:
        harvest = self._result_of(future)
        if harvest is not None:
            self.tally.add(harvest.tally)
        if future is not self._investigation:
            self._judging.pop(future).harvest = harvest or Harvest()
            return
        self._investigation = None
        open_chunk = self._in_order[0].harvest
        assert open_chunk is not None
        if harvest is None:
            self.ledger.keep_unreduced(open_chunk.suspects)
            open_chunk.suspects = []
            return
        self.ledger.count(harvest.hits)
        open_chunk.suspects = harvest.suspects
        if harvest.discovery and (finding := self.ledger.discover(open_chunk.suspects.pop(0), *harvest.discovery)):
            listener.found(finding)

    def _result_of(self, future: Future[Harvest]) -> Harvest | None:
        """A fault of the harness costs one job, and is reported at the end."""
        try:
            return future.result()
        except (BadInput, Unavailable):
            raise
        except Exception as error:
            notes = getattr(error, "__notes__", None)
            self.errors.append("".join(notes or traceback.format_exception(error)).strip())
            return None

    def _wind_up(self, listener: Listener) -> None:
        suspects = []
        for slot in self._in_order:
            self._count(slot, listener)
            suspects += slot.harvest.suspects if slot.harvest else []
        (self.ledger.pass_over if self.ending == ENOUGH else self.ledger.keep_unreduced)(suspects)
        self.ledger.save_counts()
        self.seconds = time.monotonic() - self._started
