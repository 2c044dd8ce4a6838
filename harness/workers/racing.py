"""Inside a worker: times one kernel on several arms, in turns."""

from __future__ import annotations

import math
import random
import tempfile
from collections.abc import Callable, Sequence
from pathlib import Path
from statistics import median

import numpy as np

from ...compiler.limits import paused_collection
from ...oracles.case import Input
from ...oracles.elements import outer_shape
from ...oracles.tree import Function
from ..targets.arm import Arm, Call
from ..targets.base import Kernel
from . import timing

MakeArrays = Callable[[], Sequence[np.ndarray]]
Samples = dict[str, list[float]]

_FIRST_TURNS, _TURNS = 3, 21


def race(arms: Sequence[Arm], kernel: Kernel, make_arrays: MakeArrays, closer_than: float = 1.0) -> Samples:
    """Returns each arm's seconds a call, turn by turn. An arm that does not give the first one's bits is left out.

    It stops early if the slowest arm has over `closer_than` of the speed of the fastest.
    """
    with tempfile.TemporaryDirectory() as folder, paused_collection():
        calls = _checked_calls(arms, kernel, make_arrays, Path(folder))
        clocks = {arm.name: timing.clock_for(arm.device_kind()) for arm in arms}
        usual = {name: timing.time_calls(call.run, clocks[name]) for name, call in calls.items()}
        samples: Samples = {name: [] for name in calls}
        rng = random.Random(0)
        for turn in range(1, _TURNS + 1):
            for name in rng.sample(list(calls), len(calls)):
                samples[name].append(timing.sample(calls[name].run, clocks[name], usual[name]))
            if turn == _FIRST_TURNS and all(speed_ratio(samples, a, b) > closer_than for a in calls for b in calls):
                break
    return samples


def speed_ratio(samples: Samples, arm: str, against: str) -> float:
    """The median over the turns of how many times as fast `arm` was."""
    return median(theirs / its for theirs, its in zip(samples[against], samples[arm], strict=True))


def tiled(function: Function, given: Input, elements: int) -> list[np.ndarray]:
    """A ufunc's operands in C order, with the outer elements of one call repeated to that many."""
    layout, outer = function.ufunc_layout, outer_shape(function, given)
    arguments, outputs = given.arrays()
    arrays = []
    for array, dimensions in zip([*arguments, *outputs], layout.inputs + layout.outputs, strict=True):
        core = array.shape[array.ndim - len(dimensions) :]
        rows = np.broadcast_to(array, outer + core).reshape(math.prod(outer), *core)
        arrays.append(np.ascontiguousarray(rows[np.arange(elements) % len(rows)]))
    return arrays


def _checked_calls(arms: Sequence[Arm], kernel: Kernel, make_arrays: MakeArrays, folder: Path) -> dict[str, Call]:
    """All the calls are bound to the same arrays, since where those lie can change a time by half."""
    arrays, calls = make_arrays(), {}
    before, expected = [array.copy() for array in arrays], None
    for first in arms:
        arm = first
        while arm and first.name not in calls:
            own = Path(tempfile.mkdtemp(dir=folder))
            arm.build(kernel, own)
            for array, values in zip(arrays, before, strict=True):
                array[...] = values
            call = arm.bind(arm.load(kernel, own), kernel, arrays)
            call.run()
            call.deliver()
            bits = [bytes_of(array).tobytes() for array in arrays]
            if bits == (expected := expected or bits):
                calls[first.name] = call
            arm = arm.more_careful()
    return calls


def bytes_of(array: np.ndarray) -> np.ndarray:
    """The bytes of each element along a last axis, with all NaNs made one."""
    array = array.copy(order="C")
    if array.dtype.kind in "fc":
        parts = array.view(np.finfo(array.dtype).dtype)
        parts[np.isnan(parts)] = np.nan
    return array.view(np.uint8).reshape(*array.shape, array.itemsize)
