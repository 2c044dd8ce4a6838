"""What a benchmark's workers do. Each public function takes the worker's link first."""

from __future__ import annotations

import random
import shutil
import tempfile
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from ...compiler.limits import paused_collection
from ...reports.benchmarks import DIFFERS, FAILED, TIMED, UNSUPPORTED, ArmRecord, Measurement
from ..targets.arm import Arm, Call, Ufunc
from ..targets.postc import redactor_of
from ..workers import timing
from ..workers.link import Link
from . import data
from .launches import why_undefined
from .workloads import Workload, warm_up_workload

_LONGEST_DETAIL = 300
# How many samples of each arm a visit takes, unless its calls are long.
_TURNS = 3


@dataclass(frozen=True, slots=True)
class Entry:
    """An arm on one workload: where its build is, and the checksum and the file of the outputs that it must give."""

    workload: Workload
    arm: Arm
    folder: Path
    checksum: str = ""
    expected: Path = Path()

    def measurement(self, status: str, **fields: Any) -> Measurement:
        return Measurement(self.workload.name, self.arm.name, status, **fields)


@dataclass(slots=True)
class _Placed:
    """One workload's arrays at one placement, and the arms that have been checked on them."""

    key: tuple[str, int]
    arrays: list[np.ndarray]
    outputs: list[np.ndarray]
    starts: list[np.ndarray]  # what the outputs of a workgroup kernel hold before each launch
    calls: dict[Arm, tuple[Call, timing.Clock, float]] = field(default_factory=dict)


def describe(link: Link, arm: Arm, each_pass: bool) -> tuple[ArmRecord, dict[str, str], list[Arm]]:
    """Returns the arm's record, its tools' versions, and the further arms that `--each-pass` asks for."""
    if remedy := arm.missing():
        return ArmRecord(arm.name, arm.role, absent=remedy), {}, []
    return ArmRecord(arm.name, arm.role, arm.identity()), arm.versions(), arm.without_each_pass() if each_pass else []


def warm_up(link: Link, arm: Arm) -> float | None:
    """Compiles a first kernel and returns the seconds that it took, or None if this process has done so before."""
    if arm.name in link.kept["warm"]:
        return None
    link.kept["warm"].add(arm.name)
    return compile_and_check(link, Entry(warm_up_workload(), arm, Path(tempfile.mkdtemp(), "warm-up"))).compile_seconds


def record_expected(link: Link, entry: Entry) -> Measurement:
    """Runs the reference, and saves its outputs."""
    try:
        placed = _place(link, entry.workload, 0)
        _build(entry)
        _first_call(link, entry, placed)
    except Exception as error:
        return _failure(error, entry)
    np.savez(entry.expected, *placed.outputs)
    return entry.measurement(TIMED, checksum=data.checksum(placed.outputs))


def compile_and_check(link: Link, entry: Entry) -> Measurement:
    """Compiles, and checks the outputs. Compile time is to the first result less one call, as some compile lazily."""
    if entry.workload.launch and not entry.arm.has_workgroups():
        return entry.measurement(UNSUPPORTED, detail="it has no workgroup kernels")
    placed = _place(link, entry.workload, 0)

    def fastest(ufuncs: Sequence[Ufunc]) -> int:
        return timing.fastest([partial(ufunc, *placed.arrays) for ufunc in ufuncs])

    try:
        is_first, building = timing.cost_of(lambda: _build(entry))
        _, loading = timing.cost_of(lambda: _first_call(link, entry, placed))
        if wrong := _difference(entry, placed):
            return wrong
        _, calling = timing.cost_of(lambda: _first_call(link, entry, placed))
        if is_first and entry.checksum:
            entry.arm.tune(entry.workload.kernel, entry.folder, fastest)
    except Exception as error:
        return _failure(error, entry)
    seconds = round(max(building + loading - calling, 0), 4) if is_first else None
    return entry.measurement(TIMED, checksum=entry.checksum, compile_seconds=seconds)


