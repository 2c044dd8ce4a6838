"""`samebits check`"""

from __future__ import annotations

from pathlib import Path

import click

from ..campaign.checking import chunks_of
from ..errors import BadInput
from ..judge import Judge
from ..replies import Reply
from ..selection import named_in, select
from ..targets import TargetSettings, make_targets
from ..triage.known import KnownFaults
from ..userfunctions import DEFAULT_INPUTS, Plan, parse_arguments
from .common import Ui, allow_ulps_option, jobs_option, known_option, out_option, subcommand, target_options
from .functions import check_functions

_INPUTS_HELP = "Calls of each function, besides the given ones. For POST Python, calls on long arrays are added."
_ARGS_HELP = "The arguments of ordinary Python: saved arrays, or a function that returns a tuple or a list of tuples."


@subcommand(example="samebits check examples/kernels.py --targets c,vulkan")
@click.argument("references", metavar="FILE.py[::NAME]|PACKAGE...", nargs=-1, required=True)
@target_options
@click.option("--args", "given", metavar="FILE.npz|FILE.py:FUNCTION", help=_ARGS_HELP)
@click.option("--only-given", is_flag=True, help="Judge the given arguments, and no variations of them.")
@allow_ulps_option
@click.option("--seed", type=click.IntRange(min=0), default=0, show_default=True, metavar="N")
@click.option("--inputs", type=click.IntRange(min=1), default=DEFAULT_INPUTS, show_default=True, help=_INPUTS_HELP)
@known_option
@jobs_option
@out_option
def command(
    ui: Ui,
    references: tuple[str, ...],
    names: tuple[str, ...],
    settings: TargetSettings,
    given: str | None,
    only_given: bool,
    allow_ulps: int,
    seed: int,
    inputs: int,
    known: KnownFaults,
    jobs: int,
    out: Path,
) -> Reply:
    """See whether your own functions, compiled, give what the Python gives.

    A package is a folder, or the name of one that is installed. A function that stays unjudged gives status 3.

    Ordinary Python is imported and EXECUTED. It runs on the given arguments and variations of them, by default on
    Numba, or on Pythran if it has an export comment.

    POST Python is read and compiled, never executed. It runs on generated inputs that meet its preconditions.
    """
    named = make_targets(names, settings)
    with Judge() as judge:
        selection = select(judge.runner, named_in(references), None if given is None else parse_arguments(given))
        for flag, is_set in {"--args": given, "--only-given": only_given, "--allow-ulps": allow_ulps}.items():
            if is_set and not selection.choices:
                raise BadInput(f"{flag} has no effect on POST Python: it is for ordinary Python")
        plan = Plan(seed, inputs, only_given, allow_ulps, may_misfit=selection.count > 1)
        chunks = chunks_of(selection, named, settings, plan)
        for note in selection.notes:
            ui.console.print(note)
        options = {"paths": list(references), "seed": seed, "inputs": inputs}
        return check_functions(ui, judge, chunks, options, known, jobs, out, selection.errors)
