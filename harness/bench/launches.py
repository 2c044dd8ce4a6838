"""The launch and the arrays on which a workgroup kernel is timed, and whether they have one right result."""

from __future__ import annotations

import math
from collections.abc import Sequence

import numpy as np

from ...oracles import tree as t
from ...oracles.case import Axes, Launch, contiguous_input
from ...oracles.cpython import LibmMath, Oracle
from ...oracles.gpunames import DEFAULT_SUBGROUP_SIZE, MAX_GROUP_SIZE
from ...oracles.reach import uses_subgroups
from ..errors import BadInput
from ..targets.base import Kernel
from .recipes import Recipe

_INVOCATIONS = 8192  # unless the recipe gives the groups
_DEFAULT_SIZE = 64
_DEFAULT_SHAPES = {1: ["invocations"], 2: ["y", "x"], 3: ["z", "y", "x"]}
_ORACLE_STEPS = 3_000_000  # some seconds


def launch_of(program: t.Program, entry: str, recipe: Recipe, scale: float) -> Launch:
    """The recipe's launch, with `scale` times its groups along the first axis."""
    size = _axes(recipe.size or _likely_size(program, entry))
    rank = max([1, *(axis + 1 for axis, extent in enumerate(size) if extent > 1)])
    across, *others = _axes(recipe.groups or [round((_INVOCATIONS / math.prod(size)) ** (1 / rank)) or 1] * rank)
    subgroup_size = (recipe.subgroup_size or DEFAULT_SUBGROUP_SIZE) if uses_subgroups(program, entry) else None
    return Launch(_axes([max(1, round(across * scale)), *others]), size, subgroup_size)


def shape_of(name: str, annotated: Sequence[int | None], recipe: Recipe, launch: Launch) -> tuple[int, ...]:
    """An array's shape. By default it has an element for each invocation, save where its annotation has an extent."""
    x, y, z = (groups * size for groups, size in zip(launch.groups, launch.size, strict=True))
    named = {"groups": math.prod(launch.groups), "invocations": launch.invocations, "x": x, "y": y, "z": z}
    usual = _DEFAULT_SHAPES.get(len(annotated), [1] * len(annotated))
    extents = recipe.shapes.get(name) or [own or other for own, other in zip(annotated, usual, strict=True)]
    if len(extents) != len(annotated):
        raise BadInput(f"{recipe.where} the shape of {name} must have as many extents as it has axes: {len(annotated)}")
    return tuple([named[each] if isinstance(each, str) else each for each in extents])


def why_undefined(kernel: Kernel, launch: Launch, arrays: Sequence[np.ndarray]) -> str:
    """The oracle's reason for which this launch has no one result, such as a data race. Empty if it finds none."""
    given = contiguous_input(arrays, launch=launch)
    verdict = Oracle(kernel.program, kernel.entry, LibmMath()).run(given, _ORACLE_STEPS)
    return verdict.reason if verdict.status == "invalid" or verdict.hazard else ""


def _likely_size(program: t.Program, entry: str) -> list[int]:
    """An invocation for each element of the first shared array, if a group can have so many."""
    shape = next(iter(Oracle(program, entry, LibmMath()).shared_shapes), ())
    return list(reversed(shape)) if 1 < math.prod(shape) <= MAX_GROUP_SIZE and len(shape) <= 3 else [_DEFAULT_SIZE]


def _axes(extents: int | Sequence[int]) -> Axes:
    x, y, z, *_ = *([extents] if isinstance(extents, int) else extents), 1, 1
    return x, y, z
