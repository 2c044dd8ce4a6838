"""The kernels that a diff builds: the benchmarks, the stored cases, and generated ones."""

from __future__ import annotations

from dataclasses import dataclass
from functools import partial

from ... import corpus
from ...generators import generate
from ...oracles import casefile
from ...oracles.case import Launch
from ..bench.data import make_arrays
from ..bench.workloads import Workload, find_workloads
from ..judge.tasks import Task
from ..targets.base import Kernel
from ..workers.racing import MakeArrays

_SCALE = 0.25  # of a benchmark's data


@dataclass(frozen=True, slots=True)
class Subject:
    """A kernel to build twice. A `task` has inputs that the oracle judges; a benchmark has `arrays` instead."""

    name: str
    kernel: Kernel
    task: Task | None = None
    arrays: MakeArrays | None = None
    launch: Launch | None = None  # of a benchmark that is a workgroup kernel


def corpus_subjects() -> list[Subject]:
    # The layouts of one benchmark have the same code.
    workloads = {each.code: each for each in reversed(find_workloads(scale=_SCALE)[0])}
    stored = {
        f"{each.parent.name}/{each.name}": Task.of_stored(casefile.read_case(each)) for each in corpus.case_folders()
    }
    benchmarks = [_of_workload(each) for each in reversed(workloads.values())]
    return benchmarks + [_of_task(name, task) for name, task in stored.items() if task.case]


def generated_subjects(seed: int, indices: range) -> list[Subject]:
    """The valid kernels at these places of a campaign, less those that only repeat the one before."""
    trials = {index: generate(seed, index) for index in indices}
    kept = {index: each for index, each in trials.items() if each.case and not each.passes_off}
    return [_of_task(f"generated/{seed}-{index}", Task(each.case, each.source)) for index, each in kept.items()]


def _of_workload(workload: Workload) -> Subject:
    arrays = partial(make_arrays, workload.operands)
    return Subject(f"bench/{workload.name}", workload.kernel, arrays=arrays, launch=workload.launch)


def _of_task(name: str, task: Task) -> Subject:
    assert task.case
    return Subject(name, Kernel(task.case.program, task.case.entry, str(task.source), str(task.source)), task)
