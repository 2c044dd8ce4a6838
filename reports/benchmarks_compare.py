"""Whether one of our backends has become slower between two benchmark runs."""

from __future__ import annotations

import math
from collections.abc import Iterable, Sequence
from dataclasses import asdict, dataclass, field, replace
from statistics import fmean
from typing import Any

from .benchmarks import BASELINE, OURS, ArmRecord, BenchRun
from .benchmarks_ratios import log_ratios, margin, shared_kernels, variance_of_mean

LEVEL = 0.05
# The rounds of a run share its minutes, and so cannot show how a machine drifts between runs. These margins cover that.
ARM_MARGIN, KERNEL_MARGIN = 0.04, 0.25
FEWEST_ROUNDS = 3
TEST = (
    "Welch's one-sided t-test on each round's log ratio to the baseline, for a slowdown of more than "
    f"{ARM_MARGIN:.0%} in an arm's geomean or {KERNEL_MARGIN:.0%} in one kernel, with Holm's correction at the "
    f"{LEVEL:.0%} level"
)
# How the level is shared between the few tests of arms and the many of kernels.
_ARMS_SHARE = 0.8


@dataclass(frozen=True, slots=True)
class Change:
    """An arm's speed against the baseline, `before` and `after`. A `slowdown` of 0.15 is 15% more time.

    `kernel` is None for the geomean over all the `kernels` that were compared.
    """

    arm: str
    kernel: str | None
    kernels: int
    before: float
    after: float
    slowdown: float
    low: float
    high: float
    p_value: float
    regressed: bool = False

    @property
    def subject(self) -> str:
        return self.kernel or f"the geomean of {self.kernels} kernel{'s' * (self.kernels != 1)}"


@dataclass(frozen=True, slots=True)
class Comparison:
    """Two runs compared. `refused` says why they could not be; `notes`, what was left out or changed besides code."""

    before: str
    after: str
    commit_range: str
    changes: list[Change] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    refused: str = ""

    @property
    def regressions(self) -> list[Change]:
        return [change for change in self.changes if change.regressed]

    def describe(self, change: Change) -> str:
        commits = f" in {self.commit_range}" if self.commit_range else ""
        return f"{change.arm} takes {change.slowdown:.0%} more time on {change.subject}{commits}"

    def to_json(self) -> dict[str, Any]:
        return {**asdict(self), "test": TEST, "regressions": [asdict(change) for change in self.regressions]}


def compare(before: BenchRun, after: BenchRun) -> Comparison:
    blank = Comparison(before.id, after.id, commit_range(before, after))
    if refused := obstacle(before, after):
        return replace(blank, refused=refused)
    of_arms, of_kernels, notes = [], [], _changed_tools(before, after)
    for arm in _ours(after):
        kernels = _comparable_kernels(before, after, arm)
        if left_out := [name for name in shared_kernels(after, arm.name) if name not in kernels]:
            what = ", ".join(left_out) if kernels else "any kernel"
            notes.append(f"{arm.name} is not compared on {what}: the earlier run has no like measurement")
        if lost := [name for name in _alike_kernels(before, after, arm) if not after.times(name, arm.name)]:
            notes.append(f"{arm.name} no longer has a time for {', '.join(lost)}")
        if kernels:
            of_arms.append(_change(before, after, arm.name, None, kernels))
            of_kernels += [_change(before, after, arm.name, kernel, [kernel]) for kernel in kernels]
    changes = _holm(of_arms, LEVEL * _ARMS_SHARE) + _holm(of_kernels, LEVEL * (1 - _ARMS_SHARE))
    return replace(blank, changes=changes, notes=notes)


def reference_for(run: BenchRun, newest_first: Iterable[BenchRun]) -> BenchRun | None:
    """The latest earlier run that has the most in common with `run`, so that a small trial hides no regression."""
    possible = sum(len(shared_kernels(run, arm.name)) for arm in _ours(run))
    if not possible or _rounds(run) < FEWEST_ROUNDS:
        return None
    best, most = None, 0
    for other in newest_first:
        if other.id == run.id or other.started > run.started or obstacle(other, run):
            continue
        if (shared := sum(len(_comparable_kernels(other, run, arm)) for arm in _ours(run))) > most:
            best, most = other, shared
        if most == possible:
            break
    return best


