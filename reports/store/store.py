"""The store as its users see it."""

from __future__ import annotations

import contextlib
import fcntl
import json
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import astuple
from pathlib import Path
from typing import Any

from ..findings import Finding
from . import folders
from .database import Database
from .findings import FindingTables
from .records import Issue, Run
from .runs import RunTables
from .schema import MERGED_TABLES


class Store(RunTables, FindingTables):
    """The database of results. Each write is one durable transaction, and lists are oldest first.

    A snapshot has no `out`, and writes no file. `warnings` name the findings' folders that could not be read.
    """

    def __init__(self, database: Database, out: Path | None) -> None:
        self.database = database
        self.out = out
        self.warnings: list[str] = []

    def __enter__(self) -> Store:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self.database.close()

    def transaction(self) -> contextlib.AbstractContextManager[None]:
        return self.database.transaction()

    @contextlib.contextmanager
    def exclusive(self, name: str) -> Iterator[None]:
        """Lets one process at a time into the block, and leaves the store open to the others."""
        with contextlib.ExitStack() as stack:
            if self.out is not None:
                fcntl.flock(stack.enter_context((self.out / f"{name}.lock").open("a")), fcntl.LOCK_EX)
            yield

    def save_finding(self, run: Run, finding: Finding, files: Mapping[str, str], at: float | None = None) -> None:
        with self.transaction():
            self.put_finding(finding, files, at)
            self.count_hits(run, finding.id, finding.hits, finding.targets, at)
        self.write_folders(finding.id)

    def write_folders(self, only: str | None = None) -> None:
        if self.out is not None:
            folders.write_stale(self, self.out, only)

    def withdraw(self, run: Run, finding_id: str) -> None:
        """Takes back what one run saw. A finding that was filed, or that another run has met, stays."""
        with self.transaction():
            others = "SELECT 1 FROM observations WHERE finding = ? AND run != ? AND failed"
            if self.database.rows(others, finding_id, run.id):
                self.database.change("DELETE FROM observations WHERE finding = ? AND run = ?", finding_id, run.id)
            else:
                self.forget_unless_filed(finding_id)

    def forget_unless_filed(self, finding_id: str) -> bool:
        with self.transaction():
            if is_free := not self.database.rows("SELECT 1 FROM issues WHERE finding = ?", finding_id):
                self.forget(finding_id)
        return is_free

    def forget(self, finding_id: str) -> None:
        with self.transaction():
            files = self.files(finding_id)
            self.database.change("DELETE FROM findings WHERE id = ?", finding_id)
            for table in ("observations", "listings", "issues", "folders"):
                self.database.change(f"DELETE FROM {table} WHERE finding = ?", finding_id)
            # Before the commit, or else a kill would leave a folder to be taken in as a new finding.
            if self.out is not None:
                folders.remove_folder(self.out, finding_id, files)

    def issues(self, repo: str | None = None) -> list[Issue]:
        rows = self.database.rows("SELECT * FROM issues WHERE repo = coalesce(?, repo) ORDER BY repo, number", repo)
        return [Issue(*row[:-1], details=self.database.decode(row[-1])) for row in rows]

    def put_issue(self, issue: Issue) -> None:
        values = (*astuple(issue)[:-1], json.dumps(issue.details))
        self.database.change("REPLACE INTO issues VALUES (?, ?, ?, ?, ?, ?, ?)", *values)

    def merge(self, *others: Store) -> dict[str, int]:
        """Takes each row that is not here, or is later than ours. Gives the number taken, by table.

        Of two records of one finding, the one with the worse symptom is kept, even if it is the earlier.
        """
        for other in others:
            for entry in other.findings():
                folders.check_names(other, entry.finding.id)
        with self.transaction():
            taken = {table: self._merge_table(others, table) for table in MERGED_TABLES}
        self.write_folders()
        return taken

    def _merge_table(self, others: Sequence[Store], table: str) -> int:
        described = self.database.rows("SELECT name, pk FROM pragma_table_info(?)", table)
        columns, key = ", ".join(name for name, _ in described), ", ".join(name for name, place in described if place)
        arriving = ", ".join(f"excluded.{name}" for name, _ in described)
        statement = f"""INSERT INTO {table} ({columns}) VALUES ({", ".join("?" * len(described))})
            ON CONFLICT ({key}) DO UPDATE SET ({columns}) = ({arriving})
            WHERE coalesce(?, excluded.updated > updated)"""
        rows = (row for other in others for row in other.database.rows(f"SELECT {columns} FROM {table}"))
        places = [place for place, (_, is_key) in enumerate(described) if is_key]
        taken = (row for row in rows if self.database.change(statement, *row, self._is_worse(table, row)))
        return len({tuple(row[place] for place in places) for row in taken})

    def _is_worse(self, table: str, row: Sequence[Any]) -> bool | None:
        """True if the row is a finding with a worse symptom than ours, False if ours is worse, and else None."""
        if table != "findings" or (ours := self._record_of(row[0])) is None:
            return None
        theirs = self._decoded(row[1])
        return ours.is_milder_than(theirs) or (False if theirs.is_milder_than(ours) else None)
