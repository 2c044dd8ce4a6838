"""Other people's compilers. Each has a module here with a function `target`, which imports without the compiler."""

from __future__ import annotations

from importlib import import_module
from importlib.util import find_spec
from typing import TYPE_CHECKING

from ...errors import BadInput
from ..protocol import Target

if TYPE_CHECKING:
    from ..settings import TargetSettings


def _module_of(name: str) -> str:
    return f"{__name__}.{name.replace('-', '_')}"


FOREIGN_NAMES = tuple(name for name in ("postpyc", "numba", "numba-vulkan", "pythran") if find_spec(_module_of(name)))


def foreign_target(name: str, settings: TargetSettings) -> Target:
    target: Target = import_module(_module_of(name)).target(settings)
    if settings.math not in (None, target.math):
        raise BadInput(f"the target {name} has no math mode {settings.math!r}")
    return target
