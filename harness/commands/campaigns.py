"""What the commands that run campaigns share: opening the results, running to the end, and saying how it went."""

from __future__ import annotations

import contextlib
import functools
import signal
import tempfile
import threading
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from ...reports.store import FILE_NAME, Run, Store, open_store
from ..campaign.budget import Budget
from ..campaign.driver import FINISHED, INTERRUPTED, TIME_UP, Campaign
from ..campaign.journal import Journal
from ..campaign.ledger import Given
from ..campaign.listing import close_fixed, mark_listed
from ..campaign.plan import Round
from ..campaign.work import Panel
from ..errors import BadInput
from ..judge.availability import require_with
from ..judge.pool import JudgePool
from ..targets import Target
from ..triage.known import KnownFaults, Review, review
from .common import Body, Reply, Ui, jobs_option, known_option, out_option
from .output.campaign import (
    abandoned_kernels,
    broken_targets,
    exit_status,
    findings_json,
    idle_targets,
    show_costs,
    show_findings,
    show_tally,
    show_unexamined,
    tally_json,
)
from .output.known import known_json, show_known
from .output.progress import ProgressDisplay

if TYPE_CHECKING:
    from ..campaign.cluster import Cluster

seed_option = click.option(
    "--seed", type=click.IntRange(min=0), metavar="N", help="Fixes the kernels.  [default: a fresh one]"
)


@dataclass(frozen=True, slots=True)
class Venue:
    """Where campaigns run and report: in `jobs` processes, or on the Dask cluster of `scheduler`."""

    ui: Ui
    store: Store
    known: KnownFaults
    jobs: int
    scheduler: str | None = None

    @property
    def out(self) -> Path:
        assert self.store.out is not None
        return self.store.out

    def executor(self, targets: Sequence[Target] = ()) -> JudgePool | Cluster:
        """Returns a pool or a cluster whose processes have been found able to run the targets."""
        if self.scheduler is not None:
            from ..campaign.cluster import Cluster

            executor = Cluster(self.scheduler, targets, self.ui.console.print)
        else:
            executor = JudgePool(self.jobs)
        with contextlib.ExitStack() as on_failure:
            on_failure.enter_context(executor)
            # Each process asks, which also starts its workers.
            for answer in [executor.submit(require_with, targets) for _ in range(executor.jobs)]:
                answer.result()
            on_failure.pop_all()
        return executor


OpenVenue = Callable[[], contextlib.AbstractContextManager[Venue]]


def venue_options(body: Body) -> Body:
    """Adds the options for where campaigns run. The command gets `open_venue`, to call after checking the others."""

    @known_option
    @jobs_option
    @click.option("--scheduler", metavar="ADDRESS", help="Run on this Dask scheduler's workers, in place of --jobs.")
    @out_option
    @functools.wraps(body)
    def run(ui: Ui, known: KnownFaults, jobs: int, scheduler: str | None, out: Path, **options: Any) -> Any:
        @contextlib.contextmanager
        def open_venue() -> Iterator[Venue]:
            with open_results(ui, out) as store:
                yield Venue(ui, store, known, jobs, scheduler)

        return body(open_venue=open_venue, **options)

    return run


@dataclass(frozen=True, slots=True)
class Ran:
    run: Run
    campaign: Campaign
    checked: Review
    carried: frozenset[str] = frozenset()


def prepare_out(out: Path) -> None:
    """Checks that results can be kept in `out`, so that this does not fail only at the first finding."""
    _require_writable(out)
    if (out / FILE_NAME).exists():
        open_store(out).close()


def _require_writable(out: Path) -> None:
    try:
        out.mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=out).close()
    except OSError as error:
        raise BadInput(f"cannot write to the folder {out}: {error.strerror}") from None


def open_results(ui: Ui, out: Path) -> Store:
    _require_writable(out)
    store = open_store(out)
    show_warnings(ui, store)
    return store


def show_warnings(ui: Ui, store: Store) -> None:
    for warning in store.warnings:
        ui.errors.print(f"warning: {warning}", soft_wrap=True)


