"""Executors whose jobs each get a Judge: in processes of their own, or in threads of this one."""

from __future__ import annotations

import contextlib
import queue
from collections.abc import Callable, Sequence
from concurrent.futures import Executor, Future, ThreadPoolExecutor
from functools import partial
from typing import Any, TypeVar

from ...oracles.nesting import deep_recursion
from ..workers.link import Link
from ..workers.process import Worker, WorkerDied
from ..workers.server import fork_server, stop_servers
from . import Judge
from .ordinary.verdicts import FirstVerdict

T = TypeVar("T")


class JudgePool(Executor):
    """`submit(function, *args)` runs `function(judge, *args)` in one of `jobs` processes, which all start at once.

    Unlike the standard process pool, it outlives the death of a process, can kill running work, and leaves nothing
    behind when its owner is killed. `tell` gets what the judges tell. The modules `imports` are imported once for all.
    """

    def __init__(self, jobs: int, judge_type: type[Judge] = Judge, imports: Sequence[str] = ()) -> None:
        self.jobs = jobs
        self.tell: Callable[[FirstVerdict], None] = lambda _: None
        self._start = partial(Worker, _open_judge, judge_type, imports=[judge_type.__module__, *imports])
        self._closed = False
        self._workers = [self._start() for _ in range(jobs)]
        # Last in, first out, so that light work stays with the processes that are warm.
        self._free: queue.LifoQueue[int] = queue.LifoQueue()
        for slot in range(jobs):
            self._free.put(slot)
        self._threads = ThreadPoolExecutor(jobs)

    def submit(self, function: Callable[..., T], /, *args: Any) -> Future[T]:  # pyright: ignore[reportIncompatibleMethodOverride]
        return self._threads.submit(self._run, function, args)

    def shutdown(self, wait: bool = True, *, cancel_futures: bool = False) -> None:
        """Stops the processes. Without `wait`, running work is killed."""
        if self._closed:
            return
        self._threads.shutdown(wait, cancel_futures=cancel_futures or not wait)
        self._closed = True
        for worker in self._workers:
            if wait and worker.alive:
                # A judge that closes its own workers waits for them, so `time` counts their CPU.
                with contextlib.suppress(WorkerDied):
                    worker.call(_close_judge)
            worker.request_stop()
        self._threads.shutdown()
        for worker in self._workers:
            worker.stop()

    def __exit__(self, error_type: type[BaseException] | None, *_: object) -> None:
        self.shutdown(wait=error_type is None)

    def _run(self, function: Callable[..., T], args: tuple[Any, ...]) -> T:
        slot = self._free.get()
        try:
            if not self._workers[slot].alive and not self._closed:
                self._workers[slot] = self._start()
            if self._closed:
                raise WorkerDied("the pool was shut down")
            return self._workers[slot].call(_with_judge, function, *args, on_event=self.tell)
        finally:
            self._free.put(slot)


class JudgeThreads(Executor):
    """Runs `function(judge, *args)` in `jobs` threads, each with a judge. The first is given, and is not closed.

    It is for ordinary Python, whose work is in the judges' workers, so it saves starting a process for each.
    """

    def __init__(self, jobs: int, first: Judge) -> None:
        self.jobs = jobs
        self.tell: Callable[[FirstVerdict], None] = lambda _: None
        self._judges = [first, *(Judge() for _ in range(jobs - 1))]
        self._free: queue.LifoQueue[Judge] = queue.LifoQueue()
        for judge in reversed(self._judges):
            self._free.put(judge)
        self._threads = ThreadPoolExecutor(jobs)

    def submit(self, function: Callable[..., T], /, *args: Any) -> Future[T]:  # pyright: ignore[reportIncompatibleMethodOverride]
        return self._threads.submit(self._run, function, args)

    def shutdown(self, wait: bool = True, *, cancel_futures: bool = False) -> None:
        """Without `wait`, running work is killed, and the first judge can run no more ordinary Python."""
        for judge in () if wait else self._judges:
            judge.runner.workers.abandon()
        try:
            self._threads.shutdown(cancel_futures=cancel_futures or not wait)
        finally:
            for judge in self._judges[1:]:
                judge.close()

    def __exit__(self, error_type: type[BaseException] | None, *_: object) -> None:
        self.shutdown(wait=error_type is None)

    @deep_recursion()
    def _run(self, function: Callable[..., T], args: tuple[Any, ...]) -> T:
        judge = self._free.get()
        judge.tell = self.tell
        try:
            return function(judge, *args)
        finally:
            self._free.put(judge)


def _open_judge(link: Link, judge_type: type[Judge]) -> None:
    fork_server()
    judge = link.kept["judge"] = judge_type()
    judge.tell = link.send


def _close_judge(link: Link) -> None:
    link.kept["judge"].close()
    stop_servers()


def _with_judge(link: Link, function: Callable[..., T], *args: Any) -> T:
    with deep_recursion():
        return function(link.kept["judge"], *args)
