"""Runs one call of a function in CPython or on a target. A crash or a hang costs only that call."""

from __future__ import annotations

import functools
import tempfile
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, TypeVar

from ....oracles.ordinary.calls import Call
from ....oracles.ordinary.descriptions import Description
from ....oracles.ordinary.discovery import Misfit
from ....oracles.ordinary.effects import Effect
from ....oracles.ordinary.oracle import Dropped
from ....oracles.ordinary.subjects import Source, Subject
from ...errors import BadInput
from ...targets import Target
from ...targets.base import BaseTarget
from ...targets.outcomes import Outcome, Trouble
from ...workers import ordinary
from ...workers.process import Allowance, Worker, WorkerDied, WorkerHung

T = TypeVar("T")

ONLY_POST = "it takes only POST Python"
_PYTHON = ""
_IMPORT_SECONDS, _COMPILE_SECONDS = 120.0, 600.0
_ASLEEP_SECONDS = 20.0


class Runner:
    """Owns the workers, and a `folder` for large arrays, which lasts until `close`."""

    def __init__(self, patience: float = 1.0, hook: Callable[[], None] | None = None) -> None:
        self._patience, self._hook = patience, hook
        self._workers: dict[str, Worker] = {}
        self._roots: dict[str, tuple[str, ...]] = {}
        self._descriptions: dict[Subject, Description] = {}
        self._made: dict[tuple[Subject, Subject], list[Call]] = {}
        self._is_abandoned = False

    @functools.cached_property
    def _scratch(self) -> tempfile.TemporaryDirectory[str]:
        return tempfile.TemporaryDirectory(prefix="samebits-", ignore_cleanup_errors=True)

    @property
    def folder(self) -> Path:
        return Path(self._scratch.name)

    def start(self, source: Source, targets: Sequence[Target]) -> None:
        """Lets the workers start up in the background."""
        for name in (_PYTHON, *(target.name for target in targets if isinstance(target, BaseTarget))):
            self._worker(name, source)

    def restart(self, target: Target | None = None) -> None:
        """Ends a target's worker, or CPython's, so that the next call meets nothing that earlier ones left."""
        if worker := self._workers.get(target.name if target else _PYTHON):
            worker.stop()

    def abandon(self) -> None:
        """Has the workers killed, and makes the next call raise KeyboardInterrupt. Any thread may call this."""
        self._is_abandoned = True
        for worker in list(self._workers.values()):
            worker.request_stop()

    def stop_workers(self) -> None:
        for worker in self._workers.values():
            worker.request_stop()
        for worker in self._workers.values():
            worker.stop()

    def close(self) -> None:
        self.stop_workers()
        self._made.clear()
        if scratch := vars(self).pop("_scratch", None):
            scratch.cleanup()

    def in_python(self, source: Source, function: Callable[..., T], *args: Any, seconds: float = _IMPORT_SECONDS) -> T:
        """Runs `function(link, *args)` in CPython's worker, where nothing is jitted. It may raise WorkerDied."""
        return self._worker(_PYTHON, source).call(function, *args, allowance=self._allowance(seconds))

    def describe(self, subject: Subject) -> Description:
        """Imports a function in CPython. Raises BadInput if that fails."""
        if subject not in self._descriptions:
            try:
                self._descriptions[subject] = self.in_python(subject.source, ordinary.description, subject)
            except WorkerDied as death:
                raise BadInput(f"cannot import {subject}: the process {death}") from None
        return self._descriptions[subject]

    def reordering(self, target: Target, subject: Subject) -> frozenset[str]:
        """Has "fastmath" or "parallel" if the function asks for that, or the target does for every function."""
        return self.describe(subject).reordering | (target.reordering if isinstance(target, BaseTarget) else set())

    def made_by(self, maker: Subject, subject: Subject) -> list[Call]:
        """Returns the calls of `subject` that the function `maker` gives. Raises BadInput if it gives none."""
        if (maker, subject) not in self._made:
            try:
                self._made[maker, subject] = self.in_python(subject.source, ordinary.given_calls, maker, subject)
            except (WorkerDied, Misfit) as error:
                raise BadInput(f"{'the process ' * isinstance(error, WorkerDied)}{error}") from None
        return self._made[maker, subject]

    def expected(self, subject: Subject, call: Call, seconds: float) -> Effect | Dropped:
        """Runs a call in CPython, for at most `seconds` of CPU time."""
        try:
            return self.in_python(subject.source, ordinary.expected, subject, call, self._allowance(seconds))
        except WorkerDied as death:
            return _dropped(death)

    def doubt(self, subject: Subject, call: Call, effect: Effect, fills: Sequence[int]) -> Dropped | None:
        """Runs a call again in CPython, with each of `fills` in fresh memory. Says why, if it gives something else."""
        seconds = _IMPORT_SECONDS + 4 * (len(fills) + 1) * effect.seconds
        try:
            return self.in_python(subject.source, ordinary.doubt, subject, call, effect, fills, seconds=seconds)
        except WorkerDied as death:
            return _dropped(death)

    def compiled(self, target: Target, subject: Subject, call: Call, seconds: float) -> Effect | Trouble:
        """Runs a call on a target, for at most `seconds` of CPU time once it is compiled."""
        if not isinstance(target, BaseTarget):
            return Trouble(Outcome.UNSUPPORTED, ONLY_POST)
        worker = self._worker(target.name, subject.source)
        worker.progress[ordinary.STEP] = ordinary.COMPILING
        arguments = target, subject, call, self.describe(subject).parameters, self._allowance(seconds)
        try:
            return worker.call(ordinary.compiled, *arguments, allowance=self._allowance(_COMPILE_SECONDS))
        except WorkerDied as death:
            if worker.progress[ordinary.STEP] == ordinary.COMPILING:
                return Trouble(Outcome.COMPILER_CRASH, f"the compiler {death}")
            if isinstance(death, WorkerHung):
                return Trouble(Outcome.HANG, f"the function {death}")
            return Trouble(Outcome.CRASH, f"the process that ran the function {death}")

    def _allowance(self, seconds: float) -> Allowance:
        return Allowance(seconds * self._patience, min(seconds, _ASLEEP_SECONDS) * self._patience)

    def _worker(self, name: str, source: Source) -> Worker:
        if self._is_abandoned:
            raise KeyboardInterrupt
        # Two projects may each have a module of one name.
        if name in self._workers and source.roots and self._roots.setdefault(name, source.roots) != source.roots:
            self._workers[name].stop()
        if name not in self._workers or not self._workers[name].alive:
            self._workers[name] = Worker(ordinary.start, self.folder, name == _PYTHON, self._hook)
            self._roots.pop(name, None)
        if source.roots:
            self._roots[name] = source.roots
        return self._workers[name]


def _dropped(death: WorkerDied) -> Dropped:
    return Dropped("the Python did not end in time" if isinstance(death, WorkerHung) else "the Python crashed", True)
