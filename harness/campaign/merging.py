"""Adds the results of other folders to a store."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path

from ...reports.news import History, news_of, read_history
from ...reports.store import FILE_NAME, Run, Store, read_store
from ...reports.store.runs import was_merged
from ..errors import BadInput
from ..replies import Reply
from ..results import findings_json
from ..triage.known import KnownFaults
from .listing import mark_listed


def merge_into(store: Store, folders: Sequence[Path], others: Sequence[Store], known: KnownFaults) -> Reply:
    """Merges the `others`, which were read from `folders`. The reply warns of failed, unfinished or missing runs."""
    histories = list(map(read_history, others))
    _mark_as_news(store, others, histories)
    taken = store.merge(*others)
    if known.faults:
        mark_listed(store, known)
    warnings, shards = [], []
    for folder, history in zip(folders, histories, strict=True):
        latest = news_of(history)
        is_empty = not (history.runs or history.entries or history.benchmarks or history.conformance)
        untraced = [f"{count:,} of the sort '{sort}' were not traced" for sort, count in latest.untraced.items()]
        lines = [*latest.problems, *history.warnings, *untraced, *["nothing ran"] * is_empty]
        warnings += [f"{folder}: {line}" for line in lines]
        shards += [run for occasion in latest.occasions for run in occasion.runs if run.command == "fuzz"]
    warnings += _missing_shards(shards, store.runs("fuzz"))
    counts = {name: taken[name] for name in ("runs", "findings", "records", "issues")}
    findings = findings_json(store, [entry.finding for entry in store.findings()])
    return Reply({"changed": any(taken.values()), "merged": counts, "findings": findings, "warnings": warnings})


def _mark_as_news(store: Store, others: Sequence[Store], histories: Sequence[History]) -> None:
    """Marks merged results as not yet reported. A store with no nightly runs inherits what the others' reported."""
    has_nights = any(run.finished and not was_merged(run) for run in store.runs("nightly"))
    nightly = sum(bool(history.nights) for history in histories)
    for other, history in zip(others, histories, strict=True):
        if has_nights or not history.nights:
            other.mark_merged()
        elif nightly > 1:  # A single folder's nights become this one's, as when a store is restored by merging it.
            other.mark_merged(after=news_of(history).since)


def _missing_shards(merged_runs: Sequence[Run], runs: Sequence[Run]) -> list[str]:
    """Returns a line for each campaign in `merged_runs` that has a shard which is not among `runs`."""

    def shard_of(run: Run) -> tuple[int, int, int]:
        shard, shards = run.options.get("shard", (0, 1))
        return run.options.get("seed", 0), shards, shard

    present, lines = set(map(shard_of, runs)), []
    for seed, shards in dict.fromkeys(shard_of(run)[:2] for run in merged_runs):
        if missing := [f"{shard + 1}/{shards}" for shard in range(shards) if (seed, shards, shard) not in present]:
            lines.append(
                f"the campaign from seed {seed} lacks the shard{'s' * (len(missing) > 1)} {', '.join(missing)}"
            )
    return lines


def read_results(folder: Path) -> Store:
    folder = folder.parent if folder.name == FILE_NAME else folder
    if not any((folder / name).exists() for name in (FILE_NAME, "findings", "coverage.json")):
        problem = f"has no {FILE_NAME} and no findings" if folder.is_dir() else "is not a folder"
        raise BadInput(f"{folder} {problem}. Name folders that were given to --out")
    return read_store(folder)
