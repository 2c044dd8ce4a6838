"""The parts of a survey. Each runs what a command does, for about the seconds that it is given."""

from __future__ import annotations

import json
from collections.abc import Callable
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any

from ....reports.benchmarks_ratios import geomean
from ....reports.findings import RECORD
from ...bench import bandwidth
from ...bench.running import Plan, gaps, run_benchmarks
from ...bench.workloads import find_workloads
from ...conformance.running import record_conformance, run_suite
from ...conformance.suite import all_checks
from ...judge import Judge
from ...judge.examining import examine
from ...replies import Reply, exit_status
from ...targets import TargetSettings
from ...targets.postc import PostcTarget
from ...workers.process import WorkerDied
from ..options import CampaignOptions, settings_that_are_set
from ..session import Session

_BANDWIDTH_LIMIT_SECONDS = 120


@dataclass(frozen=True, slots=True)
class Subject:
    """What is surveyed, and with what. `session` has a folder of its own. `fuzz` runs and shows one campaign."""

    target: PostcTarget
    settings: TargetSettings
    seed: int
    session: Session
    fuzz: Callable[[CampaignOptions], Reply]


def describe_device(subject: Subject, _seconds: float) -> Reply:
    with Judge() as judge:
        found = examine(judge, subject.target)
    present = [fault["name"] for fault in found.faults if fault["present"]]
    name = "{name}; {driver}".format_map(found.device) if found.device else "unknown"
    subject.session.say(f"The device is {name}.")
    if found.device and found.device["kind"] == "CPU":
        subject.session.say("That is a driver for the CPU. If you meant a GPU, see `samebits doctor` for the devices.")
    summary = f"{name}. Known faults that it has: {', '.join(present) or 'none'}"
    data = {"summary": summary, **(found.device or {}), "workarounds": found.faults}
    return Reply(data, exit_status(any(not fault["works"] for fault in found.faults))).with_errors(
        [found.problem or ""]
    )


def measure_bandwidth(subject: Subject, seconds: float) -> Reply:
    target, results, problems = subject.target, [], []
    with Judge() as judge:
        is_cpu = judge.call(target.adapter.device, target.options, worker=target.worker).kind == "CPU"
        size = bandwidth.CPU_ARRAY_BYTES if is_cpu else bandwidth.GPU_ARRAY_BYTES
        for dtype in bandwidth.DTYPES:
            call = (bandwidth.measure_bandwidth, target.options, dtype, size, seconds / len(bandwidth.DTYPES))
            try:
                results.append(judge.call(*call, worker=target.worker, seconds=_BANDWIDTH_LIMIT_SECONDS))
            except (WorkerDied, RuntimeError) as error:
                problems.append(f"{dtype}: {error}")
    summary = "; ".join(
        f"{each.dtype} {each.triad:.4g} GB/s, {each.share_of_copy:.1%} of a copy's {each.copy:.4g}"
        if each.is_right
        else f"{each.dtype} gave a wrong result"
        for each in results
    )
    data = {"summary": summary, "kernels": list(map(asdict, results))}
    return Reply(data, exit_status(any(not each.is_right for each in results))).with_errors(problems)


def run_conformance(subject: Subject, seconds: float) -> Reply:
    checks, targets = all_checks(), [subject.target]
    card, checked = run_suite(checks, targets, (), subject.session.jobs, lambda _: None, seconds)
    reply = record_conformance(card, checked, targets, subject.session.out)
    not_run = len(checks) - len(card.results)
    summary = f"{card.by_target()[subject.target.name]} checks agreed"
    summary += f", and the time ran out before {not_run:,} more" if not_run else ""
    return reply.with_data(summary=summary, not_run=not_run, partial=bool(not_run))


def run_campaign(subject: Subject, seconds: float) -> Reply:
    name, settings = subject.target.name, settings_that_are_set(subject.settings)
    reply = subject.fuzz(CampaignOptions(subject.seed, [name], settings, seconds=round(seconds, 1)))
    counts = ", ".join(f"{count:,} {column}" for column, count in reply.data["targets"][name].items())
    summary = f"{reply.data['kernels']:,} kernels: {counts}. Findings: {len(reply.data['findings'])}"
    return reply.with_data(summary=summary, findings=[_whole(Path(each["folder"])) for each in reply.data["findings"]])


def _whole(folder: Path) -> dict[str, Any]:
    """A finding's record and its case: with the record's `source` as kernel.py, all that `replay` needs."""
    record, case = (json.loads((folder / name).read_text(encoding="utf-8")) for name in (RECORD, "case.json"))
    return record | {"case": case}


def run_benchmark(subject: Subject, seconds: float) -> Reply:
    name = subject.target.name
    plan = Plan([name], subject.settings, *find_workloads(), seconds=seconds)
    # Where samebits is installed, the commit is that of the user's own working folder.
    run = replace(run_benchmarks(plan, subject.session.say), commit="", dirty=False)
    ratio = geomean(run, name)
    timed = sum(bool(run.times(kernel.name, name)) for kernel in run.kernels)
    speed = f", at {ratio.value:.3g} times the speed of plain C, with copying" if ratio else ""
    summary = f"{timed} of {len(run.kernels)} kernels were timed{speed}. Wrong or failed: {len(run.our_findings())}"
    data = {"summary": summary, "geomean": ratio and ratio.value, "run": run.to_json()}
    return Reply(data, exit_status(run.our_findings())).with_errors(gaps(run))
