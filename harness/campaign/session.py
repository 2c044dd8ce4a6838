"""Runs a campaign from its start to its summary: the line that `fuzz`, `check` and `nightly` send their cases down."""

from __future__ import annotations

import contextlib
import signal
import threading
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from ...reports.findings import Language
from ...reports.store import Run, Store
from ..judge import Judge
from ..judge.availability import require_with
from ..judge.pool import JudgePool, JudgeThreads
from ..replies import Reply, exit_status
from ..results import findings_json, known_json
from ..targets import Target
from ..triage.known import KnownFaults, Review, review
from .cluster.client import Cluster
from .driver import FINISHED, INTERRUPTED, TIME_UP, Campaign, Listener
from .journal import Journal
from .listing import close_fixed, mark_listed
from .work import judge_chunk


@dataclass(frozen=True, slots=True)
class Session:
    """What a command's campaigns share. They run in `jobs` processes, or on the Dask cluster of `scheduler`.

    If there is a `judge`, they run in threads of this process, the first of which has that judge. Only the known
    faults of their `languages` are run, so a campaign of POST Python executes nothing.
    """

    store: Store
    known: KnownFaults
    say: Callable[[str], None]
    jobs: int
    scheduler: str | None = None
    judge: Judge | None = None
    languages: frozenset[Language] = frozenset([Language.POST])

    @property
    def out(self) -> Path:
        assert self.store.out is not None
        return self.store.out

    @contextlib.contextmanager
    def executor(self, targets: Sequence[Target] = ()) -> Iterator[JudgeThreads | JudgePool | Cluster]:
        """Yields a pool or a cluster whose processes have been found able to run the targets."""
        if self.scheduler is not None:
            executor = Cluster(self.scheduler, targets, self.say)
        elif self.judge:
            executor = JudgeThreads(self.jobs, self.judge)
        else:
            executor = JudgePool(self.jobs, imports=[judge_chunk.__module__])
        with executor:
            for answer in [executor.submit(require_with, targets) for _ in range(executor.jobs)]:
                answer.result()
            yield executor

    def run(self, campaign: Campaign, start_run: Callable[[], Run], listener: Listener) -> tuple[Run, Reply]:
        """Runs a campaign, and returns its run and summary. `start_run` is called once the targets are found."""
        targets = campaign.target_set.all
        faults = [each for each in self.known.faults if not each.kernel or each.language in self.languages]
        with self.executor(targets) as executor:
            journal = Journal(self.store, run := start_run())
            checked = executor.submit(review, faults, targets).result() if faults else Review()
            mark_listed(self.store, self.known, checked)
            close_fixed(self.store, run, checked)
            campaign.avoid(checked.causes)
            journal.restore(campaign)
            if not isinstance(executor, Cluster):
                executor.tell = campaign.on_first_verdict
            with _interrupts_setting(campaign.interrupt):
                campaign.run(executor, listener, journal)
                executor.shutdown(wait=campaign.is_idle)
        return run, self._summary(campaign, run, checked)

    def _summary(self, campaign: Campaign, run: Run, checked: Review) -> Reply:
        tally, ledger, asked = campaign.tally, campaign.ledger, campaign.target_set.names
        problems = [f"the harness itself failed:\n{error}" for error in dict.fromkeys(campaign.errors)]
        broken: dict[str, str] = {}
        if campaign.ending in (FINISHED, TIME_UP):
            problems += [*tally.idle_targets(asked), *([] if ledger.findings else tally.abandoned_kernels())]
            # A user's own functions may all meet one fault.
            if run.command == "fuzz":
                broken = tally.broken_targets(asked)
        data = tally.summary(asked, run.options["seed"], campaign.seconds) | known_json(checked, ledger.hits)
        data |= {"findings": findings_json(self.store, ledger.findings), "ending": campaign.ending}
        data |= {"unexamined": dict(ledger.unexamined), "compiled_nothing": list(broken), "run": run.id}
        status = exit_status(ledger.findings or ledger.unexamined.total(), campaign.ending == INTERRUPTED)
        return Reply(data, status).with_errors(["\n".join([*problems, *broken.values()])])


@contextlib.contextmanager
def _interrupts_setting(event: threading.Event) -> Iterator[None]:
    """Makes SIGINT and SIGTERM set `event`, so that a campaign ends between steps, never while writing a finding."""
    before = {number: signal.signal(number, lambda *_: event.set()) for number in (signal.SIGINT, signal.SIGTERM)}
    try:
        yield
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)
