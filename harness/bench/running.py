"""One benchmark run: compile, check the outputs, and time the arms in turns."""

from __future__ import annotations

import contextlib
import hashlib
import math
import random
import secrets
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from pathlib import Path

from ...oracles.reach import calls_math
from ...reports.benchmarks import (
    BASELINE,
    FAILED,
    FIXED,
    OURS,
    TIMED,
    UNSUPPORTED,
    ArmRecord,
    BenchRun,
    KernelRecord,
    Measurement,
)
from ..errors import Unavailable
from ..setup.versions import host_versions
from ..targets import TargetSettings
from ..targets.arm import Arm
from ..targets.arm_registry import choose_arms, reference_arm
from ..workers.process import WorkerDied
from ..workers.timing import round_time
from . import work
from .machine import checkout, machine
from .recipes import SUFFIX
from .work import Entry
from .workers import Workers
from .workloads import Workload

DEFAULT_ROUNDS = 10
# How often, in one round, each process has its turn at a kernel.
_VISITS = 3


@dataclass(frozen=True, slots=True)
class Plan:
    """What to benchmark. With no `names` it takes every arm, and an absent one is then a note and not an error.

    No kernel is compiled after half of `seconds`, and no round begun after all of it, save the first of each.
    """

    names: Sequence[str]
    settings: TargetSettings
    workloads: list[Workload]
    skipped: list[KernelRecord]
    rounds: int = DEFAULT_ROUNDS
    each_pass: bool = False
    seconds: float = math.inf


def run_benchmarks(plan: Plan, say: Callable[[str], None] = lambda _: None) -> BenchRun:
    started, clock = datetime.now(UTC), time.monotonic()
    commit, dirty = checkout()
    with contextlib.closing(Workers()) as workers:
        run = _Run(plan, workers)
        run.find_arms()
        say(f"Compiling {len(plan.workloads)} kernels in {len(run.arms)} arms, and checking their outputs.")
        run.compile(clock + plan.seconds / 2)
        rounds = 0
        while rounds < plan.rounds and (not rounds or time.monotonic() < clock + plan.seconds):
            say(f"Round {rounds + 1} of {plan.rounds}")
            run.time_round(rounds)
            rounds += 1
    return BenchRun(
        id=secrets.token_hex(6),
        started=started.isoformat(timespec="microseconds"),
        machine=machine(),
        arms=list(run.records.values()),
        kernels=[*map(run.kernel_record, plan.workloads), *plan.skipped],
        measurements=[results[arm.name] for results in run.results.values() if results for arm in run.arms],
        commit=commit,
        dirty=dirty,
        versions=run.versions,
        settings={"rounds": rounds, **plan.settings.to_json()},
        seconds=round(time.monotonic() - clock, 1),
        rivals={arm.name: arm.rivals() for arm in run.arms if arm.rivals()},
        interpreters=[arm.name for arm in run.arms if not arm.compiles],
    )


