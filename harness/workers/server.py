"""The fork server: a process that imports the harness once, and forks a supervisor for each worker that is asked for.

Importing takes about a second, and forking a few milliseconds. The server itself runs no kernel and no user's code,
opens no device and starts no thread, so each worker starts as clean as a new interpreter would.
"""

from __future__ import annotations

import atexit
import contextlib
import functools
import gc
import importlib
import os
import pickle
import signal
import socket
import subprocess
import sys
import tempfile
import threading
import traceback
from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple, NoReturn

from . import supervisor

_LAUNCH = f"import sys; sys.path[:] = sys.argv[2:]; from {__name__} import serve; serve(int(sys.argv[1]))"
# The beginnings of the variables that are read only as Python starts or NumPy loads. Other values need another server.
_READ_AT_START = ("PYTHON", "LD_", "DYLD_", "GLIBC_", "MALLOC_", "LC_", "LANG", "NPY_", "NUMPY_", "OPENBLAS_", "MKL_")


class _Request(NamedTuple):
    """What a worker takes from its owner, and the modules to import before it is forked."""

    environment: Mapping[str, str]
    path: Sequence[str]
    modules: Sequence[str]


class _Server(NamedTuple):
    requests: socket.socket
    wait: Callable[[], object]


# This process's servers, by the values of the variables that are read at the start.
_servers: dict[frozenset[tuple[str, str]], _Server] = {}
_lock = threading.Lock()


def start_supervisor(lifeline: int, channel: int, progress: int, modules: Sequence[str]) -> None:
    """Has a supervisor forked with these descriptors, and with this process's variables, path and current folder."""
    environment = _worker_environment()
    key = _startup_variables(environment)
    with _lock, tempfile.TemporaryFile(buffering=0) as request, contextlib.ExitStack() as closing:
        request.write(pickle.dumps(_Request(environment, list(map(str, sys.path)), modules)))
        request.seek(0)
        folder = os.open(".", getattr(os, "O_PATH", os.O_RDONLY))
        closing.callback(os.close, folder)
        descriptors = [request.fileno(), folder, lifeline, channel, progress]
        if key in _servers:
            try:
                socket.send_fds(_servers[key].requests, [b"."], descriptors)
                return
            except ConnectionError:  # it has been killed
                _stop(_servers.pop(key))
        _servers[key] = _spawn(environment)
        socket.send_fds(_servers[key].requests, [b"."], descriptors)


def fork_server() -> None:
    """Makes this process's server a copy of this process. It is for a worker that has only just started."""
    near, far = socket.socketpair()
    if (pid := os.fork()) == 0:
        descriptor = far.detach()
        os.closerange(3, descriptor)
        os.closerange(descriptor + 1, os.sysconf("SC_OPEN_MAX"))
        serve(descriptor)
    far.close()
    _servers[_startup_variables(_worker_environment())] = _Server(near, functools.partial(os.waitpid, pid, 0))


@atexit.register
def stop_servers() -> None:
    """Ends this process's servers and waits for them, so that `time` counts the CPU of their workers."""
    while _servers:
        _stop(_servers.popitem()[1])


def _forget_servers() -> None:
    """In a forked child, leaves the servers to the parent."""
    global _lock
    _lock = threading.Lock()
    while _servers:
        _servers.popitem()[1].requests.close()


os.register_at_fork(after_in_child=_forget_servers)


def _stop(server: _Server) -> None:
    server.requests.close()
    server.wait()


def _spawn(environment: Mapping[str, str]) -> _Server:
    near, far = socket.socketpair()
    with far:
        process = subprocess.Popen(
            [sys.executable, "-P", "-c", _LAUNCH, str(far.fileno()), *map(str, sys.path)],
            pass_fds=[far.fileno()],
            stdin=subprocess.DEVNULL,
            stdout=subprocess.DEVNULL,
            # Ctrl-C is for the owner alone.
            start_new_session=True,
            env=environment,
        )
    return _Server(near, process.wait)


def _worker_environment() -> dict[str, str]:
    # What a compiler prints is stored and published, and a Dask worker or pytest may have been given the token.
    inherited = {name: value for name, value in os.environ.items() if name != "GITHUB_TOKEN"}
    # NumPy's BLAS would start a thread for each core, and nothing here uses it.
    # A string must have one hash in CPython's worker and in a target's.
    return inherited | {"OPENBLAS_NUM_THREADS": "1", "PYTHONHASHSEED": "0"}


def _startup_variables(environment: Mapping[str, str]) -> frozenset[tuple[str, str]]:
    return frozenset(item for item in environment.items() if item[0].startswith(_READ_AT_START))


def serve(descriptor: int) -> NoReturn:
    """Forks a supervisor for each request on this socket, until the owner closes it or dies."""
    # Each supervisor's lifeline is held open until it has been reaped, and so its CPU time counted.
    lifelines: dict[int, int] = {}

    def reap(*_: object) -> None:
        for pid in list(lifelines):
            with contextlib.suppress(ChildProcessError):  # a second signal has interrupted this loop
                if os.waitpid(pid, os.WNOHANG)[0]:
                    os.close(lifelines.pop(pid))

    try:
        gc.disable()
        signal.signal(signal.SIGCHLD, reap)
        requests = socket.socket(fileno=descriptor)
        while received := socket.recv_fds(requests, 1, 5)[1]:
            request, folder, lifeline, channel, progress = received
            _take_on(request, folder)
            signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGCHLD])
            if (pid := os.fork()) == 0:
                for unneeded in (requests.detach(), *lifelines.values()):
                    os.close(unneeded)
                signal.signal(signal.SIGCHLD, signal.SIG_DFL)
                signal.pthread_sigmask(signal.SIG_UNBLOCK, [signal.SIGCHLD])
                os.setsid()
                supervisor.main(lifeline, channel, progress)
            lifelines[pid] = lifeline
            signal.pthread_sigmask(signal.SIG_UNBLOCK, [signal.SIGCHLD])
            os.close(channel)
            os.close(progress)
    except BaseException:
        traceback.print_exc()
    finally:
        os._exit(0)


def _take_on(request: int, folder: int) -> None:
    """Takes on the owner's variables, path and folder, and imports the modules that it names."""
    with open(request, "rb") as file:
        environment, sys.path[:], modules = pickle.load(file)
    os.fchdir(folder)
    os.close(folder)
    os.environ.clear()
    os.environ.update(environment)
    tempfile.tempdir = None
    importlib.invalidate_caches()
    for module in modules:
        with contextlib.suppress(Exception):  # the worker meets the same error, and reports it
            importlib.import_module(module)
    # A worker's collector then leaves these objects alone, and their pages stay shared.
    gc.freeze()
