"""`samebits check`"""

from __future__ import annotations

import itertools
from collections.abc import Mapping
from pathlib import Path

import click
from rich.console import Console

from ..campaign.budget import Budget
from ..campaign.progress import ProgressDisplay
from ..campaign.work import Harvest, Panel
from ..display import plain_table, ruling_cell
from ..errors import BadInput
from ..known import KnownFaults
from ..outcomes import Ruling
from ..targets import TargetSettings
from ..userfiles import DEFAULT_INPUTS, FileChunk, exports_of, locate
from .campaigns import Venue, conclude, open_results, record_end, run_campaign
from .common import Reply, Ui, chosen_targets, jobs_option, known_option, out_option, subcommand, target_options

_FEWEST_CHUNKS, _LARGEST_CHUNK = 8, 32


class _Recorder(ProgressDisplay):
    """Also keeps each function's rulings."""

    def __init__(self, console: Console, out: Path, total: int) -> None:
        super().__init__(console, out, total)
        self.rulings: dict[str, dict[str, Ruling]] = {}

    def harvested(self, harvest: Harvest) -> None:
        self.rulings.update(harvest.rulings)


@subcommand(example="samebits check examples/kernels.py --targets c,vulkan")
@click.argument("paths", metavar="FILE.py|PACKAGE...", nargs=-1, required=True, type=click.Path(path_type=Path))
@target_options
@click.option("--seed", type=click.IntRange(min=0), default=0, show_default=True, metavar="N")
@click.option("--inputs", type=click.IntRange(min=1), default=DEFAULT_INPUTS, show_default=True, help="Calls of each.")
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

    A package is a folder, or the name of one that is installed. The files are read and compiled, never imported. An
    input on which a function does not end is left unjudged.
    """
    panel = Panel.of(chosen_targets(names, settings), settings)
    exports = _all_exports(paths)
    for path in (path for path, found in exports.items() if not found):
        ui.console.print(f"{path} has no public function.", soft_wrap=True)
    total = sum(map(len, exports.values()))
    size = min(_LARGEST_CHUNK, max(1, total // _FEWEST_CHUNKS))
    chunks = [
        FileChunk(path, tuple(found[start : start + size]), seed, inputs)
        for path, found in exports.items()
        for start in range(0, len(found), size)
    ]
    asked = [target.name for target in panel.asked]
    recorder = _Recorder(ui.console, out, total)
    with open_results(ui, out) as store:
        venue = Venue(ui, store, known, min(jobs, len(chunks)))
        options = {"paths": list(map(str, paths)), "seed": seed, "inputs": inputs, "targets": asked}
        ran = run_campaign(venue, lambda: store.start_run("check", options), [chunks], panel, Budget(), recorder)
        origins = (f"{path}: {export}" for path, found in exports.items() for export in found)
        rulings = {origin: recorder.rulings[origin] for origin in origins if origin in recorder.rulings}
        _show_functions(ui.console, rulings, asked)
        functions = {
            function: {name: ruling.outcome.value for name, ruling in own.items()} for function, own in rulings.items()
        }
        reply = conclude(venue, ran, seed)
        record_end(store, ran.run, reply)
    return Reply(reply.data | {"functions": functions}, reply.status)


def _show_functions(console: Console, rulings: Mapping[str, Mapping[str, Ruling]], asked: list[str]) -> None:
    for path, origins in itertools.groupby(rulings, key=lambda origin: origin.rpartition(": ")[0]):
        rows = [[item.rpartition(": ")[2], *(ruling_cell(rulings[item][name]) for name in asked)] for item in origins]
        console.print(plain_table([path, *asked], rows))


def _all_exports(paths: tuple[Path, ...]) -> dict[Path, list[str]]:
    """One run reports the errors of all the files."""
    exports, errors = {}, []
    for path in dict.fromkeys(map(locate, paths)):
        try:
            exports[path] = exports_of(path)
        except BadInput as error:
            errors.append(str(error))
    if errors:
        raise BadInput("\n".join(errors))
    if not any(exports.values()):
        raise BadInput(f"there is no public function to check in {', '.join(map(str, paths))}")
    return exports
