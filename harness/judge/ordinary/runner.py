"""Runs one call of a function in CPython or on a target. A crash or a hang costs only that call."""

from __future__ import annotations

import contextlib
from collections import defaultdict
from collections.abc import Callable, Hashable, Sequence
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
from ...workers import emulating, ordinary
from ...workers.clock import ORACLE, TOOLS, Clock
from ...workers.named import PYTHON, NamedWorkers
from ...workers.process import Allowance, Worker, WorkerDied, WorkerHung
from ..verdicts import Verdict

T = TypeVar("T")

ONLY_POST = "it takes only POST Python"
_IMPORT_SECONDS, _COMPILE_SECONDS = 120.0, 600.0
_ASLEEP_SECONDS = 20.0
_MOST_IMPORTED = 2000


class Runner:
    """Owns the workers, and a `folder` for large arrays, which lasts until `close`. `clock` gets their CPU time.

    `verdicts` is for those who would rather not run a case twice, and is emptied from time to time.
    """

    def __init__(self, patience: float = 1.0, workers: NamedWorkers | None = None, clock: Clock | None = None) -> None:
        self._clock = clock or Clock()
        self.workers, self._patience = workers or NamedWorkers(), patience
        self._descriptions: dict[Subject, Description] = {}
        self._made: dict[tuple[Subject, Subject], list[Call]] = {}
        self._given: defaultdict[str, set[Source]] = defaultdict(set)
        self.verdicts: dict[Hashable, Verdict] = {}

    @property
    def folder(self) -> Path:
        return self.workers.folder

    def start(self, source: Source, targets: Sequence[Target]) -> None:
        """Lets the workers start up in the background."""
        for name in (PYTHON, *(target.name for target in targets if isinstance(target, BaseTarget))):
            self.workers.get(name, source.roots)

    def restart(self, target: Target | None = None) -> None:
        """Ends a target's worker, or CPython's, so that the next call meets nothing that earlier ones left."""
        if not (isinstance(target, BaseTarget) and target.forks_each_call):
            self._stop(target.name if target else PYTHON)

    def _stop(self, name: str) -> None:
        self.workers.stop(name)
        self._given.pop(name, None)

    def renew(self, target: Target, functions: int) -> None:
        """Restarts a target's worker if it has been given so many functions, and at longer intervals CPython's."""
        if len(self._given[target.name]) >= functions:
            self._stop(target.name)
        if len(self._descriptions) >= _MOST_IMPORTED:
            self.restart()
            self._descriptions.clear()
            self.verdicts.clear()

    def close(self) -> None:
        """Ends the workers, and forgets all that they imported. The runner can still be used."""
        self.workers.close()
        self._descriptions.clear()
        self._made.clear()
        self._given.clear()
        self.verdicts.clear()

    def in_python(self, source: Source, function: Callable[..., T], *args: Any, seconds: float = _IMPORT_SECONDS) -> T:
        """Runs `function(link, *args)` in CPython's worker, where nothing is jitted. It may raise WorkerDied."""
        return self._call(self.workers.get(PYTHON, source.roots), ORACLE, self._allowance(seconds), function, *args)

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

    def broadcasts(self, subject: Subject, call: Call) -> bool:
        """Whether CPython is seen to broadcast an axis of length 1 on a call."""
        try:
            return self.in_python(subject.source, emulating.broadcasting, subject, call)
        except WorkerDied:
            return False

    def compiled(self, target: Target, subject: Subject, call: Call, seconds: float) -> Effect | Trouble:
        """Runs a call on a target, for at most `seconds` of CPU time once it is compiled."""
        if not isinstance(target, BaseTarget):
            return Trouble(Outcome.UNSUPPORTED, ONLY_POST)
        worker = self.workers.get(target.name, subject.source.roots)
        worker.progress[ordinary.STEP] = ordinary.COMPILING
        self._given[target.name].add(subject.source)
        compiling = self._allowance(_COMPILE_SECONDS)
        arguments = target, subject, call, self.describe(subject).parameters, compiling, self._allowance(seconds)
        try:
            return self._call(worker, TOOLS, compiling, ordinary.compiled, *arguments)
        except WorkerDied as death:
            return _trouble(death, worker.progress[ordinary.STEP])

    def compile_together(self, target: BaseTarget, functions: Sequence[tuple[Subject, Call]]) -> None:
        """Lets a target compile several functions at once, if that is cheaper than each when it is called."""
        for start in range(0, len(functions), target.functions_together):
            if len(batch := functions[start : start + target.functions_together]) > 1:
                worker = self.workers.get(target.name, batch[0][0].source.roots)
                with contextlib.suppress(WorkerDied):
                    self._call(
                        worker, TOOLS, self._allowance(_COMPILE_SECONDS), ordinary.compile_together, target, batch
                    )

    def emulated(
        self, target: BaseTarget, asked: emulating.Emulation, seconds: float, on_target: bool
    ) -> emulating.Emulated | Trouble | None:
        """Runs an emulation in the target's worker, or in CPython's. None if it dies outside the compiler's code."""
        worker = self.workers.get(target.name if on_target else PYTHON, asked.source.roots)
        worker.progress[ordinary.STEP] = ordinary.INTERPRETING
        compiling = self._allowance(_COMPILE_SECONDS)
        try:
            arguments = target, asked, compiling, self._allowance(seconds)
            return self._call(worker, TOOLS if on_target else ORACLE, compiling, emulating.emulated, *arguments)
        except WorkerDied as death:
            step = worker.progress[ordinary.STEP]
            return None if step == ordinary.INTERPRETING else _trouble(death, step)

    def _call(self, worker: Worker, phase: str, allowance: Allowance, function: Callable[..., T], *args: Any) -> T:
        result, seconds = worker.call(ordinary.timed, phase, function, *args, allowance=allowance)
        self._clock.add(seconds)
        if isinstance(result, WorkerDied):
            raise result
        return result

    def _allowance(self, seconds: float) -> Allowance:
        return Allowance(seconds * self._patience, min(seconds, _ASLEEP_SECONDS) * self._patience)


def _trouble(death: WorkerDied, step: int) -> Trouble:
    if step == ordinary.COMPILING:
        return Trouble(Outcome.COMPILER_CRASH, f"the compiler {death}")
    if isinstance(death, WorkerHung):
        return Trouble(Outcome.HANG, f"the function {death}")
    return Trouble(Outcome.CRASH, f"the process that ran the function {death}")


def _dropped(death: WorkerDied) -> Dropped:
    return Dropped("the Python did not end in time" if isinstance(death, WorkerHung) else "the Python crashed", True)
