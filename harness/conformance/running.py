"""Runs the suite on a pool of processes, and records the scores."""

from __future__ import annotations

import re
import shutil
from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

from ...generators.conformance import Check
from ...oracles.casefile import write_case
from ...reports.store import CONFORMANCE, open_store
from ..judge.pool import JudgePool
from ..targets import Target
from ..targets.outcomes import Outcome
from ..triage.known import KnownFault, Review, Standing, State, review
from .scores import Scorecard
from .suite import Mark, all_checks, batches, mark_checks


class Conformance(NamedTuple):
    card: Scorecard
    known: Review


def run_suite(
    checks: Sequence[Check],
    targets: Sequence[Target],
    faults: Sequence[KnownFault],
    jobs: int,
    on_progress: Callable[[int], None] = lambda done: None,
) -> Conformance:
    groups = batches(checks)
    marks: list[Mark] = []
    with JudgePool(min(jobs, len(groups))) as pool:
        checked = pool.submit(review, faults, targets).result()
        for future in [pool.submit(mark_checks, group, targets, faults, checked.causes) for group in groups]:
            marks += future.result()
            on_progress(len(marks) // len(targets))
    order = {check.name: number for number, check in enumerate(checks)}
    card = Scorecard(sorted(marks, key=lambda mark: order[mark.check]), [target.name for target in targets])
    listing = (_standing(fault, card.marks) for fault in faults if fault.is_only_about_checks)
    return Conformance(card, Review((*checked.standings, *filter(None, listing))))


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


def evidence_folder(out: Path, mark: Mark) -> Path:
    return out / "conformance" / re.sub(r"[^\w.-]+|^\.", "_", f"{mark.target}-{mark.check}")


def record(card: Scorecard, targets: Sequence[Target], out: Path, partial: bool, batch: str = "") -> dict[str, Any]:
    """Stores the scores and returns them. Each failed check is saved, and one that now agrees is cleared away."""
    settings = {target.name: target.settings() for target in targets}
    for mark in card.marks:
        if mark.evidence:
            notes = {"check": mark.check, "target": mark.target, "settings": settings[mark.target]}
            notes |= {"failure": mark.detail, "symptoms": list(mark.symptoms)}
            evidence = replace(mark.evidence, notes=mark.evidence.notes | notes)
            write_case(evidence_folder(out, mark), evidence)
        elif mark.outcome is Outcome.AGREED:
            shutil.rmtree(evidence_folder(out, mark), ignore_errors=True)
    scores = card.to_json() | {"partial": partial}
    with open_store(out) as store:
        store.add_record(CONFORMANCE, {"format": 1, **scores, "settings": settings}, batch=batch)
    return scores
