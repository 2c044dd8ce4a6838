"""From names and options to the arms of a benchmark."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

from ...compiler.options import ALL, Options
from ...reports.benchmarks import BASELINE, CONTROL, FIXED, OURS
from ..errors import BadInput
from .arm import Arm
from .base import BaseTarget
from .foreign import baseline, foreign_arm
from .hosting.library import is_hosted
from .postc import PostcTarget
from .postc_arm import WITHOUT, PostcArm
from .protocol import Target
from .registry import C_ORACLE, DEFAULT_NAMES, has_mode, make_targets
from .settings import TargetSettings
from .usage import meant_for, require_effect

_RIVALS = ("cpython", "numba", "numba-vulkan", "postpyc")


def choose_arms(names: Sequence[str], settings: TargetSettings) -> list[Arm]:
    """Returns the named arms, or all if none is named. The baseline and its copy are always among them."""
    names = names or [*(name for name in DEFAULT_NAMES if has_mode(name, settings.math)), *_RIVALS]
    return [make_arm(name, settings) for name in dict.fromkeys([BASELINE, CONTROL, *names])]


def make_arm(name: str, settings: TargetSettings) -> Arm:
    if name in (BASELINE, CONTROL):
        return baseline.arm(name, settings)
    if name in _RIVALS:
        return foreign_arm(name, settings)
    whole, *passes = name.split(WITHOUT)
    try:
        (target,) = make_targets([whole], settings)
    except BadInput as error:
        raise BadInput(f"{error}\nA benchmark also takes cpython, and a pass left out as in qbe{WITHOUT}cse.") from None
    if obstacle := _obstacle(target):
        raise BadInput(f"{whole} cannot be timed: {obstacle}")
    if isinstance(arm := arm_of(target), PostcArm):
        return arm.without(passes)
    if passes:
        raise BadInput(f"{name}: only a backend of postc has passes to leave out")
    return arm


def arm_of(target: Target) -> Arm:
    return PostcArm(target.with_options(verify=False)) if isinstance(target, PostcTarget) else Arm(target)


def can_be_timed(name: str, settings: TargetSettings) -> bool:
    return not _obstacle(*make_targets([name], settings))


def reference_arm(math: str, settings: TargetSettings) -> Arm:
    """Returns the C oracle with its checks on, so that no other arm runs a kernel that overruns its arrays."""
    tools = replace(settings.tools, cc=baseline.plain_cc(settings))
    options = Options(C_ORACLE, math, debug=True, passes_off=frozenset([ALL]), cflags=("-O0",), tools=tools)
    return PostcArm(PostcTarget(f"reference-{math}", options))


def require_used_by_arms(names: Sequence[str], settings: TargetSettings, each_pass: bool) -> None:
    """Raises BadInput for an option that no arm uses."""
    arms = [arm for arm in choose_arms(names, settings) if arm.role != FIXED]
    shown = [arm.name for arm in arms] or [BASELINE]
    held = [{"math": arm.target.math, **arm.target.settings()} for arm in arms]
    require_effect(settings, shown, partial(choose_arms, names), held)
    if each_pass and not any(arm.role == OURS and WITHOUT not in arm.name for arm in arms):
        raise BadInput(f"--each-pass has no effect on {', '.join(shown)}: {meant_for('no_passes')}")


def _obstacle(target: Target) -> str:
    if isinstance(target, PostcTarget) and is_hosted(target.options):
        return "it runs in a program of its own, as code for an emulator, a sanitizer or tcc does"
    return target.why_untimed if isinstance(target, BaseTarget) else ""
