"""`samebits watch`"""

from __future__ import annotations

import os
from pathlib import Path

import click

from ...reports.dashboard.wording import counted
from ..campaign.checking import FunctionChunk
from ..campaign.plan import TargetSet
from ..errors import BadInput
from ..judge import Judge
from ..replies import Exit, Reply
from ..results import require_writable
from ..selection import targets_for
from ..targets import TargetSettings, make_targets
from ..targets.base import takes_functions
from ..targets.usage import require_used
from ..triage.known import KnownFaults
from ..userfunctions import Plan
from ..watch.running import new_recording, run
from ..watch.tasks import DEFAULT_VARIATIONS, path_of, tasks_of, unwatched, why_empty
from .common import Ui, allow_ulps_option, jobs_option, known_option, out_option, subcommand, target_options
from .functions import check_functions
from .output.tables import plain_table

_INPUTS_HELP = "Variations of each function's recorded calls."


@subcommand(example="samebits watch -- pytest tests")
@click.argument("words", metavar="-- COMMAND...", nargs=-1, required=True)
@target_options
@click.option("--only-given", is_flag=True, help="Judge the recorded calls, and no variations of them.")
@allow_ulps_option
@click.option("--seed", type=click.IntRange(min=0), default=0, show_default=True, metavar="N")
@click.option("--inputs", type=click.IntRange(min=1), default=DEFAULT_VARIATIONS, show_default=True, help=_INPUTS_HELP)
@known_option
@jobs_option
@out_option
def command(
    ui: Ui,
    words: tuple[str, ...],
    names: tuple[str, ...],
    settings: TargetSettings,
    only_given: bool,
    allow_ulps: int,
    seed: int,
    inputs: int,
    known: KnownFaults,
    jobs: int,
    out: Path,
) -> Reply:
    """Run a script or a test suite unchanged, and check the Numba functions that it calls.

    A sample of each function's real arguments is recorded, in child processes too. The functions are then EXECUTED
    again on those and on variations of them, as `check` does, by default on Numba.

    With no finding, the status is 3 if the command failed, called no Numba function, or called one that stays unjudged.
    """
    targets = targets_for(make_targets(names, settings), settings)
    require_used(settings, targets)
    if others := [target.name for target in targets if not takes_functions(target)]:
        raise BadInput(f"{others[0]} takes only POST Python, so it cannot check what a command calls")
    # The command must not find a folder that would not be there without us.
    require_writable(next(folder for folder in (out, *out.absolute().parents) if folder.exists()))
    with new_recording() as recording:
        ending = run(words, recording, output_to_stderr=ui.console is ui.errors)
        if ending.was_interrupted:
            raise click.Abort
        # The command needed its whole environment. Compilers must not get this.
        os.environ.pop("GITHUB_TOKEN", None)
        plan, tasks = Plan(seed, inputs, only_given, allow_ulps), tasks_of(recording)
        errors = [f"the command {ending}"] * bool(ending.status) + unwatched(recording)
        missed = [
            {"function": f"{path_of(origin)}: {origin.name}", "calls": count, "reason": reason}
            for (origin, reason), count in recording.missed().items()
        ]
        recorded = {f"{path}: {name}": task.given for (path, name), task in tasks.items()}
        data = {"command_status": ending.status, "recorded": recorded, "not_recorded": missed}
        if not tasks:
            reply = Reply(data | {"functions": {}, "findings": [], "status": int(Exit.UNAVAILABLE)})
            return reply.with_errors([*errors, "" if recording.foreign() else why_empty(recording)])
        ui.console.print(f"Recorded {counted(sum(recorded.values()), 'call')} of {counted(len(tasks), 'function')}.")
        if missed:
            ui.console.print(
                plain_table(["Function", "Calls not recorded", "Why"], [[*row.values()] for row in missed])
            )
        chunks = [FunctionChunk(*key, TargetSet(targets, ()), task, plan) for key, task in tasks.items()]
        options = {"seed": seed, "inputs": inputs}
        with Judge() as judge:
            return check_functions(ui, judge, chunks, options, known, jobs, out, errors, "watch").with_data(**data)
