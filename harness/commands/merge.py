"""`samebits merge`"""

from __future__ import annotations

import contextlib
from pathlib import Path

import click

from ...reports.store import FILE_NAME, Store, read_store
from ..campaign import summary
from ..campaign.listing import mark_listed
from ..errors import BadInput
from ..known import KnownFaults
from .campaigns import open_results, show_warnings
from .common import Reply, Ui, known_option, out_option, subcommand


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
    folder again changes nothing, and the folders are left as they are. The status is 0 whatever they have found.
    """
    with contextlib.ExitStack() as stack:
        # All are read before anything is written.
        others = [stack.enter_context(_read(ui, folder)) for folder in folders]
        store = stack.enter_context(open_results(ui, out))
        taken = store.merge(*others)
        if known.faults:
            mark_listed(store, known)
        entries = store.findings()
    findings, states = [entry.finding for entry in entries], {entry.finding.id: entry.state.value for entry in entries}
    summary.show_findings(ui.console, findings, states, out)
    counts = {name: taken[name] for name in ("runs", "findings", "records", "issues")}
    news = ", ".join(f"{name}: {count:,}" for name, count in counts.items())
    ui.console.print(f"Merged into {out}. " + (f"New or later {news}." if any(taken.values()) else "Nothing was new."))
    listed = summary.findings_json(findings, states, out)
    return Reply({"changed": any(taken.values()), "merged": counts, "findings": listed})


def _read(ui: Ui, folder: Path) -> Store:
    folder = folder.parent if folder.name == FILE_NAME else folder
    if not any((folder / name).exists() for name in (FILE_NAME, "findings", "coverage.json")):
        problem = f"has no {FILE_NAME} and no findings" if folder.is_dir() else "is not a folder"
        raise BadInput(f"{folder} {problem}. Name folders that were given to --out")
    store = read_store(folder)
    show_warnings(ui, store)
    for run in store.runs("fuzz"):
        if run.finished is None:
            ui.errors.print(f"warning: {folder} has an unfinished campaign, from seed {run.options.get('seed')}")
    return store
