"""The one SQLite file under `--out`: runs, findings, coverage, benchmarks, conformance scores and filed issues."""

from .database import FILE_NAME, StoreError
from .opening import open_store, read_store
from .records import BENCH, CONFORMANCE, Entry, Event, Issue, Record, Run, State
from .store import Store

__all__ = [
    "BENCH",
    "CONFORMANCE",
    "FILE_NAME",
    "Entry",
    "Event",
    "Issue",
    "Record",
    "Run",
    "State",
    "Store",
    "StoreError",
    "open_store",
    "read_store",
]
