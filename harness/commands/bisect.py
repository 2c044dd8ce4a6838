"""`samebits bisect`"""

from __future__ import annotations

import shutil
import tempfile
from pathlib import Path

import click

from ..errors import BadInput
from ..replies import Exit, Reply
from ..triage.bisection.checkout import Checkout
from ..triage.bisection.search import Bisection
from ..triage.bisection.trial import CommitTest, Result
from ..triage.findings import one_folder, read_folder
from .common import Ui, duration, out_option, subcommand


@subcommand(
    example="QBE=../qbe/qbe samebits bisect 1032f325 --repo ../qbe --good v1.1 --build make\n"
    "samebits bisect 1032f325 --bad v1.2 --good main --build 'pip install .'"
)
@click.argument("reference", metavar="FINDING")
@click.option("--good", required=True, metavar="COMMIT", help="A commit at which the finding does not fail.")
@click.option("--bad", default="HEAD", show_default=True, metavar="COMMIT", help="One at which it does.")
@click.option("--build", metavar="COMMAND", help="A shell command, run at the top of the checkout for each commit.")
@click.option("--build-time", type=duration, metavar="TIME", help="Skip a commit whose build takes longer.")
@click.option(
    "--repo",
    type=click.Path(exists=True, file_okay=False, path_type=Path),
    default=".",
    metavar="FOLDER",
    help="The compiler's git checkout.  [default: this one]",
)
@click.option("--targets", "name", metavar="NAME", help="The target to replay it on.  [default: its own]")
@out_option
def command(
    ui: Ui,
    reference: str,
    good: str,
    bad: str,
    build: str | None,
    build_time: float | None,
    repo: Path,
    name: str | None,
    out: Path,
) -> Reply:
    """Find the commit that brought a finding's fault in; or, if --bad is the older commit, the one that fixed it.

    Each commit is built, and the finding is replayed. Its target must use what was built: through CC, QBE, PATH, a
    variant, or an editable install. A commit that does not build, or cannot judge the finding, is skipped. The
    checkout is left as it was.
    """
    if build_time is not None and not build:
        raise BadInput("--build-time has no effect without --build")
    folder = one_folder(reference, out)
    finding, _ = read_folder(folder)
    if "," in (name or "") or not (name or finding):
        raise BadInput("give one target with --targets")
    checkout = Checkout.at(repo)
    agreeing, failing = checkout.commit(good), checkout.commit(bad)
    seeks_fix = checkout.git("merge-base", agreeing, failing, allowed=(0, 1)).strip() == failing
    old, new = (failing, agreeing) if seeks_fix else (agreeing, failing)

    def show(commit: str, result: Result) -> None:
        outcome = f"{result.verdict} ({result.detail})" if result.detail else result.verdict
        ui.console.print(f"{commit[:12]} {outcome}: {checkout.subject(commit)}", soft_wrap=True)

    with tempfile.TemporaryDirectory(prefix="samebits-") as scratch:
        # The finding may lie in the checkout, and old commits' results are not to go in the store.
        copy = shutil.copytree(folder, Path(scratch, "finding"))
        replay = [str(copy), f"--out={Path(scratch, 'out')}", *[f"--targets={name}"] * bool(name)]
        bisection = Bisection(checkout, CommitTest(checkout.root, Path.cwd(), build, build_time, replay), show)
        try:
            commits = bisection.run(old, new, seeks_fix)
        finally:
            for warning in bisection.warnings:
                ui.errors.print(f"warning: {warning}", soft_wrap=True)

    data = {
        "finding": finding.id if finding else folder.name,
        "change": "fixed" if seeks_fix else "introduced",
        "commit": commits[0] if len(commits) == 1 else None,
        "candidates": [{"commit": commit, "subject": checkout.subject(commit)} for commit in commits],
        "steps": [
            {"commit": commit, "verdict": result.verdict, "detail": result.detail}
            for commit, result in bisection.results.items()
        ],
        "logs": str(bisection.logs),
    }
    listing = "".join(f"\n  {each['commit']} {each['subject']}" for each in data["candidates"])
    if data["commit"]:
        ui.console.print(f"The fault was {data['change']} by:{listing}", soft_wrap=True)
        return Reply(data)
    data["error"] = f"commits were skipped (see {bisection.logs}), so it was {data['change']} by one of these:{listing}"
    ui.errors.print(f"error: {data['error']}", soft_wrap=True)
    return Reply(data, Exit.UNAVAILABLE)
