"""`samebits nightly`"""

from __future__ import annotations

import contextlib
import time
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from importlib.util import find_spec
from typing import Any

import click
from rich.console import Console

from ...reports.news import News, news_of, read_history
from ...reports.nightly import Night, headline_of, summary_of
from ...reports.store import Run, StoreError
from ...reports.store.pruning import prune
from ..bench.workloads import find_workloads
from ..campaign.coverage import write_coverage, write_whole
from ..campaign.driver import INTERRUPTED, TIME_UP
from ..campaign.listing import mark_listed
from ..campaign.nightly.benchmarking import benchmark
from ..campaign.nightly.reducing import MOST_A_NIGHT, due_for_reduction, reduce_all, trace_all
from ..campaign.nightly.replaying import carried_over, due_for_replay, is_listed, replay_all, unlisted_failing
from ..campaign.nightly.shares import shares_of
from ..campaign.orders import Order
from ..campaign.work import Panel
from ..engines import ENGINE_NAMES
from ..errors import BadInput, Unavailable
from ..judge.availability import require_with
from ..targets import Target, TargetSettings
from ..triage.replays import Shown
from ..workers.process import WorkerDied
from .campaigns import OpenVenue, Venue, record_end, seed_option, venue_options
from .common import Reply, chosen_targets, subcommand, target_options
from .fuzz import duration, fresh_seed, fuzz, settings_that_are_set, target_names
from .output.campaign import exit_status, findings_json
from .report import build_report

_LEAST_SECONDS = 1.0
# For a campaign whose time ran out before each of its targets had judged a kernel.
_LEAST_KERNELS = 16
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
        mark_listed(store, venue.known)
        usable: dict[str, Target] = {}
        with _step(night, "replaying"):
            usable = _replay(venue, night, run, targets, settings)
        found = _fuzz(venue, night, usable, settings, engines, seconds)
        is_whole = all(campaign["ending"] != INTERRUPTED for campaign in night.campaigns)
        with _step(night, "writing the coverage"), store.transaction():
            if covered := store.coverage(batch=run.batch):
                write_coverage(covered, out)
        if is_whole:
            with _step(night, "reducing"):
                _reduce(venue, night, run)
        if is_whole and usable and not no_bench:
            with _step(night, "benchmarking"):
                benchmark(night, store, usable, settings, only or (), ui.console.print)
        night.failing = unlisted_failing(store, night.run, venue.known.faults, also=found)
        night.listed = sum(each.is_open and is_listed(each.finding, venue.known.faults) for each in store.findings())
        # The news is read from the store, as the dashboard's is, so the night's own part of it goes there first.
        store.finish_run(run, _facts(night))
        with _step(night, "building the dashboard"):
            night.notes += build_report(out).warnings
        store.update_run(run, _facts(night))
        news = news_of(read_history(store))
        page, reply = summary_of(night, news), _reply(venue, night, news, is_whole)
        with store.transaction():
            write_whole(out / "summary.md", page)
            record_end(store, run, reply, is_finished=False)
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
    """Replays the stored findings, noting on `night` what could not be settled. Returns the targets that can run."""
    entries, usable = due_for_replay(venue.store), {}
    venue.ui.console.print(f"Findings to replay: {len(entries)}.")
    with venue.executor() as executor:
        for name, target in targets.items():
            with _step(night, f"fuzzing {name}"):
                executor.submit(require_with, (*Panel.of([target], settings).oracles, target)).result()
                usable[name] = target
        verdicts = replay_all(executor, venue.store, run, entries)
        changed = [entry for entry in entries if verdicts[entry.finding.id].shown is Shown.OTHER]
        with _step(night, "tracing the kernels that fail in another way"):
            changed = trace_all(executor, venue.store, run, changed, venue.known.faults)
        night.untraced.update(f"{entry.finding.target} replay of {entry.finding.id}" for entry in changed)
    for entry in entries:
        if (verdict := verdicts[entry.finding.id]).shown in (Shown.OTHER, Shown.NOTHING):
            state = "open" if entry.is_open else "fixed"
            line = f"`{entry.finding.id}` was {state}, and its kernel {verdict.shown}: {verdict.detail}"
            # As far as anyone knows it still fails, so the night cannot pass.
            is_owed = (
                verdict.shown is Shown.NOTHING and entry.is_open and not is_listed(entry.finding, venue.known.faults)
            )
            (night.problems if is_owed else night.notes).append(line)
    return usable


