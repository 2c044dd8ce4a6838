"""`samebits check`"""

from __future__ import annotations

import contextlib
import functools
import os
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from ..languages import DEFAULT_INPUTS, may_configure, reaching_post
from ..replies import Reply
from ..targets import TargetSettings
from ..targets.foreign import FOREIGN_NAMES, default_for_function
from ..workers.named import PYTHON, NamedWorkers
from .common import Body, Ui, allow_ulps_option, jobs_option, known_option, out_option, subcommand, target_options

if TYPE_CHECKING:
    from ..triage.known import KnownFaults

_INPUTS_HELP = "Calls of each function, besides the given ones. For POST Python, calls on long arrays are added."
_ARGS_HELP = "The arguments of ordinary Python: saved arrays, or a function that returns a tuple or a list of tuples."


def _with_workers(body: Body) -> Body:
    """Gives the command `workers`, started for what may be ordinary Python. They run nothing of the user's yet.

    Loading a compiler takes longer than all else, so it begins before most of the harness is imported.
    """

    @functools.wraps(body)
    def run(references: tuple[str, ...], names: tuple[str, ...], **options: Any) -> Any:
        files = [Path(reference.partition("::")[0]) for reference in references]
        with contextlib.closing(NamedWorkers()) as workers:
            if all(file.suffix == ".py" and os.path.isfile(file) for file in files) and not reaching_post(files):
                for name in [name for name in names or [default_for_function(False)] if name in FOREIGN_NAMES]:
                    workers.get(name, warm=not may_configure(files))
                workers.get(PYTHON)
            return body(workers=workers, references=references, names=names, **options)

    return run


@subcommand(example="samebits check examples/kernels.py --targets c,vulkan")
@click.argument("references", metavar="FILE.py[::NAME]|PACKAGE...", nargs=-1, required=True)
@target_options
@click.option("--args", "given", metavar="FILE.npz|FILE.py:FUNCTION", help=_ARGS_HELP)
@click.option("--only-given", is_flag=True, help="Judge the given arguments, and no variations of them.")
@allow_ulps_option
@click.option("--seed", type=click.IntRange(min=0), default=0, show_default=True, metavar="N")
@click.option("--inputs", type=click.IntRange(min=1), default=DEFAULT_INPUTS, show_default=True, help=_INPUTS_HELP)
@_with_workers
@known_option
@jobs_option
@out_option
def command(
    ui: Ui,
    workers: NamedWorkers,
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
    from ..campaign.checking import chunks_of
    from ..judge import Judge
    from ..selection import named_in, select
    from ..targets import make_targets
    from ..userfunctions import Plan, parse_arguments
    from .functions import check_functions

    named = make_targets(names, settings)
    with Judge(workers=workers) as judge:
        selection = select(judge.runner, named_in(references), None if given is None else parse_arguments(given))
        selection.require_ordinary({"--args": given, "--only-given": only_given, "--allow-ulps": allow_ulps})
        plan = Plan(seed, inputs, only_given, allow_ulps, may_misfit=selection.count > 1)
        chunks = chunks_of(selection, named, settings, plan)
        for note in (*selection.notes, *selection.rewritten_for(named)):
            ui.console.print(note)
        options = {"paths": list(references), "seed": seed, "inputs": inputs}
        return check_functions(ui, judge, chunks, options, known, jobs, out, selection.errors)
