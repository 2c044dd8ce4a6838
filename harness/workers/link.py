"""The worker's end of the connection: it runs the functions that its owner sends."""

from __future__ import annotations

import mmap
import os
import pickle
import resource
import traceback
from collections.abc import Callable
from multiprocessing.connection import Connection
from typing import Any

from ...oracles.nesting import deep_recursion

EVENT, RETURNED, RAISED = range(3)
# The shared memory has two integers for the work, and then the supervisor's process id.
PROGRESS_BYTES, SUPERVISOR = 24, 2


class Link:
    """The first argument of every function that runs in a worker.

    `kept` lasts from call to call. `progress` is two integers of shared memory, which the owner can still read after a
    crash.
    """

    def __init__(self, connection: Connection, progress: memoryview) -> None:
        self._connection = connection
        self.progress = progress
        self.kept: dict[str, Any] = {}

    def send(self, event: object) -> None:
        self._connection.send((EVENT, event))


@deep_recursion()  # a user's kernel may be a very deep tree
def pack(message: object) -> bytes:
    return pickle.dumps(message)


def shared_progress(descriptor: int) -> memoryview:
    return memoryview(mmap.mmap(descriptor, PROGRESS_BYTES)).cast("q")


def serve(channel: int, progress: int) -> None:
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    connection = Connection(channel)
    link = Link(connection, shared_progress(progress))
    link.progress[SUPERVISOR] = os.getppid()
    # An error while setting up ends the worker, and its owner gets the traceback from the log.
    setup, args = connection.recv()
    setup(link, *args)
    while True:
        connection.send_bytes(reply_to(_run, link, connection.recv_bytes()))


def _run(link: Link, request: bytes) -> Any:
    function, args = pickle.loads(request)
    return function(link, *args)


def reply_to(function: Callable[..., Any], *args: Any) -> bytes:
    """Calls a function, and returns a message with what it returned or raised."""
    try:
        return pack((RETURNED, function(*args)))
    except Exception as error:
        return _pickled(error)


def _pickled(error: Exception) -> bytes:
    trace = "In a worker:\n" + traceback.format_exc()
    error.add_note(trace)
    try:
        reply = pickle.dumps((RAISED, error))
        pickle.loads(reply)
    except Exception:
        stand_in = RuntimeError(f"{type(error).__name__}: {error}")
        stand_in.add_note(trace)
        return pickle.dumps((RAISED, stand_in))
    return reply