def run_campaign(
    venue: Venue,
    begin: Callable[[], Run],
    rounds: Iterable[Round],
    panel: Panel,
    budget: Budget,
    display: ProgressDisplay,
    carried: Given | None = None,
) -> Ran:
    """Runs a campaign, which avoids `carried` like known faults. `begin` is called once the targets are found."""
    targets, carried = panel.oracles + panel.asked, carried or Given()
    with venue.executor(targets) as executor, display:
        journal = Journal(venue.store, begin())
        checked = executor.submit(review, venue.known.faults, targets).result() if venue.known.faults else Review()
        mark_listed(venue.store, venue.known, checked)
        close_fixed(venue.store, journal.run, checked)
        given = Given(tuple(dict.fromkeys(checked.causes + carried.causes)), carried.sorts)
        campaign = Campaign(rounds, panel, budget, given)
        journal.restore(campaign)
        with _interrupts_setting(campaign.interrupt):
            campaign.run(executor, display, journal)
            executor.shutdown(wait=campaign.is_idle)
    return Ran(journal.run, campaign, checked, frozenset(cause.id for cause in carried.causes))


def conclude(venue: Venue, ran: Ran, seed: int) -> Reply:
    ui, campaign = venue.ui, ran.campaign
    tally, ledger, findings = campaign.tally, campaign.ledger, campaign.ledger.findings
    asked = [target.name for target in campaign.panel.asked]
    states = {entry.finding.id: entry.state.value for entry in venue.store.findings()}
    show_tally(ui.console, tally, asked)
    show_known(ui.console, ran.checked, ledger.hits)
    show_findings(ui.console, findings, states, venue.out)
    if repeats := [f"{name} ({hits:,})" for name, hits in ledger.hits.items() if name in ran.carried]:
        ui.console.print(f"Kernels that met earlier findings: {', '.join(repeats)}.", soft_wrap=True)
    show_unexamined(ui.console, ledger.unexamined)
    show_costs(ui.console, tally)
    verdict = f"findings: {len(findings)}" if findings else "no findings"
    if untraced := ledger.unexamined.total():
        verdict += f"; failures not traced: {untraced:,}"
    totals = f"{tally.kernels:,} kernels, {tally.comparisons:,} comparisons, {campaign.seconds:.1f} s"
    ui.console.print(f"{'Interrupted. ' if campaign.ending == INTERRUPTED else ''}Seed {seed}: {totals}, {verdict}.")

    problems = [f"the harness itself failed:\n{error}" for error in dict.fromkeys(campaign.errors)]
    broken: dict[str, str] = {}
    if campaign.ending in (FINISHED, TIME_UP):
        problems += filter(None, [idle_targets(tally, asked), "" if findings else abandoned_kernels(tally)])
        # A user's own functions may all meet one fault.
        if ran.run.command == "fuzz":
            broken = broken_targets(tally, asked)
    error = "\n".join([*problems, *broken.values()])
    data = tally_json(tally, asked, seed, campaign.seconds) | known_json(ran.checked, ledger.hits)
    data |= {"findings": findings_json(findings, states, venue.out), "ending": campaign.ending}
    data |= {"unexamined": dict(ledger.unexamined), "compiled_nothing": list(broken), "run": ran.run.id}
    if error:
        ui.errors.print(f"error: {error}", soft_wrap=True)
        data["error"] = error
    return Reply(data, exit_status(bool(findings or untraced), error, campaign.ending == INTERRUPTED))


def record_end(store: Store, run: Run, reply: Reply, is_finished: bool = True) -> None:
    """Stores the reply as the run's summary, with only the ids of the findings, which have their own tables."""
    data = {name: value for name, value in reply.data.items() if name != "findings"} | {"status": int(reply.status)}
    data["finding_ids"] = [finding["id"] for finding in reply.data.get("findings", ())]
    (store.finish_run if is_finished else store.update_run)(run, data)


@contextlib.contextmanager
def _interrupts_setting(event: threading.Event) -> Iterator[None]:
    """Makes SIGINT and SIGTERM set `event`, so that a campaign ends between steps, never while writing a finding."""
    signals = (signal.SIGINT, signal.SIGTERM) if threading.current_thread() is threading.main_thread() else ()
    before = {number: signal.signal(number, lambda *_: event.set()) for number in signals}
    try:
        yield
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)
