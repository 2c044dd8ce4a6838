"""A campaign's findings: one for each root cause, on disk from the moment it is known."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path

from ...reports.findings import Finding
from ..explain import Cause
from ..findings import Dossier, unreduced_dossier
from .work import Hit, Suspect, sort_of

# Reductions for each target and kind of failure, so that a compiler that fails everywhere cannot stall a campaign.
_REDUCTIONS_AT_FIRST = 8
_KERNELS_FOR_ANOTHER = 60
_COST_OF_A_REPEAT = 2


class Ledger:
    """`unexamined` counts, by target and kind, the failures that were neither recognised nor reduced."""

    def __init__(self, out: Path) -> None:
        self.causes: list[Cause] = []
        self.unexamined: Counter[str] = Counter()
        self._out = out
        self._dossiers: dict[str, Dossier] = {}
        self._unsaved: set[str] = set()
        self._spent: Counter[str] = Counter()
        self._sorts_seen: set[str] = set()
        self._counted: set[tuple[str, str]] = set()

    @property
    def findings(self) -> list[Finding]:
        return [dossier.finding for dossier in self._dossiers.values()]

    def reducible(self, suspects: Sequence[Suspect], kernels: int) -> frozenset[str]:
        """The sorts of failure that have not used up their reductions, after so many kernels."""
        allowed = _REDUCTIONS_AT_FIRST + kernels // _KERNELS_FOR_ANOTHER
        return frozenset(sort for sort in (sort_of(item.failure) for item in suspects) if self._spent[sort] < allowed)

    def discover(self, suspect: Suspect, cause: Cause, dossier: Dossier) -> Finding | None:
        """Returns the finding if it is new."""
        is_new, sort = cause.id not in self._dossiers, sort_of(suspect.failure)
        self._spent[sort] += 1 if is_new else _COST_OF_A_REPEAT
        self._sorts_seen.add(sort)
        # A repeat that was not recognised has shown another face of its cause, which is worth knowing too.
        if not dossier.finding.flaky and cause not in self.causes:
            self.causes.append(cause)
        if not is_new:
            self.count([Hit(cause.id, suspect.origin, suspect.failure.target.name)])
            return None
        self._counted.add((cause.id, suspect.origin))
        return self._file(dossier)

    def count(self, hits: Iterable[Hit]) -> None:
        """A kernel that meets one cause on several targets is one hit."""
        for hit in hits:
            dossier = self._dossiers[hit.cause_id]
            finding = replace(
                dossier.finding,
                hits=dossier.finding.hits + ((hit.cause_id, hit.origin) not in self._counted),
                targets=list(dict.fromkeys([*dossier.finding.targets, hit.target])),
            )
            self._counted.add((hit.cause_id, hit.origin))
            self._dossiers[hit.cause_id] = replace(dossier, finding=finding)
            self._unsaved.add(hit.cause_id)

    def end_chunk(self) -> None:
        self._counted.clear()

    def pass_over(self, suspects: Iterable[Suspect]) -> None:
        self.unexamined.update(sort_of(suspect.failure) for suspect in suspects)

    def keep_unreduced(self, suspects: Sequence[Suspect]) -> None:
        """For when time is up: a sort of failure that no finding shows yet is kept as it stands."""
        shown = {f"{name} {finding.kind}" for finding in self.findings for name in finding.targets} | self._sorts_seen
        for suspect in sorted(suspects, key=lambda suspect: len(str(suspect.failure.task.source))):
            if sort_of(suspect.failure) in shown:
                self.pass_over([suspect])
            else:
                shown.add(sort_of(suspect.failure))
                self._file(unreduced_dossier(suspect.failure, suspect.origin))

    def save_counts(self) -> None:
        while self._unsaved:
            self._dossiers[self._unsaved.pop()].save(self._out)

    def _file(self, dossier: Dossier) -> Finding:
        dossier.save(self._out)
        self._dossiers[dossier.finding.id] = dossier
        return dossier.finding
