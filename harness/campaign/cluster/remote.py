"""What runs on a Dask worker. It only passes bytes to and from judges, which are processes of their own.

So a Dask worker runs no native code and holds no lock of Python's for long, and may be a daemonic process. Its judges
go when it does, when the campaign ends, or when a campaign that was killed has left them idle.
"""

from __future__ import annotations

import os
import threading
from typing import Any

from ....compiler.options import Tools
from ...errors import Unavailable
from ...judge import Judge
from ...judge.availability import require_with
from ...judge.pool import JudgePool
from ..work import judge_chunk
from .shipping import PackedJob, code_digest, pack, unpack

_IDLE_SECONDS = 30.0


class _JudgeCache:
    """One Dask worker's judges, each in a pool of one. An idle one has the timer that will end it."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._campaigns: dict[JudgePool, str] = {}
        self._idle: dict[JudgePool, threading.Timer] = {}

    def borrow(self, campaign: str) -> tuple[JudgePool, bool]:
        """Returns an idle pool of this campaign or else a new one, and whether it is new."""
        with self._lock:
            for pool in reversed(self._idle):
                if self._campaigns[pool] == campaign:
                    self._idle.pop(pool).cancel()
                    return pool, False
            self._campaigns[pool := JudgePool(1, imports=[judge_chunk.__module__])] = campaign
            return pool, True

    def give_back(self, pool: JudgePool) -> None:
        with self._lock:
            if pool in self._campaigns:
                self._idle[pool] = timer = threading.Timer(_IDLE_SECONDS, self.end, (pool, True))
                timer.daemon = True
                timer.start()

    def end(self, pool: JudgePool, only_if_idle: bool = False) -> None:
        with self._lock:
            if timer := self._idle.pop(pool, None):
                timer.cancel()
            elif only_if_idle:
                return
            self._campaigns.pop(pool, None)
        pool.shutdown(wait=False)

    def end_campaign(self, campaign: str) -> None:
        with self._lock:
            pools = [pool for pool, name in self._campaigns.items() if name == campaign]
        for pool in pools:
            self.end(pool)


def run_packed_job(packed_job: PackedJob) -> bytes:
    from distributed import get_worker

    worker = get_worker()
    judges = _judges_of(worker)
    pool, is_new = judges.borrow(packed_job.campaign)
    try:
        # A worker may join at any time, and one that lacks a tool would report every kernel as a fault.
        if is_new:
            pool.submit(_require_same_setup, packed_job, worker.address).result()
        result = pool.submit(_run_job, packed_job).result()
    except BaseException:
        judges.end(pool)
        raise
    judges.give_back(pool)
    return result


def end_campaign(campaign: str, dask_worker: Any) -> None:
    _judges_of(dask_worker).end_campaign(campaign)


def _judges_of(worker: Any) -> _JudgeCache:
    return vars(worker).setdefault("samebits_judges", _JudgeCache())


def _tools(packed_job: PackedJob) -> Tools:
    # This process serves one campaign, and all that it starts is to use the same tools.
    os.environ.update(packed_job.variables)
    return Tools.from_environment()


def _require_same_setup(judge: Judge, packed_job: PackedJob, address: str) -> None:
    if code_digest() != packed_job.code:
        raise Unavailable(f"the Dask worker {address} has another version of samebits. Install the same one everywhere")
    try:
        require_with(judge, unpack(packed_job.targets, _tools(packed_job)))
    except (Unavailable, ImportError) as error:
        raise Unavailable(f"on the Dask worker {address}, {error}") from None


def _run_job(judge: Judge, packed_job: PackedJob) -> bytes:
    tools = _tools(packed_job)
    function, args = unpack(packed_job.job, tools)
    return pack(function(judge, *args), tools)
