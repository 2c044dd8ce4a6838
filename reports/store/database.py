"""The SQLite file: checking and migrating it, transactions, and errors that say what is wrong.

It has a rollback journal, not a write-ahead log, so that at rest it is one file that a CI cache can carry.
"""

from __future__ import annotations

import contextlib
import itertools
import json
import sqlite3
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from ..system import locked, replacing
from .schema import MIGRATIONS, Migration

FILE_NAME = "store.sqlite"
_APPLICATION_ID = int.from_bytes(b"sbit")
_BUSY_SECONDS = 120.0


class StoreError(OSError):
    """The store cannot be used. The message names the file, the cause and the remedy."""


class Database:
    """A connection to the file at `path`, or to a copy of it in memory."""

    def __init__(self, path: Path, in_memory: bool = False, migrations: Sequence[Migration] = MIGRATIONS) -> None:
        self.path = path
        with self._explaining():
            if not in_memory and not path.exists():
                self._create(migrations)
            self._connection = _connect(":memory:" if in_memory else path.absolute())
        try:
            with self._explaining():
                if path.exists():
                    if in_memory:
                        self._copy_file()
                    self._check()
                self._migrate(migrations)
                self._check_tables(migrations)
        except BaseException:
            self.close()
            raise

    def close(self) -> None:
        self._connection.close()

    def rows(self, statement: str, *values: Any) -> list[Any]:
        with self._explaining():
            return self._connection.execute(statement, values).fetchall()

    def change(self, statement: str, *values: Any) -> int:
        """Runs a statement, and returns the number of rows that changed."""
        with self._explaining():
            return self._connection.execute(statement, values).rowcount

    def decode(self, text: str) -> Any:
        try:
            return json.loads(text)
        except (ValueError, TypeError, RecursionError) as error:
            raise self.damaged(f"a record is not JSON: {error}") from None

    @contextlib.contextmanager
    def transaction(self, write: bool = True) -> Iterator[None]:
        """An atomic block. A writer keeps out other writers from the start. An inner block joins the outer one."""
        if self._connection.in_transaction:
            yield
            return
        self.change("BEGIN IMMEDIATE" if write else "BEGIN")
        try:
            yield
            self.change("COMMIT")
        except BaseException:
            with contextlib.suppress(sqlite3.Error):
                self._connection.rollback()
            raise

    def damaged(self, detail: str) -> StoreError:
        return StoreError(
            f"the store {self.path} is damaged ({detail}), and was left as it is. Restore it from a copy, or move it "
            "aside: a new one takes in the findings' folders"
        )

    def _create(self, migrations: Sequence[Migration]) -> None:
        """Creates the file atomically unless it exists, so an empty file is always one that has lost its data."""
        with locked(self.path.parent):
            if self.path.exists():
                return
            with replacing(self.path) as new:
                self._connection = _connect(new.absolute())
                with contextlib.closing(self._connection):
                    self.rows("PRAGMA journal_mode = MEMORY")
                    self._migrate(migrations)
                # That of a store which was moved aside would be played back into this one.
                self.path.with_name(f"{self.path.name}-journal").unlink(missing_ok=True)

    def _copy_file(self) -> None:
        with contextlib.closing(_connect(self.path.absolute())) as source:
            # A backup would wait for a lock for ever, so it is taken here.
            source.execute("BEGIN")
            source.execute("SELECT count(*) FROM sqlite_master")
            source.backup(self._connection)

    def _check(self) -> None:
        with self.transaction(write=False):
            [(application,)] = self.rows("PRAGMA application_id")
            if not self.rows("SELECT 1 FROM sqlite_master LIMIT 1"):
                raise self.damaged("it is empty")
            if application != _APPLICATION_ID:
                raise StoreError(f"{self.path} is another program's database, and was left as it is. Use another --out")
            [(verdict,)] = self.rows("PRAGMA integrity_check(1)")
        if verdict != "ok":
            raise self.damaged(verdict.splitlines()[-1])

    def _migrate(self, migrations: Sequence[Migration]) -> None:
        if self._version(len(migrations)) == len(migrations):
            return
        with self.transaction():
            # Another command may have migrated it while this one waited.
            for migration in migrations[self._version(len(migrations)) :]:
                for statement in migration:
                    self.change(statement)
            self.change(f"PRAGMA application_id = {_APPLICATION_ID}")
            self.change(f"PRAGMA user_version = {len(migrations)}")

    def _check_tables(self, migrations: Sequence[Migration]) -> None:
        """Raises now, and not halfway through a run, if a table or column is missing. A user may have added some."""
        query = "SELECT each.name, own.name FROM sqlite_master each LEFT JOIN pragma_table_info(each.name) own"
        with contextlib.closing(_connect(":memory:")) as fresh:
            for statement in itertools.chain.from_iterable(migrations):
                fresh.execute(statement)
            lost = set(fresh.execute(query)) - set(self.rows(query))
        if lost:
            raise self.damaged(f"{min(name for name, _ in lost)} is missing, or has lost a column")

    def _version(self, newest: int) -> int:
        [(version,)] = self.rows("PRAGMA user_version")
        if version < 0:
            raise self.damaged(f"its version is {version}")
        if version > newest:
            raise StoreError(
                f"the store {self.path} has version {version}, and this samebits reads up to {newest}. It was left as "
                "it is. Upgrade samebits, or use another --out"
            )
        return version

    @contextlib.contextmanager
    def _explaining(self) -> Iterator[None]:
        try:
            yield
        except sqlite3.ProgrammingError:
            raise
        except sqlite3.Error as error:
            raise self._explained(error) from None

    def _explained(self, error: sqlite3.Error) -> StoreError:
        code, kept = getattr(error, "sqlite_errorcode", 0) & 0xFF, "What it held is safe"
        if code == sqlite3.SQLITE_FULL:
            return StoreError(f"cannot write to the store {self.path}: the disk is full. {kept}")
        if code == sqlite3.SQLITE_IOERR:
            return StoreError(f"cannot use the store {self.path}: {error}; the disk may be full or over quota. {kept}")
        if code in (sqlite3.SQLITE_BUSY, sqlite3.SQLITE_LOCKED):
            return StoreError(f"another program has kept the store {self.path} locked for {_BUSY_SECONDS:g} seconds")
        if code in (sqlite3.SQLITE_CANTOPEN, sqlite3.SQLITE_READONLY, sqlite3.SQLITE_PERM):
            return StoreError(f"cannot use the store {self.path}: {error}. Check its permissions, and its folder's")
        return self.damaged(str(error))


def _connect(where: Path | str) -> sqlite3.Connection:
    connection = sqlite3.connect(where, timeout=_BUSY_SECONDS, isolation_level=None)
    # The file is uploaded and cached, so what is deleted or replaced must not linger in it.
    connection.execute("PRAGMA secure_delete = ON")
    return connection
