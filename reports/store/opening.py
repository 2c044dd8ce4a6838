"""The two ways to open a folder of results."""

from __future__ import annotations

import contextlib
from pathlib import Path

from . import folders
from .database import FILE_NAME, Database, StoreError
from .scrubbing import scrub
from .store import Store


def open_store(out: Path) -> Store:
    """Makes or migrates the store, and brings it and the findings' folders into step."""
    try:
        out.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise StoreError(f"cannot make the folder {out}: {error.strerror}") from None
    with contextlib.ExitStack() as on_failure:
        store = on_failure.enter_context(Store(Database(out / FILE_NAME), out))
        with store.transaction():
            # A record that cannot be read is met now, before anything is written.
            store.findings()
            store.runs()
            folders.clear_half_written(out)
            store.warnings = folders.import_all(store, out)
            was_scrubbed = scrub(store.database, out)
        if was_scrubbed:
            # Unused pages of the file may still hold old rows. It is no reason to stop if there is no room to do this.
            with contextlib.suppress(StoreError):
                store.database.change("VACUUM")
        store.write_folders()
        on_failure.pop_all()
    return store


def read_store(out: Path) -> Store:
    """A copy in memory of what `open_store` would give. It is empty if there is no such folder."""
    store = Store(Database(out / FILE_NAME, in_memory=True), None)
    store.warnings = folders.import_all(store, out)
    scrub(store.database, out)
    return store
