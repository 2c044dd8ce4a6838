"""One benchmark run: compile, check the outputs, and time the arms in turns."""

from __future__ import annotations

import contextlib
import hashlib
import math
import random
import secrets
import tempfile
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime
from pathlib import Path

from ...reports.benchmarks import (
    BASELINE,
    FAILED,
    OTHER,
    TIMED,
    UNSUPPORTED,
    ArmRecord,
    BenchRun,
    KernelRecord,
    Measurement,
)
from ...reports.benchmarks_compare import FEWEST_ROUNDS
from ..errors import Unavailable
from ..setup.versions import host_versions
from ..targets import TargetSettings
from ..workers.process import WorkerDied
from . import work
from .arms import Arm, PostcArm
from .choosing import choose_arms, reference_arm, require_passes, without_each_pass
from .machine import checkout, machine
from .scratch import scratch_folder
from .timing import round_time
from .work import Entrant, Result
from .workers import Workers
from .workloads import Workload, find_workloads, warm_up_workload

DEFAULT_ROUNDS = 10
# How often, in one round, each process has its turn at a kernel.
_VISITS = 3


@dataclass(frozen=True, slots=True)
class Plan:
    """What to benchmark. An arm in `required` was asked for by name, so its absence is an error and not a note."""

    arms: list[Arm]
    workloads: list[Workload]
    skipped: list[KernelRecord] = field(default_factory=list)
    required: tuple[str, ...] = ()
    settings: TargetSettings = field(default_factory=TargetSettings)
    rounds: int = DEFAULT_ROUNDS
    each_pass: bool = False
    seconds: float = math.inf  # no round starts after this, beyond those that a comparison needs

    @classmethod
    def of(
        cls,
        names: Sequence[str] = (),
        settings: TargetSettings | None = None,
        files: Sequence[Path] = (),
        only: Sequence[str] = (),
        rounds: int = DEFAULT_ROUNDS,
        scale: float = 1.0,
        each_pass: bool = False,
    ) -> Plan:
        settings = settings or TargetSettings()
        arms = choose_arms(names, settings)
        return cls(arms, *find_workloads(files, only, scale), (BASELINE, *names), settings, rounds, each_pass)


def run_benchmarks(plan: Plan, say: Callable[[str], None] = lambda _: None) -> BenchRun:
    started, clock = datetime.now(UTC), time.monotonic()
    commit, dirty = checkout()
    with scratch_folder() as scratch, Workers(scratch) as workers:
        run = _Run(plan, workers, scratch)
        run.find_arms()
        say(f"Compiling {len(plan.workloads)} kernels in {len(run.arms)} arms, and checking their outputs.")
        run.compile()
        rounds = 0
        while rounds < plan.rounds and (rounds < FEWEST_ROUNDS or time.monotonic() - clock < plan.seconds):
            say(f"Round {rounds + 1} of {plan.rounds}")
            run.time_round(rounds)
            rounds += 1
    return BenchRun(
        id=secrets.token_hex(6),
        started=started.isoformat(timespec="microseconds"),
        machine=machine(),
        arms=list(run.records.values()),
        kernels=[*(each.record(run.unfit.get(each.name, "")) for each in plan.workloads), *plan.skipped],
        measurements=run.measurements(),
        commit=commit,
        dirty=dirty,
        versions=run.versions,
        settings={"rounds": rounds, **plan.settings.to_json()},
        seconds=round(time.monotonic() - clock, 1),
    )


