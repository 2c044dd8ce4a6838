"""A limit on the CPU time of a block of Python."""

from __future__ import annotations

import contextlib
import signal
from collections.abc import Iterator


class OutOfTime(BaseException):
    """It is no Exception, so that the block does not catch it."""


@contextlib.contextmanager
def limited(seconds: float) -> Iterator[None]:
    """Raises OutOfTime in a block that takes more CPU time."""

    def interrupt(*_: object) -> None:
        raise OutOfTime

    previous = signal.signal(signal.SIGPROF, interrupt)
    signal.setitimer(signal.ITIMER_PROF, max(seconds, 0.01))
    try:
        yield
    finally:
        signal.setitimer(signal.ITIMER_PROF, 0)
        signal.signal(signal.SIGPROF, previous)
