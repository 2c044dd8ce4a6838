"""The campaign's end of a Dask cluster: an executor like a JudgePool."""

from __future__ import annotations

import contextlib
import logging
import threading
import time
import uuid
from collections.abc import Callable, Sequence
from concurrent.futures import Future
from dataclasses import replace
from typing import Any

from ....compiler.options import Tools
from ...errors import BadInput, Unavailable
from ...targets import Target
from ...workers.process import WorkerDied
from . import remote
from .shipping import PackedJob, code_digest, pack, tool_variables, unpack

_CONNECT_SECONDS = 15
_POLL_SECONDS = 1.0
# How long a cluster may have no worker, while they are being started or replaced.
_EMPTY_SECONDS = 300.0


class Cluster:
    """`submit(function, *args)` runs `function(judge, *args)` on a worker that has been found able to run `targets`.

    `jobs` follows the number of threads in the cluster. Dask runs the jobs of a lost worker again on another.
    """

    def __init__(self, address: str, targets: Sequence[Target], say: Callable[[str], None]) -> None:
        self._address, self._say = address, say
        self._tools = Tools.from_environment()
        self._packed_job = PackedJob(
            uuid.uuid4().hex, code_digest(), tool_variables(self._tools), pack(targets, self._tools)
        )
        self._client = _connect(address)
        # Dask drops a job once nothing refers to it.
        self._running: dict[Future[Any], Any] = {}
        self._closed = threading.Event()
        self._threads: int | None = None
        self._last_had_workers = time.monotonic()
        self._failure = ""
        self._count_threads()
        self._watcher = threading.Thread(target=self._watch, daemon=True)
        self._watcher.start()

    def __enter__(self) -> Cluster:
        return self

    def __exit__(self, *_: object) -> None:
        self.shutdown()

    @property
    def jobs(self) -> int:
        return self._threads or 1

    def submit(self, function: Callable[..., Any], /, *args: Any) -> Future[Any]:
        packed_job = replace(self._packed_job, job=pack((function, args), self._tools))
        result: Future[Any] = Future()
        try:
            task = self._client.submit(remote.run_packed_job, packed_job, key=f"samebits-{uuid.uuid4().hex}")
        except Exception as error:
            raise self._lost(error) from None
        self._running[result] = task
        task.add_done_callback(lambda _: self._pass_on_result(result))
        if self._failure:
            self._fail_all()
        return result

    def shutdown(self, wait: bool = True) -> None:
        """Kills running jobs and disconnects from the cluster."""
        if self._closed.is_set():
            return
        self._closed.set()
        self._running.clear()
        with contextlib.suppress(Exception):
            if not self._failure:
                self._client.run(remote.end_campaign, self._packed_job.campaign, on_error="ignore")
        with contextlib.suppress(Exception):
            self._client.close()

    def _pass_on_result(self, result: Future[Any]) -> None:
        from distributed import KilledWorker

        if (task := self._running.pop(result, None)) is None:
            return
        try:
            # If the worker has gone with the answer, it is quicker to ask again than to wait here.
            result.set_result(unpack(task.result(timeout=_CONNECT_SECONDS), self._tools))
        except (KilledWorker, TimeoutError) as error:
            result.set_exception(WorkerDied(f"the Dask worker was lost: {error}"))
        except BaseException as error:
            is_the_jobs = task.status == "error" and "In a worker" in "".join(getattr(error, "__notes__", ()))
            result.set_exception(error if is_the_jobs or isinstance(error, WorkerDied) else self._lost(error))

    def _lost(self, error: BaseException) -> Unavailable:
        cause = error.__cause__ or error
        if isinstance(cause, ImportError) or "No module named" in f"{error} {cause}":
            return Unavailable(f"the scheduler and workers at {self._address} all need samebits installed: {cause}")
        why = getattr(error, "reason", None) or " ".join(str(error).split()) or type(error).__name__
        return Unavailable(f"the Dask cluster at {self._address} failed: {why}. `samebits fuzz --resume` goes on")

    def _watch(self) -> None:
        while not self._failure and not self._closed.wait(_POLL_SECONDS):
            self._count_threads()
        self._fail_all()

    def _count_threads(self) -> None:
        try:
            threads = sum(self._client.nthreads().values())
        except Exception as error:
            self._failure = str(self._lost(error))
            return
        if threads != self._threads and not self._closed.is_set():
            self._say(f"Threads in the cluster: {threads}." + " Waiting for a worker." * (not threads))
        self._threads = threads
        if threads:
            self._last_had_workers = time.monotonic()
        elif time.monotonic() - self._last_had_workers > _EMPTY_SECONDS:
            self._failure = str(self._lost(TimeoutError(f"it has had no worker for {_EMPTY_SECONDS:g} seconds")))

    def _fail_all(self) -> None:
        for result in list(self._running):
            if self._running.pop(result, None) is not None:
                result.set_exception(Unavailable(self._failure))


def _connect(address: str) -> Any:
    try:
        from distributed import Client
    except ImportError:
        raise Unavailable("Dask is not installed. Install it with: pip install 'samebits[dask]'") from None
    # Its log has tracebacks for what is reported here in a line.
    for name in ("distributed", "distributed.client"):
        logging.getLogger(name).setLevel(logging.CRITICAL)
    try:
        if not address.strip():
            raise ValueError("it is empty")
        return Client(address, timeout=_CONNECT_SECONDS, set_as_default=False)
    except (ValueError, TypeError) as error:
        raise BadInput(f"{address!r} is not a scheduler's address such as tcp://127.0.0.1:8786: {error}") from None
    except (OSError, RuntimeError) as error:
        raise Unavailable(f"cannot reach the Dask scheduler at {address}: {error}") from None