class _Run:
    """A run's state. `entrants` and `results` are by workload, then arm. An arm leaves `entrants` once it fails."""

    def __init__(self, plan: Plan, workers: Workers, scratch: Path) -> None:
        self.plan, self.workers, self.scratch = plan, workers, scratch
        self.arms: list[Arm] = []
        self.records: dict[str, ArmRecord] = {}
        self.versions = host_versions()
        self.unfit: dict[str, str] = {}
        self.entrants: dict[str, dict[str, Entrant]] = {each.name: {} for each in plan.workloads}
        self.results: dict[str, dict[str, Result]] = {each.name: {} for each in plan.workloads}
        self.random = random.Random()
        self.warm_up = warm_up_workload()

    def find_arms(self) -> None:
        arms = list(self.plan.arms)
        for arm in arms:
            try:
                absent, identity, versions = self.workers.call(arm, work.apply, work.describe, arm)
            except WorkerDied as death:
                absent, identity, versions = arm.redacted(f"the process that looked for it {death}"), "", {}
            if absent and arm.name in self.plan.required:
                raise Unavailable(f"the arm {arm.name} is unavailable: {absent}")
            self.records[arm.name] = ArmRecord(arm.name, arm.role, identity, absent or "")
            self.versions |= versions
            self.arms += [] if absent else [arm]
            if not absent and isinstance(arm, PostcArm):
                self.workers.call(arm, work.apply, require_passes, arm)
                if self.plan.each_pass and "/" not in arm.name:
                    arms += [
                        each for each in self.workers.call(arm, work.apply, without_each_pass, arm) if each not in arms
                    ]

    def compile(self) -> None:
        # The references come first, so that no process which has run an arm's code has a say in them.
        expected = {each.name: self._expected(each) for each in self.plan.workloads}
        for workload in (each for each in self.plan.workloads if each.name not in self.unfit):
            for arm in self.random.sample(self.arms, len(self.arms)):
                self._compile(workload, replace(expected[workload.name][arm.math], arm=arm))

    def time_round(self, number: int) -> None:
        self.workers.dismiss({arm.process for arm in self.arms if arm.reloads})
        for workload in self.plan.workloads:
            entrants, results = self.entrants[workload.name], self.results[workload.name]
            visits: list[dict[str, list[float]]] = []
            for _ in range(_VISITS):
                processes = list({entrant.arm.process for entrant in entrants.values()})
                visits += [
                    self._visit(workload, each, number) for each in self.random.sample(processes, len(processes))
                ]
            for name in entrants:
                results[name].seconds.append(float(f"{round_time(visits, name, BASELINE):.5g}"))

    def measurements(self) -> list[Measurement]:
        pairs = [
            (kernel, arm.name, results[arm.name])
            for kernel, results in self.results.items()
            if results
            for arm in self.arms
        ]
        return [
            Measurement(
                kernel, arm, each.status, each.seconds, _rounded(each.compile_seconds), each.checksum, each.detail
            )
            for kernel, arm, each in pairs
        ]

    def _folder(self, arm: Arm, workload: Workload) -> Path:
        return self.scratch / f"{hashlib.sha256(repr(arm).encode()).hexdigest()[:12]}-{workload.code}"

    def _attempt(self, function: Callable[..., Result], workload: Workload, entrant: Entrant) -> Result:
        entrant = replace(entrant, folder=self._folder(entrant.arm, workload))
        try:
            return self.workers.call(entrant.arm, function, workload, entrant)
        except WorkerDied as death:
            return _death(death)

    def _warm_up(self, arm: Arm) -> None:
        """Compiles a warm-up kernel once in each of the arm's processes, and records that as its start-up time."""
        if self.workers.is_new_to(arm):
            folder = Path(tempfile.mkdtemp(dir=self.scratch), "warm-up")
            with contextlib.suppress(WorkerDied):
                result = self.workers.call(arm, work.compile_and_check, self.warm_up, Entrant(arm, folder))
                self.records[arm.name] = replace(
                    self.records[arm.name], startup_seconds=_rounded(result.compile_seconds)
                )

    def _expected(self, workload: Workload) -> dict[str, Entrant]:
        """For each math mode in use, an entrant that says what the outputs must be."""
        found: dict[str, Entrant] = {}
        for mode in dict.fromkeys(arm.math for arm in self.arms):
            if found and not workload.calls_math:
                found[mode] = next(iter(found.values()))
                continue
            file = self.scratch / f"{workload.digest}-{mode}.npz"
            entrant = Entrant(reference_arm(mode, self.plan.settings), Path(), expected=file)
            result = self._attempt(work.record_expected, workload, entrant)
            if result.status != TIMED:
                self.unfit[workload.name] = f"the reference did not run on this data: {result.detail}"
                break
            found[mode] = replace(entrant, checksum=result.checksum)
        return found

    def _compile(self, workload: Workload, entrant: Entrant) -> None:
        arm = entrant.arm
        self._warm_up(arm)
        result = self._attempt(work.compile_and_check, workload, entrant)
        if result.status not in (TIMED, UNSUPPORTED) and arm.reloads:
            # It may have written anywhere.
            self.workers.dismiss([arm.process])
        if result.status != TIMED and (careful := arm.more_careful()):
            return self._compile(workload, replace(entrant, arm=careful))
        self.results[workload.name][arm.name] = result
        if result.status == TIMED:
            self.entrants[workload.name][arm.name] = replace(entrant, folder=self._folder(arm, workload))

    def _visit(self, workload: Workload, process: str, placement: int) -> dict[str, list[float]]:
        entrants = self.entrants[workload.name]
        while group := [each for each in entrants.values() if each.arm.process == process]:
            try:
                results = self.workers.call(
                    group[0].arm, work.visit, workload, group, placement, self.random.getrandbits(32)
                )
            except WorkerDied as death:
                self._withdraw(workload, group[self.workers.last_turn(group[0].arm)].arm, _death(death))
                continue
            for entrant, result in zip(group, results, strict=True):
                if result.status != TIMED:
                    self._withdraw(workload, entrant.arm, result)
            return {entrant.arm.name: result.seconds for entrant, result in zip(group, results, strict=True)}
        return {}

    def _withdraw(self, workload: Workload, arm: Arm, result: Result) -> None:
        del self.entrants[workload.name][arm.name]
        self.results[workload.name][arm.name] = result


def _death(death: WorkerDied) -> Result:
    return Result(FAILED, f"its process {str(death).splitlines()[0]}")


def _rounded(seconds: float | None) -> float | None:
    return None if seconds is None else round(seconds, 4)


def gaps(run: BenchRun) -> list[str]:
    """Why the run does not show all that it was meant to."""
    timed = {each.arm for each in run.measurements if each.status == TIMED}
    idle = [arm.name for arm in run.arms if arm.role != OTHER and not arm.absent and arm.name not in timed]
    unfit = [kernel.name for kernel in run.kernels if kernel.skipped and kernel.digest]
    return [
        *([f"no arm ran {', '.join(unfit)}"] if unfit else []),
        *([f"no kernel was timed on {', '.join(idle)}"] if idle and run.measurements else []),
    ]
