"""Runs a command with the recorder in each of its Python processes."""

from __future__ import annotations

import contextlib
import os
import shutil
import signal
import subprocess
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


def _python_path(recording: Recording) -> str:
    return os.pathsep.join(filter(None, [str(recording.folder / "path"), os.environ.get("PYTHONPATH")]))


@contextlib.contextmanager
def watching_this_process(recording: Recording) -> Iterator[None]:
    """Records the calls that this process makes meanwhile, and those of the processes that it starts."""
    from .interception import start

    before = os.environ.get("PYTHONPATH")
    stop = start(str(recording.folder))
    os.environ["PYTHONPATH"] = _python_path(recording)
    (recording.folder / "started").touch()
    try:
        yield
    finally:
        stop()
        os.environ.pop("PYTHONPATH", None)
        os.environ.update({} if before is None else {"PYTHONPATH": before})


def run(command: Sequence[str], recording: Recording, output_to_stderr: bool) -> Ending:
    """Runs a command on this process's terminal and files, and waits for it. SIGINT and SIGTERM are the command's."""
    received, children = [], []

    def relay(number: int, _: object) -> None:
        received.append(number)
        # A terminal has sent Ctrl-C to the command too. Another sender may have, so it is given a moment to end.
        if number != signal.SIGINT or not _has_terminal():
            timer = threading.Timer(_GRACE_SECONDS, lambda: [child.send_signal(number) for child in children])
            timer.daemon = True
            timer.start()

    numbers = [n for n in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP) if signal.getsignal(n) != signal.SIG_IGN]
    before = {number: signal.signal(number, relay) for number in numbers}
    environment = os.environ | {"PYTHONPATH": _python_path(recording)}
    try:
        children.append(
            subprocess.Popen(command, env=environment, stdout=2 if output_to_stderr else None, close_fds=False)
        )
        status = children[0].wait()
    except OSError as error:
        raise BadInput(f"cannot run {command[0]}: {error.strerror}") from None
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
