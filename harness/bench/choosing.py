"""From names to arms."""

from __future__ import annotations

import shutil
from collections.abc import Sequence
from dataclasses import replace
from functools import partial

from ...compiler import driver
from ...compiler.options import ALL, Options
from ...reports.benchmarks import BASELINE, CONTROL
from ..errors import BadInput
from ..targets import DEFAULT_NAMES, Target, TargetSettings, make_targets
from ..targets.hosting.library import is_hosted
from ..targets.postc import PostcTarget
from ..targets.registry import has_mode
from ..targets.usage import require_effect
from .arms import Arm, BaselineArm, PostcArm, PostpycArm
from .jit_arms import CPythonArm, NumbaArm, NumbaVulkanArm, TargetArm

_OTHERS = ("cpython", "numba", "numba-vulkan", "postpyc")
_WITHOUT = "/no-"


def choose_arms(names: Sequence[str], settings: TargetSettings) -> list[Arm]:
    """Returns the named arms, or all if none is named. The baseline and its copy are always among them."""
    names = names or [*(name for name in DEFAULT_NAMES if has_mode(name, settings.math)), *_OTHERS]
    return [_arm(name, settings) for name in dict.fromkeys([BASELINE, CONTROL, *names])]


def require_used_by_arms(names: Sequence[str], settings: TargetSettings, each_pass: bool) -> None:
    """Raises BadInput for an option that no arm uses."""
    arms = [arm for arm in choose_arms(names, settings) if not isinstance(arm, BaselineArm)]
    shown = [arm.name for arm in arms] or [BASELINE]
    ours = [PostcTarget(arm.name, arm.options).settings() for arm in arms if isinstance(arm, PostcArm)]
    require_effect(settings, shown, partial(choose_arms, names), [*ours, *({"math": arm.math} for arm in arms)])
    if each_pass and not any(isinstance(arm, PostcArm) and "/" not in arm.name for arm in arms):
        raise BadInput(f"--each-pass has no effect on {', '.join(shown)}: it is for c, qbe, vulkan and their variants")


def can_be_timed(name: str, settings: TargetSettings) -> bool:
    return not _obstacle(*make_targets([name], settings))


def without_each_pass(arm: PostcArm) -> list[Arm]:
    """Returns an arm without each optional pass. It builds the pipeline, so for Vulkan it must run in a worker."""
    return [_without(arm, [name]) for name in optional_passes(arm)]


def optional_passes(arm: PostcArm) -> list[str]:
    return list(dict.fromkeys(step.name for step in driver.pipeline(arm.options) if step.optional))


def require_passes(arm: PostcArm) -> None:
    known = optional_passes(replace(arm, options=replace(arm.options, passes_off=frozenset())))
    for name in sorted(arm.options.passes_off - {ALL, *known}):
        raise BadInput(f"{arm.name}: there is no optional pass {name!r}; there are: {', '.join(known)}")


def reference_arm(math: str, settings: TargetSettings) -> PostcArm:
    """Returns the C oracle with its checks on, so that no other arm runs a kernel that overruns its arrays."""
    tools = replace(settings.tools, cc=_plain_cc(settings))
    options = Options("c", math, debug=True, passes_off=frozenset([ALL]), cflags=("-O0",), tools=tools)
    return PostcArm(f"reference-{math}", options)


def _obstacle(target: Target) -> str | None:
    if isinstance(target, PostcTarget) and is_hosted(target.options):
        return "it runs in a program of its own, as code for an emulator, a sanitizer or tcc does"
    return "its adapter loops over the elements in Python" if target.name == "pythran" else None


def _plain_cc(settings: TargetSettings) -> tuple[str, ...]:
    """Returns the baseline's and reference's compiler: `cc`, or `$CC`, which is being measured, if there is none."""
    return ("cc",) if shutil.which("cc") else settings.tools.cc


def _without(arm: PostcArm, passes: Sequence[str]) -> PostcArm:
    options = replace(arm.options, passes_off=arm.options.passes_off | frozenset(passes))
    return PostcArm(_WITHOUT.join([arm.name, *passes]), options)


def _arm(name: str, settings: TargetSettings) -> Arm:
    if name in (BASELINE, CONTROL):
        return BaselineArm(name, _plain_cc(settings))
    if name == "numba-vulkan":
        return NumbaVulkanArm(name, Options("vulkan", device=settings.device, tools=settings.tools))
    if name in _OTHERS:
        return {"cpython": CPythonArm, "numba": NumbaArm, "postpyc": PostpycArm}[name](name)
    whole, *passes = name.split(_WITHOUT)
    try:
        (target,) = make_targets([whole], settings)
    except BadInput as error:
        raise BadInput(
            f"{error}\nA benchmark also takes cpython, and a pass left out as in qbe{_WITHOUT}cse."
        ) from None
    if obstacle := _obstacle(target):
        raise BadInput(f"{whole} cannot be timed: {obstacle}")
    if not isinstance(target, PostcTarget):
        if passes:
            raise BadInput(f"{name}: only a backend of postc has passes to leave out")
        return TargetArm(name, target)
    return _without(PostcArm(whole, replace(target.options, verify=False)), passes)
