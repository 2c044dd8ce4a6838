"""Writes a campaign's checkpoints to the store, and resumes it from the last one."""

from __future__ import annotations

import time
from dataclasses import dataclass
from typing import Any

from ...reports.decoding import decode
from ...reports.findings import Finding
from ...reports.store import Run, Store
from ..errors import BadInput
from .driver import ENOUGH, FINISHED, TIME_UP, Campaign
from .ledger import SavedLedger
from .schedule import SavedSchedule
from .tally import Tally, decode_counts

FORMAT = 1
# Checkpoints take about a hundredth of the time, however slow the disk.
_LEAST_SECONDS, _MOST_SECONDS, _WORK_PER_SAVE = 1.0, 20.0, 100


@dataclass(frozen=True, slots=True)
class _Checkpoint:
    seconds: float
    errors: list[str]
    tally: Tally
    ledger: SavedLedger
    schedule: SavedSchedule


class Journal:
    """Saves a campaign. A finding and its checkpoint are one transaction, so a kill neither loses nor repeats it."""

    def __init__(self, store: Store, run: Run) -> None:
        self.store = store
        self.run = run
        self._saved = store.claim(run)
        self._due = 0.0
        # What an interrupted run kept unreduced, because it had no time.
        self._provisional: dict[str, Finding] = {}

    def restore(self, campaign: Campaign) -> None:
        """Restores the campaign to its last checkpoint, if there is one."""
        if self._saved is None:
            return
        stored = {finding.id: finding for finding in self.store.findings_of(self.run)}
        try:
            saved = decode(self._saved, _Checkpoint, "its checkpoint", FORMAT, decode_counts)
            campaign.ledger.restore(saved.ledger, stored)
            campaign.schedule.restore(saved.schedule)
            campaign.tally, campaign.seconds, campaign.errors = saved.tally, saved.seconds, saved.errors
        except (LookupError, ValueError) as error:
            run = f"the run {self.run.id} in {self.store.database.path}"
            raise BadInput(f"{run} cannot be resumed: {error!s}. Leave out --resume") from None
        self._provisional = {name: finding for name, finding in stored.items() if name not in campaign.ledger}

    def checkpoint(self, campaign: Campaign, at_once: bool) -> None:
        started = time.monotonic()
        if not at_once and started < self._due:
            return
        with self.store.transaction():
            new = self._put_findings(campaign)
            self.store.put_checkpoint(self.run, _state_of(campaign))
            self.store.update_run(self.run, {"kernels": campaign.tally.kernels, "seconds": round(campaign.seconds, 2)})
        now = time.monotonic()
        self._due = now + min(max(_LEAST_SECONDS, _WORK_PER_SAVE * (now - started)), _MOST_SECONDS)
        for name in new:
            self.store.write_folders(name)

    def close(self, campaign: Campaign) -> None:
        ledger = campaign.ledger
        with self.store.transaction():
            self._put_findings(campaign)
            for name, finding in self._provisional.items():
                if name in ledger:
                    continue
                if campaign.ending in (FINISHED, TIME_UP, ENOUGH) and ledger.reports(
                    f"{finding.target} {finding.kind}"
                ):
                    self.store.withdraw(self.run, name)
                else:
                    ledger.adopt(finding)
        self.store.write_folders()

    def _put_findings(self, campaign: Campaign) -> list[str]:
        """Stores the unsaved findings and the changed hit counts. Returns the ids of the findings that it stored."""
        ledger = campaign.ledger
        new, ledger.unsaved = ledger.unsaved, []
        for bundle in new:
            self.store.put_finding(bundle.finding, bundle.files)
        for name in dict.fromkeys([*(bundle.finding.id for bundle in new), *ledger.recounted]):
            self.store.count_hits(self.run, name, ledger.hits[name], sorted(ledger.targets[name]))
        ledger.recounted.clear()
        return [bundle.finding.id for bundle in new]


def _state_of(campaign: Campaign) -> dict[str, Any]:
    return {
        "format": FORMAT,
        "seconds": campaign.seconds,
        "errors": campaign.errors,
        "tally": campaign.tally.to_json(),
        "ledger": campaign.ledger.to_json(),
        "schedule": campaign.schedule.to_json(),
    }
