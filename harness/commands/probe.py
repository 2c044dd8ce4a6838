"""`samebits probe`"""

from __future__ import annotations

from dataclasses import asdict
from pathlib import Path

import click

from ..conformance.dialects.inferring import survey
from ..conformance.dialects.writing import dialect_source
from ..errors import BadInput
from ..judge import Judge
from ..judge.availability import require_with
from ..replies import Reply
from ..targets import TargetSettings, make_targets
from ..targets.base import BaseTarget
from .common import Ui, comma_list, subcommand


@subcommand(
    example="samebits probe --targets examples/toy_compiler.py:Toy\nsamebits probe --targets numba --write dialect.py"
)
@click.option("--targets", "names", required=True, metavar="NAME", help="Another compiler, or MODULE:OBJECT.")
@click.option("--write", "path", type=click.Path(dir_okay=False, path_type=Path), help="A new file for the Dialect.")
def command(ui: Ui, names: str, path: Path | None) -> Reply:
    """Try a compiler on a few hundred small kernels, and print its Dialect.

    What it cleanly refuses goes into `lacks`. A wrong result never enters the Dialect by itself: it is written as a
    comment, with an example, for you to confirm from the compiler's documents or to leave as a fault.
    """
    if path and (path.exists() or not path.parent.is_dir()):
        raise BadInput(f"{path} exists already" if path.exists() else f"{path.parent} is not a folder")
    targets = make_targets(comma_list(names), TargetSettings())
    if len(targets) != 1 or not isinstance(target := targets[0], BaseTarget):
        raise BadInput("--targets must name one compiler that is not ours: our backends have the whole language")
    with Judge() as judge, ui.errors.status("Probing") as status:
        require_with(judge, targets)
        found = survey(judge, target, lambda count: status.update(f"Probing: {count} kernels"))
    source = dialect_source(found)
    if path:
        path.write_text(source, encoding="utf-8")
    else:
        ui.console.print(source, end="")
    ui.errors.print(
        f"{found.probes} probes were run, and {found.skipped} left out. It lacks {len(found.lacks)} features, "
        f"and fails on {len(found.failures)}. Departures to confirm: {len(found.departures)}."
    )
    return Reply({"target": target.name, **asdict(found), "dialect": source})
