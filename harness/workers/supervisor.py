"""A worker's first process. It runs nothing that can hang, so it is always there to clear up.

It forks the worker proper and waits. When that ends, or when the owner closes the `lifeline` socket or is killed, it
kills all that the worker started and removes the worker's temporary folder.
"""

from __future__ import annotations

import contextlib
import gc
import os
import shutil
import signal
import tempfile
import threading
import time
import traceback
from typing import NoReturn

from .link import serve

LOG_TAIL_BYTES = 1500
_ALLOCATIONS_A_COLLECTION = 50_000


def main(lifeline: int, channel: int, progress: int) -> NoReturn:
    folder = tempfile.mkdtemp(prefix="samebits-")
    log = os.open(os.path.join(folder, "log"), os.O_RDWR | os.O_CREAT | os.O_APPEND)
    worker = os.fork()
    if worker == 0:
        os.close(lifeline)
        _become_worker(folder, log, channel, progress)
    os.close(channel)
    with contextlib.suppress(OSError):
        os.setpgid(worker, worker)

    def kill_when_lifeline_closes() -> None:
        with contextlib.suppress(OSError):
            os.read(lifeline, 1)
        _kill_group(worker)

    threading.Thread(target=kill_when_lifeline_closes, daemon=True).start()
    _, status = os.waitpid(worker, 0)
    _kill_group(worker)
    ending = describe_ending(status, log)
    _remove(folder)
    with contextlib.suppress(OSError):
        os.write(lifeline, ending)
    os._exit(0)


def collect_seldom() -> None:
    """Has the cycle collector run less often. A batch is many small objects that die together, few in cycles."""
    gc.set_threshold(_ALLOCATIONS_A_COLLECTION)


def describe_ending(status: int, log: int) -> bytes:
    """Returns how a process ended, and the last that it wrote to the file `log`."""
    tail = os.pread(log, LOG_TAIL_BYTES, max(0, os.fstat(log).st_size - LOG_TAIL_BYTES))
    return describe_exit(status).encode() + b"\n" + tail


def describe_exit(status: int) -> str:
    code = os.waitstatus_to_exitcode(status)
    if code >= 0:
        return f"exited with status {code}"
    return f"was killed by {signal.Signals(-code).name if -code in list(signal.Signals) else -code}"


def _become_worker(folder: str, log: int, channel: int, progress: int) -> NoReturn:
    try:
        os.setpgid(0, 0)
        os.set_inheritable(channel, False)
        os.dup2(log, 1)
        os.dup2(log, 2)
        os.environ["TMPDIR"] = tempfile.tempdir = folder
        collect_seldom()
        gc.enable()
        serve(channel, progress)
    except BaseException:
        traceback.print_exc()
    finally:
        os._exit(1)


def _kill_group(leader: int) -> None:
    with contextlib.suppress(ProcessLookupError, PermissionError):
        os.killpg(leader, signal.SIGKILL)


def _remove(folder: str) -> None:
    # A process that is being killed may still add a file.
    for _ in range(50):
        shutil.rmtree(folder, ignore_errors=True)
        if not os.path.exists(folder):
            return
        time.sleep(0.02)
