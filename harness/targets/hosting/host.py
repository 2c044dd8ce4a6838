"""The process of a program that was linked with host.c."""

from __future__ import annotations

import contextlib
import os
import re
import resource
import shlex
import signal
import struct
import subprocess
from collections.abc import Sequence
from pathlib import Path

from ....compiler.errors import ToolMissing
from ..outcomes import Outcome, Trouble

SANITIZER = "the sanitizer"
RETURNED_BYTES = 16

_READY = b"ready"
_REPORT_LINES = 12
# Kernels allocate nothing, and the leak checker cannot run where ptrace is not allowed. A wild access is a crash like
# any other, and may be the C compiler's fault, so the sanitizer is not to report it.
_SANITIZER_SETTINGS = {
    "ASAN_OPTIONS": "detect_leaks=0:symbolize=0:handle_segv=0:handle_sigbus=0:handle_sigfpe=0",
    "UBSAN_OPTIONS": "halt_on_error=1:symbolize=0:handle_segv=0:handle_sigbus=0:handle_sigfpe=0",
}
_REPORT = re.compile(r"runtime error: .*|(?<=ERROR: )\w+Sanitizer: [\w-]+")


class HostFailure(RuntimeError):
    """A call ended the program, or wrote where it must not."""

    def __init__(self, trouble: Trouble) -> None:
        super().__init__(trouble)
        self.trouble = trouble

    def __str__(self) -> str:
        return self.trouble.detail


class Host:
    """Calls kernels in a host program, which starts at the first call, and again after a call that ended it.

    `keep_alive` is whatever owns the program's file, and lives as long as any kernel that may start it does.
    """

    def __init__(self, command: Sequence[str], log: Path, keep_alive: object = None) -> None:
        self._keep_alive = keep_alive
        self._command = command
        self._log = log
        self._process: subprocess.Popen[bytes] | None = None
        self._microseconds = 0

    @property
    def is_running(self) -> bool:
        return self._process is not None

    def allow(self, seconds: float) -> None:
        """Limits the total CPU time of all the calls from the next one on."""
        self._microseconds = max(1, int(seconds * 1e6))

    def call(
        self, entry: int, words: Sequence[int], guards: Sequence[tuple[int, int]], memory: bytes
    ) -> tuple[bytes, bytes]:
        """Calls one entry. Returns the memory as the call left it, and the bytes of its returned value."""
        process = self._process or self.start()
        assert process.stdin and process.stdout
        numbers = [entry, self._microseconds, len(words), len(guards), len(memory), *words]
        numbers += [number for guard in guards for number in guard]
        self._microseconds = 0
        with contextlib.suppress(BrokenPipeError):
            process.stdin.write(struct.pack(f"<{len(numbers)}q", *numbers) + memory)
            process.stdin.flush()
        reply = process.stdout.read(len(memory) + RETURNED_BYTES)
        if len(reply) < len(memory) + RETURNED_BYTES:
            raise HostFailure(self._ending(process))
        return reply[: len(memory)], reply[len(memory) :]

    def start(self) -> subprocess.Popen[bytes]:
        """Starts the program. Raises ToolMissing if it never gets ready, since that is no kernel's fault."""
        try:
            with self._log.open("wb") as log:
                self._process = process = subprocess.Popen(
                    self._command,
                    stdin=subprocess.PIPE,
                    stdout=subprocess.PIPE,
                    stderr=log,
                    cwd=self._log.parent,
                    env=os.environ | _SANITIZER_SETTINGS,
                    preexec_fn=_set_limits,
                )
        except OSError as error:
            raise ToolMissing(f"cannot run {self._command[0]}: {error.strerror}") from None
        assert process.stdout
        if process.stdout.read(len(_READY)) != _READY:
            self.stop()
            raise ToolMissing(f"`{shlex.join(self._command)}` does not start: {self._printed()}".removesuffix(": "))
        return process

    def stop(self) -> None:
        if process := self._process:
            self._process = None
            process.kill()
            with contextlib.suppress(BrokenPipeError), process:
                pass
            process.wait()

    def _printed(self) -> str:
        return "\n".join(self._log.read_text(errors="replace").strip().splitlines()[:_REPORT_LINES])

    def _ending(self, process: subprocess.Popen[bytes]) -> Trouble:
        code = process.wait()
        self.stop()
        printed = self._printed()
        if report := _REPORT.search(printed):
            return Trouble(Outcome.CRASH, f"{SANITIZER} reports {report[0]}\n{printed}", SANITIZER)
        if code == -signal.SIGPROF:
            return Trouble(Outcome.HANG, "the kernel did not end within its limit of CPU time")
        names = {-each.value: each.name for each in signal.Signals}
        ending = f"was killed by {names.get(code, -code)}" if code < 0 else f"exited with status {code}"
        return Trouble(Outcome.CRASH, f"the process that ran the kernel {ending}\n{printed}".strip())


def _set_limits() -> None:
    # The address sanitizer reserves terabytes that it never touches, which a worker's limit would refuse.
    most = resource.getrlimit(resource.RLIMIT_DATA)[1]
    resource.setrlimit(resource.RLIMIT_DATA, (most, most))
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
