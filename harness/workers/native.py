"""Inside a worker: compile a batch on one target, and call each kernel on its inputs."""

from __future__ import annotations

import contextlib
import ctypes
import io
import os
import resource
import signal
import time
import traceback
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple, NoReturn

import numpy as np

from ..targets.hosting.host import Host
from ..targets.memory import Arena, CallImage, array_in
from ..targets.outcomes import Outcome, Trouble
from ..targets.pass_counts import NO_ACTIVITY, PassActivity
from ..targets.postc import PostcBatch, PostcTarget
from ..targets.protocol import Batch, Target, subgroup_sizes_of
from .clock import COMPILER, RUN, TOOLS, Clock
from .link import Link
from .process import Allowance
from .supervisor import describe_exit

# What `link.progress` holds: the job's position in its batch, and the call or one of the two stages before any call.
JOB, CALL = 0, 1
PREPARING, COMPILING = -1, -2

# A kernel is compiled once and barely run, so Mesa needs no cache on disk or thread pool. Neither changes its code.
_DRIVER_SETTINGS = {"MESA_SHADER_CACHE_DISABLE": "true", "LP_NUM_THREADS": "0"}


@dataclass(frozen=True, slots=True)
class Signature:
    """How a kernel is called: which arguments go as scalars, and the names of the last ones, which go by keyword."""

    is_ufunc: bool = True
    scalars: tuple[int, ...] = ()
    keywords: tuple[str, ...] = ()
    can_print: bool = False


@dataclass(frozen=True, slots=True)
class Job:
    """One kernel and its calls. With no export, the target is only asked whether it accepts the source."""

    source: str | Path
    export: str | None
    signature: Signature = Signature()
    calls: tuple[CallImage, ...] = ()
    run_seconds: float = 0.0
    counts_passes: bool = False


class Answer(NamedTuple):
    """What one call left behind. `returned` is the dtype's name and the bytes of an undecorated function's value."""

    image: bytes
    returned: tuple[str, bytes] | None
    margins_intact: bool
    printed: str = ""


@dataclass(frozen=True, slots=True)
class Run:
    """A job's answers by call, or the trouble that ended it: in call number `stopped_at`, or else before any call."""

    answers: Sequence[Answer | Trouble] = ()
    trouble: Trouble | None = None
    stopped_at: int | None = None
    passes: PassActivity = NO_ACTIVITY


def start(link: Link, memory_bytes: int | None, hook: Callable[[], None] | None, name: str = "") -> None:
    """Sets up a new worker. Lines VARIABLE=VALUE after the first in `name` are set before it loads anything."""
    for line in name.split("\n")[1:]:
        variable, _, value = line.partition("=")
        os.environ[variable] = value
    if memory_bytes is not None:
        # The address space is left alone, since drivers reserve far more of it than they use.
        with contextlib.suppress(ValueError):
            resource.setrlimit(resource.RLIMIT_DATA, (memory_bytes, resource.getrlimit(resource.RLIMIT_DATA)[1]))
    for variable, value in _DRIVER_SETTINGS.items():
        os.environ.setdefault(variable, value)
    np.seterr(all="ignore")
    if hook is not None:
        hook()


def run_batch(
    link: Link, target: Target, jobs: Sequence[Job], session: int, compiling: Allowance
) -> tuple[Trouble | None, dict[str, float]]:
    """Runs a batch, sending `(position, Run)` for each job. Returns what stopped the rest, if any, and the time spent.

    The targets of one `session` share a memo, so that a front end reads each source once.
    """
    if link.kept.get("session") != session:
        link.kept.update(session=session, memo={})
    clock = Clock()
    with _float_environment_kept():
        with clock.timing(_phase_of_compiling(target), children=TOOLS):
            units = _prepare(link, target, jobs, compiling)
            if not units:
                batch = None
            else:
                link.progress[CALL] = COMPILING
                link.send(compiling)
                try:
                    batch = _compile(target, list(units.values()), any(job.counts_passes for job in jobs))
                except Exception as error:
                    batch = target.classify(error, Outcome.COMPILER_CRASH)
        if batch is None or isinstance(batch, Trouble):
            return batch, clock.take()
        with contextlib.closing(batch):
            runner = _Runner(link, target, batch, [(position, jobs[position]) for position in units])
            if isinstance(batch, PostcBatch) and batch.host:
                runner.run_in_host(batch.host, clock)
            else:
                (runner.run_in_children if target.forks else runner.run_here)(clock)
    return None, clock.take()


def _compile(target: Target, units: Sequence[Any], counts_passes: bool) -> Batch:
    return target.compile(units, counts_passes) if isinstance(target, PostcTarget) else target.compile(units)


def _phase_of_compiling(target: Target) -> str:
    """Returns the phase that compiling is charged to. Another compiler is an outside tool, even in this process."""
    return COMPILER if isinstance(target, PostcTarget) else TOOLS


def _prepare(link: Link, target: Target, jobs: Sequence[Job], allowance: Allowance) -> dict[int, object]:
    units = {}
    link.send(allowance)
    for position, job in enumerate(jobs):
        link.progress[JOB], link.progress[CALL] = position, PREPARING
        try:
            unit = target.prepare(job.source, job.export, link.kept["memo"])
        except Exception as error:
            link.send((position, Run(trouble=target.classify(error, Outcome.COMPILER_CRASH))))
            continue
        if job.export is None:
            link.send((position, Run()))
        else:
            units[position] = unit
    return units


@contextlib.contextmanager
def _float_environment_kept() -> Iterator[None]:
    # Loading a library that was linked with -ffast-math turns on flush-to-zero, which must not outlast its batch.
    libm = ctypes.CDLL(None)
    saved = ctypes.create_string_buffer(512)
    libm.fegetenv(saved)
    try:
        yield
    finally:
        libm.fesetenv(saved)


