"""`samebits report`"""

from __future__ import annotations

from pathlib import Path

import click

from ..replies import Reply
from ..results import build_report
from .common import Ui, out_option, subcommand


@subcommand(example="samebits report\nsamebits report --open")
@click.option("--open", "show", is_flag=True, help="Open it in a browser.")
@out_option
def command(ui: Ui, show: bool, out: Path) -> Reply:
    """Write the dashboard, a static site at OUT/report/index.html.

    It needs no server and no network, and can be published as it is, as on GitHub Pages.
    """
    built = build_report(out)
    ui.warn(built["warnings"])
    ui.console.print(f"Wrote {built['pages']:,} pages. Open {built['index']}")
    if show:
        click.launch(built["index"])
    return Reply(built)
