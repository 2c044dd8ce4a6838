"""`samebits score`"""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from concurrent.futures import as_completed
from dataclasses import asdict, replace
from pathlib import Path

import click

from ..campaign.focus import Focus
from ..errors import Unavailable
from ..judge.availability import require_with
from ..judge.pool import JudgePool
from ..mutation import records
from ..mutation.catalogue import Mutant, all_mutants, named, sampled, survivor_notes
from ..mutation.edits import StaleMutant
from ..mutation.records import Conditions, MutantResult
from ..mutation.running import MutantJudge, run_mutant, target_named
from ..replies import Exit, Reply
from ..results import prepare_out
from .common import Ui, duration, jobs_option, out_option, subcommand
from .output.score import figures, figures_by_group, is_equivalent, missed_goals, progress_line, show, why_it_survived
from .output.tables import plain_table

# A mutant that is listed as equivalent is still tried, for this share of the time: a catch would refute the listing.
_SHARE_IF_EQUIVALENT = 0.15


@subcommand(
    example="samebits score --sample 20\nsamebits score 'passes/fold-*' qbe-table\n"
    "samebits score mechanical --sample 300 --seed 7 --time 1m\nsamebits score --sample 20 --resume"
)
@click.argument("patterns", nargs=-1, metavar="[MUTANT|GROUP]...")
@click.option("--sample", type=click.IntRange(min=1), metavar="N", help="Run only N mutants, chosen by the seed.")
@click.option("--seed", type=click.IntRange(min=0), default=0, show_default=True, metavar="N")
@click.option("--time", "seconds", type=duration, default="30s", metavar="TIME", help="CPU a mutant.  [default: 30s]")
@click.option("--focus", metavar="FEATURE|pass:NAME", help="Take the kernels of `fuzz` with this focus.")
@click.option("--no-reduce", is_flag=True, help="Stop at each catch, and leave size, duplicates and blame unmeasured.")
@click.option("--resume", is_flag=True, help="Keep the results that OUT already holds for this seed and time.")
@click.option("--list", "only_list", is_flag=True, help="Show the mutants, and run none.")
@jobs_option
@out_option
def command(
    ui: Ui,
    patterns: tuple[str, ...],
    sample: int | None,
    seed: int,
    seconds: float,
    focus: str | None,
    no_reduce: bool,
    resume: bool,
    only_list: bool,
    jobs: int,
    out: Path,
) -> Reply:
    """Mutate the compiler, one fault at a time, and measure how well the fuzzer catches and explains them."""
    mutants = named(all_mutants(patterns), patterns)
    mutants = sampled(mutants, sample, seed) if sample else mutants
    if only_list:
        return _listing(ui, mutants)
    if focus:
        Focus.parse(focus).require_possible([target_named(name) for name in sorted({each.target for each in mutants})])
    prepare_out(out)
    notes, usual = survivor_notes(), Conditions(seed, seconds, not no_reduce, focus or "")
    brief = replace(usual, seconds=seconds * _SHARE_IF_EQUIVALENT)
    plan = {mutant: brief if is_equivalent(mutant.name, notes) else usual for mutant in mutants}
    done = _saved_results(out, plan) if resume else {}
    ui.console.print(f"Running {len(plan) - len(done)} mutants from seed {seed}, for {seconds:g} CPU-seconds each.")
    for mutant, result in _run_all({mutant: plan[mutant] for mutant in plan if mutant not in done}, jobs):
        records.append(out, plan[mutant], result)
        done[mutant] = result
        ui.console.print(f"{len(done)}/{len(plan)} {progress_line(result)}", soft_wrap=True)

    results = [done[mutant] for mutant in mutants]
    show(ui.console, results, notes)
    missed = missed_goals(results, notes)
    ui.console.print(f"Goals missed: {'; '.join(missed)}." if missed else "Every goal that was measured is met.")
    data = {
        "seed": seed,
        "limit_seconds": seconds,
        "focus": focus,
        **asdict(figures(results, notes)),
        "groups": {name: asdict(each) for name, each in figures_by_group(results, notes).items()},
        "missed": missed,
        "survivors": {each.name: why_it_survived(each, notes) for each in results if not each.caught},
        "hunts": [asdict(each) for each in results],
    }
    return Reply(data, Exit.FINDINGS if missed else Exit.OK)


def _listing(ui: Ui, mutants: list[Mutant]) -> Reply:
    fields = ("name", "target", "stage", "description")
    rows = [[getattr(mutant, field) for field in fields] for mutant in mutants]
    ui.console.print(plain_table([field.capitalize() for field in fields], rows))
    return Reply({"faults": [dict(zip(fields, row, strict=True)) for row in rows]})


def _saved_results(out: Path, plan: Mapping[Mutant, Conditions]) -> dict[Mutant, MutantResult]:
    """Returns the saved results that fit the plan. One that reduced its catch also serves where none is asked for."""
    kept = records.read_results(out)
    return {
        mutant: found
        for mutant, conditions in plan.items()
        if (found := kept.get((mutant.name, replace(conditions, reduce=True))) or kept.get((mutant.name, conditions)))
    }


def _run_all(plan: Mapping[Mutant, Conditions], jobs: int) -> Iterator[tuple[Mutant, MutantResult]]:
    if not plan:
        return
    with JudgePool(min(jobs, len(plan)), judge_type=MutantJudge) as pool:
        pool.submit(require_with, [target_named(name) for name in sorted({mutant.target for mutant in plan})]).result()
        futures = {pool.submit(run_mutant, mutant, conditions): mutant for mutant, conditions in plan.items()}
        for future in as_completed(futures):
            try:
                yield futures[future], future.result()
            except StaleMutant as error:
                raise Unavailable(str(error)) from None
