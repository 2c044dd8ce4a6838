"""The store's findings, and what each run saw of them."""

from __future__ import annotations

import json
import time
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import asdict, replace
from typing import Any

from ..decoding import RecordError, decode
from ..findings import Finding
from .database import Database
from .lifecycle import Observation, history_of, state_of
from .records import CHANGES, Entry, Run

_TICK = 1e-3


class FindingTables:
    database: Database

    def findings(self) -> list[Entry]:
        return self._entries("1")

    def finding(self, finding_id: str) -> Entry | None:
        return next(iter(self._entries("id = ?", finding_id)), None)

    def files(self, finding_id: str) -> dict[str, str]:
        """The kernel, its case and the reproducer, by file name."""
        rows = self.database.rows("SELECT files FROM findings WHERE id = ?", finding_id)
        return self.database.decode(rows[0][0]) if rows else {}

    def changes(self, batch: str) -> dict[str, list[Entry]]:
        """The findings that one occasion found, fixed, or saw come back."""
        entries = self._entries("id IN (SELECT finding FROM observations WHERE batch = ?)", batch)
        return {
            kind: [entry for entry in entries if (batch, kind) in ((item.batch, item.kind) for item in entry.history)]
            for kind in CHANGES
        }

    def findings_of(self, run: Run) -> list[Finding]:
        """The findings that failed in a run, with that run's own hits and targets."""
        query = """SELECT record, hits, targets FROM observations JOIN findings ON finding = id
            WHERE run = ? AND failed ORDER BY time"""
        return [
            replace(self._decoded(record), hits=hits, targets=self.database.decode(targets))
            for record, hits, targets in self.database.rows(query, run.id)
        ]

    def put_finding(self, finding: Finding, files: Mapping[str, str], at: float | None = None) -> None:
        """Stores a finding. Its reproducer replaces an earlier one, which a partial fix may have cured.

        An open finding keeps one with a worse symptom, unless the new one is dated `at`, as a folder's is.
        """
        is_milder = at is None and (old := self._record_of(finding.id)) and finding.is_milder_than(old)
        if is_milder and (entry := self.finding(finding.id)) and entry.is_open:
            return
        values = (finding.id, json.dumps(asdict(finding)), json.dumps(dict(files)), time.time() if at is None else at)
        self.database.change("REPLACE INTO findings VALUES (?, ?, ?, ?)", *values)

    def count_hits(self, run: Run, finding_id: str, hits: int, targets: Sequence[str], at: float | None = None) -> None:
        """Sets, and does not add to, a run's count of hits on a finding, so repeating the call does no harm."""
        self._observe(run, finding_id, True, hits, targets, at)

    def record_replay(self, run: Run, finding_id: str, failed: bool, at: float | None = None) -> None:
        """Records a replay. Not `failed` closes the finding, so its own target must have run it and agreed."""
        self._observe(run, finding_id, failed, 0, (), at)

    def set_listed(self, finding_id: str, reason: str | None) -> None:
        [(before,)] = self.database.rows("SELECT (SELECT reason FROM listings WHERE finding = ?)", finding_id)
        if reason != before:
            self.database.change("REPLACE INTO listings VALUES (?, ?, ?)", finding_id, reason, time.time())

    def _observe(
        self, run: Run, finding_id: str, failed: bool, hits: int, targets: Sequence[str], at: float | None
    ) -> None:
        with self.database.transaction():
            # Events keep their order even if the clock is set back, or another machine's was ahead.
            [(last,)] = self.database.rows("SELECT max(updated) FROM observations WHERE finding = ?", finding_id)
            now = max(time.time(), (last or 0) + _TICK) if at is None else at
            self.database.change(
                """INSERT INTO observations SELECT id, ?, ?, ?, ?, ?, ?, ? FROM findings WHERE id = ?
                ON CONFLICT (finding, run) DO UPDATE SET
                (failed, hits, targets, updated) = (excluded.failed, excluded.hits, excluded.targets, excluded.updated)
                WHERE (failed, hits, targets) != (excluded.failed, excluded.hits, excluded.targets)""",
                *(run.id, run.batch, now, failed, hits, json.dumps(list(targets)), now, finding_id),
            )

    def _entries(self, condition: str, *values: Any) -> list[Entry]:
        with self.database.transaction(write=False):
            query = f"SELECT id, record, reason FROM findings LEFT JOIN listings ON finding = id WHERE {condition}"
            rows = self.database.rows(query, *values)
            query = f"""SELECT id, time, run, batch, failed, hits, targets FROM observations JOIN findings
                ON finding = id WHERE {condition} ORDER BY time, run"""
            observed = self.database.rows(query, *values)
        observations: defaultdict[str, list[Observation]] = defaultdict(list)
        targets: defaultdict[str, list[str]] = defaultdict(list)
        for name, *observation, names in observed:
            observations[name].append(Observation(*observation))
            targets[name] += self.database.decode(names)
        entries = []
        for name, record, reason in rows:
            finding = self._decoded(record)
            if not (history := history_of(observations[name], finding.flaky)):
                raise self.database.damaged(f"no run has seen the finding {name}")
            hits, names = sum(event.hits for event in history), dict.fromkeys([finding.target, *targets[name]])
            totals = replace(finding, hits=hits, targets=list(names))
            entries.append(Entry(totals, state_of(history, reason is not None), reason, history))
        return sorted(entries, key=lambda entry: (entry.first_seen, entry.finding.id))

    def _record_of(self, finding_id: str) -> Finding | None:
        rows = self.database.rows("SELECT record FROM findings WHERE id = ?", finding_id)
        return self._decoded(rows[0][0]) if rows else None

    def _decoded(self, text: str) -> Finding:
        try:
            return decode(self.database.decode(text), Finding, "a finding")
        except RecordError as error:
            raise self.database.damaged(str(error)) from None
