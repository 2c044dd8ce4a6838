"""Runs a command with the recorder in each of its Python processes."""

from __future__ import annotations

import contextlib
import os
import shutil
import signal
import subprocess
import sys
import tempfile
import threading
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from ...oracles.ordinary import hooks
from ..errors import BadInput
from . import startup
from .recording import Recording

_GRACE_SECONDS = 1.0


@dataclass(frozen=True, slots=True)
class Ending:
    """How a command ended. A negative `status` is the signal that killed it."""

    status: int
    was_interrupted: bool

    def __str__(self) -> str:
        return f"exited with status {self.status}" if self.status >= 0 else f"was killed by signal {-self.status}"


@contextlib.contextmanager
def new_recording() -> Iterator[Recording]:
    """Yields an empty recording that only this user can read, and removes it afterwards."""
    with tempfile.TemporaryDirectory(prefix="samebits-watch-", ignore_cleanup_errors=True) as name:
        folder = Path(name).absolute()
        (folder / "path").mkdir()
        shutil.copyfile(startup.__file__, folder / "path" / "sitecustomize.py")
        shutil.copyfile(hooks.__file__, folder / "hooks.py")
        (folder / "environment").write_text(startup.environment())
        yield Recording(folder)


def watching_variables(recording: Recording) -> dict[str, str]:
    """Returns the environment variables that make a Python record."""
    return {"PYTHONPATH": os.pathsep.join(filter(None, [str(recording.folder / "path"), os.environ.get("PYTHONPATH")]))}


def run(command: Sequence[str], recording: Recording, output_to_stderr: bool) -> Ending:
    """Runs a command on this process's terminal and files, and waits for it. SIGINT and SIGTERM are the command's."""
    try:
        child = subprocess.Popen(
            command,
            env=os.environ | watching_variables(recording),
            stdout=sys.stderr if output_to_stderr else None,
            close_fds=False,
        )
    except OSError as error:
        raise BadInput(f"cannot run {command[0]}: {error.strerror}") from None
    received = []

    def relay(number: int, _: object) -> None:
        received.append(number)
        # A terminal has sent Ctrl-C to the command too. Another sender may have, so it is given a moment to end.
        if number != signal.SIGINT or not _has_terminal():
            timer = threading.Timer(_GRACE_SECONDS, child.send_signal, [number])
            timer.daemon = True
            timer.start()

    numbers = [n for n in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP) if signal.getsignal(n) != signal.SIG_IGN]
    before = {number: signal.signal(number, relay) for number in numbers}
    try:
        status = child.wait()
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)
    # A command may take Ctrl-C in its stride, as an interactive Python does.
    return Ending(status, any(number != signal.SIGINT or status for number in received))


def _has_terminal() -> bool:
    """Whether this process is in the foreground of a terminal."""
    with contextlib.suppress(OSError), open("/dev/tty", "rb", buffering=0) as terminal:
        return os.tcgetpgrp(terminal.fileno()) == os.getpgrp()
    return False
