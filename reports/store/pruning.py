"""Bounds the store, by dropping what is oldest. An open finding is never dropped."""

from __future__ import annotations

import time
from dataclasses import dataclass

from .records import CHANGES
from .store import Store

_DAY = 86400.0


@dataclass(frozen=True, slots=True)
class Retention:
    """How many of the newest rows to keep. `records` is per kind. A finding keeps its changes and `events` more."""

    runs: int = 5000
    records: int = 1000
    coverage: int = 64
    checkpoints: int = 16
    events: int = 100
    days_fixed: float = 365


def prune(store: Store, keep: Retention | None = None) -> None:
    """Deletes what is older than `keep` allows. SQLite uses the freed pages again, so the file stops growing."""
    keep, database = keep or Retention(), store.database
    with store.transaction():
        running = {run for run, is_running in store.resumable().items() if is_running}
        newest = "ORDER BY started DESC LIMIT -1 OFFSET ?"
        for (run,) in database.rows(f"SELECT run FROM checkpoints JOIN runs ON run = id {newest}", keep.checkpoints):
            if run not in running:
                database.change("DELETE FROM checkpoints WHERE run = ?", run)
        old_runs = f"SELECT id FROM runs WHERE id NOT IN (SELECT run FROM checkpoints) {newest}"
        database.change(f"DELETE FROM runs WHERE id IN ({old_runs})", keep.runs)
        new_coverage = "SELECT run FROM coverage JOIN runs ON run = id ORDER BY started DESC LIMIT ?"
        database.change(f"DELETE FROM coverage WHERE run NOT IN ({new_coverage})", keep.coverage)
        for (kind,) in database.rows("SELECT DISTINCT kind FROM records"):
            old_records = "SELECT id FROM records WHERE kind = ? ORDER BY updated DESC LIMIT -1 OFFSET ?"
            database.change(f"DELETE FROM records WHERE id IN ({old_records})", kind, keep.records)
        _prune_findings(store, keep)


def _prune_findings(store: Store, keep: Retention) -> None:
    # Filing has yet to close these.
    unclosed = {issue.finding for issue in store.issues() if issue.state == "open"}
    for entry in store.findings():
        name, history = entry.finding.id, entry.history
        if not entry.is_open and name not in unclosed and entry.changed.time < time.time() - keep.days_fixed * _DAY:
            store.forget(name)
            continue
        # What led up to a change, and what followed it, are needed to work it out again.
        changes = [place for place, event in enumerate(history) if event.kind in CHANGES]
        for place, event in enumerate(history[: -keep.events]):
            if all(abs(place - change) > 3 for change in changes):
                store.database.change("DELETE FROM observations WHERE finding = ? AND run = ?", name, event.run)
