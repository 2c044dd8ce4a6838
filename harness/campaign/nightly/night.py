"""One night: replay, fuzz, reduce, benchmark, build the dashboard, and write the summary."""

from __future__ import annotations

import contextlib
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from importlib.util import find_spec
from typing import Any

from ....reports.findings import Language
from ....reports.news import News, news_of, read_history
from ....reports.nightly import Night, headline_of, summary_of
from ....reports.store import Run, StoreError
from ....reports.store.pruning import prune
from ...engines import ENGINE_NAMES
from ...errors import BadInput, Unavailable
from ...judge.availability import require_with
from ...replies import Reply, exit_status
from ...results import build_report, findings_json, record_end
from ...targets import Target, TargetSettings
from ...triage.replays import Shown
from ...workers.process import WorkerDied
from ..coverage import write_coverage, write_whole
from ..driver import INTERRUPTED, TIME_UP
from ..ledger import Prior
from ..listing import is_listed, mark_listed, unlisted_failing
from ..options import CampaignOptions, settings_that_are_set
from ..plan import TargetSet
from ..reducing import MOST_REDUCTIONS_A_NIGHT, due_for_reduction, reduce_all, trace_all
from ..replaying import due_for_replay, prior_causes, replay_all
from ..session import Session
from ..tally import judged_among
from .benchmarking import benchmark
from .shares import shares_of

_LEAST_SECONDS = 1.0
# For a campaign whose time ran out before each of its targets had judged a kernel.
_LEAST_KERNELS = 16
_CAMPAIGN_KEYS = ("run", "engine", "targets", "kernels", "comparisons", "seconds", "unexamined", "ending")


@dataclass(frozen=True, slots=True)
class NightPlan:
    """A night's options. `benchmarks` are patterns for the kernels to time: empty for all, and None for none.

    `fuzz` runs and shows one campaign, given its options, its batch and the causes to avoid.
    """

    targets: Mapping[str, Target]
    settings: TargetSettings
    seed: int
    seconds: float
    engines: list[str] | None
    benchmarks: Sequence[str] | None
    fuzz: Callable[[CampaignOptions, str, Prior], Reply]
    language: Language = Language.POST


def run_night(session: Session, plan: NightPlan) -> tuple[Reply, str]:
    """Runs every step that can be done. Returns the night's reply, and the text of its summary.md."""
    store, faults = session.store, session.known.faults
    options = {"seed": plan.seed, "targets": list(plan.targets), "seconds": plan.seconds, "engines": plan.engines}
    run = store.start_run("nightly", options)
    night = Night(run.id, plan.seed, run.started, run.machine["commit"])
    prune(store)
    mark_listed(store, session.known)
    usable: dict[str, Target] = {}
    with _step(night, "replaying"):
        usable = _replay(session, night, run, plan)
    found = _fuzz(session, night, replace(plan, targets=usable))
    interrupted = any(campaign["ending"] == INTERRUPTED for campaign in night.campaigns)
    with _step(night, "writing the coverage"), store.transaction():
        if covered := store.coverage(batch=run.batch):
            write_coverage(covered, session.out)
    if not interrupted:
        with _step(night, "reducing"):
            _reduce(session, night, run)
        if usable and plan.benchmarks is not None:
            with _step(night, "benchmarking"):
                benchmark(night, store, usable, plan.settings, plan.benchmarks, session.say)
    night.failing = unlisted_failing(store, night.run, faults, also=found)
    night.listed = sum(each.is_open and is_listed(each.finding, faults) for each in store.findings())
    # The news is read from the store, as the dashboard's is, so the night's own part of it goes there first.
    store.finish_run(run, _own_summary(night))
    with _step(night, "building the dashboard"):
        night.notes += build_report(session.out)["warnings"]
    store.update_run(run, _own_summary(night))
    news = news_of(read_history(store))
    page, reply = summary_of(night, news), _reply(session, night, news, interrupted)
    with store.transaction():
        write_whole(session.out / "summary.md", page)
        record_end(store, run, reply, is_finished=False)
    return reply, page


@contextlib.contextmanager
def _step(night: Night, doing: str) -> Iterator[None]:
    """Notes an error of the block as a problem of the night, which goes on."""
    try:
        yield
    except StoreError:
        raise
    except (BadInput, Unavailable, OSError, WorkerDied) as error:
        night.problems.append(f"{doing}: {error}")


