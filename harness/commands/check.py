"""`samebits check`"""

from __future__ import annotations

import itertools
from collections import Counter
from pathlib import Path

import click
from rich.console import Console

from ..campaign.checking import Verdicts, check_files
from ..campaign.session import Session
from ..campaign.work import TargetSet
from ..replies import Reply
from ..targets import TargetSettings
from ..targets.outcomes import Outcome
from ..targets.usage import chosen_targets
from ..triage.known import KnownFaults
from ..userfiles import DEFAULT_INPUTS, exports_by_file
from .common import Ui, jobs_option, known_option, out_option, subcommand, target_options
from .output.campaign import show_campaign
from .output.progress import ProgressDisplay
from .output.tables import plain_table, verdict_cell
from .sessions import open_results

_INPUTS_HELP = "Calls of each function on short arrays. Calls on long ones are added."


@subcommand(example="samebits check examples/kernels.py --targets c,vulkan")
@click.argument("paths", metavar="FILE.py|PACKAGE...", nargs=-1, required=True, type=click.Path(path_type=Path))
@target_options
@click.option("--seed", type=click.IntRange(min=0), default=0, show_default=True, metavar="N")
@click.option("--inputs", type=click.IntRange(min=1), default=DEFAULT_INPUTS, show_default=True, help=_INPUTS_HELP)
@known_option
@jobs_option
@out_option
def command(
    ui: Ui,
    paths: tuple[Path, ...],
    names: tuple[str, ...],
    settings: TargetSettings,
    seed: int,
    inputs: int,
    known: KnownFaults,
    jobs: int,
    out: Path,
) -> Reply:
    """Run every public function of your own files on generated inputs and layouts.

    A package is a folder, or the name of one that is installed. The files are read and compiled, never imported.
    Inputs that meet a function's preconditions are searched for. One that stays unjudged gives status 3.
    """
    targets = TargetSet.of(chosen_targets(names, settings), settings)
    exports = exports_by_file(paths)
    for path in (path for path, found in exports.items() if not found):
        ui.console.print(f"{path} has no public function.")
    options = {"paths": list(map(str, paths)), "seed": seed, "inputs": inputs, "targets": targets.names}
    with open_results(ui, out) as store, ProgressDisplay(ui.console, out, sum(map(len, exports.values()))) as display:
        reply, files = check_files(Session(store, known, ui.console.print, jobs), exports, targets, options, display)
    for path, functions in files.items():
        if functions:
            _show_functions(ui.console, path, functions, targets.names)
    show_campaign(ui.console, reply.data, out)
    for name in targets.names:
        if lacking := [origin for origin, own in reply.data["functions"].items() if own[name] == Outcome.UNSUPPORTED]:
            ui.console.print(f"Not checked on {name}, which does not support them: {', '.join(lacking)}.")
    return reply


def _show_functions(console: Console, path: Path, functions: Verdicts, asked: list[str]) -> None:
    rows = [[function, *(verdict_cell(own[name]) for name in asked)] for function, own in functions.items()]
    console.print(plain_table([str(path), *asked], rows))
    # Most reasons are the oracle's, and so the same for every target.
    targets: dict[tuple[str, int, str], list[str]] = {}
    for (function, own), name in itertools.product(functions.items(), asked):
        for reason, count in Counter(own[name].unjudged).most_common():
            targets.setdefault((function, count, reason), []).append(name)
    if lines := [[function, count, ", ".join(on), why] for (function, count, why), on in targets.items()]:
        console.print(plain_table(["Function", "Inputs not judged", "On", "Why"], lines))