class _Run:
    """A run's state. `entries` and `results` are by workload, then arm. An arm leaves `entries` once it fails."""

    def __init__(self, plan: Plan, workers: Workers) -> None:
        self.plan, self.workers = plan, workers
        self.arms: list[Arm] = []
        self.records: dict[str, ArmRecord] = {}
        self.versions = host_versions()
        self.unfit: dict[str, str] = {}
        self.entries: dict[str, dict[str, Entry]] = {each.name: {} for each in plan.workloads}
        self.results: dict[str, dict[str, Measurement]] = {each.name: {} for each in plan.workloads}
        self.random = random.Random()

    def find_arms(self) -> None:
        arms = choose_arms(self.plan.names, self.plan.settings)
        for arm in arms:
            try:
                record, versions, more = self.workers.call(arm, work.describe, arm, self.plan.each_pass)
            except WorkerDied as death:
                record = ArmRecord(arm.name, arm.role, absent=f"the process that looked for it {death}")
                versions, more = {}, []
            if record.absent and arm.name in (BASELINE, *self.plan.names):
                raise Unavailable(f"the arm {arm.name} is unavailable: {record.absent}")
            self.records[arm.name] = record
            self.versions |= versions
            self.arms += [] if record.absent else [arm]
            arms += [each for each in more if each not in arms]

    def compile(self, deadline: float) -> None:
        # The references come first, so that no process which has run an arm's code has a say in them.
        references = {each.name: self._references(each) for each in self.plan.workloads}
        for workload in (each for each in self.plan.workloads if each.name not in self.unfit):
            if time.monotonic() > deadline and any(self.results.values()):
                return
            for arm in self.random.sample(self.arms, len(self.arms)):
                self._compile(arm, references[workload.name][arm.target.math])

    def time_round(self, number: int) -> None:
        self.workers.dismiss({arm.worker for arm in self.arms if arm.reloads})
        for kernel, entries in self.entries.items():
            visits: list[dict[str, list[float]]] = []
            for _ in range(_VISITS):
                workers = list({entry.arm.worker for entry in entries.values()})
                visits += [self._visit(kernel, each, number) for each in self.random.sample(workers, len(workers))]
            for name in entries:
                self.results[kernel][name].seconds.append(float(f"{round_time(visits, name, BASELINE):.5g}"))

    def kernel_record(self, workload: Workload) -> KernelRecord:
        if self.results[workload.name] or workload.name in self.unfit:
            return workload.record(self.unfit.get(workload.name, ""))
        return KernelRecord(workload.name, workload.kind, skipped="the time ran out")

    def _folder(self, arm: Arm, workload: Workload) -> Path:
        return self.workers.scratch / f"{hashlib.sha256(repr(arm).encode()).hexdigest()[:12]}-{workload.code}"

    def _attempt(self, function: Callable[..., Measurement], entry: Entry) -> Measurement:
        try:
            return self.workers.call(entry.arm, function, entry)
        except WorkerDied as death:
            return _death(entry, death)

    def _references(self, workload: Workload) -> dict[str, Entry]:
        """Runs the reference in each math mode in use. Returns its entries, which say what the outputs must be."""
        found: dict[str, Entry] = {}
        for mode in dict.fromkeys(arm.target.math for arm in self.arms):
            if found and not calls_math(workload.kernel.program):
                found[mode] = next(iter(found.values()))
                continue
            arm, file = reference_arm(mode, self.plan.settings), self.workers.scratch / f"{workload.digest}-{mode}.npz"
            entry = Entry(workload, arm, self._folder(arm, workload), expected=file)
            result = self._attempt(work.record_expected, entry)
            if result.status != TIMED:
                hint = f" (NAME{SUFFIX} can give a launch and its arrays)" if workload.launch else ""
                self.unfit[workload.name] = f"the reference did not run on this data: {result.detail}{hint}"
                break
            found[mode] = replace(entry, checksum=result.checksum)
        return found

    def _compile(self, arm: Arm, reference: Entry) -> None:
        with contextlib.suppress(WorkerDied):
            if (seconds := self.workers.call(arm, work.warm_up, arm)) is not None:
                self.records[arm.name] = replace(self.records[arm.name], startup_seconds=seconds)
        entry = replace(reference, arm=arm, folder=self._folder(arm, reference.workload))
        result = self._attempt(work.compile_and_check, entry)
        if result.status not in (TIMED, UNSUPPORTED) and arm.reloads:
            # It may have written anywhere.
            self.workers.dismiss([arm.worker])
        if result.status != TIMED and (careful := arm.more_careful()):
            return self._compile(careful, reference)
        self.results[result.kernel][arm.name] = result
        if result.status == TIMED:
            self.entries[result.kernel][arm.name] = entry

    def _visit(self, kernel: str, worker: str, placement: int) -> dict[str, list[float]]:
        """Times a kernel's arms in one worker, and returns their samples. It starts again if one of them crashes."""
        while group := [each for each in self.entries[kernel].values() if each.arm.worker == worker]:
            try:
                results = self.workers.call(group[0].arm, work.visit, group, placement, self.random.getrandbits(32))
            except WorkerDied as death:
                self._withdraw(_death(group[self.workers.last_turn(group[0].arm)], death))
                continue
            for result in results:
                if result.status != TIMED:
                    self._withdraw(result)
            return {result.arm: result.seconds for result in results}
        return {}

    def _withdraw(self, failure: Measurement) -> None:
        del self.entries[failure.kernel][failure.arm]
        self.results[failure.kernel][failure.arm] = failure


def _death(entry: Entry, death: WorkerDied) -> Measurement:
    return entry.measurement(FAILED, detail=f"its process {str(death).splitlines()[0]}")


def gaps(run: BenchRun) -> list[str]:
    """Why the run does not show all that it was meant to."""
    timed = {each.arm for each in run.measurements if each.status == TIMED}
    # The baseline has no workgroup kernels.
    roles = (OURS, FIXED) if any(kernel.digest and not kernel.launch for kernel in run.kernels) else (OURS,)
    idle = [arm.name for arm in run.arms if arm.role in roles and not arm.absent and arm.name not in timed]
    unfit = [kernel.name for kernel in run.kernels if kernel.skipped and kernel.digest]
    return [
        *([f"no arm ran {', '.join(unfit)}"] if unfit else []),
        *([f"no kernel was timed on {', '.join(idle)}"] if idle and run.measurements else []),
    ]
