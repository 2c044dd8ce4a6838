"""Shows a campaign as it goes: a live bar on a terminal, and a line now and then in a log."""

from __future__ import annotations

from pathlib import Path

from rich.console import Console
from rich.progress import BarColumn, Progress, SpinnerColumn, TextColumn, TimeElapsedColumn

from ....reports.findings import Finding, folder_of
from ...campaign.driver import Campaign
from .tables import show_finding

_FIRST_LINE_SECONDS, _MOST_SECONDS_BETWEEN_LINES = 5.0, 60.0


class ProgressDisplay:
    """A campaign's listener. `total` is the number of kernels, where that is known."""

    def __init__(self, console: Console, out: Path, total: int | None) -> None:
        self._console = console
        self._out = out
        self._total = total
        self._next_line = _FIRST_LINE_SECONDS
        columns = (SpinnerColumn(), BarColumn(20), TimeElapsedColumn(), TextColumn("{task.description}", markup=False))
        self._bar = Progress(*columns, console=console, transient=True, redirect_stdout=False)
        self._task = self._bar.add_task("starting", total=1.0)

    def __enter__(self) -> ProgressDisplay:
        if self._console.is_terminal:
            self._bar.start()
        return self

    def __exit__(self, *_: object) -> None:
        if self._console.is_terminal:
            self._bar.stop()

    def found(self, finding: Finding) -> None:
        show_finding(self._console, finding, folder_of(self._out, finding.id))

    def tick(self, campaign: Campaign) -> None:
        kernels, seconds = campaign.tally.kernels, campaign.seconds
        status = f"{kernels:,} kernels, {kernels / max(seconds, 1):.0f} a second, findings: {len(campaign.ledger)}"
        status += ", reducing" if campaign.reductions else ""
        if self._console.is_terminal:
            limit = campaign.budget.seconds
            done = seconds / limit if limit else kernels / (self._total or 1)
            # A bar that is full would stop its clock and its spinner.
            self._bar.update(self._task, completed=min(done, 0.999), description=status)
        elif seconds >= self._next_line:
            self._next_line = seconds + min(seconds, _MOST_SECONDS_BETWEEN_LINES)
            self._console.print(f"{seconds:.0f} s: {status}")
