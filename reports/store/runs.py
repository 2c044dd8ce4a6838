"""The store's runs, with their coverage and checkpoints, and the records of benchmarks and conformance."""

from __future__ import annotations

import json
import time
import uuid
from collections import Counter, defaultdict
from collections.abc import Mapping
from functools import cached_property
from typing import Any

from .database import Database, StoreError
from .machine import is_running, name_of_process, this_machine
from .records import Record, Run

Cells = dict[str, list[list[Any]]]
_MERGED = "merged_at"


class RunTables:
    database: Database

    def start_run(
        self, command: str, options: Mapping[str, Any] | None = None, batch: str | None = None, at: float | None = None
    ) -> Run:
        name = _fresh_id()
        run = Run(name, command, batch or name, _or_now(at), None, dict(options or {}), self._machine)
        values = (name, command, run.batch, run.started, json.dumps(run.options), json.dumps(run.machine), run.started)
        self.database.change("INSERT INTO runs VALUES (?, ?, ?, ?, NULL, ?, ?, '{}', ?)", *values)
        return run

    def update_run(self, run: Run, summary: Mapping[str, Any]) -> None:
        """Saves the summary of what an unfinished run has done so far."""
        statement = "UPDATE runs SET summary = ?, updated = ? WHERE id = ?"
        self.database.change(statement, json.dumps(summary), time.time(), run.id)

    def finish_run(self, run: Run, summary: Mapping[str, Any], at: float | None = None) -> None:
        with self.database.transaction():
            self.update_run(run, summary)
            self.database.change("UPDATE runs SET finished = ? WHERE id = ?", _or_now(at), run.id)
            self.database.change("DELETE FROM checkpoints WHERE run = ?", run.id)

    def runs(self, command: str | None = None, last: int | None = None) -> list[Run]:
        query = """SELECT id, command, batch, started, finished, options, machine, summary FROM runs
            WHERE command = coalesce(?, command) ORDER BY started DESC, id LIMIT ?"""
        rows = self.database.rows(query, command, -1 if last is None else last)
        return [Run(*row[:5], *map(self.database.decode, row[5:])) for row in reversed(rows)]

    def resumable(self) -> dict[str, bool]:
        """The unfinished runs that have a checkpoint here, and whether each one's process is still running."""
        return {run: is_running(owner) for run, owner in self.database.rows("SELECT run, owner FROM checkpoints")}

    def claim(self, run: Run) -> Any:
        """Makes the run this process's, and gives its last checkpoint, or None."""
        with self.database.transaction():
            self.database.change("INSERT OR IGNORE INTO checkpoints VALUES (?, '', 'null')", run.id)
            [(owner, state)] = self.database.rows("SELECT owner, state FROM checkpoints WHERE run = ?", run.id)
            if owner != self._process and is_running(owner):
                raise StoreError(f"the run {run.id} is still going on, in the process {owner.split()[0]}")
            self.database.change("UPDATE checkpoints SET owner = ? WHERE run = ?", self._process, run.id)
        return self.database.decode(state)

    def put_checkpoint(self, run: Run, state: Any) -> None:
        statement = "UPDATE checkpoints SET state = ? WHERE run = ? AND owner = ?"
        if not self.database.change(statement, json.dumps(state), run.id, self._process):
            raise StoreError(f"another process has taken over the run {run.id}")

    def put_coverage(self, run: Run, cells: Cells) -> None:
        self.database.change("REPLACE INTO coverage VALUES (?, ?, ?)", run.id, json.dumps(cells), time.time())

    def coverage(self, run_id: str | None = None, batch: str | None = None) -> Cells:
        """For each target, rows of operation, type and kernels: of one run or batch, or else summed over all runs."""
        query = """SELECT cells FROM coverage JOIN runs ON run = id
            WHERE run = coalesce(?, run) AND batch = coalesce(?, batch) ORDER BY started DESC"""
        sums: defaultdict[str, Counter[tuple[str, str]]] = defaultdict(Counter)
        for (cells,) in self.database.rows(query, run_id, batch):
            for target, rows in self.database.decode(cells).items():
                if any(kernels for _, _, kernels in rows):
                    sums[target].update({(operation, dtype): kernels for operation, dtype, kernels in rows})
        return {target: [[*cell, kernels] for cell, kernels in cells.items()] for target, cells in sums.items()}

    def covered_batches(self) -> list[str]:
        """The batches whose coverage is kept, newest first."""
        query = "SELECT batch FROM coverage JOIN runs ON run = id GROUP BY batch ORDER BY max(started) DESC"
        return [batch for (batch,) in self.database.rows(query)]

    def add_record(self, kind: str, body: Mapping[str, Any], batch: str = "", at: float | None = None) -> Record:
        name = _fresh_id()
        record = Record(name, kind, _or_now(at), batch or name, dict(body))
        values = (name, kind, record.batch, record.time, json.dumps(body))
        self.database.change("INSERT INTO records VALUES (?, ?, ?, ?, ?)", *values)
        return record

    def records(self, kind: str) -> list[Record]:
        query = "SELECT id, kind, updated, batch, body FROM records WHERE kind = ? ORDER BY updated, id DESC"
        return [Record(*row[:4], body=self.database.decode(row[4])) for row in self.database.rows(query, kind)]

    def mark_merged(self, after: float = 0, at: float | None = None) -> None:
        """Stamps a snapshot's runs and records since `after`, so that they are news where it is merged."""
        for table, column, ended in (
            ("runs", "machine", "coalesce(finished, started)"),
            ("records", "body", "updated"),
        ):
            statement = f"""UPDATE {table} SET {column} = json_set({column}, '$.{_MERGED}', ?)
                WHERE coalesce(json_extract({column}, '$.{_MERGED}'), {ended}) > ?"""
            self.database.change(statement, _or_now(at), after)

    @cached_property
    def _machine(self) -> dict[str, Any]:
        return this_machine()

    @cached_property
    def _process(self) -> str | None:
        return name_of_process()


def was_merged(run: Run) -> bool:
    return _MERGED in run.machine


def arrival_of(item: Run | Record) -> float:
    """When it ended or, if it was made elsewhere, when it was merged into this store."""
    if isinstance(item, Record):
        return item.body.get(_MERGED, item.time)
    return item.machine.get(_MERGED, item.finished or item.started)


def _fresh_id() -> str:
    return uuid.uuid4().hex[:16]


def _or_now(at: float | None) -> float:
    return time.time() if at is None else at
