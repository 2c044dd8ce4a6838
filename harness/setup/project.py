"""The user's project: where it is, and what `[tool.samebits]` of its pyproject.toml says."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from ..errors import BadInput
from .tomlfiles import Table, parse, read_text, squeezed

KNOWN_FILE = "known-faults.toml"
_KEYS = ("targets", "known", "variants", "compilers")


@dataclass(frozen=True)
class Project:
    """A project's settings. `known` need not exist unless `names_known`. `variants` and `compilers` are raw tables."""

    root: Path
    known: Path
    names_known: bool = False
    targets: tuple[str, ...] = ()
    variants: Mapping[str, Any] = field(default_factory=dict)
    compilers: Mapping[str, Any] = field(default_factory=dict)

    @property
    def where(self) -> str:
        return _where(self.root)


def find_project(start: Path) -> Project:
    """The nearest folder whose pyproject.toml has `[tool.samebits]`; or else the nearest with any, or with `.git`."""
    folders = list(_up_to_the_checkout(start.absolute()))
    marked = [folder for folder in folders if (folder / "pyproject.toml").is_file() or (folder / ".git").exists()]
    root, values = next(
        ((folder, values) for folder in marked if (values := _settings_in(folder)) is not None),
        (marked[0] if marked else folders[0], {}),
    )
    table = Table(values, _KEYS, _where(root))
    # Outside any project, a file in some folder above is somebody else's.
    searched = folders[: folders.index(marked[-1]) + 1] if marked else folders[:1]
    nearest = next((folder for folder in searched if (folder / KNOWN_FILE).exists()), root)
    named = table.text("known")
    return Project(
        root,
        root / named if named else nearest / KNOWN_FILE,
        bool(named),
        tuple(name.strip() for item in table.texts("targets") for name in item.split(",") if name.strip()),
        table.table("variants"),
        table.table("compilers"),
    )


def _where(root: Path) -> str:
    return f"[tool.samebits] of {root / 'pyproject.toml'}"


def _up_to_the_checkout(start: Path) -> Iterator[Path]:
    for folder in (start, *start.parents):
        yield folder
        if (folder / ".git").exists():
            return


def _settings_in(folder: Path) -> Any:
    path = folder / "pyproject.toml"
    # A file that does not concern us is not ours to find fault with.
    if not path.is_file() or "samebits" not in squeezed(text := read_text(path)):
        return None
    document = parse(text, path)
    for outer in (
        key for key, value in document.items() if squeezed(key) in ("tool", "tools") and isinstance(value, dict)
    ):
        for inner in document[outer]:
            if squeezed(inner) == "samebits" and (outer, inner) != ("tool", "samebits"):
                raise BadInput(f"[{outer}.{inner}] of {path} would not be read: rename it to [tool.samebits]")
    tools = document.get("tool")
    return tools.get("samebits") if isinstance(tools, dict) else None
