"""`samebits merge`"""

from __future__ import annotations

import contextlib
from pathlib import Path

import click

from ..campaign.merging import merge_into, read_results
from ..replies import Reply
from ..triage.known import KnownFaults
from .common import Ui, known_option, out_option, subcommand
from .output.campaign import show_findings
from .sessions import open_results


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
        others = [stack.enter_context(read_results(folder)) for folder in folders]
        reply = merge_into(stack.enter_context(open_results(ui, out)), folders, others, known)
    show_findings(ui.console, reply.data["findings"], out)
    news = ", ".join(f"{name}: {count:,}" for name, count in reply.data["merged"].items())
    ui.console.print(
        f"Merged into {out}. " + (f"New or later {news}." if reply.data["changed"] else "Nothing was new.")
    )
    ui.warn(reply.data["warnings"])
    return reply