def visit(link: Link, entries: Sequence[Entry], placement: int, seed: int) -> list[Measurement]:
    """Times the arms of one workload in turns. `link.progress[0]` says whose turn it is, in case it crashes."""
    placed, order = _place(link, entries[0].workload, placement), list(range(len(entries)))
    results = [entry.measurement(TIMED) for entry in entries]
    shuffle = random.Random(seed).shuffle
    with paused_collection():
        for turn in range(_TURNS):
            shuffle(order)
            for number in (each for each in order if results[each].status == TIMED):
                link.progress[0] = number
                try:
                    results[number] = _take_turn(link, entries[number], placed, results[number], turn)
                except Exception as error:
                    results[number] = _failure(error, entries[number])
    return results


def _take_turn(link: Link, entry: Entry, placed: _Placed, so_far: Measurement, turn: int) -> Measurement:
    if is_new := entry.arm not in placed.calls:
        call = _first_call(link, entry, placed)
        if wrong := _difference(entry, placed):
            return wrong
        clock = timing.clock_for(entry.arm.device_kind())
        placed.calls[entry.arm] = call, clock, timing.time_calls(call.run, clock)
    call, clock, usual = placed.calls[entry.arm]
    if is_new and usual >= timing.LONG_CALL:
        so_far.seconds.append(usual)
    elif turn == 0 or usual < timing.LONG_CALL:
        so_far.seconds.append(timing.sample(call.run, clock, usual))
    return so_far


def _place(link: Link, workload: Workload, placement: int) -> _Placed:
    key = (workload.digest, placement)
    if link.kept["placed"] is None or link.kept["placed"].key != key:
        arrays = data.make_arrays(workload.operands, placement)
        outputs = [array for array, operand in zip(arrays, workload.operands, strict=True) if operand.is_output]
        starts = [output.copy() for output in outputs if workload.launch]
        link.kept["placed"] = _Placed(key, arrays, outputs, starts)
    return link.kept["placed"]


def _build(entry: Entry) -> bool:
    """Builds the workload. Returns False if another workload of the same function has already built it."""
    if entry.folder.exists():
        return False
    unfinished = entry.folder.with_suffix(".partial")
    shutil.rmtree(unfinished, ignore_errors=True)
    unfinished.mkdir(parents=True)
    entry.arm.build(entry.workload.kernel, unfinished)
    unfinished.rename(entry.folder)
    return True


def _first_call(link: Link, entry: Entry, placed: _Placed) -> Call:
    arm, workload, ufuncs = entry.arm, entry.workload, link.kept["ufuncs"]
    key = (arm, workload.code if arm.reloads else workload.digest)
    if key not in ufuncs:
        ufuncs[key] = arm.load(workload.kernel, entry.folder)
    data.poison(placed.outputs)
    if workload.launch:
        call = Call(
            partial(_launch, arm.bind_launch(ufuncs[key], workload.kernel, workload.launch, placed.arrays), placed)
        )
    else:
        call = arm.bind(ufuncs[key], workload.kernel, placed.arrays)
    data.poison(placed.outputs)  # again, since some arms compile by making a call
    call.run()
    call.deliver()
    return call


def _launch(run: Callable[[], object], placed: _Placed) -> None:
    """Resets the outputs first: a counter that went on growing could lead a kernel outside its arrays."""
    for output, start in zip(placed.outputs, placed.starts, strict=True):
        output[...] = start
    run()


def _difference(entry: Entry, placed: _Placed) -> Measurement | None:
    if not entry.checksum or (found := data.checksum(placed.outputs)) == entry.checksum:
        return None
    workload = entry.workload
    if workload.launch and (
        why := why_undefined(workload.kernel, workload.launch, data.make_arrays(workload.operands))
    ):
        return entry.measurement(UNSUPPORTED, detail=f"its outputs differ, but this launch has no one result: {why}")
    names = [operand.name for operand in workload.operands if operand.is_output]
    with np.load(entry.expected) as expected:
        detail = data.difference(names, list(expected.values()), placed.outputs)
    return entry.measurement(DIFFERS, checksum=found, detail=detail)


def _failure(error: Exception, entry: Entry) -> Measurement:
    refusal = entry.arm.refusal(error)
    detail = " ".join(redactor_of(entry.arm.target).text(refusal or f"{type(error).__name__}: {error}").split())
    for folder in (entry.folder.with_suffix(".partial"), entry.folder):
        detail = detail.replace(f"{folder}/", "")
    return entry.measurement(FAILED if refusal is None else UNSUPPORTED, detail=detail[:_LONGEST_DETAIL])
