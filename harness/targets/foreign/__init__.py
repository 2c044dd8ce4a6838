"""Other people's compilers. Each has a module here, which imports without the compiler.

Its function `target` gives the target, and `arm` what a benchmark times. CPython and the baseline have only arms.
"""

from __future__ import annotations

from dataclasses import replace
from importlib import import_module
from types import ModuleType
from typing import TYPE_CHECKING

from ...errors import BadInput
from ..protocol import Target

if TYPE_CHECKING:
    from ..arm import Arm
    from ..settings import TargetSettings

FOREIGN_NAMES = (
    *("postpyc", "numba", "numba:parallel", "numba:fastmath", "numba-vulkan", "pythran"),
    *("jax", "torch", "cython", "warp"),
)
# For a compiler, the constructs that are known to have several faults each. Their findings get ids from their
# symptoms too, which then do not depend on which is found first.
SEVERAL_FAULTS = {"pythran": ("array:local", "array:tuple-index", "rule:awkward-name:variable")}


def _module_of(name: str) -> ModuleType:
    return import_module(f"{__name__}.{name.replace('-', '_')}")


def default_for_function(is_exported: bool) -> str:
    """Returns the name of the target on which an ordinary function is checked if the user names none."""
    return "pythran" if is_exported else "numba"


def warm_up(name: str) -> None:
    """Loads the compiler of the target `name` in this process, if it is one that is slow to start."""
    if name in FOREIGN_NAMES and (load := getattr(_module_of(name.partition(":")[0]), "warm_up", None)):
        load()


def foreign_arm(name: str, settings: TargetSettings) -> Arm:
    return _module_of(name).arm(settings)


def foreign_target(name: str, settings: TargetSettings) -> Target:
    compiler, _, option = name.partition(":")
    target: Target = _module_of(compiler).target(settings)
    if option:
        target = replace(target, name=name, options=(option,))  # pyright: ignore[reportArgumentType]
    if settings.math not in (None, target.math):
        raise BadInput(f"the target {name} has no math mode {settings.math!r}")
    return target
