"""`samebits check`"""

from __future__ import annotations

import itertools
from collections import Counter
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import click
from rich.console import Console

from ..campaign.budget import Budget
from ..campaign.plan import FileChunk
from ..campaign.work import Harvest, Panel
from ..errors import BadInput
from ..judge.verdicts import Verdict
from ..targets import TargetSettings
from ..targets.outcomes import Outcome
from ..triage.known import KnownFaults
from ..userfiles import DEFAULT_INPUTS, exports_of, locate
from .campaigns import Venue, conclude, open_results, record_end, run_campaign
from .common import Reply, Ui, chosen_targets, jobs_option, known_option, out_option, subcommand, target_options
from .exits import Exit
from .output.progress import ProgressDisplay
from .output.tables import plain_table, verdict_cell

Verdicts = Mapping[str, Mapping[str, Verdict]]

_FEWEST_CHUNKS, _LARGEST_CHUNK = 8, 8
_INPUTS_HELP = "Calls of each on short arrays. Those on long arrays come on top."


class _Recorder(ProgressDisplay):
    """A progress display that also keeps each function's verdicts."""

    def __init__(self, console: Console, out: Path, total: int) -> None:
        super().__init__(console, out, total)
        self.verdicts: dict[str, dict[str, Verdict]] = {}

    def harvested(self, harvest: Harvest) -> None:
        self.verdicts.update(harvest.verdicts)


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
    panel = Panel.of(chosen_targets(names, settings), settings)
    exports = _all_exports(paths)
    for path in (path for path, found in exports.items() if not found):
        ui.console.print(f"{path} has no public function.", soft_wrap=True)
    total = sum(map(len, exports.values()))
    size = min(_LARGEST_CHUNK, max(1, total // _FEWEST_CHUNKS))
    chunks = [
        FileChunk(path, tuple(found[start : start + size]), seed, inputs, panel.asked)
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
        verdicts = {origin: recorder.verdicts[origin] for origin in origins if origin in recorder.verdicts}
        _show_functions(ui.console, verdicts, asked)
        reply = _with_unchecked(ui, conclude(venue, ran, seed), verdicts, asked)
        record_end(store, ran.run, reply)
    details = {
        "functions": {name: {on: own[on].outcome.value for on in own} for name, own in verdicts.items()},
        "function_inputs": {name: {on: _inputs_json(own[on]) for on in own} for name, own in verdicts.items()},
    }
    return Reply(reply.data | details, reply.status)


def _inputs_json(verdict: Verdict) -> dict[str, Any]:
    reasons = Counter(verdict.unjudged)
    return {
        "judged": verdict.judged,
        "unjudged": reasons.total(),
        "reasons": dict(reasons.most_common()),
        "why": None if verdict.outcome.judged else verdict.headline,
    }


def _by_file(verdicts: Verdicts) -> dict[str, Verdicts]:
    files: dict[str, dict[str, Mapping[str, Verdict]]] = {}
    for origin, own in verdicts.items():
        path, _, function = origin.rpartition(": ")
        files.setdefault(path, {})[function] = own
    return dict(files)


def _show_functions(console: Console, verdicts: Verdicts, asked: list[str]) -> None:
    for path, functions in _by_file(verdicts).items():
        rows = [[function, *(verdict_cell(own[name]) for name in asked)] for function, own in functions.items()]
        console.print(plain_table([path, *asked], rows))
        # Most reasons are the oracle's, and so the same for every target.
        targets: dict[tuple[str, int, str], list[str]] = {}
        for (function, own), name in itertools.product(functions.items(), asked):
            for reason, count in Counter(own[name].unjudged).most_common():
                targets.setdefault((function, count, reason), []).append(name)
        if lines := [[function, count, ", ".join(on), why] for (function, count, why), on in targets.items()]:
            console.print(plain_table(["Function", "Inputs not judged", "On", "Why"], lines))


def _with_unchecked(ui: Ui, reply: Reply, verdicts: Verdicts, asked: list[str]) -> Reply:
    """Names what was asked for and not checked. That gives status 3, unless there are findings to give status 1."""
    for name in asked:
        if lacking := [origin for origin, own in verdicts.items() if own[name].outcome is Outcome.UNSUPPORTED]:
            ui.console.print(
                f"Not checked on {name}, which does not support them: {', '.join(lacking)}.", soft_wrap=True
            )
    problems = [line for path, own in _by_file(verdicts).items() for line in _unchecked(path, own, asked)]
    if not problems:
        return reply
    ui.errors.print("\n".join(f"error: {line}" for line in problems), soft_wrap=True)
    error = "\n".join(filter(None, [reply.data.get("error"), *problems]))
    return Reply(reply.data | {"error": error}, Exit.UNAVAILABLE if reply.status is Exit.OK else reply.status)


def _unchecked(path: str, functions: Verdicts, asked: list[str]) -> Iterator[str]:
    """Yields a line for each unchecked function, unless it is unsupported on a target that judges others in its
    file, and another target judges it."""
    checked = [name for name in asked if any(own[name].outcome.judged for own in functions.values())]
    for function, own in functions.items():
        is_checked = any(own[name].outcome.judged for name in asked)
        targets: dict[tuple[Outcome, str], list[str]] = {}
        for name in asked:
            outcome = own[name].outcome
            if not outcome.judged and not (outcome is Outcome.UNSUPPORTED and is_checked and name in checked):
                targets.setdefault((outcome, own[name].headline), []).append(name)
        for (outcome, why), names in targets.items():
            yield f"{path}: {function} is {outcome} on {', '.join(names)}: {why}"


def _all_exports(paths: tuple[Path, ...]) -> dict[Path, list[str]]:
    """Returns each file's public functions. Raises one BadInput with the errors of all the files."""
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
