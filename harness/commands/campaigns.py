"""What `fuzz` and `check` share: running a campaign to its end, and saying how it went."""

from __future__ import annotations

import contextlib
import signal
import tempfile
import threading
from collections.abc import Iterator
from pathlib import Path

from ..campaign import summary
from ..campaign.driver import FINISHED, INTERRUPTED, TIME_UP, Campaign
from ..campaign.progress import ProgressDisplay
from ..errors import BadInput
from ..pool import JudgePool
from ..tools.availability import require_with
from .common import Reply, Ui


def prepare_out(out: Path) -> None:
    """Better to learn now than at the first finding that results cannot be kept."""
    try:
        out.mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=out).close()
    except OSError as error:
        raise BadInput(f"cannot write to the folder {out}: {error.strerror}") from None


def run_campaign(campaign: Campaign, jobs: int, display: ProgressDisplay) -> None:
    with JudgePool(jobs) as pool, display:
        targets = campaign.panel.oracles + campaign.panel.asked
        # Each process asks, which also starts its workers.
        for answer in [pool.submit(require_with, targets) for _ in range(jobs)]:
            answer.result()
        with _interrupts_setting(campaign.interrupt):
            campaign.run(pool, jobs, display)
            pool.shutdown(wait=campaign.is_idle)
        for finding in campaign.ledger.findings:
            display.found(finding)


def conclude(ui: Ui, campaign: Campaign, seed: int, out: Path) -> Reply:
    tally, ledger = campaign.tally, campaign.ledger
    asked = [target.name for target in campaign.panel.asked]
    summary.show_tally(ui.console, tally, asked)
    summary.show_findings(ui.console, ledger.findings, ledger.unexamined, out)
    summary.show_costs(ui.console, tally)
    verdict = f"findings: {len(ledger.findings)}" if ledger.findings else "no findings"
    totals = f"{tally.kernels:,} kernels, {tally.comparisons:,} comparisons, {campaign.seconds:.1f} s"
    ui.console.print(f"{'Interrupted. ' if campaign.ending == INTERRUPTED else ''}Seed {seed}: {totals}, {verdict}.")

    problems = [f"the harness itself failed:\n{error}" for error in dict.fromkeys(campaign.errors)]
    if campaign.ending in (FINISHED, TIME_UP):
        problems += filter(None, [summary.idle_targets(tally, asked)])
    error = "\n".join(problems)
    data = summary.tally_json(tally, asked, seed, campaign.seconds)
    data |= {"findings": summary.findings_json(ledger.findings, out), "ending": campaign.ending}
    data |= {"unexamined": dict(ledger.unexamined)}
    if error:
        ui.errors.print(f"error: {error}", soft_wrap=True)
        data["error"] = error
    return Reply(data, summary.exit_status(bool(ledger.findings), error, campaign.ending == INTERRUPTED))


@contextlib.contextmanager
def _interrupts_setting(event: threading.Event) -> Iterator[None]:
    """A signal then ends the campaign between two steps, never in the middle of writing a finding."""
    signals = (signal.SIGINT, signal.SIGTERM) if threading.current_thread() is threading.main_thread() else ()
    before = {number: signal.signal(number, lambda *_: event.set()) for number in signals}
    try:
        yield
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)
