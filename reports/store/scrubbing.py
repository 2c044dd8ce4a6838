"""Takes the values of variants' `env` out of a store, which an earlier samebits may have written them to."""

from __future__ import annotations

import json
from pathlib import Path

from ..redaction import Redactor, project_secrets
from ..reproducers import asking_by_name
from .database import Database

# The JSON columns that may quote a tool.
_QUOTING = (("findings", "record"), ("runs", "summary"), ("records", "body"), ("checkpoints", "state"))


def scrub(database: Database, out: Path) -> bool:
    """Rewrites the rows that hold a value of the project's, or one that a reproducer gives away. True if any did.

    Times of rows are kept, so merging is not affected. A trigger has the findings' folders written again.
    """
    known = project_secrets(Path.cwd(), out)
    secrets, changed = set(known), 0
    query = "SELECT id, files FROM findings WHERE instr(files, 'environment') OR instr(files, 'export ')"
    for name, encoded in database.rows(query):
        files = database.decode(encoded)
        cleaned, taken = asking_by_name(files, known)
        secrets |= taken
        if cleaned != files:
            changed += database.change("UPDATE findings SET files = ? WHERE id = ?", json.dumps(cleaned), name)
    redactor = Redactor(frozenset(secrets))
    for table, column in _QUOTING if secrets else ():
        for row, encoded in database.rows(f"SELECT rowid, {column} FROM {table} WHERE {column} IS NOT NULL"):
            record = database.decode(encoded) if redactor.may_occur_in(encoded) else None
            if (cleaned := redactor.record(record)) != record:
                changed += database.change(f"UPDATE {table} SET {column} = ? WHERE rowid = ?", json.dumps(cleaned), row)
    return bool(changed)
