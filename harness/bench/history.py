"""Benchmark runs in the store."""

from __future__ import annotations

from collections.abc import Iterator
from pathlib import Path

from ...reports.benchmarks import BenchRun, read_run
from ...reports.benchmarks_compare import Comparison, compare, obstacle, reference_for
from ...reports.decoding import RecordError
from ...reports.store import BENCH, Store
from ..errors import BadInput


def stored_runs(store: Store) -> Iterator[BenchRun]:
    """Yields the stored benchmark runs, the newest first."""
    for record in reversed(store.records(BENCH)):
        try:
            yield BenchRun.from_json(record.body, f"the stored benchmark run {record.body.get('id', record.id)}")
        except RecordError as error:
            raise BadInput(str(error)) from None


def find_run(store: Store, name: str) -> BenchRun:
    """Reads the run in the file `name`, or else the stored run whose id or commit starts with `name`."""
    if Path(name).is_file():
        try:
            return read_run(Path(name))
        except RecordError as error:
            raise BadInput(str(error)) from None
    for run in stored_runs(store):
        if name and (run.id.startswith(name) or run.commit.startswith(name)):
            return run
    raise BadInput(f"{name!r} is no file, and no stored benchmark run has such an id or commit")


def keep(store: Store, run: BenchRun, batch: str = "") -> None:
    store.add_record(BENCH, run.to_json(), batch=batch)


def compare_with_history(store: Store, run: BenchRun) -> Comparison:
    """Compares a run with the latest comparable one. If there is none, the comparison's `refused` says why."""
    if reference := reference_for(run, stored_runs(store)):
        return compare(reference, run)
    latest = next((other for other in stored_runs(store) if other.started < run.started), None)
    why = f"no earlier run is like this one; against the latest, {obstacle(latest, run)}" if latest else None
    return Comparison("", run.id, "", refused=why or "there is no earlier run")
