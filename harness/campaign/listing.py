"""Tells the store which of its findings the known-faults file lists."""

from __future__ import annotations

from ...reports.store import Run, Store
from ..triage.known import KnownFaults, Review
from ..triage.known.records import reason_of


def mark_listed(store: Store, known: KnownFaults, checked: Review | None = None) -> None:
    """Marks the findings that are known faults, except fixed ones, so that those are reported if they come back."""
    if known.path is None:
        return
    gone = checked.fixed if checked else ()
    reasons = {fault.id: reason_of(fault) for fault in known.faults if fault not in gone}
    with store.transaction():
        for entry in store.findings():
            store.set_listed(entry.finding.id, reasons.get(entry.finding.id))


def close_fixed(store: Store, run: Run, checked: Review) -> None:
    """Closes the open findings of known faults whose reproducers have just agreed on their own targets."""
    for fault in checked.fixed:
        if (entry := store.finding(fault.id)) and entry.is_open and fault.concerns(entry.finding.target):
            store.record_replay(run, fault.id, failed=False)
