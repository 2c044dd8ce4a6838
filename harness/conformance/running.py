"""Runs the suite on a pool of processes, and records the scores."""

from __future__ import annotations

import re
import shutil
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from ...generators.conformance import Check
from ...oracles.casefile import write_case
from ...reports.store import CONFORMANCE, open_store
from ..judge.availability import require_with
from ..judge.pool import JudgePool
from ..replies import Reply, exit_status
from ..results import known_json
from ..targets import Target
from ..targets.outcomes import Outcome
from ..triage.known import KnownFault, Review, Standing, State, review
from .scores import Scorecard
from .suite import Mark, all_checks, batches, mark_checks


def run_suite(
    checks: Sequence[Check],
    targets: Sequence[Target],
    faults: Sequence[KnownFault],
    jobs: int,
    on_progress: Callable[[int], None],
) -> tuple[Scorecard, Review]:
    """Returns the checks' results and the known faults' states. `on_progress` gets the number of checks done."""
    groups = batches(checks)
    marks: list[Mark] = []
    with JudgePool(min(jobs, len(groups))) as pool:
        pool.submit(require_with, targets).result()
        checked = pool.submit(review, faults, targets).result()
        for future in [pool.submit(mark_checks, group, targets, faults, checked.causes) for group in groups]:
            marks += future.result()
            on_progress(len(marks) // len(targets))
    order = {check.name: number for number, check in enumerate(checks)}
    card = Scorecard(sorted(marks, key=lambda mark: order[mark.check]), [target.name for target in targets])
    listing = (_standing(fault, card.marks) for fault in faults if fault.is_only_about_checks)
    return card, Review((*checked.standings, *filter(None, listing)))


def _standing(fault: KnownFault, marks: Sequence[Mark]) -> Standing | None:
    """Returns a fault's state from its checks' marks, or None if none ran. It is fixed only if all ran and agreed."""
    own = [mark for mark in marks if fault.concerns(mark.target) and fault.covers(mark.check)]
    if not own:
        return None
    if failed := sum(mark.outcome.failed for mark in own):
        return Standing(fault, State.PRESENT, f"{failed} of the {len(own)} of its checks that were run fail")
    agreed = [mark for mark in own if mark.outcome is Outcome.AGREED]
    wanted = {(check.name, name) for check in all_checks() if fault.covers(check.name) for name in fault.named_targets}
    if len(agreed) == len(own) and wanted <= {(mark.check, mark.target) for mark in agreed}:
        return Standing(fault, State.FIXED, "all its checks agree")
    return Standing(fault, State.UNCHECKED, "none of its checks failed, but not all were judged")


def record_conformance(card: Scorecard, checked: Review, targets: Sequence[Target], out: Path) -> Reply:
    """Stores the scores, and returns the reply. Each failed check is saved, and one that now agrees is cleared away."""
    settings = {target.name: target.settings() for target in targets}
    for mark in card.marks:
        if mark.evidence:
            notes = {"check": mark.check, "target": mark.target, "settings": settings[mark.target]}
            notes |= {"failure": mark.detail, "symptoms": list(mark.symptoms)}
            write_case(_case_folder(out, mark), replace(mark.evidence, notes=mark.evidence.notes | notes))
        elif mark.outcome is Outcome.AGREED:
            shutil.rmtree(_case_folder(out, mark), ignore_errors=True)
    scores = card.to_json() | {"partial": bool(card.only)}
    reply = _reply(card, checked, out)
    with open_store(out) as store, store.transaction():
        store.add_record(CONFORMANCE, {"format": 1, **scores, "settings": settings})
        # The dashboard and the night's summary learn from this which known faults are fixed, and what was not judged.
        summary = {key: reply.data[key] for key in ("known", "fixed", "error") if key in reply.data}
        store.finish_run(store.start_run("conform"), summary)
    del scores["failed_checks"]  # The reply has them as `failures` and `known_failures`.
    return replace(reply, data=scores | reply.data)


def _reply(card: Scorecard, checked: Review, out: Path) -> Reply:
    excused = [mark for mark in card.marks if mark.known]
    failures = [_mark_json(mark, out) for mark in card.marks if mark.outcome.failed and not mark.known]
    data = known_json(checked, Counter(mark.known for mark in excused)) | {
        "failures": failures,
        "unjudged": [_mark_json(mark, out) for mark in card.marks if mark.outcome is Outcome.UNJUDGED],
        "known_failures": [_mark_json(mark, out) | {"known": mark.known} for mark in excused],
    }
    reply = Reply(data, exit_status(failures))
    if idle := [name for name, score in card.by_target().items() if not score.judged]:
        return reply.with_errors([f"{', '.join(idle)} judged nothing"])
    if not failures and (abandoned := sum(mark.is_abandoned for mark in card.marks)):
        return reply.with_errors([f"{abandoned} checks were not run, after hangs"])
    return reply


def _mark_json(mark: Mark, out: Path) -> dict[str, Any]:
    names = {"check": mark.check, "rule": mark.rule, "target": mark.target, "kind": mark.outcome.value}
    return names | {"cause": mark.detail} | ({"folder": str(_case_folder(out, mark))} if mark.evidence else {})


def _case_folder(out: Path, mark: Mark) -> Path:
    return out / "conformance" / re.sub(r"[^\w.-]+|^\.", "_", f"{mark.target}-{mark.check}")
