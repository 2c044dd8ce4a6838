"""From names and options to targets."""

from __future__ import annotations

import shlex
from collections.abc import Iterable, Mapping
from dataclasses import asdict, dataclass, field, replace
from typing import Any

from ...compiler.backends import BACKEND_NAMES, get_backend
from ...compiler.options import ALL, Options, Tools
from ..errors import BadInput
from .postc import PostcTarget
from .protocol import Target

DEFAULT_NAMES = BACKEND_NAMES
C_ORACLE = "c"


@dataclass(frozen=True, slots=True)
class TargetSettings:
    """The options that apply to every target. With no `math`, each runs in its default mode."""

    math: str | None = None
    no_workarounds: bool = False
    no_passes: bool = False
    soft_float: bool = False
    device: str | None = None
    cflags: str | None = None
    tools: Tools = field(default_factory=Tools.from_environment)

    def to_json(self) -> dict[str, Any]:
        """The tools are left out, so that a replay uses those of its own day."""
        return {name: value for name, value in asdict(self).items() if name != "tools"}

    def updated_from_json(self, record: Mapping[str, Any]) -> TargetSettings:
        values = {name: record[name] for name in self.to_json() if name in record}
        for name, value in values.items():
            if not isinstance(value, bool if isinstance(getattr(self, name), bool) else str | None):
                raise BadInput(f"the recorded setting {name!r} cannot be {value!r}")
        return replace(self, **values)


def make_targets(names: Iterable[str], settings: TargetSettings) -> tuple[Target, ...]:
    return tuple(_make_target(name, settings) for name in dict.fromkeys(names))


def has_mode(name: str, math: str | None) -> bool:
    return math is None or math in get_backend(name).math_modes


def c_oracle(math: str, settings: TargetSettings) -> Target:
    """Unoptimized, it compiles in a quarter of the time, and has fewer ways to be wrong."""
    return _make_target(C_ORACLE, replace(settings, math=math, cflags="-O0"))


def _make_target(name: str, settings: TargetSettings) -> Target:
    if name not in BACKEND_NAMES:
        raise BadInput(f"there is no target named {name!r}: choose from {', '.join(BACKEND_NAMES)}")
    if not has_mode(name, settings.math):
        raise BadInput(f"the target {name} has no math mode {settings.math!r}")
    options = Options(
        backend=name,
        math=settings.math or get_backend(name).default_math,
        workarounds_off=frozenset([ALL] if settings.no_workarounds else []),
        passes_off=frozenset([ALL] if settings.no_passes else []),
        verify=True,
        soft_float=settings.soft_float and name == "vulkan",
        device=settings.device if name == "vulkan" else None,
        cflags=_words(settings.cflags) if name == "c" else (),
        tools=settings.tools,
    )
    return PostcTarget(name, options)


def _words(flags: str | None) -> tuple[str, ...]:
    try:
        return tuple(shlex.split(flags or ""))
    except ValueError as error:
        raise BadInput(f"cannot read the flags {flags!r}: {error}") from None
