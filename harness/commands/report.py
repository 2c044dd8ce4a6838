"""`samebits report`"""

from __future__ import annotations

import os
import shlex
from dataclasses import dataclass
from pathlib import Path

import click

from ...reports.escaping import printable
from ...reports.news import read_history
from ...reports.store import read_store
from ..errors import BadInput
from .common import Reply, Ui, out_option, subcommand


@dataclass(frozen=True, slots=True)
class Built:
    index: Path
    pages: int
    warnings: list[str]


@subcommand(example="samebits report\nsamebits report --open")
@click.option("--open", "show", is_flag=True, help="Open it in a browser.")
@out_option
def command(ui: Ui, show: bool, out: Path) -> Reply:
    """Write the dashboard, a static site at OUT/report/index.html.

    It needs no server and no network, and can be published as it is, as on GitHub Pages.
    """
    built = build_report(out)
    for warning in built.warnings:
        ui.errors.print(printable(f"warning: {warning}"), soft_wrap=True)
    ui.console.print(f"Wrote {built.pages:,} pages. Open {built.index}", soft_wrap=True)
    if show:
        click.launch(os.fspath(built.index))
    return Reply({"index": os.fspath(built.index), "pages": built.pages, "warnings": built.warnings})


def build_report(out: Path) -> Built:
    from ...reports.dashboard.folder import write_site
    from ...reports.dashboard.site import site_files

    folder = out / "report"
    option = "" if out == Path(".samebits") else f" --out {shlex.quote(os.fspath(out))}"
    with read_store(out) as store:
        history = read_history(store)
        try:
            pages = write_site(folder, site_files(store, history, option))
        except (FileExistsError, NotADirectoryError, PermissionError) as error:
            raise BadInput(f"cannot write to {folder}: {error.strerror or error}") from None
    return Built(folder / "index.html", pages, history.warnings)