def obstacle(before: BenchRun, after: BenchRun) -> str:
    """Why the two runs cannot be compared; empty if they can."""
    if keys := sorted(
        key for key in before.machine | after.machine if before.machine.get(key) != after.machine.get(key)
    ):
        differences = [f"{key} was {before.machine.get(key)} and is {after.machine.get(key)}" for key in keys]
        return f"the machines are not alike: {'; '.join(differences)}"
    if _identity(before, BASELINE) != _identity(after, BASELINE):
        return "the runs have different baselines"
    if not any(_comparable_kernels(before, after, arm) for arm in _ours(after)):
        return "no backend was timed on the same kernel and data, with the same options, in both runs"
    if min(_rounds(before), _rounds(after)) < FEWEST_ROUNDS:
        return f"the test needs at least {FEWEST_ROUNDS} rounds in each run"
    return ""


def commit_range(before: BenchRun, after: BenchRun) -> str:
    """The commits between two runs, as `git log` takes them. Empty unless both runs were made in a checkout."""
    return f"{before.commit[:12]}..{after.commit[:12]}" if before.commit and after.commit else ""


def _ours(run: BenchRun) -> list[ArmRecord]:
    return [arm for arm in run.arms if arm.role == OURS]


def _identity(run: BenchRun, name: str) -> str | None:
    return next((arm.identity for arm in run.arms if arm.name == name), None)


def _rounds(run: BenchRun) -> int:
    return max((len(each.seconds) for each in run.measurements), default=0)


def _alike_kernels(before: BenchRun, after: BenchRun, arm: ArmRecord) -> list[str]:
    """The kernels of `after` that `before` timed on this arm with the same source, data and options."""
    if _identity(before, arm.name) != arm.identity:
        return []
    timed = set(shared_kernels(before, arm.name))
    earlier = {(each.name, each.digest) for each in before.kernels if each.name in timed}
    return [each.name for each in after.kernels if (each.name, each.digest) in earlier]


def _comparable_kernels(before: BenchRun, after: BenchRun, arm: ArmRecord) -> list[str]:
    timed = set(shared_kernels(after, arm.name))
    return [name for name in _alike_kernels(before, after, arm) if name in timed]


def _changed_tools(before: BenchRun, after: BenchRun) -> list[str]:
    notes = [
        f"{tool} was {before.versions[tool]} and is {version}"
        for tool, version in after.versions.items()
        if before.versions.get(tool, version) != version
    ]
    return notes + [f"run {run.id} was made with uncommitted changes" for run in (before, after) if run.dirty]


def _change(before: BenchRun, after: BenchRun, arm: str, kernel: str | None, kernels: Sequence[str]) -> Change:
    from scipy.special import stdtr

    old, new = (log_ratios(run, arm, BASELINE, kernels) for run in (before, after))
    lost = fmean(old) - fmean(new)
    # The floor keeps the test defined where a coarse clock gave every round the same ratio.
    spreads = [max(variance_of_mean(logs), 1e-18) for logs in (old, new)]
    error = math.sqrt(sum(spreads))
    freedom = error**4 / (spreads[0] ** 2 / (len(old) - 1) + spreads[1] ** 2 / (len(new) - 1))
    allowed = math.log1p(ARM_MARGIN if kernel is None else KERNEL_MARGIN)
    half = margin(error, freedom)
    speeds = math.exp(fmean(old)), math.exp(fmean(new))
    slowdowns = math.expm1(lost), math.expm1(lost - half), math.expm1(lost + half)
    return Change(arm, kernel, len(kernels), *speeds, *slowdowns, float(stdtr(freedom, (allowed - lost) / error)))


def _holm(changes: Sequence[Change], level: float) -> list[Change]:
    flagged = set()
    for rank, change in enumerate(sorted(changes, key=lambda each: each.p_value)):
        if change.p_value > level / (len(changes) - rank):
            break
        flagged.add(change)
    return [replace(change, regressed=change in flagged) for change in changes]
