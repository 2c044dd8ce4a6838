"""What changed between two revisions of the compiler, as a record, a summary in Markdown, and JSON."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass
from statistics import geometric_mean
from typing import Any

from .benchmarks_ratios import Ratio, estimate
from .escaping import table, text

_SHOWN = 12


@dataclass(frozen=True, slots=True)
class KernelDiff:
    """One kernel on one target. `ir` and `code` are unified diffs, and sizes are lines of emitted code.

    `speed_ratio` is the old time over the new, so above 1 is faster. `result` says how its results differ, `untimed`
    why it has no speed, and `skipped` why it was not compared at all.
    """

    name: str
    target: str
    old_size: int | None = None
    new_size: int | None = None
    speed_ratio: float | None = None
    speed_low: float | None = None
    speed_high: float | None = None
    result: str = ""
    untimed: str = ""
    skipped: str = ""
    ir: str = ""
    code: str = ""
    source: str = ""

    @property
    def is_changed(self) -> bool:
        return bool(self.ir or self.code or self.result)

    @property
    def size(self) -> str:
        return f"{self.old_size or 'none'} → {self.new_size or 'none'}"

    @property
    def speed(self) -> str:
        return _ratio(Ratio(self.speed_ratio, self.speed_low, self.speed_high, 1)) if self.speed_ratio else ""


@dataclass(frozen=True, slots=True)
class Diff:
    """`absent` says why a target was left out."""

    old: str
    new: str
    kernels: tuple[KernelDiff, ...]
    absent: Mapping[str, str]

    @property
    def changed(self) -> list[KernelDiff]:
        """Those whose results differ come first, and then the surest and largest changes in speed, and in size."""
        return sorted((each for each in self.kernels if each.is_changed), key=_importance, reverse=True)

    @property
    def differing(self) -> list[KernelDiff]:
        return [each for each in self.kernels if each.result]

    @property
    def unchanged(self) -> int:
        return sum(not each.is_changed and not each.skipped for each in self.kernels)

    @property
    def headline(self) -> str:
        changed, differing = len(self.changed), len(self.differing)
        results = f"Results differ in {differing:,}." if differing else "No result differs."
        return f"{f'{changed:,}' if changed else 'None'} of {changed + self.unchanged:,} builds changed. {results}"

    def by_target(self) -> list[dict[str, str]]:
        rows = []
        for target in dict.fromkeys(each.target for each in self.kernels):
            own = [each for each in self.kernels if each.target == target and not each.skipped]
            changed = [each for each in own if each.is_changed]
            sizes = [each.new_size / each.old_size for each in changed if each.new_size and each.old_size]
            speeds = [math.log(each.speed_ratio) for each in changed if each.speed_ratio]
            rows.append(
                {
                    "Target": target,
                    "Changed": f"{len(changed):,} of {len(own):,}",
                    "Size of those": f"{geometric_mean(sizes) - 1:+.1%}" if sizes else "",
                    "Speed of those": f"{_ratio(estimate(speeds, len(speeds)))}, {len(speeds)} timed" if speeds else "",
                }
            )
        return rows

    def left_out(self) -> list[str]:
        reasons = Counter(f"not compared on {each.target}: {each.skipped}" for each in self.kernels if each.skipped)
        reasons += Counter(f"not timed: {each.untimed}" for each in self.kernels if each.untimed)
        absent = [f"{name} was left out: {why}" for name, why in self.absent.items()]
        return absent + [f"{count:,} {reason}" for reason, count in reasons.items()]

    def to_json(self) -> dict[str, Any]:
        texts = ("ir", "code", "source", "skipped")
        kernels = [{key: value for key, value in asdict(each).items() if key not in texts} for each in self.changed]
        counts = {"changed": len(kernels), "unchanged": self.unchanged, "results_differ": len(self.differing)}
        return {"old": self.old, "new": self.new, **counts, "kernels": kernels, "left_out": self.left_out()}


def summary(diff: Diff) -> str:
    """Markdown for a pull request."""
    changed = diff.changed
    parts = [f"### samebits diff: {text(diff.old)} → {text(diff.new)}", diff.headline]
    if changed:
        parts += [table(diff.by_target()), table(_rows(changed[:_SHOWN]))]
        parts += [f"And {len(changed) - _SHOWN:,} more."] * (len(changed) > _SHOWN)
        parts += [
            "Size is lines of emitted code. Speed above 1x is faster, with its 95% interval; a target's is a geomean."
        ]
    parts += ["\n".join(f"- {text(line)}" for line in diff.left_out())]
    return "\n\n".join(filter(None, parts))


def _rows(kernels: Sequence[KernelDiff]) -> list[dict[str, str]]:
    has_results = any(each.result for each in kernels)
    return [
        {"Kernel": each.name, "Target": each.target, "Size": each.size, "Speed": each.speed}
        | ({"Result": each.result} if has_results else {})
        for each in kernels
    ]


def _importance(kernel: KernelDiff) -> tuple[bool, float, int]:
    surely = max(math.log(kernel.speed_low or 1), -math.log(kernel.speed_high or 1), 0)
    return bool(kernel.result), surely, abs((kernel.new_size or 0) - (kernel.old_size or 0))


def _ratio(ratio: Ratio) -> str:
    return f"{ratio.value:.2f}x" + (f" ({ratio.low:.2f} to {ratio.high:.2f})" if ratio.low and ratio.high else "")
