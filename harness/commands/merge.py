"""`samebits merge`"""

from __future__ import annotations

import contextlib
from collections.abc import Sequence
from pathlib import Path

import click

from ...reports.escaping import printable
from ...reports.news import History, news_of, read_history
from ...reports.store import FILE_NAME, Run, Store, read_store
from ...reports.store.runs import was_merged
from ..campaign.listing import mark_listed
from ..errors import BadInput
from ..triage.known import KnownFaults
from .campaigns import open_results
from .common import Reply, Ui, known_option, out_option, subcommand
from .output.campaign import findings_json, show_findings


@subcommand(
    example="samebits fuzz --seed 7 --kernels 100 --shard 1/2 --out shard-1\n"
    "samebits fuzz --seed 7 --kernels 100 --shard 2/2 --out shard-2\n"
    "samebits merge shard-1 shard-2"
)
@click.argument("folders", metavar="FOLDER...", nargs=-1, required=True, type=click.Path(path_type=Path))
@known_option
@out_option
def command(ui: Ui, folders: tuple[Path, ...], known: KnownFaults, out: Path) -> Reply:
    """Add the results in other folders, such as those of shards, to the ones in --out.

    A cause that several have found is one finding, with their hits added up. The order does not matter, merging a
    folder again changes nothing, and the folders are left as they are.
    """
    with contextlib.ExitStack() as stack:
        # All are read before anything is written.
        others = [stack.enter_context(_read(folder)) for folder in folders]
        histories = list(map(read_history, others))
        store = stack.enter_context(open_results(ui, out))
        _mark_as_news(store, others, histories)
        taken = store.merge(*others)
        if known.faults:
            mark_listed(store, known)
        entries, runs = store.findings(), store.runs("fuzz")
    findings, states = [entry.finding for entry in entries], {entry.finding.id: entry.state.value for entry in entries}
    show_findings(ui.console, findings, states, out)
    counts = {name: taken[name] for name in ("runs", "findings", "records", "issues")}
    news = ", ".join(f"{name}: {count:,}" for name, count in counts.items())
    ui.console.print(f"Merged into {out}. " + (f"New or later {news}." if any(taken.values()) else "Nothing was new."))
    data = {"changed": any(taken.values()), "merged": counts, "findings": findings_json(findings, states, out)}

    warnings, shards = [], []
    for folder, history in zip(folders, histories, strict=True):
        latest = news_of(history)
        is_empty = not (history.runs or history.entries or history.benchmarks or history.conformance)
        untraced = [f"{count:,} of the sort '{sort}' were not traced" for sort, count in latest.untraced.items()]
        lines = [*latest.problems, *history.warnings, *untraced, *["nothing ran"] * is_empty]
        warnings += [f"{folder}: {line}" for line in lines]
        shards += [run for occasion in latest.occasions for run in occasion.runs if run.command == "fuzz"]
    warnings += _missing_shards(shards, runs)
    for line in warnings:
        ui.errors.print(printable(f"warning: {line}"), soft_wrap=True)
    return Reply(data | {"warnings": warnings})


def _mark_as_news(store: Store, others: Sequence[Store], histories: Sequence[History]) -> None:
    """Marks merged results as not yet reported. A store with no nightly runs inherits what the others' reported."""
    has_nights = any(run.finished and not was_merged(run) for run in store.runs("nightly"))
    nightly = sum(bool(history.nights) for history in histories)
    for other, history in zip(others, histories, strict=True):
        if has_nights or not history.nights:
            other.mark_merged()
        elif nightly > 1:  # A single folder's nights become this one's, as when a store is restored by merging it.
            other.mark_merged(after=news_of(history).since)


def _missing_shards(brought: Sequence[Run], runs: Sequence[Run]) -> list[str]:
    """Returns a line for each campaign in `brought` that has a shard which is not among `runs`."""

    def shard_of(run: Run) -> tuple[int, int, int]:
        shard, shards = run.options.get("shard", (0, 1))
        return run.options.get("seed", 0), shards, shard

    present, lines = set(map(shard_of, runs)), []
    for seed, shards in dict.fromkeys(shard_of(run)[:2] for run in brought):
        if missing := [f"{shard + 1}/{shards}" for shard in range(shards) if (seed, shards, shard) not in present]:
            lines.append(
                f"the campaign from seed {seed} lacks the shard{'s' * (len(missing) > 1)} {', '.join(missing)}"
            )
    return lines


def _read(folder: Path) -> Store:
    folder = folder.parent if folder.name == FILE_NAME else folder
    if not any((folder / name).exists() for name in (FILE_NAME, "findings", "coverage.json")):
        problem = f"has no {FILE_NAME} and no findings" if folder.is_dir() else "is not a folder"
        raise BadInput(f"{folder} {problem}. Name folders that were given to --out")
    return read_store(folder)
