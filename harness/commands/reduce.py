"""`samebits reduce`"""

from __future__ import annotations

import contextlib
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

import click

from ...oracles.nesting import deep_recursion
from ...reports.decoding import RecordError
from ...reports.findings import Finding, folder_of, read_finding
from ...reports.store import open_store
from ..errors import BadInput, Unavailable
from ..judge import Judge
from ..judge.availability import require_with
from ..judge.evidence import weigh
from ..judge.tasks import Task
from ..targets import Target, TargetSettings
from ..targets.outcomes import Outcome
from ..targets.usage import require_used
from ..triage import Cause, Explanation, Failure, explain, recognise
from ..triage.findings import FindingBundle, explained_bundle, one_folder, read_folder, recorded_targets
from ..userfiles import tasks_for
from .campaigns import prepare_out
from .common import Exit, Reply, Ui, chosen_targets, out_option, subcommand, target_options
from .output.tables import finding_json, show_finding


class _Work(NamedTuple):
    """Tasks by where they come from. `finding` is the one that is being reduced again, if any."""

    tasks: dict[str, Task]
    targets: Sequence[Target]
    finding: Finding | None = None


@subcommand(
    example="samebits reduce examples/negative_zero.py --targets qbe --no-workarounds\nsamebits reduce 1032f325"
)
@click.argument("reference", metavar="FILE.py|FINDING")
@target_options
@click.option("--seed", type=click.IntRange(min=0), default=0, show_default=True, help="For a file's inputs.")
@click.option(
    "--seconds", type=click.FloatRange(min=0), default=120, show_default=True, help="The most for one reduction."
)
@out_option
@deep_recursion()
def command(
    ui: Ui, reference: str, names: tuple[str, ...], settings: TargetSettings, seed: int, seconds: float, out: Path
) -> Reply:
    """Make a failure as small as it can be, and say whose fault it is.

    Every public function of a file or package is run on generated inputs, and the file is left as it is. A finding
    is named by its id or its folder. Each root cause is written to OUT/findings.
    """
    work = _work(reference, names, settings, seed, out)
    require_used(settings, work.targets)
    prepare_out(out)
    known: list[Cause] = []
    findings: list[dict[str, Any]] = []
    with Judge() as judge:
        require_with(judge, work.targets)
        for origin, failure in _failures(judge, work):
            if recognise(judge, failure, known):
                continue
            explanation = explain(judge, failure, known, seconds)
            if all(cause.id != explanation.cause.id for cause in known):
                bundle = explained_bundle(judge, failure.target, explanation, origin)
                findings.append(_keep(ui, bundle, explanation, work.finding, out))
            known.append(explanation.cause)
    if work.finding and findings and not work.finding.reduced and not work.finding.flaky:
        _replace_unreduced(ui, work.finding, work.targets, findings, out)
    if not findings:
        ui.console.print(f"Nothing to reduce: {reference} does not fail.", soft_wrap=True)
    return Reply({"findings": findings}, Exit.FINDINGS if findings else Exit.OK)


def _replace_unreduced(
    ui: Ui, old: Finding, targets: Sequence[Target], findings: Sequence[dict[str, Any]], out: Path
) -> None:
    """Drops the unreduced finding unless it is filed: its id is one kernel's, and would count the fault twice."""
    is_own = tuple(targets) == recorded_targets(old, (), TargetSettings())
    if is_own and folder_of(out, old.id).is_dir() and all(new["reduced"] for new in findings):
        with open_store(out) as store:
            if store.forget_unless_filed(old.id):
                ui.console.print(f"It takes the place of {old.id}.")


def _work(reference: str, names: tuple[str, ...], settings: TargetSettings, seed: int, out: Path) -> _Work:
    path = Path(reference)
    if _is_source(path):
        targets = chosen_targets(names, settings)
        tasks = {f"{path}: {export}": task for export, task in tasks_for(path, seed, targets=targets).items()}
        if not tasks:
            raise BadInput(f"there is no public function in {path}")
        return _Work(tasks, targets)
    folder = one_folder(reference, out)
    finding, task = read_folder(folder)
    if finding is None:
        return _Work({str(folder): task}, chosen_targets(names, settings))
    return _Work({finding.origin: task}, recorded_targets(finding, names, settings), finding)


def _is_source(path: Path) -> bool:
    """Whether a path is a user's file or package. A case's `kernel.py` means the case, which has the failing input."""
    if path.is_dir():
        return (path / "__init__.py").exists() or (path / "__post__.py").exists()
    return path.suffix == ".py" and not (path.name == "kernel.py" and path.with_name("case.json").exists())


def _failures(judge: Judge, work: _Work) -> list[tuple[str, Failure]]:
    judgements = list(map(weigh, work.tasks.values(), judge.judge(list(work.tasks.values()), work.targets)))
    failures = [
        (origin, Failure(task, judgement.targets[name], verdict))
        for (origin, task), judgement in zip(work.tasks.items(), judgements, strict=True)
        for name, verdict in judgement.failures.items()
    ]
    for target in () if failures else work.targets:
        verdicts = [judgement.verdicts[target.name] for judgement in judgements]
        if not any(verdict.outcome.judged for verdict in verdicts):
            raise Unavailable(f"{target.name} judged nothing: {verdicts[0].headline}")
        for origin, verdict in zip(work.tasks, verdicts, strict=True):
            if verdict.outcome is Outcome.UNJUDGED:
                raise Unavailable(f"{target.name} did not judge {origin}: {verdict.headline}")
    return failures


def _keep(
    ui: Ui, bundle: FindingBundle, explanation: Explanation, original: Finding | None, out: Path
) -> dict[str, Any]:
    """Saves and shows a finding. What a campaign has counted for its cause is kept."""
    finding = bundle.finding
    with contextlib.suppress(RecordError):
        original = read_finding(folder_of(out, finding.id))
    if original and original.id == finding.id:
        finding = replace(finding, hits=original.hits, targets=list(dict.fromkeys(original.targets + finding.targets)))
    folder = replace(bundle, finding=finding).save(out)
    show_finding(ui.console, finding, folder)
    facts = {"Culprit": finding.culprit, "First difference": finding.first_difference, "Meaning": finding.meaning}
    for heading, text in facts.items():
        if text:
            ui.console.print(f"    {heading}: {text}", soft_wrap=True)
    effort = {"tests": explanation.tests, "seconds": round(explanation.seconds, 2)}
    details = {"source": finding.source, "first_difference": finding.first_difference, "meaning": finding.meaning}
    return finding_json(finding, folder) | details | effort
