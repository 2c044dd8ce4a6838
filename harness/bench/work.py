"""What a benchmark's workers do. Each function takes the worker's link first."""

from __future__ import annotations

import os
import random
import shutil
import warnings
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from ...reports.benchmarks import DIFFERS, FAILED, TIMED, UNSUPPORTED
from ..workers.link import Link
from . import data, timing
from .arms import Arm, Call, declines
from .workloads import Workload

_LONGEST_DETAIL = 300
# How many samples of each arm a visit takes, unless its calls are long.
_TURNS = 3


@dataclass(frozen=True, slots=True)
class Entrant:
    """An arm on one workload: where its build is, and the checksum and the file of the outputs that it must give."""

    arm: Arm
    folder: Path
    checksum: str = ""
    expected: Path = Path()


@dataclass(frozen=True, slots=True)
class Result:
    status: str = TIMED
    detail: str = ""
    checksum: str = ""
    seconds: list[float] = field(default_factory=list)
    compile_seconds: float | None = None


@dataclass(slots=True)
class _Stage:
    """One workload's arrays at one placement, and the arms that have been checked on them."""

    key: tuple[str, int]
    arrays: list[np.ndarray]
    outputs: list[np.ndarray]
    calls: dict[Arm, tuple[Call, timing.Clock, float]] = field(default_factory=dict)


def set_up(link: Link, scratch: Path, environment: Sequence[tuple[str, str]]) -> None:
    os.environ.update(environment)
    # A driver's cache starts empty, so the first compilation is a real one, and a later round's is quick.
    for variable in ("MESA_SHADER_CACHE_DIR", "__GL_SHADER_DISK_CACHE_PATH"):
        os.environ[variable] = str(scratch / "shaders")
    warnings.simplefilter("ignore")
    link.kept.update(kernels={}, stage=None)


def apply(link: Link, function: Callable[..., Any], *args: Any) -> Any:
    return function(*args)


def describe(arm: Arm) -> tuple[str | None, str, dict[str, str]]:
    """Why the arm is missing; or else its identity and versions."""
    if remedy := arm.missing():
        return arm.redacted(remedy), "", {}
    return None, arm.identity(), {tool: arm.redacted(version) for tool, version in arm.versions().items()}


def record_expected(link: Link, workload: Workload, entrant: Entrant) -> Result:
    """Runs the reference, and saves its outputs."""
    try:
        stage = _stage(link, workload, 0)
        _build(workload, entrant)
        _first_call(link, workload, entrant, stage)
    except Exception as error:
        return _trouble(error, entrant)
    np.savez(entrant.expected, *stage.outputs)
    return Result(checksum=data.checksum(stage.outputs))


def compile_and_check(link: Link, workload: Workload, entrant: Entrant) -> Result:
    """Compiles, and checks the outputs. Compile time is to the first result less one call, as some compile lazily."""
    stage = _stage(link, workload, 0)
    try:
        is_first, building = timing.cost_of(lambda: _build(workload, entrant))
        _, loading = timing.cost_of(lambda: _first_call(link, workload, entrant, stage))
        if wrong := _difference(workload, entrant, stage):
            return wrong
        _, calling = timing.cost_of(lambda: _first_call(link, workload, entrant, stage))
        if is_first and entrant.checksum:
            entrant.arm.tune(workload, entrant.folder, stage.arrays)
    except Exception as error:
        return _trouble(error, entrant)
    return Result(checksum=entrant.checksum, compile_seconds=max(building + loading - calling, 0) if is_first else None)


def visit(link: Link, workload: Workload, entrants: Sequence[Entrant], placement: int, seed: int) -> list[Result]:
    """Times the arms in turns. `link.progress[0]` says whose turn it is, in case it crashes."""
    stage, order = _stage(link, workload, placement), list(range(len(entrants)))
    results = [Result(checksum=entrant.checksum) for entrant in entrants]
    shuffle = random.Random(seed).shuffle
    with timing.no_collection():
        for turn in range(_TURNS):
            shuffle(order)
            for number in (each for each in order if results[each].status == TIMED):
                link.progress[0] = number
                try:
                    results[number] = _take_turn(link, workload, entrants[number], stage, results[number], turn)
                except Exception as error:
                    results[number] = _trouble(error, entrants[number])
    return results


def _take_turn(link: Link, workload: Workload, entrant: Entrant, stage: _Stage, so_far: Result, turn: int) -> Result:
    arm = entrant.arm
    if is_new := arm not in stage.calls:
        call = _first_call(link, workload, entrant, stage)
        if wrong := _difference(workload, entrant, stage):
            return wrong
        clock = timing.clock_for(arm.device_kind())
        stage.calls[arm] = call, clock, timing.time_calls(call.run, clock)
    call, clock, usual = stage.calls[arm]
    if is_new and usual >= timing.LONG_CALL:
        so_far.seconds.append(usual)
    elif turn == 0 or usual < timing.LONG_CALL:
        so_far.seconds.append(timing.sample(call.run, clock, usual))
    return so_far


def _stage(link: Link, workload: Workload, placement: int) -> _Stage:
    key = (workload.digest, placement)
    if link.kept["stage"] is None or link.kept["stage"].key != key:
        arrays = data.make_arrays(workload.operands, placement)
        outputs = [array for array, operand in zip(arrays, workload.operands, strict=True) if operand.is_output]
        link.kept["stage"] = _Stage(key, arrays, outputs)
    return link.kept["stage"]


def _build(workload: Workload, entrant: Entrant) -> bool:
    """Builds the workload. Returns False if another workload of the same function has already built it."""
    if entrant.folder.exists():
        return False
    partial = entrant.folder.with_suffix(".partial")
    shutil.rmtree(partial, ignore_errors=True)
    partial.mkdir(parents=True)
    entrant.arm.build(workload, partial)
    partial.rename(entrant.folder)
    return True


def _first_call(link: Link, workload: Workload, entrant: Entrant, stage: _Stage) -> Call:
    arm, kernels = entrant.arm, link.kept["kernels"]
    key = (arm, workload.code if arm.reloads else workload.digest)
    if key not in kernels:
        kernels[key] = arm.load(workload, entrant.folder)
    data.poison(stage.outputs)
    call = arm.bind(kernels[key], workload, stage.arrays)
    data.poison(stage.outputs)  # again, since some arms compile by making a call
    call.run()
    call.deliver()
    return call


def _difference(workload: Workload, entrant: Entrant, stage: _Stage) -> Result | None:
    if not entrant.checksum or (found := data.checksum(stage.outputs)) == entrant.checksum:
        return None
    names = [operand.name for operand in workload.operands if operand.is_output]
    with np.load(entrant.expected) as expected:
        return Result(DIFFERS, data.difference(names, list(expected.values()), stage.outputs), found)


def _trouble(error: Exception, entrant: Entrant) -> Result:
    message = " ".join(entrant.arm.redacted(str(error)).split())
    for folder in (entrant.folder.with_suffix(".partial"), entrant.folder):
        message = message.replace(f"{folder}/", "")
    if declines(error):
        return Result(UNSUPPORTED, message[:_LONGEST_DETAIL])
    return Result(FAILED, f"{type(error).__name__}: {message}"[:_LONGEST_DETAIL])
