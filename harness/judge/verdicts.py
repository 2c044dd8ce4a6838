"""The judge's results for one kernel: a verdict on one target, and a judgement on all of them."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field

from ...oracles.case import Result
from ...oracles.compare import Difference
from ...oracles.ordinary.compare import Mismatch
from ...oracles.ordinary.precision.rounding import Rounding
from ..targets import Target
from ..targets.outcomes import Outcome
from ..targets.pass_counts import NO_ACTIVITY, PassActivity


@dataclass(frozen=True, slots=True)
class Verdict:
    """One kernel on one target. A failure at run time describes the first of the calls with the worst symptom.

    `others` describe the other calls that failed. `only_zero_sign` is set if nothing is wrong but signs of zeros.
    `judged` and `failed` count inputs, `unjudged` counts inputs by reason, and `comparisons` counts output elements. A
    call of a ufunc holds an input for each outer element.
    """

    outcome: Outcome
    detail: str = ""
    culprit: str = ""
    input_index: int | None = None
    expected: tuple[Result, ...] = ()
    got: tuple[Result, ...] = ()
    differences: tuple[Difference, ...] = ()
    judged: int = 0
    unjudged: Mapping[str, int] = field(default_factory=dict)
    comparisons: int = 0
    unanswered: frozenset[int] = frozenset()  # the calls that the oracle judged and the target could not
    failed: int = 0
    only_zero_sign: bool = False
    others: tuple[Verdict, ...] = ()
    mismatches: tuple[Mismatch, ...] = ()  # in the place of `differences`, for ordinary Python
    rounding: Rounding | None = None  # set if rounding explains the values, even where a dtype is wrong too
    allowed: str = ""  # what lets a `rounding` pass, such as "fastmath"
    rival: str = ""  # the arm that a `slow` target is behind
    quoted: tuple[str, ...] = ()  # the lines of a user's file that `detail` names

    @property
    def fails(self) -> bool:
        """Whether it fails the run, unless a known fault accounts for it."""
        return self.outcome.failed and not self.allowed

    @property
    def passes(self) -> bool:
        return self.outcome is Outcome.AGREED or bool(self.allowed)

    @property
    def headline(self) -> str:
        """The first wrong element, or else the first line of the detail."""
        is_about_values = self.outcome is Outcome.WRONG_VALUE and self.differences
        return str(self.differences[0]) if is_about_values else self.detail.partition("\n")[0]


@dataclass(frozen=True, slots=True)
class Judgement:
    """One kernel on every target, by name, with the oracle's results and the operations that it ran."""

    verdicts: Mapping[str, Verdict]
    targets: Mapping[str, Target]
    results: tuple[Result, ...] = ()
    executed: frozenset[tuple[str, str]] = frozenset()
    passes: PassActivity = NO_ACTIVITY

    @property
    def failures(self) -> dict[str, Verdict]:
        return {name: verdict for name, verdict in self.verdicts.items() if verdict.fails}
