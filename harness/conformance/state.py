"""What one pytest process keeps: its targets, the known faults, a judge, and checks that were judged ahead."""

from __future__ import annotations

import argparse
from collections.abc import Iterable, Sequence
from functools import cached_property
from pathlib import Path

from ...generators.conformance import Check
from ..judge import Judge
from ..judge.availability import require_with
from ..setup.project import find_project
from ..targets import TargetSettings, make_targets
from ..targets.registry import C_ORACLE, default_names
from ..targets.usage import require_used
from ..triage.known import KnownFault, KnownFaults, Review, load_known, review
from ..triage.known.records import reason_of
from .suite import CheckResult, chosen_checks, judge_checks

_SAMPLE_STEP = 64
# These take seconds each, which another process may be spending on them too.
_JUDGED_ALONE = "8-bit-pairs"


class PluginState:
    def __init__(self, options: argparse.Namespace, folder: Path) -> None:
        self.settings = TargetSettings(options.samebits_math, options.samebits_no_workarounds, folder=folder)
        given = [name.strip() for item in options.samebits_targets or () for name in item.split(",")]
        self.targets = {each.name: each for each in make_targets(given or default_names(self.settings), self.settings)}
        self.named = list(self.targets.values()) if given else []
        require_used(self.settings, self.targets.values())
        named = folder / options.samebits_known if options.samebits_known else None
        self.known = KnownFaults() if options.samebits_no_known else load_known(named, folder)
        self.judge = Judge()
        self._patterns: list[str] = options.samebits_only or []
        self._is_asked_for = bool(given or self._patterns or options.pyargs or find_project(folder).targets)
        self._results: dict[tuple[str, str], CheckResult] = {}
        self._reviews: dict[str, Review] = {}
        if self._patterns:
            self.checks  # noqa: B018 (a pattern that matches nothing is refused now)

    def require_targets(self) -> None:
        require_with(self.judge, list(self.targets.values()))

    @cached_property
    def checks(self) -> list[tuple[str, Check]]:
        """The (target, check) pairs to run: only a sample if the suite is just collected among samebits' own tests."""
        checks = chosen_checks(self._patterns)
        if not self._is_asked_for:
            return [(C_ORACLE, check) for check in checks[::_SAMPLE_STEP] if check.rule != _JUDGED_ALONE]
        return [(name, check) for name in self.targets for check in checks]

    def result(self, name: str, check: Check, following: Sequence[Check]) -> CheckResult:
        """Returns a check's result on the target `name`. The `following` checks share its batch, and are cached."""
        if (name, check.name) not in self._results:
            targets = [self.targets[name]]
            if name not in self._reviews:
                self._reviews[name] = review(self.judge, self.known.faults, targets)
            batch = [check, *(each for each in following if each.rule != _JUDGED_ALONE)]
            for result in judge_checks(self.judge, batch, targets, self.known.faults, self._reviews[name].causes):
                self._results[name, result.check] = result
        return self._results.pop((name, check.name))

    def excuse(self, faults: Iterable[KnownFault]) -> str:
        return "; ".join(f"known fault {fault.id}: {reason_of(fault)}" for fault in faults)
