"""Gets a result for every job of a batch, splitting the batch when the compiler or the worker fails."""

from __future__ import annotations

import time
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

from ...reports.redaction import Redactor
from ..targets.outcomes import Outcome, Trouble
from ..targets.protocol import Target
from . import native
from .clock import Clock
from .native import CALL, COMPILING, JOB, PREPARING, Job, Run
from .process import Allowance, OutOfTime, Worker, WorkerDied, WorkerHung

OUT_OF_TIME = "the time ran out"
KEEPS_HANGING = "the target keeps hanging"
COMPILER_HUNG = "the compiler did not end"
_HANGS_A_BATCH = 3
# A refusal comes before the batch is compiled, so it is no reason for the batch to fail.
_REFUSALS = (Outcome.UNSUPPORTED, Outcome.WRONGLY_REFUSED)
_STARTUP_ALLOWANCE = Allowance(60, 60)


@dataclass(frozen=True, slots=True)
class Limits:
    """`patience` scales every time limit. A worker that has grown past `restart_bytes` is replaced between batches."""

    patience: float = 1.0
    oracle_steps: int = 200_000
    memory_bytes: int | None = 4 << 30
    restart_bytes: int = 450 << 20


class Dispatcher:
    """Runs batches on the workers that it owns. `notes` counts the problems that no one kernel caused."""

    def __init__(self, limits: Limits, hook: Callable[[], None] | None, clock: Clock) -> None:
        self.limits = limits
        self.notes: Counter[str] = Counter()
        self._hook = hook
        self._clock = clock
        self._workers: dict[str, Worker] = {}
        # Targets that have hung on a batch (False) or on a lone kernel (True) are not waited for so long again.
        self._has_hung: set[tuple[str, bool]] = set()
        self._session = 0

    def worker(self, name: str) -> Worker:
        if name not in self._workers or not self._workers[name].alive:
            # What a dying worker printed may quote the variables in its name.
            variables = (line.partition("=") for line in name.split("\n")[1:])
            redact = Redactor(frozenset((key, value) for key, _, value in variables)).text
            self._workers[name] = Worker(native.start, self.limits.memory_bytes, self._hook, name, redact=redact)
        return self._workers[name]

    def begin_session(self) -> None:
        """Makes the workers drop their cached sources, and now and then stops those that have grown too large."""
        self._session += 1
        if self._session % 16 == 0:
            for worker in self._workers.values():
                if worker.alive and worker.resident_bytes() > self.limits.restart_bytes:
                    worker.stop()

    def close(self) -> None:
        for worker in self._workers.values():
            worker.request_stop()
        for worker in self._workers.values():
            worker.stop()

    def run(self, target: Target, jobs: Sequence[Job], deadline: float | None = None) -> list[Run]:
        runs: dict[int, Run] = {}
        groups = [list(range(len(jobs)))] if jobs else []
        first_trouble: Trouble | None = None
        hangs = 0
        while groups:
            group = groups.pop()
            if hangs >= _HANGS_A_BATCH or (deadline is not None and time.monotonic() > deadline):
                reason = KEEPS_HANGING if hangs >= _HANGS_A_BATCH else OUT_OF_TIME
                runs |= dict.fromkeys(group, Run(trouble=Trouble(Outcome.UNJUDGED, reason)))
                continue
            stop = self._attempt(target, jobs, group, runs, deadline)
            rest = [number for number in group if number not in runs]
            if stop is None or not rest:
                groups += [rest] if rest else []
                continue
            if stop.hung:
                self._has_hung.add((target.name, len(group) == 1))
            if len(group) == 1:
                runs[group[0]] = stop.run
                hangs += stop.hung
            elif stop.suspect is not None and stop.suspect in rest:
                # It is blamed only if it does the same alone.
                rest.remove(stop.suspect)
                groups += [part for part in (rest, [stop.suspect]) if part]
            else:
                groups += [part for part in (rest[len(rest) // 2 :], rest[: len(rest) // 2]) if part]
            first_trouble = first_trouble or stop.run.trouble
        alone = {run.trouble.outcome for run in runs.values() if run.trouble}
        if first_trouble and alone.issubset(_REFUSALS) and first_trouble.outcome not in alone:
            first_line = first_trouble.detail.partition("\n")[0]
            self.notes[f"{target.name} failed on a batch but on none of its kernels alone: {first_line}"] += 1
        return [runs[number] for number in range(len(jobs))]

    def _attempt(
        self, target: Target, jobs: Sequence[Job], group: list[int], runs: dict[int, Run], deadline: float | None
    ) -> _Stop | None:
        """Runs `group` as one batch and adds its results to `runs`. Returns the failure that stopped it, if any."""

        def record(event: tuple[int, Run]) -> None:
            runs[group[event[0]]] = event[1]

        batch = [jobs[number] for number in group]
        worker = self.worker(target.worker)
        worker.progress[JOB] = -1
        arguments = (target, batch, self._session, self._compile_allowance(target, batch))
        try:
            trouble, spent = worker.call(
                native.run_batch, *arguments, allowance=_STARTUP_ALLOWANCE, on_event=record, deadline=deadline
            )
        except OutOfTime:
            return None
        except WorkerDied as death:
            position, call = worker.progress[JOB], worker.progress[CALL]
            if position < 0:
                if all(number in runs for number in group):
                    return None
                raise
            return _after_death(death, group[position], call)
        self._clock.add(spent)
        return None if trouble is None else _Stop(Run(trouble=trouble))

    def _compile_allowance(self, target: Target, batch: Sequence[Job]) -> Allowance:
        size = sum(len(job.source) if isinstance(job.source, str) else _bytes_in(job.source) for job in batch)
        # Too short a limit on a batch only splits it, so only a kernel on its own needs a generous one.
        is_alone = len(batch) == 1
        working, sleeping = (20 + size / 1000, 4) if is_alone else (8 + size / 10_000, 2)
        scale = self.limits.patience / (5 if (target.name, is_alone) in self._has_hung else 1)
        return Allowance(working * target.compile_scale * scale, sleeping * scale)


@dataclass(frozen=True, slots=True)
class _Stop:
    """What ended an attempt early, and the job that was running if there was just one."""

    run: Run
    suspect: int | None = None
    hung: bool = False


def _after_death(death: WorkerDied, suspect: int, call: int) -> _Stop:
    hung = isinstance(death, WorkerHung)
    if call in (PREPARING, COMPILING):
        trouble = Trouble(Outcome.COMPILER_CRASH, f"the compiler {death}")
        return _Stop(Run(trouble=trouble), suspect if call == PREPARING else None, hung)
    if hung:
        return _Stop(Run(trouble=Trouble(Outcome.HANG, f"the kernel {death}"), stopped_at=call), suspect, hung)
    trouble = Trouble(Outcome.CRASH, f"the process that ran the kernel {death}")
    return _Stop(Run(trouble=trouble, stopped_at=call), suspect)


def _bytes_in(path: Path) -> int:
    return sum(file.stat().st_size for file in (path.rglob("*.py") if path.is_dir() else [path]))