def _fuzz(
    venue: Venue,
    night: Night,
    targets: Mapping[str, Target],
    settings: TargetSettings,
    engines: Sequence[str] | None,
    seconds: float,
) -> set[str]:
    """Runs the campaigns until one is interrupted. Returns the ids of their findings."""
    found: set[str] = set()
    if engines is None:
        engines = [name for name in ENGINE_NAMES if name != "atheris" or find_spec("atheris")]
        night.notes += ["Atheris is not installed, so the other engines had its time."] * ("atheris" not in engines)
    # The night weighs its campaigns' errors, and prints them at its end.
    quiet = replace(venue, ui=replace(venue.ui, errors=Console(quiet=True)))
    shares, deadline = shares_of(targets, engines), time.monotonic() + seconds
    for place, share in enumerate(shares):
        # What one campaign has overrun, the later ones make up, with at most half of their time.
        left = (deadline - time.monotonic()) * share.part / sum(later.part for later in shares[place:])
        time_for_it = round(max(left, seconds * share.part / 2, _LEAST_SECONDS), 1)
        order = Order(night.seed, share.names, settings_that_are_set(settings), share.engine, seconds=time_for_it)
        panel = Panel.of([targets[name] for name in share.names], settings)
        doing = f"fuzzing {', '.join(share.names)} with {share.engine}"
        with _step(night, doing):
            for attempt in (order, replace(order, seconds=None, kernels=_LEAST_KERNELS)):
                failing = unlisted_failing(venue.store, night.run, venue.known.faults)
                data = fuzz(
                    quiet, attempt, batch=night.run, carried=carried_over(failing, panel.oracles + panel.asked)
                ).data
                night.campaigns.append({key: data[key] for key in _OF_A_CAMPAIGN})
                night.untraced.update(data["unexamined"])
                found |= {finding["id"] for finding in data["findings"]}
                if not _was_too_short(data):
                    break
                night.notes.append(f"{time_for_it:g} s was too short for {doing}, so it got {_LEAST_KERNELS} kernels.")
            if "error" in data:
                night.problems.append(f"{doing}: {data['error']}")
            if data["ending"] == INTERRUPTED:
                break
    return found


def _was_too_short(campaign: Mapping[str, Any]) -> bool:
    """Whether a target judged nothing only because the time ran out first."""
    is_idle = any(not (counts["agreed"] or counts["failed"]) for counts in campaign["targets"].values())
    is_broken = "harness itself" in campaign.get("error", "") or campaign["compiled_nothing"]
    return campaign["ending"] == TIME_UP and campaign["kernels"] < _LEAST_KERNELS and is_idle and not is_broken


def _reduce(venue: Venue, night: Night, run: Run) -> None:
    store, faults = venue.store, venue.known.faults
    if due := due_for_reduction(store, run.batch, faults)[:MOST_A_NIGHT]:
        venue.ui.console.print(f"Findings to reduce: {len(due)}.")
        with venue.executor() as executor:
            reduce_all(executor, store, run, due, faults)
        mark_listed(store, venue.known)
    if left := [entry.finding.id for entry in due_for_reduction(store, run.batch, faults)]:
        night.notes.append(f"Findings that are left for `samebits reduce`: {', '.join(left)}.")


def _facts(night: Night) -> dict[str, Any]:
    """Returns what the night itself has done, as its run's summary keeps it."""
    return {
        "run": night.run,
        "seed": night.seed,
        "seconds": round(time.time() - night.started, 2),
        **{key: sum(campaign[key] for campaign in night.campaigns) for key in ("kernels", "comparisons")},
        **{key: getattr(night, key) for key in ("campaigns", "speeds", "exact_arms", "notes", "problems")},
        "unexamined": dict(night.untraced),
        **({"error": "\n".join(night.problems)} if night.problems else {}),
    }


def _reply(venue: Venue, night: Night, news: News, is_whole: bool) -> Reply:
    states = {entry.finding.id: entry.state.value for entry in night.failing}
    data = _facts(night) | {
        "news": bool(news.sections),
        "headline": headline_of(news),
        "changes": {kind: [entry.finding.id for entry in changed] for kind, changed in news.findings.items()},
        "findings": findings_json([entry.finding for entry in night.failing], states, venue.out),
        "fixed_faults": list(news.fixed_faults),
        "slower": news.slower_lines,
        "wrong_benchmarks": news.wrong_lines,
        "summary": str(venue.out / "summary.md"),
        "report": str(venue.out / "report" / "index.html"),
    }
    is_bad = bool(night.failing or night.untraced or news.slowdowns or news.wrong_benchmarks)
    return Reply(data, exit_status(is_bad, data.get("error", ""), not is_whole))
