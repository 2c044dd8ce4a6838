"""The worker processes of one benchmark run."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any, Self, TypeVar

from ..workers.process import Allowance, Worker
from . import work
from .arms import Arm

T = TypeVar("T")

_ALLOWANCE = Allowance(cpu_seconds=120, idle_seconds=120)


class Workers:
    """A worker for each `Arm.process`, started when it is needed and again after it has died."""

    def __init__(self, scratch: Path) -> None:
        self._scratch = scratch
        self._workers: dict[str, Worker] = {}
        self._met: dict[tuple[str, str], Worker] = {}

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.dismiss(list(self._workers))

    def call(self, arm: Arm, function: Callable[..., T], *args: Any) -> T:
        worker = self._worker(arm)
        worker.progress[0] = 0
        return worker.call(function, *args, allowance=_ALLOWANCE)

    def is_new_to(self, arm: Arm) -> bool:
        """True the first time that it is asked about an arm and that arm's present worker."""
        worker = self._worker(arm)
        is_new = self._met.get(key := (arm.name, arm.process)) is not worker
        self._met[key] = worker
        return is_new

    def last_turn(self, arm: Arm) -> int:
        return self._workers[arm.process].progress[0]

    def dismiss(self, processes: Iterable[str]) -> None:
        for process in processes:
            if worker := self._workers.pop(process, None):
                worker.stop()

    def _worker(self, arm: Arm) -> Worker:
        if arm.process not in self._workers or not self._workers[arm.process].alive:
            self._workers[arm.process] = Worker(work.set_up, self._scratch, arm.environment)
        return self._workers[arm.process]
