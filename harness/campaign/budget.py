"""How long a campaign may go on."""

from __future__ import annotations

import time
from dataclasses import dataclass

# For a grace period after the time is up, the reduction of a failure that is waiting may still begin.
_LEAST_GRACE_SECONDS, _MOST_GRACE_SECONDS, _GRACE_SHARE = 8.0, 60.0, 0.1


@dataclass(frozen=True, slots=True)
class Budget:
    seconds: float | None = None
    findings: int | None = None

    @property
    def grace(self) -> float:
        return min(max(_LEAST_GRACE_SECONDS, _GRACE_SHARE * (self.seconds or 0)), _MOST_GRACE_SECONDS)


class Timer:
    """Measures elapsed time against an optional limit, starting at `spent` seconds."""

    def __init__(self, limit: float | None, spent: float = 0.0) -> None:
        self._limit = limit
        self._started = time.monotonic() - spent

    @property
    def spent(self) -> float:
        return time.monotonic() - self._started

    def left(self, grace: float) -> float | None:
        return None if self._limit is None else self._limit + grace - self.spent

    def overdue(self, grace: float = 0.0) -> bool:
        left = self.left(grace)
        return left is not None and left <= 0
