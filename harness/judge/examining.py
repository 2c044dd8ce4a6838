"""Tries one of our backends on this machine: whether it works, its device, and which faults its tools have."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

from ...compiler.backends import get_backend
from ...compiler.backends.protocol import Probe
from ...compiler.errors import CompileError
from ...compiler.options import ALL
from ..targets.postc import PostcTarget, redactor_of
from ..targets.probes import TRIVIAL, run_probe
from ..workers.process import WorkerDied
from . import Judge


@dataclass(frozen=True, slots=True)
class Examination:
    """`problem` says why the backend cannot be used. `faults` has a record for each workaround whose probe ran."""

    problem: str | None
    device: dict[str, Any] | None
    faults: list[dict[str, Any]]


def examine(judge: Judge, target: PostcTarget) -> Examination:
    if problem := _problem_with(TRIVIAL, judge, target):
        return Examination(f"it cannot add 1 to a number: {problem}", None, [])
    device = judge.call(target.adapter.device_report, target.options, worker=target.worker)
    if device and device["unusable"]:
        problem = f"its device adds, multiplies or compares {' and '.join(device['unusable'])} wrongly"
        return Examination(problem, device, [])
    return Examination(None, device, _faults(judge, target))


def _problem_with(probe: Probe, judge: Judge, target: PostcTarget) -> str | None:
    try:
        return judge.call(run_probe, probe, target.options, worker=target.worker, seconds=probe.seconds)
    except WorkerDied as death:
        return redactor_of(target).text(f"its process {death}")
    except (RuntimeError, OSError) as error:
        return redactor_of(target).text(str(error))


def _faults(judge: Judge, target: PostcTarget) -> list[dict[str, Any]]:
    # All the workarounds go off together, since one may happen to hide another's fault.
    exposed = target.with_options(workarounds_off=frozenset([ALL]))
    guarded = target.with_options(workarounds_off=frozenset())
    faults = []
    for item in (each for each in get_backend(target.options.backend).workarounds if each.applies(target.options)):
        try:
            present = _problem_with(item.probe, judge, exposed) is not None
        except CompileError:
            continue  # The device lacks a type that the fault needs.
        works = not present or _problem_with(item.probe, judge, guarded) is None
        faults.append(
            {"target": target.name, "name": item.name, "fault": item.fault, "present": present, "works": works}
        )
    return faults
