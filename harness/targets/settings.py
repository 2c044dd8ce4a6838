"""The options that apply to every target."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import Any

from ...compiler.options import Tools
from ..errors import BadInput


@dataclass(frozen=True, slots=True)
class TargetSettings:
    """The options that apply to every target. With no `math`, each runs in its default mode.

    The user's project, and modules that are not installed, are looked for from `folder`.
    """

    math: str | None = None
    no_workarounds: bool = False
    no_passes: bool = False
    soft_float: bool = False
    device: str | None = None
    cflags: str | None = None
    tools: Tools = field(default_factory=Tools.from_environment)
    folder: Path = field(default_factory=Path.cwd)

    def to_json(self) -> dict[str, Any]:
        """Returns the settings without the tools and the folder, so that a replay uses those that are current."""
        return {name: value for name, value in asdict(self).items() if name not in ("tools", "folder")}

    def updated_from_json(self, record: Mapping[str, Any]) -> TargetSettings:
        values = {name: record[name] for name in self.to_json() if name in record}
        for name, value in values.items():
            if not isinstance(value, bool if isinstance(getattr(self, name), bool) else str | None):
                raise BadInput(f"the recorded setting {name!r} cannot be {value!r}")
        return replace(self, **values)
