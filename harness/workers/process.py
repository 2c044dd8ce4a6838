"""The owner's end of a worker process."""

from __future__ import annotations

import contextlib
import socket
import sys
import tempfile
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from multiprocessing.connection import Connection
from typing import Any, TypeVar

import psutil

from .link import EVENT, PROGRESS_BYTES, RAISED, SUPERVISOR, pack, shared_progress
from .server import start_supervisor

T = TypeVar("T")

_LONGEST_POLL_SECONDS = 1.0
_COMPILER = f"{__name__.partition('.')[0]}.compiler."


class WorkerDied(Exception):
    """The worker ended in the middle of a call."""


class WorkerHung(WorkerDied):
    """The worker used up its allowance, and was killed."""


class OutOfTime(WorkerDied):
    """The caller's deadline passed, through no fault of the worker."""


@dataclass(frozen=True, slots=True)
class Allowance:
    """How long a worker may stay silent, in CPU time and asleep. Waiting for a core counts as neither."""

    cpu_seconds: float
    idle_seconds: float


class Worker:
    """A process that runs `function(link, *args)` on request. It starts with `setup(link, *args)`.

    Once it has died it stays dead, and the owner makes another. The fork server imports the modules `imports` for it.
    """

    def __init__(
        self, setup: Callable[..., None], *args: Any, imports: Sequence[str] = (), redact: Callable[[str], str] = str
    ) -> None:
        self._redact = redact
        self._lifeline, far_lifeline = socket.socketpair()
        channel, far_channel = socket.socketpair()
        with far_lifeline, far_channel, tempfile.TemporaryFile() as shared:
            shared.truncate(PROGRESS_BYTES)
            self.progress = shared_progress(shared.fileno())
            # The backends that the owner has loaded are those that the worker will be asked for.
            modules = [setup.__module__, *imports, *(name for name in list(sys.modules) if name.startswith(_COMPILER))]
            start_supervisor(far_lifeline.fileno(), far_channel.fileno(), shared.fileno(), modules)
        self._connection = Connection(channel.detach())
        self._connection.send((setup, args))

    @property
    def alive(self) -> bool:
        return not self._connection.closed

    def call(
        self,
        function: Callable[..., T],
        *args: Any,
        allowance: Allowance | None = None,
        on_event: Callable[[Any], None] | None = None,
        deadline: float | None = None,
    ) -> T:
        """Runs `function` in the worker. Raises what it raised, or WorkerDied. It may send a new Allowance."""
        try:
            self._send((function, args))
            while True:
                if allowance is not None:
                    self._await_message(allowance, deadline)
                kind, value = self._receive()
                if kind != EVENT:
                    break
                if isinstance(value, Allowance):
                    allowance = value
                elif on_event is not None:
                    on_event(value)
        except BaseException:
            self.stop()
            raise
        if kind == RAISED:
            raise value
        return value

    def request_stop(self) -> None:
        """Has the worker killed, without waiting. Any thread may call this."""
        with contextlib.suppress(OSError):
            self._lifeline.shutdown(socket.SHUT_WR)

    def stop(self) -> str:
        """Kills the worker and waits until its files are gone. Returns how it ended, and the last that it printed."""
        if not self.alive:
            return ""
        self.request_stop()
        self._connection.close()
        with self._lifeline, self._lifeline.makefile("rb") as report:
            ending = report.read().decode(errors="replace").strip()
        return self._redact(ending) or "ended for no known reason"

    def resident_bytes(self) -> int:
        with contextlib.suppress(psutil.Error):
            return sum(child.memory_info().rss for child in self._supervisor().children())
        return 0

    def _supervisor(self) -> psutil.Process:
        if not (pid := self.progress[SUPERVISOR]):  # it has yet to be forked
            raise psutil.NoSuchProcess(pid)
        return psutil.Process(pid)

    def _send(self, message: object) -> None:
        try:
            self._connection.send_bytes(pack(message))
        except OSError:
            raise WorkerDied(self.stop()) from None

    def _receive(self) -> tuple[int, Any]:
        try:
            return self._connection.recv()
        except (EOFError, OSError):
            raise WorkerDied(self.stop()) from None

    def _await_message(self, allowance: Allowance, deadline: float | None) -> None:
        # Nearly every message comes within the first poll, so the usual path measures nothing.
        first = last = None
        idle = 0.0
        poll = min(_LONGEST_POLL_SECONDS, allowance.idle_seconds / 4, allowance.cpu_seconds / 4)
        while not self._connection.poll(poll):
            if deadline is not None and time.monotonic() > deadline:
                raise OutOfTime
            used, runnable = self._usage()
            if first is None or last is None:
                first = last = used
            if not runnable and used - last < poll / 10:
                idle += poll
            last = used
            if used - first > allowance.cpu_seconds:
                raise WorkerHung("did not end within its limit of CPU time")
            if idle >= allowance.idle_seconds:
                raise WorkerHung("did not end, and was using no CPU")

    def _usage(self) -> tuple[float, bool]:
        """The CPU time of the worker and all below it, and whether any of them wants a core or the disk."""
        used, runnable = 0.0, False
        with contextlib.suppress(psutil.Error):
            supervisor = self._supervisor()
            for process in [supervisor, *supervisor.children(recursive=True)]:
                with contextlib.suppress(psutil.Error):
                    used += sum(process.cpu_times()[:4])
                    runnable |= process.status() in (psutil.STATUS_RUNNING, psutil.STATUS_DISK_SLEEP)
        return used, runnable
