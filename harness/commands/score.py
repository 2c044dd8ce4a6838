"""`samebits score`"""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from concurrent.futures import as_completed
from dataclasses import asdict, replace
from pathlib import Path

import click

from ..errors import Unavailable
from ..judge.availability import require_with
from ..judge.pool import JudgePool
from ..mutation import records
from ..mutation.catalogue import Fault, all_faults, named, sampled, survivor_notes
from ..mutation.edits import StaleFault
from ..mutation.hunting import Hunter, hunt, target_named
from ..mutation.records import Hunt, Terms
from ..results import prepare_out
from .common import Exit, Reply, Ui, duration, jobs_option, out_option, subcommand
from .output.score import figures, figures_by_group, is_equivalent, progress_line, shortfalls, show, survival
from .output.tables import plain_table

# A mutant that is listed as equivalent is still tried, for this share of the time: a catch would refute the listing.
_SHARE_IF_EQUIVALENT = 0.15


@subcommand(
    example="samebits score --sample 20\nsamebits score 'passes/fold-*' qbe-table\nsamebits score --sample 20 --resume"
)
@click.argument("patterns", nargs=-1, metavar="[FAULT|GROUP]...")
@click.option("--sample", type=click.IntRange(min=1), metavar="N", help="Hunt only N faults, chosen by the seed.")
@click.option("--seed", type=click.IntRange(min=0), default=0, show_default=True, metavar="N")
@click.option("--time", "seconds", type=duration, default="30s", metavar="TIME", help="CPU a fault.  [default: 30s]")
@click.option("--no-reduce", is_flag=True, help="Stop at each catch, and leave size, duplicates and blame unmeasured.")
@click.option("--resume", is_flag=True, help="Keep the hunts that OUT already holds for this seed and time.")
@click.option("--list", "only_list", is_flag=True, help="Show the faults, and hunt none.")
@jobs_option
@out_option
def command(
    ui: Ui,
    patterns: tuple[str, ...],
    sample: int | None,
    seed: int,
    seconds: float,
    no_reduce: bool,
    resume: bool,
    only_list: bool,
    jobs: int,
    out: Path,
) -> Reply:
    """Mutate the compiler, one fault at a time, and measure how well the fuzzer catches and explains them."""
    faults = named(all_faults(), patterns)
    faults = sampled(faults, sample, seed) if sample else faults
    if only_list:
        return _listing(ui, faults)
    prepare_out(out)
    notes, usual = survivor_notes(), Terms(seed, seconds, not no_reduce)
    brief = replace(usual, seconds=seconds * _SHARE_IF_EQUIVALENT)
    plan = {fault: brief if is_equivalent(fault.name, notes) else usual for fault in faults}
    done = _recalled(out, plan) if resume else {}
    ui.console.print(f"Hunting {len(plan) - len(done)} faults from seed {seed}, for {seconds:g} CPU-seconds each.")
    for fault, result in _hunts({fault: plan[fault] for fault in plan if fault not in done}, jobs):
        records.append(out, plan[fault], result)
        done[fault] = result
        ui.console.print(f"{len(done)}/{len(plan)} {progress_line(result)}", soft_wrap=True)

    hunts = [done[fault] for fault in faults]
    show(ui.console, hunts, notes)
    missed = shortfalls(hunts, notes)
    ui.console.print(f"Goals missed: {'; '.join(missed)}." if missed else "Every goal that was measured is met.")
    data = {
        "seed": seed,
        "limit_seconds": seconds,
        **asdict(figures(hunts, notes)),
        "groups": {name: asdict(each) for name, each in figures_by_group(hunts, notes).items()},
        "missed": missed,
        "survivors": {each.name: survival(each, notes) for each in hunts if not each.caught},
        "hunts": [asdict(each) for each in hunts],
    }
    return Reply(data, Exit.FINDINGS if missed else Exit.OK)


def _listing(ui: Ui, faults: list[Fault]) -> Reply:
    fields = ("name", "target", "stage", "description")
    rows = [[getattr(fault, field) for field in fields] for fault in faults]
    ui.console.print(plain_table([field.capitalize() for field in fields], rows))
    return Reply({"faults": [dict(zip(fields, row, strict=True)) for row in rows]})


def _recalled(out: Path, plan: Mapping[Fault, Terms]) -> dict[Fault, Hunt]:
    """Returns the saved results that fit the plan. One that reduced its catch also serves where none is asked for."""
    kept = records.recall(out)
    return {
        fault: found
        for fault, terms in plan.items()
        if (found := kept.get((fault.name, replace(terms, reduce=True))) or kept.get((fault.name, terms)))
    }


def _hunts(plan: Mapping[Fault, Terms], jobs: int) -> Iterator[tuple[Fault, Hunt]]:
    if not plan:
        return
    with JudgePool(min(jobs, len(plan)), judge_type=Hunter) as pool:
        pool.submit(require_with, [target_named(name) for name in sorted({fault.target for fault in plan})]).result()
        futures = {pool.submit(hunt, fault, terms): fault for fault, terms in plan.items()}
        for future in as_completed(futures):
            try:
                yield futures[future], future.result()
            except StaleFault as error:
                raise Unavailable(str(error)) from None