class _Runner:
    def __init__(self, link: Link, target: Target, batch: Batch, jobs: list[tuple[int, Job]]) -> None:
        self._link = link
        self._target = target
        self._batch = batch
        self._jobs = jobs
        self._arena = Arena(max((len(call.image) for _, job in jobs for call in job.calls), default=0))

    def run_here(self, clock: Clock) -> None:
        everything, this_thread = time.process_time(), time.thread_time()
        for number, (position, job) in enumerate(self._jobs):
            # A device works while the host sleeps, so here sleep is allowed as long as work is.
            self._link.send(Allowance(job.run_seconds, job.run_seconds))
            self._link.send((position, self._run(number)))
        everything, this_thread = time.process_time() - everything, time.thread_time() - this_thread
        # The other threads are the driver's.
        clock.add({RUN: this_thread, TOOLS: max(0.0, everything - this_thread)})

    def run_in_host(self, host: Host, clock: Clock) -> None:
        """Runs the kernels in a separate host program, which is restarted when one of them ends it."""
        with clock.timing(RUN, children=RUN):
            for number, (position, job) in enumerate(self._jobs):
                self._link.send(Allowance(10 + 4 * job.run_seconds, 5 + job.run_seconds))
                was_clean = not host.is_running
                host.allow(job.run_seconds)
                run = self._run(number)
                if run.trouble and run.trouble.outcome is Outcome.CRASH and not was_clean:
                    # An earlier kernel may have spoilt the program, so this one gets a clean one before it is blamed.
                    host.stop()
                    host.allow(job.run_seconds)
                    run = self._run(number)
                self._link.send((position, run))
            host.stop()

    def run_in_children(self, clock: Clock) -> None:
        """Runs the kernels in forked children, so that a crash costs a fork, and no new worker or compilation."""
        seconds = 5 + max(job.run_seconds for _, job in self._jobs)
        self._link.send(Allowance(2 * seconds, seconds))
        positions = [position for position, _ in self._jobs]
        first = 0
        with clock.timing(RUN, children=RUN):
            while first < len(self._jobs):
                self._link.progress[JOB], self._link.progress[CALL] = positions[first], 0
                child = os.fork()
                if child == 0:
                    self._run_as_child(first)
                _, status = os.waitpid(child, 0)
                position = self._link.progress[JOB]
                if position < 0:
                    return
                if position == positions[first]:
                    self._link.send(
                        (position, Run(trouble=_trouble_of_exit(status), stopped_at=self._link.progress[CALL]))
                    )
                    first += 1
                else:
                    # An earlier kernel may have spoilt the child, so this one gets a clean one before it is blamed.
                    first = positions.index(position)

    def _run_as_child(self, first: int) -> NoReturn:
        try:
            for number, (position, job) in list(enumerate(self._jobs))[first:]:
                signal.setitimer(signal.ITIMER_PROF, job.run_seconds)
                run = self._run(number)
                signal.setitimer(signal.ITIMER_PROF, 0)
                self._link.send((position, run))
            self._link.progress[JOB] = -1
        except BaseException:
            traceback.print_exc()
        finally:
            os._exit(0)

    def _run(self, number: int) -> Run:
        position, job = self._jobs[number]
        progress = self._link.progress
        progress[JOB], progress[CALL] = position, 0
        try:
            function = self._batch.function(number)
        except Exception as error:
            return Run(trouble=self._target.classify(error, Outcome.COMPILER_CRASH))
        answers: list[Answer | Trouble] = []
        for index, call in enumerate(job.calls):
            progress[CALL] = index
            if (size := call.launch and call.launch.subgroup_size) and size not in subgroup_sizes_of(self._target):
                answers.append(Trouble(Outcome.UNJUDGED, f"it has no subgroups of {size}"))
                continue
            try:
                answers.append(_call(function, job.signature, call, self._arena))
            except Exception as error:
                trouble = self._target.classify(error, Outcome.CRASH)
                if trouble.outcome is not Outcome.UNJUDGED:
                    return Run(trouble=trouble, stopped_at=index)
                answers.append(trouble)
        counter = self._batch.counter if isinstance(self._batch, PostcBatch) else None
        return Run(answers, passes=counter.activity(number) if counter else NO_ACTIVITY)


def _call(kernel: Any, signature: Signature, call: CallImage, arena: Arena) -> Answer:
    if call.launch is None:
        return _call_function(kernel, signature, call, arena)
    with contextlib.redirect_stdout(io.StringIO()) as printed:
        answer = _call_function(kernel[call.launch.subscript], signature, call, arena)
    return answer._replace(printed=printed.getvalue())


def _call_function(function: Callable[..., Any], signature: Signature, call: CallImage, arena: Arena) -> Answer:
    arena.load(call.image)
    operands: list[Any] = [array_in(arena.memory, view) for view in call.arguments + call.outputs]
    returned = None
    if signature.is_ufunc:
        function(*operands)
    else:
        for position in signature.scalars:
            operands[position] = operands[position][()]
        split = len(operands) - len(signature.keywords)
        value = function(*operands[:split], **dict(zip(signature.keywords, operands[split:], strict=True)))
        if value is not None:
            array = np.asarray(value)
            returned = (array.dtype.name, array.tobytes())
    return Answer(arena.image(), returned, arena.margins_intact())


def _trouble_of_exit(status: int) -> Trouble:
    if os.WIFSIGNALED(status) and os.WTERMSIG(status) == signal.SIGPROF:
        return Trouble(Outcome.HANG, "the kernel did not end within its limit of CPU time")
    return Trouble(Outcome.CRASH, f"the process that ran the kernel {describe_exit(status)}")
