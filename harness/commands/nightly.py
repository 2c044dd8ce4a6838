"""`samebits nightly`"""

from __future__ import annotations

import contextlib
import time
from collections.abc import Iterator, Mapping, Sequence
from importlib.util import find_spec
from typing import Any

import click

from ...reports.nightly import Night, end_of_last_night, summary_of, untold_changes
from ...reports.store import Run, StoreError
from ...reports.store.pruning import prune
from ..bench.workloads import find_workloads
from ..campaign import summary
from ..campaign.coverage import write_coverage, write_whole
from ..campaign.driver import INTERRUPTED, TIME_UP
from ..campaign.listing import mark_listed
from ..campaign.orders import Order
from ..campaign.verdicts import Shown
from ..campaign.work import Panel
from ..engines import ENGINE_NAMES
from ..errors import BadInput, Unavailable
from ..nightly.benchmarking import benchmark, slowdowns
from ..nightly.reducing import due_for_reduction, reduce_all
from ..nightly.replaying import carried_over, due_for_replay, failing_in, replay_all
from ..nightly.shares import shares_of
from ..targets import Target, TargetSettings
from ..tools.availability import require_with
from ..workers.process import WorkerDied
from .campaigns import OpenVenue, Venue, record_end, seed_option, venue_options
from .common import Reply, chosen_targets, subcommand, target_options
from .fuzz import duration, fresh_seed, fuzz, settings_that_are_set, target_names
from .report import build_report

_LEAST_SECONDS = 1.0
_OF_A_CAMPAIGN = ("run", "engine", "targets", "kernels", "comparisons", "seconds", "unexamined", "ending")


def _words(text: str) -> list[str]:
    return list(dict.fromkeys(filter(None, map(str.strip, text.split(",")))))


def _engines(text: str) -> list[str]:
    if not (names := _words(text)) or set(names) - set(ENGINE_NAMES):
        raise ValueError(f"{text!r} is not a list of {', '.join(ENGINE_NAMES)}")
    return names


@subcommand(example="samebits nightly --time 2h\nsamebits nightly --targets c,qbe --time 1m --no-bench")
@target_options
@click.option(
    "--time", "seconds", type=duration, default="30m", show_default=True, metavar="TIME", help="How long to fuzz."
)
@click.option(
    "--engines",
    "--engine",
    type=_engines,
    metavar="NAME,…",
    help=f"Of {', '.join(ENGINE_NAMES)}.  [default: all that are installed]",
)
@seed_option
@click.option("--bench", "only", type=_words, metavar="PATTERN,…", help="Time only these kernels, by name or kind.")
@click.option("--no-bench", is_flag=True, help="Time nothing.")
@venue_options
def command(
    open_venue: OpenVenue,
    names: tuple[str, ...],
    settings: TargetSettings,
    seconds: float,
    engines: list[str] | None,
    seed: int | None,
    only: list[str] | None,
    no_bench: bool,
) -> Reply:
    """Replay the findings, fuzz, benchmark, build the dashboard, and write OUT/summary.md.

    A step that cannot be done is reported, and the others still run. What is oldest is dropped from the store.
    """
    if only and not no_bench:
        find_workloads(only=only)  # A misspelt name is refused now, and not after hours of fuzzing.
    wanted = target_names(names, settings)
    targets = dict(zip(wanted, chosen_targets(wanted, settings), strict=True))
    seed = fresh_seed() if seed is None else seed
    with open_venue() as venue:
        ui, store, out = venue.ui, venue.store, venue.out
        run = store.start_run("nightly", {"seed": seed, "targets": wanted, "seconds": seconds, "engines": engines})
        night = Night(run.id, seed, run.started, run.machine["commit"])
        prune(store)
        earlier = store.runs()
        mark_listed(store, venue.known)
        usable: dict[str, Target] = {}
        with _step(night, "replaying"):
            usable = _replay(venue, night, run, targets, settings)
        is_whole = _fuzz(venue, night, usable, settings, engines, seconds)
        with _step(night, "writing the coverage"), store.transaction():
            if covered := store.coverage(batch=run.batch):
                write_coverage(covered, out)
        if is_whole and (unreduced := due_for_reduction(store, run.batch)):
            ui.console.print(f"Findings to reduce: {len(unreduced)}.")
            with _step(night, "reducing"), venue.executor() as executor:
                reduce_all(executor, store, run, unreduced)
            mark_listed(store, venue.known)
        if is_whole and usable and not no_bench:
            with _step(night, "benchmarking"):
                benchmark(night, store, list(usable), settings, only or (), ui.console.print)
        with _step(night, "comparing the benchmarks"):
            night.slower = slowdowns(store, since=end_of_last_night(earlier))
        reply = _reply(venue, night, earlier, is_whole)
        record_end(store, run, reply)
        with _step(night, "building the dashboard"):
            night.notes += build_report(out).warnings
        page = summary_of(night)
        with store.transaction():
            write_whole(out / "summary.md", page)
        reply = _reply(venue, night, earlier, is_whole)
    ui.console.print(
        f"\n{page}\nThis is {out / 'summary.md'}. The dashboard is {reply.data['report']}.", soft_wrap=True
    )
    if night.problems:
        ui.errors.print(f"error: {reply.data['error']}", soft_wrap=True)
    return reply


