"""Runs compiled code in a forked child of a worker, so that whatever it damages ends with the child."""

from __future__ import annotations

import os
import pickle
import tempfile
from collections.abc import Callable
from typing import TypeVar

from .link import RAISED, reply_to
from .process import WorkerDied
from .supervisor import describe_ending

T = TypeVar("T")


def in_a_child(work: Callable[[], T]) -> T:
    """Returns what `work` returns in a child process, or raises what it raised. Raises WorkerDied if it dies."""
    with tempfile.TemporaryFile() as log, tempfile.TemporaryFile(buffering=0) as reply:
        child = os.fork()
        if child == 0:
            try:
                os.dup2(log.fileno(), 1)
                os.dup2(log.fileno(), 2)
                reply.write(reply_to(work))
            finally:
                os._exit(0)
        _, status = os.waitpid(child, 0)
        if status or not reply.tell():
            raise WorkerDied(describe_ending(status, log.fileno()).decode(errors="replace").strip())
        reply.seek(0)
        kind, value = pickle.loads(reply.read())
    if kind == RAISED:
        raise value
    return value
