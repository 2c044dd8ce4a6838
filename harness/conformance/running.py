"""Runs the suite on a pool of processes, and records the scores."""

from __future__ import annotations

import math
import re
import shutil
import time
from collections import Counter
from collections.abc import Callable, Sequence
from concurrent.futures import as_completed
from dataclasses import replace
from pathlib import Path
from typing import Any

from ...generators.conformance import Check
from ...oracles.casefile import write_case
from ...reports.store import CONFORMANCE, open_store
from ..judge.pool import JudgePool
from ..replies import Reply, exit_status
from ..results import known_json
from ..targets import Target
from ..targets.outcomes import Outcome
from ..triage.known import KnownFault, Review, Standing, State, review
from .scores import Scorecard
from .suite import CheckResult, all_checks, batches, judge_checks


def run_suite(
    checks: Sequence[Check],
    targets: Sequence[Target],
    faults: Sequence[KnownFault],
    jobs: int,
    on_progress: Callable[[int], None],
    seconds: float = math.inf,
) -> tuple[Scorecard, Review]:
    """Returns the checks' results and the known faults' states. `on_progress` gets the number of checks done.

    It stops at the first batch that ends after `seconds`. Each batch is a sample of the whole suite.
    """
    groups, deadline = batches(checks), time.monotonic() + seconds
    results: list[CheckResult] = []
    with JudgePool(min(jobs, len(groups)), imports=[__name__]) as pool:
        checked = pool.submit(review, faults, targets).result()
        for future in as_completed(pool.submit(judge_checks, each, targets, faults, checked.causes) for each in groups):
            results += future.result()
            on_progress(len(results) // len(targets))
            if time.monotonic() > deadline:
                pool.shutdown(wait=False)
                break
    order = {check.name: number for number, check in enumerate(checks)}
    card = Scorecard(sorted(results, key=lambda result: order[result.check]), [target.name for target in targets])
    listing = (_standing(fault, card.results) for fault in faults if fault.is_only_about_checks)
    return card, Review((*checked.standings, *filter(None, listing)))


def _standing(fault: KnownFault, results: Sequence[CheckResult]) -> Standing | None:
    """Returns a fault's state from its checks' results, or None if none ran. It is fixed only if all ran and agreed."""
    own = [result for result in results if fault.concerns(result.target) and fault.covers(result.check)]
    if not own:
        return None
    if failed := sum(result.outcome.failed for result in own):
        return Standing(fault, State.PRESENT, f"{failed} of the {len(own)} of its checks that were run fail")
    agreed = [result for result in own if result.outcome is Outcome.AGREED]
    wanted = {(check.name, name) for check in all_checks() if fault.covers(check.name) for name in fault.named_targets}
    if len(agreed) == len(own) and wanted <= {(result.check, result.target) for result in agreed}:
        return Standing(fault, State.FIXED, "all its checks agree")
    return Standing(fault, State.UNCHECKED, "none of its checks failed, but not all were judged")


def record_conformance(card: Scorecard, checked: Review, targets: Sequence[Target], out: Path) -> Reply:
    """Stores the scores, and returns the reply. Each failed check is saved, and one that now agrees is cleared away."""
    settings = {target.name: target.settings() for target in targets}
    for result in card.results:
        if result.evidence:
            notes = {"check": result.check, "target": result.target, "settings": settings[result.target]}
            notes |= {"failure": result.detail, "symptoms": list(result.symptoms)}
            write_case(_case_folder(out, result), replace(result.evidence, notes=result.evidence.notes | notes))
        elif result.outcome is Outcome.AGREED:
            shutil.rmtree(_case_folder(out, result), ignore_errors=True)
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
    excused = [result for result in card.results if result.known]
    failures = [_result_json(result, out) for result in card.results if result.outcome.failed and not result.known]
    data = known_json(checked, Counter(result.known for result in excused)) | {
        "failures": failures,
        "unjudged": [_result_json(result, out) for result in card.results if result.outcome is Outcome.UNJUDGED],
        "known_failures": [_result_json(result, out) | {"known": result.known} for result in excused],
    }
    reply = Reply(data, exit_status(failures))
    if idle := [name for name, score in card.by_target().items() if not score.judged]:
        return reply.with_errors([f"{', '.join(idle)} judged nothing"])
    if not failures and (abandoned := sum(result.is_abandoned for result in card.results)):
        return reply.with_errors([f"{abandoned} checks were not run, after hangs"])
    return reply


def _result_json(result: CheckResult, out: Path) -> dict[str, Any]:
    names = {"check": result.check, "rule": result.rule, "target": result.target, "kind": result.outcome.value}
    return names | {"cause": result.detail} | ({"folder": str(_case_folder(out, result))} if result.evidence else {})


def _case_folder(out: Path, result: CheckResult) -> Path:
    return out / "conformance" / re.sub(r"[^\w.-]+|^\.", "_", f"{result.target}-{result.check}")
