"""What can be said of one kernel on one target."""

from __future__ import annotations

from dataclasses import dataclass
from enum import StrEnum


class Outcome(StrEnum):
    AGREED = "agreed"
    WRONG_VALUE = "wrong-value"
    WRONG_TYPE = "wrong-type"
    ROUNDING = "rounding"
    STRAY_WRITE = "stray-write"
    CRASH = "crash"
    HANG = "hang"
    SLOW = "slow"
    COMPILER_CRASH = "compiler-crash"
    INVALID_OUTPUT = "invalid-output"
    WRONGLY_REFUSED = "wrongly-refused"
    WRONGLY_ACCEPTED = "wrongly-accepted"
    UNSUPPORTED = "unsupported"
    UNJUDGED = "unjudged"

    @property
    def failed(self) -> bool:
        return self.judged and self is not Outcome.AGREED

    @property
    def column(self) -> str:
        """The heading under which it is counted. All kinds of failure share one."""
        return "failed" if self.failed else self.value

    @property
    def judged(self) -> bool:
        return self not in (Outcome.UNSUPPORTED, Outcome.UNJUDGED)


@dataclass(frozen=True, slots=True)
class Trouble:
    """Why a target gave no answer. `culprit` is the tool or pass that the error names; `codes` are a refusal's."""

    outcome: Outcome
    detail: str
    culprit: str = ""
    codes: tuple[str, ...] = ()
