"""Ratios within one benchmark run. A ratio is a speed: 2.0 means that the arm took half the time of the other.

A round is the unit of replication. Each has its own processes and its own placement of the data, and all arms take
turns within it, so the ratio is taken round by round, and its interval is Student's over the rounds' logarithms.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass
from statistics import fmean

from .benchmarks import BASELINE, TIMED, BenchRun

CONFIDENCE = 0.95


@dataclass(frozen=True, slots=True)
class Ratio:
    """A speed ratio: the geomean over so many `kernels`. `low` and `high` are None if one sample gives no interval."""

    value: float
    low: float | None
    high: float | None
    kernels: int = 1


def shared_kernels(run: BenchRun, arm: str, against: str = BASELINE) -> list[str]:
    return [each.name for each in run.kernels if run.times(each.name, arm) and run.times(each.name, against)]


def log_ratios(run: BenchRun, arm: str, against: str, kernels: Sequence[str]) -> list[float]:
    """For each round, the logarithm of the geomean over `kernels` of `arm`'s speed against `against`."""
    rows = [zip(run.times(kernel, against), run.times(kernel, arm), strict=True) for kernel in kernels]
    return [sum([math.log(theirs / its) for theirs, its in column]) / len(rows) for column in zip(*rows, strict=True)]


def kernel_ratio(run: BenchRun, kernel: str, arm: str, against: str = BASELINE) -> Ratio | None:
    if not run.times(kernel, arm) or not run.times(kernel, against):
        return None
    return estimate(log_ratios(run, arm, against, [kernel]), 1)


def geomean(run: BenchRun, arm: str, against: str = BASELINE) -> Ratio | None:
    """The geomean speed ratio over the kernels that both ran. Its interval covers noise, for these very kernels."""
    kernels = shared_kernels(run, arm, against)
    return estimate(log_ratios(run, arm, against, kernels), len(kernels)) if kernels else None


def compile_geomean(run: BenchRun, arm: str, against: str = BASELINE) -> Ratio | None:
    """The geomean ratio of compile speeds. Each kernel compiles once, so the interval spans their differences too."""
    pairs = [(compile_seconds(run, each.name, against), compile_seconds(run, each.name, arm)) for each in run.kernels]
    logs = [math.log(theirs / its) for theirs, its in pairs if theirs and its]
    return estimate(logs, len(logs)) if logs else None


def compile_seconds(run: BenchRun, kernel: str, arm: str) -> float | None:
    found = run.measurement(kernel, arm)
    return found.compile_seconds if found and found.status == TIMED and (found.compile_seconds or 0) > 0 else None


def headline_pairs(run: BenchRun) -> list[tuple[str, str]]:
    """The pairs to report: each arm and the baseline, and then each arm and its rivals."""
    names = [arm.name for arm in run.arms if not arm.absent]
    pairs = [(name, BASELINE) for name in names if name != BASELINE]
    return pairs + [(name, rival) for name in names for rival in run.rivals.get(name, ()) if rival in names]


def variance_of_mean(samples: Sequence[float]) -> float:
    centre = fmean(samples)
    return math.fsum((each - centre) ** 2 for each in samples) / (len(samples) - 1) / len(samples)


def margin(error: float, freedom: float) -> float:
    """Half the width of the interval round a mean with this standard error."""
    from scipy.special import stdtrit  # scipy.stats takes five times as long to import

    return float(stdtrit(freedom, (1 + CONFIDENCE) / 2)) * error


def estimate(logs: Sequence[float], kernels: int) -> Ratio:
    centre = fmean(logs)
    if len(logs) < 2:
        return Ratio(math.exp(centre), None, None, kernels)
    half = margin(math.sqrt(variance_of_mean(logs)), len(logs) - 1)
    return Ratio(math.exp(centre), math.exp(centre - half), math.exp(centre + half), kernels)