def _replay(session: Session, night: Night, run: Run, plan: NightPlan) -> dict[str, Target]:
    """Replays the stored findings, noting on `night` those with no clear result. Returns the targets that can run."""
    entries, usable = due_for_replay(session.store), {}
    session.say(f"Findings to replay: {len(entries)}.")
    with session.executor() as executor:
        for name, target in plan.targets.items():
            with _step(night, f"fuzzing {name}"):
                executor.submit(require_with, TargetSet.of([target], plan.settings).all).result()
                usable[name] = target
        verdicts = replay_all(executor, session.store, run, entries)
        changed = [entry for entry in entries if verdicts[entry.finding.id].shown is Shown.OTHER]
        with _step(night, "tracing the kernels that fail in another way"):
            changed = trace_all(executor, session.store, run, changed, session.known.faults)
        night.untraced.update(f"{entry.finding.target} replay of {entry.finding.id}" for entry in changed)
    for entry in entries:
        if (verdict := verdicts[entry.finding.id]).shown in (Shown.OTHER, Shown.NOTHING):
            state = "open" if entry.is_open else "fixed"
            line = f"`{entry.finding.id}` was {state}, and its kernel {verdict.shown}: {verdict.detail}"
            # As far as anyone knows it still fails, so the night cannot pass.
            counts = entry.is_open and not is_listed(entry.finding, session.known.faults)
            (night.problems if counts and verdict.shown is Shown.NOTHING else night.notes).append(line)
    return usable


def _fuzz(session: Session, night: Night, plan: NightPlan) -> set[str]:
    """Runs the campaigns until one is interrupted. Returns the ids of their findings."""
    found, settings = set[str](), settings_that_are_set(plan.settings)
    if (engines := plan.engines) is None:
        engines = [name for name in ENGINE_NAMES if name != "atheris" or find_spec("atheris")]
        night.notes += ["Atheris is not installed, so the other engines had its time."] * ("atheris" not in engines)
    shares, deadline = shares_of(plan.targets, engines), time.monotonic() + plan.seconds
    for place, share in enumerate(shares):
        # If a campaign overruns, the later ones are shortened to make up for it, but by no more than half.
        left = (deadline - time.monotonic()) * share.part / sum(later.part for later in shares[place:])
        time_for_it = round(max(left, plan.seconds * share.part / 2, _LEAST_SECONDS), 1)
        options = CampaignOptions(
            night.seed, share.names, settings, share.engine, seconds=time_for_it, language=plan.language
        )
        targets = TargetSet.of([plan.targets[name] for name in share.names], plan.settings)
        doing = f"fuzzing {', '.join(share.names)} with {share.engine}"
        with _step(night, doing):
            for attempt in (options, replace(options, seconds=None, kernels=_LEAST_KERNELS)):
                failing = unlisted_failing(session.store, night.run, session.known.faults)
                data = plan.fuzz(attempt, night.run, prior_causes(failing, targets.all)).data
                night.campaigns.append({key: data[key] for key in _CAMPAIGN_KEYS})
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
    is_idle = not all(map(judged_among, campaign["targets"].values()))
    is_broken = "harness itself" in campaign.get("error", "") or campaign["compiled_nothing"]
    return campaign["ending"] == TIME_UP and campaign["kernels"] < _LEAST_KERNELS and is_idle and not is_broken


def _reduce(session: Session, night: Night, run: Run) -> None:
    store, faults = session.store, session.known.faults
    if due := due_for_reduction(store, run.batch, faults)[:MOST_REDUCTIONS_A_NIGHT]:
        session.say(f"Findings to reduce: {len(due)}.")
        with session.executor() as executor:
            reduce_all(executor, store, run, due, faults)
        mark_listed(store, session.known)
    if left := [entry.finding.id for entry in due_for_reduction(store, run.batch, faults)]:
        night.notes.append(f"Findings that are left for `samebits reduce`: {', '.join(left)}.")


def _own_summary(night: Night) -> dict[str, Any]:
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


def _reply(session: Session, night: Night, news: News, interrupted: bool) -> Reply:
    data = _own_summary(night) | {
        "news": bool(news.sections),
        "headline": headline_of(news),
        "changes": {kind: [entry.finding.id for entry in changed] for kind, changed in news.findings.items()},
        "findings": findings_json(session.store, [entry.finding for entry in night.failing]),
        "fixed_faults": list(news.fixed_faults),
        "slower": news.slower_lines,
        "wrong_benchmarks": news.wrong_lines,
        "summary": str(session.out / "summary.md"),
        "report": str(session.out / "report" / "index.html"),
    }
    is_bad = night.failing or night.untraced or news.slowdowns or news.wrong_benchmarks
    return Reply(data, exit_status(is_bad, interrupted)).with_errors([data.get("error", "")])