@contextlib.contextmanager
def _step(night: Night, doing: str) -> Iterator[None]:
    try:
        yield
    except StoreError:
        raise
    except (BadInput, Unavailable, OSError, WorkerDied) as error:
        night.problems.append(f"{doing}: {error}")


def _replay(
    venue: Venue, night: Night, run: Run, targets: Mapping[str, Target], settings: TargetSettings
) -> dict[str, Target]:
    """Also gives the targets that can run."""
    entries, usable = due_for_replay(venue.store), {}
    venue.ui.console.print(f"Findings to replay: {len(entries)}.")
    with venue.executor() as executor:
        for name, target in targets.items():
            with _step(night, f"fuzzing {name}"):
                executor.submit(require_with, (*Panel.of([target], settings).oracles, target)).result()
                usable[name] = target
        verdicts = replay_all(executor, venue.store, run, entries)
    for entry in entries:
        if (verdict := verdicts[entry.finding.id]).shown in (Shown.OTHER, Shown.NOTHING):
            state = "open" if entry.is_open else "fixed"
            night.notes.append(f"`{entry.finding.id}` stays {state}. Its kernel {verdict.shown}: {verdict.detail}")
    return usable


def _fuzz(
    venue: Venue,
    night: Night,
    targets: Mapping[str, Target],
    settings: TargetSettings,
    engines: Sequence[str] | None,
    seconds: float,
) -> bool:
    """False if it was interrupted."""
    if engines is None:
        engines = [name for name in ENGINE_NAMES if name != "atheris" or find_spec("atheris")]
        night.notes += ["Atheris is not installed, so the other engines had its time."] * ("atheris" not in engines)
    shares, deadline = shares_of(targets, engines), time.monotonic() + seconds
    for place, share in enumerate(shares):
        # What one campaign has overrun, the later ones make up, with at most half of their time.
        left = (deadline - time.monotonic()) * share.part / sum(later.part for later in shares[place:])
        time_for_it = round(max(left, seconds * share.part / 2, _LEAST_SECONDS), 1)
        order = Order(night.seed, share.names, settings_that_are_set(settings), share.engine, seconds=time_for_it)
        panel = Panel.of([targets[name] for name in share.names], settings)
        carried = carried_over(failing_in(venue.store, night.run), panel.oracles + panel.asked)
        doing = f"fuzzing {', '.join(share.names)} with {share.engine}"
        with _step(night, doing):
            data = fuzz(venue, order, batch=night.run, carried=carried).data
            night.campaigns.append({key: data[key] for key in _OF_A_CAMPAIGN})
            night.fixed_faults |= {fault["id"]: fault["reason"] for fault in data["fixed"]}
            if data["ending"] == TIME_UP and not data["kernels"] and "harness itself" not in data.get("error", ""):
                night.notes.append(f"{time_for_it:g} s was too short for {doing}.")
            elif "error" in data:
                night.problems.append(f"{doing}: {data['error']}")
            if data["ending"] == INTERRUPTED:
                night.notes.append("It was interrupted.")
                return False
    if untraced := sum(sum(campaign["unexamined"].values()) for campaign in night.campaigns):
        night.notes.append(f"Failures that were not traced to a finding, and may be repeats: {untraced:,}.")
    fuzzed = {name for campaign in night.campaigns if campaign["kernels"] for name in campaign["targets"]}
    night.problems += [f"no kernel was run on {each.name}" for each in targets.values() if each.name not in fuzzed]
    return True


def _reply(venue: Venue, night: Night, earlier: Sequence[Run], is_whole: bool) -> Reply:
    entries = venue.store.findings()
    night.changes = untold_changes(entries, earlier)
    night.failing = [entry for entry in failing_in(venue.store, night.run) if entry.listed is None]
    night.listed = sum(entry.is_open and entry.listed is not None for entry in entries)
    states = {entry.finding.id: entry.state.value for entry in entries}
    data: dict[str, Any] = {
        "run": night.run,
        "seed": night.seed,
        "seconds": round(time.time() - night.started, 2),
        **{key: sum(campaign[key] for campaign in night.campaigns) for key in ("kernels", "comparisons")},
        "news": bool(night.news),
        "headline": night.headline,
        "changes": {kind: [entry.finding.id for entry in changed] for kind, changed in night.changes.items()},
        "findings": summary.findings_json([entry.finding for entry in night.failing], states, venue.out),
        "fixed_faults": list(night.fixed_faults),
        **{key: getattr(night, key) for key in ("campaigns", "speeds", "slower", "wrong_benchmarks", "notes")},
        "summary": str(venue.out / "summary.md"),
        "report": str(venue.out / "report" / "index.html"),
    }
    if error := "\n".join(night.problems):
        data["error"] = error
    is_bad = bool(night.failing or night.slower or night.wrong_benchmarks)
    return Reply(data, summary.exit_status(is_bad, error, not is_whole))
