"""Keeps the folders in OUT/findings and the store in step.

The store is written first, so a folder that a kill or a full disk has cost is written again by the next command. A
folder that the store has not written, such as one from `samebits reduce` or from before there was a store, is taken in.
"""

from __future__ import annotations

import contextlib
import hashlib
import re
import shutil
from collections.abc import Iterable
from pathlib import Path

from .. import markdown
from ..decoding import RecordError
from ..findings import RECORD, folder_of, read_finding, write_finding
from .database import StoreError
from .findings import FindingTables
from .machine import name_of_process
from .records import Run

_PLAIN_NAME = re.compile(r"\w[\w.+-]*")
_HALF_WRITTEN = re.compile(r"\.(.+)\.(\d+)\.(new|old)")


def import_all(tables: FindingTables, out: Path) -> list[str]:
    """Imports the finding folders under `out` into the store. Returns a warning for each that cannot be read."""
    records = sorted((out / "findings").glob(f"[!.]*/{RECORD}"))
    return [warning for record in records if (warning := _import(tables, record.parent))]


def write_stale(tables: FindingTables, out: Path, only: str | None = None) -> None:
    # The transaction keeps other commands from writing the same folders.
    with tables.database.transaction():
        query = "SELECT id, stale FROM findings LEFT JOIN folders ON finding = id WHERE id = coalesce(?, id)"
        for name, stale in tables.database.rows(query, only):
            folder = folder_of(out, name)
            if (stale != 0 or not (folder / RECORD).exists()) and not _import(tables, folder):
                _write(tables, name, folder)


def clear_half_written(out: Path) -> None:
    """Cleans up after a killed `write_finding`, putting back a displaced old folder: it may hold a user's files."""
    for path in (out / "findings").glob(".*"):
        if (match := _HALF_WRITTEN.fullmatch(path.name)) and not name_of_process(int(match[2])):
            if match[3] == "old" and not path.with_name(match[1]).exists():
                path.rename(path.with_name(match[1]))
            shutil.rmtree(path, ignore_errors=True)


def check_names(tables: FindingTables, name: str) -> None:
    """Raises unless a finding's id and file names are plain: they become paths, and a store may come from elsewhere."""
    for item in (name, *tables.files(name)):
        if not _PLAIN_NAME.fullmatch(item):
            raise tables.database.damaged(f"{item!r} is not a plain file name")


def remove_folder(out: Path, name: str, files: Iterable[str]) -> None:
    """Deletes a finding's files and folder. If a user's own files are there, they and the folder stay."""
    if _PLAIN_NAME.fullmatch(name):
        with contextlib.suppress(OSError):
            for item in filter(_PLAIN_NAME.fullmatch, (RECORD, "report.md", *files)):
                (folder_of(out, name) / item).unlink(missing_ok=True)
            folder_of(out, name).rmdir()


def _write(tables: FindingTables, name: str, folder: Path) -> None:
    check_names(tables, name)
    entry = tables.finding(name)
    assert entry is not None
    try:
        write_finding(folder, entry.finding, {**tables.files(name), "report.md": markdown.report(entry.finding)})
    except OSError as error:
        raise StoreError(
            f"cannot write {folder}: {error.strerror or error}. The finding is safe in the store"
        ) from None
    tables.database.change("REPLACE INTO folders VALUES (?, ?, 0)", name, _digest(folder))


def _import(tables: FindingTables, folder: Path) -> str | None:
    """Imports the folder unless the store has it as it is. Returns a warning if it cannot be read."""
    database, name = tables.database, folder.name
    if not (folder / RECORD).exists():
        return None
    try:
        digest = _digest(folder)
        if database.rows("SELECT 1 FROM folders WHERE finding = ? AND digest = ?", name, digest):
            return None
        finding, written = read_finding(folder), (folder / RECORD).stat().st_mtime
        if finding.id != name or not _PLAIN_NAME.fullmatch(name):
            return f"{folder} holds the finding {finding.id!r}, so it was left out"
        names = [item for item in ("kernel.py", "case.json", *finding.reproducer) if _PLAIN_NAME.fullmatch(item)]
        files = {item: (folder / item).read_text("utf-8-sig") for item in names if (folder / item).is_file()}
    except StoreError:
        raise
    except (RecordError, OSError, UnicodeError) as error:
        return f"{folder} was left as it is: {error}"
    stored = database.rows("SELECT updated FROM findings WHERE id = ?", name)
    is_later = not stored or written > stored[0][0]
    if is_later:
        tables.put_finding(finding, files, written)
    if not stored:
        # The run is named after the record, so that merging the same folder again adds nothing.
        run = Run(f"folder-{digest[:16]}", "", "folders", written)
        tables.count_hits(run, name, finding.hits, finding.targets, written)
        # Nor does a copy of it, whose files are younger.
        database.change("UPDATE observations SET updated = 0 WHERE finding = ?", name)
    database.change("REPLACE INTO folders VALUES (?, ?, ?)", name, digest, bool(stored))
    return None


def _digest(folder: Path) -> str:
    return hashlib.sha256((folder / RECORD).read_bytes()).hexdigest()
