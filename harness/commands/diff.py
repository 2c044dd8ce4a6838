"""`samebits diff`"""

from __future__ import annotations

import os
import tempfile
from collections.abc import Sequence
from fnmatch import fnmatchcase
from pathlib import Path

import click

from ...reports.dashboard.site import diff_page
from ...reports.diffs import Diff, summary
from ..campaign.coverage import write_whole
from ..diffing.kernels import Subject, corpus_subjects, generated_subjects
from ..diffing.revisions import checkout_of_postc, copy_revision
from ..diffing.running import run_diff
from ..errors import BadInput
from ..replies import Reply, exit_status
from ..results import require_writable
from ..targets import Target, TargetSettings
from ..targets.hosting.library import is_hosted
from ..targets.postc import PostcTarget
from ..targets.usage import chosen_targets
from .common import Ui, comma_list, jobs_option, out_option, subcommand, target_options


@subcommand(example="samebits diff HEAD --targets qbe,direct\nsamebits diff main my-branch --no-speed")
@click.argument("old")
@click.argument("new", required=False)
@target_options
@click.option("--no-speed", is_flag=True, help="Do not time the kernels that changed.")
@click.option("--only", metavar="PATTERN,…", help="Kernels by name, such as 'bench/*'.")
@click.option(
    "--kernels",
    type=click.IntRange(0, 100_000),
    default=60,
    show_default=True,
    metavar="N",
    help="How many to generate.",
)
@click.option("--seed", type=click.IntRange(min=0), default=1, show_default=True, metavar="N", help="Of those kernels.")
@click.option(
    "--repo",
    type=click.Path(exists=True, file_okay=False, path_type=Path),
    metavar="FOLDER",
    help="The checkout.  [default: this one, or the installed one]",
)
@jobs_option
@out_option
def command(
    ui: Ui,
    old: str,
    new: str | None,
    names: tuple[str, ...],
    settings: TargetSettings,
    no_speed: bool,
    only: str | None,
    kernels: int,
    seed: int,
    repo: Path | None,
    jobs: int,
    out: Path,
) -> Reply:
    """Show what a change to postc did: to the IR, the emitted code, its size and speed, and the results.

    OLD and NEW are git revisions, and NEW is the work tree by default. The checkout is only read. It exits with 1 if a
    result differs.
    """
    targets, checkout = _backends(chosen_targets(names, settings), are_named=bool(names)), checkout_of_postc(repo)
    with tempfile.TemporaryDirectory(prefix="samebits-") as scratch:
        before, after = (copy_revision(checkout, name, Path(scratch, side)) for side, name in (("a", old), ("b", new)))
        require_writable(folder := out / "diff")
        subjects = _named([*corpus_subjects(), *generated_subjects(seed, range(kernels))], comma_list(only or ""))
        diff = run_diff(before, after, targets, subjects, not no_speed, jobs, ui.errors.print)
    markdown = summary(diff)
    for name, text in {
        "index.html": diff_page(diff),
        "summary.md": markdown + "\n",
        "changes.diff": _all(diff),
    }.items():
        write_whole(folder / name, text)
    ui.console.print(markdown)
    ui.errors.print(f"\nThe diffs are in {folder / 'index.html'}.")
    reply = Reply(diff.to_json() | {"page": os.fspath(folder / "index.html")}, exit_status(diff.differing))
    return reply.with_errors([] if diff.changed or diff.unchanged else ["no kernel could be built at both revisions"])


def _backends(targets: Sequence[Target], are_named: bool) -> list[PostcTarget]:
    ours = [each for each in targets if isinstance(each, PostcTarget) and not is_hosted(each.options)]
    if (others := [each.name for each in targets if each not in ours]) and (are_named or not ours):
        raise BadInput(f"diff takes backends of postc whose code loads on this machine, and not {', '.join(others)}")
    return ours


def _named(subjects: list[Subject], patterns: Sequence[str]) -> list[Subject]:
    for pattern in patterns:
        if not any(fnmatchcase(each.name, pattern) for each in subjects):
            raise BadInput(
                f"no kernel matches {pattern!r}: they are named like {subjects[0].name} and {subjects[-1].name}"
            )
    return [each for each in subjects if not patterns or any(fnmatchcase(each.name, pattern) for pattern in patterns)]


def _all(diff: Diff) -> str:
    texts = (
        (f"{each.target}/{each.name}.{kind}", text)
        for each in diff.changed
        for kind, text in (("ir", each.ir), ("code", each.code))
    )
    return "".join(f"--- old/{name}\n+++ new/{name}\n{text}\n" for name, text in texts if text)
