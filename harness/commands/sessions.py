"""The options that `fuzz` and `nightly` share, and opening the results."""

from __future__ import annotations

import contextlib
import functools
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any

import click

from ...reports.findings import Language
from ...reports.store import Store, open_store
from ..campaign.programs import compilers_among
from ..campaign.session import Session
from ..results import require_writable
from ..selection import targets_for
from ..targets import Target, TargetSettings
from ..triage.known import KnownFaults
from .common import Body, Ui, jobs_option, known_option, out_option, targets_by_name

OpenSession = Callable[[], contextlib.AbstractContextManager[Session]]

seed_option = click.option(
    "--seed",
    type=click.IntRange(min=0),
    metavar="N",
    help="The same seed gives the same kernels.  [default: a fresh one]",
)
language_option = click.option(
    "--language",
    type=click.Choice([each.value for each in Language]),
    callback=lambda _context, _option, value: value and Language(value),
    help="Generate kernels of POST Python, or NumPy programs, whose default target is numba.  [default: post]",
)


def targets_to_fuzz(names: Sequence[str], settings: TargetSettings, language: Language | None) -> dict[str, Target]:
    """Returns the targets that were named, or else the language's own."""
    if language is not Language.NUMPY:
        return targets_by_name(names, settings)
    targets = targets_by_name(names or [target.name for target in targets_for((), settings)], settings)
    compilers_among(targets.values())
    return targets


def session_options(body: Body) -> Body:
    """Adds the options for where campaigns run. The command gets `open_session`, to call after checking the others."""

    @known_option
    @jobs_option
    @click.option("--scheduler", metavar="ADDRESS", help="Run on this Dask scheduler's workers, in place of --jobs.")
    @out_option
    @functools.wraps(body)
    def run(ui: Ui, known: KnownFaults, jobs: int, scheduler: str | None, out: Path, **options: Any) -> Any:
        @contextlib.contextmanager
        def open_session() -> Iterator[Session]:
            with open_results(ui, out) as store:
                yield Session(store, known, ui.console.print, jobs, scheduler)

        return body(ui=ui, open_session=open_session, **options)

    return run


def open_results(ui: Ui, out: Path) -> Store:
    require_writable(out)
    store = open_store(out)
    ui.warn(store.warnings)
    return store
