"""What one pytest process keeps: its targets, the known faults, a judge, and checks that were judged ahead."""

from __future__ import annotations

import argparse
from collections.abc import Iterable, Sequence
from functools import cached_property
from pathlib import Path

from ...generators.conformance import Check
from ..errors import Unavailable
from ..judge import Judge
from ..judge.availability import require_with
from ..setup.project import find_project
from ..targets import TargetSettings, make_targets
from ..targets.registry import C_ORACLE, default_names
from ..targets.usage import require_used
from ..triage.known import KnownFault, KnownFaults, Review, load_known, review
from ..triage.known.records import reason_of
from .suite import Mark, chosen_checks, mark_checks

_SAMPLE_STEP = 64
# These take seconds each, which another process may be spending on them too.
_JUDGED_ALONE = "8-bit-pairs"


class PluginState:
    def __init__(self, options: argparse.Namespace, folder: Path) -> None:
        self.settings = TargetSettings(options.samebits_math, options.samebits_no_workarounds, folder=folder)
        given = [name.strip() for item in options.samebits_targets or () for name in item.split(",")]
        self.targets = {each.name: each for each in make_targets(given or default_names(self.settings), self.settings)}
        require_used(self.settings, self.targets.values())
        named = folder / options.samebits_known if options.samebits_known else None
        self.known = KnownFaults() if options.samebits_no_known else load_known(named, folder)
        self.judge = Judge()
        self._patterns: list[str] = options.samebits_only or []
        self._is_asked_for = bool(given or self._patterns or options.pyargs or find_project(folder).targets)
        self._marks: dict[tuple[str, str], Mark] = {}
        self._reviews: dict[str, Review] = {}
        if self._patterns:
            self.checks  # noqa: B018 (a pattern that matches nothing is refused now)

    def close(self) -> None:
        self.judge.close()

    def remedy(self) -> str | None:
        try:
            require_with(self.judge, list(self.targets.values()))
        except Unavailable as error:
            return str(error)
        return None

    @cached_property
    def checks(self) -> list[tuple[str, Check]]:
        """The (target, check) pairs to run: only a sample if the suite is just collected among samebits' own tests."""
        checks = chosen_checks(self._patterns)
        if not self._is_asked_for:
            return [(C_ORACLE, check) for check in checks[::_SAMPLE_STEP] if check.rule != _JUDGED_ALONE]
        return [(name, check) for name in self.targets for check in checks]

    def mark(self, name: str, check: Check, coming: Sequence[Check]) -> Mark:
        """Returns a check's mark on the target `name`. The `coming` checks are judged in the same batch, and cached."""
        if (name, check.name) not in self._marks:
            targets = [self.targets[name]]
            if name not in self._reviews:
                self._reviews[name] = review(self.judge, self.known.faults, targets)
            batch = [check, *(each for each in coming if each.rule != _JUDGED_ALONE)]
            for mark in mark_checks(self.judge, batch, targets, self.known.faults, self._reviews[name].causes):
                self._marks[name, mark.check] = mark
        return self._marks.pop((name, check.name))

    def excuse(self, faults: Iterable[KnownFault]) -> str:
        return "; ".join(f"known fault {fault.id}: {reason_of(fault)}" for fault in faults)
