"""The workers of ordinary Python. This imports little, so that a command can start them while it imports the rest."""

from __future__ import annotations

import contextlib
import functools
import os
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path

from ..targets.foreign import warm_up
from ..targets.protocol import BUILDS_VARIABLE
from .link import Link
from .process import Worker

# The name of the worker in which nothing is jitted.
PYTHON = ""


class NamedWorkers:
    """One worker for CPython and one for each target, by name, and a `folder` that they share until `close`.

    Each calls `hook` first.
    """

    def __init__(self, hook: Callable[[], None] | None = None) -> None:
        self._hook = hook
        self._workers: dict[str, Worker] = {}
        self._roots: dict[str, tuple[str, ...]] = {}
        self._is_abandoned = False

    @functools.cached_property
    def _scratch(self) -> tempfile.TemporaryDirectory[str]:
        return tempfile.TemporaryDirectory(prefix="samebits-", ignore_cleanup_errors=True)

    @property
    def folder(self) -> Path:
        return Path(self._scratch.name)

    def get(self, name: str, roots: tuple[str, ...] = (), warm: bool = False) -> Worker:
        """Returns a worker that can import from `roots`. A new one loads its compiler at once if it is to be `warm`."""
        if self._is_abandoned:
            raise KeyboardInterrupt
        # Two projects may each have a module of one name.
        if name in self._workers and roots and self._roots.setdefault(name, roots) != roots:
            self._workers[name].stop()
        if name not in self._workers or not self._workers[name].alive:
            self._workers[name] = Worker(
                _start, self.folder, name, self._hook, warm, imports=[f"{__package__}.ordinary"]
            )
            self._roots.pop(name, None)
        if roots:
            self._roots[name] = roots
        return self._workers[name]

    def stop(self, name: str | None = None) -> None:
        """Ends one worker, or all. Another is started when it is needed."""
        workers = [worker for own, worker in self._workers.items() if name in (None, own)]
        for worker in workers:
            worker.request_stop()
        for worker in workers:
            worker.stop()

    def abandon(self) -> None:
        """Has the workers killed, and makes `get` raise KeyboardInterrupt from now on. Any thread may call this."""
        self._is_abandoned = True
        for worker in list(self._workers.values()):
            worker.request_stop()

    def close(self) -> None:
        self.stop()
        if scratch := vars(self).pop("_scratch", None):
            scratch.cleanup()


def _start(link: Link, folder: Path, name: str, hook: Callable[[], None] | None, warm: bool) -> None:
    link.kept["folder"] = folder
    # A script may parse its command line when it is imported.
    del sys.argv[1:]
    # `cache=True` must neither load stale code nor write beside the user's files.
    os.environ["NUMBA_CACHE_DIR"] = str(folder / "numba")
    # On a busy machine, threads that spin while they wait would use up a call's CPU time, and pass for a hang.
    os.environ.setdefault("OMP_WAIT_POLICY", "PASSIVE")
    os.environ[BUILDS_VARIABLE] = str(folder / "builds")
    from ...oracles.ordinary import unjit

    if name == PYTHON:
        unjit.install()
    else:
        # Or CPython would be compared with itself.
        os.environ["NUMBA_DISABLE_JIT"] = "0"
    if hook is not None:
        hook()
    if warm:
        # The first function meets the same error, and reports it.
        with contextlib.suppress(Exception):
            warm_up(name)
